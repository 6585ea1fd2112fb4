"""The model for records, against itself: every way of computing a likelihood must agree."""

from dataclasses import replace

import numpy as np
import pytest
import torch

from orchestrator.corpora.rules import find_rule_table
from orchestrator.corpora.settings import DataSettings
from orchestrator.corpora.sources import read_corpus
from tests.restaurants import write_corpus
from tests.support import CPU, make_trial
from trainable.contrasts.arrays import ContrastArrays
from trainable.corpus.payload import learn_vocabulary
from trainable.corpus.vocabulary import END, START, UNKNOWN, Edit, EncodedInputs
from trainable.evaluation.decoding import advance
from trainable.models.build import initial_model
from trainable.settings import ModelSettings, TrainSettings, rule_words
from trainable.training.batches import gold_batch, sentence_pairs
from trainable.training.cohort import Cohort
from trainable.training.likelihood import ending_log_probs, token_log_probs
from trainable.training.packing import InputTable

RULES = find_rule_table("e2e").rules
SMALL = ModelSettings(hidden=10, word_embedding=6, min_word_count=5)
EVERYTHING = {"copy": True, "checklist": True}
VARIANTS = [
    {"attention": False, "controls": "none"},
    {"controls": "tokens", "delexicalise": ("name",)},
    {"copy": True},
    EVERYTHING,
]


@pytest.fixture(scope="module")
def corpus(tmp_path_factory):
    folder = write_corpus(tmp_path_factory.mktemp("records"))
    return read_corpus(DataSettings(str(folder), controls=("style", "length")))


def trial_of(corpus, loss="base", strength=None, **settings):
    return make_trial(
        corpus,
        loss,
        strength,
        train_rules={} if loss == "base" else RULES,
        eval_rules=RULES,
        rule_words=rule_words(RULES),
        model=replace(SMALL, **settings),
        train=TrainSettings(learning_rate=0.02),
    )


def prepared(corpus, settings):
    trial = trial_of(corpus, **settings)
    vocabulary = learn_vocabulary(corpus, trial.rule_words, trial.model)
    model = initial_model(trial, vocabulary)
    for weight in model.parameters():
        weight *= 3
    return model, vocabulary, vocabulary.encode(corpus, "valid")


def word_by_word(model, encoded, index, swap=None):
    """One sentence's log-probability, with no other beside it and no padding."""
    (features, hours, _), sentences, _ = encoded
    row = features[sentences.owners[index]]
    alone = EncodedInputs(row[None, row[:, 0] > 0], hours[:1])
    start = model.start(InputTable(alone, CPU).take(np.array([0])))
    words = sentences.tokens[sentences.starts[index] :][1 : sentences.steps[index] + 1].copy()
    if swap:
        words[swap[0]] = swap[1]
    state = start
    total = 0.0
    for before, word in zip([START, *words], words, strict=False):
        state = advance(model, state, np.array([0]), np.array([before]))
        total += model.logits(state)[0].log_softmax(0)[word].item()
    assert word == END
    return total


@pytest.mark.parametrize("settings", VARIANTS)
def test_a_padded_batch_gives_each_sentence_what_it_has_alone_word_by_word(corpus, settings):
    model, vocabulary, encoded = prepared(corpus, settings)
    chosen = np.arange(8)
    steps = 1 + chosen % 3
    words = np.full(8, vocabulary.ids["[style=warm]"])
    places = encoded.sentences.starts[chosen] + 1 + steps
    edits = [Edit(at, at + 1, (words[0],)) for at in places]
    arrays = ContrastArrays.of(encoded.sentences, [edits])
    inputs = InputTable(encoded.inputs, CPU).take(encoded.sentences.owners[chosen])
    batch = gold_batch(inputs, encoded.sentences, chosen, arrays)
    totals = torch.zeros(8).index_add(0, batch.text.rows, token_log_probs(model, batch)[0])
    expected = [word_by_word(model, encoded, index) for index in chosen]
    assert totals.tolist() == pytest.approx(expected, rel=1e-4)

    gold, contrast = ending_log_probs(
        model, sentence_pairs(inputs, encoded.sentences, arrays, chosen)
    )
    swapped = [word_by_word(model, encoded, i, (steps[i], words[i])) for i in chosen]
    assert (gold - contrast).tolist() == pytest.approx(np.subtract(expected, swapped), abs=1e-3)


def test_copying_gives_a_distribution_in_which_only_the_inputs_own_new_words_can_come(corpus):
    model, vocabulary, (inputs, *_) = prepared(corpus, EVERYTHING)
    rows = np.arange(5)
    start = model.start(InputTable(inputs, CPU).take(rows))
    probabilities = model.eval().logits(advance(model, start, rows, np.full(5, START))).exp()
    assert probabilities.sum(1).tolist() == pytest.approx([1] * 5)
    slots = probabilities[:, len(vocabulary.words) :]
    assert (slots[:, 0] > 0).all() and (slots[:, 1:] == 0).all()


def test_the_checklist_ticks_a_fact_off_when_its_word_is_read_and_not_before(corpus):
    trial = trial_of(corpus, checklist=True)
    vocabulary = learn_vocabulary(corpus, trial.rule_words, trial.model)
    model = initial_model(trial, vocabulary)
    split = corpus.splits["train"]
    first = np.array([0])
    state = model.start(InputTable(vocabulary.encode_inputs(split), CPU).take(first))
    said = []
    for word in ("serves", split.records[0].record[1][1].lower()):
        state = advance(model, state, first, np.array([vocabulary.ids[word]]))
        said.append(1 - (-state.cell[0, 2 * SMALL.hidden :][:2]).exp())
    assert said[0].max() < 0.05 and said[1][0] < 0.05 and said[1][1] > 0.9


@pytest.mark.parametrize("settings", VARIANTS[1:])
def test_the_ids_of_a_reference_spell_it_again(corpus, settings):
    _, vocabulary, (_, sentences, _) = prepared(corpus, settings)
    for index, (reference,) in enumerate(corpus.references("valid")):
        ids = sentences.tokens[sentences.starts[index] + 1 :][: len(reference)].tolist()
        assert UNKNOWN not in ids
        assert vocabulary.spell(ids, corpus.splits["valid"], index) == reference


@pytest.mark.parametrize(
    "losses", [[("base",), ("unlike", 5.0), ("token", 5.0)], [("sent", 1.0), ("sent", 9.0)]]
)
@pytest.mark.parametrize("settings", VARIANTS[::3])
def test_every_loss_trains_it_in_a_cohort_as_it_does_alone(corpus, losses, settings):
    trials = [trial_of(corpus, *loss, **settings) for loss in losses]
    alone = [Cohort([trial], corpus, CPU).train_epoch(1)[0] for trial in trials]
    assert len(set(alone)) == len(trials)
    assert Cohort(trials, corpus, CPU).train_epoch(1) == pytest.approx(alone, rel=0.002)
    rounded = [replace(trial, precision="bf16") for trial in trials]
    assert Cohort(rounded, corpus, CPU).train_epoch(1) == pytest.approx(alone, rel=0.03)


def test_the_learning_rate_decays_by_the_epoch_wherever_training_began(corpus):
    def step(epoch, rate, decay):
        trial = replace(trial_of(corpus), train=TrainSettings(rate, decay=decay))
        return Cohort([trial], corpus, CPU).train_epoch(epoch, batches=3)

    assert step(3, 0.04, 0.5) == step(3, 0.01, 1.0) != step(3, 0.04, 1.0)
