"""The pages. A chart is named by its number in the study and only in a form, so no address holds patient data."""

import logging
import threading
import time
import traceback
from collections import Counter
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import date
from functools import partial
from pathlib import Path
from typing import Any
from urllib.parse import quote, unquote

import pandas as pd
from flask import (
    Blueprint,
    Flask,
    Response,
    abort,
    current_app,
    g,
    redirect,
    render_template,
    request,
    send_file,
    url_for,
)
from werkzeug.exceptions import HTTPException

from phenomix.app import results
from phenomix.app.desk import Desk
from phenomix.app.display import Displays
from phenomix.app.security import protect
from phenomix.app.store import ANSWERS, TRAINING, VALIDATION, Answer, Chart
from phenomix.app.study import EVIDENCE, MISLEADING, Study
from phenomix.charts import stopping
from phenomix.charts.design import FEWEST_CHARTS
from phenomix.charts.findings import NAMES
from phenomix.io.errors import InputError
from phenomix.models.phenotyper.messages import WORDS
from phenomix.text.tokens import split_token

PREPARED_AHEAD = 6  # Charts. A very long record takes longer to prepare than a quick reviewer takes over one.
LONGEST_NAME, LARGEST_FORM = 60, 200_000
COOKIE_SECONDS = 365 * 24 * 3600
YEARS = range(1800, 2262)  # Of an onset. De-identified records may lie centuries ahead.

pages = Blueprint("pages", __name__)


@dataclass
class Site:
    study: Study
    desk: Desk
    displays: Displays
    events: Path
    reviewer: str  # For a browser that has given no name.
    notices: dict[str, str] = field(default_factory=dict)  # For each reviewer's next page.
    writing: threading.Lock = field(default_factory=threading.Lock)

    def look_ahead(self, reviewer: str) -> None:
        self.displays.prepare(self.desk.upcoming(reviewer, PREPARED_AHEAD), self.study.phase)


def create_app(site: Site, token: str) -> Flask:
    app = Flask(__name__)
    app.config.update(SITE=site, MAX_CONTENT_LENGTH=LARGEST_FORM)
    app.jinja_env.trim_blocks = app.jinja_env.lstrip_blocks = True
    app.jinja_env.filters |= {"day": _formatted(lambda time: pd.Timestamp(time).date().isoformat(), "undated")}
    app.jinja_env.filters |= {"figure": _formatted("{:.3f}".format), "percent": _formatted("{:.1%}".format)}
    protect(app, token)
    app.register_blueprint(pages)
    return app


def _formatted(format: Callable[[Any], str], missing: str = "\N{EN DASH}") -> Callable[[Any], str]:
    return lambda value: missing if pd.isna(value) else format(value)


@pages.before_request
def identify() -> None:
    g.site = current_app.config["SITE"]
    g.study, g.desk, g.store = g.site.study, g.site.desk, g.site.study.store
    typed = " ".join(unquote(request.cookies.get("reviewer", "")).split())[:LONGEST_NAME] or g.site.reviewer
    known = (name for (name,) in g.store.run("SELECT DISTINCT reviewer FROM answers"))
    g.reviewer = next((name for name in known if name.casefold() == typed.casefold()), typed)


@pages.errorhandler(InputError)
def tell(error: InputError) -> Any:
    g.site.notices[g.reviewer] = str(error)
    return _back() if request.method == "POST" else _page("message.html")


@pages.errorhandler(Exception)
def fail(error: Exception) -> Any:
    if isinstance(error, HTTPException):
        return error
    # An exception's own words may quote a record.
    frames = "".join(traceback.format_tb(error.__traceback__))
    logging.getLogger(__name__).error("A page failed with %s:\n%s", type(error).__name__, frames)
    return "That failed. If the disk is full, make room and try again. The terminal has the details.", 500


@pages.get("/")
def chart() -> Any:
    chart = g.desk.current(g.reviewer)
    if chart is None and results.is_finished(g.study):
        return redirect(url_for(".outcome"))
    if chart is None:
        return _page("message.html", drawing=g.study.phase == VALIDATION, last=g.desk.last_answer(g.reviewer))
    response = Response(_chart_page(chart))
    response.call_on_close(partial(g.site.look_ahead, g.reviewer))
    return response


@pages.post("/answer")
def answer() -> Any:
    form = request.form
    if form["answer"] not in ANSWERS:
        abort(400)
    onset = form.get("onset", "") and _onset(form["onset"])
    seconds = max(time.time() - _number("shown", 0, 2**40), 0)
    g.desk.answer(_chart(), g.reviewer, form["answer"], onset, form.get("comment", ""), seconds, "settles" in form)
    return _back()


@pages.post("/undo")
def undo() -> Any:
    undone = g.desk.undo(g.reviewer, int(_number("answer", 1, 2**53)))
    g.site.notices[g.reviewer] = f"Your answer {undone.answer!r} was taken back."
    return redirect(url_for(".settle" if undone.settles else ".chart"), 303)


@pages.post("/record")
def record() -> Any:
    chart, query = _chart(), request.form.get("query", "").strip()
    page = g.site.displays.get(chart.patient_id, chart.phase).page(query, int(_number("start", 0, 2**31)))
    return render_template("record.html", page=page, query=query)


