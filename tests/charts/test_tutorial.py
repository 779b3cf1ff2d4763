"""docs/quick-start.md, run as it is written."""

import re
import shlex
from pathlib import Path

import pandas as pd
import pytest
from click.testing import CliRunner

from phenomix.app import server
from phenomix.cli.main import main
from phenomix.records.labels import read_labels

TUTORIAL = (Path(__file__).parents[2] / "docs/quick-start.md").read_text(encoding="utf-8")


def blocks(language):
    return re.findall(rf"```{language}\n(.*?)```", TUTORIAL, re.DOTALL)


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("tutorial")
    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(folder)
        patch.setattr(server, "serve", lambda *arguments: None)  # tests/app drives the browser.
        Path("seeds.csv").write_text(*blocks("csv"))
        for line in filter(None, "".join(blocks("sh")).replace("\\\n", "").splitlines()):
            program, *arguments = shlex.split(line, comments=True)
            result = CliRunner().invoke(main, arguments, catch_exceptions=False)
            assert (program, result.exit_code) == ("phenomix", 0), f"{line}\n{result.output}"
        yield folder


def test_the_cohort_has_the_ppv_that_was_promised(folder):
    truth = read_labels(folder / "data" / "labels.csv").iloc[:, 0]
    cohort = pd.read_csv(folder / "cohort.csv", dtype=str)
    assert truth[cohort["patient_id"]].mean() > 0.7
    assert truth[cohort["patient_id"]].sum() > 0.3 * truth.sum()


def test_no_chart_is_read_twice(folder):
    read = pd.concat(map(read_labels, folder.glob("*.xlsx")))
    assert len(read) == len(read.index.unique()) == 200


def test_python_gives_what_the_commands_gave(folder):
    names = {}
    exec(*blocks("python"), names)
    assert set(names["sheet"].index).isdisjoint(read_labels(list(folder.glob("*.xlsx"))).index)
    assert list(names["chosen"].patients.index) == list(pd.read_csv(folder / "cohort.csv", dtype=str)["patient_id"])
    assert (folder / "python" / "report.html").read_text() == (folder / "report.html").read_text()
    assert read_labels(folder / "python" / "check.xlsx").index.equals(read_labels(folder / "check.xlsx").index)
