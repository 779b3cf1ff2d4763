"""A study without a browser: its folder, its guards, and the trainer one step at a time."""

import re
import shutil
import sqlite3
from pathlib import Path
from types import SimpleNamespace

import pandas as pd
import pytest
from app.clinic import CONDITION, clinic
from click.testing import CliRunner

from phenomix import Cohort, load
from phenomix.app import results, server
from phenomix.app.desk import Desk
from phenomix.app.display import Displays
from phenomix.app.store import TRAINING, VALIDATION
from phenomix.app.study import Study, read_given
from phenomix.app.trainer import Trainer
from phenomix.app.views import Site, create_app
from phenomix.charts.record import Records
from phenomix.cli.main import main
from phenomix.io.errors import InputError
from phenomix.records.labels import read_labels

STORED = Path(__file__).with_name("stored")


@pytest.fixture(scope="module")
def cohort(events):
    return Cohort.from_events(events)


@pytest.fixture
def start(tmp_path, cohort, events, truth):
    def start(given=None, cohort=cohort):
        (tmp_path / "study").mkdir(exist_ok=True)
        study = Study(tmp_path / "study")
        study.begin(CONDITION, cohort.patients, given or {})
        desk = Desk(study, cohort.patients)
        app = create_app(Site(study, desk, Displays(study, Records(cohort)), events, "Ann"), "secret")

        def read(n, reviewer="Ann"):
            for _ in range(n):
                chart = desk.current(reviewer)
                desk.answer(chart, reviewer, "yes" if truth[chart.patient_id] else "no", "", "", 1)

        def ask(path, **form):
            address, method = f"{path}?token=secret", "POST" if form else "GET"
            return app.test_client().open(address, method=method, data=form, follow_redirects=True)

        step = Trainer(study, cohort, 1).step
        return SimpleNamespace(study=study, store=study.store, desk=desk, app=app, read=read, ask=ask, step=step)

    return start


def test_every_address_needs_the_token_our_host_and_our_origin(start):
    app = start().app
    for rule in app.url_map.iter_rules():
        path, method = re.sub("<.*>", "app.js", rule.rule), "POST" if "POST" in rule.methods else "GET"
        strangers = [("", {}), ("?token=s%C3%A9cret", {}), ("?token=secret", {"Host": "localhost.example"})]
        strangers += [("?token=secret", {"Origin": origin}) for origin in ("null", "http://localhost:9")]
        for query, headers in strangers:
            assert app.test_client().open(path + query, method=method, headers=headers).status_code == 403
    through_a_tunnel = app.test_client().get("/?token=secret", headers={"Host": "localhost:9000"})
    assert through_a_tunnel.status_code == 200
    assert through_a_tunnel.headers["Cache-Control"] == "no-store"
    assert re.match("default-src 'none'(?!.*unsafe)", through_a_tunnel.headers["Content-Security-Policy"])


def test_charts_are_random_until_there_is_a_model_and_each_keeps_its_design(start):
    run = start()
    run.read(5)
    assert "being fitted" in run.ask("/progress").text
    run.step()
    run.read(10)
    run.step()
    charts = run.store.charts(TRAINING)
    assert [chart.fit for chart in charts] == [None] * 6 + [1] * 10  # The last of each was on the screen during a fit.
    samples = load(run.study.folder / "model").samples_
    read = (samples["cases"] + samples["controls"]).groupby(samples["design"]).sum()
    assert read.to_dict() == pd.Series([chart.design for chart in charts[:15]]).value_counts().to_dict()
    assert read["random"] >= 5 < read["by-score"]
    assert "learned from 15 of the 15" in run.ask("/progress").text


def test_earlier_labels_and_seeds_are_used_and_kept(start, cohort, truth, write):
    labels = write(
        "old.csv", [["Patient ID", "Heart Failure", "gout"], *([p, int(truth[p]), 0] for p in truth.index[:100])]
    )
    seeds = write("seeds.csv", "condition,token\nHEART FAILURE,furosemide\ngout,colchicine\n")
    start(read_given(CONDITION, cohort.patients, seeds, None, [labels])).read(1)
    run = start()  # Resumed with neither.
    run.step()
    run.read(19)
    assert run.desk.current("Ann") is None
    assert "Every chart has been read" in run.ask("/").text
    assert read_labels(run.study.folder / "labels.csv").to_dict("list") == {CONDITION: truth.astype(float).tolist()}
    assert load(run.study.folder / "model").keywords_["token"].tolist() == ["furosemide"]

    run.study.freeze(20, None)
    run.step()
    assert run.study.phase == TRAINING
    assert "too few to validate" in run.ask("/progress").text


def test_a_code_list_marks_its_codes_in_a_blind_chart(start, write):
    events = clinic()[0].assign(code=lambda table: table["token"].map({"furosemide": "4603"}), system="rxnorm")
    cohort, lists = Cohort.from_events(events), write("lists.csv", f"condition,code,system\n{CONDITION},4603,rxnorm\n")
    run = start(read_given(CONDITION, cohort.patients, None, lists, []), cohort)
    run.study.freeze(20, None)
    run.step()
    marked = set()
    for _ in range(10):
        marked.update(re.findall(r'<mark class="(\w+)[^>]*>([^<]*)', run.ask("/").text))
        run.read(1)
    assert marked == {("keyword", CONDITION), ("keyword", "furosemide")}


def test_a_marked_word_that_the_model_cannot_use_stops_nothing(start):
    run = start()
    run.ask("/word", word="Zebra  stripes", kind="evidence")
    run.step()
    assert run.store["failure"] is None
    assert "zebra stripes" in run.ask("/progress").text


