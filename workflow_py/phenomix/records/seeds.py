"""Which of a vocabulary's words, phrases and codes a seed or a condition's name points to."""

import logging
import re
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from difflib import get_close_matches
from itertools import compress

import numpy as np
import pandas as pd
from scipy import sparse

from phenomix.io.errors import InputError
from phenomix.records.cohort import Cohort
from phenomix.text.lexicon import spell
from phenomix.text.names import STEM, TokenIndex, alternatives, is_negated, words_to_stem
from phenomix.text.tokens import MIN_PATIENTS, PREFIXES, affirmed

log = logging.getLogger(__name__)

MAX_PARTIAL = 0.9  # The weight of a partial match. Any will do that is under 1, which a whole name has.
# A phrase is scarce if fewer patients have it than both of these. They were set by judgement, and not tuned.
SCARCE_PATIENTS, SCARCE_SHARE = 2 * MIN_PATIENTS, 0.02
MOST_SHOWN = 5  # Tokens in one line of the account.
MOST_LINES = 100  # Of matches, and of misses. `account` has them all.
MOST_GUESSES = 20  # Misses for which near spellings are sought, which takes a pass over the vocabulary each.


@dataclass
class Matches:
    """`matrix` is tokens by conditions. `account` says what was matched, and never names a rare token."""

    conditions: list[str]
    matrix: sparse.csc_array
    found: list[str] = field(default_factory=list)
    missed: list[str] = field(default_factory=list)

    @property
    def account(self) -> list[str]:
        return [*self.found, *self.missed]

    def log(self) -> None:
        for level, lines in ((logging.INFO, self.found), (logging.WARNING, self.missed)):
            for line in lines[:MOST_LINES]:
                log.log(level, "%s", line)
            if len(lines) > MOST_LINES:
                log.log(level, "There are %s more like these.", f"{len(lines) - MOST_LINES:,}")


def match_seeds(seeds: pd.DataFrame, cohort: Cohort, vocabulary: pd.DataFrame) -> Matches:
    """`seeds` comes from `read_seeds`, and `cohort` from `learn` with their texts."""
    index = _index(cohort, vocabulary, seeds["token"])
    by_code, sources = _match_codes(seeds, cohort, vocabulary), vocabulary["source"].str.lower().to_numpy()
    in_source = {source: sources == source for source in seeds["source"].dropna().unique()}
    rows_of = []
    for number, (seed, source) in enumerate(zip(seeds["token"], seeds["source"], strict=True)):
        allowed = in_source.get(source)
        rows = index.find(seed, allowed)
        rows_of.append(sorted({*rows, *(row for row in by_code[number] if allowed is None or allowed[row])}))

    conditions, column_of = list(dict.fromkeys(seeds["condition"])), pd.factorize(seeds["condition"])[0]
    by_seed = _matrix([dict.fromkeys(rows, 1.0) for rows in rows_of], len(vocabulary))
    together = by_seed @ _matrix([{column: 1.0} for column in column_of], len(conditions)).T
    matches = Matches(conditions, sparse.csc_array(together > 0, dtype=np.float32))
    exceptions = _exceptions(cohort, vocabulary)
    for (condition, seed), rows, said in zip(
        seeds[["condition", "token"]].to_numpy(), rows_of, _describe(by_seed, cohort, vocabulary), strict=True
    ):
        if rows:
            matches.found.append(f"The seed {seed!r} of {condition!r} matches {said}.{exceptions[seed]}")
        else:
            reason = _why_not(seed, cohort, vocabulary, guess=len(matches.missed) < MOST_GUESSES)
            matches.missed.append(f"The seed {seed!r} of {condition!r} {reason}")
    if unseeded := [name for name, n in zip(conditions, np.diff(matches.matrix.indptr), strict=True) if not n]:
        reasons = [line for line in matches.missed if f" of {unseeded[0]!r} " in line][:MOST_SHOWN]
        raise InputError(
            f"{seeds.attrs.get('name', 'The seeds')}: no seed of {unseeded[0]!r} is among the tokens that the model "
            f"may use. {' '.join(reasons)} Choose words, phrases or codes that {MIN_PATIENTS} or more patients have."
        )
    return matches


