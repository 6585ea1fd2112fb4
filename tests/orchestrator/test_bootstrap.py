import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from orchestrator.bootstrap import paired_bootstrap, score_each
from tests.support import NIKKEI
from trainable.metrics import METRICS, OUTPUT_COUNTS, count_output, score

SENTENCES = st.lists(st.sampled_from(["a", "b", "高", "安", "続伸"]), max_size=7).map(tuple)


def errors(random, rates):
    wrong = (random.random(rates.shape) < rates).astype(int)
    return {"errors": wrong, "reference_terms": np.ones_like(wrong)}


def simulated(random, seeds, seed_luck, input_luck, gain=0.0, inputs=200):
    """Two systems' errors. On average, over all seeds and inputs, the first errs less by `gain`."""
    difficulty = random.uniform(0.25, 0.45, inputs)

    def rates():
        luck = random.normal(0, seed_luck, (seeds, 1)) + random.uniform(-1, 1, inputs) * input_luck
        return difficulty + luck

    ours, theirs = errors(random, rates() - gain), errors(random, rates())
    return paired_bootstrap("error_rate", ours, theirs)


@given(st.lists(st.tuples(SENTENCES, SENTENCES), min_size=1, max_size=4))
def test_resamples_are_scored_as_a_split_is(pairs):
    sums = np.sum([count_output(out, (ref,), NIKKEI.rules) for out, ref in pairs], axis=0)
    totals = dict(zip(OUTPUT_COUNTS, sums.tolist(), strict=True)) | {"wins": 1, "contests": 3}
    arrays = {name: np.array([count], dtype=float) for name, count in totals.items()}
    for metric, expected in score(totals).items():
        expected = np.nan if expected is None else expected
        assert score_each(metric, arrays)[0] == pytest.approx(expected, nan_ok=True)


@pytest.mark.parametrize("metric", METRICS)
def test_identical_systems_have_p_1(metric):
    random = np.random.default_rng(0)
    counts = {name: random.integers(1, 5, (3, 30)) for name in (*OUTPUT_COUNTS, "wins", "contests")}
    assert paired_bootstrap(metric, counts, counts) == (0, 0, 0, 1)


@pytest.mark.parametrize(
    "seeds, seed_luck, input_luck", [(3, 0, 0.25), (3, 0.03, 0.1), (3, 0.1, 0), (1, 0, 0.2)]
)
def test_equal_systems_differ_significantly_about_one_time_in_twenty(
    seeds, seed_luck, input_luck, monkeypatch
):
    monkeypatch.setattr("orchestrator.bootstrap.RESAMPLES", 250)
    random = np.random.default_rng(0)
    found = [simulated(random, seeds, seed_luck, input_luck) for _ in range(400)]
    assert 0.02 <= np.mean([each.p_value < 0.05 for each in found]) <= 0.08
    assert all((each.low > 0 or each.high < 0) == (each.p_value < 0.05) for each in found)


def test_a_real_gain_is_found_and_its_interval_holds_it():
    found = simulated(np.random.default_rng(0), 5, 0.005, 0.1, gain=0.1, inputs=2_000)
    assert found.p_value < 0.001 and found.low < -10 < found.high < -5


def test_a_gain_on_four_inputs_is_not_significant_and_a_null_score_is_not_tested():
    ours = {"errors": np.zeros((3, 500), int), "reference_terms": np.ones((3, 500), int)}
    theirs = ours | {"errors": np.tile(np.arange(500) < 4, (3, 1))}
    assert paired_bootstrap("error_rate", ours, theirs).p_value == 0.125
    assert paired_bootstrap("error_rate", ours | {"reference_terms": ours["errors"]}, ours) is None
