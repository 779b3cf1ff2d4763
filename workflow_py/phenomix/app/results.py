"""What a study has found, from the same functions as `validate`, `select` and `report`."""

import shlex
from pathlib import Path
from typing import Any

import pandas as pd

from phenomix.app.store import VALIDATION, Answer, Chart
from phenomix.app.study import ANSWERS, CODE_LISTS, COHORT, ESTIMATES, LABELS, MODEL, REPORT, SEEDS, Study
from phenomix.charts.agreement import kappa
from phenomix.charts.findings import Findings
from phenomix.charts.keys import key_of
from phenomix.charts.review import Review
from phenomix.io.errors import InputError
from phenomix.models.store import load
from phenomix.records.cohort import Cohort

BLIND = (ESTIMATES, COHORT, REPORT, MODEL)  # These would show scores, so they wait for the end of the validation.
DOWNLOADS = (*BLIND, LABELS, ANSWERS)


def is_finished(study: Study) -> bool:
    return bool(study.store["rounds"]) and all(chart.answers for chart in study.store.charts(VALIDATION))


def findings(study: Study) -> Findings:
    return Findings.of(Review.read(study.sheet_path()))


def extend(study: Study, n: int, rounds: int) -> None:
    """Add `n` charts to a finished validation of so many `rounds`."""
    with study.store.transaction():
        if study.store["rounds"] != rounds or not is_finished(study):
            raise InputError("The validation has charts that are still unread, so none were added.")
        review, sheet = Review.read(study.sheet_path()).extend(n), study.sheet_path(rounds + 1)
        for path in (sheet, key_of(sheet)):  # Left by a kill, before anyone saw their charts.
            path.unlink(missing_ok=True)
        review.write(sheet)
        study.add_round(review.sheet.index)


def download(study: Study, cohort: Cohort, name: str) -> Path:
    """Write one of DOWNLOADS in the study's folder, from the answers as they stand."""
    if name in BLIND and not is_finished(study):
        raise InputError("That file would show the model's scores, so it waits until the validation is finished.")
    if name == ANSWERS:
        study.write(name, answers(study))
    elif name == ESTIMATES:
        study.write(name, findings(study).beside_rule())
    elif name == COHORT:
        study.write(name, Review.read(study.sheet_path()).select().patients)
    elif name == REPORT:
        from phenomix.report.model import write_report

        labels, reviews = study.folder / LABELS if len(study.labels()) else None, [Review.read(study.sheet_path())]
        write_report(load(study.folder / MODEL), study.folder / name, cohort, labels, reviews=reviews)
    return study.folder / name


def answers(study: Study) -> pd.DataFrame:
    """Every answer ever given, with its chart, and whether it counts."""
    given = study.store.answers()
    charts = {chart.id: chart for chart in study.store.charts()}
    rows = [
        (chart.patient_id, chart.phase, chart.design, chart.fit, *answer[2:], int(answer in chart.answers))
        for answer in given
        for chart in [charts[answer.chart]]
    ]
    return pd.DataFrame(
        rows, columns=["patient_id", "phase", "drawn", "fit", *Answer._fields[2:], "counts"], dtype=object
    )


def agreement(charts: list[Chart]) -> dict[str, Any]:
    """Among the charts that more than one reviewer read, before any disagreement was settled."""
    twice = [{own.reviewer: own.answer for own in chart.readings} for chart in charts if len(chart.readings) > 1]
    agreed = sum(len(set(readings.values())) == 1 for readings in twice)
    return {"twice": len(twice), "agreed": agreed, "kappa": kappa(pd.DataFrame(twice)) if twice else float("nan")}


def fit_command(study: Study, events: Path) -> str:
    """The command that gives the study's model."""
    words = ["phenomix", "fit", str(events), "--condition", study.condition]
    files = {"--labels": LABELS, "--seeds": SEEDS, "--code-lists": CODE_LISTS}
    for option, name in files.items():
        if (study.folder / name).exists() and (name != LABELS or len(study.labels())):
            words += [option, str(study.folder / name)]
    for name in sorted(study.given.keys() & {"sampling", "encoder", "defining_codes", "seed"}):
        words += [f"--{name.replace('_', '-')}", str(study.given[name])]
    for token in (study.store.last_fit()[1] or {}).get("strike", ()):
        words += ["--strike", f"={token}" if "=" in token else token]
    return shlex.join([*words, "-o", "model"])
