"""What the inference model is asked, and the three metrics that come of its answers."""

from random import Random

import numpy as np
import pytest

from orchestrator.corpora.records.learning import learn_lexicon
from orchestrator.models.finding import find_model
from tests.pretrained import small_nli, tiny_bert
from trainable.metrics.batched import Background, EvaluationSet, MemoisedMetric, OutputToScore
from trainable.metrics.facts.lexicon import FieldWording, Lexicon
from trainable.metrics.facts.structure import Triple, triples_record
from trainable.metrics.protocol import Case
from trainable.metrics.standard import STANDARD
from trainable.metrics.standard.inference.questions import questions_on
from trainable.metrics.standard.inference.wordings import Wordings, learn_wordings
from trainable.metrics.text import tokenise

ADA = triples_record(
    [
        Triple("Ada Lovelace", "birth place", "London"),
        Triple("Ada Lovelace", "birth date", "1815-12-10"),
        Triple("Ada Lovelace", "spouse", "William King"),
    ]
)
RIGHT = "Ada Lovelace was born in London on 10 December 1815. She was married to William King."
LISTS = [
    "Ada Lovelace, London, 1815-12-10, William King.",
    "Ada_Lovelace London 1815-12-10 Ada_Lovelace William_King",
    "ada lovelace. london. december 10, 1815. william king.",
    "Ada Lovelace; London and William King",
]
STEAM = FieldWording(opposites=[["yes", "no"]], phrases={"yes": ["steam"]})
GAMES = Lexicon(fields={"steam": STEAM, "act": FieldWording(checked=False)}, negations=["not"])


def game(name, act="inform", **facts):
    return (("act", act), ("name", name), *facts.items())


TRAINING = [
    (game("Doom", esrb="Mature", steam="no"), "Doom is rated Mature. It is not on Steam."),
    (game("Myst", esrb="Teen", steam="no"), "Myst is not on Steam. It is rated Teen."),
    (game("Rez", esrb="Teen", year="2001"), "Rez, from 2001, is rated Teen."),
    (game("Ico", year="2001"), "Ico won every prize of 2001."),
    (game("Fez", platform="PC"), "Fez is only on PC."),
    (game("Uru", platform="Xbox"), "Uru is only on Xbox."),
    (game("Okami", "suggest", esrb="Teen"), "Okami is rated Teen. Have you tried it?"),
]


def background(training, written=GAMES):
    inputs = {record: [text] for record, text in training}
    return Background(learn_lexicon(written, inputs), inputs.items)


def scored(name, model, texts, reference=RIGHT):
    """The metric, and its score of each text about ADA."""
    case = Case((tokenise(reference),), np.zeros(0), ADA, {})
    inputs = EvaluationSet([case], [[reference]], background([(ADA, RIGHT)], Lexicon()))
    metric = STANDARD[name](inputs, find_model(model))
    outputs = [OutputToScore(0, tokenise(text), text) for text in texts]
    return metric, list(map(metric.score, MemoisedMetric(metric).statistics(outputs).T))


def test_a_fact_is_worded_as_training_words_its_field_or_else_by_its_name():
    wordings = learn_wordings(background(TRAINING))
    record = game("Zork", esrb="Adult", steam="no", year="1980", platform="Mac")
    assert [pair.hypothesis for pair in questions_on(record, "Hm.", wordings).facts] == [
        "Zork is rated Adult.",
        "Zork is not on Steam.",
        "The year of Zork is 1980.",  # One text alone makes no pattern.
        "The platform of Zork is Mac.",  # Nor do texts that say more than the fact.
    ]


def test_the_order_of_the_training_texts_changes_no_wording():
    tied = [(game(name, esrb=name * 2), f"{name} is ranked {name * 2}.") for name in ("Xa", "Yo")]
    training = TRAINING[:2] + tied
    expected = learn_wordings(background(training))
    for seed in range(5):
        assert learn_wordings(background(Random(seed).sample(training, 4))) == expected


def test_a_value_that_looks_like_a_slot_stays_text():
    wordings = Wordings({"esrb": "{subject} is rated {value}."})
    (pair,) = questions_on(game("{value}", esrb=r"\1 {0}"), "Hm.", wordings).facts
    assert pair.hypothesis == r"{value} is rated \1 {0}."


@pytest.mark.parametrize(("act", "remarks"), [("suggest", 2), ("inform", 0)])
def test_only_an_act_that_asks_for_them_allows_questions_and_opinions(act, remarks):
    wordings = learn_wordings(background(TRAINING))
    text = "Zork is rated Teen. I love it. Have you played it?"
    questions = questions_on(game("Zork", act, esrb="Teen"), text, wordings)
    assert (len(questions.claims), len(questions.remarks)) == (3 - remarks, remarks)


def test_a_sentence_whose_verb_is_its_predicate_is_no_list():
    record = triples_record([Triple("Abilene", "is part of", "Texas")])
    assert questions_on(record, "Abilene is part of Texas.", Wordings()).prose
    assert not questions_on(record, "Abilene Texas.", Wordings()).prose


def test_a_corpus_that_is_written_in_lists_keeps_them():
    titles = [(game(name, platform="PC"), f"{name} (PC)") for name in ("Doom", "Myst")]
    record = game("Zork", platform="Mac")
    for training, prose in ((titles, "Zork (Mac)"), (TRAINING, "")):
        wordings = learn_wordings(background(training))
        assert questions_on(record, "Zork (Mac)", wordings).prose == prose


def test_faithfulness_falls_with_each_kind_of_error_and_a_bare_list_has_none():
    wrong = [
        "Ada Lovelace was born in London on 10 December 1815.",
        RIGHT.replace("1815", "1822"),
        f"{RIGHT} It was destroyed by Napoleon in 1812, killing 4,000 people.",
        f"{RIGHT} She was a dreadful cook.",
        f"It is not true that {RIGHT}",
        f"{LISTS[0]} That is all.",
    ]
    _, (right, *others) = scored("faithfulness", small_nli(), [RIGHT, *wrong, *LISTS, ""])
    assert right > 90
    assert max(others[: len(wrong)]) < right - 10
    assert others[len(wrong) :] == [0] * (len(LISTS) + 1)


def test_faithfulness_leaves_out_a_matcher_that_fails_the_references(tmp_path):
    model = tiny_bert(tmp_path, always="ENTAILMENT")
    russian = "Ада Лавлейс родилась в Лондоне."
    trusting, (with_matcher,) = scored("faithfulness", model, [russian])
    doubting, (without,) = scored("faithfulness", model, [russian], reference=russian)
    assert (with_matcher, without) == pytest.approx((100 * 2 / 3, 100))
    assert doubting.signature.endswith("|matcher:no") and trusting.signature != doubting.signature
