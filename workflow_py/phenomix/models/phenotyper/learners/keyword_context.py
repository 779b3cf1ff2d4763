"""The rest of the record: the tokens that go with the keywords, weighted in the two ways of `anchors`."""

from scipy.sparse import csc_array

from phenomix.models.phenotyper.anchors import Anchor, context_weights, regression_weights
from phenomix.models.phenotyper.classifier import Scores
from phenomix.models.phenotyper.learners import keyword_count
from phenomix.models.phenotyper.learners.base import Prior, Task

PRIOR = Prior(0.05, 0.7, 0.7)
SUPERVISED = False
CONTEXT, REGRESSION = "keyword context", "keyword regression"


def fit(task: Task) -> Scores:
    if not task.keywords.any():
        return {}
    anchor = anchor_of(task)
    (context,), (regression,) = context_weights(task, anchor), regression_weights(task, anchor)
    return {CONTEXT: task.standardised("tfidf", context), REGRESSION: task.standardised("damped", regression)}


def anchor_of(task: Task) -> Anchor:
    """The keywords, with the weights that `keyword_count` gave them."""
    score = task.fitted(keyword_count)[keyword_count.COUNT]
    return Anchor.of(task, csc_array(score.weights / keyword_count.SCALES[keyword_count.COUNT]))
