"""Baselines that get what Phenotyper gets: the conditions' names, and the text encoder if there is one.

Each has `fit(cohort, labels)` and `predict_proba(cohort)`. The labels' columns are the names, and may all be blank.
"""

from itertools import product

import numpy as np
import pandas as pd
from scipy.sparse import csr_matrix, hstack
from scipy.special import expit
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import log_loss
from sklearn.model_selection import StratifiedKFold, cross_val_predict

from phenomix.models import tfidf
from phenomix.models.phenotyper.linking import load_linker, token_weights
from phenomix.records.seeds import match_names

PENALTIES = 1, 10, 100  # scikit-learn's C.
NAME_SCALES = 0.05, 0.2, 0.8  # The SD of a name's features. The larger it is, the less they are penalised.
N_FOLDS = 3


class KeywordRule:
    """How often the record affirms the name, or a word with the same stem. It ranks patients, and uses no label."""

    def fit(self, cohort, labels):
        self.names = list(labels.columns)
        cohort = cohort.learn(self.names)
        self.reader, self.vocabulary = cohort.reader, cohort.vocabulary()
        self.matches = match_names(self.names, cohort, self.vocabulary).matrix
        return self

    def counts(self, cohort):
        return cohort.read(self.reader).matrix(self.vocabulary)

    def predict_proba(self, cohort):
        mentions = (self.counts(cohort) @ self.matches).toarray()
        return pd.DataFrame(mentions / (1 + mentions), cohort.patients, self.names)


class NameRegression:
    """A logistic regression on tf-idf, the keyword rule's count, and the score of the tokens that the encoder links.

    The penalty and the scale of the name's features are those of least cross-validated log loss over all conditions.
    A condition without a case and a control gets the mean of its name's features.
    """

    def __init__(self, encoder=None):
        self.encoder = encoder

    def fit(self, cohort, labels):
        self.rule = KeywordRule().fit(cohort, labels)
        counts = self.rule.counts(cohort)
        self.idf = tfidf.inverse_document_frequency(counts)
        linker = load_linker(self.encoder, self.rule.vocabulary, tfidf.presence(counts).sum(axis=0))
        self.links = token_weights(linker.relevance(self.rule.names)) if linker else self.rule.matches.toarray()
        words, named = self._features(counts)
        self.means, self.sds = named.mean(axis=0), named.std(axis=0) + 1e-9

        labels = labels.reindex(cohort.patients).to_numpy(float)
        problems = {}
        for column, label in enumerate(labels.T):
            known = np.isfinite(label)
            if len(set(label[known])) == 2:
                problems[column] = words[known], self._standardised(named[known], column), label[known]

        def loss(setting):
            return sum(_cross_validated_loss(*problem, *setting) for problem in problems.values())

        # The middle of the grid comes first, so it wins when there are too few cases to cross-validate.
        penalty, self.scale = min([(PENALTIES[1], NAME_SCALES[1]), *product(PENALTIES, NAME_SCALES)], key=loss)
        self.fits = {
            column: _regression(penalty).fit(_design(words, named, self.scale), label)
            for column, (words, named, label) in problems.items()
        }
        return self

    def predict_proba(self, cohort):
        words, named = self._features(self.rule.counts(cohort))
        scores = {}
        for column, name in enumerate(self.rule.names):
            own = self._standardised(named, column)
            if column in self.fits:
                scores[name] = self.fits[column].predict_proba(_design(words, own, self.scale))[:, 1]
            else:
                scores[name] = expit(own.mean(axis=1) - 3)  # A low level, since no case has been seen.
        return pd.DataFrame(scores, cohort.patients)

    def _features(self, counts):
        """tf-idf, and patients by conditions by the name's two features."""
        words = tfidf.tfidf(counts, self.idf)
        return words, np.dstack([np.log1p((counts @ self.rule.matches).toarray()), words @ self.links])

    def _standardised(self, named, column):
        return (named[:, column] - self.means[column]) / self.sds[column]


def _design(words, named, scale):
    design = hstack([words, scale * named], format="csr", dtype=float)
    return csr_matrix((design.data, design.indices.astype(np.int32), design.indptr.astype(np.int32)), design.shape)


def _regression(penalty):
    return LogisticRegression(C=penalty, solver="liblinear", intercept_scaling=10, random_state=0)


def _cross_validated_loss(words, named, label, penalty, scale):
    if min(label.sum(), (1 - label).sum()) < N_FOLDS:
        return 0
    folds = StratifiedKFold(N_FOLDS, shuffle=True, random_state=0)
    design = _design(words, named, scale)
    held_out = cross_val_predict(_regression(penalty), design, label, cv=folds, method="predict_proba")
    return log_loss(label, held_out, normalize=False)
