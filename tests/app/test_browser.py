"""The whole loop in Chromium, against the command itself. Each wait is for a condition, never for a time."""

import re
import shlex
import shutil
import time
from http.client import HTTPConnection
from urllib.parse import urlsplit

import pandas as pd
import psutil
import pytest
from app.clinic import CONDITION, MARKUP, running
from click.testing import CliRunner
from playwright.sync_api import expect, sync_playwright

from phenomix import load
from phenomix.cli.main import main
from phenomix.records.labels import read_labels

PATIENCE = 120  # Seconds, for a slow and busy machine.


@pytest.fixture
def new_page():
    """Each call gives another person's browser. All that they ask for is listed in `new_page.requests`."""
    chromium = shutil.which("chromium") or pytest.skip("Chromium is not installed")
    expect.set_options(timeout=PATIENCE * 1000)
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=chromium)

        def new_page(address):
            context = browser.new_context()
            context.set_default_timeout(PATIENCE * 1000)
            context.on("request", lambda request: new_page.requests.append(request.url))
            page = context.new_page()
            page.goto(address)
            return page

        new_page.requests = []
        yield new_page
        browser.close()


def press(page, key):
    """Press a key that leads to another chart, and give the patient who was on the screen."""
    patient, chart = page.inner_text("#patient"), page.get_attribute("main", "data-chart")
    page.keyboard.press(key)
    page.wait_for_selector(f'main:not([data-chart="{chart}"])')
    return patient


def read(page, truth, n, rightly=True):
    return [press(page, "y" if truth[page.inner_text("#patient")] == rightly else "n") for _ in range(n)]


def go(page, name):
    page.get_by_role("link", name=name, exact=True).click()
    expect(page.locator("nav [aria-current]")).to_have_text(name)


def status(address, method="GET", **headers):
    parts = urlsplit(address)
    connection = HTTPConnection(parts.netloc, timeout=PATIENCE)
    connection.request(method, f"{parts.path}?{parts.query}", headers=headers)
    code = connection.getresponse().status
    connection.close()
    return code


def phenomix(*arguments):
    result = CliRunner().invoke(main, list(map(str, arguments)), catch_exceptions=False)
    assert result.exit_code == 0, result.output


def has_ended(process):
    try:
        return process.status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


