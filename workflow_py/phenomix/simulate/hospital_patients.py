"""The simulated hospital's patients: what they have, what gets coded, and what their records mention.

On purpose this is not SS3M. Conditions go together, the sick have longer records, mentions are copied forward, notes
deny conditions and carry templates, some cases leave hardly a trace, and the coders err in both directions.
"""

from dataclasses import dataclass
from itertools import product
from pathlib import Path

import numpy as np
import pandas as pd
import yaml
from scipy.special import ndtri

SOURCE_SHARES = {"words": 0.64, "labs": 0.24, "drugs": 0.12}
FRAILTY, SYSTEM = 0.35, 0.45  # Loadings of a condition's liability on the patient's frailty and on its organ system.
CODING = 0.96  # Correlation of the liability that the coders see with the true one.
REPEATS = 1.6  # Mean number of times that a mention is written.


@dataclass(frozen=True)
class Topics:
    """What one source can mention. Topics are the conditions, the systems, the routine, and then any of its own."""

    names: np.ndarray
    members: list[np.ndarray]  # For each topic, positions in `names`, the commonest first.

    @classmethod
    def of(cls, lists: list[list[str]]) -> "Topics":
        positions, names = pd.factorize(np.array([name for names in lists for name in names], dtype=object))
        return cls(names, np.split(positions, np.cumsum([len(names) for names in lists])[:-1]))

    def draw(self, expected: np.ndarray, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
        """The patient and name of each mention, given the expected mentions of each patient by topic."""
        patients, names = [], []
        for members, counts in zip(self.members, rng.poisson(expected.T / REPEATS), strict=True):
            zipf = 1 / (np.arange(len(members)) + 2)
            patients.append(np.repeat(np.arange(len(counts)), counts))
            names.append(rng.choice(members, counts.sum(), p=zipf / zipf.sum()))
        repeats = rng.geometric(1 / REPEATS, sum(map(len, names)))
        return np.repeat(np.concatenate(patients), repeats), np.repeat(np.concatenate(names), repeats)


@dataclass(frozen=True)
class Stays:
    """One admission for each of some patients."""

    coded: np.ndarray  # Patients by conditions.
    lab_shift: np.ndarray  # Patients by labs, in SDs.
    template: np.ndarray
    mentions: dict[str, tuple[np.ndarray, np.ndarray]]


class Medicine:
    """The contents of hospital.yaml, as arrays."""

    def __init__(self) -> None:
        book = yaml.safe_load(Path(__file__).with_name("hospital.yaml").read_text(encoding="utf-8"))
        conditions, systems = book["conditions"], book["systems"]
        self.prevalence = np.array([entry["prevalence"] for entry in conditions])
        self.in_system = np.array([[entry["system"] == name for name in systems] for entry in conditions], dtype=float)
        self.codes = np.array([np.resize(_items(entry["codes"]), 2) for entry in conditions])
        self.boilerplate = np.array(book["boilerplate"], dtype=object)

        entries = [*conditions, *systems.values(), book["routine"]]
        denials = [f"no evidence of {entry['words'].split()[0]}." for entry in conditions]
        coined = ["".join(parts) for parts in product(*(part.split() for part in book["coinage"].values()))]
        tail = list(np.random.default_rng(0).permutation(coined))
        labs = [_items(entry["labs"]) for entry in entries]
        self.topics = {
            "words": Topics.of([*(entry["words"].split() for entry in entries), denials, tail]),
            "labs": Topics.of([[lab.removeprefix("-") for lab in names] for names in labs]),
            "drugs": Topics.of([_items(entry["drugs"]) for entry in entries]),
        }
        self.lab_effect = np.zeros((len(conditions), len(self.topics["labs"].names)))
        for effect, names, members in zip(self.lab_effect, labs, self.topics["labs"].members, strict=False):
            effect[members] = [-2 if name.startswith("-") else 2 for name in names]

    def admit(self, n_patients: int, tokens_per_patient: int, rng: np.random.Generator) -> Stays:
        shape = (n_patients, len(self.prevalence))
        frailty = rng.normal(size=(n_patients, 1))
        organs = rng.normal(size=(n_patients, self.in_system.shape[1])) @ self.in_system.T
        liability = FRAILTY * frailty + SYSTEM * organs + np.sqrt(1 - FRAILTY**2 - SYSTEM**2) * rng.normal(size=shape)
        threshold = -ndtri(self.prevalence)
        ill = liability > threshold
        coded = CODING * liability + np.sqrt(1 - CODING**2) * rng.normal(size=shape) > threshold

        # How much of the record each topic takes. Conditions that were only suspected get a little.
        suspected = (liability > threshold - 0.5) & ~ill
        attention = rng.gamma(1.5, 1 / 1.5, shape) * (ill + 0.15 * suspected + 0.01)
        routine = rng.gamma(8, 1.2, (n_patients, 1))
        weights = np.hstack([attention, 0.7 * attention @ self.in_system + 0.05, routine])
        # Each condition lengthens the record. Both factors have a mean of 1.
        length = (0.7 + 0.1 * ill.sum(axis=1)) / (0.7 + 0.1 * self.prevalence.sum())
        length *= tokens_per_patient * rng.lognormal(-(0.45**2) / 2, 0.45, n_patients)
        mentions = {}
        for source, share in SOURCE_SHARES.items():
            mix = np.hstack([weights, 0.06 * routine, 0.5 * routine]) if source == "words" else weights
            expected = mix / mix.sum(axis=1, keepdims=True) * share * length[:, None]
            mentions[source] = self.topics[source].draw(expected, rng)
        template = rng.integers(len(self.boilerplate), size=n_patients)
        return Stays(coded, ill @ self.lab_effect, template, mentions)


def _items(text: str) -> list[str]:
    return text.split(", ")
