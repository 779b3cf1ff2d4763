import pytest
from models.themes import simulate

from phenomix import MC3M, SS3M, Cohort
from phenomix.models import checkpoint

EVENTS, TRUTH = simulate(100)
COHORT = Cohort.from_events(EVENTS)


@pytest.fixture
def writes(monkeypatch):
    """Saves after every sweep, and breaks the fit off once the list of saves is as long as its first item says."""
    log, write = [None], checkpoint.Checkpoint.write

    def breaking(self, arrays):
        write(self, arrays)
        log.append(arrays["n_sweeps"])
        if len(log) - 1 == log[0]:
            raise KeyboardInterrupt

    monkeypatch.setattr(checkpoint.Checkpoint, "due", lambda self: self._files is not None)
    monkeypatch.setattr(checkpoint.Checkpoint, "write", breaking)
    return log


def saved(model, folder):
    model.save(folder / "model")
    return (folder / "model").read_bytes()


def with_sparse_step(_, *settings, **named):
    return SS3M(600, *settings, **named)


def break_off(model, folder, writes, after):
    writes[0] = after
    with pytest.raises(KeyboardInterrupt):
        model.fit(COHORT, TRUTH[:30], checkpoint=folder)


@pytest.mark.parametrize("make", [SS3M, SS3M.published, MC3M, with_sparse_step])
@pytest.mark.parametrize("after", [2, 4, 7, 10, 13, 20])
def test_a_broken_fit_resumes_bit_for_bit(make, after, writes, tmp_path):
    folder = tmp_path / "checkpoint"
    break_off(make(5, 10, n_chains=2, n_jobs=1), folder, writes, after)
    resumed = make(5, 10, n_chains=2, n_jobs=2).fit(COHORT, TRUTH[:30], checkpoint=folder)
    assert writes[1:] == [*range(1, 11)] * 2  # No sweep ran twice.
    assert saved(resumed, tmp_path) == saved(make(5, 10, n_chains=2).fit(COHORT, TRUTH[:30]), tmp_path)
    assert not folder.exists()


@pytest.mark.parametrize("change", ["events", "labels", "setting", "seed", "damage"])
def test_another_fits_checkpoint_is_not_used(change, writes, tmp_path):
    folder = tmp_path / "checkpoint"
    break_off(SS3M(5, 10), folder, writes, 4)
    cohort = Cohort.from_events(EVENTS[1:]) if change == "events" else COHORT
    labels = TRUTH[: 31 if change == "labels" else 30]
    model = SS3M(5, 10, **{"setting": {"anchor": 0.2}, "seed": {"random_state": 1}}.get(change, {}))
    if change == "damage":
        (file,) = folder.iterdir()
        file.write_bytes(file.read_bytes()[:-100])
    model.fit(cohort, labels, checkpoint=folder)
    assert writes[5:] == [*range(1, 11)]
    assert not folder.exists()


def test_a_fit_outlives_another_that_clears_their_folder(tmp_path, monkeypatch):
    monkeypatch.setattr(checkpoint._Files, "due", lambda self: True)
    saved = checkpoint.Checkpoint(tmp_path / "shared")

    def outer():
        saved.within("outer").step("inner", lambda: 1)
        checkpoint.remove_checkpoints(tmp_path / "shared")
        return 2

    assert saved.step("outer", outer) == 2


def test_other_files_in_the_folder_stay(writes, tmp_path):
    (tmp_path / "mine.npz").touch()
    SS3M(3, 2).fit(COHORT, checkpoint=tmp_path)
    assert [path.name for path in tmp_path.iterdir()] == ["mine.npz"]
