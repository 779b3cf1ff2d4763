import signal
import threading

import pandas as pd
import pytest
from click.testing import CliRunner

from phenomix import Cohort, InputError
from phenomix.cli.main import main
from phenomix.records.database import connect
from phenomix.sources.scan import Scan


@pytest.fixture
def folder(write):
    rows = "".join(f"{i:03},Notes,Fever fever\n" for i in range(9))
    write("in/Events.CSV", f"patient_id,source,text\n{rows}009,notes,\n")
    return write("in/labels.csv", "Patient ID;Flu\n001;yes\n002;no\n").parent


def test_an_events_folder_is_checked_summed_and_split(folder, run):
    out = run("events")
    assert out.tokens("000", "notes") == {"fever": 2}
    assert list(Cohort.from_events(out.folder / "events.parquet").patients) == list(out.split.index)
    assert out.split.value_counts().tolist() == [6, 2, 2]
    assert out.labels["Flu"].dropna().to_dict() == {"001": 1, "002": 0}
    again = run("events", "out", "again", seed=5)
    assert again.events.equals(out.events) and again.split.equals(out.split)


def test_a_split_must_cover_the_events(folder, run, write):
    write("in/split.csv", "patient_id,split\n001,train\n")
    with pytest.raises(InputError, match=r"split.csv lacks 9 patients"):
        run("events")


def test_simulated_records_stay_marked_and_real_ones_never_are(folder, run, write, caplog):
    marker = write("in/SIMULATED.txt", "Simulated.")
    assert (run("events").folder / marker.name).read_text() == "Simulated."
    assert "simulated" in caplog.text
    marker.unlink()
    assert not (run("events").folder / marker.name).exists()


def test_inputs_and_changed_outputs_are_never_replaced(folder, run):
    with pytest.raises(InputError, match="is the folder being read"):
        run("events", output="in")
    labels = run("events").folder / "labels.csv"
    with pytest.raises(InputError, match="is an input"):
        run("events", labels=labels)
    run("events", seed=1)
    labels.write_text(filled := labels.read_text().replace("003,", "003,1"))
    with pytest.raises(InputError, match="is not as `prepare` wrote it"):
        run("events")
    assert labels.read_text() == filled


def test_the_command_prints_and_saves_its_account(folder, tmp_path):
    command = ["prepare", str(folder), "-o", str(tmp_path / "out"), "--format"]
    result = CliRunner().invoke(main, [*command, "events"])
    assert result.exit_code == 0 and "patient_share" in result.output
    assert "events.parquet, with 10 patients" in result.output and "with 1 condition." in result.output
    assert pd.read_csv(tmp_path / "out/coverage.csv").loc[0, "patient_share"] == 0.9
    for arguments, message in {
        ("mimic3",): "no table PATIENTS",
        ("omop",): "no patients",
        ("meds",): "no events",
        ("events", "--window", "3"): "--window is for",
    }.items():
        result = CliRunner().invoke(main, [*command, *arguments])
        assert result.exit_code == 1 and message in result.output


def test_an_events_folder_keeps_times_and_codes_under_any_path(run, write):
    write("in/events.csv", "patient_id,source,token,time,code,system\n" + "1,dx,gout,2020-01-01,M10,icd10\n" * 2)
    write("in/labels.csv", "patient_id,Flu\n1,1\n")
    (row,) = run("events", output="source=epic").events.to_numpy().tolist()
    assert row == ["1", "dx", "gout", 2, pd.Timestamp("2020-01-01"), "M10", "icd10"]


def test_a_patient_without_words_stays_and_counts_that_overflow_are_refused(run, write):
    write("in/labels.csv", "patient_id,gout\nb,1\n")
    events = "patient_id,source,token,text,count\nb,notes,,...,\na,labs,urate,,2000000000\na,labs,zinc,,0\n"
    folder = write("in/events.csv", events).parent
    out = run("events", folder)
    assert out.events.groupby("patient_id")["count"].sum().to_dict() == {"a": 2_000_000_000, "b": 0}
    assert "zinc" not in set(out.events["token"])
    write("in/events.csv", f"{events}a,labs,urate,,2000000000\n")
    with pytest.raises(InputError, match="add up to over"):
        run("events", folder)


def test_notes_of_one_time_keep_their_order_however_the_query_returns_them(run, write, monkeypatch):
    def reversed_query(scan, feed, query=Scan._query):
        sql, steps = query(scan, feed)
        return f"{sql} ORDER BY _row DESC", steps

    monkeypatch.setattr(Scan, "_query", reversed_query)
    folder = write("in/note.csv", "person_id,note_text\n1,seen first\n1,admitted next\n").parent
    write("in/drug_exposure.csv", "person_id,drug_concept_id\n1,5\n")
    assert run("omop", folder).cohort().notes_of("1")["text"].tolist() == ["seen first", "admitted next"]


def test_ctrl_c_in_a_query_is_an_interrupt(tmp_path):
    with pytest.raises(KeyboardInterrupt), connect(tmp_path, 1) as db:
        threading.Timer(0.3, signal.raise_signal, [signal.SIGINT]).start()
        db.sql("SELECT sum(hash(i)) FROM range(10_000_000_000) t(i)").fetchall()
