"""next-charts, validate, explain and report on a fitted model, whose records hold things that must not get out."""

import html
import json
import logging
import re
import shutil
import subprocess
import zipfile
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from charts.commands import run
from openpyxl import load_workbook
from scipy.special import expit
from wordcloud import WordCloud

from phenomix import MC3M, SS3M, Cohort, InputError, Phenotyper, Review, Validation, explain, load, write_report
from phenomix.io.tables import write_table
from phenomix.report.methods import paragraphs

CONDITION = "=1+1 <script>x()</script>"
HOSTILE = ["<script>alert(1)</script>", "=1+1", "'); drop table events; --", "<img src=x onerror=alert(1)>"]
NAME, RARE_DRUG = "zebulon", "orphanumab"
IDS = pd.Index([f"00{i}91739" if i % 2 else str(2**63 - 1 - 1009 * i) for i in range(400)], name="patient_id")
TRUTH = pd.DataFrame({CONDITION: (np.arange(400) % 4 == 0) * 1}, IDS)
TRAINING = TRUTH[:60]


def events_of(random):
    rows = []
    for patient, case in TRUTH[CONDITION].items():
        words = [f"word{letter}" for letter in random.choice(list("abcdefghijklmnop"), 12)]
        words += ["tophus"] * random.poisson(0.1 + 2 * case)
        drugs = [drug for drug in HOSTILE if random.random() < 0.1 + 0.6 * case]
        if patient in IDS[:40:4]:  # Ten cases, one short of the rule: as telling as a rare token can be.
            words, drugs = words + [NAME.title(), patient] * 9, drugs + [RARE_DRUG] * 9
        rows += [(patient, "notes", None, " ".join(words)), *((patient, "medications", drug, None) for drug in drugs)]
    return pd.DataFrame(rows, columns=["patient_id", "source", "token", "text"])


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    """Every command's output, with what was printed or logged in log.txt and each cloud's words in clouds.txt."""
    folder, drawn = tmp_path_factory.mktemp("model"), []
    draw = WordCloud.generate_from_frequencies
    write_table(events_of(np.random.default_rng(0)), folder / "events.parquet")
    write_table(TRAINING, folder / "labels.csv")
    write_table(TRUTH, folder / "truth.csv")
    write_table(pd.DataFrame({"ward": [NAME] * 10 + ["$\\bad$", HOSTILE[3], "east"] * 130}, IDS), folder / "wards.csv")
    handler = logging.FileHandler(folder / "log.txt")
    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(folder)
        patch.setattr(logging.getLogger("phenomix"), "handlers", [handler])
        patch.setattr(WordCloud, "generate_from_frequencies", lambda s, words: drawn.extend(words) or draw(s, words))
        given = ["model", "events.parquet", "--labels", "labels.csv"]
        printed = [
            run("fit", *given[1:], "--phenotypes", 4, "--threads", 1, "-o", "model"),
            run("predict", *given[:2], "-o", "scores.csv"),
            run("next-charts", *given, "-o", "round.xlsx"),
            run("validate", *given, "-n", 100, "-o", "check.xlsx"),
            run("example", "review", "check.xlsx", "--answers", "truth.csv"),
            run("validate", *given, "--reviewed", "check.xlsx", "-o", "accuracy.csv"),
            run("select", "check.xlsx", "--ppv", 0.6, "-o", "cohort.csv"),
            run("explain", *given[:2], "--patient", IDS[0], "--top", 99),
            run("report", *given, "--reviewed", "check.xlsx", "--by", "wards.csv:ward", "-o", "report.html"),
            run("explain", *given[:2], "--patient", IDS[1][2:], fails=True),
            run("validate", *given[:3], "truth.csv", "-o", "other.xlsx", fails=True),
            run("example", "review", "check.xlsx", "--answers", "truth.csv", fails=True),
        ]
    handler.close()
    (folder / "log.txt").write_text((folder / "log.txt").read_text() + "".join(printed))
    (folder / "clouds.txt").write_text("\n".join(drawn))
    return folder


@pytest.fixture(scope="module")
def model(folder):
    return load(folder / "model")


@pytest.fixture(scope="module")
def cohort(folder):
    return Cohort.from_events(folder / "events.parquet")


def contents(path):
    if zipfile.is_zipfile(path):
        with zipfile.ZipFile(path) as archive:
            raw = b"".join(map(archive.read, archive.namelist()))
    else:
        raw = pd.read_parquet(path).to_csv().encode() if path.suffix == ".parquet" else path.read_bytes()
    return raw.replace(b"\0", b"").decode("latin-1").lower()  # Without zeros, NumPy's wide text is found too.


