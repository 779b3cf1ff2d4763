import numpy as np
from models.themes import simulate

from phenomix import SS3M, Cohort
from phenomix.models.phenotyper.fold_topics import FoldTopics
from phenomix.models.topics.guidance import Guidance


def test_the_topics_of_long_records_are_as_settled_as_the_models_own():
    cohort = Cohort.from_events(simulate(100)[0].assign(count=100))
    blind = SS3M(8, 5).fit(cohort)
    bags, guidance = blind.bags(cohort), Guidance.read(cohort, blind.vocabulary_, None, None)
    found = FoldTopics(blind, bags, guidance)(np.zeros(len(cohort), bool))
    assert np.abs(found - blind.topic_proportions(bags)).max() < 0.01
