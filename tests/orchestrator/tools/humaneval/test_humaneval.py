"""Every rank here is made by rule, to test the counting. None is anyone's judgment."""

import json
from collections import Counter

import openpyxl
import pytest

from orchestrator import InputError, export_humaneval, tally_humaneval
from orchestrator.corpora.shown import Chart
from orchestrator.tools.humaneval.items import RANK_COLUMNS, Item
from orchestrator.tools.humaneval.sheet import write_sheet
from tests.orchestrator.scripted import AWKWARD
from tests.support import d2tctl


@pytest.fixture(scope="module")
def exported(scripted, tmp_path_factory):
    folder = tmp_path_factory.mktemp("humaneval")
    d2tctl("humaneval", "export", "--results", scripted, cwd=folder)
    return folder / "humaneval"


@pytest.fixture
def answers(exported):
    return json.loads((exported / "key.json").read_text(encoding="utf-8"))["answers"]


def ranked(answers, subset, wins, losses, ties):
    """Rows in which TOKEN beats BASE in correctness that often. All are equally fluent."""
    orders = [(2, 3)] * wins + [(3, 2)] * losses + [(2, 2)] * ties
    items = [item for item in answers if subset in answers[item]["sets"]]
    rows = [["item", *RANK_COLUMNS]]
    for item, (token, base) in zip(items, orders, strict=False):
        ranks = {"REF": 1, "TOKEN": token, "BASE": base}
        rows.append([item, *(ranks[writer] for writer in answers[item]["writers"]), 1, 1, 1])
    return rows


def as_csv(path, rows, separator=",", encoding="utf-8"):
    text = "".join(separator.join(map(str, row)) + "\r\n" for row in rows)
    path.write_bytes(text.encode(encoding))
    return path


def tally(exported, *sheets):
    rows = json.loads(tally_humaneval(sheets, exported / "key.json", "json"))["rows"]
    return {(r["criterion"], r["set"], r["first"], r["second"]): r for r in rows}


def test_the_sets_are_drawn_shuffled_and_blinded(exported, answers):
    sets = Counter()
    for answer in answers.values():
        sets.update(answer["sets"])
    assert sets == {"WHOLE": 100, "CRUCIAL": 40}
    inputs = {item: int(answer["input_id"].rpartition(">")[2]) for item, answer in answers.items()}
    assert all(not 50 <= inputs[i] < 115 for i in answers if "CRUCIAL" in answers[i]["sets"])
    assert len(set(inputs.values())) == len(inputs)
    assert list(inputs.values()) != sorted(inputs.values())
    assert len({tuple(answer["writers"]) for answer in answers.values()}) == 6

    book = openpyxl.load_workbook(exported / "judge" / "sheet.xlsx")
    shown = (exported / "judge" / "page.html").read_text(encoding="utf-8")
    shown += str([list(sheet.values) for sheet in book])
    assert not any(word in shown for word in ("TOKEN", "BASE", "REF", "CRUCIAL", "simulated-"))
    assert len(book["Ranks"]._charts) == 2 * len(answers)
    for item, _, _, *cells in book["Ranks"].iter_rows(min_row=2, max_col=6):
        by_writer = dict(zip(answers[item.value]["writers"], cells, strict=True))
        assert by_writer["REF"].value == f"{AWKWARD}、続伸、147円で始まる"
        assert ("反落" in by_writer["TOKEN"].value) == (inputs[item.value] >= 115)
        assert {cell.data_type for cell in cells} == {"s"}


def test_an_export_replaces_nothing_and_says_if_a_set_is_short(scripted, exported, tmp_path):
    with pytest.raises(InputError, match="already there"):
        export_humaneval(out=exported, results=scripted)
    sizes, _ = export_humaneval(out=tmp_path, results=scripted, whole=3, crucial=99)
    assert sizes == {"WHOLE": 3, "CRUCIAL": 55}


