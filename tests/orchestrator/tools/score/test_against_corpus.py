import json
from functools import cache

import pytest

from orchestrator import compare_systems, score_file
from orchestrator.corpora.kinds.records import RecordTables
from tests.support import d2tctl
from trainable.errors import InputError

PUBLISHED_BLEU = {"tgen": 65.93, "tnt1": 65.61, "chen": 58.59, "sheff2": 54.36}
MILL = "Mill has cheap Thai food, Thai."
AROMI = "Aromi has Thai food."
CORPUS = (
    "id,name,food,text\na,Mill,Thai,Mill has cheap Thai food.\n"
    "b,Aromi,Greek,Aromi has Greek food.\nc,Mill,Thai,Thai food is at Mill.\n"
)


@pytest.fixture
def data(tmp_path):
    swapped = "name,food,text\nMill,Greek,Mill has Greek food.\nAromi,Thai,Aromi has Thai food."
    (tmp_path / "train.csv").write_text(swapped)
    (tmp_path / "test.csv").write_text(CORPUS)
    (tmp_path / "valid.csv").write_text("name,text\nZizzi,Zizzi is cheap.\n")
    return tmp_path


@pytest.mark.long
def test_the_e2e_challenges_systems_get_their_published_bleu(public_data, monkeypatch):
    monkeypatch.setattr(RecordTables, "gold", cache(RecordTables.gold))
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
        ("a.txt", f'{{"output": "{MILL}"}}\n{{"output": "{AROMI}"}}'),
        ("a.txt", MILL.replace(" ", "\r", 1) + f"\n{AROMI}\n"),
        ("a.txt", f"{MILL}\r{AROMI}\r"),
        ("a.txt", f"['{MILL}']\n['{AROMI}']"),
        ("a.txt", f"{MILL.split()}\n{AROMI.split()}"),
        ("a.txt", f"generated_text\n{MILL}\n{AROMI}"),
        ("a.csv", f"source;pred\nname[Aromi], food[Greek];{AROMI}\nfood[Thai], name[Mill];{MILL}"),
        ("a.csv", f"name;output\nAromi;{AROMI}\nMill;{MILL}"),
        ("a.csv", f"record;output\n{{'name': 'Aromi'}};{AROMI}\n{{'name': 'Mill'}};{MILL}"),
        ("a.csv", f"id;output\nb;{AROMI}\nc;{MILL}"),
        ("a.csv", f"id;output\na;{MILL}\nb;{AROMI}\nc;{MILL}"),
        ("a.csv", f"input_id;output\ntest-2;{AROMI}\ntest-1;{MILL}"),
        ("a.csv", f"idx;output\n1;{AROMI}\n0;{MILL}"),
        ("a.csv", f"text;hyp\nAromi has Greek food.;{AROMI}\nThai food is at Mill.;{MILL}"),
        ("a.csv", f"output;pred\nAromi has Greek food.;{AROMI}\nThai food is at Mill.;{MILL}"),
    ],
    ids=range(22),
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
        ("name\tfood\toutput\nMill\tThai\ta\nMill\tThai\tb", "row 3: a second output for name"),
        ("a\nb\nc", "3 outputs for the 2 inputs"),
        ("name[Mill]\ta\nname[Aromi]\tb", "line 1: this is more than an output"),
        ("", "no rows"),
        ("1,a\n2,b", "line 1: this is more than an output"),
        ("['It is.', 'It was.']\nb", "line 1: .* is a list of 2 texts"),
        ("[{'generated_text': 'a'}]\nb", "line 1.*nested too deeply"),
        ("id\toutput\na\ta\nz\tb", 'row 3: the test split has no input "z"'),
        ("input_id\toutput\nvalid-1\ta", "give --split valid"),
        ("text\tt5\nThai food is at Mill.\ta\nAromi has Greek food.\tb", 'own references.*"t5"'),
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


