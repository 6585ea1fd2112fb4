import pytest
from hypothesis import given
from hypothesis import strategies as st

from benchmarks.facts import PARTS, agreement, edited, read_sentences
from orchestrator.corpora.records.learning import learn_lexicon
from orchestrator.corpora.records.lexicon import (
    PACKAGED,
    read_lexicon,
)
from orchestrator.corpora.records.notation import parse_record
from orchestrator.corpora.records.reading import read_records
from trainable.corpus.record_text import show
from trainable.metrics.facts.lexicon import FieldWording, Lexicon
from trainable.metrics.facts.matcher import Matcher, score_facts
from trainable.metrics.facts.structure import Triple, facts_of, node, triples_record
from trainable.metrics.text import tokenise

KNOWN = "name[Aromi], near[Café Rouge], near[Raja Indian Cuisine], food[Indian], food[Thai]"
TV_KNOWN = "inform(name=pan 46;count=46;ecorating=a;ecorating=a+;hdmiport=2;family=l1)"


def matcher(name, known):
    written = read_lexicon(PACKAGED / f"{name}.toml")
    return Matcher(learn_lexicon(written, {parse_record(known, ""): []}))


def errors(matcher, record, text):
    """Missing, unsupported and repeated."""
    return tuple(map(show, matcher.check(parse_record(record, ""), tokenise(text))[1:]))


E2E = matcher("e2e", KNOWN)
TV = matcher("tv", TV_KNOWN)
NONE = ("", "", "")


@pytest.mark.parametrize(
    ("record", "text", "expected"),
    [
        ("name[The New Inn], food[Greek]", "New Inn's Greek food.", NONE),
        ("food[Thai]", "Indian food.", ("food[Thai]", "food[Indian]", "")),
        ("near[Raja Indian Cuisine]", "By Raja Indian Cuisine.", NONE),
        ("near[Café Rouge]", "By Cafe Rouge.", NONE),
        ("name[Aromi], food[Thai]", "Aromi is Thai. Aromi is Thai.", ("", "", "food[Thai]")),
        ("familyFriendly[no]", "It isn't a very kid-friendly place.", NONE),
        ("familyFriendly[yes]", "Not for adults only.", NONE),
        ("familyFriendly[yes]", "Big it is not, family friendly it is.", NONE),
        ("familyFriendly[yes], priceRange[cheap]", "Not expensive and child friendly.", NONE),
        ("priceRange[less than £20]", "It is cheap, at under £20.00.", NONE),
        ("priceRange[high], customer rating[low]", "A low rating with high prices.", NONE),
        ("customer rating[1 out of 5]", "An average rating of one out of five.", NONE),
        ("name[Aromi]", "Aromi is cheap, under £20.", ("", "priceRange[cheap]", "")),
        ("eatType[pub]", "A restaurant.", ("eatType[pub]", "", "")),
    ],
)
def test_restaurant_facts_are_matched(record, text, expected):
    assert errors(E2E, record, text) == expected


@pytest.mark.parametrize(
    ("record", "text", "expected"),
    [
        ("inform(name=pan 46;ecorating=a+)", "a tv, the pan 46, has an a+ eco rating", NONE),
        ("inform(ecorating=a+)", "an a eco rating", ("ecorating[a+]", "ecorating[a]", "")),
        ("inform_no_match(hasusbport=true;type=television)", "no televisions have usb", NONE),
        ("inform(hasusbport=false;hdmiport=2)", "two hdmi ports but no usb ports", NONE),
        ("inform_count(count=7;hasusbport=dontcare)", "7 with any number of usb ports", NONE),
        ("?compare(name=x 1;family=l1;name=y 2;family=l1)", "x 1 is l1, y 2 is l1", NONE),
        ("?compare(name=x 1;family=l1;name=y 2;family=l1)", "x 1 and y 2 are l1", NONE),
    ],
)
def test_television_facts_are_matched(record, text, expected):
    assert errors(TV, record, text) == expected


