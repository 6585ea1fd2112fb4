import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from benchmarks.false_positives import LUCK, error_rates, false_positive_rate, simulated_errors
from orchestrator.comparison.significance import paired_bootstrap
from tests.support import NIKKEI, count_output
from trainable.metrics.paper import FORMULAS, METRICS, OUTPUT_COUNTS, score
from trainable.metrics.resampling import percent, resample
from trainable.metrics.terms import TableTerms, Truth

SENTENCES = st.lists(st.sampled_from(["a", "b", "高", "安", "続伸"]), max_size=7).map(tuple)


@given(st.lists(st.tuples(SENTENCES, SENTENCES), min_size=1, max_size=4))
def test_resamples_are_scored_as_a_split_is(pairs):
    sums = np.sum(
        [count_output(out, Truth((ref,)), TableTerms(NIKKEI.rules)) for out, ref in pairs], axis=0
    )
    totals = dict(zip(OUTPUT_COUNTS, sums.tolist(), strict=True)) | {"wins": 1, "contests": 3}
    for metric, expected in score(totals).items():
        expected = np.nan if expected is None else expected
        names, formula = FORMULAS[metric]
        found = resample(np.array([[totals[name]] for name in names], float), formula)
        assert found.scores[[0, -1]] == pytest.approx([expected] * 2, nan_ok=True)


@pytest.mark.parametrize("metric", METRICS)
def test_identical_systems_have_p_1(metric):
    random = np.random.default_rng(0)
    names, formula = FORMULAS[metric]
    seeds = [resample(random.integers(1, 5, (len(names), 30)) * 1.0, formula) for _ in range(3)]
    assert paired_bootstrap(seeds, seeds) == (0, 0, 0, 1)


@pytest.mark.parametrize("seeds, luck", [(1, "the inputs"), *((3, luck) for luck in LUCK)])
def test_equal_systems_differ_significantly_about_one_time_in_twenty(seeds, luck):
    assert 0.01 <= false_positive_rate(seeds, LUCK[luck], studies=400) <= 0.08


def test_two_seeds_that_agree_by_chance_are_not_taken_for_a_difference():
    assert false_positive_rate(2, LUCK["the seeds"], studies=400) <= 0.06


def test_a_real_gain_is_found_and_its_interval_holds_it():
    ours, theirs = simulated_errors(np.random.default_rng(0), 5, (0.005, 0.1), inputs=2_000)
    ours[:, :600] = 0  # Three tenths of an error rate of 35.
    found = paired_bootstrap(error_rates(ours), error_rates(theirs))
    assert found.p_value < 0.001 and found.low < -10.5 < found.high < -5


def test_a_gain_on_four_inputs_is_not_significant_and_a_null_score_is_not_tested():
    ours = error_rates(np.zeros((3, 500), int))
    theirs = error_rates(np.tile(np.arange(500) < 4, (3, 1)))
    assert paired_bootstrap(ours, theirs).p_value == 0.125
    assert paired_bootstrap([resample(np.zeros((2, 500)), percent)] * 3, ours) is None
