"""Regression that allows for the phenotype's errors."""

import numpy as np
import pandas as pd
import pytest
from charts.commands import run
from charts.simulated import answered, redrawn, study

from phenomix import InputError, Validation
from phenomix.charts.equations import as_both, solve
from phenomix.charts.formulas import Variables
from phenomix.io.tables import write_table

PEOPLE = study(1500, 0.97, differential=True, hidden=0.3, prevalence=0.2)
TABLE = PEOPLE.drop(columns=["score", "case"]).assign(site=np.resize(["north", "south", "west"], 1500))
VALIDATION = Validation(PEOPLE["score"], "gout")
FORMULA = "phenotype ~ exposure + age"


def reviewed(n=200, **options):
    return answered(VALIDATION.draw(n, **options), PEOPLE["case"])


@pytest.mark.parametrize(
    "formula",
    ["phenotype ~ exposure + age + site", "died ~ phenotype * exposure", "pressure ~ phenotype + I(age ** 2)"],
)
def test_with_every_chart_read_it_is_the_usual_regression(formula):
    import statsmodels.api as sm

    family = sm.families.Gaussian() if formula.startswith("pressure") else sm.families.Binomial()
    training = PEOPLE["case"][:100] * 1.0
    review = answered(Validation(PEOPLE["score"], "gout", training).draw(1400), PEOPLE["case"])
    result = review.regress(TABLE, formula)
    for prefix, phenotype in {
        "": PEOPLE["case"],
        "charts_only_": PEOPLE["case"],
        "naive_": PEOPLE["score"] >= review.threshold,
    }.items():
        fit = sm.formula.glm(formula, TABLE.assign(phenotype=phenotype * 1.0), family=family).fit(cov_type="HC0")
        expected = pd.concat([fit.params, fit.conf_int()], axis=1).loc[result.index]
        ours = result[[prefix + name for name in ("estimate", "lower", "upper")]]
        assert ours.to_numpy() == pytest.approx(expected.to_numpy(), abs=1e-5)


@pytest.mark.parametrize("formula", [FORMULA, "died ~ phenotype + exposure", "pressure ~ phenotype + exposure"])
def test_the_bias_is_half_the_noise_times_the_second_derivative(formula):
    variables, case = Variables.read(TABLE, formula, PEOPLE.index), PEOPLE["score"].to_numpy()
    nudge = 0.5 * (np.arange(1500) == 7)
    below, at, above = (solve(variables, as_both(case + sign * nudge)) for sign in (-1, 0, 1))
    assert at.bias(nudge**2) == pytest.approx((below.coefficients + above.coefficients) / 2 - at.coefficients, rel=0.01)


def test_it_removes_the_bias_of_a_wrong_model_and_beats_its_charts():
    truth, review, n = reviewed(1500).regress(TABLE, FORMULA).at["exposure", "estimate"], VALIDATION.draw(), 100
    runs = [
        answered(redrawn(review, seed), PEOPLE["case"]).regress(TABLE, FORMULA).loc["exposure"] for seed in range(n)
    ]
    errors = pd.DataFrame(runs) - truth
    assert errors["naive_estimate"].min() > 0.5
    assert abs(errors["estimate"].mean()) < 3 * errors["estimate"].sem()
    assert errors["estimate"].var() < errors["charts_only_estimate"].var()
    assert ((errors["lower"] < 0) & (errors["upper"] > 0)).mean() >= 0.95


def test_a_draw_aimed_at_a_coefficient_narrows_it():
    def width(**options):
        rows = [reviewed(random_state=seed, **options).regress(TABLE, FORMULA).loc["exposure"] for seed in range(5)]
        return np.mean([row["upper"] - row["lower"] for row in rows])

    assert width(aim=VALIDATION.influence(TABLE, FORMULA, "Exposure")) < 0.95 * width()
    with pytest.raises(InputError, match="Name one of: Intercept, exposure, age"):
        VALIDATION.influence(TABLE, FORMULA, "sex")


