import csv
import gzip
import io
import itertools
import re
from decimal import Decimal
from zipfile import ZipFile

import numpy as np
import openpyxl
import pandas as pd
import pyarrow as pa
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from phenomix import InputError
from phenomix.io import readers, workbooks
from phenomix.io.tables import (
    booleans,
    dates,
    measurements,
    numbers,
    read_chunks,
    read_table,
    text,
    write_chunks,
    write_table,
)
from phenomix.records.labels import read_labels

CLEAN = 'patient_id,drug\n007,"heparin, porcine"\n012,NA\n'


def column(*cells):
    return read_table(pd.DataFrame({"x": cells}))


@pytest.mark.parametrize(
    ("content", "rows"),
    [
        (CLEAN, [2, 3]),
        ("\ufeff" + CLEAN.replace("\n", "\r\n"), [2, 3]),
        (CLEAN.rstrip(), [2, 3]),
        ("sep=;\nPatient ID ; DRUG\n007;heparin, porcine\n012;NA\n", [3, 4]),
        ("patient_id\tdrug\t\n 007\xa0\theparin, porcine\t\n012\tNA \t\n", [2, 3]),
        ('Review, round 1,\n\npatient_id,drug\n\n  \n007,"heparin, porcine"\n,\n012,NA\n\n', [6, 8]),
        ('"A title\non two lines"\n' + CLEAN, [3, 4]),
    ],
)
@pytest.mark.parametrize("name", ["t.csv", "t.csv.gz"])
def test_layouts_give_the_same_cells_and_true_row_numbers(write, name, content, rows):
    table = read_table(write(name, content), ["patient_id", "drug"])
    assert table.to_dict("list") == {"patient_id": ["007", "012"], "drug": ["heparin, porcine", "NA"]}
    assert list(table.index) == rows


def test_row_numbers_hold_across_blocks(write, monkeypatch):
    monkeypatch.setattr(readers, "BLOCK_BYTES", 64)
    lines = [" " if row % 7 == 0 else f"{row},x" for row in range(2, 200)]
    table = read_table(write("t.csv", "\n".join(["row,b", *lines])))
    assert list(table.index) == [int(row) for row in table["row"]]
    assert len(table) == sum(line != " " for line in lines)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "t.csv is empty"),
        ("a,c\n1,2\n", "t.csv has no column 'b'"),
        ("a,b,B\n1,2,3\n", "two columns named 'b'"),
        ("Title\na,b\n1,2\nSECRET", "t.csv, row 4: it has 1 of the header's 2 cells"),
        ('a,b\n1,2\n3,"SECRET and\nmo', "t.csv, row 3: a quote is never closed"),
        ('a,b\n1,"SECRET\n3,4\n', "t.csv, row 2: a quote is never closed"),
        ('a,b\n1,"' + "SECRET\n" * 2_000_000, "Close any open quote"),
        ("a,b\n1,2\nTotal,2\n", "t.csv, row 3: this is a row of totals"),
    ],
    ids=lambda value: value[:20],
)
def test_a_broken_table_is_named_and_never_quoted(write, content, message):
    with pytest.raises(InputError, match=message) as error:
        read_table(write("t.csv", content), ["a", "b"])
    assert "SECRET" not in str(error.value)


@pytest.mark.parametrize("name", ["t.csv.gz", "t.parquet", "t.xlsx"])
def test_a_cut_off_binary_file_is_an_error(tmp_path, name):
    path = tmp_path / name
    write_table(pd.DataFrame({"a": range(2000)}), path)
    path.write_bytes(path.read_bytes()[:-200])
    with pytest.raises(InputError, match=f"{name} is cut off"):
        read_table(path)


@pytest.mark.parametrize("encoding", ["utf-16", "latin-1"])
def test_another_encoding_gets_the_remedy(tmp_path, encoding):
    (tmp_path / "t.csv").write_text("a,b\ncafé,1\n", encoding=encoding)
    with pytest.raises(InputError, match="not UTF-8"):
        read_table(tmp_path / "t.csv")


def test_a_workbook_as_people_make_it(tmp_path):
    book = openpyxl.Workbook()
    book.active.append(["Instructions"])
    sheet = book.create_sheet()
    for row in (["Review"], [], ["Patient ID", "Asthma"], [7, True], [12.0, 0], ["013"]):
        sheet.append(row)
    sheet["A4"].number_format = "000"
    book.save(tmp_path / "t.xlsx")
    assert read_labels(tmp_path / "t.xlsx")["Asthma"].fillna(-1).to_dict() == {"007": 1, "013": -1, "12": 0}
    sheet.append([1741351032930224901, 1])
    book.save(tmp_path / "t.xlsx")
    with pytest.raises(InputError, match="row 7: the id was rounded"):
        read_labels(tmp_path / "t.xlsx")


