"""Who is in the cohort, and which part of each record counts."""

from dataclasses import dataclass, field

import numpy as np
import pandas as pd

from phenomix.io.tables import Source, dates, is_in, numbers, refuse
from phenomix.records.labels import read_patients, require_known, require_once
from phenomix.sources.extract import Hospital

REST_OF_DAY = pd.Timedelta(days=1).as_unit("us") - pd.Timedelta(1, "us").as_unit("us")
LONGEST_WINDOW = 50_000  # Days.
# The numbers are OMOP's concepts.
SEXES = dict.fromkeys(("f", "female", "8532"), "female") | dict.fromkeys(("m", "male", "8507"), "male")
OLDEST, OLD = 150, 90  # MIMIC-III hides an age over 89 behind one of 300.


@dataclass
class Attrition:
    """What each step dropped from each table."""

    rows: list[tuple[str, str, int, int]] = field(default_factory=list)

    def start(self, table: str, n: int) -> None:
        self.rows.append((table, "read", 0, int(n)))

    def drop(self, table: str, step: str, n: int) -> None:
        if n:
            left = next(row[3] for row in reversed(self.rows) if row[0] == table)
            self.rows.append((table, step, int(n), left - int(n)))

    def to_frame(self) -> pd.DataFrame:
        order = list(dict.fromkeys(row[0] for row in self.rows))
        rows = sorted(self.rows, key=lambda row: order.index(row[0]))
        return pd.DataFrame(rows, columns=["table", "step", "dropped", "left"])


def read_windows(source: Source, days: int | None, hospital: Hospital, exact: bool = False) -> pd.DataFrame:
    """The first and last moment that count, by patient. An index date without a time takes in its whole day."""
    table = read_patients(source, ["index_date"], ["window"])
    require_known(table, pd.Index(hospital.patients["patient_id"]), "the hospital's tables")
    require_once(table)
    index = dates(table, "index_date")
    refuse(table, index.isna(), "the index_date is blank. Fill it in or remove the row.")
    window = numbers(table, "window", whole=True) if "window" in table else pd.Series(float("nan"), table.index)
    refuse(table, window < 0, "the window must be a number of days, not below 0.")
    window = window.fillna(LONGEST_WINDOW if days is None else days).clip(upper=LONGEST_WINDOW)
    since = index - (window * 86_400e6).astype("int64").astype("timedelta64[us]")
    until = index if exact else index.mask(index == index.dt.normalize(), index + REST_OF_DAY)
    return pd.DataFrame({"index_date": index, "since": since, "until": until}).set_axis(table["patient_id"])


def choose_people(
    hospital: Hospital,
    windows: pd.DataFrame | None,
    in_split: pd.Index | None,
    attrition: Attrition,
    listed: pd.DataFrame | None = None,
) -> pd.DataFrame:
    """Every patient in order of id: whether `included`, and the `admission` or the `since` and `until` that count."""
    people = hospital.patients.set_index("patient_id").sort_index().assign(included=True)
    attrition.start("patients", len(people))

    def drop(step: str, out: pd.Series | np.ndarray) -> None:
        attrition.drop("patients", step, (out & people["included"]).sum())
        people["included"] &= ~out

    if listed is not None:
        drop("not in the list of patients", ~is_in(people.index, listed["patient_id"]))
    if windows is not None:
        people = people.join(windows)
        drop("no index date", people["until"].isna())
    elif hospital.first_admission and hospital.admissions is not None:
        first = hospital.admissions.sort_values(["admitted", "admission"]).drop_duplicates("patient_id")
        people = people.join(first.set_index("patient_id")[["admission", "admitted"]])
        drop("no admission", people["admission"].isna())
    if "adult_from" in people:
        drop("under 18", people["adult_from"] > people["admitted" if windows is None else "until"])
    if in_split is not None:
        drop("not in the split", ~is_in(people.index, in_split))
    return people.reset_index().assign(patient=range(len(people)))


def describe(people: pd.DataFrame, last_seen: pd.Series) -> pd.DataFrame:
    """Sex, birth date and age, as far as known. Age is at the index date, the admission, or else the last event."""
    table = people[["patient_id"]].copy()
    if "sex" in people:
        table["sex"] = people["sex"].astype("string").str.lower().map(SEXES)
    if "birth_date" in people:
        born = people["birth_date"].astype("datetime64[us]").dt.normalize()
        at = people.get("index_date", people.get("admitted", last_seen))
        before_birthday = 100 * at.dt.month + at.dt.day < 100 * born.dt.month + born.dt.day
        age = at.dt.year - born.dt.year - before_birthday
        table["birth_date"] = born.mask(age > OLDEST)
        table["age"] = age.mask(age > OLDEST, OLD).mask(age < 0).astype("Int64")
    return table.join(people[["index_date"]]) if "index_date" in people else table


def demographic_tokens(patients: pd.DataFrame) -> pd.Series:
    """Such as "sex female" and "age 60-69", by the row of `patients`."""
    known = patients.reindex(columns=["sex", "age"])
    decades = known["age"].dropna().astype(int) // 10 * 10
    ages = decades.map(lambda decade: f"age {decade}-{decade + 9}" if decade < OLD else f"age {OLD}+")
    return pd.concat([known["sex"].dropna().map("sex {}".format).astype(object), ages.astype(object)])