GAME_KNOWN = (
    "name[Moth], platforms[PC], genres[puzzle], specifier[fun], rating[good], rating[poor], "
    "esrb[M (for Mature)], esrb[T (for Teen)]"
)
GAMES = matcher("viggo", GAME_KNOWN)
SYSTEMS = {"Steam": "available_on_steam", "Linux": "has_linux_release", "Mac": "has_mac_release"}


def said(matcher, record, text):
    """Each mention's words and fact."""
    tokens = tokenise(text)
    mentions = matcher.mentions(record, tokens)
    return [(" ".join(tokens[each.start : each.end]), *each.fact) for each in mentions]


@pytest.mark.parametrize(
    ("text", "values"),
    [
        ("It is not available on Steam, Linux, or Mac.", "no no no"),
        ("It is on neither Steam nor Linux.", "no no"),
        ("There is no Mac release or a Linux port.", "no no"),
        ("It is not on Steam, nor does it have a Linux or Mac release.", "no no no"),
        ("It is not on Steam, but is on Linux and Mac.", "no yes yes"),
        ("It is not on Steam and is on Linux or Mac.", "no yes yes"),
        ("It is not new but runs on Linux.", "yes"),
        ("It is on Steam, not Linux or Mac.", "yes no no"),
        ("It is not on Steam. Or try Linux.", "no yes"),
        ("It is on Steam, though Linux and Mac are not supported.", "yes no no"),
        ("I don't like Mac games.", "yes"),
    ],
)
def test_a_negation_covers_its_list_and_no_more(text, values):
    assert [value for *_, value in said(GAMES, (), text)] == values.split()


@given(st.permutations(list(SYSTEMS)), st.integers(0, 3), st.sampled_from([" or ", ", and ", "/"]))
def test_a_system_is_negated_exactly_if_it_is_in_the_negated_list(names, count, joiner):
    lexicon = Lexicon(
        {
            name: FieldWording(phrases={"yes": [name]}, opposites=[["yes", "no"]])
            for name in SYSTEMS
        },
        negations=["not"],
    )
    text = f"It is not on {joiner.join(names[:count])} but it is on {joiner.join(names[count:])}."
    found = Matcher(lexicon).mentions((), tokenise(text))
    expected = [(name, "no" if at < count else "yes") for at, name in enumerate(names)]
    assert [each.fact for each in found] == expected
    assert [each.is_negated for each in found] == [at < count for at in range(3)]


def test_a_list_has_each_field_once():
    assert errors(E2E, "familyFriendly[no]", "Not for kids, adults only.")[:2] == ("", "")


@pytest.mark.parametrize(
    ("record", "text", "expected"),
    [
        ("rating[good]", "You liked it.", NONE),
        ("name[Moth]", "Do you like Moth? It's fun.", NONE),
        ("rating[good]", "You didn't like it.", ("rating[good]", "", "")),
        ("rating[good]", "Try games like it.", ("rating[good]", "", "")),
        ("rating[good]", "A mediocre game.", ("rating[good]", "rating[average]", "")),
        ("has_multiplayer[no]", "A single-player game.", NONE),
        ("has_multiplayer[yes]", "Play multiplayer with friends.", NONE),
        (
            "esrb[T (for Teen)]",
            "An M-rated game.",
            ("esrb[T (for Teen)]", "esrb[M (for Mature)]", ""),
        ),
        ("specifier[fun]", "Name a game.", ("specifier[fun]", "", "")),
        ("slot[has_multiplayer]", "Single-player or multiplayer?", NONE),
        ("slot[esrb]", "Do you play on PC?", ("slot[esrb]", "platforms[PC]", "")),
    ],
)
def test_game_facts_are_matched(record, text, expected):
    assert errors(GAMES, record, text) == expected


def test_a_hint_is_no_mention_where_the_fact_is_said_outright():
    record = (("rating", "good"), ("esrb", "M (for Mature)"))
    assert said(GAMES, record, "I enjoy this good M (for Mature) game.") == [
        ("good", *record[0]),
        ("m ( for mature )", *record[1]),
    ]


