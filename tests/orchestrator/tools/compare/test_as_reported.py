"""`compare` gives a run's rows the verdicts that `report` gives them."""

import json

import pytest

from orchestrator import compare_systems, load_report, render_report
from tests.orchestrator.scripted import scripted_run

RIGHT = "続伸"
WRONG = "続落"
NO_TERM = "、"
STUDY = """
train.epochs = 2
[select]
targets = ["error_rate"]
{selection}
[[grid]]
seed = [0, 1, 2]
[[grid]]
loss = ["unlike", "token"]
strength = [1]
seed = {seeds}
"""
NUMBERS = ("difference", "low", "high", "p_value", "p_holm", "significant")


@pytest.fixture
def verdicts(corpus_folder, tmp_path, monkeypatch):
    """Makes a run, checks that the two commands agree on it, and returns the report's rows."""
    monkeypatch.setattr("os.fsync", lambda descriptor: None)

    def agreed(term_of, selection="min_recall = 0", seeds=(0, 1, 2)):
        study = STUDY.format(selection=selection, seeds=list(seeds))
        results = scripted_run(tmp_path, corpus_folder, study, term_of)
        report = render_report(load_report(results=results, table="comparison"), "json")
        reported = json.loads(report)["rows"]
        systems = ["mine@base", "mine@unlike", "mine@token"]
        compared = compare_systems(systems, metrics="error_rate", results=results).rows[1:]
        for theirs, ours in zip(reported, compared, strict=True):
            assert ours["silent"] == theirs["silent"]
            for key in NUMBERS:
                assert ours[key]["error_rate"] == pytest.approx(theirs[key])
        return reported

    return agreed


def with_lucky_seeds(axes, epoch, index):
    """Each loss's later seeds err more, UNLIKE is mute half the time, and TOKEN errs least."""
    if axes["loss"] == "unlike" and index % 2:
        return NO_TERM
    errors = {"base": 30, "unlike": 30, "token": 10}[axes["loss"]] + 12 * (axes["seed"] % 3)
    return WRONG if index < errors else RIGHT


@pytest.mark.parametrize(("seeds", "are_paired"), [((0, 1, 2), True), ((3, 4, 5), False)])
def test_seeds_are_paired_only_if_they_are_the_same(verdicts, seeds, are_paired):
    unlike, token = verdicts(with_lucky_seeds, seeds=seeds)
    assert unlike["silent"] and not unlike["significant"]
    # The seeds' luck is larger than the gain, and cancels only in pairs.
    assert token["difference"] == pytest.approx(-100 * 20 / 120)
    assert token["significant"] == are_paired


def test_two_seeds_are_not_tested(verdicts):
    assert [row["p_value"] for row in verdicts(with_lucky_seeds, seeds=(0, 1))] == [None, None]


def test_a_row_that_misses_the_floor_on_recall_is_not_tested(verdicts):
    def with_equal_seeds(axes, epoch, index):
        return with_lucky_seeds(axes | {"seed": 0}, epoch, index)

    unlike, token = verdicts(with_equal_seeds, selection="")
    assert unlike["p_value"] is None and token["significant"]


def test_a_weak_seed_of_base_does_not_keep_its_rivals_from_being_tested(verdicts):
    # BASE's recalls are 75, 65 and 55, so the last is under the floor of 58.5.
    _, token = verdicts(with_lucky_seeds, selection="")
    assert token["significant"]
    assert token["warnings"] == ["BASE: a seed never has 90% of the seeds' mean validation recall"]


def test_a_row_that_loses_too_much_bleu_is_not_tested(verdicts):
    def token_is_wordy(axes, epoch, index):
        term = with_lucky_seeds(axes, epoch, index)
        return (term, *"abcdefg") if axes["loss"] == "token" else term

    _, token = verdicts(token_is_wordy, selection="max_bleu_drop = 1")
    assert token["p_value"] is None


def test_silence_is_judged_by_the_base_that_is_tuned_on_bleu(verdicts):
    def term_of(axes, epoch, index):
        """BASE's second epoch has full recall but a poor BLEU. The others have its first's."""
        if axes["loss"] == "base" and epoch == 2:
            return (RIGHT, *"abcdefg")
        return WRONG if index % 2 else RIGHT

    assert [row["silent"] for row in verdicts(term_of)] == [False, False]


def test_a_base_without_recall_leaves_nothing_tested(verdicts):
    def base_is_wrong(axes, epoch, index):
        return WRONG if axes["loss"] == "base" else NO_TERM

    assert [row["p_value"] for row in verdicts(base_is_wrong)] == [None, None]


@pytest.mark.parametrize(
    ("baseline", "is_tested"), [("base", False), ("unlike", False), ("token", True)]
)
def test_two_losses_are_tested_only_if_they_are_tuned_alike(scripted, baseline, is_tested):
    systems = [f"mine@{baseline},target=bleu", "mine@token,target=error_rate"]
    found = compare_systems(systems, metrics="bleu", results=scripted)
    assert (found.rows[1]["p_value"]["bleu"] is not None) == is_tested
    assert any("it is tuned on error rate" in each for each in found.warnings) != is_tested
