import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import binomtest

from orchestrator.comparison.significance import sign_test
from orchestrator.selection.selector import Candidate, select, validation_only
from trainable.metrics.paper import METRICS
from trainable.store.retention import WON_BY_SILENCE, worth_keeping


def candidate(strength, *seeds, recalls=(50, 50, 50)):
    def curve(scores):
        return [
            {"epoch": epoch, "valid_bleu": score, "valid_error_rate": score, "valid_recall": recall}
            for epoch, (score, recall) in enumerate(zip(scores, recalls, strict=False), start=1)
        ]

    return Candidate(strength, dict(enumerate(map(curve, seeds))))


def test_each_seed_gives_its_own_best_epoch_and_their_mean_decides():
    lucky, steady = candidate(1, [9, 0], [0, 1]), candidate(2, [6, 1], [1, 6])
    assert select([lucky, steady], "bleu")[:2] == (1, {0: 1, 1: 2})
    assert select([lucky, steady], "error_rate")[:2] == (0, {0: 2, 1: 1})


def test_ties_go_to_the_earliest_epoch_the_smallest_strength_and_the_first_declared():
    tied = [candidate(strength, [1, 5, 5]) for strength in (10, 0.1, 0.1)]
    assert select(tied, "bleu")[:2] == (1, {0: 2})
    assert select([candidate(1, [0.3], [0]), candidate(2, [0.1], [0.2])], "bleu").candidate == 0


def test_null_never_wins_and_a_seed_without_an_epoch_puts_its_configuration_out():
    assert select([candidate(1, [None, 7])], "error_rate")[:2] == (0, {0: 2})
    assert select([candidate(1, [9], [None]), candidate(2, [1], [1])], "bleu").candidate == 1
    assert select([candidate(1, [9], [])], "bleu") is None


def test_min_recall_rules_out_silent_epochs():
    silent_first = [candidate(1, [0, 5, 9], recalls=(0, 45, 50))]
    epochs = [select(silent_first, "error_rate", floor).epochs[0] for floor in (None, 45, 46)]
    assert epochs == [1, 2, 3]


def test_a_configuration_above_the_floor_wins_and_without_one_the_nearest_is_chosen():
    quiet = candidate(1, [0, 1, 2], recalls=(0, 30, 30))
    nearly = candidate(2, [3, 8, 9], recalls=(10, 44, 40))
    speaking = candidate(3, [20], recalls=(45,))
    assert select([quiet, nearly, speaking], "error_rate", 45) == (2, {0: 1}, 20, True)
    assert select([quiet, nearly], "error_rate", 45) == (1, {0: 2}, 8, False)
    assert select([quiet], "error_rate", 45) == (0, {0: 2}, 1, False)


SCORES = st.one_of(st.none(), st.integers(0, 4))


@given(st.lists(st.tuples(SCORES, SCORES), min_size=1), st.integers(0, 5))
def test_whatever_the_floor_the_chosen_epochs_weights_are_kept(epochs, floor):
    curve = []
    for epoch, (score, recall) in enumerate(epochs, start=1):
        scores = {f"valid_{metric}": score for metric in METRICS}
        curve.append(scores | {"epoch": epoch, "valid_recall": recall})
    for target in WON_BY_SILENCE:
        choice = select([Candidate(1, {0: curve})], target, floor)
        assert (choice is None) == all(score is None for score, _ in epochs)
        assert choice is None or choice.epochs[0] in worth_keeping(curve)


def test_a_floor_on_bleu_puts_the_configurations_that_reach_it_first_and_then_the_nearest():
    # Here fewer errors always cost BLEU: each score is both.
    traded = [candidate(1, [9], [7]), candidate(2, [7], [5]), candidate(3, [4], [4])]
    floors = (None, 4, 6, 6.1, 50)
    chosen = [select(traded, "error_rate", min_bleu=floor).candidate for floor in floors]
    assert chosen == [2, 2, 1, 0, 0]


def test_the_selector_cannot_choose_on_a_test_score():
    epochs = [
        {"epoch": 1, "valid_bleu": 1, "test_bleu": 9},
        {"epoch": 2, "valid_bleu": 2, "test_bleu": 0},
    ]
    handed = validation_only(epochs)
    assert select([Candidate(1, {0: handed})], "bleu")[1:3] == ({0: 2}, 2)
    assert [list(epoch) for epoch in handed] == [["epoch", "valid_bleu"]] * 2


@given(st.integers(0, 600), st.integers(1, 600))
def test_the_sign_test_agrees_with_scipy(wins, losses):
    assert sign_test(wins, losses) == pytest.approx(binomtest(wins, wins + losses).pvalue)


def test_the_sign_test_on_the_papers_counts():
    assert sign_test(32, 5) < 0.05 < sign_test(19, 18) == sign_test(0, 0) == 1