@pytest.mark.parametrize(
    ("name", "record", "text", "expected"),
    [
        ("venues", "inform(name=elm;food=thai)", "elm is a hotel with thai food", NONE),
        ("venues", "?request(pricerange)", "cheap or not", NONE),
        ("venues", "?confirm(pricerange=dont_care)", "any price will do", NONE),
        ("venues", "?select(dogsallowed=yes;dogsallowed=no)", "will you bring a dog", NONE),
        ("venues", "inform(kidsallowed=no)", "child -s are not allowed", NONE),
        ("venues", "inform_no_match(dogsallowed=yes)", "no hotel -s allow dogs", NONE),
        ("venues", "inform(hasinternet=no)", "wifi", ("hasinternet[no]", "hasinternet[yes]", "")),
        ("laptop", "inform(isforbusinesscomputing=false)", "it is not used for business", NONE),
        ("laptop", "inform(batteryrating=good)", "a good laptop", ("batteryrating[good]", "", "")),
    ],
)
def test_hotel_restaurant_and_laptop_facts_are_matched(name, record, text, expected):
    assert errors(matcher(name, "inform(type=hotel;pricerange=cheap)"), record, text) == expected


def triples(*lines):
    return triples_record(Triple(*line.split(" | ")) for line in lines)


ENTITIES = Matcher(
    learn_lexicon(
        Lexicon(),
        {
            triples("Ada | home | Peru"): ["Ada is from Peru. It is a fact."],
            triples("Bo | home | Peru"): ["Bo is from Peru. It is a fact."],
            triples("Cy | died in | Peru"): ["Cy died in Peru."],
            triples("Di | state | Texas", "Di | novel | It"): ["Di of Texas wrote It."],
        },
    )
)


@pytest.mark.parametrize(
    ("entity", "words"),
    [
        ("São Tomé", "sao tome"),
        ("Mercury (planet)", "mercury"),
        ("83.2 (metres)", "83.2"),
        ("Abilene, Texas", "abilene"),
        ("Abilene, Texas", "abilene , texas"),
        ("3500.0", "3,500"),
        ("1930-01-22", "january 22nd , 1930"),
        ("1930-01-02", "2 jan 1930"),
        ("A.C. Lumo", "ac lumo"),
        ("Greek language", "greek"),
    ],
)
def test_an_entity_is_found_in_its_common_forms(entity, words):
    record = triples(f"Ada | language | {entity}")
    assert said(ENTITIES, record, f"So {words} then") == [(words, "language", entity)]


@pytest.mark.parametrize(
    ("lines", "text", "expected"),
    [
        (["Ada | home | Peru", "Ada | died in | Peru"], "Ada, Ada, Ada: Peru.", NONE),
        (["Ada | home | Waco, Texas"], "Ada is from Waco in Texas.", NONE),
        (["Ada | home | Waco, Texas", "Ada | state | Texas"], "Ada of Waco, Texas.", NONE),
        (["[TABLECONTEXT] | name | Ada", "[TITLE] | home | Peru"], "Ada of Peru.", NONE),
        (["Ada | age | 7"], "It says Ada is 7.", NONE),
        (["Ada | age | 7"], "Ada of Peru is 7.", ("", "home[Peru]", "")),
        (["Ada | died in | Chad"], "Ada died in Peru.", ("died in[Chad]", "died in[Peru]", "")),
        (["Ada | age | 7"], "Bo is 7.", ("subject[Ada]", "subject[Bo]", "")),
        (
            ["Ada | born | 1930-01-02"],
            "Ada: 1 May 1930.",
            ("born[1930-01-02]", "(date)[1 may 1930]", ""),
        ),
    ],
)
def test_triples_are_matched_by_their_entities(lines, text, expected):
    assert tuple(map(show, ENTITIES.check(triples(*lines), tokenise(text))[1:])) == expected


