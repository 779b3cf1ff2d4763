"""All that the user says about the conditions: their names, labels, seeds and code lists."""

import logging
import re
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
import pandas as pd
from scipy.sparse import csc_array, csr_array

from phenomix.io.errors import InputError
from phenomix.io.tables import Source, key, name_of
from phenomix.models.phenotyper.conditions import Keywords, Strike, spelled_as
from phenomix.records.cohort import Cohort
from phenomix.records.labels import LabelFile, Labels, merged, read_label_files, read_seeds
from phenomix.records.sampling import Sample, Sampling, samples_of
from phenomix.records.seeds import match_names, match_seeds

log = logging.getLogger(__name__)

NO_TOKENS = pd.DataFrame(columns=["condition", "source", "token"], dtype=object)


@dataclass
class Supervision:
    conditions: list[str]  # In the order that the user gave them, and spelled as they first were.
    named: list[str]  # Those that are not only in the code lists.
    files: list[LabelFile]
    samples: list[Sample]
    seeds: pd.DataFrame | None
    listed_tokens: pd.DataFrame  # `condition, source, token`: what the code lists matched.

    @classmethod
    def read(
        cls,
        patients: pd.Index,
        training: Cohort,
        labels: Labels,
        sampling: Sampling,
        seeds: Source | None,
        code_lists: Source | None,
        conditions: str | Sequence[str],
    ) -> Self:
        """Labels may be of any of `patients`. Those of the `training` patients are kept."""
        files = read_label_files(labels, patients)
        kept = [training.patients.get_indexer(file.labels.index) >= 0 for file in files]
        files = [file._replace(labels=file.labels[rows]) for file, rows in zip(files, kept, strict=True)]
        for file in files:
            log.info("%s", file.summary())
        seed_table = None if seeds is None else read_seeds(seeds)
        listed = NO_TOKENS if code_lists is None else _listed_tokens(code_lists, training)
        named = [name for file in files for name in file.labels]
        named += _checked_names([conditions] if isinstance(conditions, str) else conditions)
        named += [] if seed_table is None else list(seed_table["condition"].unique())
        everything = _distinct([*named, *listed["condition"].unique()])
        return cls(everything, _distinct(named), files, samples_of(files, sampling), seed_table, listed)

    @property
    def phrases(self) -> list[str]:
        """What the notes must be searched for as a whole."""
        return [*([] if self.seeds is None else self.seeds["token"]), *self.named]

    @property
    def labels(self) -> pd.DataFrame:
        """Of the patients and the conditions that have any."""
        return merged(self.files).dropna(how="all").dropna(axis="columns", how="all")

    def keywords(self, cohort: Cohort, vocabulary: pd.DataFrame, strike: Strike) -> Keywords:
        listed = self.listed_tokens.merge(vocabulary.assign(row=range(len(vocabulary))))
        entries = csc_array((np.ones(len(listed)), (listed["row"], range(len(listed)))), (len(vocabulary), len(listed)))
        seeds = self._by_condition(entries, listed["condition"])
        if self.seeds is not None:
            seeded = match_seeds(self.seeds, cohort, vocabulary)
            seeded.log()
            seeds += self._by_condition(seeded.matrix, seeded.conditions)
        spelled = match_names(self.named, cohort, vocabulary)
        spelled.log()
        struck = self._struck(vocabulary, strike)
        seeds, names = (
            csc_array(matrix - matrix * struck, dtype=np.float32)
            for matrix in ((seeds > 0).astype(np.float32), self._by_condition(spelled.matrix, self.named))
        )
        return Keywords(pd.Index(self.conditions, dtype=object), seeds, names, struck)

    def _by_condition(self, matrix: csc_array, names: Collection[str]) -> csc_array:
        """Each column of `matrix` added to that of the condition which it is named for."""
        columns = pd.Index(self.conditions, dtype=object).get_indexer(spelled_as(self.conditions, names, ""))
        return matrix @ csr_array(
            (np.ones(len(names)), (range(len(names)), columns)), (len(names), len(self.conditions))
        )

    def _struck(self, vocabulary: pd.DataFrame, strike: Strike) -> csc_array:
        """A word goes with every name of a drug or code that holds it. In a mapping, None stands for all conditions."""
        given = strike.items() if isinstance(strike, Mapping) else [(None, strike)]
        tokens, rows, columns = vocabulary["token"].astype(object), [], []
        for name, words in given:
            names = self.conditions if name is None else spelled_as(self.conditions, [name], "A token is struck for")
            for token in [words] if isinstance(words, str) else words:
                whole_words = r"(?<!\w)" + r"\s+".join(map(re.escape, token.lower().split())) + r"(?!\w)"
                found = np.flatnonzero(tokens.str.contains(whole_words) & bool(token.strip()))
                if not len(found):
                    log.warning("%r is not among the model's tokens, so there is nothing to strike out.", token)
                for column in map(self.conditions.index, names):
                    rows += list(found)
                    columns += [column] * len(found)
        shape = len(vocabulary), len(self.conditions)
        return csc_array(csc_array((np.ones(len(rows)), (rows, columns)), shape) > 0, dtype=np.float32)


def _listed_tokens(code_lists: Source, cohort: Cohort) -> pd.DataFrame:
    """A list that matches no patient has nothing to learn from, so its condition is left out."""
    from phenomix.records.code_lists import match_codes, read_code_lists

    lists = read_code_lists(code_lists)
    tokens = cohort.vocabulary(cohort.all_tokens.keys() - cohort.text_sources, hidden=())[["source", "token"]]
    tokens = tokens[~tokens["source"].isin(cohort.text_sources)].astype(object).merge(cohort.codes, how="left")
    pairs = match_codes(lists, tokens)
    listed = tokens.iloc[pairs["row"]][["source", "token"]].assign(condition=pairs["condition"].to_numpy())
    if listed.empty:
        raise InputError(
            f"No patient has a code of {name_of(code_lists)}. The events need a column `code`, as `prepare` writes "
            "it, or tokens that are codes."
        )
    n_lists, n_matched = lists["condition"].nunique(), listed["condition"].nunique()
    if n_matched < n_lists:
        log.warning(
            "%s of the %s code lists match no patient, and are left out.", f"{n_lists - n_matched:,}", f"{n_lists:,}"
        )
    order = pd.Index(lists["condition"].unique()).get_indexer(listed["condition"])
    return listed.iloc[np.argsort(order, kind="stable")].drop_duplicates()


def _distinct(names: list[str]) -> list[str]:
    spellings = {key(name): name for name in reversed(names)}
    return list(dict.fromkeys(spellings[key(name)] for name in names))


def _checked_names(names: Sequence[str]) -> list[str]:
    if not all(isinstance(name, str) and key(name) not in ("", key("patient_id")) for name in names):
        raise InputError("A condition needs a name in words, such as 'heart failure'.")
    return [" ".join(name.split()) for name in names]
