import pandas as pd
import pytest

from phenomix import InputError
from phenomix.sources import features, tables

HEART_FAILURE = "Congestive heart failure, nonhypertensive"
NOTES = ["SUBJECT_ID", "HADM_ID", "CHARTDATE", "CHARTTIME", "CATEGORY", "ISERROR", "TEXT"]
# Patient 1's first admission has the higher id; 2 is over 89; 3 is a day short of 18, and 4 is just 18.
MIMIC3 = {
    "PATIENTS": "SUBJECT_ID,DOB\n1,2050-01-01\n2,1800-01-01 00:00:00\n3,2082-01-02\n4,2082-01-01\n5,2050-01-01\n",
    "ADMISSIONS": "SUBJECT_ID,HADM_ID,ADMITTIME,DISCHTIME\n1,10,2101-01-01 08:00:00,2101-01-05 12:00:00\n"
    + "".join(f"{i},{i}9,2100-01-01 08:00:00,2100-01-05 12:00:00\n" for i in (1, 2, 3, 4)),
    "D_LABITEMS": "ITEMID,LABEL,FLUID\n1,Glucose,Blood\n2,Glucose,Urine\n",
    "LABEVENTS": "SUBJECT_ID,HADM_ID,ITEMID,CHARTTIME,VALUENUM,FLAG\n"
    "1,19,1,2100-01-01 09:00:00,90,\n1,19,1,2100-01-02 09:00:00,300,abnormal\n1,19,1,2100-01-03 09:00:00,40,abnormal\n"
    "1,19.0,2,2100-01-04 09:00:00,,\n1,,1,2099-06-01 09:00:00,90,\n1,10,1,2101-01-02 09:00:00,90,\n"
    "2,29,7,2100-01-01 09:00:00,,\n3,39,1,2100-01-01 09:00:00,90,\n4,49,1,2100-01-01 09:00:00,900,\n",
    "PRESCRIPTIONS": "SUBJECT_ID,HADM_ID,STARTDATE,DRUG_TYPE,DRUG\n"
    "1,19,2100-01-01 00:00:00,MAIN,HEPARIN\n1,19,2100-01-02 00:00:00,BASE,Heparin \n1,19,,MAIN,\n",
    "DIAGNOSES_ICD": "SUBJECT_ID,HADM_ID,ICD9_CODE\n1,19,4280\n1,19,042\n1,10,5849\n2,29,0042\n2,29,\n4,49,XYZ\n",
}
TRAIN = pd.DataFrame({"patient_id": ["1", "2", "4"], "split": ["train", "train", "test"]})


@pytest.fixture
def mimic3(write, tmp_path):
    for name, content in MIMIC3.items():
        write(f"in/{name}.csv", content)
    return tmp_path / "in"


def test_the_demo_gives_its_known_counts_in_any_spelling_order_and_threads(data, run):
    one = run("mimic3", data / "mimic3_demo", "one")
    two = run("mimic3", data / "mimic3_demo_quoted", "two", threads=2)
    counts = one.events.groupby("source")["count"].sum().to_dict()
    assert counts == {"diagnoses": 1_287, "labs": 51_416, "medications": 7_974}
    assert one.labels.shape == (99, 40)
    assert one.labels.sum().nlargest(4).tolist() == [39, 37, 36, 32]
    assert one.labels[HEART_FAILURE].sum() == 36
    for name in ("events.parquet", "labels.csv", "split.csv", "lab_limits.csv", "coverage.csv"):
        assert (one.folder / name).read_bytes() == (two.folder / name).read_bytes()


