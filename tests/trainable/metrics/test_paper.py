import json
from itertools import zip_longest

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sacrebleu.metrics import BLEU

from tests.support import CASES, NIKKEI, count_output, read_lines
from trainable.metrics.paper import OUTPUT_COUNTS, count_terms, score
from trainable.metrics.terms import TableTerms, Truth


def totals(pairs):
    counts = [
        count_output(tuple(out), Truth(tuple(map(tuple, refs))), TableTerms(NIKKEI.rules))
        for out, refs in pairs
    ]
    return dict(zip(OUTPUT_COUNTS, np.sum(counts, axis=0).tolist(), strict=True))


def test_the_case_file_gives_the_expected_scores():
    rows = read_lines(CASES / "term_metrics.jsonl")
    expected = json.loads((CASES / "term_metrics.expected.json").read_text())
    counts = totals((row["output"], [row["reference"]]) for row in rows)
    found = counts | score(counts)
    assert {key: found[key] for key in expected} == pytest.approx(expected, abs=1e-4)
    assert found["f1"] == pytest.approx(43.7956, abs=1e-4)


def test_each_reference_is_a_pair_of_its_own():
    references = [("続伸",), ("反落",), ("高", "安"), ("横ばい",)]
    assert count_terms(("続伸",), references, NIKKEI.rules)._asdict() == {
        "reference_terms": 2,
        "generated_terms": 3,
        "hits": 1,
        "errors": 1,
        "shared_terms": 1,
    }


def test_a_ratio_of_nothing_is_null():
    scores = score(totals([(["横ばい"], [["続伸"]])]))
    assert (scores["recall"], scores["precision"], scores["f1"]) == (0, None, None)
    assert scores["accuracy"] is None


AWKWARD = ["a", "a b", "b", "\u3000", "", "a%20b", "\n"]
sentences = st.lists(st.sampled_from(AWKWARD), min_size=1, max_size=9)


@given(st.lists(st.tuples(sentences, st.lists(sentences, min_size=1, max_size=3)), min_size=1))
def test_bleu_is_sacrebleus_on_opaque_tokens(pairs):
    def line(tokens):
        return " ".join(str(AWKWARD.index(token)) for token in tokens)

    streams = list(zip_longest(*(map(line, references) for _, references in pairs)))
    bleu = BLEU(tokenize="none")
    expected = bleu.corpus_score([line(output) for output, _ in pairs], streams)
    assert score(totals(pairs))["bleu"] == pytest.approx(expected.score)
