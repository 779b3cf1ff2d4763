import numpy as np
import pandas as pd
import pytest

from phenomix import Cohort
from phenomix.records.ccs import ccs_map
from phenomix.records.conditions import CONDITIONS
from phenomix.records.labels import read_labels
from phenomix.simulate.hospital import simulate_hospital
from phenomix.simulate.hospital_patients import Medicine
from phenomix.sources.prepare import prepare
from phenomix.study.ss3m.published import published_table3


@pytest.fixture(scope="module")
def prepared(tmp_path_factory):
    folder = tmp_path_factory.mktemp("hospital")
    simulate_hospital(folder / "raw", 1500, seed=1, tokens_per_patient=120)
    prepare(folder / "raw", "mimic3", folder / "data", paper=True, threads=1)
    return folder / "data"


def test_the_reader_finds_the_adults_and_the_papers_prevalences(prepared):
    labels = read_labels(prepared / "labels.csv")
    expected = published_table3().groupby("condition")["train_prevalence"].first()
    assert labels.shape == (1500, 40)
    assert ((labels.mean() - expected) / np.sqrt(expected * (1 - expected) / 1500)).abs().max(skipna=False) < 4
    assert (prepared / "SIMULATED.txt").exists()


def test_conditions_go_together_and_lengthen_the_record(prepared):
    labels, cohort = read_labels(prepared / "labels.csv"), Cohort.from_events(prepared / "events.parquet")
    lengths = pd.Series(sum(counts.sum(axis=1) for counts in cohort.counts.values()), cohort.patients)
    assert set(cohort.counts) == {"notes", "labs", "medications"}
    assert lengths.mean() == pytest.approx(120, rel=0.1)
    assert lengths.corr(labels.sum(axis=1)) > 0.3
    assert labels["Shock"].corr(labels["Septicemia (except in labor)"]) > 0.08


def test_each_code_belongs_to_its_own_condition_and_to_no_other():
    groups = [{ccs_map("icd9")[code] for code in codes} for codes in Medicine().codes]
    assert groups[:40] == [{ccs} for ccs in CONDITIONS.values()]
    assert not set().union(*groups[40:]) & set(CONDITIONS.values())


def test_the_vocabulary_can_pass_ten_thousand_words():
    _, words = Medicine().admit(1000, 3000, np.random.default_rng(0)).mentions["words"]
    assert len(np.unique(words)) > 10_000


def test_a_seed_fixes_the_tables(tmp_path):
    notes = []
    for run, seed in enumerate((0, 0, 1)):
        simulate_hospital(tmp_path / str(run), 60, seed)
        notes.append((tmp_path / str(run) / "NOTEEVENTS.csv").read_bytes())
    assert notes[0] == notes[1] != notes[2]
