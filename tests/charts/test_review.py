"""validate and select on scores and rules, which need no model."""

import shutil
import subprocess

import numpy as np
import pandas as pd
import pytest
from charts.simulated import answered, binormal, miscalibrated, ranked, selections
from click.testing import CliRunner
from scipy.stats import spearmanr

from phenomix import InputError, Review, Validation
from phenomix.cli.main import main
from phenomix.io.tables import read_table, write_table

PEOPLE = binormal(3000, 0.15, 0.97)
RANK = np.arange(4000) / 4000


def run(*arguments):
    return CliRunner().invoke(main, list(map(str, arguments)), catch_exceptions=False)


def fill(path, case):
    sheet = read_table(path, ["patient_id"]).set_index("patient_id")
    write_table(sheet.assign(**{sheet.columns[0]: case.map({True: "yes", False: "no"})}), path)


@pytest.fixture
def review():
    return Validation(PEOPLE["score"], "gout").draw(200)


def answers(review):
    return review.sheet.assign(gout=PEOPLE["case"] * 1.0)


def test_the_sheet_is_blind(review):
    assert list(review.sheet.columns) == ["gout"]
    assert review.sheet["gout"].isna().all()
    assert abs(spearmanr(np.arange(200), PEOPLE["score"][review.sheet.index]).statistic) < 0.2


def test_row_order_changes_nothing(review):
    assert Validation(PEOPLE["score"].sample(frac=1, random_state=1), "gout").draw(200).sheet.equals(review.sheet)
    assert review.filled(answers(review)[::-1]).estimates().equals(review.filled(answers(review)).estimates())


def test_training_charts_are_never_drawn_and_overrule_their_scores():
    training = PEOPLE["case"].iloc[::3].astype(float)
    review = answered(Validation(PEOPLE["score"], "gout", training).draw(200, ppv=0.8), PEOPLE["case"])
    assert not review.sheet.index.isin(training.index).any()
    assert review.strata()["patients"].sum() == 2000

    cohort = review.select(0.8).patients
    read = review.patients["label"].dropna()
    assert (
        set(cohort.index) & set(read.index) == set(read.index[read == 1]) == set(cohort.query("basis == 'chart'").index)
    )
    assert PEOPLE["case"][cohort.index].mean() > 0.8


def test_a_review_stopped_early_is_a_smaller_sample(review):
    tally = review.filled(answers(review)[:120]).tally()
    assert tally.read.sum() == (tally.cases + tally.controls).sum() == 120


def test_charts_passed_over_may_be_either(review):
    sheet = answers(review)
    whole = review.filled(sheet).estimates()
    hard = sheet.index[:-1][sheet["gout"][:-1] == 0][:40]
    partial = review.filled(sheet.drop(hard)).estimates()
    assert (partial["lower"] <= whole["lower"]).all()
    assert (partial["upper"] >= whole["upper"]).all()


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (lambda sheet: sheet * np.nan, "no answers yet"),
        (lambda sheet: sheet.where(sheet == 1), "A blank means unknown"),
        (lambda sheet: pd.concat([sheet, sheet[:1]]), "row 201: duplicate"),
        (lambda sheet: sheet.rename({sheet.index[4]: "x"}), "row 5: the patient is not in the sample"),
        (lambda sheet: sheet.replace(1.0, "2"), "must be 1/0"),
        (lambda sheet: sheet.rename(columns={"gout": "asthma"}), "no column 'gout'"),
    ],
)
def test_a_damaged_sheet_is_refused(review, damage, message):
    with pytest.raises(InputError, match=message):
        review.filled(damage(answers(review)))


def test_the_plan_delivers_its_precision():
    validation = Validation(PEOPLE["score"], "gout")
    plan = validation.plan(0.05)

    def half_width(n, seed):
        ppv = answered(validation.draw(n, random_state=seed), PEOPLE["case"]).estimates().loc["ppv"]
        return (ppv["upper"] - ppv["lower"]) / 2

    expected, at_most = plan.loc["ppv"]
    assert np.mean([half_width(expected, seed) for seed in range(10)]) == pytest.approx(0.05, abs=0.006)
    assert max(half_width(at_most, seed) for seed in range(10)) <= 0.05


@pytest.mark.parametrize("aimed", [True, False])
def test_select_finds_a_cohort_when_the_top_is_a_tenth_above_the_target(aimed):
    assert selections(ranked(np.where(RANK < 0.2, 0.9, 0.04)), 100, 0.8, aimed)["found"] >= 0.8


def test_select_is_not_fooled_by_confident_scores():
    result = selections(miscalibrated(ranked(np.where(RANK < 0.2, 0.798, 0.02)), 2), 200, 0.8)
    assert result["missed"] <= 0.05 + 2 * np.sqrt(0.05 * 0.95 / 200)


@pytest.fixture
def rule(tmp_path):
    """A rule and the truth, under ids that spreadsheets ruin."""
    ids = [f"00{i}" if i % 2 else str(-(2**63) + 1 + i) if i % 4 else str(2**63 - 1 - i) for i in range(len(PEOPLE))]
    people = PEOPLE.set_axis(pd.Index(ids, name="patient_id"))
    write_table(pd.DataFrame({"=1+1": (people["score"] > 0.6) * 1, "site": "north"}), tmp_path / "rule.csv")
    return ["validate", "--rule", tmp_path / "rule.csv", "--condition", "=1+1"], people


