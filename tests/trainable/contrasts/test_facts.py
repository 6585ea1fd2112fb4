"""Contrasts that come from each record, and the term metrics that go with them."""

from dataclasses import replace

import numpy as np
import pytest

from orchestrator.corpora.settings import DataSettings
from orchestrator.corpora.sources import read_corpus
from tests.restaurants import write_corpus
from tests.support import CPU, make_trial, write_lines
from trainable.contrasts import accuracy_contrasts, training_contrasts
from trainable.contrasts.arrays import encode_contrasts
from trainable.contrasts.facts import FactContrasts
from trainable.corpus.payload import learn_vocabulary
from trainable.corpus.records import matcher_of
from trainable.errors import InputError
from trainable.metrics.terms import FactTerms, Truth
from trainable.metrics.text import tokenise
from trainable.settings import FineTuning, ModelSettings, TrainSettings, facts_key
from trainable.training.cohort import Cohort

LEXICON = """
negations = ["not"]
[fields.multi]
opposites = [["yes", "no"]]
phrases = { yes = ["multiplayer"], no = ["single player"] }
[fields.price]
same = [["low", "cheap"]]
"""
GAMES = [
    ("name[Oxo], multi[yes], price[low]", "Oxo is multiplayer. It is low in price."),
    ("name[Zed], multi[no], price[cheap]", "Is Zed the cheap single-player game?"),
    ("name[Big Sky], multi[no], price[dear]", "Big Sky is dear and not multiplayer."),
]


def corpus_of(folder, rows, lexicon=""):
    for split in ("train", "valid", "test"):
        write_lines(folder / f"{split}.jsonl", rows)
    (folder / "facts.toml").write_text(lexicon)
    return read_corpus(DataSettings(str(folder)))


@pytest.fixture
def games(tmp_path):
    return corpus_of(tmp_path, [{"mr": mr, "text": text} for mr, text in GAMES], LEXICON)


def contrasts(corpus, number, subset):
    (gold,) = corpus.references("train")[number]
    return {
        " ".join((*gold[: each.start], *each.words, *gold[each.end :]))
        for each in FactContrasts(corpus).draw("train", seed=0)
        if each.sentence == number and subset in each.subsets
    }


def test_a_wrong_value_is_worded_as_in_training_and_is_never_one_that_means_the_same(games):
    assert contrasts(games, 0, "values") == {
        "zed is multiplayer . it is low in price .",
        "big sky is multiplayer . it is low in price .",
        "oxo is single-player . it is low in price .",
        "oxo is multiplayer . it is dear in price .",
    }


def test_a_negated_mention_is_no_term_to_replace(games):
    assert not any("single" in text for text in contrasts(games, 2, "values"))


def test_a_text_stops_too_soon_only_while_a_new_fact_is_to_come(games):
    assert contrasts(games, 0, "omissions") == {"oxo .", "oxo is multiplayer ."}
    assert contrasts(games, 1, "omissions") == {"is zed ?", "is zed the cheap ?"}


def test_a_fields_subset_has_its_wrong_values_and_the_stops_that_leave_it_out(games):
    assert FactContrasts(games).subsets == ["all", "values", "omissions", "multi", "name", "price"]
    assert contrasts(games, 0, "multi") == {"oxo .", "oxo is single-player . it is low in price ."}


def test_a_triples_other_entities_are_wrong_in_its_place(tmp_path):
    triples = [["Ada", "born in", "Bath"], ["Ada", "died in", "Rome"]]
    row = {"triples": triples, "text": "Ada was born in Bath and died in Rome."}
    assert contrasts(corpus_of(tmp_path, [row]), 0, "values") >= {
        "ada was born in rome and died in rome .",
        "ada was born in bath and died in bath .",
        "bath was born in bath and died in rome .",
    }


def test_an_output_is_judged_against_its_record_and_not_a_reference(games):
    terms = FactTerms(matcher_of(games.lexicon))
    truth = games.truths("train")[2]
    right = tokenise("Big Sky is single-player.")
    wrong = tokenise("Big Sky is multiplayer, dear.")
    assert terms.count(right, truth) == (3, 2, 2, 0, 2)
    assert terms.count(wrong, Truth((), truth.record)) == (3, 3, 2, 1, 2)
    assert terms.confusions(wrong, truth) == [("multi[no]", "multi[yes]")]
    assert [mark.is_wrong for mark in terms.marks(wrong, truth)] == [False, True, False]