@pages.post("/word")
def word() -> Any:
    kind = request.form["kind"]
    g.study.mark(request.form["word"], kind if kind in (EVIDENCE, MISLEADING) else None)
    return _back()


@pages.post("/name")
def name() -> Any:
    response, typed = _back(), quote(request.form["name"][:LONGEST_NAME])
    response.set_cookie("reviewer", typed, COOKIE_SECONDS, httponly=True, samesite="Lax")
    return response


@pages.post("/definition")
def definition() -> Any:
    g.store["definition"] = request.form["definition"].strip()
    return _back()


@pages.get("/progress")
def progress() -> Any:
    fit, training = g.store.last_fit()[1], g.store.charts(TRAINING)
    return _page(
        "progress.html",
        fit=fit,
        advice=fit and stopping.advice(fit["cases"], fit["controls"], fit["turnover"]),
        bases=WORDS,
        split_token=split_token,
        text_sources=g.site.displays.records.cohort.text_sources,
        counts=Counter(g.study.labels()[g.study.condition]),
        disputed=sum(chart.disputed for chart in training),
        validation=g.store.charts(VALIDATION),
        blind=g.study.phase == VALIDATION and not results.is_finished(g.study),
        fewest=FEWEST_CHARTS,
    )


@pages.post("/freeze")
def freeze() -> Any:
    ppv = _number("ppv", 0.01, 0.99) if request.form.get("ppv") else None
    g.study.freeze(int(_number("charts", FEWEST_CHARTS, 10**5)), ppv)
    return redirect(url_for(".chart"), 303)


@pages.get("/reviewers")
def reviewers() -> Any:
    charts = {phase: g.store.charts(phase) for phase in (TRAINING, VALIDATION)}
    readings = [own for phase in charts.values() for chart in phase for own in chart.readings]
    return _page(
        "reviewers.html",
        people=pd.DataFrame(readings, columns=Answer._fields).groupby("reviewer")["seconds"].agg(["size", "median"]),
        agreement={phase: results.agreement(own) for phase, own in charts.items() if own},
        disputed=[chart for chart in charts[g.study.phase] if chart.disputed],
        awaiting=len(g.desk.awaiting_second(charts[g.study.phase])),
    )


@pages.post("/share")
def share() -> Any:
    g.store["read_twice"] = _number("percent", 0, 100) / 100
    return _back()


@pages.get("/settle")
def settle() -> Any:
    disputed = [chart for chart in g.store.charts(g.study.phase) if chart.disputed]
    return _chart_page(disputed[0], settling=len(disputed)) if disputed else redirect(url_for(".reviewers"))


@pages.get("/results")
def outcome() -> Any:
    charts, last = g.store.charts(VALIDATION), g.desk.last_answer(g.reviewer)
    if not results.is_finished(g.study):
        return _page("results.html", charts=charts)
    about = {"charts": charts, "last": last, "command": results.fit_command(g.study, g.site.events)}
    if all(chart.verdict == "unsure" for chart in charts):
        return _page("results.html", undecided=True, **about)
    found = results.findings(g.study)
    return _page("results.html", found=found, estimates=found.beside_rule(), names=NAMES, **about)


@pages.post("/extend")
def extend() -> Any:
    results.extend(g.study, int(_number("charts", 1, 10**5)), int(_number("rounds", 1, 10**5)))
    return redirect(url_for(".chart"), 303)


@pages.get("/download/<name>")
def download(name: str) -> Any:
    if name not in results.DOWNLOADS:
        abort(404)
    with g.site.writing:
        path = results.download(g.study, g.site.displays.records.cohort, name)
    return send_file(path.resolve(), as_attachment=True, conditional=False, etag=False)


def _page(template: str, **values: Any) -> str:
    return render_template(template, notice=g.site.notices.pop(g.reviewer, None), **values)


def _chart_page(chart: Chart, settling: int = 0) -> str:
    charts = g.store.charts(chart.phase)
    undone = [own for own in g.store.answers() if own.undone and (own.chart, own.reviewer) == (chart.id, g.reviewer)]
    return _page(
        "chart.html",
        chart=chart,
        display=g.site.displays.get(chart.patient_id, chart.phase),
        settling=settling,
        read=sum(bool(own.answers) for own in charts),
        drawn=len(charts),
        last=g.desk.last_answer(g.reviewer),
        draft=undone[-1] if undone else None,
        shown=time.time(),
    )


def _chart() -> Chart:
    number = request.form.get("chart", type=int)
    return next((chart for chart in g.store.charts() if chart.id == number), None) or abort(400)


def _number(name: str, lowest: float, highest: float) -> float:
    number = request.form.get(name, type=float)
    if number is None or not lowest <= number <= highest:
        raise InputError(f"Nothing was changed, because {name!r} must be a number from {lowest:,} to {highest:,}.")
    return number


def _onset(typed: str) -> str:
    with suppress(ValueError):
        if (day := date.fromisoformat(typed)).year in YEARS:
            return day.isoformat()
    raise InputError("The onset is not a date such as 2021-03-15, so the answer was not recorded.")


def _back() -> Any:
    """To the page that the form was on."""
    page = request.form.get("page")
    return redirect(url_for(f".{page if page in ('settle', 'progress', 'reviewers', 'outcome') else 'chart'}"), 303)
