"""Each paper's main claims beside what this run found. Every verdict is computed from the result tables."""

from pathlib import Path
from typing import NamedTuple

import pandas as pd

from phenomix.study.results import read_result
from phenomix.study.ss3m.bars import BARS

PUBLISHED = "ss3m_published"  # The paper's claims are about its own procedure.
# Our reading of the papers' words. Each finding states its limit, so that a reader can judge by another.
NEARLY_ALL = 0.8
CLOSE_AUROC, CLOSE_SHIFT = 0.01, 0.05  # A difference, and a relative difference.
ANALYTIC = ("cavi", "svi", "varbvs")  # The variational methods that the poster found closest to MCMC.


class Claim(NamedTuple):
    paper: str
    section: str  # The id of the report's section with the evidence.
    claim: str
    found: str
    agrees: bool | None = None  # None: this run does not test it.


def claims(results: Path, rated: bool) -> list[Claim]:
    """`results` is results/<cohort>."""
    recovery = read_result(results.parent / "simulation" / "recovery.csv")
    table2 = read_result(results / "table2.csv")
    methods = read_result(results.parent / "pima" / "methods.csv", "auroc", "cpu_seconds").set_index("method")
    table3 = read_result(results.parent / "latent_class" / "table3.csv", "mean")
    return [
        recovers_bars(recovery),
        beats_multilabel_baselines(table2),
        regression_is_best(table2),
        experts_prefer_ss3m(read_result(results / "review" / "agreement.csv") if rated else None),
        variational_predicts_as_well(methods),
        shifts_agree(
            table3, "vb", "Variational Bayes mostly agrees with MCMC, though Stan's version missed on glucose."
        ),
        shifts_agree(table3, "mle", "Maximum likelihood finds about the same biomarker means as MCMC."),
        beats_rules(table3),
    ]


def recovers_bars(recovery: pd.DataFrame) -> Claim:
    claim = "SS3M", "bars", "SS3M recovers simulated phenotypes, in order, from 5% of the labels but not from 1%."
    ours = recovery[(recovery["model"] == PUBLISHED) & recovery["label_percent"].isin([1, 5])]
    runs = (ours["in_order"] == len(BARS)).groupby(ours["label_percent"]).agg(["sum", "size"]).iloc[::-1]
    if runs.empty:
        return Claim(*claim, "Neither share of labels was run.")
    found = " and ".join(f"{row['sum']} of {row['size']} runs at {percent:g}%" for percent, row in runs.iterrows())
    mostly = runs["sum"] > runs["size"] / 2
    as_claimed = bool((mostly == (runs.index == 5)).all())
    return Claim(*claim, f"It recovered all ten in {found}.", None if as_claimed and len(runs) < 2 else as_claimed)


def beats_multilabel_baselines(table2: pd.DataFrame) -> Claim:
    claim = (
        "SS3M",
        "table2",
        "With 80 or more phenotypes and 25% or more of the labels, SS3M nearly always beats a random forest and "
        "k-nearest neighbours.",
    )
    large = (table2["model"] == PUBLISHED) & (table2["n_phenotypes"] >= 80) & (table2["label_percent"] >= 25)
    wins = _wins(table2[large], table2[table2["model"].isin(["random_forest", "knn"])])
    if wins.empty:
        return Claim(*claim, "The grid has no such cells.")
    found = f"It was ahead in {wins.sum()} of {len(wins)} comparisons. We take {NEARLY_ALL:.0%} as nearly always."
    return Claim(*claim, found, bool(wins.mean() >= NEARLY_ALL))


def regression_is_best(table2: pd.DataFrame) -> Claim:
    claim = "SS3M", "table2", "L1 regression always beats SS3M."
    wins = _wins(table2[table2["model"] == "logistic_l1"], table2[table2["model"] == PUBLISHED])
    if wins.empty:
        return Claim(*claim, "The grid lacks one of the two.")
    found = f"It was ahead in {wins.sum()} of {len(wins)} comparisons. We take {NEARLY_ALL:.0%} as agreeing."
    return Claim(*claim, found, bool(wins.mean() >= NEARLY_ALL))


def experts_prefer_ss3m(agreement: pd.DataFrame | None) -> Claim:
    claim = "SS3M", "review", "Physicians find SS3M's phenotypes more coherent than MC3M's."
    if agreement is None:
        return Claim(*claim, "No expert has rated ours.")
    ss3m, mc3m = agreement.set_index("question").loc["coherence", ["mean_ss3m", "mean_mc3m"]]
    if pd.isna(ss3m + mc3m):
        return Claim(*claim, "The raters did not score the coherence of both.")
    return Claim(*claim, f"Mean coherence was {ss3m:.1f} against {mc3m:.1f}, out of 5.", bool(ss3m > mc3m))


def variational_predicts_as_well(methods: pd.DataFrame) -> Claim:
    claim = "Poster", "pima", "On the Pima data, three variational methods predict about as well as MCMC, in less time."
    baseline, analytic = methods[methods["status"] == "baseline"].iloc[0], methods.loc[list(ANALYTIC)]
    loss, time = baseline["auroc"] - analytic["auroc"].min(), analytic["cpu_seconds"].max() / baseline["cpu_seconds"]
    found = (
        f"Their worst AUROC was {analytic['auroc'].min():.3f} against MCMC's {baseline['auroc']:.3f} "
        f"(we allow {CLOSE_AUROC}), and the slowest took {time:.0%} of MCMC's time."
    )
    return Claim(*claim, found, bool(loss <= CLOSE_AUROC and time < 1))


def shifts_agree(table3: pd.DataFrame, method: str, words: str) -> Claim:
    claim = "Poster", "latent-class", words
    shifts = table3[table3["quantity"] == "shift"].pivot(index="variable", columns="method", values="mean")
    differences = shifts.reindex(columns=[method, "hmc"]).dropna().pipe(lambda both: both[method] / both["hmc"] - 1)
    if differences.empty:
        return Claim(*claim, "No biomarker was fitted by both.")
    worst = differences.abs().max()
    found = (
        f"For the difference between cases and controls in each biomarker, ours was within {worst:.2%} of MCMC's "
        f"(we allow {CLOSE_SHIFT:.0%})."
    )
    return Claim(*claim, found, bool(worst <= CLOSE_SHIFT))


def beats_rules(table3: pd.DataFrame) -> Claim:
    claim = "Poster", "latent-class", "The latent class phenotype improves on rule-based ones."
    if "true_classes" not in set(table3["method"]):
        return Claim(*claim, "No true status was given to score them against.")
    sensitivity, ppv = (
        table3[table3["quantity"] == f"phenotype_{name}"].set_index("method")["mean"] for name in ("sensitivity", "ppv")
    )
    f1 = 2 / (1 / sensitivity + 1 / ppv)
    best_rule = f1[f1.index.str.startswith("rule_")].max()
    if pd.isna(best_rule):
        return Claim(*claim, "No rule could be made from these columns.")
    return Claim(*claim, f"Its F1 was {f1['vb']:.2f}, and the best rule's {best_rule:.2f}.", bool(f1["vb"] > best_rule))


def _wins(ours: pd.DataFrame, theirs: pd.DataFrame) -> pd.Series:
    """For each pair of cells with the same labels, each average and each measure: whether the first is higher."""
    keys = ["label_percent", "average"]
    first, second = (table.melt(keys, ["auroc", "auprc"], "measure").dropna() for table in (ours, theirs))
    pairs = first.merge(second, on=[*keys, "measure"])
    return pairs["value_x"] > pairs["value_y"]