def test_in_a_tree_only_a_shared_value_is_said_once_for_all_or_again():
    record = node("inform", [("city", "Goa"), ("region", "Goa"), ("sky", "clear")])
    learnt = learn_lexicon(Lexicon(), {record: ["Goa is clear."]})
    assert learnt.known.keys() == {"city", "region", "sky"}
    assert Matcher(learnt).count(record, tokenise("Goa is clear.")) == (3, 0, 0, 0)
    found = Matcher(learnt).check(record, tokenise("Goa, Goa, Goa: clear, clear."))
    assert found.repeated == (("sky", "clear"),)
    assert Matcher(learnt).count(facts_of(record), tokenise("Goa is clear.")).missing == 1


def test_the_benchmark_changes_one_fact_of_a_record():
    record = triples("Ada | home | Peru", "Peru | capital | Lima")
    changed = edited(record, ("capital", "Lima"), ("capital", "Oslo"))
    assert changed == triples("Ada | home | Peru", "Peru | capital | Oslo")


def test_a_placeholder_without_a_value_is_unsupported_but_an_unknown_word_is_not():
    found = E2E.check((("name", "Aromi"),), ("aromi", "<unk>", "near", "<near>"))
    assert found.unsupported == (("near", "<near>"),)


def test_rates_are_in_percent_of_the_facts():
    totals = {"facts": 50, "missing": 3, "unsupported": 1, "repeated": 2}
    assert list(score_facts(totals).values()) == [6, 2, 4, 12]
    assert set(score_facts(dict.fromkeys(totals, 0)).values()) == {None}


def test_without_a_lexicon_only_what_references_spell_is_checked():
    train = {
        parse_record(f"city[{city}], grade[{grade}], code[{code}], open[yes]", ""): [
            f"{city} is a town of grade {grade}."
        ]
        for city, grade, code in [("Oslo", "A", 1), ("Rome", "B", 2), ("Bern", "C", 3)]
    }
    learnt = Matcher(learn_lexicon(Lexicon(), train))
    record = "city[Lima], grade[C], code[9], open[no]"
    assert learnt.count(parse_record(record, ""), tokenise("Lima is a C.")) == (2, 0, 0, 0)
    assert errors(learnt, record, "Rome: B.") == (
        "city[Lima], grade[C]",
        "city[Rome], grade[B]",
        "",
    )
    assert errors(learnt, "grade[A]", "Grade A.") == NONE


@given(st.dictionaries(st.sampled_from("abcdef"), st.sampled_from(["x", "y y", "z"])), st.data())
def test_each_edit_of_a_faithful_text_is_one_error_of_its_kind(values, data):
    known = {field: [f"{field}x", f"{field}y y", f"{field}z"] for field in "abcdef"}
    record = tuple((field, f"{field}{value}") for field, value in values.items())
    times = [data.draw(st.integers(0, 3)) for _ in record]
    extra = [known[field][0] for field in known if field not in values]
    said = []
    for (_, value), count in zip(record, times, strict=True):
        said += [value] * count
    text = " and ".join(data.draw(st.permutations(said + extra)))
    expected = (len(record), times.count(0), len(extra), sum(n > 1 for n in times))
    assert Matcher(Lexicon(known=known)).count(record, tokenise(text)) == expected


def test_the_matcher_agrees_with_most_of_the_labelled_sample(public_data):
    e2e = read_records(public_data / "e2e")
    sentences = read_sentences(e2e, public_data / "e2e-outputs")
    for sources in PARTS.values():
        totals = agreement(Matcher(e2e.lexicon), sentences, sources)
        assert totals["agreed"] >= 0.75 * totals["sentences"] > 0


def test_a_grades_minus_makes_it_another_value():
    grades = Matcher(Lexicon(known={"grade": ["B", "B-"]}))
    assert errors(grades, "grade[B-]", "She got a B.") == ("grade[B-]", "grade[B]", "")
    assert errors(grades, "grade[B-]", "She got a B-.") == NONE