def match_names(conditions: Sequence[str], cohort: Cohort, vocabulary: pd.DataFrame) -> Matches:
    """A token that spells a name has a weight of 1, and a partial match has less.

    A name of several words that the records have as a phrase matches nothing else. Any other is partly matched by the
    words that share a stem with its own. `cohort` comes from `learn` with the names.
    """
    parts_of = [[] if is_negated(name) else alternatives(name) for name in conditions]
    index = _index(cohort, vocabulary, [*conditions, *(part for parts in parts_of for part in parts)])

    def scarce(rows: list[int]) -> bool:
        n_patients = np.bincount(cohort.matrix(vocabulary.iloc[rows]).indices, minlength=1)
        return n_patients.max() < min(SCARCE_PATIENTS, SCARCE_SHARE * len(cohort))

    searches = [_search_name(name, parts, index, scarce) for name, parts in zip(conditions, parts_of, strict=True)]

    uses = Counter(stem for _, words in searches for stem in {word[:STEM] for word in words})
    weights = []
    for rows, words in searches:
        partial: dict[int, float] = defaultdict(float)
        for word, n_words in words.items():  # A stem that several names share is divided among them.
            for row, share in index.related(word).items():
                partial[row] += share / (uses[word[:STEM]] * n_words)
        weights.append({row: min(weight, MAX_PARTIAL) for row, weight in partial.items()} | dict.fromkeys(rows, 1.0))

    matches = Matches(list(conditions), _matrix(weights, len(vocabulary)))
    spelled = _describe(sparse.csc_array(matches.matrix >= 1), cohort, vocabulary)
    partly = _describe(sparse.csc_array((matches.matrix > 0) != (matches.matrix >= 1)), cohort, vocabulary)
    exceptions = _exceptions(cohort, vocabulary)
    for name, parts, exact, related in zip(conditions, parts_of, spelled, partly, strict=True):
        if not parts and is_negated(name):
            matches.found.append(f"The name {name!r} is a denial, so its words do not count in its favour.")
        else:
            what = exact or "nothing that the model may use"
            also = f" Related words give a weaker hint: {related}." if related else ""
            matches.found.append(f"The name {name!r} matches {what}.{exceptions[name.lower()]}{also}")
    return matches


def _search_name(
    name: str, parts: list[str], index: TokenIndex, scarce: Callable[[list[int]], bool]
) -> tuple[list[int], dict[str, int]]:
    """The rows that spell a name, and the words whose relatives match it partly, each with its part's length."""
    if parts and " " in spell([name])[0] and (whole := index.find(name)):
        # "Kidney disease" says no more than its one word, which may help where the phrase is too scarce to learn from.
        one_word = len(parts) == 1 and " " not in parts[0]
        return whole, {parts[0]: 1} if one_word and scarce(whole) else {}
    found = {part: index.find(part) for part in parts}
    loose = [words_to_stem(part) for part, rows in found.items() if " " not in part or not rows]
    return [row for rows in found.values() for row in rows], {word: len(words) for words in loose for word in words}


def _index(cohort: Cohort, vocabulary: pd.DataFrame, texts: Iterable[str]) -> TokenIndex:
    return TokenIndex(
        vocabulary["token"], vocabulary["source"].isin(cohort.text_sources).to_numpy(), cohort.reader, texts
    )


def _matrix(columns: Sequence[dict[int, float]], n_rows: int) -> sparse.csc_array:
    rows = np.array([row for column in columns for row in column], np.int32)
    values = np.array([value for column in columns for value in column.values()], np.float32)
    starts = np.cumsum([0, *map(len, columns)], dtype=np.int32)
    matrix = sparse.csc_array((values, rows, starts), shape=(n_rows, len(columns)))
    matrix.sort_indices()
    return matrix


