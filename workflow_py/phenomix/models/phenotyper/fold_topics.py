"""Topic proportions that owe nothing to a fold's labels.

A phenotype absorbs its own cases' tokens, so their proportions under the fitted SS3M are no test of it: on shuffled
labels they give an AUROC of 0.9. The folds therefore share one brief fit of SS3M that sees no label, and in each fold a
labelled phenotype is what sets the other folds' cases apart. On the validation patients of four real cohorts, this
gave the accuracy of fitting SS3M again for every fold.
"""

from dataclasses import replace

import numpy as np

from phenomix import _kernel
from phenomix.models.topics.anchors import anchor_distributions
from phenomix.models.topics.bags import Bags
from phenomix.models.topics.blocked import START_ANCHOR
from phenomix.models.topics.guidance import Guidance
from phenomix.models.topics.model import ITERATIONS
from phenomix.models.topics.ss3m import SS3M

# Passes over a record. Short records score no better with more than the fewest. Long ones settle slowly, and with too
# few passes the stack undervalues a condition's own phenotype. Chosen on validation patients.
FEWEST_PASSES, TOKENS_A_PASS = 3, 80


class FoldTopics:
    """`blind` was fitted to `bags` under `guidance` without any of its labels."""

    def __init__(self, blind: SS3M, bags: Bags, guidance: Guidance) -> None:
        self.blind, self.bags, self.guidance = blind, bags, guidance
        self.n_passes = int(np.clip(bags.lengths.mean() // TOKENS_A_PASS, FEWEST_PASSES, ITERATIONS))

    def __call__(self, held_out: np.ndarray) -> np.ndarray:
        """Patients by phenotypes, given a mask of the patients whose labels are held out."""
        guidance, phi = without_labels_of(self.guidance, held_out), self.blind.phi_[0].copy()
        if (guided := guidance.guided).any():
            anchors = anchor_distributions(self.bags, guidance.case_weights(self.bags.counts)[:, guided])
            phenotypes = self.blind.names_.get_indexer(guidance.labels.columns[guided])
            phi[:, phenotypes] = START_ANCHOR * anchors + (1 - START_ANCHOR) * self.bags.background
        prior = self.blind.share_prior_[0]
        counts = _kernel.expected_counts(self.bags.records, phi, prior, self.n_passes, 1)
        counts += prior.astype(np.float32)
        counts /= counts.sum(axis=1, keepdims=True)
        return counts


def without_labels_of(guidance: Guidance, patients: np.ndarray) -> Guidance:
    labels = guidance.labels.copy()
    labels.iloc[patients] = np.nan
    return replace(guidance, labels=labels)
