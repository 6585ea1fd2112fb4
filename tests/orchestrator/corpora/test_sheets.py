import io
import tracemalloc
from datetime import date, datetime, time, timedelta
from zipfile import ZipFile

import openpyxl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from openpyxl.styles import Font

from orchestrator.corpora.sheets import decode, delimited, read_table, read_tables
from trainable.errors import InputError


def has_date(names):
    return "日付" in names or "date" in names


def read(path):
    return read_table(path, has_date, "a date.")


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp932", "euc_jp"])
@pytest.mark.parametrize("separator", ",;\t|")
def test_text_is_read_however_it_was_saved(tmp_path, encoding, separator):
    lines = [
        '"Prices" so far',
        "",
        "日付,終値",
        *['2018/01/04,"1;2\t3"'] * 30,
        ",",
        "日付,終値",
        "x",
    ]
    path = tmp_path / "a.csv"
    path.write_bytes("\r\n".join(lines).replace(",", separator).encode(encoding))
    sheet = read(path)
    assert (sheet.header, sheet.separator) == (["日付", "終値"], separator)
    assert sheet.rows == {n: ["2018/01/04", "1;2\t3"] for n in range(4, 34)} | {36: ["x", ""]}


def test_a_workbook_and_parquet_give_cells_as_text(tmp_path):
    book = openpyxl.Workbook()
    for row in (["Title"], ["DATE", "Close"], ["a", 30156.03], [], ["b"]):
        book.active.append(row)
    book.save(tmp_path / "a.xlsx")
    closes = pa.array([30156.03, None], pa.float32())
    pq.write_table(pa.table({"DATE": ["a", "b"], "Close": closes}), tmp_path / "a.parquet")
    for name in ("a.xlsx", "a.parquet"):
        sheet = read(tmp_path / name)
        assert list(sheet.rows.values()) == [["a", "30156.03"], ["b", ""]]
        assert sheet.find("close") == 1


@pytest.mark.parametrize(
    "name, content, message",
    [
        ("a.csv", 'date,text\n1,a\n2,"b\n3,c\n', "row 3: cannot read it"),
        ("a.csv", "date,text\n1,a, b\n", "row 2: more cells than the header's 2"),
        ("a.csv", "day,text\n1,a\n", "no rows under a header with a date"),
        ("a.csv", "", "no rows under a header"),
        ("a.xlsx", "date", "cannot read it"),
        ("a.parquet", "date", "cannot read it"),
        ("a.xls", "date", "Save it as .xlsx"),
    ],
)
def test_what_cannot_be_read_is_named(tmp_path, name, content, message):
    (tmp_path / name).write_text(content)
    with pytest.raises(InputError, match=message):
        sheet = read(tmp_path / name)
        sheet.check_width(sheet.rows)


def test_a_file_over_the_limit_is_refused(tmp_path):
    (tmp_path / "a.csv").write_text("date\n" + "1\n" * 50)
    with pytest.raises(InputError, match="over 100 bytes"):
        read_tables(tmp_path / "a.csv", has_date, max_bytes=100)


def test_a_carriage_return_within_a_line_of_an_lf_file_splits_no_row(tmp_path):
    (tmp_path / "a.csv").write_bytes(b"date,text\n1,a\rb\n2,c\r\rd")
    assert list(read(tmp_path / "a.csv").rows.values()) == [["1", "a b"], ["2", "c d"]]


def test_carriage_returns_alone_may_end_the_lines(tmp_path):
    (tmp_path / "a.csv").write_bytes(b'date,"the\ntext"\r1,"a\nb\nc\nd"\r2,e\r\n')
    assert read(tmp_path / "a.csv").rows == {2: ["1", "a\nb\nc\nd"], 3: ["2", "e"]}


@pytest.mark.parametrize("content", [b"", b"date\n1", "\ufeffdate\ncafé".encode()])
def test_utf_8_needs_no_note(tmp_path, content):
    assert decode(tmp_path, content) == (content.decode("utf-8-sig"), [])


@pytest.mark.parametrize("cell", ["5°C", "€5", "ñ", "Это", "είναι", "\u200bab", "日付"])
@pytest.mark.parametrize("rows", [1, 5, 200])
def test_utf_8_is_never_taken_for_another_encoding(tmp_path, cell, rows):
    text = "name,text\n" + f"{cell},{cell}.\n" * rows
    assert decode(tmp_path, text.encode()) == (text, [])


