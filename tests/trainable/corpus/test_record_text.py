from hypothesis import given
from hypothesis import strategies as st

from trainable.corpus.record_text import (
    as_sentence,
    delexicalise,
    linearise,
    read_sentence,
    relexicalise,
)
from trainable.metrics.text import placeholder_field, tokenise

WORDS = ["The", "Mill", "mill", "bar", "<name>", "<name>2", "£20-25", ",", ".", "a+", "É", "none"]
TEXTS = st.lists(st.sampled_from(WORDS), max_size=12).map(" ".join)
FIELDS = st.sampled_from(["name", "near", "name>2", "name 2", "customer rating"])
VALUES = st.lists(st.sampled_from(WORDS), min_size=1, max_size=3).map(" ".join)
RECORDS = st.lists(st.tuples(FIELDS, VALUES), max_size=5).map(tuple)


@given(TEXTS, RECORDS, st.sets(FIELDS))
def test_relexicalising_undoes_delexicalising(text, record, fields):
    tokens = tokenise(" ".join([text, *(value for _, value in record)]))
    assert relexicalise(delexicalise(tokens, record, fields), record) == tokens


@given(RECORDS, st.sets(FIELDS))
def test_the_source_has_every_placeholder_of_its_texts(record, fields):
    tokens = delexicalise(tokenise(" ".join(value for _, value in record)), record, fields)
    source = set().union(*(words for _, words in linearise(record, fields)))
    assert set(filter(placeholder_field, tokens)) <= source


@given(st.text() | TEXTS)
def test_no_text_yields_a_placeholder(text):
    assert not any(map(placeholder_field, tokenise(text)))


def test_a_name_inside_another_value_is_left_alone():
    record = (("name", "Ranch"), ("near", "Ranch House"))
    tokens = delexicalise(tokenise("Ranch is by Ranch House"), record, {"name"})
    assert tokens == ("<name>", "is", "by", "ranch", "house")


def test_a_value_that_no_text_spells_stays_in_the_source():
    record = (("family", "dontcare"), ("family", "l1"))
    assert linearise(record, {"family"}) == [("family", ("dontcare",)), ("family", ("<family>2",))]


def test_a_sentence_is_written_as_people_write_it():
    record = (("name", "iHop"), ("near", "Café Rouge"), ("price", "£20-25"), ("grade", "A"))
    text = 'iHop, near Café Rouge, costs £20-25. "Nice" (a 3/5 place)! It is 10% off, or $5.'
    assert as_sentence(delexicalise(tokenise(text), record, {"name"}), record) == text
    assert as_sentence((), record) == ""


@given(st.lists(st.sampled_from([*"a5.,-/($%\"'!", "µm", "1.5", "<unk>", "<a b>", "<name>2"])))
def test_a_sentence_is_read_as_the_tokens_that_were_written(tokens):
    assert read_sentence(as_sentence(tuple(tokens), ()), ["a b", "name"]) == tuple(tokens)
