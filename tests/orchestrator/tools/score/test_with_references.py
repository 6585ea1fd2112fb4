import json
from unicodedata import normalize

import pytest
import sacrebleu

from orchestrator import score_file
from tests.support import CASES, d2tctl, write_lines
from trainable.errors import InputError


def test_the_command_gives_the_case_files_scores(tmp_path):
    command = ("score", CASES / "term_metrics.jsonl", "--rules", "nikkei")
    found = json.loads(d2tctl(*command, "--json", cwd=tmp_path).stdout)
    expected = json.loads((CASES / "term_metrics.expected.json").read_text())
    for metric in ("bleu", "recall", "precision", "error_rate"):
        assert found[metric] == pytest.approx(expected[metric], abs=1e-4)
    assert "12 reference terms, 13 generated terms" in d2tctl(*command, cwd=tmp_path).stdout


def test_running_text_is_scored_as_sacrebleu_scores_it(tmp_path):
    outputs = ["It is a Cheap pub, by the river.", "The rating is high."]
    references = [
        ["It's a cheap pub by the river.", "A cheap pub, by the river!"],
        ["The rating is low."],
    ]
    rows = [{"output": o, "references": r} for o, r in zip(outputs, references, strict=True)]
    result = score_file(write_lines(tmp_path / "a.jsonl", rows), "e2e")
    bleu = sacrebleu.BLEU(lowercase=True)
    streams = [[references[0][0], references[1][0]], [references[0][1], None]]
    assert result.scores["bleu"] == pytest.approx(bleu.corpus_score(outputs, streams).score)
    assert result.bleu_signature == str(bleu.get_signature())
    assert (result.scores["recall"], result.scores["error_rate"]) == pytest.approx(
        (200 / 3, 100 / 3)
    )


@pytest.mark.parametrize(
    ("rows", "message"),
    [
        ([], "no rows"),
        ([{"output": "高"}], 'line 1: give "output", and either'),
        ([{"output": None, "reference": "高"}], "line 1: None is no text"),
        ([{"output": "高", "references": "高"}], "line 1: .* must be a list"),
        ([{"output": "日経平均続伸", "reference": "日経平均反落"}], "lists of tokens"),
    ],
)
def test_a_file_that_cannot_be_scored_says_why(tmp_path, rows, message):
    with pytest.raises(InputError, match=message):
        score_file(write_lines(tmp_path / "a.jsonl", rows), "nikkei")


@pytest.mark.parametrize(
    "row",
    [
        {"output": ["it", "rises"], "references": ["it", "rises"]},
        {"output": "it rises late", "reference": ["it declines late", "it dips late"]},
        {"output": ["it rises late"], "references": ["it rises late"]},
    ],
)
def test_a_list_under_the_wrong_key_is_refused(tmp_path, row):
    with pytest.raises(InputError, match=r"line 1: .*one text's tokens"):
        score_file(write_lines(tmp_path / "a.jsonl", [row]), "truce")


def test_neither_an_empty_list_nor_decomposed_text_hides_an_error(tmp_path):
    english = [{"output": "Rises.", "reference": "Declines."}, {"output": [], "reference": "flat"}]
    japanese = [{"output": [normalize("NFD", "下げ幅")], "reference": ["上げ幅"]}]
    for rows, rules in ((english, "truce"), (japanese, "nikkei")):
        assert (
            score_file(write_lines(tmp_path / "a.jsonl", rows), rules).scores["error_rate"] == 100
        )


SHORT = "it rises at first"
LONG = "it rises at first and then it declines"


@pytest.mark.parametrize(
    "references",
    [
        {"references": [LONG, ""]},
        {"references": [None, LONG, " "]},
        {"references": [LONG, float("nan")]},
        {"references": str([LONG])},
        {"reference": "", "reference_2": LONG},
        {"ref1": LONG, "ref2": None},
    ],
    ids=range(6),
)
def test_padding_is_no_reference(tmp_path, references):
    result = score_file(
        write_lines(tmp_path / "a.jsonl", [{"output": SHORT} | references]), "truce"
    )
    assert result.scores["bleu"] == pytest.approx(sacrebleu.corpus_bleu([SHORT], [[LONG]]).score)
    assert result.bleu_signature.startswith("nrefs:1|")


def test_a_row_with_only_padding_is_refused(tmp_path):
    path = write_lines(tmp_path / "a.jsonl", [{"output": SHORT, "references": ["", None]}])
    with pytest.raises(InputError, match="line 1: it has no reference"):
        score_file(path, "truce")


def test_the_keys_that_were_used_and_left_are_named(tmp_path):
    path = write_lines(tmp_path / "a.jsonl", [{"t5": SHORT, "output": "x", "reference": LONG}])
    assert score_file(path, "truce", column="t5").notes == (
        'Scored "t5" against "reference" of the same row, as running text.',
        'Not used: "output".',
    )
