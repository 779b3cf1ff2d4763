"""From a condition's name to the tokens that go with it, by a text encoder and a glossary.

See docs/methods/no-labels.md. Nothing here sees a label, and a name's result does not depend on the other names.
"""

import re
from collections.abc import Sequence
from functools import partial
from os import PathLike

import numpy as np
import pandas as pd
from scipy.sparse import csc_array, csr_array

from phenomix.io.progress import progress
from phenomix.models.checkpoint import NO_CHECKPOINT, Checkpoint
from phenomix.models.phenotyper.features import TINY, is_largest, standard
from phenomix.text import glossary
from phenomix.text.encoder import Encoder, encoder_folder, unit
from phenomix.text.markup import as_column
from phenomix.text.names import alternatives, is_negated
from phenomix.text.reader import default_reader
from phenomix.text.tokens import affirmed, split_token

# The constants were chosen on the cohorts of docs/results/accuracy.md, where nearby values did about as well.
PHRASINGS = ("drugs for {}", "a patient diagnosed with {}")  # They draw treatments and findings, and not just synonyms.
UNRELATED = 0.4  # The cosine up to which a name has nothing to do with a glossary entry.
GLOSSARY_RELEVANCE = 10  # What a term of the name's own entry adds to a token, in standard deviations of the cosines.
THRESHOLD, POWER = 1, 1.5  # A token's weight is (relevance - THRESHOLD) ** POWER.

MAX_SPELLINGS = 50_000  # Only the commonest are encoded, which takes two CPU minutes at most.
STEP_TEXTS = 500  # Encoded between checkpoints, in a fraction of a second.
N_DRAWN = 20  # Tokens that are shown for a name: few enough to read.
N_TYPICAL = 50  # Glossary entries that are averaged into a typical disease. All of them did no better.


def load_linker(
    choice: str | PathLike[str] | None,
    vocabulary: pd.DataFrame,
    document_frequency: np.ndarray,
    n_threads: int = 1,
    show_progress: bool = False,
    checkpoint: Checkpoint = NO_CHECKPOINT,
) -> "NameLinker | None":
    """`choice` is a folder, "none", or None for the downloaded encoder if there is one."""
    if (folder := encoder_folder(choice)) is None:
        return None
    return NameLinker(Encoder(folder, n_threads), vocabulary, document_frequency, show_progress, checkpoint)