def test_adults_on_their_first_admission(mimic3, run, caplog):
    out = run("mimic3", paper=True)
    assert list(out.labels.index) == list(out.split.index) == ["1", "2", "4"]
    assert out.tokens("1", "labs") == {"glucose (blood)": 3, "glucose (urine)": 1}
    assert out.tokens("1", "medications") == {"heparin": 2}
    assert out.tokens("2", "labs") == {"item 7": 1}
    assert out.labels.stack()[lambda labels: labels == 1].index.tolist() == [("1", HEART_FAILURE)]
    assert out.labels.isna().mean(axis=1).tolist() == [0, 0, 1]  # XYZ is no code.
    assert set(out.events["source"]) == {"labs", "medications"}
    steps = [("patients", "under 18"), ("patients", "no admission"), ("LABEVENTS", "in no admission")]
    assert [out.dropped[step] for step in steps] == [1, 1, 1]
    assert out.coverage.loc["diagnoses", "unmapped_share"] == 0.25
    assert "no notes" in caplog.text


def test_an_abnormal_lab_is_high_or_low_by_the_training_patients(mimic3, run, write):
    write("in/LABEVENTS.csv", MIMIC3["LABEVENTS"] + "4,49,1,,900,\n" * 5)
    flags = run("mimic3", split=TRAIN).tokens("1", "labs")
    assert flags == {f"glucose (blood) {flag}": 1 for flag in ("low", "normal", "high")} | {"glucose (urine)": 1}


def test_labs_without_a_column_of_flags_are_not_all_normal(mimic3, run, write):
    write("in/LABEVENTS.csv", [["SUBJECT_ID", "HADM_ID", "ITEMID", "VALUENUM"], *([1, 19, 1, i] for i in range(20))])
    assert run("mimic3", split=TRAIN).tokens("1", "labs")["glucose (blood) high"] == 2


@pytest.mark.parametrize("null", ["NULL", "\\N", "NA"])
def test_an_export_with_other_blanks_dates_and_decimals(mimic3, run, write, null):
    index = pd.DataFrame({"patient_id": ["1", "2", "4"], "index_date": "2100-01-02 12:00"})
    labs = MIMIC3["LABEVENTS"].replace(",90,", ",90.5,") + "1,19,1,2100-01-13 09:00:00,1,\n1,19,1,,1,\n"
    table = pd.read_csv(write("in/LABEVENTS.csv", labs), parse_dates=["CHARTTIME"])
    clean = run("mimic3", index_dates=index, split=TRAIN)
    style = {"sep": ";", "decimal": ",", "date_format": "%d.%m.%Y %H:%M", "na_rep": null}
    table.convert_dtypes().to_csv(mimic3 / "LABEVENTS.csv", index=False, **style)
    other = run("mimic3", index_dates=index, split=TRAIN)
    assert clean.events.equals(other.events) and clean.dropped == other.dropped
    assert other.tokens("1", "labs") == {"glucose (blood) high": 1, "glucose (blood) normal": 2}


def test_notes(mimic3, run, write, monkeypatch):
    monkeypatch.setattr(tables, "CHUNK_BYTES", 1)
    rows = [
        [1, 19, "2100-01-02", "2100-01-02 10:00:00", "Physician ", "", 'The "edema",\n[**Name 1**] ' * 21],
        [1, 19, "2100-01-05", "", "Discharge summary", "", "no rash. " * 21 + "misspelt " * 20],
        [2, 29, "2100-01-02", "", "General", "", "edema"],
        [1, 19, "2100-01-02", "", "Physician ", 1, "wrong " * 30],
        [1, 19, "2100-01-02", "", "Nursing", "", "nursing " * 30],
        [1, "", "2100-01-02", "", "General", "", "outpatient " * 30],
        [4, 49, "2100-01-02", "", "General", "", "misspelt unseen " * 30],
    ]
    write("in/NOTEEVENTS.csv.gz", [NOTES, *rows])
    out = run("mimic3", split=TRAIN, negation=False)
    assert [out.tokens(patient, "notes") for patient in "124"] == [{"edema": 21, "rash": 21}, {"edema": 1}, {}]
    assert "no_rash" in run("mimic3", split=TRAIN).tokens("1", "notes")
    monkeypatch.setattr(features, "N_WORDS", 1)  # Every training patient has edema, so its tf-idf is 0.
    assert run("mimic3", split=TRAIN, paper=True).tokens("1", "notes") == {"rash": 21}


