"""The OMOP Common Data Model, 5.3 and 5.4. Any table may be absent."""

from dataclasses import replace
from functools import partial

import pandas as pd

from phenomix.io.tables import dates, numbers
from phenomix.records.labels import require_once
from phenomix.sources.doubts import words_of_doubt
from phenomix.sources.extract import SOURCES, Feed, Hospital, Wanted, patients_in
from phenomix.sources.lab_results import comparator_in, number_or_bound, range_flag, word_in
from phenomix.sources.omop_concepts import meanings, with_descendants
from phenomix.sources.tables import Store, find, has_columns, raw_chunks, raw_table

# Each table's source, and the start of the names of its concept and date columns.
TABLES = {
    "condition_occurrence": ("diagnoses", "condition", "condition_start"),
    "drug_exposure": ("medications", "drug", "drug_exposure_start"),
    "measurement": ("labs", "measurement", "measurement"),
    "procedure_occurrence": ("procedures", "procedure", "procedure"),
    "observation": ("observations", "observation", "observation"),
    "visit_occurrence": ("visits", "visit", "visit_start"),
    "device_exposure": ("devices", "device", "device_exposure_start"),  # Only for the diagnoses that are filed there.
}
# The first and last id of each run of type concepts for claims, bills and discharge records.
BILLING_TYPES = (
    *((32810, 32812), (32821, 32821), (32823, 32824), (32844, 32846), (32853, 32855), (32859, 32861), (32871, 32873)),
    *((38000183, 38000244), (38000248, 38000274), (44786627, 44786631), (45756835, 45756910)),  # Those used until 2020.
)
DISCHARGE_STATUSES = ("32896", "32903", "32909", "4230359")  # Discharge diagnosis: any, primary, secondary and final.
DISCHARGE_NOTES = ("32824", "44814637")  # The type concepts of a discharge summary.
OPERATORS = {"4171756": "<", "4171754": "<=", "4172704": ">", "4171755": ">="}


def omop(store: Store, wanted: Wanted) -> Hospital:
    # A row goes to the table of its concept's domain, so the codes that make labels may be in any.
    feeds = [
        _feed(store, table, source, *names)
        for table, (source, *names) in TABLES.items()
        if wanted(source, source in SOURCES) or (wanted("labels", False) and source != "visits")
    ]
    if wanted("notes", True):
        columns, times = ("person_id", "note_text"), ("note_datetime", "note_date")
        feeds.append(
            Feed("note", find(store, "note"), "notes", columns, times=times, patient="person_id", text="note_text")
        )
    admissions = _stays(store) if wanted("admissions", False) else None
    if admissions is not None:
        feeds = [_with_billing(feed) if feed.source != "visits" else feed for feed in feeds]
    persons = _persons(store)
    return Hospital(
        patients_in(feeds) if persons is None else persons,
        feeds,
        partial(meanings, store),
        admissions=admissions,
        periods=_periods(store),
        with_descendants=partial(with_descendants, store),
    )


def _feed(store: Store, table: str, source: str, thing: str, when: str) -> Feed:
    """The parts of its code are the fields of `omop_concepts.Row`."""
    concept, origin, value = f"{thing}_concept_id", f"{thing}_source_concept_id", f"{thing}_source_value"
    # Concept 0 means unmapped. A visit's source value is often its id, which is no feature.
    code = [_given(concept), _given(origin), "NULL" if source == "visits" else _given(value)]
    columns = ["person_id", concept], [origin, value], [f"{when}_datetime", f"{when}_date"]
    feed = Feed(table, find(store, table), source, *columns, patient="person_id", code=code)
    details = {"diagnoses": _with_status, "observations": _with_answers, "labs": _with_results}.get(source)
    return feed if details is None else details(feed)


def _given(column: str) -> str:
    return f"nullif({column}, '0')"


def _with_status(feed: Feed) -> Feed:
    status = ["condition_status_concept_id", "condition_status_source_value"]
    moments = ["condition_start_datetime", "condition_end_datetime"]
    start, end = (f"try_cast({moment} AS TIMESTAMP)" for moment in moments)
    momentary = f"if({start} = {end} AND {start}::TIME <> '00:00', condition_source_concept_id, NULL)"
    # Concept 0 stays, since a diagnosis that nothing names must still keep its patient from being a control.
    code = ["condition_concept_id", *feed.code[1:], "NULL", "NULL", *map(_given, status), momentary]
    return replace(feed, optional=[*feed.optional, *status, *moments], code=code)


def _with_answers(feed: Feed) -> Feed:
    values = ["value_as_concept_id", "value_as_string", "value_source_value"]
    columns = [*values, "qualifier_concept_id", "qualifier_source_value"]
    answer, text = _given("value_as_concept_id"), "coalesce(value_as_string, value_source_value)"
    code = [*feed.code, answer, words_of_doubt(text), _given("qualifier_concept_id"), "qualifier_source_value"]
    result = word_in(text, answer)
    return replace(feed, optional=[*feed.optional, *columns], code=code, result=result)


