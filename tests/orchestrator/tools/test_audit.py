import json

import numpy as np
import pytest
import sacrebleu
from hypothesis import given
from hypothesis import strategies as st

from orchestrator import audit_corpus
from orchestrator.corpora.leakage import leakage_warnings, overlaps
from orchestrator.corpora.market.alignment import FILES
from orchestrator.corpora.neighbours import nearest_numbers
from orchestrator.corpora.settings import DataSettings
from orchestrator.corpora.sources import read_corpus
from orchestrator.tools.audit import score_baselines
from tests.support import d2tctl, read_lines, write_lines
from trainable.corpus.prepared import SPLITS, Corpus, Sample
from trainable.corpus.storage import load_corpus, write_corpus_files
from trainable.metrics.terms import TableTerms

RULES = {"rises": ("falls",), "falls": ("rises",)}


def corpus_of(*splits):
    """Each split is a list of (features, hour, sentence, ...)."""
    examples = {name: [] for name in SPLITS}
    for name, rows in zip(SPLITS, splits, strict=True):
        for features, hour, *texts in rows:
            references = [tuple(text.split()) for text in texts]
            sample = Sample("id", np.atleast_1d(features), hour, np.zeros(1), references)
            examples[name].append(sample)
    return Corpus.of("alignment", {"x": 1}, examples, has_hours=True)


def test_inputs_sentences_and_whole_examples_are_counted_apart():
    train = [(1, 9, "a", "b"), (2, 9, "a"), (3, 9, "c")]
    valid = [(1, 9, "b", "z"), (2, 9, "c"), (3, 10, "c"), (4, 9, "y")]
    found = {
        (o.earlier, o.later): o[2:-1] for o in overlaps(corpus_of(train, valid, [(4, 9, "y")]))
    }
    assert found == {
        ("train", "valid"): (4, 2, 5, 3, 2, 1),
        ("train", "test"): (1, 0, 1, 0, 0, 0),
        ("valid", "test"): (1, 1, 1, 1, 0, 1),
    }


def numbered(inputs, sentences):
    return [(x, 9, f"sentence {n}") for x, n in zip(inputs, sentences, strict=True)]


@pytest.mark.parametrize(
    ("inputs", "sentences", "warned"),
    [
        (range(96, 196), range(100, 200), []),
        (range(95, 195), range(100, 200), ["5 of 100 test inputs are also in train"]),
        (range(100, 200), range(76, 176), []),
        (range(100, 200), range(75, 175), ["25 of 100 test sentences are also in train"]),
    ],
)
def test_only_serious_leakage_is_warned_of(inputs, sentences, warned):
    train = numbered(range(100), range(100))
    valid = numbered([-1], [-1])
    warnings = leakage_warnings(corpus_of(train, valid, numbered(inputs, sentences)))
    assert len(warnings) == len(warned) and all(map(str.__contains__, warnings, warned))


def test_formulas_that_every_split_repeats_are_no_leak():
    splits = (numbered(range(start, start + 90), [0, 1, 2] * 30) for start in (0, 100, 200))
    assert leakage_warnings(corpus_of(*splits)) == []


def test_the_simulator_does_not_leak(corpus):
    assert leakage_warnings(corpus) == []


def test_truce_does_not_leak(public_data):
    assert leakage_warnings(read_corpus(DataSettings(str(public_data / "truce")))) == []


ROWS = st.lists(
    st.tuples(st.lists(st.integers(20_000, 20_009), min_size=3, max_size=3), st.integers(9, 11)),
    min_size=1,
    max_size=12,
)


@given(ROWS, ROWS)
def test_the_neighbour_is_the_nearest_of_the_same_hour_if_there_is_one(train, valid):
    train_rows = [(x, hour, "a") for x, hour in train]
    valid_rows = [(x, hour, "a") for x, hour in valid]
    known, asking, _ = corpus_of(train_rows, valid_rows, valid_rows).splits.values()
    for (x, hour), found in zip(valid, nearest_numbers(known, asking), strict=True):
        ranks = [(its_hour != hour, np.sum(np.subtract(x, y) ** 2)) for y, its_hour in train]
        assert ranks[found] == min(ranks)


def test_baselines_are_scored_on_validation_alone():
    up = "the price rises at the end"
    down = "the price falls at the start"
    train = [(1, 9, up), (2, 9, up), (9, 9, "it sinks", down), (20, 9, down), (0, 9, up)]
    valid = [(1.2, 9, up), (8, 9, down), (7, 9, down), (3, 9, down)]
    terms = TableTerms(RULES)
    found = score_baselines(corpus_of(train, valid, [(1, 9, up)]), terms, "none")
    assert found == score_baselines(corpus_of(train, valid, [(8, 9, down)] * 9), terms, "none")
    assert found["most_frequent"]["sentence"] == up.split()
    for name, outputs, error_rate in (
        ("most_frequent", [up] * 4, 75),
        ("nearest_neighbour", [up, down, down, up], 25),
    ):
        bleu = sacrebleu.corpus_bleu(outputs, [[row[2] for row in valid]], tokenize="none")
        assert found[name]["valid"]["bleu"] == pytest.approx(bleu.score)
        assert found[name]["valid"]["error_rate"] == error_rate


def test_the_command_exposes_a_validation_split_copied_from_train(own_corpus, tmp_path):
    rows = read_lines(own_corpus / FILES["train"])[:20]
    write_lines(own_corpus / FILES["valid"], rows)
    found = json.loads(d2tctl("data", "audit", own_corpus, "--json", cwd=tmp_path).stdout)
    assert found["baselines"]["nearest_neighbour"]["valid"]["bleu"] == pytest.approx(100)
    assert found["overlaps"][0]["shared_examples"] == 20
    assert found["warnings"] == leakage_warnings(read_corpus(DataSettings(str(own_corpus))))
    assert "Leakage: 20 of 20 valid inputs are also in train" in found["warnings"][0]


def test_unknown_words_and_the_sentences_that_metrics_judge_are_counted(own_corpus):
    sentences = [["高", "新語", "新語"], ["高", "安"], ["日経平均", "珍語"]]
    rows = zip(read_lines(own_corpus / FILES["test"]), sentences, strict=False)
    write_lines(own_corpus / FILES["test"], [row | {"processed_tokens": s} for row, s in rows])
    test = audit_corpus(own_corpus)["splits"]["test"]
    assert (test["tokens"], test["unknown_tokens"]) == (7, 3)
    assert test["unknown_words"] == {"新語": 2, "珍語": 1}
    assert (test["sentences_with_terms"], test["sentences_judged"]) == (2, 1)


@pytest.mark.parametrize(
    ("times", "share"),
    [
        (["2001-01-11 09:00:00+09:00", "2001-01-21"], 0),
        (["2001-01-19T00:00:00Z", "2001-01-09"], 0.2),
        (["2001-01-05"], 1),
        (["2001-01-05", None], None),
    ],
)
def test_overlapping_time_ranges_are_measured_and_warned_of(own_corpus, tmp_path, times, share):
    train = ["2001-01-11", "2001-01-01", "2001-01-05"]
    for split, its_times in (("train", train), ("valid", times)):
        rows = zip(read_lines(own_corpus / FILES[split]), its_times, strict=False)
        write_lines(own_corpus / FILES[split], [row | {"t": time} for row, time in rows])
    write_corpus_files(read_corpus(DataSettings(str(own_corpus))), tmp_path / "prepared")
    corpus = load_corpus(tmp_path / "prepared")
    assert next(overlaps(corpus)).shared_time == share
    assert any("time range" in warning for warning in leakage_warnings(corpus)) == bool(share)
