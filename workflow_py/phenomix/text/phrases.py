"""A cohort's fixed phrases, and those among them in which a word means something else.

Adding every pair of words as a token makes a model worse when labels are few, so a pair must be a collocation and must
say what its words do not. The constants were set by judgement, and checked on three real cohorts
(docs/results/records.md).
"""

from dataclasses import dataclass

import numpy as np
from scipy import sparse

from phenomix.text.reader import Mentions
from phenomix.text.tokens import MIN_PATIENTS

MIN_ASSOCIATION = 0.5  # Normalised pointwise mutual information, which is 0 for chance and 1 for inseparable words.
MOST_CANDIDATES = 500  # The commonest. Each costs a pass over the sample.
MAX_SHARE = 0.5  # If more of a word's patients than this have the phrase, the word says nearly all that it does.
MOST_KEPT = 100
# To misjudge a phrase as misleading would hide true cases, so these three are strict.
MAX_OVERLAP = 1.5  # How much likelier than others its patients may be to have the bare word too.
MAX_RESEMBLANCE = 0.3  # How far they may resemble the bare word's patients, from 0 for not at all to 1 for wholly.
MIN_EVIDENCE = 4  # Standard errors.


@dataclass
class Pairs:
    """The commonest collocations."""

    words: np.ndarray
    parts: np.ndarray  # Pairs by 2: the places in `words` of each pair's first and second word.
    word_counts: sparse.csr_array  # Words by patients.
    pair_counts: sparse.csr_array  # Pairs by patients.

    def spelled(self, pair: int) -> str:
        return " ".join(self.words[self.parts[pair]])


def find_phrases(found: Mentions, patients: np.ndarray) -> tuple[tuple[str, ...], dict[str, str]]:
    """The phrases that are worth a token, and for each that misleads, the word that must not count inside it."""
    pairs = _collocations(found, patients)
    n_with_word, n_with_pair = np.diff(pairs.word_counts.indptr), np.diff(pairs.pair_counts.indptr)
    informative = np.flatnonzero(n_with_pair <= MAX_SHARE * n_with_word[pairs.parts].min(axis=1, initial=2**31 - 1))
    commoner = pairs.parts[np.arange(len(pairs.parts)), n_with_word[pairs.parts].argmax(axis=1)]
    misleading = {pairs.spelled(pair): str(pairs.words[commoner[pair]]) for pair in _misleading(pairs, commoner)}
    phrases = set(map(pairs.spelled, informative[:MOST_KEPT])) - set(misleading)
    return tuple(sorted(phrases)), dict(sorted(misleading.items()))


def _collocations(found: Mentions, patients: np.ndarray) -> Pairs:
    assert found.start is not None and found.end is not None and found.written is not None
    words, word = found.words()
    note, word, start, end = (part[found.written] for part in (found.note, word, found.start, found.end))
    patient, n_patients = patients[note], patients.max() + 1
    first = np.flatnonzero((note[1:] == note[:-1]) & (start[1:] == end[:-1] + 1) & (word[1:] != word[:-1]))
    keys, pair = np.unique(word[first].astype(np.int64) * len(words) + word[first + 1], return_inverse=True)
    parts = np.column_stack(np.divmod(keys, max(len(words), 1)))
    word_counts = count_matrix(word, patient, (len(words), n_patients))
    pair_counts = count_matrix(pair, patient[first], (len(keys), n_patients))

    n_with_pair = np.diff(pair_counts.indptr)
    share_of_pair, shares_of_words = pair_counts.sum(axis=1) / len(word), word_counts.sum(axis=1)[parts] / len(word)
    fixed = (n_with_pair >= MIN_PATIENTS) & (npmi(share_of_pair, *shares_of_words.T) >= MIN_ASSOCIATION)
    chosen = np.flatnonzero(fixed)[np.argsort(-n_with_pair[fixed], kind="stable")][:MOST_CANDIDATES]
    return Pairs(words, parts[chosen], word_counts, pair_counts[chosen])


def count_matrix(rows: np.ndarray, columns: np.ndarray, shape: tuple[int, int]) -> sparse.csr_array:
    return sparse.csr_array((np.ones(len(rows), np.float32), (rows, columns)), shape=shape)


def npmi(joint: np.ndarray, first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """Normalised pointwise mutual information (Bouma 2009): log(p(x, y) / (p(x) p(y))) / -log p(x, y)."""
    return np.log(joint / (first * second)) / -np.log(joint)


def _misleading(pairs: Pairs, word_of_pair: np.ndarray) -> list[int]:
    """The pairs whose patients are unlike those who have the pair's word alone.

    Patients with "essential hypertension" have what goes with "hypertension", and those with "portal hypertension"
    do not. What goes with the word is learned from half of its patients, and looked for in the other half and in the
    pair's, against the patients who have neither.
    """
    common = np.diff(pairs.word_counts.indptr) >= MIN_PATIENTS
    presence = sparse.csr_array((pairs.word_counts[common] > 0).T, dtype=np.float32)
    column_of, even = np.cumsum(common) - 1, np.arange(presence.shape[0]) % 2 == 0
    share = presence.mean(axis=0)
    misleading = []
    for pair, word in enumerate(word_of_pair):
        n_in_pair, n_in_all = pairs.pair_counts[[pair]].toarray()[0], pairs.word_counts[[word]].toarray()[0]
        has_pair, has_word = n_in_pair > 0, n_in_all > n_in_pair
        alone, neither = has_word & ~has_pair, ~has_word & ~has_pair
        too_few = min(np.sum(group & half) for group in (alone, neither) for half in (even, ~even)) < MIN_PATIENTS
        # A patient who has what the word names is apt to have the bare word too, somewhere in the notes.
        if too_few or has_word[has_pair].mean() > MAX_OVERLAP * has_word[~has_pair].mean():
            continue
        contrast = _weights(alone & even) - _weights(neither & even)
        weights = (contrast @ presence) / np.maximum(share * (1 - share), 1e-3)
        weights[column_of[pairs.parts[pair]]] = 0
        scores = presence @ weights
        (of_pair, pair_error), (of_word, word_error), (of_rest, rest_error) = (
            _mean_and_error(scores[group]) for group in (has_pair, alone & ~even, neither & ~even)
        )
        evident = of_word - of_rest > MIN_EVIDENCE * np.hypot(word_error, rest_error)
        differs = of_word - of_pair > MIN_EVIDENCE * np.hypot(word_error, pair_error)
        if evident and differs and of_pair - of_rest < MAX_RESEMBLANCE * (of_word - of_rest):
            misleading.append(pair)
    return misleading


def _weights(group: np.ndarray) -> np.ndarray:
    return (group / group.sum()).astype(np.float32)


def _mean_and_error(values: np.ndarray) -> tuple[float, float]:
    return values.mean(), values.std() / np.sqrt(len(values))
