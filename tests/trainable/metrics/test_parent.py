"""PARENT against ToTTo's published sample, and on cases small enough to work out."""

import json
from itertools import chain

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from orchestrator import score_file
from tests.support import write_lines
from trainable.metrics.standard.parent import SMOOTHING, ParentInput
from trainable.metrics.text import tokenise

TEXTS = st.lists(st.sampled_from("abcdef"), max_size=8).map(tuple)


def totto_input(row):
    """A text may draw on the whole table, and should say the titles and the highlighted cells."""
    titles = [row["table_page_title"], row["table_section_title"]]
    highlighted = [row["table"][line][column]["value"] for line, column in row["highlighted_cells"]]
    cells = [cell["value"] for cell in chain.from_iterable(row["table"])]
    known_words = tokenise(" ".join([*cells, *titles, row["table_section_text"]]))
    references = [tokenise(each["final_sentence"]) for each in row["sentence_annotations"]]
    return ParentInput(list(map(tokenise, highlighted + titles)), known_words, references)


def test_tottos_sample_gets_its_published_scores(public_data):
    folder = public_data / "totto"
    rows = list(map(json.loads, (folder / "dev_sample.jsonl").read_text("utf-8").splitlines()))
    outputs = map(tokenise, (folder / "output_sample.txt").read_text("utf-8").splitlines())
    pairs = zip(rows, outputs, strict=True)
    scores = 100 * np.array([totto_input(row).score(output) for row, output in pairs])
    overlaps = np.array([row["overlap_subset"] for row in rows])
    assert scores.mean(axis=0) == pytest.approx([76.11, 43.83, 53.34], abs=0.01)
    assert scores[overlaps, 2].mean() == pytest.approx(41.34, abs=0.01)
    assert scores[~overlaps, 2].mean() == pytest.approx(71.35, abs=0.01)


def scored(output, *references, entries=("Aromi", "Thai", "riverside")):
    entries = list(map(tokenise, entries))
    prepared = ParentInput(entries, set().union(*entries), list(map(tokenise, references)))
    return prepared.score(tokenise(output))


def test_a_word_of_the_input_is_right_though_the_reference_lacks_it():
    # Of the n-grams that end in it, "riverside" makes 1/1, 1/2, 2/3 and 2/4 entailed.
    shares = [5 / 5, 3.5 / 4, (2 + 2 / 3) / 3, 1.5 / 2]
    found = scored("Aromi serves Thai food riverside", "Aromi serves Thai food")
    assert found.precision == pytest.approx(np.prod(shares) ** 0.25)
    assert found.recall == pytest.approx(1)
    assert scored("Aromi serves Thai food daily", "Aromi serves Thai food").precision < 0.8


def test_what_a_reference_adds_to_the_input_need_not_be_recalled():
    said = "Aromi by riverside is Thai , we all hear"
    assert scored(said, f"{said} from its loyal old guests").recall == pytest.approx(1)


def test_saying_nothing_scores_nothing():
    assert scored("", "Aromi serves Thai food") == pytest.approx((0, SMOOTHING, 0))


@given(TEXTS, st.lists(TEXTS, min_size=1, max_size=3), st.lists(TEXTS, max_size=3))
def test_the_scores_are_shares_and_those_of_the_best_reference(output, references, entries):
    known_words = set().union(*entries)
    found = ParentInput(entries, known_words, references).score(output)
    each = [ParentInput(entries, known_words, [one]).score(output) for one in references]
    assert all(0 <= score <= 1 + 1e-9 for score in found)
    assert found in each
    assert found.f_score == max(one.f_score for one in each)


@pytest.mark.parametrize(("value", "is_doubted"), [("Thai", False), ("code_17", True)])
def test_it_warns_where_the_references_do_not_spell_the_values(tmp_path, value, is_doubted):
    (tmp_path / "data").mkdir()
    for split in ("train", "valid", "test"):
        row = {"food": value, "text": f"They cook Thai in {split}."}
        write_lines(tmp_path / "data" / f"{split}.jsonl", [row])
    (tmp_path / "outputs.txt").write_text("They cook Thai.")
    found = score_file(tmp_path / "outputs.txt", data=tmp_path / "data", metrics="parent")
    assert any("PARENT looks for" in warning for warning in found.warnings) == is_doubted