def facts_trial(corpus, loss="base", strength=None, subset="all", seed=0, **model):
    key = facts_key(corpus.lexicon)
    return replace(
        make_trial(corpus, loss, strength, seed=seed, train_rules={}, eval_rules={}, rule_words=()),
        subset=None if loss == "base" else subset,
        train_facts=None if loss == "base" else key,
        eval_facts=key,
        model=ModelSettings(hidden=12, word_embedding=8, **model),
        train=TrainSettings(learning_rate=0.02),
    )


def encoded(trial, corpus):
    vocabulary = learn_vocabulary(corpus, trial.rule_words, trial.model)
    return vocabulary, vocabulary.encode(corpus, "train")


def test_contrasts_find_their_places_among_placeholders(games):
    trial = facts_trial(games, "token", 1.0, delexicalise=("name",))
    vocabulary, train = encoded(trial, games)
    arrays = encode_contrasts(train, training_contrasts([trial], games))
    own = np.flatnonzero(arrays.sentences == 2)
    gold = train.sentences.tokens[arrays.places[own]]
    first = arrays.tokens(own, 0)
    words = vocabulary.words
    found = {(words[a], words[b]) for a, b in zip(gold, first, strict=True)}
    assert found == {("is", "."), ("dear", "low"), ("dear", "cheap"), ("and", ".")}


@pytest.mark.parametrize(("fields", "starts"), [((), [0, 4]), (("name",), [4])])
def test_a_rules_term_inside_a_placeholder_has_no_contrast(tmp_path, fields, starts):
    row = {
        "mr": "name[Indian Palace], food[Indian]",
        "text": "Indian Palace serves good Indian food.",
    }
    corpus = corpus_of(tmp_path, [row])
    rules = {"indian": ("thai",)}
    model = ModelSettings(delexicalise=fields)
    trial = make_trial(
        corpus, "token", 1.0, train_rules=rules, rule_words=("indian", "thai"), model=model
    )
    (source,) = training_contrasts([trial], corpus)
    assert [contrast.start for contrast in source(0)] == starts


def test_a_pretrained_model_is_scored_against_the_same_contrasts_as_a_small_one(games):
    small = facts_trial(games)
    pretrained = replace(small, pretrained=FineTuning("model", "texts"))
    found = list(map(accuracy_contrasts(pretrained, games, "test"), range(len(GAMES))))
    assert found == list(map(accuracy_contrasts(small, games, "test"), range(len(GAMES))))
    assert all(found)


@pytest.fixture(scope="module")
def restaurants(tmp_path_factory):
    folder = write_corpus(tmp_path_factory.mktemp("records"))
    return read_corpus(DataSettings(str(folder), controls=("style",)))


def test_accuracys_draws_are_the_corpuss_and_none_stops_early(restaurants):
    def first_tokens(seed):
        """Those of accuracy's contrasts, and of training's."""
        trial = facts_trial(restaurants, "token", 1.0, seed=seed)
        vocabulary, train = encoded(trial, restaurants)
        scored = encode_contrasts(train, [accuracy_contrasts(trial, restaurants, "train")])
        trained = encode_contrasts(train, training_contrasts([trial], restaurants))
        scored_words = [vocabulary.words[each] for each in scored.first_differences.tokens]
        return scored_words, [vocabulary.words[each] for each in trained.first_differences.tokens]

    scored, trained = first_tokens(seed=0)
    scored_again, trained_again = first_tokens(seed=1)
    assert scored == scored_again
    assert trained != trained_again
    assert "." in trained
    assert not {".", "</s>"} & set(scored)


def test_trials_with_different_subsets_share_a_cohort_and_train_as_they_do_alone(restaurants):
    settings = [("base",), ("unlike", 4.0, "omissions"), ("unlike", 4.0, "values"), ("token", 2.0)]
    trials = [facts_trial(restaurants, *each, copy=True) for each in settings]
    alone = [Cohort([trial], restaurants, CPU).train_epoch(1, 3)[0] for trial in trials]
    assert len(set(alone)) == 4 and min(alone) == alone[0]
    assert Cohort(trials, restaurants, CPU).train_epoch(1, 3) == pytest.approx(alone, rel=1e-3)
    sent = [facts_trial(restaurants, "sent", 1.0, subset) for subset in ("values", "omissions")]
    assert sent[0].cohort_key != sent[1].cohort_key


def test_a_trial_is_not_trained_with_another_lexicon(games):
    trial = facts_trial(games, "token", 1.0)
    other = replace(games, lexicon=games.lexicon | {"negations": []})
    with pytest.raises(InputError, match="another lexicon"):
        Cohort([trial], other, CPU).train_epoch(1)
