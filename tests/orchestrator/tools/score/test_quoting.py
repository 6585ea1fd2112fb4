"""A file of outputs gives back the very texts, whether it was quoted or plainly joined."""

import csv
import io
from itertools import permutations

import pytest

from orchestrator.tools.score.outputs import find_outputs, read_output_table

TEXTS = [
    '"Old Quay" serves Thai food, at 1,000 yen.',
    '"Tin Cup is cheap',
    'Its screen is 55"',
    "It has video, text, and sound.",
    'They call it "The Mill", or Mill.',
    "The Eagle [sic] is a pub; it's cheap.",
    "",
]
NEED_QUOTES = ["Two lines,\nor more.", "A\ttab."]
MR = "name[Mill], food[Thai]"


def read_back(path, content, count):
    path.write_bytes(content.encode())
    return find_outputs(read_output_table(path, [count])).texts


def rows_of(texts, columns):
    rows = [columns]
    for number, text in enumerate(texts):
        cells = {"id": str(number), "MR": MR, "output": text}
        rows.append([cells[name] for name in columns])
    return rows


@pytest.mark.parametrize("separator", ["\t", ",", ";"])
@pytest.mark.parametrize("quoting", [csv.QUOTE_MINIMAL, csv.QUOTE_ALL])
@pytest.mark.parametrize("columns", [["output"], ["MR", "output"], ["output", "id", "MR"]])
def test_a_correctly_quoted_file_gives_its_texts(tmp_path, separator, quoting, columns):
    for texts in permutations([*TEXTS, *NEED_QUOTES], 2):
        file = io.StringIO()
        csv.writer(file, delimiter=separator, quoting=quoting).writerows(rows_of(texts, columns))
        assert read_back(tmp_path / "a.csv", file.getvalue(), 2) == list(texts)


@pytest.mark.parametrize("separator", ["\t", ",", ";"])
@pytest.mark.parametrize("columns", [["output"], ["MR", "output"], ["id", "output", "MR"]])
def test_a_plainly_joined_file_gives_its_texts(tmp_path, separator, columns):
    for texts in permutations(TEXTS, 3):
        if separator != "\t" and columns != ["output"] and TEXTS[1] in texts and TEXTS[2] in texts:
            continue  # Those may be one correctly quoted cell.
        content = "".join(separator.join(row) + "\n" for row in rows_of(texts, columns))
        assert read_back(tmp_path / "a.csv", content, 3) == list(texts)


def test_outputs_alone_keep_their_quotes_and_have_no_header(tmp_path):
    texts = [*TEXTS, '"All of it is a quotation."']
    assert read_back(tmp_path / "a.txt", "\n".join(texts), len(texts)) == texts
