"""A review on disk: its key, its sheet, and those of earlier releases."""

from pathlib import Path

import pandas as pd
import pytest
from charts.commands import run
from charts.simulated import answered, binormal

from phenomix import InputError, Review, Validation
from phenomix.charts.review import read_blank
from phenomix.io.tables import read_table, write_table

STORED = Path(__file__).parent / "stored"
PEOPLE = binormal(3000, 0.12, 0.97)


@pytest.mark.parametrize("folder", sorted(STORED.glob("format*")), ids=lambda folder: folder.name)
def test_a_stored_review_gives_what_its_release_gave(folder):
    review = Review.read(folder / "check.csv")
    pd.testing.assert_frame_equal(review.estimates(), pd.read_csv(folder / "estimates.csv", index_col=0))
    cohort = pd.read_csv(folder / "cohort.csv", dtype=str).set_index("patient_id")
    assert review.select(0.8).patients["basis"].to_dict() == cohort["basis"].to_dict()


def test_format_1_says_whom_it_never_sampled_and_can_be_extended(tmp_path):
    sheet = STORED / "format1" / "check.csv"
    assert "20 patients are left out" in run("select", sheet, "--ppv", 0.8, "-o", tmp_path / "cohort.csv")
    run("validate", "--reviewed", sheet, "--add", 30, "-o", tmp_path / "longer.csv")
    longer = Review.read(tmp_path / "longer.csv")
    assert longer.plan.rounds == (90, 120)
    assert longer.select(0.8).threshold == Review.read(sheet).select(0.8).threshold


def test_a_key_keeps_the_plan_and_no_answer(tmp_path):
    review = answered(Validation(PEOPLE["score"], "gout").draw(90, ppv=0.7, random_state=3), PEOPLE["case"]).extend(20)
    review.write(tmp_path / "check.csv")
    (blank,) = read_blank(tmp_path / "check.csv")
    assert (blank.plan.target, blank.plan.rounds, blank.plan.seed) == (0.7, (90, 110), 3)
    assert blank.patients["label"].isna().all()
    assert Review.read(tmp_path / "check.csv").estimates().equals(review.estimates())


def test_a_key_from_a_later_release_is_refused(tmp_path):
    Validation(PEOPLE["score"], "gout").draw().write(tmp_path / "check.csv")
    key = pd.read_parquet(tmp_path / "check.key.parquet")
    key.attrs["format"] += 1
    key.to_parquet(tmp_path / "check.key.parquet")
    with pytest.raises(InputError, match="later release"):
        Review.read(tmp_path / "check.csv")


def test_seven_charts_give_no_sensitivity_until_enough_are_added(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write_table(PEOPLE[["score"]], "scores.csv")
    write_table(PEOPLE[["case"]] * 1, "truth.csv")
    run("validate", "--scores", "scores.csv", "--condition", "gout", "--ppv", 0.75, "-n", 90, "-o", "check.xlsx")
    run("example", "review", "check.xlsx", "--answers", "truth.csv")
    write_table(read_table("check.xlsx").assign(notes="seen in clinic"), "check.xlsx")
    printed = run("validate", "--reviewed", "check.xlsx", "-o", "accuracy.csv")
    estimates = pd.read_csv("accuracy.csv", index_col=0)["estimate"]
    assert estimates.dropna().index.tolist() == ["ppv"]

    advice = printed.splitlines()[-1].split("run: phenomix ")[1].split()
    run(*advice)
    run("example", "review", advice[-1], "--answers", "truth.csv")
    longer = read_table(advice[-1])
    assert longer[:90].equals(read_table("check.xlsx")) and longer["patient_id"].is_unique
    assert "too few" not in run("validate", "--reviewed", advice[-1])
