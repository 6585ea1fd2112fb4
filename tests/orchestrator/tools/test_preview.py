import pytest

from orchestrator import InputError, show_corpus
from orchestrator.corpora.kinds import kind_of
from orchestrator.corpora.settings import DataSettings
from orchestrator.corpora.sources import prepare_corpus
from tests.support import d2tctl, write_lines
from trainable.metrics.text import tokenise
from trainable.store import Store

ROWS = [
    {
        "name": "Need for Speed",
        "year": 1994,
        "text": "I need Need for Speed (1994) on PlayStation!",
    },
    {"name": "Oxo", "year": 1952, "text": "Oxo, I think, is no PlayStation game of 1994.\x1b[2J"},
    {"name": "Zed", "year": 2001, "text": "Need a game? Try Zed, from 2001."},
]


@pytest.fixture
def folder(tmp_path):
    for split in ("train", "valid", "test"):
        write_lines(tmp_path / f"{split}.jsonl", ROWS)
    return tmp_path


def test_an_input_is_shown_with_its_text_as_written_and_the_facts_found(folder):
    (reference,) = show_corpus(folder, split="valid")["inputs"][1]["references"]
    assert reference["text"] == ROWS[1]["text"]
    found = [reference[kind] for kind in ("said", "missing", "unsupported")]
    unsupported = ["(name)[playstation]", "year[1994]", "(number)[2]"]
    assert found == [["name[Oxo]"], ["year[1952]"], unsupported]
    shown = d2tctl("data", "show", ".", cwd=folder).stdout
    assert "train-2  name[Oxo], year[1952]" in shown and "missing: year[1952]" in shown
    assert "Rule table: facts" in shown and "\x1b" not in shown


def test_a_series_is_shown_as_its_numbers(corpus_folder):
    (shown,) = show_corpus(corpus_folder, count=1)["inputs"]
    assert len(shown["series"]["Closes"]) == 7 and shown["references"][0]["text"]
    with pytest.raises(InputError, match='Did you mean "valid"'):
        show_corpus(corpus_folder, split="valyd")


def test_outputs_are_cased_as_the_corpus_writes_its_words(folder):
    corpus = prepare_corpus(DataSettings(str(folder)), Store.create(folder / "cache").corpora)
    output = tokenise("oxo, i think i need a playstation. need for speed?")
    cased = kind_of(corpus.format).sentence(corpus.splits["test"], 0, output)
    assert cased == "Oxo, I think I need a PlayStation. Need for Speed?"
    assert corpus.written("test") == [[row["text"]] for row in ROWS]


def test_a_change_of_case_in_the_texts_is_shown_and_retrains_nothing(folder):
    before = prepare_corpus(DataSettings(str(folder)), Store.create(folder / "cache").corpora)
    write_lines(folder / "test.jsonl", [row | {"text": row["text"].upper()} for row in ROWS])
    after = prepare_corpus(DataSettings(str(folder)), Store.create(folder / "cache").corpora)
    assert after.fingerprint == before.fingerprint
    assert after.written("test")[2] == ["NEED A GAME? TRY ZED, FROM 2001."]
