import shutil

import numpy as np
import pandas as pd
import pytest

from phenomix import Cohort, Phenotyper
from phenomix.models import checkpoint

RNG = np.random.default_rng(0)
IDS = pd.Index([f"patient{number:03}" for number in range(120)], name="patient_id")
TRUTH = pd.DataFrame(RNG.random((120, 3)) < 0.3, IDS, ["gout", "asthma", "sepsis"]).astype(float)
WORDS = ["visit", "today", "stable", "daughter", "morning", "letter"]
ROWS = [(patient, word) for patient in IDS for word in RNG.choice(WORDS, 8)]
ROWS += [
    (patient, name) for name in TRUTH for patient in IDS for _ in range(RNG.poisson(0.1 + 2 * TRUTH[name][patient]))
]
EVENTS = pd.DataFrame(ROWS, columns=["patient_id", "token"]).assign(source="notes")
EVENTS["time"] = pd.Timestamp("2020") + pd.to_timedelta(30 * RNG.integers(8, size=len(EVENTS)), "D")
COHORT = Cohort.from_events(EVENTS)


def fit(folder, cohort=COHORT, labels=TRUTH.iloc[:50, :2], strike=(), **settings):
    """The bytes of a model that has labelled conditions, a named one, and onsets."""
    model = Phenotyper(5, 4, **{"encoder": "none", "n_jobs": 1} | settings)
    model.fit(cohort, labels, checkpoint=folder, conditions="sepsis", strike=strike, keep_checkpoint=True)
    model.save(path := folder.with_suffix(".model"))
    assert len(model.onsets_) == 3
    return path.read_bytes()


@pytest.fixture
def steps(monkeypatch):
    """The name of each step as it is computed."""
    names, add = [], checkpoint._Files.add

    def logged(self, name, *rest, **more):
        names.append(name)
        add(self, name, *rest, **more)

    monkeypatch.setattr(checkpoint._Files, "add", logged)
    return names


@pytest.fixture(scope="module")
def broken(tmp_path_factory):
    """A model, and its folder as a kill would leave it after every 20th step, with the steps to come."""
    folder, names, copies, add = tmp_path_factory.mktemp("fit") / "whole", [], [], checkpoint._Files.add

    def copying(self, name, result, now=False):
        names.append(name)
        add(self, name, result, now=len(names) % 20 == 0)
        if len(names) % 20 == 0:
            copies.append((shutil.copytree(folder, folder.with_name(f"after{len(names)}")), len(names)))

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(checkpoint._Files, "add", copying)
        patch.setattr(checkpoint._Files, "due", lambda self: False)
        model = fit(folder)
    return model, [(copy, names[done:]) for copy, done in copies]


def test_a_fit_killed_at_any_stage_repeats_no_saved_step_and_gives_the_same_bits(broken, steps, tmp_path, monkeypatch):
    monkeypatch.setattr(checkpoint._Files, "due", lambda self: False)
    model, kills = broken
    assert len(kills) >= 5
    for folder, remaining in kills:
        steps.clear()
        assert fit(shutil.copytree(folder, tmp_path / folder.name), n_jobs=2) == model
        assert sorted(steps) == sorted(remaining)


def test_a_checkpoint_holds_no_id_or_word(broken):
    stored = b"".join(path.read_bytes() for folder, _ in broken[1] for path in folder.iterdir())
    assert b"ridge" in stored  # Nothing is compressed, so a word would show.
    assert not [word for word in ("patient0", *WORDS, *TRUTH) if word.encode() in stored]


@pytest.mark.parametrize(
    "change",
    [
        {"cohort": Cohort.from_events(EVENTS[1:])},
        {"labels": TRUTH.iloc[:51, :2]},
        {"strike": {"gout": "today"}},
        {"prevalence": 0.2},
        {"sampling": "case-control"},
    ],
    ids=lambda change: next(iter(change)),
)
def test_another_fits_steps_are_not_used(change, broken, tmp_path, caplog):
    caplog.set_level("INFO")
    fit(shutil.copytree(broken[1][-1][0], tmp_path / "folder"), **change)
    assert "Resuming" not in caplog.text


def test_other_dates_give_other_onsets(tmp_path, monkeypatch):
    monkeypatch.setattr(checkpoint._Files, "due", lambda self: True)
    fit(tmp_path / "folder")
    reversed_dates = Cohort.from_events(EVENTS.assign(time=EVENTS["time"].to_numpy()[::-1]))
    monkeypatch.undo()
    assert fit(tmp_path / "folder", reversed_dates) == fit(tmp_path / "fresh", reversed_dates)


def test_the_encoders_work_is_kept(encoder, tmp_path, monkeypatch):
    monkeypatch.setattr(checkpoint._Files, "due", lambda self: True)
    model = fit(tmp_path / "folder", encoder=encoder)
    monkeypatch.setattr("phenomix.text.encoder.Encoder.embed", lambda *_: 1 / 0)
    assert fit(tmp_path / "folder", encoder=encoder) == model


def test_a_finished_step_replaces_the_steps_within_it(tmp_path, monkeypatch):
    monkeypatch.setattr(checkpoint._Files, "due", lambda self: True)
    saved = checkpoint.Checkpoint(tmp_path)
    assert saved.step("outer", lambda: sum(saved.within("outer").step(n, lambda: 1) for n in range(3))) == 3
    assert len(list(tmp_path.iterdir())) == 1
    assert checkpoint.Checkpoint(tmp_path).step("outer", lambda: 1 / 0) == 3