def test_new_patients_get_the_words_and_limits_of_an_earlier_run(mimic3, run, write):
    write(
        "in/NOTEEVENTS.csv",
        [NOTES, [1, 19, "", "", "General", "", "edema " * 21], [4, 49, "", "", "General", "", "edema rash"]],
    )
    write("in/LABEVENTS.csv", MIMIC3["LABEVENTS"] + "4,49,1,,200,abnormal\n")
    earlier = run("mimic3", split=TRAIN, labels=pd.DataFrame({"x": [1]}, ["1"]), sources=["notes", "labs", "diagnoses"])
    alone = run("mimic3", output="new", split=TRAIN[2:], like=earlier.folder)
    assert alone.tokens("4", "notes") == {"edema": 1}
    assert (
        alone.tokens("4", "labs")
        == earlier.tokens("4", "labs")
        == {"glucose (blood) high": 1, "glucose (blood) normal": 1}
    )
    assert run("mimic3", output="all", like=earlier.folder).events.equals(earlier.events)
    with pytest.raises(InputError, match="holds the earlier run"):
        run("mimic3", like=earlier.folder)


@pytest.mark.parametrize(
    ("index", "window", "labs", "drugs", "notes", "diagnoses", "label"),
    [
        ("2100-01-02", None, 3, 2, 0, 0, 1),  # The whole day, and a lab from before any admission.
        ("2100-01-02", 30, 2, 2, 0, 0, 1),
        ("2100-01-02 09:00", 30, 2, 1, 0, 0, 1),  # A drug with only a date may have come later that day.
        ("2100-01-05 13:00", 30, 4, 2, 0, 1, 1),
        ("2100-01-05", 30, 4, 2, 21, 1, 1),
        ("2099-12-01", None, 1, 0, 0, 0, 0),
        ("2101-02-01", 100, 1, 0, 0, 1, 0),
    ],
)
def test_an_index_date_keeps_later_events_out(mimic3, run, write, index, window, labs, drugs, notes, diagnoses, label):
    write("in/NOTEEVENTS.csv", [NOTES, [1, 19, "2100-01-05", "", "Discharge summary", "", "edema " * 21]])
    dates = write("dates.csv", f"patient_id,index_date\n1,{index}\n2,2100-02-01\n")
    sources = ["labs", "medications", "notes", "diagnoses"]
    out = run("mimic3", index_dates=dates, window=window, sources=sources, ccs=[108], split=TRAIN)
    assert [sum(out.features("1", source).values()) for source in sources] == [labs, drugs, notes, diagnoses]
    assert out.labels.loc["1"].tolist() == [label]
    assert "4" not in out.labels.index


def test_index_dates_need_dated_events(mimic3, run, write):
    write("in/PRESCRIPTIONS.csv", "SUBJECT_ID,HADM_ID,DRUG\n1,19,Heparin\n")
    with pytest.raises(InputError, match="PRESCRIPTIONS has no dates"):
        run("mimic3", index_dates=pd.DataFrame({"patient_id": ["1"], "index_date": "2100-01-02"}))


def test_code_lists_label_and_leave_the_features(mimic3, run, write):
    lists = write("lists.csv", "condition,code,source\nHIV,042,\nHeart failure,428.x,\nThinned,heparin,medications\n")
    out = run("mimic3", code_lists=lists, sources=["labs", "medications", "diagnoses"])
    assert out.answers == {"HIV": "10?", "Heart failure": "10?", "Thinned": "100"}
    assert out.features("1", "diagnoses") == out.features("1", "medications") == {}
    assert out.tokens("1", "medications") == {"heparin": 2}
    assert out.tokens("2", "diagnoses") == {"shigella boydii": 1}


