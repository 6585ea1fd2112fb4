"""Scores by a column, with the corpus's own rules, and with terms that are phrases."""

import json

import pytest

from orchestrator import InputError, score_file
from tests.support import d2tctl, write_lines

ROWS = [
    ("Oxo", "pub", "Oxo is a pub in the old town."),
    ("Zed", "inn", "Zed is an inn by the new bridge."),
    ("Ash", "pub", "Ash is a pub in the old town."),
]


@pytest.fixture
def folder(tmp_path):
    (tmp_path / "data").mkdir()
    rows = [{"name": name, "category": kind, "text": text} for name, kind, text in ROWS]
    for split, own in (("train", rows[:1]), ("valid", rows), ("test", rows)):
        write_lines(tmp_path / "data" / f"{split}.jsonl", own)
    outputs = [ROWS[0][2], "Zed is a pub.", ROWS[2][2]]
    lines = [{"output": text, "batch": n} for text, n in zip(outputs, (10, 9, 9), strict=True)]
    write_lines(tmp_path / "out.jsonl", lines)
    return tmp_path


def scored(folder, by):
    return score_file(folder / "out.jsonl", data=folder / "data", by=by)


def test_scores_are_split_by_whether_train_has_the_category(folder):
    command = ["score", "out.jsonl", "--data", "data", "--by", "seen"]
    found = json.loads(d2tctl(*command, "--json", cwd=folder).stdout)
    seen = found["groups"]["seen"]
    unseen = found["groups"]["unseen"]
    assert (seen["bleu"], seen["fact_errors"], seen["error_rate"]) == (pytest.approx(100), 0, 0)
    assert (unseen["fact_errors"], unseen["error_rate"]) == (100, 50)
    assert found["fact_errors"] == pytest.approx(100 / 3)
    shown = d2tctl(*command, cwd=folder).stdout
    assert "Scores (%) by seen" in shown and "Fact errors by field" in shown


def test_a_field_or_a_column_of_the_file_splits_them_too(folder):
    assert scored(folder, "Category").group_sizes == {"inn": 1, "pub": 2}
    assert list(scored(folder, "batch").group_sizes.items()) == [("9", 2), ("10", 1)]
    with pytest.raises(InputError, match='Did you mean "category"'):
        scored(folder, "categry")


def test_without_rules_or_a_corpus_only_bleu_is_given(tmp_path):
    path = write_lines(tmp_path / "o.jsonl", [{"output": "It is up.", "reference": "It is down."}])
    assert list(score_file(path).scores) == ["bleu"]
    for arguments, message in (({"by": "seen"}, "occurs in train"), ({"rules": "facts"}, "--data")):
        with pytest.raises(InputError, match=message):
            score_file(path, **arguments)


def test_the_longest_phrase_is_the_term_in_any_letter_case(tmp_path):
    (tmp_path / "r.toml").write_text('[[group]]\nterms = ["Available", "NOT available"]\n')
    pairs = [
        ("It is available.", "It is not available."),
        ("Not available!", "It's not available."),
    ]
    path = write_lines(tmp_path / "o.jsonl", [{"output": a, "reference": b} for a, b in pairs])
    scores = score_file(path, tmp_path / "r.toml").scores
    assert (scores["recall"], scores["precision"], scores["error_rate"]) == (50, 50, 50)


@pytest.mark.parametrize(
    ("system", "published"),
    [("t5-small", (56.34, 65.05, 45.37)), ("bart-base", (53.11, 62.74, 41.53))],
)
@pytest.mark.long
def test_webnlgs_bleu_is_the_published_one(public_data, system, published):
    outputs = public_data / "webnlg-outputs" / f"{system}.txt"
    found = score_file(outputs, data=public_data / "webnlg", by="seen")
    bleu = [each["bleu"] for each in (found.scores, found.groups["seen"], found.groups["unseen"])]
    assert bleu == pytest.approx(published, abs=0.06)
    assert found.bleu_signature.startswith("protocol:webnlg-2017|nrefs:first3|")
