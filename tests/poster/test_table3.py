"""Table 3 and Figure 2, through the commands that the workflow runs."""

import json
import re
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import yaml
from click.testing import CliRunner
from sklearn.metrics import roc_auc_score

from phenomix.cli.main import main
from phenomix.simulate.latent_class import optum_like
from phenomix.study.poster.scoring import accuracy

OWN = ["vb", "hmc", "cavi", "mle"]
KEY = ["method", "quantity", "variable"]


def fit(folder, **settings):
    arguments = ["phenomix", "--settings", json.dumps(settings, default=str), "-o", f"{folder}/fits.parquet"]
    return CliRunner().invoke(main, ["poster", "latent-class-fits", *arguments], catch_exceptions=False)


def table3(folder, **settings):
    fitted = fit(folder, **settings)
    assert fitted.exit_code == 0, fitted.output
    arguments = ["poster", "latent-class-table", f"{folder}/fits.parquet", "-o", str(folder)]
    CliRunner().invoke(main, arguments, catch_exceptions=False)
    assert (folder / "figure2.png").stat().st_size > 5000
    return read(folder)


def read(folder):
    return pd.read_csv(folder / "table3.csv").fillna({"quantity": "", "variable": ""}).set_index(KEY).sort_index()


def statuses(table):
    return table.groupby("method")["status"].first()


@pytest.fixture(scope="module")
def simulated(tmp_path_factory):
    return table3(tmp_path_factory.mktemp("simulated"), n_patients=5000)


def test_the_table_says_what_was_simulated_what_was_published_and_what_did_not_run(simulated):
    assert set(simulated.loc[OWN, "data"]) == {"Simulated (5000 patients)"}
    assert (simulated.loc[OWN, "cpu_seconds"] > 0).all()
    absent = simulated.loc[["jags", "stan_nuts", "stan_advi"]]
    assert (absent["status"] == "not run").all() and absent.loc[:, "mean":].isna().all(axis=None)
    failure = simulated.loc["published_stan_advi", "shift", "glucose"]
    assert (failure["status"], failure["mean"]) == ("published", 22.8)


def test_the_model_beats_every_rule(simulated):
    auroc = simulated.xs(("phenotype_auroc", ""), level=KEY[1:])["mean"]
    assert len(auroc.filter(like="rule_")) == 5
    assert auroc[OWN].min() > auroc.filter(like="rule_").max()


def test_figure_2s_class_means_are_near_those_of_the_true_classes(simulated):
    true = optum_like(5000).groupby("true_class").mean()
    for status, name in enumerate(["controls", "cases"]):
        found = simulated.loc["mle", f"mean_in_{name}"]["mean"]
        np.testing.assert_allclose(found, true.loc[status, found.index], rtol=0.03, atol=0.04)
        assert len(found) == 10


@pytest.mark.parametrize("seed", range(5))
def test_accuracy_counts_weights_and_ties_and_skips_unknown_statuses(seed):
    rng = np.random.default_rng(seed)
    score, counts = rng.integers(5, size=60) / 4, rng.integers(4, size=60)
    status = rng.choice([0, 1, np.nan], 60)
    found = accuracy(score, status, counts).set_index("quantity")["mean"]
    rows = pd.DataFrame({"score": score, "case": status}).loc[np.repeat(np.arange(60), counts)].dropna()
    assert found["phenotype_auroc"] == pytest.approx(roc_auc_score(rows["case"], rows["score"]))
    assert found["phenotype_ppv"] == pytest.approx(rows.query("score > 0.5")["case"].mean())
    assert found["phenotype_sensitivity"] == pytest.approx((rows.query("case == 1")["score"] > 0.5).mean())
    assert found["phenotype_specificity"] == pytest.approx((rows.query("case == 0")["score"] <= 0.5).mean())


def test_the_documented_settings_run_the_same_target_on_a_users_table(tmp_path):
    [settings] = re.findall(
        r"```yaml\n(.*?)```", (Path(__file__).parents[2] / "docs/guides/reproduce.md").read_text(), re.S
    )
    (tmp_path / "mine.yaml").write_text(settings)
    patients = optum_like(3000, seed=1)
    saved = patients.rename(columns={"true_class": "Chart review", "hba1c": "HbA1c"})
    saved["metformin"] = saved["metformin"].map({0: "No", 1: "Yes"})
    saved.loc[2000:, "Chart review"] = np.nan
    saved.to_csv(tmp_path / yaml.safe_load(settings)["latent_class"]["table"], sep=";", index=False)
    command = ["workflow", "results/latent_class/table3.csv", "--cores", "1", "--configfile", "mine.yaml"]
    run = subprocess.run([sys.executable, "-m", "phenomix", *command], cwd=tmp_path, capture_output=True, text=True)
    assert run.returncode == 0, run.stderr

    table, read_charts = read(tmp_path / "results/latent_class"), patients[:2000].query("true_class == 1")
    assert set(table.loc[OWN, "data"]) == {"patients.csv (3000 patients)"}
    assert table.loc["vb", "shift", "glucose"]["mean"] == pytest.approx(89.3, abs=10)
    abnormal = (read_charts["glucose"] >= 200) | (read_charts["hba1c"] >= 6.5)
    assert table.loc["rule_abnormal_lab", "phenotype_sensitivity", ""]["mean"] == pytest.approx(abnormal.mean())
    assert table.loc["true_classes", "sensitivity", "metformin"]["mean"] == pytest.approx(
        read_charts["metformin"].mean()
    )


def test_a_table_that_only_priors_identify_has_no_mle_and_no_truth_to_score_against(tmp_path):
    counts = pd.DataFrame({"stool": [1, 1, 0, 0], "serology": [1, 0, 1, 0], "n": [40, 5, 80, 75]})
    counts.to_csv(tmp_path / "counts.csv", index=False)
    priors = ["specificity[stool] ~ beta(95, 5)", "sensitivity[serology] ~ beta(45, 5)"]
    priors += ["specificity[serology] ~ beta(40, 10)", "sensitivity[stool] ~ beta(15, 35)"]
    table = table3(tmp_path, table=tmp_path / "counts.csv", codes=["stool", "serology"], weights="n", priors=priors)
    assert statuses(table)["mle"].startswith("not run: The data cannot identify")
    assert statuses(table)["rule_code"] == "scored against vb's probabilities"
    assert table.loc["rule_code", "share_flagged", ""]["mean"] == 125 / 200


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"table": None}, "latent_class.table is not set"),
        ({"truth": "Insulin"}, "is also fitted"),
        ({"truth": "nobody"}, "needs both cases and controls"),
        ({"abnormal": {"glucose": "high"}}, "Give one of the biomarkers and a limit"),
        ({"abnormal": {"age": "> 12"}}, "Give one of the biomarkers and a limit"),
        ({"codes": ["absent"]}, "absent"),
    ],
)
def test_a_wrong_setting_is_named_and_nothing_is_written(tmp_path, settings, message):
    optum_like(2000).assign(nobody=0).to_csv(tmp_path / "mine.csv", index=False)
    right = {"table": tmp_path / "mine.csv", "biomarkers": ["glucose", "hba1c"], "medications": ["insulin"]}
    result = fit(tmp_path, **right | settings)
    assert result.exit_code == 1 and message in result.output
    assert not (tmp_path / "fits.parquet").exists()