@pytest.mark.parametrize(
    ("code", "message"),
    [("42,", "leading zeros"), ("38.9,", "leading zeros"), ("428-429,", "one code a row"), ("428,PheKB", "the source")],
)
def test_a_damaged_code_list(mimic3, run, write, code, message):
    with pytest.raises(InputError, match=f"lists.csv, row 2: .*{message}"):
        run("mimic3", code_lists=write("lists.csv", f"condition,code,source\nA,{code}\n"))


@pytest.mark.parametrize(
    ("table", "content", "message"),
    [
        ("LABEVENTS", None, "has no table LABEVENTS"),
        ("LABEVENTS", "", "LABEVENTS.csv is empty"),
        ("LABEVENTS", "SUBJECT_ID,HADM_ID\n1,19\n", "LABEVENTS.csv has no column 'ITEMID'"),
        ("LABEVENTS", MIMIC3["LABEVENTS"][:-9], "LABEVENTS.csv, row 10"),
        ("LABEVENTS", "SUBJECT_ID,HADM_ID,ITEMID\n001,19,1\n", "No row of LABEVENTS has an id"),
        ("DIAGNOSES_ICD", MIMIC3["DIAGNOSES_ICD"][:-2], "DIAGNOSES_ICD.csv, row 7: .* cut off"),
        ("DIAGNOSES_ICD", "SUBJECT_ID,HADM_ID,ICD9_CODE\n1,19,4280\n2,29,389\n", "lost their leading zeros"),
        ("LABEVENTS", MIMIC3["LABEVENTS"] + "1,19,1,,<5,\n", "LABEVENTS.csv, row 11: 'valuenum' holds text"),
        ("NOTEEVENTS", ",".join(NOTES) + '\n1,19,,,General,,"Seen\n', "NOTEEVENTS.csv, row 2: a quote is never closed"),
        ("PATIENTS", MIMIC3["PATIENTS"] + "1,2050-01-01\n", "PATIENTS.csv, row 7: duplicate"),
        ("PATIENTS", MIMIC3["PATIENTS"] + "6,soon\n", "PATIENTS.csv, row 7: 'DOB' is not a date"),
    ],
    ids=lambda value: str(value)[-20:],
)
def test_a_broken_extract_is_named_and_leaves_nothing(mimic3, run, write, tmp_path, table, content, message):
    (mimic3 / f"{table}.csv").unlink() if content is None else write(f"in/{table}.csv", content)
    with pytest.raises(InputError, match=message):
        run("mimic3")
    assert list(tmp_path.iterdir()) == [mimic3]


@pytest.fixture
def mimic4(write):
    write("in/hosp/patients.csv", "subject_id,anchor_age,anchor_year\n1,17,2099\n2,91,2100\n3,18,2101\n")
    stays = "".join(f"{i},{i}9,2100-01-01 08:00:00,2100-01-05 12:00:00\n" for i in (1, 2, 3))
    write("in/hosp/admissions.csv.gz", "subject_id,hadm_id,admittime,dischtime\n" + stays)
    write("in/hosp/d_labitems.csv", "itemid,label,fluid\n1,Sodium,Blood\n2, ,Urine\n")
    labs = "1,19,1,150,135,145,\n1,19,1,130,135,145,\n1,19,1,135,135,145,\n2,29,2,1,,,\n3,39,1,,,,\n"
    write("in/hosp/labevents.csv", "subject_id,hadm_id,itemid,valuenum,ref_range_lower,ref_range_upper,flag\n" + labs)
    write("in/hosp/prescriptions.csv", "subject_id,hadm_id,drug\n")
    codes = "1,19,E8809  ,9\n2,29,E8809  ,10\n2,29,I509   ,10\n"
    write("in/hosp/diagnoses_icd.csv", "subject_id,hadm_id,icd_code,icd_version\n" + codes)
    for name, word in {"discharge": "edema", "radiology": "effusion"}.items():
        write(f"in/note/{name}.csv.gz", [["subject_id", "hadm_id", "text"], [1, 19, f"Name: ___\n{word} " * 21]])