def test_32_to_5_is_significant_and_19_to_18_is_not(exported, answers, tmp_path):
    book = openpyxl.load_workbook(exported / "judge" / "sheet.xlsx")
    given = {item: ranks for item, *ranks in ranked(answers, "CRUCIAL", 32, 5, 2)}
    for row in book["Ranks"].iter_rows(min_row=2):
        for cell, rank in zip(row[6:], given.get(row[0].value, []), strict=False):
            cell.value = rank
    book.save(tmp_path / "filled.xlsx")
    found = tally(exported, tmp_path / "filled.xlsx")
    row = found["correctness", "CRUCIAL", "TOKEN", "BASE"]
    assert [row[key] for key in ("wins", "losses", "ties", "skipped")] == [32, 5, 2, 1]
    assert row["p_value"] == pytest.approx(7.428e-6, rel=1e-3)
    assert found["correctness", "CRUCIAL", "REF", "BASE"]["wins"] == 39
    assert found["fluency", "CRUCIAL", "TOKEN", "BASE"]["ties"] == 39

    sheet = as_csv(tmp_path / "whole.csv", ranked(answers, "WHOLE", 19, 18, 63))
    lines = d2tctl("humaneval", "tally", sheet, cwd=exported.parent).stdout.splitlines()
    line = lines[lines.index("Correctness, WHOLE") + 1]
    assert line.split()[3:] == ["19-18", "63", "0", "1.000", "1.000"]


def test_a_star_is_corrected_for_the_comparisons_that_have_ranks(scripted, tmp_path):
    export_humaneval(out=tmp_path / "out", results=scripted, whole=20, crucial=0)
    key = tmp_path / "out" / "key.json"
    answers = json.loads(key.read_text(encoding="utf-8"))["answers"]
    sheet = as_csv(tmp_path / "a.csv", ranked(answers, "WHOLE", 15, 5, 0))
    row = tally(tmp_path / "out", sheet)["correctness", "WHOLE", "TOKEN", "BASE"]
    # Of WHOLE's six comparisons, REF's two in correctness have smaller p-values.
    assert row["p_value"] < 0.05 < row["p_holm"] == pytest.approx(4 * row["p_value"])
    words = tally_humaneval(sheet, key).split()
    assert "15-5" in words and "20-0*" in words


@pytest.mark.parametrize(
    "separator, encoding", [(";", "utf-8-sig"), (",", "cp932"), ("\t", "utf-16")]
)
def test_a_sheet_as_excel_saves_it_counts_the_same(
    exported, answers, tmp_path, separator, encoding
):
    header, *rows = ranked(answers, "CRUCIAL", 7, 2, 1)
    clean = tally(exported, as_csv(tmp_path / "clean.csv", [header, *rows]))
    rows[0][1:] = [f"{rank}.0" for rank in rows[0][1:]]
    rows[1][1:] = ["０１２３"[rank] for rank in rows[1][1:]]
    untidy = [["順位の表"], [], ["メモ", *(f" {name.upper()}" for name in header)]]
    untidy += [
        *(['"日経平均, 続伸;\n高い"', *row] for row in reversed(rows)),
        [""] * 8,
        ["", "done"],
    ]
    assert tally(exported, as_csv(tmp_path / "untidy.csv", untidy, separator, encoding)) == clean


def test_tally_says_when_a_sheet_is_not_utf_8(exported, answers, tmp_path):
    rows = [["Оценки"], *ranked(answers, "WHOLE", 3, 0, 0)]
    sheet = as_csv(tmp_path / "a.csv", rows, encoding="cp1251")
    said = d2tctl("humaneval", "tally", sheet, "--encoding", "cp1251", cwd=exported.parent).stderr
    assert said == f"{sheet}: read as cp1251, not UTF-8, which gives 'Оценки'.\n"


