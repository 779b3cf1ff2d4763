import numpy as np
import pandas as pd
import pytest

from phenomix import InputError
from phenomix.records.labels import draw_split, labels_digest, read_label_files, read_labels, read_seeds, read_split

EXPECTED = pd.DataFrame({"Asthma": [1, np.nan], "Shock": [0.0, 1]}, pd.Index(["10", "7"], name="patient_id"))


def test_every_form_gives_the_same_labels(write):
    forms = [
        write(
            "wide.csv", "patient_id,Asthma,Shock,Reviewer,Asthma notes,Review date\n7,,TRUE,1,unsure,\n10,yes,No,1,,\n"
        ),
        write("long.csv", "patient_id,condition,label\n7,Shock,1\n10,Asthma,1\n10,Shock,0\n7,Asthma,\n"),
        pd.DataFrame({"Asthma": pd.array([None, True]), "Shock": [1, 0]}, index=[7, 10]),
        EXPECTED.reset_index(),
        [EXPECTED[:1], write("round2.csv", "patient_id,SHOCK\n7,1\n10,0\n")],
    ]
    for form in forms:
        pd.testing.assert_frame_equal(read_labels(form), EXPECTED)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("patient_id,a\n007,1\n\n007,1\n", "l.csv, row 4: duplicate of the patient_id in row 2"),
        ("patient_id,condition,label\n007,a,1\n007,A,0\n", "l.csv, row 3: duplicate"),
        ("patient_id,a\n7,1\n", "l.csv, row 2: .*leading zeros"),
        ("patient_id,a\n007,1\n999,0\n", "l.csv, row 3: the patient is not in the events"),
        ("patient_id,a\n007,positive\n", "l.csv, row 2: 'a' must be 1/0"),
        ("patient_id,a\n,1\n", "l.csv, row 2: the patient_id is blank"),
        ("patient_id\n007\n", "no conditions"),
    ],
)
def test_bad_labels_give_the_row_and_no_id(write, content, message):
    with pytest.raises(InputError, match=message) as error:
        read_labels(write("l.csv", content), ["007"])
    assert "007" not in str(error.value) and "999" not in str(error.value)


def test_two_sheets_must_agree(write):
    sheets = [write("one.csv", "patient_id,a\n1,0\n2,1\n"), write("two.csv", "patient_id,A\n2,0\n")]
    with pytest.raises(InputError, match=r"two.csv, row 2: .* conflicts with one.csv, row 3"):
        read_labels(sheets)


def test_the_digest_sees_known_cells_only():
    padded = EXPECTED.iloc[::-1, ::-1].reindex(["7", "10", "3"]).assign(Gout=np.nan)
    assert labels_digest(padded) == labels_digest(EXPECTED)
    assert len({labels_digest(labels) for labels in (EXPECTED, 1 - EXPECTED, EXPECTED.fillna(0), EXPECTED[:1])}) == 4


def test_splits(write):
    ids = list(map(str, range(100)))
    split = draw_split(ids)
    assert split.value_counts().to_dict() == {"train": 60, "validation": 20, "test": 20}
    assert split.equals(draw_split(ids[::-1])) and not split.equals(draw_split(ids, seed=1))
    assert read_split(write("s.csv", "patient_id,split\n2,Tuning\n1,TRAIN\n")).tolist() == ["train", "validation"]
    with pytest.raises(InputError, match="row 2: the split must be"):
        read_split(write("s.csv", "patient_id,split\n1,other\n"))


def test_an_empty_split_is_refused(write):
    with pytest.raises(InputError, match=r"s.csv has no patients"):
        read_split(write("s.csv", "patient_id,split\n"))


def test_seeds_are_spelled_like_events(write):
    seeds = read_seeds(
        write("s.csv", "Condition;Token;Source\nAsthma;Peak  Flow;LABS\nAsthma;wheeze;\nasthma;Wheeze;\n")
    )
    assert seeds.fillna("any").values.tolist() == [["Asthma", "peak flow", "labs"], ["Asthma", "wheeze", "any"]]


def test_a_column_of_labels_counts_whatever_its_name_and_the_rest_are_named(write):
    header = "patient_id,Post-dates pregnancy,Past due date,Late onset asthma,Reviewer ID,Gout notes,Gout onset\n"
    rows = "a,1,yes,,1,tophi,2020-01-01\nb,0,no,,1,no,\nc,Unsure,?,,1,see scan,\n"
    [file] = read_label_files(write("l.csv", header + rows))
    assert file.summary().splitlines() == [
        "l.csv:",
        "  Post-dates pregnancy: 1 cases, 1 controls, 1 unsure",
        "  Past due date: 1 cases, 1 controls, 1 unsure",
        "  Late onset asthma: no answers",
        "  Skipped, as no condition: Reviewer ID, Gout notes, Gout onset",
    ]
    assert file.labels.loc["c"].isna().all()


@pytest.mark.parametrize(
    "content",
    ["Past due date\na,1\nb,0\nc,probably", "Post-dates pregnancy\nc,pos\na,pos\nb,neg\nd,neg"],
)
def test_a_slip_in_such_a_column_is_refused_as_in_any_other(write, content):
    with pytest.raises(InputError, match="must be 1/0"):
        read_labels(write("l.csv", f"patient_id,{content}\n"))


@pytest.mark.parametrize(
    "export",
    [
        "patient_id,dx___gout,chart_review_complete\na,1,2\nb,0,2\nc,0,0\n",
        "patient_id,dx___gout,chart_review_complete\na,1,1\nb,0,1\nc,1,0\n",
        "patient_id,gout,chart_review_complete\na,1,1\nb,0,1\nc,0,0\n",
        "patient_id,dx___gout\na,1\nb,0\nc,\n",
        "Record ID,Patient ID,Dx (choice=Gout),Complete?\n"
        "1,a,Checked,Complete\n2,b,Unchecked,Unverified\n3,c,Unchecked,Incomplete\n",
        "record_id,redcap_repeat_instrument,redcap_repeat_instance,patient_id,ids_complete,dx___gout,dx_complete\n"
        "1,,,a,0,,\n1,dx,1,,,1,2\n2,,,b,2,,\n2,dx,1,,,0,2\n2,dx,2,,,0,0\n3,,,c,2,,\n",
    ],
)
def test_a_redcap_form_that_was_not_filled_in_is_unknown(write, export):
    labels = read_labels(write("l.csv", export))
    assert labels.shape[1] == 1 and labels.iloc[:, 0].fillna(-1).to_dict() == {"a": 1, "b": 0, "c": -1}


@pytest.mark.parametrize(
    ("export", "message"),
    [
        ("patient_id,dx___gout\na,1\nb,0\n", "row 3: 'dx___gout' is a REDCap checkbox"),
        ("patient_id,dx___gout,dx_complete\na,1,0\nb,0,0\n", "Incomplete in every row"),
        ("patient_id,redcap_event_name,gout,dx_complete\na,one,1,2\na,two,0,2\n", "row 3: 'gout' differs"),
    ],
)
def test_a_redcap_export_that_leaves_doubt_is_refused(write, export, message):
    with pytest.raises(InputError, match=message):
        read_labels(write("l.csv", export))


def test_a_condition_may_end_in_complete(write):
    assert list(read_labels(write("l.csv", "patient_id,heart_block_complete\na,1\nb,0\n"))) == ["heart_block_complete"]