def test_from_a_name_to_a_validated_cohort(events, truth, new_page, tmp_path, monkeypatch):
    folder = tmp_path / "study"
    with running(events, folder, "--reviewer", "Ann", "--definition", "A diagnosis by a <b>doctor</b>.") as server:
        page = new_page(server.address)
        expect(page.locator("aside")).to_contain_text("A diagnosis by a <b>doctor</b>.")
        expect(page.locator("main")).to_contain_text(MARKUP)
        assert page.locator("main :is(script, img, b)").count() == 0
        assert page.evaluate("window.ran") is None

        # Strangers are refused, and only loopback is listened on.
        assert status(server.address) == 200
        assert status(server.address.split("?")[0]) == 403
        assert status(server.address, Host="hospital.example") == 403
        assert status(server.address.replace("/?", "/freeze?"), "POST", Origin="http://hospital.example") == 403
        listening = [own for own in psutil.Process(server.pid).net_connections() if own.status == "LISTEN"]
        assert [own.laddr.ip for own in listening] == ["127.0.0.1"]

        # Typing in a field answers nothing, and an undo brings back what was typed.
        page.keyboard.press("c")
        page.keyboard.type("=yes, unsure\n")
        page.fill("[name=onset]", "2020-03-04")
        page.keyboard.press("Escape")
        first = press(page, "u")
        assert pd.read_csv(folder / "labels.csv")[CONDITION].tolist() == ["unsure"]
        press(page, "z")
        assert pd.read_csv(folder / "labels.csv").empty
        assert (page.inner_text("#patient"), page.input_value("[name=comment]")) == (first, "=yes, unsure")

        page.keyboard.press("/")
        page.keyboard.type("ONERROR\n")
        expect(page.locator("mark.found")).to_have_text(["onerror"] * 3)
        page.keyboard.press("w")
        page.keyboard.type("orthopnea\n")
        expect(page.locator(".words")).to_contain_text("orthopnea")
        page.fill("#word", "daughter")
        page.get_by_role("button", name="Misleading").click()
        expect(page.locator(".words")).to_contain_text("daughter")

        trained = read(page, truth, 10)
        on_screen, (trainer,) = page.inner_text("#patient"), psutil.Process(server.pid).children()

    # After a kill the trainer goes too, and the page says that an answer was not saved.
    deadline = time.monotonic() + PATIENCE
    while not has_ended(trainer):
        assert time.monotonic() < deadline
        time.sleep(0.05)
    page.keyboard.press("y")
    expect(page.locator("#notice")).to_contain_text("not saved")
    assert read_labels(folder / "labels.csv")[CONDITION].to_dict() == truth[trained].astype(float).to_dict()

    with running(events, folder, "--reviewer", "Ann") as server:
        page.goto(server.address)
        tab = page.context.new_page()
        tab.goto(server.address)
        assert page.inner_text("#patient") == tab.inner_text("#patient") == on_screen
        trained += read(page, truth, 10)
        read(tab, truth, 1, rightly=False)
        expect(tab.locator("#notice")).to_contain_text("The first answer stands")
        tab.close()

        # A second reviewer gets a fifth of the charts again, and disagrees on one.
        other = new_page(server.address)
        other.fill("#name", "Bo")
        other.press("#name", "Enter")
        other.wait_for_selector("#name[value=Bo]")
        again = read(other, truth, 3) + read(other, truth, 1, rightly=False)
        assert set(again) < set(trained)
        assert read_labels(folder / "labels.csv")[CONDITION].isna().sum() == 1
        go(other, "Reviewers")
        expect(other.locator("#agreement td")).to_have_text(["Training", "4", "3", re.compile(r"0\.\d+")])
        other.get_by_role("link", name="Settle them").click()
        assert read(other, truth, 1) == again[-1:]
        go(other, "Charts")

        go(page, "Progress")
        expect(page.locator("#cases")).to_have_text(str(truth[trained].sum()))
        page.fill("[name=charts]", "20")
        page.get_by_role("button", name="Freeze the model").click()
        expect(page.locator("main")).to_contain_text("Blind validation")
        labels, model = (folder / "labels.csv").read_bytes(), (folder / "model").read_bytes()
        assert read_labels(folder / "labels.csv")[CONDITION].to_dict() == truth[trained].astype(float).to_dict()
        read(other, truth, 1)
        expect(other.locator("#notice")).to_contain_text("frozen")
        validated = read(page, truth, 5)

    with running(events, folder, "--reviewer", "Ann") as server:
        other.goto(server.address)  # Bo takes a chart and leaves.
        page.goto(server.address)
        marked = set()
        for _ in range(15):
            marked.update(page.locator("main mark").all_inner_texts())
            validated += read(page, truth, 1)
        assert marked == {CONDITION, "orthopnea"}
        assert len(set(validated) - set(trained)) == 20
        assert (labels, model) == ((folder / "labels.csv").read_bytes(), (folder / "model").read_bytes())

        for name in ("cohort.csv", "estimates.csv", "report.html", "answers.csv"):
            with page.expect_download() as download:
                page.get_by_role("link", name=name).click()
            download.value.save_as(tmp_path / "app" / name)
        fit = shlex.split(page.text_content("pre").splitlines()[0])

    # The commands give what the app gave.
    monkeypatch.chdir(tmp_path)
    sheet, given = folder / "validation.csv", [events, "--labels", folder / "labels.csv"]
    phenomix(*fit[1:])
    phenomix("validate", "model", *given, "-n", 20, "-o", "again.csv")
    phenomix("validate", "--reviewed", sheet, "-o", "estimates.csv")
    phenomix("select", sheet, "-o", "cohort.csv")
    phenomix("report", folder / "model", *given, "--reviewed", sheet, "-o", "report.html")
    pd.testing.assert_frame_equal(*(load(path).token_weights(CONDITION) for path in ("model", folder / "model")))
    assert {"daughter", "shopping"}.intersection(load("model").vocabulary_["token"]) == {"shopping"}
    assert pd.read_csv("again.csv")["patient_id"].equals(pd.read_csv(sheet)["patient_id"])
    for name in ("cohort.csv", "estimates.csv", "report.html"):
        assert (tmp_path / name).read_text() == (tmp_path / "app" / name).read_text(), name

    answers = pd.read_csv(tmp_path / "app" / "answers.csv")
    assert answers.groupby("reviewer")["counts"].agg(["size", "sum"]).to_numpy().tolist() == [[41, 40], [6, 5]]
    assert answers.at[0, "comment"] == "'=yes, unsure"
    assert answers[["drawn", "time", "seconds"]].notna().all(axis=None)
    assert all(address.startswith("http://127.0.0.1:") for address in new_page.requests)
    told = re.sub(r"token=\S+", "", " ".join([*new_page.requests, folder.with_suffix(".log").read_text()]))
    assert not re.search(r"P\d{4}|orthopnea|onerror|Traceback", told, re.IGNORECASE)
