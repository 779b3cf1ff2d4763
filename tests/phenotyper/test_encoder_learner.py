import numpy as np
import pandas as pd
import pytest
from scipy.sparse import csr_array
from sklearn.metrics import roc_auc_score

from phenomix import Cohort, Phenotyper
from phenomix.models.phenotyper.features import Corpus
from phenomix.models.phenotyper.learners import encoder as from_name
from phenomix.models.phenotyper.learners import encoder_prior
from phenomix.models.phenotyper.learners.base import Examples, Task
from phenomix.models.phenotyper.linking import load_linker

# A local code means nothing to the encoder, so only the cohort can tell that it goes with asthma.
SIGNS = {"asthma": ["wheezing", "albuterol", "inhaler", "4711", "no_wheezing"], "gout": ["allopurinol", "toe"]}
OTHERS = ["visit", "today", "plan", "room", "stable", "daughter", "morning", "letter", "skin", "eye", "ear", "diet"]
OTHERS += [str(code) for code in range(100)]
TOKENS = pd.Index([*SIGNS["asthma"], *SIGNS["gout"], *OTHERS])
RNG = np.random.default_rng(0)
TRUTH = pd.DataFrame(RNG.random((1000, 2)) < 0.1, columns=list(SIGNS))


@pytest.fixture(scope="module")
def fit(encoder):
    rates = [0.02 + 0.5 * TRUTH[name] for name, signs in SIGNS.items() for _ in signs]
    rates = np.column_stack([*rates, np.full((len(TRUTH), len(OTHERS)), 0.05)])
    vocabulary = pd.DataFrame({"source": "notes", "token": TOKENS, "rare": False})
    corpus = Corpus(csr_array((RNG.random(rates.shape) < rates).astype(np.int32)), vocabulary, 0)
    linker = load_linker(encoder, vocabulary, corpus.document_frequency)

    def fit(names, struck=(), learner=from_name, examples=None):
        nothing = np.zeros((len(TOKENS), len(names)), np.float32)
        struck = np.tile(TOKENS.isin(struck)[:, None], len(names))
        score = Task(corpus, names, nothing, nothing, struck, linker, examples or Examples.none(len(names))).score(
            learner
        )
        return pd.DataFrame(csr_array(score.weights).toarray(), TOKENS, names), pd.DataFrame(
            score(corpus), columns=names
        )

    return fit


def test_a_name_that_no_record_spells_finds_its_cases(fit):
    _, scores = fit(list(SIGNS))
    assert roc_auc_score(TRUTH["asthma"], scores["asthma"]) > 0.92
    assert roc_auc_score(TRUTH["gout"], scores["gout"]) > 0.8


def test_the_cohort_teaches_a_token_that_the_encoder_does_not_know(fit):
    weights = fit(["asthma"])[0]["asthma"]
    assert weights["4711"] > 3 * weights[OTHERS].abs().max()


def test_negated_and_struck_tokens_never_count(fit):
    weights = fit(["asthma"], struck=["inhaler"])[0]["asthma"]
    assert weights["no_wheezing"] == weights["inhaler"] == 0 < weights["wheezing"]


def test_a_condition_does_not_depend_on_the_others_and_a_bare_code_scores_nothing(fit):
    together = fit(["gout", "250.2", "asthma"])[1]
    np.testing.assert_allclose(together["asthma"], fit(["asthma"])[1]["asthma"], atol=1e-4)
    assert (together["250.2"] == 0).all()


def test_a_few_labels_go_further_under_the_right_name_and_overrule_a_wrong_one(fit):
    def auroc(name, n_labels):
        outcomes = TRUTH[["asthma"]].to_numpy(np.float32)[:n_labels]
        examples = Examples(np.arange(n_labels), outcomes, np.ones_like(outcomes))
        scores = fit([name], learner=encoder_prior, examples=examples)[1][name]
        return roc_auc_score(TRUTH["asthma"][300:], scores[300:])

    assert auroc("asthma", 20) > auroc("gout", 20) + 0.02
    assert auroc("gout", 300) > 0.9


def test_a_disease_that_nobody_has_is_rare_and_unsure(encoder, data, caplog):
    cohort = Cohort.from_events(data / "cohorts" / "eicu" / "events.parquet")
    model = Phenotyper(4, 2, encoder=encoder, n_jobs=1).fit(cohort, conditions=["narcolepsy", "pneumonia"])
    assert (
        model.prevalence_["basis"].tolist() == ["weak name", "name"] and "close to the name 'narcolepsy'" in caplog.text
    )
    assert model.prevalence_.loc["narcolepsy", "prevalence"] < 0.02 < model.prevalence_.loc["pneumonia", "prevalence"]
