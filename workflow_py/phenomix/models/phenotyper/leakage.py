"""Two ways in which a model could be shown the answer: the codes that made its labels, and records that stand twice."""

import logging
from collections.abc import Sequence

import numpy as np
import pandas as pd
from scipy.sparse import csr_array
from scipy.special import bdtrc

from phenomix.io.errors import InputError
from phenomix.io.tables import Source, key, name_of
from phenomix.models.phenotyper.conditions import listed
from phenomix.records.cohort import Cohort
from phenomix.records.labels import Labels, read_label_files, read_split
from phenomix.records.sampling import Sample, samples_of

log = logging.getLogger(__name__)

# Labels count as made from some codes if most who have the codes are cases, and either those are most of the
# cases or chance would not do it. These limits are loose by judgement: hiding costs little, and a leak much.
LEAST_PPV, LEAST_SENSITIVITY, CHANCE = 0.75, 0.5, 0.01
FEWEST_COPIED = 5  # Cases, and controls, before perfect agreement with codes is worth a remark.
FEWEST_TOKENS = 5  # Shorter records are often identical by chance.


def hidden_conditions(cohort: Cohort, samples: Sequence[Sample], choice: str) -> list[str]:
    """The conditions whose defining codes the whole model must not see. `choice` is "auto", "hide" or "use"."""
    if choice not in ("auto", "hide", "use"):
        raise InputError(f"defining_codes must be 'auto', 'hide' or 'use', not {choice!r}.")
    if choice != "auto":
        return sorted(set(cohort.definitions["condition"])) if choice == "hide" else []
    if hidden := coded_conditions(cohort, samples):
        log.warning(
            "The codes that define %s are hidden from the model, since these labels may have been made from them. "
            "If every label comes from reading a chart, add --defining-codes use.",
            listed([repr(name) for name in hidden], 5),
        )
    for name in sorted(set(_copied_to_sheets(cohort, samples)) - set(hidden)):
        log.warning(
            "The answers on the sheets agree with the codes of %r on every chart. If they were copied from those "
            "codes, add --defining-codes hide, or the model will only learn the codes back.",
            name,
        )
    return hidden


def coded_conditions(cohort: Cohort, samples: Sequence[Sample]) -> list[str]:
    """The conditions of `cohort.definitions` whose codes some of these labels may have been made from.

    Only one of our own sheets shows that a chart was read. Any other labels are suspect if they bear the condition's
    name, or follow its codes under another name.
    """
    suspect = [sample.labels for sample in samples if not sample.recorded]
    if not suspect or cohort.definitions.empty:
        return []
    conditions, coded = _coded(cohort)
    found = np.zeros(len(conditions), bool)
    for labels in suspect:
        found |= conditions.map(key).isin(labels.dropna(axis="columns", how="all").columns.map(key))
        of_labelled = coded[cohort.patients.get_indexer(labels.index)]
        found |= _follow(labels.to_numpy(), of_labelled).any(axis=1)
        found |= _mirror(labels.to_numpy(), of_labelled).any(axis=1)
    return sorted(conditions[found])


def _copied_to_sheets(cohort: Cohort, samples: Sequence[Sample]) -> list[str]:
    """The conditions whose codes give exactly the answers on our own sheets."""
    sheets = [sample.labels for sample in samples if sample.recorded]
    if not sheets or cohort.definitions.empty:
        return []
    (conditions, coded), found = _coded(cohort), []
    for _, column in pd.concat(sheets).items():
        labels = column.dropna()
        if min((labels == 1).sum(), (labels == 0).sum()) >= FEWEST_COPIED:
            of_labelled = coded[cohort.patients.get_indexer(labels.index)].toarray()
            found += list(conditions[(of_labelled == labels.to_numpy()[:, None]).all(axis=0)])
    return found


def _coded(cohort: Cohort) -> tuple[pd.Index, csr_array]:
    """The conditions that have defining codes, and whether each patient has one of each."""
    condition_of, conditions = pd.factorize(cohort.definitions["condition"])
    token_of, tokens = pd.factorize(pd.MultiIndex.from_frame(cohort.definitions[["source", "token"]]))
    membership = csr_array((np.ones(len(token_of)), (token_of, condition_of)))
    return conditions, cohort.matrix(tokens.to_frame(index=False, name=["source", "token"])) @ membership > 0


def _follow(labels: np.ndarray, coded: csr_array) -> np.ndarray:
    """Sets of codes by labelled conditions: whether the labels follow the codes."""
    cases, known = (labels == 1).astype(float), np.isfinite(labels).astype(float)
    coded_cases, coded_known = coded.T @ cases, coded.T @ known
    share = cases.sum(axis=0) / np.maximum(known.sum(axis=0), 1)
    most_cases = coded_cases >= LEAST_SENSITIVITY * cases.sum(axis=0)
    return (
        (coded_cases > 0)
        & (coded_cases >= LEAST_PPV * coded_known)
        & (most_cases | (bdtrc(coded_cases - 1, coded_known.astype(int), share) < CHANCE))
    )


def _mirror(labels: np.ndarray, coded: csr_array) -> np.ndarray:
    """The same for labels that were turned round, as in "no diabetes": most controls have the codes, and few cases."""
    cases, controls = (labels == 1).astype(float), (labels == 0).astype(float)
    few_cases = coded.T @ cases < (1 - LEAST_PPV) * cases.sum(axis=0)
    return _follow(1 - labels, coded) & few_cases & (coded.T @ controls >= LEAST_PPV * controls.sum(axis=0))


def seen_definitions(vocabulary: pd.DataFrame, cohort: Cohort, labels: Labels) -> list[str]:
    """The conditions whose codes these labels may have been made from, although a model's `vocabulary` has them."""
    seen = set(cohort.definitions.merge(vocabulary[["source", "token"]].astype(object))["condition"])
    samples = samples_of(read_label_files(labels, cohort.patients)) if seen else []
    return [name for name in coded_conditions(cohort, samples) if name in seen]


def first_copies(counts: csr_array) -> np.ndarray:
    """For each row, the first row with the same counts. That is the row itself unless the record stands twice."""
    multipliers = np.random.default_rng(0).integers(2**64, size=counts.shape[1], dtype=np.uint64)
    _, firsts, which = np.unique(counts.astype(np.uint64) @ multipliers, return_index=True, return_inverse=True)
    return np.where(np.diff(counts.indptr) >= FEWEST_TOKENS, firsts[which], np.arange(counts.shape[0]))


def training_cohort(cohort: Cohort, split: Source) -> Cohort:
    """The training patients of `split`, with a warning if some of the others have the same records."""
    parts = read_split(split, cohort.patients)
    if not (parts == "train").any():
        raise InputError(f"{name_of(split)} has no training patients. Mark some as train.")
    warn_of_copies(cohort, parts.index[parts == "train"], parts.index[parts != "train"])
    return cohort.select(parts.index[parts == "train"])


def warn_of_copies(cohort: Cohort, training: pd.Index, held_out: pd.Index) -> None:
    first = pd.Series(first_copies(cohort.matrix(cohort.vocabulary())), cohort.patients)
    if n_copies := first.reindex(held_out).dropna().isin(first.reindex(training)).sum():
        log.warning(
            "%s of the %s held-out patients have a record identical to a training patient's, so accuracy on them "
            "will look better than it is. Is one person there under two ids?",
            f"{n_copies:,}",
            f"{len(held_out):,}",
        )
