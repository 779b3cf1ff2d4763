import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner

from phenomix import Cohort, InputError, Phenotyper, load
from phenomix.cli.main import main
from phenomix.models.phenotyper.onset.changepoint import Gaps
from phenomix.models.phenotyper.onset.estimation import enriched_tokens, fit_change_point
from phenomix.models.phenotyper.onset.sampling import samples
from phenomix.models.phenotyper.onset.visits import EARLIER, FIRST_VISIT, NEVER, RECENT, RECENT_VISITS, Visits, as_days
from phenomix.simulate.onset import CODE, CONDITION, SCENARIOS, simulate_onsets

EVENTS, TRUTH = simulate_onsets(SCENARIOS["stray and late codes"], 800)
COHORT = Cohort.from_events(EVENTS)
ONSETS = TRUTH["onset"].dropna()


@pytest.fixture(scope="module")
def model():
    return Phenotyper(n_sweeps=10, encoder="none", n_jobs=1).fit(COHORT, TRUTH[[CONDITION]][:150])


@pytest.fixture(scope="module")
def table(model):
    return model.predict_onset(COHORT).set_index("patient_id")


def days_off(estimates, truth):
    return (estimates - truth).dt.days.abs().mean()


def coverage(table, truth):
    return truth.between(table["lower"][truth.index], table["upper"][truth.index]).mean()


def first_codes(events):
    return events[events["token"] == CODE].groupby("patient_id")["time"].min()


def test_onsets_halve_the_first_codes_error_and_the_intervals_cover(table):
    first = first_codes(EVENTS).reindex(ONSETS.index).dropna()
    assert list(table) == ["condition", "probability", "onset", "lower", "upper"] and len(table) == 800
    assert days_off(table["onset"], ONSETS[first.index]) < days_off(first, ONSETS) / 2
    assert coverage(table, ONSETS) > 0.88
    assert (table["lower"] <= table["onset"]).all() and (table["onset"] <= table["upper"]).all()
    assert (table["onset"] <= EVENTS.groupby("patient_id")["time"].max()).all()


@pytest.mark.parametrize("name", SCENARIOS)
def test_each_kind_of_record_is_dated_when_the_cases_are_known(name):
    events, truth = simulate_onsets(SCENARIOS[name], 1500, seed=1)
    cohort = Cohort.from_events(events)
    ((_, sample),) = samples(cohort, cohort.vocabulary(), truth[[CONDITION]].astype(float), {})
    onset, lower, upper = fit_change_point(sample, enriched_tokens(sample)).predict(sample.cases).T
    true, first = (
        as_days(dates.reindex(sample.cases.patients).to_numpy()) for dates in (truth["onset"], first_codes(events))
    )
    coded = ~np.isnan(first)
    most = 1.02 if name.startswith("clean") else 0.65 if name in ("acute", "few visits") else 0.5
    assert np.abs(onset - true)[coded].mean() <= most * np.abs(first - true)[coded].mean() + 1
    assert ((lower <= true) & (true <= upper)).mean() > 0.89


def test_the_likelihood_is_the_product_over_visits_and_markers(model):
    onset, visits = model.onsets_[CONDITION], Visits.of(COHORT.select(ONSETS.index[:3]), model.vocabulary_)
    gaps = Gaps.of(visits, onset.typical_gap)
    joint = onset.joint(visits, gaps, visits.outcomes(onset.markers))
    found = joint.in_gap / onset.prior(visits, gaps).in_gap / (joint.unseen / gaps.edge)[visits.patient]
    record = visits.tokens[visits.patient == 2][:, onset.markers].toarray()

    def likelihood(change):
        product = 1.0
        for (visit, marker), present in np.ndenumerate(record):
            past = record[:visit, marker]
            history = RECENT if past[-RECENT_VISITS:].any() else EARLIER if past.any() else NEVER
            rate = onset.rates[np.sign(visit - change) + 1, marker, history if visit else FIRST_VISIT]
            product *= (rate if present else 1 - rate) ** onset.powers[marker]
        return product

    expected = [likelihood(change) / likelihood(len(record)) for change in range(len(record))]
    assert found[visits.patient == 2] == pytest.approx(expected)


def test_a_stored_model_dates_one_patient_as_it_does_in_company(model, table, tmp_path):
    model.save(tmp_path / "model")
    for patient in ONSETS.index[:3]:
        alone = load(tmp_path / "model").predict_onset(COHORT.select([patient])).set_index("patient_id")
        pd.testing.assert_frame_equal(alone, table.loc[[patient]])


def test_without_dates_nothing_is_invented(model):
    undated = EVENTS.assign(time=EVENTS["time"].mask(EVENTS["patient_id"] == "000000"))
    assert model.predict_onset(Cohort.from_events(undated))["onset"].isna().tolist() == [True] + [False] * 799
    with pytest.raises(InputError, match="no dates"):
        model.predict_onset(Cohort.from_events(EVENTS.drop(columns="time")))


def test_a_model_fitted_without_dates_learns_from_the_cohort_that_it_dates(model, table, monkeypatch):
    monkeypatch.setattr(model, "onsets_", {})
    pd.testing.assert_frame_equal(model.predict_onset(COHORT).set_index("patient_id"), table)
    with pytest.raises(InputError, match="whole cohort's events"):
        model.predict_onset(COHORT.select(ONSETS.index[:5]))