def test_characters_that_a_workbook_cannot_hold_are_spelled_out(tmp_path):
    text = "a\uffff\ufffe\ud800\x0b\x00 é😀"
    write_sheet([Item("q1-001", [Chart(text, None, None)], [text] * 3)], tmp_path / "a.xlsx")
    _, (_, record, _, *sentences) = openpyxl.load_workbook(tmp_path / "a.xlsx")["Ranks"].values
    assert [record, *sentences[:3]] == [r"a\uffff\ufffe\ud800\x0b\x00 é😀"] * 4


def test_several_judges_vote_on_each_item(exported, answers, tmp_path):
    outcomes = [(10, 0, 0), (6, 4, 0), (0, 8, 0)]
    sheets = [as_csv(tmp_path / f"{o[0]}.csv", ranked(answers, "CRUCIAL", *o)) for o in outcomes]
    row = tally(exported, *sheets)["correctness", "CRUCIAL", "TOKEN", "BASE"]
    assert [row[key] for key in ("wins", "losses", "ties", "skipped")] == [6, 2, 2, 30]


@pytest.mark.parametrize(
    "column, value, message",
    [
        (2, 4, 'row 3, correctness B: the rank is "4"'),
        (6, "", "row 3, fluency C: the rank is missing"),
        (0, "q00000-001", "row 3: the key has no item"),
        (0, None, "is also in row 2"),
    ],
)
def test_a_faulty_row_is_named(exported, answers, tmp_path, column, value, message):
    rows = ranked(answers, "WHOLE", 3, 0, 0)
    rows[2][column] = rows[1][0] if value is None else value
    with pytest.raises(InputError, match=message):
        tally(exported, as_csv(tmp_path / "faulty.csv", rows))


def test_no_judge_is_counted_twice_dropped_or_overwritten(exported, answers, tmp_path):
    rows = ranked(answers, "WHOLE", 3, 0, 0)
    sheet = as_csv(tmp_path / "ranks.csv", rows)
    with pytest.raises(InputError, match="each only once"):
        tally(exported, sheet, sheet)
    before = sheet.read_bytes()
    d2tctl("humaneval", "tally", sheet, "--out", sheet, cwd=exported.parent, status=2)
    assert sheet.read_bytes() == before
    book = openpyxl.Workbook()
    for tab in map(book.create_sheet, "AB"):
        for row in rows:
            tab.append(row)
    book.save(tmp_path / "both.xlsx")
    with pytest.raises(InputError, match="2 tabs have ranks"):
        tally(exported, tmp_path / "both.xlsx")


def test_a_sheet_without_ranks_is_refused(exported):
    with pytest.raises(InputError, match="no item is ranked"):
        tally(exported, exported / "judge" / "sheet.xlsx")


def test_one_judges_file_is_noticed_under_any_name(exported, answers, tmp_path):
    def by(judge, name, *outcome):
        header, *rows = ranked(answers, "WHOLE", *outcome)
        return as_csv(tmp_path / name, [[*header, "Judge"], *([*row, judge] for row in rows)])

    with pytest.raises(InputError, match='both by the judge "ann lee"'):
        tally(exported, by("Ann Lee", "a.csv", 3, 0, 0), by(" ann  LEE", "b.csv", 9, 0, 0))
    both = tally(exported, by("Ann", "a.csv", 3, 0, 0), by("Bo", "b.csv", 3, 0, 0))
    assert both["correctness", "WHOLE", "TOKEN", "BASE"]["wins"] == 3
    with pytest.raises(InputError, match="copies of one file"):
        tally(exported, by("", "a.csv", 3, 0, 0), by("", "b.csv", 3, 0, 0))
    notes = []
    resaved = as_csv(tmp_path / "c.csv", ranked(answers, "WHOLE", 3, 0, 0), ";")
    tally_humaneval([tmp_path / "a.csv", resaved], exported / "key.json", notice=notes.append)
    assert "the very same ranks" in notes[0]
