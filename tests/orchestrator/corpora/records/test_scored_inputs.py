"""Scoring a draw of validation and test."""

from orchestrator.corpora.settings import DataSettings
from orchestrator.corpora.sources import prepare_corpus
from tests.restaurants import write_corpus
from trainable.store import Store


def test_drawn_inputs_keep_their_ids_and_are_the_same_for_any_share_of_training(tmp_path):
    source = str(write_corpus(tmp_path / "data"))
    shelf = Store.create(tmp_path / "results").corpora
    whole = prepare_corpus(DataSettings(source), shelf)
    few = prepare_corpus(DataSettings(source, scored_inputs=5), shelf)
    scaled = prepare_corpus(DataSettings(source, scale=0.5, seed=3, scored_inputs=5), shelf)
    assert few.splits["train"].written == whole.splits["train"].written
    for name in ("valid", "test"):
        ids = few.splits[name].ids.tolist()
        texts_of = dict(zip(whole.splits[name].ids, whole.written(name), strict=True))
        assert len(ids) == 5 and few.written(name) == [texts_of[each] for each in ids]
        assert scaled.splits[name].ids.tolist() == ids
        assert any(f"inputs of {name} are scored" in note for note in few.notes)
    roomy = prepare_corpus(DataSettings(source, scored_inputs=999), shelf)
    assert roomy.fingerprint == whole.fingerprint