def test_nothing_of_the_model_shows_until_the_validation_is_read_and_it_can_be_extended(start):
    run = start()
    run.read(10)
    run.ask("/freeze", charts=12)
    assert "Drawing the validation sample" in run.ask("/").text
    run.ask("/word", word="edema", kind="evidence")  # Too late for the model.
    run.step()
    assert not (run.study.folder / "seeds.csv").exists()
    run.read(11)
    assert "Log-odds" not in run.ask("/progress").text
    for name in results.BLIND:
        assert "waits until" in run.ask(f"/download/{name}").text
    run.read(1)
    assert "Log-odds" in run.ask("/progress").text

    for _ in range(2):  # As from two tabs.
        run.ask("/extend", charts=5, rounds=1)
    run.read(5)
    assert "extended to 17" in run.ask("/").text
    assert len(read_labels(run.study.folder / "validation-2.csv").dropna()) == 17
    with pytest.raises(InputError, match="frozen"):
        start({"seeds": [["edema", ""]]})


@pytest.mark.parametrize(
    "path, form",
    [
        ("/answer", {"chart": 1, "answer": "maybe", "shown": 1}),
        ("/answer", {"chart": 99, "answer": "yes", "shown": 1}),
        ("/answer", {"chart": 1, "answer": "yes", "shown": 1, "onset": "last spring"}),
        ("/answer", {"chart": 1, "answer": "yes", "shown": 1, "onset": "0020-03-04"}),
        ("/answer", {"chart": 1, "answer": "yes", "shown": 1, "settles": 1}),
        ("/undo", {"answer": 1}),
        ("/freeze", {"charts": "nan"}),
        ("/freeze", {"charts": 50, "ppv": 80}),
    ],
)
def test_a_bad_form_changes_nothing(start, path, form):
    run = start()
    run.ask("/")
    response = run.ask(path, **form)
    assert response.status_code == 400 or 'role="status">' in response.text
    assert (run.store.answers(), run.study.phase) == ([], TRAINING)


def test_a_folder_that_is_not_this_study_is_refused_and_left_alone(start, events, tmp_path, write):
    def refusal(folder, events=events, condition=CONDITION):
        result = CliRunner().invoke(
            main, ["review", str(events), "--condition", condition, "-o", str(tmp_path / folder)]
        )
        assert result.exit_code == 1
        return result.output

    theirs = write("other/labels.csv", "patient_id,gout\n1,1\n")
    assert "would replace it" in refusal("other")
    assert list(theirs.parent.iterdir()) == [theirs]

    start().read(2)
    labels = (tmp_path / "study" / "labels.csv").read_text()
    assert "is a study of 'heart failure'" in refusal("study", condition="gout")
    assert "other patients" in refusal("study", write("few.csv", "patient_id,source,token\n1,labs,a\n"))
    with sqlite3.connect(tmp_path / "study" / "study.sqlite") as database:
        database.execute("PRAGMA user_version = 2")
    assert "later release" in refusal("study")
    write("study/study.sqlite", "Not a database. " * 100)
    assert "damaged" in refusal("study")
    assert (tmp_path / "study" / "labels.csv").read_text() == labels


def test_the_same_command_gives_the_address_of_a_study_that_is_open(start, events):
    folder = start().study.folder
    with server.running_at(folder):
        (folder / "open.html").write_text('<meta content="0; url=http://127.0.0.1:1/?token=a">')
        line = ["review", str(events), "--condition", CONDITION, "-o", str(folder), "--no-browser"]
        assert CliRunner().invoke(main, line).stdout == "http://127.0.0.1:1/?token=a\n"


def test_a_label_typed_into_the_folder_is_not_written_over(start):
    run = start()
    run.read(2)
    with (run.study.folder / "labels.csv").open("a") as file:
        file.write("P9999,1,\n")
    with pytest.raises(InputError, match="not given in the app"):
        start()
    assert "P9999" in (run.study.folder / "labels.csv").read_text()


def test_a_folder_of_format_1_resumes(start, tmp_path):
    shutil.copytree(STORED / "format1", tmp_path / "study")
    run = start()
    for name in ("labels.csv", "validation.csv"):
        assert (tmp_path / "study" / name).read_text() == (STORED / "format1" / name).read_text()
    assert run.ask("/download/answers.csv").text == (STORED / "format1" / "answers.csv").read_text()
    page = run.ask("/").text
    assert "8 of 12 read" in page and "A diagnosis by a doctor." in page and "orthopnea" in page
    assert [chart.disputed for chart in run.store.charts(VALIDATION)].count(True) == 1
    run.read(4)
    assert "12 charts were read" in run.ask("/").text
    assert all(run.ask(page).status_code == 200 for page in ("/progress", "/reviewers", "/settle"))
    assert "patient_id,score" in run.ask("/download/cohort.csv").text


def test_the_next_charts_are_prepared_again_when_a_late_first_model_arrives():
    fits, prepared = [], []

    def last_fit():
        fits.append(1 if len(fits) >= 2 else None)
        return fits[-1], None

    study = SimpleNamespace(store=SimpleNamespace(last_fit=last_fit))
    site = SimpleNamespace(study=study, reviewer="ann", look_ahead=lambda name: prepared.append((name, fits[-1])))
    server._watch(site, SimpleNamespace(poll=lambda: None, wait=lambda: 0))
    assert prepared == [("ann", 1)]