def test_mimic4(mimic4, run):
    out = run("mimic4", split=TRAIN[:2], ccs=["2603", "congestive heart failure; nonhypertensive"])
    assert out.labels.to_dict("list") == {"E Codes: Fall": [1, 0], HEART_FAILURE: [0, 1]}
    assert out.tokens("1", "labs") == {f"sodium (blood) {flag}": 1 for flag in ("high", "low", "normal")}
    assert out.tokens("2", "labs") == {"item 2": 1}
    assert out.tokens("1", "notes") == {"name": 42, "edema": 21, "effusion": 21}
    assert out.dropped["patients", "under 18"] == 1


def test_a_listed_code_of_both_versions_needs_its_system(mimic4, run):
    lists = pd.DataFrame({"condition": ["a", "b", "c"], "code": ["E880.9", "E88.09", "E8809"]})
    with pytest.raises(InputError, match="row 3: the code is in both"):
        run("mimic4", code_lists=lists)
    out = run("mimic4", code_lists=lists.assign(system=[None, None, "ICD-10-CM"]))
    assert out.labels.to_dict("list") == {"a": [1, 0], "b": [0, 1], "c": [0, 1]}


def test_the_mimic4_demo_agrees_with_pandas(data, run):
    out = run("mimic4", data / "mimic4_demo")
    stays, labs, codes = (
        pd.read_csv(data / f"mimic4_demo/hosp/{name}.csv.gz") for name in ("admissions", "labevents", "diagnoses_icd")
    )
    first = stays.sort_values("admittime").drop_duplicates("subject_id")["hadm_id"]
    assert out.coverage.loc["labs", "events"] == labs["hadm_id"].isin(first).sum()
    cases = codes[codes["hadm_id"].isin(first) & codes["icd_code"].str.match("584|586|N17|N19")]["subject_id"]
    assert set(out.labels.index[out.labels["Acute and unspecified renal failure"] == 1]) == set(cases.astype(str))


def test_a_result_that_is_not_back_at_the_index_date_stays_out(mimic4, run, write):
    header = "subject_id,hadm_id,itemid,charttime,storetime,value,valuenum,ref_range_lower,ref_range_upper,flag\n"
    rows = ["09:30,>145,145,135,145,", "09:30,NEG,,,,", "13:00,120,120,135,145,abnormal"]
    write("in/hosp/labevents.csv", header + "".join(f"1,19,1,2100-01-01 09:00,2100-01-01 {row}\n" for row in rows))
    index = pd.DataFrame({"patient_id": ["1"], "index_date": "2100-01-01 10:00"})
    out = run("mimic4", index_dates=index, sources=["labs"])
    assert out.tokens("1", "labs") == {"sodium (blood) high": 1, "sodium (blood) negative": 1}
    assert out.dropped["labevents", "not yet available at the index date"] == 1


def test_diagnoses_stay_when_they_make_labels_and_date_from_the_discharge(mimic3, run):
    out = run("mimic3")
    event = out.events.query("code == '428.0'").iloc[0]
    assert (event["time"], event["system"], event["defines"]) == (
        pd.Timestamp("2100-01-05 12:00"),
        "icd9",
        HEART_FAILURE,
    )
    assert (out.folder / "patients.csv").read_text().split()[1:] == ["1,,2050-01-01,50", "2,,,90", "4,,2082-01-01,18"]
    assert "diagnoses" not in set(run("mimic3", labels=pd.DataFrame({"x": [1]}, ["1"])).events["source"])


def test_codes_cut_to_their_category_have_not_lost_zeros(mimic3, run, write):
    write("in/DIAGNOSES_ICD.csv", "SUBJECT_ID,HADM_ID,ICD9_CODE\n1,19,428\n2,29,401\n4,49,410\n")
    assert run("mimic3", ccs=[108]).answers == {HEART_FAILURE: "100"}