def _match_codes(seeds: pd.DataFrame, cohort: Cohort, vocabulary: pd.DataFrame) -> dict[int, list[int]]:
    """For each seed's position, the rows of the vocabulary that have it as their code, or a code under it."""
    rows_of: dict[int, list[int]] = defaultdict(list)
    codes = [number for number, seed in enumerate(seeds["token"]) if re.fullmatch(r"\S*\d\S*", seed)]
    if not codes:
        return rows_of
    from phenomix.records.code_lists import match_codes, read_code_lists

    tokens = vocabulary[["source", "token"]].assign(place=range(len(vocabulary))).astype(object)
    tokens = tokens[~tokens["source"].isin(cohort.text_sources)].merge(cohort.codes, how="left")
    lists = pd.DataFrame(
        {"condition": [f"seed {number}" for number in codes], "code": seeds["token"].to_numpy()[codes]}
    )
    for row, name in match_codes(read_code_lists(lists), tokens)[["row", "condition"]].to_numpy():
        rows_of[int(name.split()[1])].append(tokens["place"].iloc[row])
    return rows_of


def _describe(matrix: sparse.csc_array, cohort: Cohort, vocabulary: pd.DataFrame) -> Iterable[str]:
    """For each column, its commonest tokens and how many patients have any of them. Empty if it has none."""
    used = np.unique(matrix.indices)
    held = sparse.csc_array(cohort.matrix(vocabulary.iloc[used]) > 0)
    n_patients, tokens = np.diff(held.indptr), vocabulary["token"].iloc[used].tolist()
    for start, stop in zip(matrix.indptr[:-1], matrix.indptr[1:], strict=True):
        own = np.searchsorted(used, matrix.indices[start:stop])
        if not len(own):
            yield ""
            continue
        own = own[np.argsort(-n_patients[own], kind="stable")]
        shown = list(dict.fromkeys(tokens[i] for i in own[:MOST_SHOWN] if n_patients[i] >= MIN_PATIENTS))
        n_others = len({tokens[i] for i in own}) - len(shown)
        what = ", ".join(map(repr, shown))
        if n_others:
            what = f"{what} and {n_others:,} more" if shown else "only rare codes, which are not shown,"
        total = len(np.unique(held[:, own].indices))
        yield f"{what} in {f'{total:,}' if total >= MIN_PATIENTS else f'fewer than {MIN_PATIENTS}'} patients"


def _exceptions(cohort: Cohort, vocabulary: pd.DataFrame) -> dict[str, str]:
    """For each word, a sentence that names the common phrases inside which it does not count."""
    phrases, shown = defaultdict(list), set(vocabulary["token"][~vocabulary["rare"].astype(bool)])
    for phrase, word in cohort.reader.misleading_phrases().items():
        if phrase in shown:
            phrases[word].append(repr(phrase))
    return defaultdict(str, {word: f" It does not count in {', '.join(own)}." for word, own in phrases.items()})


def _why_not(seed: str, cohort: Cohort, vocabulary: pd.DataFrame, guess: bool) -> str:
    spelled = spell([seed])[0]
    if cohort.definitions["token"].isin([seed]).any() or _defines(seed, cohort.codes):
        return "is a code that labels were made from, so the model may not see it."
    held = {
        context: any(
            prefix + form in tokens and cohort.all_counts[source][:, [tokens.get_loc(prefix + form)]].nnz
            for source, tokens in cohort.all_tokens.items()
            for form in (seed, spelled)
        )
        for context, prefix in PREFIXES.items()
    }
    if vocabulary["token"].isin([seed, spelled]).any():
        return "is not in the source that it names."
    if held["affirmed"]:
        return f"is in fewer than {MIN_PATIENTS} patients, so the rule of {MIN_PATIENTS} keeps it out of the model."
    if any(held.values()):
        return "is written, but never affirmed of the patient."
    if " " in spelled and (not cohort.text_sources or cohort.reader.plain):
        return "matches no token. A phrase can be found only in the notes' text, and these events have single words."
    common = vocabulary["token"][~vocabulary["rare"].astype(bool)].unique() if guess else []
    near = get_close_matches(seed, list(compress(common, affirmed(common))))
    return "matches no token." + (f" The nearest are {', '.join(map(repr, near))}." if near else "")


def _defines(seed: str, codes: pd.DataFrame) -> bool:
    defining = codes.dropna(subset=["defines", "code"])["code"].astype(str)
    return bool(defining.str.lower().str.replace(".", "").str.startswith(seed.replace(".", "")).any())
