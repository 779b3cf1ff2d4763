from functools import cache

import pytest

from phenomix import Cohort


@pytest.fixture
def run(run):
    """With `features`, the tokens that a model may see, and `answers`, each condition's labels as in "10?"."""

    def prepare(*arguments, **choices):
        out = run(*arguments, **choices)
        out.cohort = cache(lambda: Cohort.from_events(out.folder / "events.parquet"))

        def tokens(patient, source=None):
            rows = out.events[out.events["patient_id"] == patient]
            rows = rows if source is None else rows[rows["source"] == source]
            return rows.groupby("token")["count"].sum().to_dict()

        def features(patient, source=None):
            visible = {token for tokens in out.cohort().tokens.values() for token in tokens}
            return {token: count for token, count in tokens(patient, source).items() if token in visible}

        out.tokens, out.features = tokens, features
        columns = {} if out.labels is None else out.labels
        out.answers = {name: "".join({0: "0", 1: "1"}.get(label, "?") for label in columns[name]) for name in columns}
        return out

    return prepare
