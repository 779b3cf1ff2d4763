import numpy as np
import pandas as pd
import pytest
from scipy.special import gammaln

from phenomix import InputError, LatentClassModel
from phenomix.models.latent_class import selection

INFORMATIVE = {f"code{k}" for k in range(6)}


def test_noise_and_near_copies_are_left_out(cohorts):
    table = cohorts.candidates(0, n_copies=3)
    model = LatentClassModel(indicators=list(table), select=True).fit(table)
    assert set(model.selected_) == INFORMATIVE
    verdicts = model.selection_.set_index("variable")
    assert verdicts.loc["copy1", ["role", "repeats"]].tolist() == ["redundant", "code1"]
    assert (verdicts.filter(like="noise", axis=0)["role"] == "noise").all()
    assert model.predict_proba(table[model.selected_]).equals(model.predict_proba(table))


def test_one_of_two_exact_copies_is_kept_and_two_copies_of_noise_make_no_class(cohorts):
    table = cohorts.candidates(1, n_columns=10).eval("twin = code0").eval("echo = noise0").assign(constant=0)
    verdicts = LatentClassModel(indicators=list(table)).select_columns(table)
    chosen = set(verdicts.query("role == 'informative'")["variable"])
    assert chosen in (INFORMATIVE, INFORMATIVE - {"code0"} | {"twin"})


def test_noise_alone_is_refused():
    table = pd.DataFrame(np.random.default_rng(0).random((3000, 8)) < 0.2, columns=list("abcdefgh"))
    with pytest.raises(InputError, match=r"one class fits as well|cannot identify"):
        LatentClassModel(indicators=list(table), select=True).fit(table)


def test_the_probabilities_match_the_sum_over_every_structure(monkeypatch):
    """With every status known, two columns have three forests and four sets of roles."""
    rng = np.random.default_rng(3)
    case = rng.random(80) < 0.4
    a = rng.random(80) < 0.3 + 0.25 * case
    table = pd.DataFrame({"a": a, "b": rng.random(80) < 0.3 + 0.25 * a, "case": case})

    def marginal(child, given):
        counts = pd.crosstab([np.zeros(80), *(table[name] for name in given)], table[child]).to_numpy()
        return np.exp(gammaln(counts + 1).sum() - gammaln(counts.sum(axis=1) + 2).sum())

    exact, linked = np.zeros((2, 2)), selection.LINKED
    for of_a, of_b, prior in (([], [], 1 - linked), (["b"], [], linked), ([], ["a"], linked)):
        for i, j in np.ndindex(2, 2):
            exact[i, j] += (
                prior * (1 + (i == j)) * marginal("a", of_a + ["case"] * i) * marginal("b", of_b + ["case"] * j)
            )
    monkeypatch.setattr(selection, "N_SWEEPS", 2000)
    found = LatentClassModel(indicators=["a", "b"], known="case").select_columns(table)["probability"]
    # A conditional probability has an SD under 0.3, and at least half the sweeps are effective.
    assert found.tolist() == pytest.approx(
        [exact[1].sum() / exact.sum(), exact[:, 1].sum() / exact.sum()], abs=4 * 0.3 / 1000**0.5
    )