def test_a_rule_goes_from_plan_to_omop_cohort(rule, tmp_path):
    (command, people), sheet = rule, tmp_path / "sheet.xlsx"
    assert "at_most" in run(*command, "--precision", 0.06, "-o", sheet).output
    fill(sheet, people["case"])
    assert "the rule flags" in run("validate", "--reviewed", sheet, "-o", tmp_path / "accuracy.csv").output
    ppv = pd.read_csv(tmp_path / "accuracy.csv", index_col="measure").loc["ppv"]
    assert ppv["lower"] <= people["case"][people["score"] > 0.6].mean() <= ppv["upper"] <= ppv["lower"] + 0.12

    periods = pd.DataFrame({"PERSON_ID": people.index, "OBSERVATION_PERIOD_START_DATE": "2020-02-01 00:00:00"})
    write_table(periods.assign(OBSERVATION_PERIOD_END_DATE="20210403"), tmp_path / "periods.csv")
    select = ["select", sheet, "--ppv", 0.7, "-o"]
    run(*select, tmp_path / "plain.csv")
    run(*select, tmp_path / "omop.csv", "--omop", tmp_path / "periods.csv", "--cohort-id", 7, "--whole-periods")
    plain, omop = read_table(tmp_path / "plain.csv"), pd.read_csv(tmp_path / "omop.csv")
    assert omop["subject_id"].tolist() == sorted(map(int, plain["patient_id"]))
    assert omop.drop(columns="subject_id").drop_duplicates().to_dict("records") == [
        {"cohort_definition_id": 7, "cohort_start_date": "2020-02-01", "cohort_end_date": "2021-04-03"}
    ]

    cohort = Review.read(sheet).select(0.7)
    with pytest.raises(InputError, match="day first or month first"):
        cohort.omop(periods.assign(OBSERVATION_PERIOD_END_DATE="03/04/2021"), whole_periods=True)
    with pytest.raises(InputError, match="has no period for"):
        cohort.omop(periods[:9].assign(OBSERVATION_PERIOD_END_DATE="2021-04-03"), whole_periods=True)


def test_no_cohort_is_said_and_nothing_is_ever_overwritten(rule, tmp_path):
    (command, people), sheet = rule, tmp_path / "sheet.csv"
    run(*command, "-o", sheet)
    fill(sheet, people["case"])
    before = {path: path.read_bytes() for path in tmp_path.iterdir()}
    for arguments, message in [
        (["select", sheet, "--ppv", 0.99, "-o", tmp_path / "cohort.csv"], "No threshold qualifies"),
        ([*command, "-o", sheet], "exists"),
        ([*command, "-o", sheet.with_suffix(".xlsx")], "exists"),
        (["select", sheet, "--ppv", 0.5, "-o", sheet], "input"),
        (["validate", "--reviewed", sheet, "-o", tmp_path / "sheet.key.parquet"], "never replaced"),
        (["validate", "--reviewed", tmp_path / "rule.csv"], "has no key"),
        (["validate", "--reviewed", sheet, "--key", sheet], "damaged"),
    ]:
        result = run(*arguments)
        assert result.exit_code
        assert message in result.output
    assert {path: path.read_bytes() for path in tmp_path.iterdir()} == before


@pytest.mark.skipif(not shutil.which("soffice"), reason="needs LibreOffice")
def test_a_sheet_keeps_its_ids_through_a_spreadsheet_program(rule, tmp_path):
    (command, people), saved = rule, tmp_path / "saved"
    sheets = [tmp_path / "text.xlsx", tmp_path / "plain.csv"]
    for sheet in sheets:
        run(*command, "-o", sheet)
        fill(sheet, people["case"])
    office = ["soffice", f"-env:UserInstallation={(tmp_path / 'office').as_uri()}", "--headless"]
    subprocess.run([*office, "--convert-to", "xlsx", "--outdir", saved, *sheets], check=True, capture_output=True)

    review = Review.read(saved / "text.xlsx", tmp_path / "text.key.parquet")
    assert review.patients.equals(Review.read(sheets[0]).patients)
    assert review.sheet.index.str.fullmatch(r"\d{19}").any() and review.sheet.index.str.startswith("00").any()
    with pytest.raises(InputError, match=r"rounded|leading zeros"):  # A CSV does not survive, and that is noticed.
        Review.read(saved / "plain.xlsx", tmp_path / "plain.key.parquet")


def test_a_hopeless_target_is_said_before_the_review_and_after_it(caplog):
    people = ranked(np.where(RANK[:300] < 1 / 4000, 1, 0.2))  # Only the top patient is a sure case.
    review = Validation(people["score"], "gout").draw(290, ppv=0.8)
    assert "unlikely to prove 0.8" in caplog.text
    with pytest.raises(InputError, match="No threshold qualifies"):
        answered(review, people["case"]).select(0.8)
