import json
from functools import cache

import pytest

from orchestrator import score_file, scoring
from tests.support import d2tctl
from trainable.errors import InputError

PUBLISHED_BLEU = {"tgen": 65.93, "tnt1": 65.61, "chen": 58.59, "sheff2": 54.36}
MILL, AROMI = "Mill has cheap Thai food, Thai.", "Aromi has Thai food."
CORPUS = (
    "name,food,text\nMill,Thai,Mill has cheap Thai food.\nAromi,Greek,Aromi has Greek food.\n"
    "Mill,Thai,Thai food is at Mill.\n"
)


@pytest.fixture
def data(tmp_path):
    for split in ("train", "test"):
        (tmp_path / f"{split}.csv").write_text(CORPUS)
    (tmp_path / "valid.csv").write_text("name,text\nZizzi,Zizzi is cheap.\n")
    return tmp_path


def test_the_e2e_challenges_systems_get_their_published_bleu(public_data, monkeypatch):
    monkeypatch.setattr(scoring, "read_records", cache(scoring.read_records))
    for system, bleu in PUBLISHED_BLEU.items():
        path = public_data / "e2e-outputs" / f"{system}.tsv"
        assert round(score_file(path, "e2e", data=public_data / "e2e").scores["bleu"], 2) == bleu


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("a.txt", f"{MILL}\n{AROMI}\n\n"),
        ("a.tsv", f"output\n{MILL}\n{AROMI}"),
        ("a.tsv", f"MR\toutput\nfood[Greek], name[Aromi]\t{AROMI}\nname[Mill], food[Thai]\t{MILL}"),
        (
            "a.tsv",
            f"\ufeffMR\toutput\r\n'name[Mill], food[Thai]'\t'{MILL}'\r"
            f'"name[Aromi], food[Greek]"\t"{AROMI}"\r\n',
        ),
        ("a.csv", f'Output\r\n"{MILL}"\r\n{AROMI}'),
        ("a.csv", f"Name;Food;Note;Output\nAromi;Greek;x;{AROMI}\nMill;Thai;y;{MILL}"),
        ("a.jsonl", f'{{"output": "{MILL}"}}\n{{"output": "{AROMI}"}}'),
    ],
    ids=range(7),
)
def test_outputs_are_scored_alike_however_they_are_saved(data, name, content):
    (data / name).write_bytes(content.encode())
    rows = [
        {"output": MILL, "references": ["Mill has cheap Thai food.", "Thai food is at Mill."]},
        {"output": AROMI, "reference": "Aromi has Greek food."},
    ]
    (data / "b.jsonl").write_text("\n".join(map(json.dumps, rows)))
    facts = {"missing": 25, "unsupported": 25, "repeated": 25, "fact_errors": 75}
    expected = score_file(data / "b.jsonl", "e2e").scores | facts
    assert score_file(data / name, "e2e", data=data).scores == expected


def test_an_empty_line_is_an_output_that_misses_every_fact(data):
    (data / "a.txt").write_text("\nAromi is Greek.\n")
    assert score_file(data / "a.txt", "e2e", data=data).scores["fact_errors"] == 50


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("MR\toutput\nname[Mill], food[Thai]\ta", r"1 of .* such as name\[Aromi\], food\[Greek\]"),
        ("MR\toutput\nname[Mill]\ta", r"row 2: the test split has no input name\[Mill\]"),
        ("MR\toutput\nname[Zizzi]\ta", "give --split valid"),
        ("name\tfood\toutput\n" + "Mill\tThai\ta\n" * 2, "row 3: a second output for name"),
        ("a\nb\nc", "3 outputs for the 2 inputs"),
        ("name[Mill]\ta\nname[Aromi]\tb", "line 1: this is more than an output"),
    ],
)
def test_outputs_that_do_not_fit_the_inputs_are_named(data, content, message):
    (data / "a.tsv").write_text(content)
    with pytest.raises(InputError, match=message):
        score_file(data / "a.tsv", "e2e", data=data)


def test_a_table_needs_a_corpus(data):
    with pytest.raises(InputError, match="with --data"):
        score_file(data / "test.csv", "e2e")


def test_the_command_scores_the_chosen_split(data):
    (data / "a.txt").write_text("Aromi is cheap.\n")
    options = ("--data", data, "--split", "valid", "--control", "food")
    printed = d2tctl("score", "a.txt", "--rules", "e2e", *options, cwd=data).stdout
    assert ["fact_errors", "200.00"] in map(str.split, printed.splitlines())
