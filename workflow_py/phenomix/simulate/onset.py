"""Simulated patients who are seen over ten years, some of whom develop one condition on a known day."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

CONDITION, CODE = "diabetes", "diabetes code"
FIRST_DAY, N_DAYS = np.datetime64("2010-01-01"), 3650
N_OTHER_CODES = 60


@dataclass(frozen=True)
class Scenario:
    """Rates are probabilities a visit. The defaults have stray codes, and a code at fewer than half of the visits."""

    visits: float = 30  # A patient's mean number.
    spacing: str = "random"  # Or "even", or "bursts".
    visits_after: float = 1  # How many times as often a case is seen after the onset.
    visit_at_onset: bool = False
    prevalence: float = 0.15
    prevalent: float = 0  # The proportion of cases who have the condition before their record starts.
    acute: bool = False  # The code and the drug appear at one visit only.
    stray_code: float = 0.02
    code: float = 0.4
    code_delay: float = 0  # The mean days from the onset until the code can appear.
    treated: float = 1  # The proportion of cases who ever get the drug.
    drug: float = 0.25
    lab: float = 0.35
    copies: int = 1  # Of the lab's token, as when a note says one thing in many words.
    comorbidity: float = 0  # The proportion of cases with a chronic condition that came first; of controls, a quarter.


SCENARIOS = {
    "stray codes": Scenario(),
    "stray and late codes": Scenario(code=0.6, code_delay=400),
    "few visits": Scenario(visits=12),
    "visits in bursts": Scenario(spacing="bursts", code_delay=200),
    "more visits after onset": Scenario(visits=20, visits_after=2.5, code_delay=200),
    "half never treated": Scenario(treated=0.5, drug=0.7, code_delay=200),
    "earlier comorbidity": Scenario(comorbidity=0.8, code_delay=200),
    "repeated words": Scenario(copies=8, code_delay=200),
    "a third prevalent": Scenario(prevalent=0.33, code_delay=200),
    "acute": Scenario(acute=True, code=0.9, drug=0.8, stray_code=0.01),
    "clean codes": Scenario(stray_code=0, code=1),
    "clean codes, even visits": Scenario(stray_code=0, code=1, spacing="even"),
    "clean codes, a visit at onset": Scenario(stray_code=0, code=1, visit_at_onset=True),
}


def simulate_onsets(scenario: Scenario, n_patients: int = 2000, seed: int = 0) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Dated events, and by patient the label and the `onset`."""
    rng = np.random.default_rng(seed)
    case = rng.random(n_patients) < scenario.prevalence
    onset = np.where(rng.random(n_patients) < scenario.prevalent, -1500, 300) + rng.random(n_patients) * 1500
    onset = np.where(case, np.rint(np.where(onset < 0, onset, 2 * onset - 300)), np.inf)
    patient, day = _visits(scenario, onset, rng)

    def chance(rate: np.ndarray | float) -> np.ndarray:
        return rng.random(len(day)) < rate

    ill = day >= onset[patient]
    if scenario.acute:
        ill &= ~np.roll(ill, 1) | (patient != np.roll(patient, 1))
    coded = ill & (day >= (onset + rng.exponential(scenario.code_delay, n_patients))[patient])
    treated = ill & (rng.random(n_patients) < scenario.treated)[patient]
    comorbid = rng.random(n_patients) < np.where(case, scenario.comorbidity, scenario.comorbidity / 4)
    comorbid_since = np.where(case, onset, N_DAYS) - rng.random(n_patients) * 2000
    abnormal = chance(np.where(ill, scenario.lab, 0.02))
    recorded = {
        ("diagnoses", CODE): chance(np.where(coded, scenario.code, scenario.stray_code)),
        ("medications", "metformin"): chance(np.where(treated, scenario.drug, 0.004)),
        ("diagnoses", "hypertension"): chance(0.5) & comorbid[patient] & (day >= comorbid_since[patient]),
    } | {("labs", f"test {number} high"): abnormal for number in range(scenario.copies)}
    other = np.char.add("other ", rng.integers(N_OTHER_CODES, size=len(day)).astype(str))

    ids = pd.Index([f"{number:06}" for number in range(n_patients)], name="patient_id")
    visits = pd.DataFrame({"patient_id": ids[patient], "time": _dates(day)})
    events = [visits[at].assign(source=source, token=token) for (source, token), at in recorded.items()]
    truth = pd.DataFrame({CONDITION: case.astype(int), "onset": _dates(np.where(case, onset, np.nan))}, ids)
    return pd.concat([visits.assign(source="diagnoses", token=other), *events], ignore_index=True), truth


def _visits(scenario: Scenario, onset: np.ndarray, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
    """The patient and the day of each visit, in order."""
    everyone = np.arange(len(onset))
    expected = rng.gamma(4, scenario.visits / 4, len(onset))
    n_visits = 1 + rng.poisson(expected)
    patient = np.repeat(everyone, n_visits)
    number = np.arange(len(patient)) - (n_visits.cumsum() - n_visits)[patient]
    day = rng.random(len(patient)) * N_DAYS
    if scenario.spacing == "even":
        day = (number + 0.5) * N_DAYS / n_visits[patient]
    elif scenario.spacing == "bursts":  # Of four visits within about a month.
        day = day[np.arange(len(day)) - number % 4] + rng.exponential(15, len(day))
    more = np.repeat(everyone, rng.poisson(expected * (scenario.visits_after - 1)))
    more_day = rng.random(len(more)) * N_DAYS
    later = more_day >= onset[more]
    prompted = everyone[scenario.visit_at_onset & (onset >= 0) & (onset < N_DAYS)]
    patient, day = np.r_[patient, more[later], prompted], np.rint(np.r_[day, more_day[later], onset[prompted]])
    patient, day = np.unique([patient, day.astype(int)], axis=1)
    return patient, day


def _dates(days: np.ndarray) -> np.ndarray:
    return (FIRST_DAY + days * np.timedelta64(1, "D")).astype("datetime64[us]")