def test_planted_names_and_ids_are_only_where_they_belong(folder):
    texts = {path.name: contents(path) for path in folder.iterdir()}

    def holding(*words):
        return {name for name, text in texts.items() if any(word in text for word in words)}

    assert holding(NAME) == {"events.parquet", "wards.csv"}
    assert holding(RARE_DRUG) == {"events.parquet", "model"}
    assert holding("tophus") == {"events.parquet", "model", "log.txt", "report.html", "clouds.txt"}
    inputs, lists = (
        {"events.parquet", "labels.csv", "truth.csv", "wards.csv"},
        {"scores.csv", "cohort.csv", "check.key.parquet"},
    )
    assert holding(*IDS.str.lstrip("0")) == inputs | lists | {"round.xlsx", "check.xlsx"}


def test_users_text_is_never_a_formula(folder):
    for sheet in ("round.xlsx", "check.xlsx"):
        rows = list(load_workbook(folder / sheet).active.iter_rows())
        assert rows[0][1].value == CONDITION
        assert {cell.data_type for row in rows for cell in row if cell.value} == {"s"}
    assert (folder / "scores.csv").read_text().startswith("patient_id,'=1+1")


# Run in a frame's parent, because the page itself allows no script.
INSPECTOR = """<iframe src="report.html" width="400" onload="
const page = this.contentDocument;
page.querySelectorAll('summary').forEach(summary => summary.parentNode.open = true);
document.body.textContent = JSON.stringify({
  active: page.querySelectorAll('script, [onerror]').length,
  fetched: this.contentWindow.performance.getEntriesByType('resource').length,
  images: [...page.images].map(image => image.naturalWidth),
  links: [...page.links].map(link => !!page.querySelector(link.getAttribute('href'))),
  overflow: page.documentElement.scrollWidth - page.documentElement.clientWidth,
  text: page.body.innerText})"></iframe>"""


@pytest.mark.skipif(not shutil.which("chromium"), reason="needs chromium")
def test_the_report_in_a_browser(folder, tmp_path):
    shutil.copy(folder / "report.html", tmp_path)
    (tmp_path / "frame.html").write_text(INSPECTOR)
    command = ["chromium", "--headless", "--no-sandbox", "--disable-background-networking", "--dump-dom"]
    command += ["--allow-file-access-from-files", f"--user-data-dir={tmp_path}", (tmp_path / "frame.html").as_uri()]
    dom = subprocess.run(command, capture_output=True, text=True, check=True, timeout=180).stdout
    page = json.loads(html.unescape(re.search("<body>(.*)</body>", dom, re.DOTALL)[1]))
    assert page["active"] == page["fetched"] == page["overflow"] == 0
    assert len(page["images"]) == 4 + 4 and all(page["images"])  # Clouds; scores, calibration, flow and groups.
    assert page["links"] and all(page["links"])
    _, lower, upper = ppv = Review.read(folder / "check.xlsx").estimates().loc["ppv"]
    methods = f"PPV was {ppv['estimate']:.2f} (95% CI {lower:.2f} to {upper:.2f})"
    for text in (*HOSTILE, CONDITION, methods, "15 labelled cases and 45 controls", f"NumPy {np.__version__}"):
        assert text in page["text"]


def test_the_report_opens_with_the_answer_and_says_what_was_done(folder):
    page = html.unescape((folder / "report.html").read_text())
    headings = re.findall("<h2.*?>(.*?)</h2>", page)
    assert headings[1:5] == ["What drives the score", "Flow of patients", "Accuracy by group", "Methods"]
    assert headings[0] == f"The cohort of {CONDITION}"
    for text in (
        "60 assumed to have been drawn at random",
        "No chart was marked unsure",
        "% of the weight",
        "Wolpert DH",
    ):
        assert text in page
    assert "R-hat" not in page and 'class="warning"' not in page
    assert not re.search(r">[-+]0\.00<", page)


def test_the_methods_count_unsure_charts(model, cohort, folder, tmp_path):
    review = Review.read(folder / "check.xlsx")
    review = review.filled(
        review.sheet.assign(**{CONDITION: TRUTH[CONDITION].astype(str).mask(IDS.isin(review.sheet.index[:7]), "?")})
    )
    write_report(model, tmp_path / "report.html", cohort, reviews=[review], conditions=[CONDITION])
    answer, methods = (tmp_path / "report.html").read_text().split('id="methods-text"')
    assert "unsure of 7 of the 100 charts" in answer and "unsure of 7 of the 100 charts" in methods


