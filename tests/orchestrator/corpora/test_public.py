"""The published corpora are read whole, and keep the fingerprints that stored trials depend on."""

import pytest

from orchestrator.corpora.kinds import kind_of
from orchestrator.corpora.settings import DataSettings
from orchestrator.corpora.sources import read_corpus

LONG = pytest.mark.long


@pytest.mark.parametrize(
    ("folder", "fingerprint", "inputs", "texts"),
    [
        ("truce", "ef0553a0325163d5", [1520, 190, 190], [4556, 570, 570]),
        ("rnnlg-tv", "a8fdc29cda1f01e8", [4036, 1387, 1383], [4221, 1407, 1407]),
        ("viggo", "9827ade31eaa7a64", [1675, 238, 359], [5103, 714, 1083]),
        pytest.param("e2e", "2196d206128724cd", [4862, 547, 630], [42061, 4672, 4693], marks=LONG),
        pytest.param(
            "webnlg", "3102dfadf9f2e422", [6940, 872, 1862], [18102, 2268, 4928], marks=LONG
        ),
    ],
)
def test_a_published_corpus_is_read_whole_and_without_a_warning(
    public_data, folder, fingerprint, inputs, texts
):
    corpus = read_corpus(DataSettings(str(public_data / folder)))
    assert [len(split.ids) for split in corpus.splits.values()] == inputs
    assert [sum(map(len, corpus.references(name))) for name in corpus.splits] == texts
    assert corpus.fingerprint == fingerprint
    assert corpus.notes == []
    assert kind_of(corpus.format).doubts(corpus) == []