def test_a_number_in_a_sheet_keeps_the_zeros_that_it_shows_and_the_digits_that_it_hides(tmp_path):
    book = openpyxl.Workbook()
    for cell in ("code", 38.9, 250, 1.234):
        book.active.append([cell])
        book.active["A"][-1].number_format = "000.00"
    book.save(tmp_path / "t.xlsx")
    assert read_table(tmp_path / "t.xlsx")["code"].tolist() == ["038.90", "250.00", "1.234"]


def test_a_workbook_with_two_tables_or_too_much_is_refused(tmp_path, monkeypatch):
    book = openpyxl.Workbook()
    for sheet, patient in ((book.active, "1"), (book.create_sheet(), "2")):
        sheet.append(["patient_id", "Asthma"])
        sheet.append([patient, 1])
    book.save(path := tmp_path / "t.xlsx")
    with pytest.raises(InputError, match="several sheets"):
        read_labels(path)
    sheet.sheet_state = "hidden"
    book.active["XFD100000"].number_format = "@"  # A stray format must not make a billion cells.
    book.save(path)
    assert read_labels(path).to_dict() == {"Asthma": {"1": 1}}
    monkeypatch.setattr(workbooks, "SHEET_BYTES", 1000)
    with pytest.raises(InputError, match="unpacks to over"):
        read_labels(path)


def test_only_a_small_file_may_end_without_a_line_break(write, monkeypatch, caplog):
    path = write("t.csv", "a,b\n1,gluc")
    assert len(read_table(path)) == 1
    assert "may be cut off" in caplog.text
    monkeypatch.setattr(readers, "TYPED_BYTES", 5)
    with pytest.raises(InputError, match=r"t.csv, row 2: .*cut off"):
        read_table(path)


@pytest.mark.parametrize("distinct", [100, 2])
def test_long_notes_in_parquet_come_a_few_at_a_time(tmp_path, monkeypatch, distinct):
    monkeypatch.setattr(readers, "BLOCK_BYTES", 1000)
    pd.DataFrame({"text": [f"{i % distinct:1000}" for i in range(100)]}).to_parquet(tmp_path / "t.parquet")
    sizes = [len(rows) for rows, _ in read_chunks(tmp_path / "t.parquet")]
    assert sum(sizes) == 100 and max(sizes) <= 5


def test_typed_keeps_numbers_and_blank_rows():
    table = read_table(pd.DataFrame({"x": [0.1, np.nan], "y": [" a", None]}), typed=True)
    assert table["x"].dtype == float
    assert table["y"].isna().tolist() == [False, True]
    assert numbers(table, "x").iloc[0] == 0.1


@pytest.mark.parametrize(
    ("cells", "expected"),
    [
        (["1.5", "-2", "1e3", "n/a"], [1.5, -2, 1000, np.nan]),
        (["1,5", "1.234,5", "2,125"], [1.5, 1234.5, 2.125]),
        (["1,234.5", "2,125"], [1234.5, 2125]),
        (["1\xa0234,5", "\N{MINUS SIGN}0,125"], [1234.5, -0.125]),
        (["1.015", "1.020"], [1.015, 1.02]),
    ],
)
def test_numbers(cells, expected):
    np.testing.assert_array_equal(numbers(column(*cells), "x"), expected)


@pytest.mark.parametrize(
    ("cells", "message"),
    [
        (["5", "<5.7"], "holds text"),
        (["5", "1,234"], "decimals or thousands"),
        (["1.5", "1,5"], "mixes"),
        (["1", "inf"], "infinite"),
    ],
)
def test_a_doubtful_number_is_refused(cells, message):
    with pytest.raises(InputError, match=f"row 2: .*{message}"):
        numbers(column(*cells), "x")


def test_a_point_may_group_thousands_among_decimal_commas_or_whole_numbers(write):
    with pytest.raises(InputError, match=r"row 2: .*decimals or thousands"):
        numbers(read_table(write("t.csv", "cost;bmi\n15.000;21,5\n300;30\n")), "cost")
    with pytest.raises(InputError, match="decimals or thousands"):
        numbers(column("1.000"), "x", whole=True)


def test_booleans():
    np.testing.assert_array_equal(booleans(column("Yes", "FALSE", "1E+00", "0,0", "NA"), "x"), [1, 0, 1, 0, np.nan])
    for cell in ("2", "10", "maybe"):
        with pytest.raises(InputError, match="row 2"):
            booleans(column("1", cell), "x")