def test_a_report_shows_accuracy_only_on_unseen_charts(model, cohort, tmp_path):
    page = tmp_path / "report.html"
    write_report(model, page, cohort, TRAINING)
    assert "Held-out" not in page.read_text()
    split = pd.DataFrame({"split": np.where(IDS.isin(TRAINING.index), "train", "test")}, IDS)
    write_report(model, page, cohort, TRUTH, split=split)
    assert "85 of 340" in page.read_text()
    with pytest.raises(InputError, match="trained on 10 of these"):
        write_report(model, page, cohort, TRAINING, held_out=TRUTH[50:])


def test_no_accuracy_is_shown_against_labels_made_from_a_code_that_the_model_sees(tmp_path):
    truth = TRUTH.set_axis(["gout"], axis=1)
    code = pd.DataFrame({"patient_id": IDS[::4], "source": "diagnoses", "token": "gout", "defines": "gout"})
    cohort = Cohort.from_events(pd.concat([events_of(np.random.default_rng(0)), code], ignore_index=True))
    for choice, shown in {"use": False, "hide": True}.items():
        model = Phenotyper(3, 4, defining_codes=choice, encoder="none", n_jobs=1).fit(cohort, truth[:60])
        write_report(model, tmp_path / "report.html", cohort, truth[:60], held_out=truth[60:], conditions=["gout"])
        page = (tmp_path / "report.html").read_text()
        assert ("85 of 340" in page) == ("were hidden from the model" in page) == shown
        assert ("--defining-codes hide" in page) != shown


def test_the_methods_claim_nothing_that_an_old_model_did_not_record(tmp_path):
    write_report(load(Path(__file__).parents[1] / "models/stored/format1/phenotyper.model"), tmp_path / "report.html")
    page = (tmp_path / "report.html").read_text()
    assert "did not record its labels or seeds" in page and "started from" not in page


@pytest.mark.parametrize("kind", [MC3M(2, 1), SS3M(2, 10, 2), SS3M.published(2, 10)], ids=repr)
def test_every_kind_of_model_has_a_report(kind, cohort, tmp_path):
    write_report(kind.fit(cohort), tmp_path / "report.html", cohort)
    assert (tmp_path / "report.html").read_text().count("<img") == 2 + 1  # Clouds, and the trace.


@pytest.mark.parametrize("kind", [SS3M(2, 4), SS3M.published(2, 4)], ids=repr)
def test_only_the_papers_score_is_called_a_posterior_probability(kind, cohort):
    [text] = paragraphs(kind.fit(cohort, TRAINING), [], [])
    assert ("the posterior probability" in text) == (kind.procedure == "published")


@pytest.mark.parametrize("top", [None, 1])
def test_an_explanation_adds_up_to_the_score(model, cohort, top):
    scores = model.predict_proba(cohort)[CONDITION]
    for patient in IDS[:6]:
        rows = explain(model, cohort, patient, top=top)
        assert expit(rows["contribution"].sum()) == pytest.approx(scores[patient], abs=1e-5)
    assert explain(model, cohort, IDS[44], top=top)["token"][0] in ("tophus", *HOSTILE)


@pytest.mark.parametrize(
    "labels", [None, TRAINING[1:], TRUTH[:61], 1 - TRAINING], ids=["none", "fewer", "more", "other"]
)
def test_validation_needs_the_very_labels_of_the_fit(model, cohort, labels):
    with pytest.raises(InputError, match="not the labels"):
        Validation.of_model(model, cohort, labels)


def test_validation_keeps_training_charts_out_of_any_extract(model, cohort, folder):
    for patients in (cohort, cohort.select(IDS[30:])):
        assert set(Validation.of_model(model, patients, TRAINING[::-1]).draw(400).sheet.index) == set(IDS[60:])
    events = pd.read_parquet(folder / "events.parquet")
    respelled = Cohort.from_events(events.assign(patient_id=events["patient_id"].str.lstrip("0")))
    with pytest.raises(InputError, match="leading zeros"):
        Validation.of_model(model, respelled, TRAINING)


def test_another_hospitals_codes_are_refused(folder, tmp_path):
    write_table(pd.DataFrame({"source": "medications", "token": "rxnorm 1191"}, IDS), tmp_path / "other.csv")
    given = [folder / "model", tmp_path / "other.csv"]
    for command in (
        ["predict", *given, "-o", tmp_path / "scores.csv"],
        ["next-charts", *given, "-o", tmp_path / "sheet.csv"],
        ["validate", *given, "--labels", folder / "labels.csv", "-o", tmp_path / "sheet.csv"],
        ["explain", *given, "--patient", IDS[0]],
        ["report", *given, "-o", tmp_path / "report.html"],
    ):
        assert "knows only 0%" in run(*command, fails=True)
    assert [path.name for path in tmp_path.iterdir()] == ["other.csv"]
