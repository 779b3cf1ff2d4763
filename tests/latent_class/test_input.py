import numpy as np
import pandas as pd
import pytest
from sklearn.base import clone

from phenomix import InputError, LatentClassModel
from phenomix.models.latent_class.columns import covariate
from phenomix.simulate.latent_class import OPTUM_COLUMNS


def in_row_5(column, value):
    return lambda table: table.assign(**{column: table[column].astype(object).mask(table.index == 3, value)})


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (in_row_5("hba1c", "<low"), r"t\.csv, row 5: 'hba1c' holds text"),
        (in_row_5("hba1c", "high"), "row 5: 'hba1c' holds text"),
        (in_row_5("age", "teen"), "row 5: 'age' holds text"),
        (in_row_5("insulin", 2), "row 5: 'insulin' must be 1/0"),
        (lambda table: table.assign(insulin=0), "'insulin' is constant.*Leave it out"),
        (lambda table: table.assign(insulin=table["insulin"].replace(0, np.nan)), "if a blank means no"),
        (lambda table: table.assign(glucose=np.nan), "'glucose' is blank for every patient"),
        (lambda table: table.assign(glucose=table["insulin"]), "give it as an indicator"),
        (lambda table: table.assign(age=[f"name{i}" for i in table.index]), "'age' is text"),
        (lambda table: table.assign(patient_id=table.index // 2), r"row \d"),
        (lambda table: table.drop(columns="age"), "age"),
        (lambda table: table[:0], "no rows"),
    ],
)
def test_a_bad_table_gets_its_cause_and_remedy(table, tmp_path, change, message):
    change(table[:1000]).to_csv(tmp_path / "t.csv", index=False)
    with pytest.raises(InputError, match=message):
        LatentClassModel(**OPTUM_COLUMNS).fit(tmp_path / "t.csv")


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"biomarkers": [], "covariates": [], "indicators": ["insulin", "metformin"]}, "cannot identify.*priors on 2"),
        ({"biomarkers": [], "indicators": []}, "at least one"),
        ({"covariates": ["Glucose"]}, "named twice"),
        ({"covariates": {"codes": ["age"]}}, "cannot enter 'codes'"),
        ({"method": "advi"}, "no method"),
        ({"n_draws": 5}, "n_draws"),
        ({"preset": "hubbard", "biomarkers": ["hba1c", "glucose"]}, "glucose in mg/dL and then"),
        ({"priors": ["sensitivity is high"]}, "Cannot read the prior"),
        ({"priors": ["shift[sugar] > 1"]}, r"names nothing.*shift\[glucose\]"),
        ({"priors": ["shift ~ beta(1, 2)"]}, "Use normal or uniform"),
        ({"priors": ["sensitivity > 80"]}, "between 0 and 1"),
        ({"priors": ["sensitivity ~ beta(0, 2)"]}, "not positive"),
        ({"priors": ["shift > 5", "shift < 4"]}, "no possible value"),
        ({"priors": ["case_sd ~ lognormal(0, 1)"], "method": "cavi"}, "no closed form"),
    ],
)
def test_a_bad_setting_gets_its_cause_and_remedy(table, settings, message):
    with pytest.raises(InputError, match=message):
        LatentClassModel(**OPTUM_COLUMNS | settings).fit(table[:1000])


@pytest.mark.parametrize("weights", [[1, 2], np.full(4000, 0.5), np.full(4000, -1), np.zeros(4000)])
def test_weights_must_count_patients(table, weights):
    with pytest.raises(InputError, match="weight"):
        LatentClassModel(**OPTUM_COLUMNS).fit(table, sample_weight=weights)


def test_a_spreadsheet_export_gives_the_same_fit(table, fitted, tmp_path):
    typed = table.assign(insulin=table["insulin"].map({0: " No", 1: "YES "}), metformin=table["metformin"] == 1)
    text = typed.rename(columns=str.upper).to_csv(sep=";", decimal=",", index=False, na_rep="NA")
    (tmp_path / "t.csv").write_text(f"Diabetes extract\n\n{text}\n\n", encoding="utf-8-sig")
    pd.testing.assert_frame_equal(clone(fitted).fit(tmp_path / "t.csv").summary_, fitted.summary_)


def test_scoring_other_units_is_refused_but_one_very_ill_patient_is_not(table, fitted):
    for name, unit in {"hba1c": 7, "glucose": 1 / 18, "age": 12}.items():
        with pytest.raises(InputError, match=f"'{name}'.*units"):
            fitted.predict_proba(table.assign(**{name: table[name] * unit}))
    assert fitted.predict_proba(table[:1].assign(hba1c=19.0)).item() > 0.99


def test_categories_match_however_typed_but_other_words_are_refused(table):
    def with_sex(*words):
        return table.assign(sex=np.resize(words, len(table)))

    model = LatentClassModel(**OPTUM_COLUMNS | {"covariates": ["sex"]}, method="mle").fit(with_sex("female", "male"))
    typed = with_sex(" Female.", "\N{FULLWIDTH LATIN CAPITAL LETTER M}ALE")
    assert model.predict_proba(typed).equals(model.predict_proba(with_sex("female", "male")))
    with pytest.raises(InputError, match="Spell them as female, male"):
        model.predict_proba(with_sex("w", "m"))


@pytest.mark.parametrize("spelling", ["({})", "{}-", "{} mg"])
def test_measurements_in_an_odd_spelling_are_not_taken_for_categories(spelling):
    cells = pd.DataFrame({"dose": [spelling.format(n / 7) if n % 3 else str(n) for n in range(90)]})
    with pytest.raises(InputError, match="dose"):
        covariate(cells, "dose", None)
    assert covariate(pd.DataFrame({"age": ["18-44", "45-64", "65+"] * 30}), "age", None).dtype == "category"
