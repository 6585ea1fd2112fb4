import json

import numpy as np
import pytest

from orchestrator.corpora.kinds.truce import Truce
from orchestrator.corpora.market import alignment
from orchestrator.corpora.market.simulator import Simulation
from orchestrator.corpora.settings import DataSettings
from orchestrator.corpora.sources import prepare_corpus, read_corpus
from tests.support import read_lines, write_lines
from trainable.corpus.payload import learn_vocabulary
from trainable.corpus.vocabulary import END, START, UNKNOWN
from trainable.errors import InputError
from trainable.settings import ModelSettings
from trainable.store import Store

SHORT = "DJI___normalized_moving_reference_short"


def read(folder):
    return read_corpus(DataSettings(str(folder)))


def edit_second_row(folder, **changes):
    path = folder / "alignment-valid.json"
    rows = read_lines(path)
    rows[1] = {key: value for key, value in (rows[1] | changes).items() if value is not ...}
    write_lines(path, rows)


def test_the_written_simulation_is_the_embedded_one(corpus):
    assert corpus.kind == "simulated"
    assert corpus.fingerprint == Simulation(0.01, 0).corpus().fingerprint


def test_other_ways_of_saving_give_the_same_corpus(corpus, own_corpus):
    for path in own_corpus.iterdir():
        lines = []
        for row in read_lines(path):
            numbers = {key: list(map(float, row[key])) for key in row if "___" in key}
            lines.append(
                json.dumps(row | numbers | {"jst_hour": f"{row['jst_hour']:02d}"}, sort_keys=True)
            )
        path.write_bytes(("\r\n\r\n".join(lines)).encode("utf-8-sig"))
    resaved = read(own_corpus)
    assert resaved.fingerprint == corpus.fingerprint
    assert np.array_equal(resaved.splits["test"].prices, corpus.splits["test"].prices)


@pytest.mark.parametrize("values", [["1.5", "-2"], []])
def test_a_short_or_empty_list_is_padded_at_its_end(own_corpus, values):
    edit_second_row(own_corpus, **{SHORT: values})
    found = read(own_corpus).splits["valid"].features[1, :62]
    assert found.tolist() == [*map(float, values), *[0] * (62 - len(values))]


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({SHORT: ["1,5"]}, "could not convert"),
        ({SHORT: ["nan"]}, "NaN or infinite"),
        ({SHORT: ["1"] * 63}, "63 values"),
        ({SHORT: "1 2"}, "expected a list"),
        ({SHORT: ...}, "is missing"),
        ({"jst_hour": 24}, "from 0 to 23"),
        ({"processed_tokens": "続伸"}, "list of strings"),
        ({"processed_tokens": ["a"] * 2001}, "the limit is 2,000"),
    ],
)
def test_a_bad_row_is_named_by_file_and_line(own_corpus, changes, message):
    edit_second_row(own_corpus, **changes)
    with pytest.raises(InputError, match=f"alignment-valid.json, line 2.*{message}"):
        read(own_corpus)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"", "no rows"),
        (b'\n{"a": ', "line 2, column 6: not valid JSON"),
        (b"[\n{}\n]", "must be JSON Lines"),
        (b"[" * 100_000, "nested too deeply"),
        (b"1" * 10_000_001, "over 10,000,000 characters"),
        ('{"a": "続伸"}'.encode("cp932"), "not UTF-8"),
    ],
    ids=range(6),
)
def test_a_bad_file_is_named(own_corpus, content, message):
    (own_corpus / "alignment-test.json").write_bytes(content)
    with pytest.raises(InputError, match=f"alignment-test.json.*{message}"):
        read(own_corpus)


def test_a_folder_that_is_no_corpus_says_what_is_wrong(own_corpus):
    (own_corpus / "alignment-test.json").unlink()
    for folder, message in [
        (own_corpus, "alignment-test.json is missing"),
        (own_corpus.parent, "no corpus here"),
        (own_corpus / "alignment-train.json", "this is a file"),
        (own_corpus / "truce", "d2tctl data fetch truce"),
    ]:
        with pytest.raises(InputError, match=message):
            read(folder)


def test_a_corpus_is_parsed_once_and_mapped_until_its_files_change(
    own_corpus, tmp_path, monkeypatch
):
    data = DataSettings(str(own_corpus))
    first = prepare_corpus(data, Store.create(tmp_path / "cache").corpora)
    with monkeypatch.context() as patch:
        patch.delattr(alignment, "read")
        again = prepare_corpus(data, Store.create(tmp_path / "cache").corpora)
    assert again.fingerprint == first.fingerprint
    assert isinstance(again.splits["train"].features.base, np.memmap)
    edit_second_row(own_corpus, processed_tokens=["新語"])
    assert (
        prepare_corpus(data, Store.create(tmp_path / "cache").corpora).fingerprint
        != first.fingerprint
    )


def test_unseen_words_enter_the_model_as_unknown_but_are_scored_as_written(own_corpus):
    edit_second_row(own_corpus, processed_tokens=["新語", "</s>", "規則"])
    corpus = read(own_corpus)
    vocabulary = learn_vocabulary(corpus, ["規則"], ModelSettings())
    sentences = vocabulary.encode(corpus, "valid").sentences
    encoded = sentences.tokens[sentences.starts[1] : sentences.starts[2]].tolist()
    assert encoded == [START, UNKNOWN, UNKNOWN, vocabulary.ids["規則"], END]
    assert corpus.references("valid")[1] == (("新語", "</s>", "規則"),)


def test_truce_series_are_standardised_and_captions_lowercased(tmp_path):
    entry = {"series": [0, 2] * 6, "annotations": ["Rises, then dips.", "{}", "flat"]}
    for name in Truce.file_names.values():
        (tmp_path / name).write_text(json.dumps({"a": entry, "b": entry | {"series": [3] * 12}}))
    corpus = read(tmp_path)
    assert corpus.references("test")[0] == (("rises", "then", "dips"), ("flat",))
    assert corpus.splits["test"].features.tolist() == [
        [*[-1, 1] * 6, 0, *[2, -2] * 5, 2],
        [0] * 24,
    ]


def test_the_authors_sample_has_forty_inputs(public_data):
    corpus = read(public_data / "alignment-sample")
    assert (corpus.kind, len(corpus.inputs)) == ("alignment", 40)
    assert corpus.splits["train"].hours.tolist() == [9, 11]
    assert corpus.splits["train"].prices[0, 0] == 19919.0


def test_an_index_that_the_first_row_lacks_is_not_dropped_silently(own_corpus):
    first, *rest = read_lines(own_corpus / "alignment-train.json")
    first = {key: value for key, value in first.items() if not key.startswith("DJI")}
    write_lines(own_corpus / "alignment-train.json", [first, *rest])
    with pytest.raises(InputError, match="line 2: it has the index DJI"):
        read_corpus(DataSettings(str(own_corpus)))
