import json

import pytest

from orchestrator.corpora.records.learning import learn_lexicon
from orchestrator.corpora.records.lexicon import (
    PACKAGED,
    SIGNATURES,
    packaged_lexicon,
    read_lexicon,
)
from trainable.errors import InputError
from trainable.metrics.facts.lexicon import Lexicon


@pytest.mark.parametrize(
    ("fields", "name"),
    [
        ("name eatType food priceRange area familyFriendly near", "e2e"),
        ("name near priceRange", "e2e"),
        ("name eatType food priceRange area near stars", "e2e"),
        ("name food price", None),
        ("name priceRange colour size", None),
        ("act name type", None),
        ("act name esrb rating slot", "viggo"),
        ("act name type hdmiport family slot", "tv"),
        ("act name type driverange family", "laptop"),
        ("act name type food", "venues"),
        ("act name type dogsallowed", "venues"),
        ("", None),
    ],
)
def test_a_packaged_lexicon_is_chosen_by_the_fields(fields, name):
    assert packaged_lexicon(fields.split()) == (name and PACKAGED / f"{name}.toml")


@pytest.mark.parametrize("name", SIGNATURES)
def test_a_lexicon_is_stored_as_json(name):
    lexicon = learn_lexicon(read_lexicon(PACKAGED / f"{name}.toml"), {(("name", "É"),): []})
    assert Lexicon.from_json(json.loads(json.dumps(lexicon.to_json()))) == lexicon


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("[field.food]", 'Did you mean "fields"'),
        ("[fields.fod]", 'Did you mean "food"'),
        ('fields.food.phrases.Thai = "spicy"', "expected a list"),
        ('fields.food.phrases.Thai = ["((a+)+)+b"]', "no brackets inside"),
        (f'fields.food.phrases.Thai = ["{"(a|b)" * 50}"]', "over 20,000 phrases"),
        (f'fields.food.forms = ["{"(a|b)" * 7} {{}}"]', "over 100 phrases"),
        ('fields.food.forms = ["food"]', "needs one {}"),
        ('fields.food.same = ["a", "b"]', "lists in a list"),
        ('fields.food.same = [["a", "b"], ["A", "c"]]', "listed twice"),
        ('fields.food.opposites = [["a"]]', "expected pairs"),
        ('fields.food.checked = "no"', "true or false"),
        ('fields.food.hints.Thai = ["(a"]', "no brackets inside"),
        (f'negations_after = ["{"(a|b)" * 50}"]', "over 20,000 phrases"),
        ("negation_reach = 0", "negation_reach"),
        ('negations = ["by no means"]', "not one word"),
    ],
)
def test_a_faulty_lexicon_says_why(tmp_path, content, message):
    (tmp_path / "facts.toml").write_text(content)
    with pytest.raises(InputError, match=f"facts.toml.*{message}"):
        read_lexicon(tmp_path / "facts.toml", ["food"])
