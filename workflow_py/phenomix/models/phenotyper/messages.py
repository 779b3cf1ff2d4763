"""What a fit has to tell its user, in plain words."""

import logging

import pandas as pd

from phenomix.models.phenotyper.conditions import listed
from phenomix.models.protocol import CalibratedClassifier
from phenomix.records.sampling import BY_SCORE, CASE_CONTROL, RANDOM

log = logging.getLogger(__name__)

ENOUGH_TO_JUDGE = 10  # Cases, and controls. With fewer, even a good model's accuracy cannot be told from chance.
MOST_LINES = 60  # Of conditions. A phenome's are in `prevalence_`.
DRAWN_SHOWN = 10
DRAWN = {
    (RANDOM, "recorded"): "drawn at random, as the sheet records",
    (BY_SCORE, "recorded"): "picked by a model, as the sheet records",
    (CASE_CONTROL, "recorded"): "taken as cases alone, since no control is filled in",
    (RANDOM, "stated"): "a random sample, as you stated",
    (BY_SCORE, "stated"): "picked by their records, as you stated",
    (CASE_CONTROL, "stated"): "cases and controls sought apart, as you stated",
    (RANDOM, "inferred"): "taken as a random sample, since nothing contradicts that",
    (BY_SCORE, "inferred"): "taken as picked by their records, since even the controls score unusually high",
    (CASE_CONTROL, "inferred"): "taken as cases and controls sought apart, since they are clearly no random sample",
}
WORDS = {
    "seeds": "from the seeds alone",
    "name": "from the name alone",
    "weak name": "a guess",
    "nothing": "a guess",
    "stated": "as stated",
}


def warn_of_weak_labels(prevalence: pd.DataFrame, samples: pd.DataFrame, accuracy: pd.DataFrame) -> None:
    counts = samples.groupby("condition")[["cases", "controls"]].sum()
    if len(unknown := prevalence.index[prevalence["basis"].isin(["nothing", "weak name"])]):
        log.warning(
            "Nothing in these records is close to the name %s, so the probabilities mean little. Check the "
            "spelling, or give seeds or labels.",
            _quoted(unknown),
        )
    if len(no_case := counts.index[counts["cases"] == 0]):
        log.warning(
            "%s %s no case among the labels, which is taken to mean that it is rare unless you chose these as "
            "controls and say so with --sampling case-control.",
            _quoted(no_case),
            "has" if len(no_case) == 1 else "each have",
        )
    judged = counts.min(axis="columns").reindex(accuracy.index) >= ENOUGH_TO_JUDGE
    if len(no_signal := accuracy.index[judged & (accuracy["lower"] <= 0.5)]):
        log.warning(
            "The labels of %s show no signal: on charts that it has not seen, the model does no better than chance "
            "allows. Check that the ids match the events, or read more charts.",
            _quoted(no_signal),
        )
    sought = samples.loc[samples["design"] == CASE_CONTROL, "condition"]
    if len(rough := prevalence.index[prevalence["basis"] == "case-control"].intersection(sought)):
        log.warning(
            "The cases and controls of %s were sought apart, so the prevalence is a rough estimate, and too low if "
            "the cases were obvious ones. State it if you know it.",
            _quoted(rough),
        )


def account(model: CalibratedClassifier) -> list[str]:
    """How each file's charts were taken to be drawn, then a line for each condition."""
    prevalence, samples, accuracy, lines = model.prevalence_, model.samples_, model.accuracy_, []
    for file, of_file in samples.groupby("file", sort=False):
        for how, rows in of_file.groupby(["design", "origin"], sort=False):
            which = "" if set(rows["condition"]) == set(of_file["condition"]) else f" of {_quoted(rows['condition'])}"
            lines.append(f"{file}: {(rows['cases'] + rows['controls']).sum():,} labels{which} are {DRAWN[how]}.")
    if (samples["origin"] == "inferred").any():
        lines.append("If they were drawn in another way, say so with --sampling.")
    for name, (share, lower, upper, basis) in prevalence.head(MOST_LINES).iterrows():
        interval = "" if basis == "stated" else f"95% interval {_percent(lower)} to {_percent(upper)}, "
        line = f"  {name}: prevalence {_percent(share)} ({interval}{WORDS.get(basis, basis)})"
        if name in accuracy.dropna().index:
            line += "; cross-validated AUROC {:.2f} ({:.2f} to {:.2f})".format(*accuracy.loc[name])
        lines.append(line)
        if basis == "weak name":
            continue
        if drawn := model.name_tokens_.loc[model.name_tokens_["condition"] == name, "token"].unique().tolist():
            lines.append(f"    Its name drew: {', '.join(drawn[:DRAWN_SHOWN])}.")
    if len(prevalence) > MOST_LINES:
        lines.append(f"  and {len(prevalence) - MOST_LINES:,} more conditions.")
    if len(model.name_tokens_):
        lines.append("If a name drew something that does not belong, fit again with --strike.")
    return lines


def _percent(share: float) -> str:
    return f"{share:.2%}" if share < 0.01 else f"{share:.1%}"


def _quoted(names: pd.Index | pd.Series) -> str:
    return listed([repr(name) for name in names], 5)