@pytest.mark.parametrize(
    "cells",
    [
        ["2024-01-31", "1850-02-03T14:05:00+01:00"],
        ["31/01/2024", "03/02/1850 14:05"],
        ["1/31/2024 12:00 AM", "2/3/1850 2:05 PM"],
        ["31-Jan-2024", "03-FEB-1850 14:05"],
        ["31JAN2024", "03FEB1850:14:05:00.000"],
        ["31-JAN-2024 12.00.00.000000 AM", "03-FEB-1850 02.05.00.000000 PM"],
        ["20240131T000000", "18500203T140500"],
        ["20240131", "18500203 14:05:00.000"],
    ],
)
def test_dates(cells):
    assert dates(column(*cells), "x").tolist() == [pd.Timestamp("2024-01-31"), pd.Timestamp("1850-02-03 14:05")]


@pytest.mark.parametrize(
    "cells", [["01/02/2024"], ["31/01/2024", "01/31/2024"], ["45322"], ["2024-02-30"], ["1/2/24"], ["202411"]]
)
def test_a_doubtful_date_is_refused(cells):
    with pytest.raises(InputError, match="Write dates as"):
        dates(column(*cells), "x")


@pytest.mark.parametrize("suffix", [".csv", ".csv.gz", ".parquet", ".xlsx"])
@settings(max_examples=15, deadline=None, derandomize=True, database=None)
@given(cells=st.lists(st.text('=+-@,;"\n 0a<é', min_size=1, max_size=6).map(str.strip).filter(bool), max_size=5))
def test_text_comes_back_as_it_was_written(tmp_path_factory, suffix, cells):
    path = tmp_path_factory.mktemp("t") / f"t{suffix}"
    frame = pd.DataFrame({"id": "-4406053801395356975", "=x": ["007", "=1+1", *cells]})
    write_table(frame, path)
    assert read_table(path, ["id"]).to_dict("list") == frame.to_dict("list")


def test_text_never_becomes_a_formula(tmp_path):
    frame = pd.DataFrame({"=a": ["=1+1", "@x", "-12"]})
    write_table(frame, tmp_path / "t.csv")
    write_table(frame, tmp_path / "t.xlsx")
    assert (tmp_path / "t.csv").read_text().split() == ["'=a", "'=1+1", "'@x", "-12"]
    cells = openpyxl.load_workbook(tmp_path / "t.xlsx").active["A"]
    assert {(cell.data_type, cell.number_format) for cell in cells} == {("s", "@")}


def test_a_sheet_holds_scores_as_numbers_and_has_a_limit(tmp_path):
    write_table(pd.DataFrame({"id": ["007"], "p": [0.25]}), tmp_path / "t.xlsx")
    assert [cell.value for cell in openpyxl.load_workbook(tmp_path / "t.xlsx").active[2]] == ["007", 0.25]
    with pytest.raises(InputError, match="over 1,000,000 cells"):
        write_chunks(itertools.repeat(pd.DataFrame(np.zeros((5000, 40)))), tmp_path / "t.xlsx")


@pytest.mark.parametrize("name", ["t.csv", "t.csv.gz", "t.parquet"])
def test_chunks_make_one_table(tmp_path, name):
    write_chunks((pd.DataFrame({"p": [0.5]}, pd.Index([i], name="patient_id")) for i in "ab"), tmp_path / name)
    assert read_table(tmp_path / name).to_dict("list") == {"patient_id": ["a", "b"], "p": ["0.5", "0.5"]}
    assert not name.endswith(".gz") or gzip.decompress((tmp_path / name).read_bytes()).startswith(b"patient_id")


@pytest.mark.parametrize("separator", [",", "\t"])
@pytest.mark.parametrize("ending", ["\n", "\r\n"])
@settings(max_examples=40, deadline=None, derandomize=True, database=None)
@given(last=st.text('\n\r,"a', max_size=4))
def test_any_last_cell_that_a_csv_writer_writes_is_read(tmp_path_factory, separator, ending, last):
    content = io.StringIO()
    last = last if ending == "\r\n" else last.replace("\r", "\n")
    csv.writer(content, delimiter=separator, lineterminator=ending).writerows([["a", "b"], [1, "x"], [2, last]])
    (path := tmp_path_factory.mktemp("t") / "t.csv").write_bytes(content.getvalue().encode())
    assert read_table(path, ["a", "b"])["b"].fillna("").tolist() == ["x", last.strip()]


@pytest.mark.parametrize("name", ["t.tsv", "t.tsv.gz"])
@pytest.mark.parametrize("separator", ["\t", "|"])
def test_a_quote_in_an_unquoted_file_swallows_no_row(write, name, separator):
    drugs = ['"pink pill', "insulin", 'gauze 4"', '"baby" aspirin', '"open']
    content = "".join(f"{i}{separator}{drug}\n" for i, drug in enumerate(drugs))
    assert read_table(write(name, f"id{separator}drug\n{content}"), ["id"])["drug"].tolist() == drugs


