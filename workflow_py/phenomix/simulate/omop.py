"""A simulated OMOP extract for a whole study: does a diuretic raise the odds of gout? It doubles them.

Those who take it are also seen twice as often, so their gout is easier to find and they collect more stray codes.
"""

from os import PathLike

import numpy as np
import pandas as pd
from scipy.special import expit

from phenomix.io.output import atomic_folder

ODDS_RATIO = 2
FIRST_DAY, N_DAYS = np.datetime64("2012-01-01"), 3650
MEAN_VISITS = 14  # In ten years, without the diuretic.
MALE, FEMALE, OUTPATIENT = 8507, 8532, 9202  # OMOP's standard concepts.
LOCAL = 2_000_000_000  # OMOP leaves the ids from here on to each site.
# By table: each concept's chance at a visit without gout and with it.
CONCEPTS = {
    "condition_occurrence": {"Gout": (0.01, 0.3), "Joint pain": (0.06, 0.2)}
    | {f"Other condition {number}": (0.03, 0.03) for number in range(30)},
    "drug_exposure": {"allopurinol": (0.002, 0.2), "colchicine": (0.003, 0.12)}
    | {f"Other drug {number}": (0.03, 0.03) for number in range(30)},
}
URATE_MEASURED, URATE_MEAN, URATE_SD, URATE_RANGE = (0.08, 0.3), (5.2, 8.2), 1.1, (3.0, 7.0)  # In mg/dL.
FIELDS = {
    "condition_occurrence": ("condition", "condition_start_date"),
    "drug_exposure": ("drug", "drug_exposure_start_date"),
}


def simulate_omop(folder: str | PathLike[str], n_patients: int = 3000, seed: int = 0) -> None:
    """Write `omop/`, the study's variables as `exposures.csv`, and what a reviewer would find as `truth.csv`."""
    rng = np.random.default_rng(seed)
    people = _people(n_patients, rng)
    visits = _visits(people, rng)
    tables = _events(visits, rng) | _persons(people)
    truth = {
        "gout": people["gout"] * 1,
        "onset": pd.Series(_dates(people["onset"]), people.index).where(people["gout"]),
    }
    with atomic_folder(folder) as draft:
        (draft / "omop").mkdir()
        for name, table in tables.items():
            table.to_csv(draft / "omop" / f"{name}.csv", index=False)
        people[["diuretic", "age", "sex"]].to_csv(draft / "exposures.csv")
        pd.DataFrame(truth).to_csv(draft / "truth.csv")
        (draft / "SIMULATED.txt").write_text("No record in this folder describes a real person.\n")


def _people(n: int, rng: np.random.Generator) -> pd.DataFrame:
    """Days count from FIRST_DAY. About one case in five begins before observation does."""
    age = rng.integers(30, 86, n)
    diuretic = rng.random(n) < expit(-0.8 + 0.02 * (age - 58))
    start = rng.integers(0, 700, n)
    columns = {
        "age": age,
        "sex": rng.choice(["female", "male"], n),
        "diuretic": diuretic * 1,
        "gout": rng.random(n) < expit(-2.2 + np.log(ODDS_RATIO) * diuretic + 0.015 * (age - 58)),
        "start": start,
        "onset": rng.integers(start - 700, N_DAYS - 500),
    }
    return pd.DataFrame(columns, pd.RangeIndex(1, n + 1, name="patient_id"))


def _visits(people: pd.DataFrame, rng: np.random.Generator) -> pd.DataFrame:
    usual = MEAN_VISITS * (1 + people["diuretic"]) * rng.gamma(4, 1 / 4, len(people))
    visits = people.loc[people.index.repeat(1 + rng.poisson(usual))]
    day = rng.integers(visits["start"], N_DAYS)
    ill = visits["gout"] & (day >= visits["onset"])
    return pd.DataFrame({"person_id": visits.index, "date": _dates(day), "ill": ill.to_numpy(int)})


def _events(visits: pd.DataFrame, rng: np.random.Generator) -> dict[str, pd.DataFrame]:
    names = [name for concepts in CONCEPTS.values() for name in concepts] + ["Urate"]
    ids = pd.Series(LOCAL + np.arange(len(names)), names)
    person, date, ill = (visits[name].to_numpy() for name in ("person_id", "date", "ill"))
    tables = {}
    for table, concepts in CONCEPTS.items():
        chances = np.array(list(concepts.values())).T[ill]
        visit, concept = np.nonzero(rng.random(chances.shape) < chances)
        prefix, dated = FIELDS[table]
        found = ids[list(concepts)].iloc[concept].to_numpy()
        tables[table] = pd.DataFrame({"person_id": person[visit], f"{prefix}_concept_id": found, dated: date[visit]})

    measured = rng.random(len(visits)) < np.take(URATE_MEASURED, ill)
    tables["measurement"] = pd.DataFrame(
        {
            "person_id": person[measured],
            "measurement_concept_id": ids["Urate"],
            "measurement_date": date[measured],
            "value_as_number": rng.normal(np.take(URATE_MEAN, ill[measured]), URATE_SD).round(1),
            "range_low": URATE_RANGE[0],
            "range_high": URATE_RANGE[1],
        }
    )
    tables["visit_occurrence"] = pd.DataFrame(
        {"person_id": person, "visit_concept_id": OUTPATIENT, "visit_start_date": date, "visit_end_date": date}
    )
    concepts = ids.to_dict() | {"Outpatient Visit": OUTPATIENT}
    tables["concept"] = pd.DataFrame({"concept_id": concepts.values(), "concept_name": concepts.keys()}).assign(
        vocabulary_id="Simulated", concept_code=lambda table: table["concept_id"]
    )
    return tables


def _persons(people: pd.DataFrame) -> dict[str, pd.DataFrame]:
    person = {
        "gender_concept_id": np.where(people["sex"] == "male", MALE, FEMALE),
        "year_of_birth": FIRST_DAY.astype(object).year - people["age"],
    }
    period = {
        "observation_period_start_date": _dates(people["start"]),
        "observation_period_end_date": FIRST_DAY + N_DAYS,
    }
    tables = {"person": person, "observation_period": period}
    return {name: pd.DataFrame({"person_id": people.index, **columns}) for name, columns in tables.items()}


def _dates(days: pd.Series | np.ndarray) -> np.ndarray:
    return FIRST_DAY + np.asarray(days)