@pytest.mark.parametrize("cell", ["£20-25", "5°C", "it’s", "Café Rouge"])
@pytest.mark.parametrize("rows_before", [0, 100_000])
def test_excels_western_csv_is_read_wherever_its_first_accent_is(tmp_path, cell, rows_before):
    text = "name,text\n" + "a,b\n" * rows_before + f"a,{cell}\n"
    decoded, (note,) = decode(tmp_path, text.encode("cp1252"))
    assert decoded == text
    assert f"read as cp1252, not UTF-8, which gives {cell!r}." in note


def test_a_stray_byte_after_a_utf_8_mark_is_named(tmp_path):
    with pytest.raises(InputError, match="line 2: the byte 0xe9"):
        decode(tmp_path, "\ufeffdate\n".encode() + b"\xe9 1", "utf-8-sig")


def test_what_is_not_text_is_refused(tmp_path):
    with pytest.raises(InputError, match=r"does not look like text.*--encoding"):
        decode(tmp_path, bytes(range(256)))


def test_one_stray_byte_is_reported_with_what_it_did_to_the_other_cells(tmp_path):
    path = tmp_path / "a.csv"
    path.write_bytes(b"date,text\n1,caf\xe9\n" + "2,Café Rouge\n".encode())
    (note,) = read(path).notes
    assert "read as cp1252" in note and "'CafÃ© Rouge'" in note and "--encoding" in note
    with pytest.raises(InputError, match="line 2: the byte 0xe9 is not utf-8"):
        read_table(path, has_date, "a date.", encoding="utf-8")


def test_an_encoding_that_is_named_is_used(tmp_path):
    path = tmp_path / "a.csv"
    path.write_bytes("date,text\n1,Рост\n".encode("cp1251"))
    sheet = read_table(path, has_date, "a date.", encoding="cp1251")
    assert sheet.rows == {2: ["1", "Рост"]}
    assert sheet.notes == [f"{path}: read as cp1251, not UTF-8, which gives 'Рост'."]


@pytest.mark.parametrize("name", ["ansi-ish", "hex", "a\0"])
def test_an_unknown_encoding_is_refused(tmp_path, name):
    with pytest.raises(InputError, match="no encoding of text"):
        decode(tmp_path, b"date", name)


SHOWN = [
    (0.1, "0%", "10%"),
    (0.12345, "0.00%", "12.35%"),
    (0.1 + 0.2, "General", "0.3"),
    (2.5, "0", "3"),
    (4.5, "0.0#", "4.5"),
    (501, "00000", "00501"),
    (20, "[$£-809]#,##0.00", "£20.00"),
    (-1234.5, "#,##0.00_);[Red](#,##0.00)", "(1,234.50)"),
    (-3, '0" °C"', "-3 °C"),
    (7, 'General" km"', "7 km"),
    (12, "@", "12"),
    (1.5, "# ?/?", "1.5"),
    (1500, "0.00E+00", "1500"),
    (1500, '#,##0,"k"', "1500"),
    (date(2021, 2, 3), "yyyy-mm-dd", "2021-02-03"),
    (date(2021, 2, 3), "mm-dd-yy", "2021-02-03"),
    (date(2021, 2, 3), "[$-409]mmmm d, yyyy;@", "February 3, 2021"),
    (date(2021, 2, 3), 'yyyy"年"m"月"d"日"', "2021年2月3日"),
    (datetime(2021, 2, 3), "yyyy-mm-dd h:mm:ss", "2021-02-03"),
    (datetime(2021, 2, 3, 15, 4), "dd/mm/yyyy hh:mm", "03/02/2021 15:04"),
    (datetime(2021, 2, 3, 15, 4), "dd.mm.yyyy", "03.02.2021"),
    (time(0, 30), "h:mm AM/PM", "12:30 AM"),
    (time(0, 3, 5, 250_000), "mm:ss.00", "03:05.25"),
    (timedelta(hours=26, minutes=5), "[h]:mm", "26:05"),
]


def test_a_workbooks_cells_are_as_their_formats_show_them(tmp_path):
    book = openpyxl.Workbook()
    book.active.append(["date"])
    for row, (value, format, _) in enumerate(SHOWN, start=2):
        book.active.cell(row, 1, value).number_format = format
    book.save(tmp_path / "a.xlsx")
    assert list(read(tmp_path / "a.xlsx").rows.values()) == [[text] for *_, text in SHOWN]
    assert read_table(tmp_path / "a.xlsx", has_date, "", as_shown=False).rows[2] == ["0.1"]


