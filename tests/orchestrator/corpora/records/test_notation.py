import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from orchestrator.corpora.records.notation import as_record, parse_record
from trainable.corpus.record_text import show
from trainable.metrics.facts.structure import Triple, node, triples_record

NAMES = st.sampled_from(["name", "customer rating", "home.team", "act", "été"])
VALUES = st.sampled_from(["Ada", "a, b", "E (10+)", "x [y]", "{z}", "a=b; c", "it's", "(1)", "a|b"])
LEAVES = st.tuples(NAMES, VALUES).map(lambda pair: (pair,))
TREES = st.recursive(
    LEAVES, lambda own: st.builds(node, NAMES, st.lists(own, max_size=3).map(lambda r: sum(r, ())))
)
RECORDS = st.one_of(
    st.lists(TREES, min_size=1, max_size=3).map(lambda trees: sum(trees, ())),
    st.lists(st.builds(Triple, VALUES, NAMES, VALUES), min_size=1, max_size=4).map(triples_record),
)


@settings(derandomize=True, deadline=None, max_examples=150)
@given(RECORDS)
def test_what_is_shown_is_read_back(record):
    assert parse_record(show(record), "") == record


@pytest.mark.parametrize(
    ("written", "shown"),
    [
        (
            "inform(name[Me, Myself], esrb[E (all)], genres[puzzle, indie], date[May 5, 2020])",
            "act[inform], name[Me, Myself], esrb[E (all)], genres[puzzle], genres[indie], "
            "date[May 5, 2020]",
        ),
        ("request_attribute(esrb[])", "act[request_attribute], slot[esrb]"),
        ("inform(name='a; b';near='joe's';n=3)", "act[inform], name[a; b], near[joe's], n[3]"),
        ("inform(name=a[1])", "act[inform], name[a[1]]"),
        ("goodbye()", "act[goodbye]"),
    ],
)
def test_dialogue_acts_are_taken_apart(written, shown):
    assert show(parse_record(written, "")) == shown


@pytest.mark.parametrize(
    "text", ["(a | b | c), (d), (e | f | g)", "(a | b)", "(a | b | )", "a{b{}", "a[b]}, c{", "a b"]
)
def test_what_is_unclear_or_unfinished_is_no_record(text):
    assert as_record(text) is None
