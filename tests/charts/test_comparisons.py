"""One sample put to several uses: groups, a rule, other conditions, another site, and scores of any origin."""

import numpy as np
import pandas as pd
import pytest
from charts.commands import run
from charts.simulated import answered, binormal, by_group, covers, redrawn, study, true_accuracy

from phenomix import InputError, LatentClassModel, Review, Validation
from phenomix.charts.agreement import kappa
from phenomix.charts.groups import as_groups
from phenomix.charts.validation import draw_together
from phenomix.io.tables import write_table

PEOPLE = study(2000, 0.97, differential=True, hidden=0.4, prevalence=0.2)


@pytest.fixture
def here(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write_table(PEOPLE[["case"]].rename(columns={"case": "gout"}) * 1, "truth.csv")


def test_with_every_chart_read_each_groups_figures_are_exact():
    review = answered(Validation(PEOPLE["score"], "gout").draw(2000, threshold=0.5), PEOPLE["case"])
    table = review.estimates(by=PEOPLE["exposure"])
    for group, own in PEOPLE.groupby("exposure"):
        truth = [*true_accuracy(own["score"] >= 0.5, own["case"]), own["case"].mean() / own["score"].mean()]
        assert table.loc[group].to_numpy() == pytest.approx(np.c_[truth, truth, truth])


def test_intervals_by_group_cover():
    assert by_group(PEOPLE, 40, "exposure")[:3].min() >= 0.95 - 2 * np.sqrt(0.95 * 0.05 / 40)


def test_a_draw_planned_for_groups_gives_a_small_one_its_share():
    site = pd.Series(np.where(np.arange(2000) % 6, "main", "annex"), PEOPLE.index, name="site")
    review = Validation(PEOPLE["score"], "gout").draw(by=site)
    assert site[review.sheet.index].value_counts().to_dict() == pytest.approx({"main": 100, "annex": 100}, abs=8)
    assert review.plan.groups == "site"


def test_no_small_group_is_named_and_nothing_rests_on_a_few_charts(here):
    site = ["Dr Quill's list"] * 10 + ["annex"] * 40 + [None] * 200 + ["Main", "main "] * 875
    write_table(pd.DataFrame({"Site": site}, PEOPLE.index), "sites.csv")
    answered(Validation(PEOPLE["score"], "gout").draw(), PEOPLE["case"]).write("check.csv")
    printed = run("validate", "--reviewed", "check.csv", "--by", "sites.csv:site", "-o", "accuracy.csv")
    table = pd.read_csv("accuracy.csv", index_col=[0, 1, 2]).loc["site"]
    assert "Quill" not in printed
    assert set(table.index.unique("group").str.lower()) == {"annex", "main", "(small groups)", "(missing)"}
    assert table.loc["(small groups)"].isna().all(axis=None) and table.loc["annex", "ppv"].isna().all()


def test_ages_are_banded_and_ids_must_match():
    ages = pd.Series(np.arange(2000) % 70 + 20, PEOPLE.index, name="Age")
    assert list(as_groups(ages, PEOPLE.index).categories) == ["18 to 44", "45 to 64", "65 to 79", "80 and over"]
    with pytest.raises(InputError, match="leading zeros"):
        as_groups(ages, "00" + PEOPLE.index)
    with pytest.raises(InputError, match="none of the ids"):
        as_groups(ages, "x" + PEOPLE.index)


def test_the_rule_is_measured_on_the_same_charts():
    rule = pd.Series(np.random.default_rng(0).random(2000) < np.where(PEOPLE["case"], 0.7, 0.1), PEOPLE.index)
    review = Validation(PEOPLE["score"], "gout").with_rule(rule, "a code").draw()
    truth = true_accuracy(rule, PEOPLE["case"])[:2]
    tables = [answered(redrawn(review, seed), PEOPLE["case"]).rule_estimates() for seed in range(40)]
    assert np.mean([covers(table, truth) for table in tables], axis=0).min() >= 0.9
    assert np.nanmean([table["estimate"][:2] for table in tables], axis=0) == pytest.approx(truth, abs=0.04)


def test_one_sample_validates_several_conditions_each_with_its_own_training_charts():
    each = {"gout": PEOPLE, "asthma": binormal(2000, 0.05, 0.97).sample(frac=1, random_state=0).set_axis(PEOPLE.index)}
    training = {"gout": PEOPLE["case"][:500] * 1.0, "asthma": each["asthma"]["case"][400:900] * 1.0}
    validations = [Validation(people["score"], name, training[name]) for name, people in each.items()]
    held = []
    for seed in range(15):
        reviews = draw_together(validations, 300, random_state=seed)
        assert reviews[0].sheet.index.equals(reviews[1].sheet.index)
        for review, people in zip(reviews, each.values(), strict=True):
            unseen = people.drop(training[review.condition].index)
            assert review.strata()["patients"].sum() == 1500
            table = answered(review, people["case"]).estimates()
            assert table.at["ppv", "upper"] - table.at["ppv", "lower"] < 0.3
            held.append(covers(table, true_accuracy(unseen["score"] >= review.threshold, unseen["case"])))
    assert np.mean(held) >= 0.93


def test_a_sheet_of_two_conditions_from_draw_to_cohort(here):
    other = binormal(2000, 0.3, 0.99)
    write_table(pd.DataFrame({"gout": PEOPLE["score"], "asthma": other["score"]}), "scores.csv")
    write_table(pd.DataFrame({"gout": PEOPLE["case"], "asthma": other["case"]}) * 1, "both.csv")
    run("validate", "--scores", "scores.csv", "--condition", "gout", "--condition", "Asthma", "-o", "check.xlsx")
    run("example", "review", "check.xlsx", "--answers", "both.csv")
    run("validate", "--reviewed", "check.xlsx", "--add", 50, "-o", "longer.xlsx")
    run("example", "review", "longer.xlsx", "--answers", "both.csv")
    run("validate", "--reviewed", "longer.xlsx", "-o", "accuracy.csv")
    assert list(pd.read_csv("accuracy.csv")["condition"].unique()) == ["gout", "asthma"]
    assert "Give --condition" in run("select", "longer.xlsx", "--ppv", 0.7, "-o", "cohort.csv", fails=True)
    run("select", "longer.xlsx", "--condition", "asthma", "--ppv", 0.7, "-o", "cohort.csv")
    assert other["case"][pd.read_csv("cohort.csv", dtype=str)["patient_id"]].mean() > 0.7


def test_ppv_and_npv_at_another_prevalence():
    flags = pd.Series(np.arange(500) < 50, PEOPLE.index[:500])
    case = pd.Series((np.arange(500) >= 5) & (np.arange(500) < 60), flags.index)
    review = answered(Validation(flags * 1.0, "gout").draw(500), case)
    sensitivity, specificity = 45 / 55, 440 / 445
    ppv = 0.01 * sensitivity / (0.01 * sensitivity + 0.99 * (1 - specificity))
    npv = 0.99 * specificity / (0.99 * specificity + 0.01 * (1 - sensitivity))
    assert list(review.estimates(prevalence=0.01)["estimate"][-2:]) == pytest.approx([ppv, npv])
    sampled = answered(Validation(flags * 1.0, "gout").draw(250), case).estimates(prevalence=0.01)
    assert sampled.at["ppv_at_prevalence", "lower"] < ppv < sampled.at["ppv_at_prevalence", "upper"]


def test_scores_on_any_scale_need_a_threshold(here):
    counts = (20 * PEOPLE["score"]).round().astype(int)
    write_table(counts.to_frame("gout"), "counts.csv")
    assert "not probabilities" in run("validate", "--scores", "counts.csv", "-o", "check.csv", fails=True)
    run("validate", "--scores", "counts.csv", "--threshold", 8, "-n", 2000, "-o", "check.csv")
    run("example", "review", "check.csv", "--answers", "truth.csv")
    estimates = Review.read("check.csv").estimates()["estimate"]
    assert estimates.to_numpy() == pytest.approx(true_accuracy(counts >= 8, PEOPLE["case"]).to_numpy())


def test_a_latent_class_model_is_validated_apart_from_its_known_charts(here):
    chance = np.where(PEOPLE[["case"]], 0.8, 0.05)
    table = pd.DataFrame((np.random.default_rng(0).random((2000, 4)) < chance) * 1, PEOPLE.index, list("abcd"))
    table["chart"] = (PEOPLE["case"] * 1)[::20].astype("Int8")
    write_table(table, "table.csv")
    LatentClassModel(indicators=list("abcd"), known="chart").fit(table).save("model")
    run("validate", "model", "table.csv", "--condition", "gout", "-o", "check.csv")
    run("example", "review", "check.csv", "--answers", "truth.csv")
    assert "of the 1,900 patients not used" in run("validate", "model", "table.csv", "--reviewed", "check.csv")
    assert Review.read("check.csv").estimates().at["ppv", "lower"] > 0.8
    run("report", "--reviewed", "check.csv", "-o", "report.html")


def test_kappa_of_a_worked_table():
    first, second = np.repeat([[1, 1, 0, 0, 1], [1, 0, 1, 0, np.nan]], [20, 5, 10, 15, 7], axis=1)
    assert kappa(pd.DataFrame({"a": first, "b": second})) == pytest.approx((0.7 - 0.5) / (1 - 0.5))
    assert np.isnan(kappa(pd.DataFrame({"a": ["yes"] * 3, "b": ["yes"] * 3})))