def edited_workbook(path, book, part, old, new):
    """Save it with a change that openpyxl itself would not write."""
    saved = io.BytesIO()
    book.save(saved)
    with ZipFile(saved) as source, ZipFile(path, "w") as target:
        assert old in source.read(part)
        for name in source.namelist():
            content = source.read(name)
            target.writestr(name, content.replace(old, new) if name == part else content)
    return path


def test_a_date_in_japanese_excels_own_format_is_no_count_of_days(tmp_path):
    book = openpyxl.Workbook()
    book.active.append(["date"])
    book.active.cell(2, 1, date(2021, 2, 3)).number_format = "mm-dd-yy"
    path = edited_workbook(tmp_path / "a.xlsx", book, "xl/styles.xml", b'Id="14"', b'Id="31"')
    assert read(path).rows == {2: ["2021-02-03"]}


def test_a_workbook_that_understates_its_size_is_read_whole(tmp_path):
    book = openpyxl.Workbook()
    book.active.append(["date", "text"])
    book.active.append(["a", "b"])
    path = edited_workbook(tmp_path / "a.xlsx", book, "xl/worksheets/sheet1.xml", b"A1:B2", b"A1")
    assert read(path).rows == {2: ["a", "b"]}


def test_a_date_in_parquet_gains_no_clock(tmp_path):
    moments = [datetime(2021, 2, 3), datetime(2021, 2, 3, 15, 4)]
    pq.write_table(pa.table({"date": moments}), tmp_path / "a.parquet")
    assert read(tmp_path / "a.parquet").rows == {2: ["2021-02-03"], 3: ["2021-02-03 15:04:00"]}


@pytest.fixture
def peak_megabytes():
    """Of Python's own objects, since the last call."""

    def peak():
        _, size = tracemalloc.get_traced_memory()
        tracemalloc.reset_peak()
        return size / 1e6

    tracemalloc.start()
    yield peak
    tracemalloc.stop()


def far_cells(path, rows, value):
    book = openpyxl.Workbook()
    for row in range(1, rows + 1):
        book.active.cell(row, 1, "date" if row == 1 else row)
        book.active.cell(row, 16_384, value).font = Font(bold=True)
    book.save(path)


def test_formatted_empty_cells_take_no_room(tmp_path, peak_megabytes):
    far_cells(tmp_path / "a.xlsx", 500, None)
    peak_megabytes()
    assert read(tmp_path / "a.xlsx").rows == {row: [str(row)] for row in range(2, 501)}
    assert peak_megabytes() < 20


def repeated_text(path):
    column = pa.DictionaryArray.from_arrays([0] * 100_000, ["a" * 10_000])
    pq.write_table(pa.table({"date": column}), path, store_schema=False)


@pytest.mark.parametrize(
    "name, save, limit",
    [
        ("a.xlsx", lambda path: far_cells(path, 3_100, "x"), "50,000,000 cells"),
        ("a.csv", lambda path: path.write_text("date,a\n" + "1,2\n" * 200_000), "200,000 rows"),
        ("a.csv", lambda path: path.write_text("date" + "," * 3_000_000), "16,384 columns"),
        ("a.csv", lambda path: path.write_text("date" + "," * 9_999 + "\n1" * 9_999), "cells"),
        ("a.parquet", repeated_text, "bytes of text when unpacked"),
    ],
)
def test_a_huge_table_is_refused_before_it_is_built(
    tmp_path, monkeypatch, peak_megabytes, name, save, limit
):
    monkeypatch.setattr(delimited, "MAX_ROWS", 200_000)
    save(tmp_path / name)
    peak_megabytes()
    with pytest.raises(InputError, match=f"over .*{limit}"):
        read(tmp_path / name)
    assert peak_megabytes() < 30


def test_a_line_break_within_a_cell_does_not_count_as_a_row(tmp_path, monkeypatch):
    monkeypatch.setattr(delimited, "MAX_ROWS", 3)
    (tmp_path / "a.csv").write_text('date\n"a\nb\nc"\nd\n')
    assert len(read(tmp_path / "a.csv").rows) == 2