def _with_results(feed: Feed) -> Feed:
    value = number_or_bound("value_as_number", "value_source_value")
    operators = " ".join(f"WHEN '{concept}' THEN '{sign}'" for concept, sign in OPERATORS.items())
    comparator = f"CASE operator_concept_id {operators} ELSE {comparator_in('value_source_value')} END"
    ranged = "value_as_number IS NOT NULL AND coalesce(range_low, range_high) IS NOT NULL"
    answer = f"if({ranged}, NULL, {_given('value_as_concept_id')})"
    results = ["unit_concept_id", "unit_source_value", "operator_concept_id", "value_as_concept_id"]
    return replace(
        feed,
        optional=[*feed.optional, *results, "value_source_value"],
        numbers=["value_as_number", "range_low", "range_high"],
        available=["measurement_result_datetime", "measurement_result_date"],  # PEDSnet's addition to the model.
        code=[*feed.code, answer],
        value=value,
        unit=f"coalesce({_given('unit_concept_id')}, unit_source_value)",
        flag=range_flag(value, "range_low", "range_high", "'unrated'", comparator),
        result=word_in("value_source_value", f"coalesce(value_as_number::TEXT, {answer})"),
    )


def _with_billing(feed: Feed) -> Feed:
    """Claims, bills and discharge summaries are often dated at the start of the stay that they describe."""
    if feed.source == "notes":
        columns = ["note_type_concept_id", "note_title", "note_source_value"]
        tests = [f"note_type_concept_id IN {DISCHARGE_NOTES}"]
        tests += ["regexp_matches(concat(note_title, note_source_value), 'discharge.?(summ|letter)', 'i')"]
    else:
        columns = [f"{TABLES[feed.table][1]}_type_concept_id"]
        tests = [f"try_cast({columns[0]} AS BIGINT) BETWEEN {first} AND {last}" for first, last in BILLING_TYPES]
    if feed.source == "diagnoses":
        tests += [f"condition_status_concept_id IN {DISCHARGE_STATUSES}"]
        tests += ["regexp_matches(condition_status_source_value, 'discharge|final|billing', 'i')"]
    optional = [*feed.optional, *columns, "visit_occurrence_id"]
    return replace(feed, optional=optional, admission="visit_occurrence_id", billed=f"({' OR '.join(tests)})")


def _persons(store: Store) -> pd.DataFrame | None:
    born = ["year_of_birth", "month_of_birth", "day_of_birth"]
    optional = ["gender_concept_id", "gender_source_value", "birth_datetime", *born]
    files = find(store, "person")
    if not files or (persons := raw_table(files, ["person_id"], optional)).empty:
        return None
    require_once(persons, ["person_id"])
    parts = pd.DataFrame({name.split("_")[0]: numbers(persons, name, whole=True) for name in born})
    parts[["month", "day"]] = parts[["month", "day"]].fillna(1).clip(lower=1)
    birth_date = pd.to_datetime(parts, errors="coerce").astype("datetime64[us]")
    birth_date = birth_date.fillna(dates(persons[birth_date.isna()], "birth_datetime"))
    sex = persons["gender_concept_id"].mask(persons["gender_concept_id"] == "0").fillna(persons["gender_source_value"])
    return pd.DataFrame({"patient_id": persons["person_id"], "sex": sex, "birth_date": birth_date})


def _stays(store: Store) -> pd.DataFrame | None:
    """The visits that last for a while, and so may be unfinished at an index date."""
    files = find(store, "visit_occurrence")
    columns = [f"visit_{end}_{kind}" for end in ("start", "end") for kind in ("datetime", "date")]
    stays = []
    for place, chunk in raw_chunks(files, ["person_id"], ["visit_occurrence_id", *columns]):
        visits = chunk.to_pandas().set_axis(place.index)
        visits.attrs = place.attrs
        times = [dates(visits, column) for column in columns]
        part = pd.DataFrame({"patient_id": visits["person_id"], "admission": visits["visit_occurrence_id"]})
        part = part.assign(admitted=times[0].fillna(times[1]), discharged=times[2].fillna(times[3]))
        stays.append(part[part["admitted"].notna() & (part["discharged"] != part["admitted"])])
    if not stays or not any(has_columns(files[0], [column]) for column in columns[2:]):
        return None
    stays_once = pd.concat(stays).sort_values("discharged")
    return stays_once[stays_once["admission"].isna() | ~stays_once["admission"].duplicated(keep="last")]


def _periods(store: Store) -> pd.DataFrame | None:
    start, end = "observation_period_start_date", "observation_period_end_date"
    files = find(store, "observation_period")
    if not files or (table := raw_table(files, ["person_id"], [start, end])).empty:
        return None
    return pd.DataFrame({"patient_id": table["person_id"], "start": dates(table, start), "end": dates(table, end)})