def test_a_cell_that_is_not_utf8_has_its_row_named_unless_its_column_is_not_needed(tmp_path):
    (path := tmp_path / "t.csv").write_bytes(b"a,b\n" + b"1,x\n" * 50 + b"2,caf\xe9\n3,\xff\n")
    with pytest.raises(InputError, match=r"t.csv, row 52: a cell is not UTF-8"):
        read_table(path)
    assert sum(len(rows) for rows, _ in read_chunks(path, ["a"], only=True)) == 52


def test_decimals_lose_their_scale():
    cells = [Decimal(cell).quantize(Decimal("1e-10")) for cell in ("0", "100", "-174135103293022490", "2.50")]
    assert column(*cells)["x"].tolist() == ["0", "100", "-174135103293022490", "2.5"]
    assert column(Decimal(100))["x"].tolist() == ["100"]


@pytest.mark.parametrize(
    ("stored", "expected"), [("><v/>", None), ("><v>0</v>", None), ("><v>1</v>", "1"), (' t="str"><v></v>', "")]
)
def test_a_formula_counts_only_if_it_was_calculated(tmp_path, stored, expected):
    book = openpyxl.Workbook()
    book.active.append(["patient_id", "gout"]), book.active.append(["a", "=1*1"])
    book.save(written := io.BytesIO())
    start, value = stored.split(">", 1)
    with ZipFile(written) as old, ZipFile(path := tmp_path / "t.xlsx", "w") as new:
        for name in old.namelist():
            cell = f'<c r="B2"{start}><f>1*1</f>{value}</c>'
            new.writestr(name, re.sub('<c r="B2".*?</c>', cell, old.read(name).decode()))
    if expected is None:
        with pytest.raises(InputError, match="row 2: cell B2 is a formula with no stored value"):
            read_table(path)
    else:
        assert read_table(path)["gout"].fillna("").tolist() == [expected]


@pytest.mark.parametrize(
    ("values", "code"),
    [(np.linspace(4, 12, 30), code) for code in (-1, -9, -99, -999, -7, 99, 999, 9999, 888)]
    + [(np.linspace(-3, 3, 30), -9), (np.linspace(60, 600, 30), 999), (np.arange(30) % 3, 9)],
)
def test_a_repeated_code_for_missing_is_refused_by_name(values, code):
    with pytest.raises(InputError, match=f"row 31 .and 1 more.: 'x' holds {code}, which looks like a code for missing"):
        measurements(column(*values, code, code), "x")


@pytest.mark.parametrize(
    ("values", "code"),
    [(range(-12, 12), -9), (range(-6, 20), -9), (range(18, 90), 99), (range(0, 3000, 50), 999), ([1] * 30, -1)],
)
def test_the_same_number_among_its_neighbours_is_a_value(values, code):
    assert measurements(column(*values, code, code), "x").iloc[-1] == code


def test_a_code_for_missing_among_answers_is_named():
    with pytest.raises(InputError, match=r"row 2: .*holds -9, which looks like a code for missing"):
        booleans(column("1", "-9"), "x")


def test_blank_rows_are_listed(write):
    assert read_table(write("t.csv", "a,b\n1,2\n,\n3,4\n")).attrs["blank_rows"] == (3,)


def test_a_header_may_be_very_long(write):
    names = [f"{number} {'x' * 500}" for number in range(300)]
    assert list(read_table(write("t.csv", [names, range(300)]))) == names
    assert read_table(write("t.csv", f"a,b\n1,{'x' * 200_000}\n"), ["a"])["b"].str.len().tolist() == [200_000]


def test_a_sheet_shows_dates_without_a_time_as_dates(tmp_path):
    write_table(pd.DataFrame({"id": ["a", "b"], "day": pd.to_datetime(["2014-12-14", None])}), tmp_path / "t.xlsx")
    assert read_table(tmp_path / "t.xlsx")["day"].fillna("").tolist() == ["2014-12-14", ""]


@given(st.lists(st.none() | st.text("a \t'=\0", max_size=3), max_size=4))
@settings(max_examples=150, derandomize=True, deadline=None)
def test_a_cell_is_cleaned_alike_whatever_its_neighbours(cells):
    assert text(pa.array(cells, pa.string())).to_pylist() == text(pa.array([" é", *cells])).to_pylist()[1:]


def test_padding_that_cannot_be_seen_is_trimmed():
    assert column("female\0\0", " \u200bfemale", "\ufefffemale \0")["x"].tolist() == ["female"] * 3


def test_a_conditions_spellings_in_a_long_table_are_one_condition():
    names = ["Gout", "Gout", "gout.", "\uff27out"]
    labels = read_labels(pd.DataFrame({"patient_id": list("abcd"), "condition": names, "label": 1}))
    assert labels.sum().to_dict() == {"Gout": 4}