def test_reviewers_dates_correct_what_the_record_cannot_show(model, table):
    symptoms = ONSETS - pd.Timedelta(days=600)
    given, others = symptoms[:40], symptoms[40:]
    improved = model.predict_onset(COHORT, dates=given.reset_index())
    accuracy, improved = improved.attrs["accuracy"][CONDITION], improved.set_index("patient_id")
    assert days_off(improved["onset"], others) < days_off(table["onset"], others) / 2
    assert coverage(improved, others) > 0.85
    assert accuracy["n_dates"] == 40 and accuracy["mean_error"] == pytest.approx(
        days_off(improved["onset"], others), rel=0.5
    )
    assert (improved.loc[given.index, ["onset", "lower", "upper"]].eq(given, axis=0)).all(axis=None)


def test_reviewers_dates_find_a_sign_that_controls_have_too(model):
    """Everybody has the scan once, and the cases have it at their onset."""
    times = ONSETS.reindex(TRUTH.index).fillna(EVENTS.groupby("patient_id")["time"].median().dt.floor("D"))
    scans = times.rename("time").reset_index().assign(source="labs", token="scan")
    cohort = Cohort.from_events(pd.concat([EVENTS, scans]))
    fitted = Phenotyper(**model.get_params()).fit(cohort, TRUTH[[CONDITION]][:150])
    improved = fitted.predict_onset(cohort, dates=ONSETS[:30].reset_index()).set_index("patient_id")
    assert days_off(improved["onset"], ONSETS[30:]) < 20


@pytest.mark.parametrize(
    ("columns", "message"),
    [
        ({"when": ["2015-01-01"] * 2}, "has no dates"),
        ({"onset": ["2015-01-01", "2016-01-01"]}, "two different onsets"),
        ({"onset": ["2015-01-01"] * 2, "condition": "gout"}, "none of the model's conditions"),
    ],
)
def test_unclear_dates_are_refused(model, columns, message):
    with pytest.raises(InputError, match=message):
        model.predict_onset(COHORT, dates=pd.DataFrame({"patient_id": "000001", **columns}))


def test_a_history_uses_nothing_from_after_each_date(model):
    patients = ONSETS.index[:2]
    visit_days = EVENTS.loc[EVENTS["patient_id"] == patients[0], "time"].sample(4, random_state=0)
    dates = [*visit_days, pd.Timestamp("2000-01-01"), pd.Timestamp("2030-01-01")]
    asked = pd.MultiIndex.from_product([dates, patients], names=["date", "patient_id"]).to_frame(index=False)
    afternoons = EVENTS.assign(time=EVENTS["time"] + pd.Timedelta(hours=15))
    cohort = Cohort.from_events(afternoons).select(patients)
    undated = pd.DataFrame({"patient_id": patients, "source": "diagnoses", "token": CODE})
    history = model.predict_history(Cohort.from_events(pd.concat([afternoons, undated])), asked)
    expected = np.concatenate([model.predict_proba(cohort.window(end=date))[CONDITION] for date in dates])
    assert history[CONDITION].to_numpy() == pytest.approx(expected)
    assert history["patient_id"].tolist() == asked["patient_id"].tolist()


def test_the_commands(model, table, tmp_path, monkeypatch):
    def run(line):
        result = CliRunner().invoke(main, line.split())
        assert result.exit_code == 0, result.output
        return pd.read_csv(line.split()[-1], dtype={"patient_id": str}, index_col="patient_id")

    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("phenomix.models.source_check.BATCH", 300)
    model.save("model")
    EVENTS.to_parquet("events.parquet")
    ONSETS[:12].dt.strftime("%d %b %Y").rename("Onset date").to_csv("reviewed.csv")
    ONSETS[:2].rename("date").to_csv("dates.csv")
    likely = run("onset model events.parquet --above 0.5 -o onsets.csv")
    assert likely["onset"].tolist() == table.query("probability > 0.5")["onset"].dt.strftime("%Y-%m-%d").tolist()
    reviewed = run("onset model events.parquet --dates reviewed.csv -o onsets.csv")
    assert (pd.to_datetime(reviewed["onset"])[ONSETS.index[:12]] == ONSETS[:12]).all()
    assert list(run("history model events.parquet dates.csv -o history.csv")) == ["date", CONDITION]


def test_conditions_share_the_patients_that_they_learn_from(monkeypatch):
    """Or the visits of nearly the whole cohort would be in memory at once."""
    for limit in ("MAX_CASES", "MAX_CONTROLS"):
        monkeypatch.setattr(f"phenomix.models.phenotyper.onset.sampling.{limit}", 20)
    events = pd.DataFrame({"patient_id": range(1000), "source": "labs", "token": "sodium", "time": "2020-01-01"})
    cohort = Cohort.from_events(events)
    probabilities = pd.DataFrame(np.random.default_rng(0).random((1000, 30)), cohort.patients)
    drawn = [sample for _, sample in samples(cohort, cohort.vocabulary(), probabilities, {})]
    assert all(len(sample.cases) == len(sample.controls) == 20 and sample.probability.min() > 0.4 for sample in drawn)
    assert len({patient for sample in drawn for visits in sample[::2] for patient in visits.patients}) < 200
