"""OMOP in a live database: a real PostgreSQL, and SQLite."""

import sqlite3
from contextlib import closing
from urllib.parse import quote

import pandas as pd
import pytest
import sqlalchemy as sa
from click.testing import CliRunner
from sources import formats, postgres

from phenomix import InputError, prepare
from phenomix.cli.main import main
from phenomix.sources import sql
from phenomix.sources.connection import read_only
from phenomix.sources.tables import find, raw_table

OUTPUTS = ["events.parquet", "labels.csv", "split.csv", "patients.csv", "attrition.csv", "coverage.csv"]


@pytest.fixture(scope="module")
def files(tmp_path_factory):
    folder = tmp_path_factory.mktemp("omop")
    formats.write_files(formats.simulate(40, seed=0), "omop", folder / "in")
    prepare(folder / "in", "omop", folder / "out", ccs=[108], threads=1)
    return folder


@pytest.fixture(scope="module")
def server(files):
    if not postgres.programs():
        pytest.skip("PostgreSQL is not installed")
    with postgres.server() as server:
        server.load("Cdm", [path for path in (files / "in").iterdir() if path.stem != "concept"])
        server.load("vocab", [files / "in/concept.csv"])
        yield server


@pytest.fixture
def password(monkeypatch):
    monkeypatch.setenv("PHENOMIX_DB_PASSWORD", postgres.PASSWORD)


@pytest.fixture(params=["postgresql", "postgresql without COPY", "sqlite"])
def database(request, files, tmp_path, password, monkeypatch):
    """A URL and its schemas."""
    if request.param == "sqlite":
        return formats.write_sqlite(files / "in", tmp_path / "c d#m.db"), {}
    if request.param != "postgresql":
        monkeypatch.setattr(sql, "_copied", sql._fetched)
    return request.getfixturevalue("server").url(), {"schema": "cdm", "vocabulary_schema": "vocab"}


def command(*arguments):
    return CliRunner().invoke(main, ["prepare", *map(str, arguments), "--format", "omop", "--threads", "1"])


def test_a_database_gives_the_same_bytes_as_its_files(database, files, tmp_path):
    url, schemas = database
    prepare(url, "omop", tmp_path / "out", ccs=[108], threads=1, **schemas)
    for name in OUTPUTS:
        assert (tmp_path / "out" / name).read_bytes() == (files / "out" / name).read_bytes(), name


def test_only_the_listed_patients_are_asked_for(database, files, tmp_path, monkeypatch):
    monkeypatch.setattr(sql, "LONGEST_LIST", {"postgresql": 2, "sqlite": 2})
    url, schemas = database
    wanted = pd.read_csv(files / "out/labels.csv", dtype=str)[:5]
    prepared = prepare(url, "omop", tmp_path / "out", ccs=[108], threads=1, patients=wanted[["patient_id"]], **schemas)
    pd.testing.assert_frame_equal(pd.read_csv(tmp_path / "out/labels.csv", dtype=str), wanted)
    labs = pd.read_csv(files / "in/measurement.csv", dtype=str)["person_id"].isin(wanted["patient_id"]).sum()
    assert prepared.attrition.set_index(["table", "step"]).loc[("measurement", "read"), "left"] == labs


def test_the_database_itself_refuses_a_write(database):
    url, schemas = database
    with (
        sql.open_database(url.replace("reader@", "admin@"), **schemas) as opened,
        read_only(opened.inspector.engine) as connection,
        pytest.raises(sa.exc.DBAPIError, match=r"read.?only"),
    ):
        connection.exec_driver_sql("CREATE TABLE written (a int)")


def test_views_odd_types_and_values_that_look_like_sql(server, password):
    with server.connect() as connection:
        connection.execute("""
            CREATE SCHEMA odd; ALTER ROLE reader SET DateStyle = German; ALTER ROLE reader SET TimeZone = 'Etc/GMT+5';
            CREATE VIEW odd."NOTE" AS SELECT -4406053801395356975::numeric(38, 10) "PERSON_ID", kind,
                timestamptz '2020-02-01 23:30-05' AS time FROM unnest(ARRAY['50% o''k\\\\', 'b']) kind""")
    with sql.open_database(server.url(), "odd") as opened:
        among = ("kind", ["50% o'k\\\\", "') OR true --"])
        table = raw_table(find(opened, "note"), ["person_id", "kind", "time"], among=among)
    assert table.values.tolist() == [["-4406053801395356975", among[1][0], "2020-02-01 23:30:00"]]