def test_the_command_says_which_columns_it_used_and_how_it_paired_the_rows(data):
    (data / "a.csv").write_text(f"name;text;t5\nAromi;x;{AROMI}\nMill;y;{MILL}")
    command = ("score", "a.csv", "--rules", "e2e", "--data", data, "--column", "T5")
    done = d2tctl(*command, "--json", cwd=data)
    assert json.loads(done.stdout)["fact_errors"] == 75
    for said in (done.stderr, " ".join(d2tctl(*command, cwd=data).stdout.split())):
        assert 'Scored "t5". Rows were paired with the 2 inputs of the test split by "name"' in said
        assert 'Not used: "text".' in said


@pytest.mark.parametrize(
    ("content", "warning"),
    [
        ("source;output\nMill | Thai;a\nAromi | Greek;b", 'position, since "source" names no'),
        ("output;prediction\na;b\nc;d", '"prediction" may hold outputs too'),
        ("Thai food is at Mill.\nAromi has Greek food.", "every output is one of its references"),
        ("\na", "1 of 2 outputs are empty"),
    ],
)
def test_a_doubtful_reading_is_a_warning(data, content, warning):
    (data / "a.csv").write_text(content)
    (found,) = score_file(data / "a.csv", "e2e", data=data).warnings
    assert warning in found


def test_a_leaked_test_set_is_named_beside_the_scores_of_files(data):
    (data / "a.txt").write_text(f"{MILL}\n{AROMI}\n")
    systems = [f"{name}={data / 'a.txt'}" for name in "ab"]
    assert "Leakage" not in str(compare_systems(systems, data=data))
    (data / "train.csv").write_text(CORPUS)
    leak = "Leakage: 2 of 2 test inputs are also in train"
    assert leak in score_file(data / "a.txt", data=data).warnings[-1]
    assert str(compare_systems(systems, data=data)).count(leak) == 1


def test_a_column_that_tells_only_some_inputs_apart_still_checks_the_order(data):
    (data / "test.csv").write_text(f"{CORPUS}d,Zizzi,Thai,Zizzi has Thai food.\n")
    (data / "a.csv").write_text("food,output\nThai,Mill\nGreek,Aromi\nThai,Zizzi\n")
    assert 'by "food" and position' in score_file(data / "a.csv", "e2e", data=data).notes[0]
    (data / "a.csv").write_text("food,output\nGreek,Aromi\nThai,Mill\nThai,Zizzi\n")
    with pytest.raises(InputError, match="row 2: the rows are not in the inputs' order"):
        score_file(data / "a.csv", "e2e", data=data)


def test_a_record_in_two_styles_has_an_output_for_each_or_one_for_both(tmp_path):
    for split in ("train", "valid", "test"):
        (tmp_path / f"{split}.csv").write_text(
            "name,style,text\nMill,dry,Mill is a cheap pub\nMill,warm,Do come to cheap Mill\n"
        )

    def bleu(content):
        (tmp_path / "a.csv").write_text(content)
        found = score_file(tmp_path / "a.csv", "e2e", data=tmp_path, controls=["style"])
        return found.scores["bleu"]

    rows = "name,style,output\nMill,{},Do come to cheap Mill\nMill,{},Mill is a cheap pub\n"
    assert bleu(rows.format("warm", "dry")) == pytest.approx(100)
    assert bleu(rows.format("dry", "warm")) < 20
    assert bleu("Do come to cheap Mill") == pytest.approx(100)


@pytest.mark.parametrize("content", ["Мельница\n", "name,output\nМельница,Мельница\n"])
def test_an_encoding_holds_for_the_outputs_and_the_corpus(tmp_path, content):
    for split in ("train", "valid", "test"):
        (tmp_path / f"{split}.csv").write_text("name,text\nМельница,Мельница тут\n", "cp1251")
    (tmp_path / "a.csv").write_text(content, "cp1251")
    result = score_file(tmp_path / "a.csv", "e2e", data=tmp_path, encoding="cp1251")
    assert result.scores["missing"] == 0
    assert sum("cp1251" in note and "Мельница" in note for note in result.notes) == 2