def test_unsure_charts_widen_the_interval():
    hard = ~PEOPLE["case"] & (PEOPLE["score"] > 0.5)
    whole, unsure = (
        answered(VALIDATION.draw(), PEOPLE["case"], unsure=own).regress(TABLE, FORMULA) for own in (None, hard)
    )
    assert (unsure["upper"] - unsure["lower"])["exposure"] > 1.2 * (whole["upper"] - whole["lower"])["exposure"]
    assert whole["estimate"].between(unsure["lower"], unsure["upper"]).all()


def test_a_few_charts_below_the_threshold_give_no_estimate(caplog):
    result = reviewed(90, ppv=0.9, threshold=0.5).regress(TABLE, FORMULA)
    assert result["estimate"].isna().all() and result["lower"].notna().all()
    assert "--add" in caplog.text


def test_a_formula_may_centre_a_variable():
    plain, centred = (reviewed().regress(TABLE, f"phenotype ~ {age}") for age in ("age", "center(age)"))
    assert centred.loc["center(age)"].to_numpy() == pytest.approx(plain.loc["age"].to_numpy())


def test_a_category_with_no_chart_has_no_estimate():
    review = reviewed()
    site = TABLE["site"].mask(TABLE.index.isin(TABLE.index.difference(review.sheet.index)[:9]), "remote")
    estimates = review.regress(TABLE.assign(site=site), "phenotype ~ site")["estimate"]
    assert list(estimates.index[estimates.isna()]) == ["site[T.remote]"]


def test_a_table_as_people_save_it_gives_the_same(tmp_path, caplog):
    review = reviewed()
    review.write(tmp_path / "check.csv")
    table = TABLE.assign(exposure=TABLE["exposure"].map({1: "Yes", 0: "no"}), age=TABLE["age"].mask(TABLE.index == "5"))
    table.loc["stranger"] = table.iloc[0]
    table[::-1].rename(columns=str.upper).to_csv(tmp_path / "table.csv", sep=";", decimal=",")
    printed = run(
        "regress", tmp_path / "check.csv", tmp_path / "table.csv", "--formula", FORMULA, "-o", tmp_path / "out.csv"
    )
    expected = review.regress(TABLE.drop("5"), FORMULA)
    assert pd.read_csv(tmp_path / "out.csv", index_col="term").to_numpy() == pytest.approx(expected.to_numpy())
    assert f"{np.exp(expected.at['exposure', 'estimate']):#.3g} (" in printed
    assert "have no score" in caplog.text and "have a blank" in caplog.text


@pytest.mark.parametrize(
    ("formula", "message"),
    [
        ("died ~ exposure", "the word phenotype"),
        ("phenotype + age", "needs a ~"),
        ("phenotype ~ weight", "no column 'weight'"),
        ("phenotype ~ (age", "cannot be used"),
        ("phenotype ~ age + I(2 * age)", "follows from"),
        ("phenotype ~ log(exposure)", "infinite"),
        ("site ~ phenotype", "one column"),
        ("phenotype ~ age | site", "only one part"),
        ("died ~ phenotype + I(2 * died - 1 + 0.1 * age)", "no case, or no control"),
    ],
)
def test_a_bad_formula_is_refused(formula, message):
    with pytest.raises(InputError, match=message):
        reviewed().regress(TABLE, formula)


def test_the_command_draws_for_a_coefficient(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write_table(PEOPLE.drop(columns="case"), "table.csv")
    run(
        "validate",
        "--scores",
        "table.csv",
        "--condition",
        "gout",
        "--aim",
        "table.csv:exposure",
        "--formula",
        FORMULA,
        "-o",
        "check.csv",
    )
    aimed = VALIDATION.draw(aim=VALIDATION.influence(TABLE, FORMULA, "exposure"))
    assert list(pd.read_csv("check.csv", dtype=str)["patient_id"]) == list(aimed.sheet.index)
