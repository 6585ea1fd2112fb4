import os
import re
from random import Random

import pytest
from hypothesis import given
from hypothesis import strategies as st

from orchestrator.selection.selector import Candidate, select
from tests.support import commit, make_trial
from trainable.errors import InputError
from trainable.metrics.paper import METRICS
from trainable.store import Store, Superseded
from trainable.store.retention import worth_keeping


@pytest.fixture
def claim(corpus, tmp_path):
    trial = make_trial(corpus)
    return lambda: Store.create(tmp_path).claim(trial.id, trial)


def files(attempt):
    """Their names, less the hashes."""
    attempt.listing.refresh()
    return sorted(re.sub("-[0-9a-f]{16}", "", name) for name in attempt.listing.items)


def test_a_finished_trial_is_a_handful_of_files_with_the_same_content(claim):
    attempt = claim()
    for epoch, bleu in enumerate([1.0, 2.0, 9.0, 3.0, 4.0]):
        commit(attempt, errors=(epoch, 0), keep="best", valid_bleu=bleu)
    assert {"state/0004.safetensors", "weights/0004.safetensors"} <= set(files(attempt))
    before = [attempt.examples(epoch) for epoch in range(1, 6)]
    attempt.finish("best")
    assert [attempt.examples(epoch) for epoch in range(1, 6)] == before
    assert [each["valid_bleu"] for each in attempt.commits()] == [1.0, 2.0, 9.0, 3.0, 4.0]
    assert files(attempt) == [
        "commits/000007.parquet",
        "examples/0001-0005.parquet",
        "state/0005.safetensors",
        "trial.json",
        *(f"weights/000{epoch}.safetensors" for epoch in (1, 3, 5)),
    ]


def test_keep_all_keeps_every_epochs_weights(claim):
    attempt = claim()
    for _ in range(4):
        commit(attempt)
    attempt.finish("all")
    assert sorted(attempt.checkpoints()) == [1, 2, 3, 4]


def test_a_superseded_attempt_changes_nothing(claim):
    old = claim()
    commit(old)
    new = claim()
    before = files(new)
    for write in (lambda a: a.finish("best"), lambda a: a.diverge("best"), commit):
        with pytest.raises(Superseded):
            write(old)
    assert files(new) == before
    old.fail("too late")
    new.listing.refresh()
    assert new.failure() is None


def test_a_writer_that_slept_through_its_successor_cannot_take_a_freed_number(claim, tmp_path):
    old = claim()
    new = claim()
    for _ in range(3):
        commit(new)
    new.finish("best")
    before = files(new)
    assert not old.succeed(old.record)
    assert files(new) == before


def test_a_trial_that_gc_has_removed_is_not_brought_back_by_its_old_writer(claim):
    old = claim()
    commit(old)
    old.listing.delete(old.listing.items)
    assert not old.succeed(old.record)
    assert files(old) == []


def test_a_commit_whose_answer_was_lost_still_counts(claim, monkeypatch):
    attempt = claim()
    backend = attempt.listing.backend
    put = backend.put

    def put_twice(key, content):
        put(key, content)
        return put(key, content)

    monkeypatch.setattr(backend, "put", put_twice)
    commit(attempt)
    assert len(claim().history) == 1


def test_a_reader_goes_on_while_the_trial_finishes(claim, tmp_path):
    attempt = claim()
    for errors in range(3):
        commit(attempt, errors=(errors,))
    reader = Store(tmp_path).trial(attempt.place.name)
    assert len(reader.commits()) == 3
    attempt.finish("best")
    assert reader.examples(2)["errors"].to_pylist() == [1, 1]


def test_a_damaged_commit_is_named_and_the_one_before_is_read(claim, tmp_path):
    attempt = claim()
    for _ in range(3):
        commit(attempt)
    os.truncate(attempt.place / "commits" / "000004.parquet", 500)
    records, damage = Store(tmp_path).trial(attempt.place.name).read()
    assert len(records) == 2 and "000004.parquet is damaged (it is cut short" in str(damage)


def test_no_flipped_bit_in_a_commit_changes_what_it_says(claim, tmp_path):
    attempt = claim()
    commit(attempt)
    attempt.finish("best")
    path = attempt.listing.place(attempt.record_name)
    content = path.read_bytes()
    random = Random(0)
    for _ in range(150):
        flipped = bytearray(content)
        flipped[random.randrange(len(content))] ^= 1 << random.randrange(8)
        path.write_bytes(flipped)
        folder = Store(tmp_path).trial(attempt.place.name)
        assert folder.read()[1] or folder.record == attempt.record


def test_a_newer_store_is_refused(tmp_path):
    (tmp_path / "store.json").write_text('{"format": 99}')
    with pytest.raises(InputError, match="newer d2tctl"):
        Store(tmp_path)


def test_an_id_cannot_lead_out_of_the_store(tmp_path):
    with pytest.raises(InputError, match="no id"):
        Store(tmp_path).trial("../../elsewhere")


score = st.integers(0, 5).map(float)
epochs = st.fixed_dictionaries({f"valid_{metric}": score for metric in METRICS})


@given(st.lists(epochs, min_size=1, max_size=12), st.sampled_from(METRICS), score)
def test_pruning_as_it_goes_keeps_whatever_a_selection_can_ask_for(curve, target, floor):
    records = [scores | {"epoch": epoch} for epoch, scores in enumerate(curve, start=1)]
    kept = set()
    for epoch in range(1, len(records) + 1):
        kept = (kept | {epoch}) & worth_keeping(records[:epoch])
    assert kept == worth_keeping(records)
    choice = select([Candidate(None, {0: records})], target, floor * (target == "error_rate"))
    assert choice is None or choice.epochs[0] in kept