def test_every_table_is_read_as_it_stood_at_the_start(server, password):
    with server.connect() as connection:
        connection.execute("CREATE SCHEMA busy; CREATE TABLE busy.person AS SELECT 1 person_id")
        with sql.open_database(server.url(), "busy") as opened:
            connection.execute("INSERT INTO busy.person VALUES (2)")
            assert len(raw_table(find(opened, "person"), ["person_id"])) == 1


def test_sqlite_as_ohdsi_writes_it(tmp_path):
    with closing(sqlite3.connect(tmp_path / "cdm.db")) as connection, connection:
        connection.execute("CREATE TABLE NOTE (PERSON_ID REAL, NOTE_DATE REAL, NOTE_TEXT)")
        connection.execute("INSERT INTO NOTE VALUES (7, 1580515200, 'a'), (8, -86400, 5)")
    with sql.open_database(f"sqlite:///{tmp_path}/cdm.db") as opened:
        table = raw_table(find(opened, "note"), ["person_id", "note_date", "note_text"])
    assert table.values.tolist() == [["7", "2020-02-01 00:00:00", "a"], ["8", "1969-12-31 00:00:00", "5"]]


@pytest.mark.parametrize("place", ["url", "option", "PGPASSWORD", "PGPASSFILE"])
def test_a_password_may_come_from_anywhere_and_goes_nowhere(server, write, tmp_path, monkeypatch, caplog, place):
    url = server.url(f"reader:{quote(postgres.PASSWORD, safe='')}" if place == "url" else "reader")
    url += f"&password={quote(postgres.PASSWORD, safe='')}" if place == "option" else ""
    (file := write("pgpass", f"*:*:*:reader:{postgres.PASSWORD}\n")).chmod(0o600)
    if place.startswith("PG"):
        monkeypatch.setenv(place, postgres.PASSWORD if place == "PGPASSWORD" else str(file))
    result = command(url, "--schema", "cdm", "--ccs", "108", "-o", tmp_path / "out")
    assert result.exit_code == 0, result.output
    written = b"".join(path.read_bytes() for path in (tmp_path / "out").iterdir())
    assert "s3cret" not in result.output + caplog.text + written.decode("latin-1")


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("reader", "reader:s3cret-wrong", "password authentication failed"),
        ("reader", "reader:a@s3cret", "second @"),
        ("reader@", "reader:s3cret", "is not like"),
        ("postgresql://reader", "nothing://reader:s3cret", "install its SQLAlchemy dialect"),
        ("postgresql://reader", "postgresql+pg8000://reader:s3cret", "install its driver, pg8000"),
        ("postgresql://reader", "postgresql:/reader:s3cret", "is not like"),
        ("reader", "admin:s3cret", "has no tables. Give --schema one of: Cdm"),
    ],
)
def test_a_failure_names_its_cause_and_not_the_password(server, tmp_path, old, new, message):
    result = command(server.url().replace(old, new), "-o", tmp_path / "out")
    assert message in result.output and "s3cret" not in result.output
    assert not list(tmp_path.iterdir())


def test_a_missing_sqlite_file_is_not_made(tmp_path):
    assert "There is no file" in command(f"sqlite:///{tmp_path}/cdm.db", "-o", tmp_path / "out").output
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("copy", [True, False])
def test_a_dropped_connection_leaves_nothing(server, password, tmp_path, monkeypatch, copy):
    """The server ends the connection when it comes to one row of a view, after it has sent many."""
    monkeypatch.setattr(sql, "BLOCK_BYTES", 1000)
    if not copy:
        monkeypatch.setattr(sql, "_copied", sql._fetched)
    with server.connect() as connection:
        connection.execute("""
            CREATE SCHEMA IF NOT EXISTS cut; CREATE TABLE IF NOT EXISTS cut.person AS SELECT 1 person_id;
            CREATE OR REPLACE VIEW cut.drug_exposure AS SELECT 1 person_id, 0 drug_concept_id,
                CASE WHEN i = 3000 THEN pg_terminate_backend(pg_backend_pid())::text ELSE 'aspirin' END
                AS drug_source_value FROM generate_series(1, 6000) i""")
    with pytest.raises(InputError, match="stopped while drug_exposure was being read"):
        prepare(server.url(), "omop", tmp_path / "out", schema="cut", threads=1)
    assert not list(tmp_path.iterdir())