class NameLinker:
    """An encoder and one vocabulary. No model file holds the vocabulary's embeddings."""

    def __init__(
        self,
        encoder: Encoder,
        vocabulary: pd.DataFrame,
        document_frequency: np.ndarray,
        show_progress: bool = False,
        checkpoint: Checkpoint = NO_CHECKPOINT,
    ) -> None:
        self.encoder = encoder
        embed = partial(_embed_in_steps, encoder, checkpoint.within(encoder.name), show_progress)
        self._embedded: dict[str, np.ndarray] = {}

        spellings = pd.Series([_spelling(token) for token in vocabulary["token"]], dtype=object)
        self._affirmed = affirmed(vocabulary["token"]) & ~_is_about(spellings, {"family", "hypothetical"})
        self._rare = vocabulary["rare"].to_numpy(bool)
        readable = self._affirmed & np.array([_has_words(text) for text in spellings], bool)
        frequency = pd.Series(document_frequency)[readable].groupby(spellings[readable]).sum()
        distinct = frequency.nlargest(MAX_SPELLINGS).index
        columns = distinct.get_indexer(spellings.where(readable))
        rows = np.flatnonzero(columns >= 0)
        self._spelled = csr_array(  # Tokens by distinct spellings.
            (np.ones(len(rows), np.float32), (rows, columns[rows])), shape=(len(vocabulary), len(distinct))
        )
        self._token_vectors = unit(_centred(embed(list(distinct))))
        self._mentions = glossary.mentions(list(distinct))

        entries = glossary.entries()
        self._entry_starts = np.cumsum([0, *(len(entry.names) for entry in entries)])[:-1]
        self._glossary_vectors = embed([name for entry in entries for name in entry.names])
        self._glossary_centre = self._glossary_vectors.mean(axis=0)
        self._glossary_vectors = unit(self._glossary_vectors - self._glossary_centre)
        sample = entries[:: len(entries) // N_TYPICAL]
        phrasings = [text for entry in sample for text in _phrasings(entry.names[0])]
        self._embedded.update(zip(phrasings, embed(phrasings), strict=True))
        self._typical_disease = np.mean([self._phrased(entry.names[0]) for entry in sample], axis=0)

    def relevance(self, names: Sequence[str]) -> np.ndarray:
        """Tokens by names, in standard deviations over the vocabulary.

        It is -inf for a token that is not affirmed, and 0 for a token or name that is a bare code.
        """
        relevance = np.zeros((len(self._token_vectors), len(names)), np.float32)
        for column, name in enumerate(map(_spelling, names)):
            # The encoder would take "no diabetes" and "family history of diabetes" for diabetes.
            if _has_words(name) and len(relevance) and not (is_negated(name) or _is_about([name], {"family"})[0]):
                parts = _whole_and_parts(name)
                relevance[:, column] = self._similarity(parts) + GLOSSARY_RELEVANCE * self._in_glossary(parts)
        return np.where(self._affirmed[:, None], self._spelled @ relevance, -np.inf)

    def smoothed(self, weights: np.ndarray) -> np.ndarray:
        """The matrix of cosines between tokens, times `weights`: each token's weight spills over to its synonyms."""
        return self._spelled @ (self._token_vectors @ (self._token_vectors.T @ (self._spelled.T @ weights)))

    def drawn(self, relevance: np.ndarray) -> csc_array:
        """Tokens by names: the weights, up to 1, of the few tokens that each name draws. None is rare."""
        weights = token_weights(relevance) * ~self._rare[:, None]
        return csc_array(is_largest(weights, N_DRAWN) * weights / (weights.max(axis=0, initial=0) + TINY))

    def _similarity(self, parts: list[str]) -> np.ndarray:
        """By spelling, the standardised cosine with the whole name and with the closest of its parts."""
        # Less the typical disease, what remains is what sets this one apart.
        queries = np.array([self._phrased(part) for part in parts]) - self._typical_disease
        cosines = standard(self._token_vectors @ queries.T)
        return standard(cosines[:, 0] + standard(cosines.max(axis=1)))

    def _in_glossary(self, parts: list[str]) -> np.ndarray:
        """By spelling, from 0 to 1: how close the name is to the entries whose terms the spelling holds."""
        queries = unit(self._embed([glossary.american(part) for part in parts]) - self._glossary_centre)
        cosines = np.maximum.reduceat(self._glossary_vectors @ queries.T, self._entry_starts)  # Entries by parts.
        closeness = np.maximum((cosines[:, 0] + cosines.max(axis=1)) / 2 - UNRELATED, 0) / (1 - UNRELATED)
        return np.minimum(self._mentions @ closeness**2, 1)

    def _phrased(self, name: str) -> np.ndarray:
        return unit(self._embed(_phrasings(name)).mean(axis=0))

    def _embed(self, texts: list[str]) -> np.ndarray:
        if new := [text for text in texts if text not in self._embedded]:
            self._embedded.update(zip(new, self.encoder.embed(new), strict=True))
        return np.array([self._embedded[text] for text in texts])


def token_weights(relevance: np.ndarray) -> np.ndarray:
    """Most tokens get none, and the few that are closest to the name get most."""
    return np.maximum(relevance - THRESHOLD, 0) ** POWER


def suitability(relevance: np.ndarray) -> np.ndarray:
    """How far a token may come to count: 0 if it must not, 1 if the name says nothing for it, and more if it does."""
    return np.isfinite(relevance) * (1 + np.maximum(relevance, 0))


def drawn_tokens(vocabulary: pd.DataFrame, seeds: csc_array, names: Sequence[str]) -> pd.DataFrame:
    """`condition, source, token, weight` of `NameLinker.drawn`, heaviest first."""
    cells = seeds.tocoo()
    order = np.lexsort((cells.row, -cells.data, cells.col))
    table = vocabulary.iloc[cells.row[order]][["source", "token"]].reset_index(drop=True)
    table.insert(0, "condition", [names[column] for column in cells.col[order]])
    return table.assign(weight=cells.data[order])


def _embed_in_steps(encoder: Encoder, checkpoint: Checkpoint, show_progress: bool, texts: list[str]) -> np.ndarray:
    steps = [texts[start : start + STEP_TEXTS] for start in range(0, max(len(texts), 1), STEP_TEXTS)]
    shown = progress("Encoding", steps, unit="batches", show=show_progress)
    return np.concatenate([checkpoint.step(some, partial(encoder.embed, some)) for some in shown])


def _phrasings(name: str) -> list[str]:
    return [phrasing.format(spelled) for phrasing in PHRASINGS for spelled in (name, glossary.american(name))]


def _spelling(text: str) -> str:
    """As prose, which is what an encoder has read: `renal|dialysis` and `heart_failure` are not."""
    return " ".join(text.lower().replace("|", ", ").replace("_", " ").split())


def _has_words(text: str) -> bool:
    """Codes such as 250.2 and E11.9 mean nothing to an encoder. One character can be a word in Chinese."""
    letters = re.findall(r"[^\W\d_]", text)
    return len(letters) > 1 or not "".join(letters).isascii()


def _whole_and_parts(name: str) -> list[str]:
    """The name, then what it lists, as in "delirium, dementia and amnesia"."""
    return list(dict.fromkeys(map(glossary.written_out, [name, *filter(_has_words, alternatives(name))])))


def _is_about(texts: Sequence[str], contexts: set[str]) -> np.ndarray:
    """Whether each text has a word in one of these contexts, as "family history of gout" has in "family"."""
    found = default_reader().read(as_column(list(texts)))
    marked = np.array([split_token(token)[0] in contexts for token in found.tokens], bool)
    return np.bincount(found.note[marked[found.code]], minlength=len(texts)) > 0


def _centred(values: np.ndarray) -> np.ndarray:
    return values - values.mean(axis=0) if len(values) else values
