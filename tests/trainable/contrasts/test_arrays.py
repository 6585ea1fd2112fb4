"""Contrasts of any length: what the losses and accuracy see, against whole sentences."""

from dataclasses import replace
from itertools import chain, pairwise

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from tests.support import CPU, TINY_MODEL, make_trial
from tests.trainable.training.test_losses import Bigram, inputs
from trainable.contrasts import accuracy_contrasts, training_contrasts
from trainable.contrasts.arrays import ContrastArrays, encode_contrasts
from trainable.corpus.payload import learn_vocabulary
from trainable.corpus.prepared import SPLITS, Corpus, Sample
from trainable.corpus.vocabulary import END, START, Edit, Sentences
from trainable.evaluation.accuracy import AccuracyScorer
from trainable.rules import JOINT, from_pairs
from trainable.settings import rule_words
from trainable.training.batches import gold_batch, sentence_pairs
from trainable.training.likelihood import ending_log_probs

WORDS = st.lists(st.integers(3, 5), max_size=4)
TABLE = torch.randn(6, 6, generator=torch.Generator().manual_seed(0))


@st.composite
def edited(draw):
    """Some sentences, edits of them, and each (sentence's number, edited sentence)."""
    texts = draw(st.lists(WORDS, min_size=1, max_size=3))
    gold = Sentences.of(
        words=np.fromiter(chain.from_iterable(texts), np.int64),
        lengths=np.array([len(text) for text in texts]),
        owners=np.arange(len(texts)),
    )
    edits = []
    whole = set()
    for number, text in enumerate(texts):
        ends = st.integers(0, len(text))
        for a, b, words in draw(st.lists(st.tuples(ends, ends, WORDS), max_size=3)):
            start, end = sorted((a, b))
            first = gold.starts[number] + 1
            edits.append(Edit(first + start, first + end, tuple(words)))
            if (contrast := [*text[:start], *words, *text[end:]]) != text:
                whole.add((number, (*contrast, END)))
    return texts, gold, ContrastArrays.of(gold, [edits]), whole


def spelt_out(gold, arrays):
    for contrast, (number, place) in enumerate(zip(arrays.sentences, arrays.places, strict=True)):
        ending = arrays.tokens(
            np.full(arrays.steps[contrast], contrast), np.arange(arrays.steps[contrast])
        )
        yield number, (*gold.tokens[gold.starts[number] + 1 : place], *ending)


def likelihood(words):
    return sum(TABLE.log_softmax(1)[pair].item() for pair in pairwise([START, *words]))


@given(edited())
def test_contrasts_are_the_edited_sentences_and_start_where_those_first_differ(case):
    _, gold, arrays, whole = case
    assert set(spelt_out(gold, arrays)) == whole
    assert (arrays.tokens(np.arange(len(arrays.places)), 0) != gold.tokens[arrays.places]).all()


@pytest.mark.parametrize("bucketed", [False, True])
@given(case=edited())
def test_sent_compares_whole_sentences(case, bucketed):
    texts, gold, arrays, _ = case
    if count := len(arrays.places):
        paired = sentence_pairs(
            inputs(count + bucketed), gold, arrays, np.arange(count), bucketed=bucketed
        )
        ours, theirs = ending_log_probs(Bigram(TABLE), paired)
        pairs = spelt_out(gold, arrays)
        expected = [likelihood([*texts[at], END]) - likelihood(contrast) for at, contrast in pairs]
        assert (ours - theirs)[:count].tolist() == pytest.approx(expected, abs=1e-4)


@given(edited())
def test_accuracy_compares_whole_sentences(case):
    texts, gold, arrays, whole = case
    model = Bigram(TABLE)
    scorer = AccuracyScorer(gold, slice(0, len(texts)), arrays, CPU)
    (wins,) = scorer.wins(model, model.start(inputs(len(texts))))
    assert scorer.owners.tolist() == sorted({number for number, _ in whole})
    for number, won in zip(scorer.owners, wins, strict=True):
        best = max(likelihood(contrast) for at, contrast in whole if at == number)
        if abs(lead := likelihood([*texts[number], END]) - best) > 1e-4:
            assert won == (lead > 0)


def phrase_rules(*pairs):
    return from_pairs((a.replace(" ", JOINT), b.replace(" ", JOINT)) for a, b in pairs)


@pytest.fixture
def phrases():
    texts = ["it is not available now", "it is available", "it went up a lot"]
    samples = [Sample("", np.zeros(1), 0, np.zeros(1), [tuple(text.split())]) for text in texts]
    corpus = Corpus.of("t", {"x": 1}, dict.fromkeys(SPLITS, samples), has_hours=False)
    rules = phrase_rules(
        ("available", "not available"),
        ("not available", "available"),
        ("went up", "went down"),
        ("went up", "went down sharply"),
    )
    trial = make_trial(corpus, "token", 1.0, train_rules=rules, eval_rules=rules)
    trial = replace(trial, rule_words=rule_words(rules))
    vocabulary = learn_vocabulary(corpus, trial.rule_words, TINY_MODEL)
    return trial, corpus, vocabulary, vocabulary.encode(corpus, "train")


def compared(trials, corpus, vocabulary, train):
    """Each (gold token, contrast) of a batch, and which trials use it."""
    arrays = encode_contrasts(train, training_contrasts(trials, corpus))
    batch = gold_batch(inputs(3), train.sentences, np.arange(3), arrays)
    words = vocabulary.words
    pairs = zip(batch.targets[batch.positions], batch.contrasts, batch.is_used.T, strict=True)
    return sorted((words[gold], words[other], used.tolist()) for gold, other, used in pairs)


def test_token_losses_compare_phrases_once_where_they_first_differ(phrases):
    trial, *rest = phrases
    assert compared([trial], *rest) == [
        ("available", "not", [True]),
        ("not", "available", [True]),
        ("up", "down", [True]),
    ]
    assert (
        len(encode_contrasts(rest[-1], [accuracy_contrasts(trial, rest[0], "train")]).places) == 4
    )


def test_a_longer_term_hides_a_shorter_one_even_outside_the_subset(phrases):
    trial, *rest = phrases
    subset = replace(trial, train_rules=phrase_rules(("available", "not available")))
    assert compared([subset, trial], *rest) == [
        ("available", "not", [True, True]),
        ("not", "available", [False, True]),
        ("up", "down", [False, True]),
    ]
