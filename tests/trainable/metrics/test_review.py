"""What is made up, denied, or spelt another way."""

from dataclasses import replace

import pytest
from hypothesis import given
from hypothesis import strategies as st

from benchmarks.facts import PROBES, probe_rates
from orchestrator.corpora.records.learning import learn_lexicon
from orchestrator.corpora.records.notation import parse_record
from orchestrator.corpora.records.reading import read_records
from trainable.corpus.record_text import show
from trainable.metrics.facts.lexicon import FieldWording, Lexicon, Usage
from trainable.metrics.facts.matcher import Matcher
from trainable.metrics.facts.rates import remembering
from trainable.metrics.facts.reliability import Reliability, reliability_of
from trainable.metrics.facts.structure import Triple, triples_record
from trainable.metrics.text import tokenise, tokenise_written
from trainable.settings import facts_key

PLAIN = Matcher(Lexicon())
ADA = "name[Ada], home[Bath]"


def errors(record, text, matcher=PLAIN):
    """Missing and unsupported."""
    found = matcher.check(parse_record(record, ""), tokenise_written(text))
    return show(found.missing), show(found.unsupported)


def learnt(*examples, written=None):
    train = {parse_record(record, ""): [text] for record, text in examples}
    return learn_lexicon(written or Lexicon(), train)


@pytest.mark.parametrize("cased", [str, str.lower])
@pytest.mark.parametrize(
    ("addition", "made_up"),
    [
        (
            "It was destroyed by Napoleon in 1812, killing 4,000 people.",
            "(name)[napoleon], (number)[1812], (number)[4000]",
        ),
        ("Her cook is Gordon Ramsay.", "(name)[gordon ramsay]"),
        ("Wellington was her friend.", "(name)[wellington]"),
        ("She lives near the Louvre.", "(name)[louvre]"),
        ("She has twenty-five Swedish cats.", "(number)[twenty five], (name)[swedish]"),
        ("She left on the 3rd of May.", "(date)[3 rd of may]"),
        ("One of her first loves may be a scrumptious, unhurried meal.", ""),
    ],
)
def test_names_numbers_and_dates_that_the_input_lacks_are_unsupported(addition, made_up, cased):
    assert errors(ADA, cased(f"Ada is from Bath. {addition}")) == ("", made_up)


def test_capitals_make_a_name_of_ordinary_words_unless_all_have_them():
    assert errors(ADA, "Ada of Bath likes the Golden Dragon.")[1] == "(name)[golden dragon]"
    assert errors(ADA, "Ada of Bath likes the golden dragon.")[1] == ""
    assert errors(ADA, "Ada Of Bath Likes The Golden Dragon A Lot.")[1] == ""


def test_texts_that_differ_only_in_capitals_are_counted_apart():
    count = remembering(PLAIN)
    texts = map(tokenise_written, ["Ada likes Red Lion.", "Ada likes red lion."])
    assert [count((("name", "Ada"),), text).unsupported for text in texts] == [1, 0]


def test_a_name_of_training_is_one_anywhere_but_a_habit_is_none():
    examples = [(f"name[{name}]", f"{name} has an ESRB label.") for name in ("Ann", "Bob", "Cy")]
    matcher = Matcher(learnt(*examples, ("name[Di]", "Di knows Zorro.")))
    assert errors("name[Ed]", "ed , zorro and an esrb label", matcher) == ("", "(name)[zorro]")


def test_capitals_mark_no_names_where_every_noun_has_one():
    examples = [(f"name[{name}]", f"{name} hält für Gäste Bier.") for name in ("Ann", "Bob")]
    assert errors("name[Ed]", "Ed hat 3 Hunde.", Matcher(learnt(*examples))) == ("", "(number)[3]")


@pytest.mark.parametrize(
    ("value", "words"),
    [
        ("4000", "four thousand"),
        ("1777539", "1 777 539"),
        ("1777539", "1.777.539"),
        ("8412000", "8.4 million"),
        ("4012", "about 4,000"),
        ("1.905", "1.9"),
        ("3.5", "3,5"),
        ("175.26", "175. 26"),
        ("−6", "-6"),
        ("-6", "minus six"),
        ("-5", "\u22125"),
        ("-5", "\u20135"),
        ("\u20135", "minus 5"),
        ("-5", "minus $5"),
        ("-5", "5 degrees below zero"),
        ("5", "plus or minus 5"),
        ("5", "warm \u2013 5"),
        ("5", "warm \u2212 5"),
        ("5", "warm - 5"),
        ("5", "spread over 5 floors"),
        ("4012", "over 4,000"),
        ("4012", "over four thousand"),
        ("4012", "over 4k"),
        ("4012", "more than 4000"),
        ("4012", "more than $4 000"),
        ("4012", "at least 4,000"),
        ("4012", "4,000 or more"),
        ("4012", "fewer than 4,100"),
        ("4012", "no fewer than 4012"),
        ("23000", "about 20,000"),
        ("23000", "about twenty thousand"),
        ("0.25", "25%"),
        ("three", "3"),
        ("21", "twenty-first"),
        ("1930", "nineteen thirty"),
        ("$1,200", "1200 dollars"),
        ("1930-01-20", "the twentieth of January, 1930"),
        ("1930-01-20", "01/20/1930"),
        ("20 january 1930", "Jan. 20th, 1930"),
        ("January 20, 1930", "1930-01-20"),
        ("20/01/1930", "20.1.30"),
        ("United States", "American"),
        ("Italy", "Italian"),
        ("Massachusetts Institute of Technology", "MIT"),
        ("Indonesia", "Indonseia"),
        ("rice, beans, salt", "beans, rice and salt"),
    ],
)
def test_a_value_of_any_field_is_found_in_its_usual_spellings(value, words):
    found = PLAIN.check((("x", value),), tokenise_written(f"It is {words} now."))
    assert found[1:] == ((), (), ())


@pytest.mark.parametrize(
    ("value", "words"),
    [
        ("4", "4 million"),
        ("4012", "4,000"),
        ("5", "-5"),
        ("5", "\u22125"),
        ("5", "\u20135"),
        ("5", "minus 5"),
        ("5", "minus five"),
        ("5", "negative 5"),
        ("5", "5 degrees below zero"),
        ("5 km", "\u22125 km"),
        ("-5", "5"),
        ("-5", "five"),
        ("\u22125", "5"),
        ("4012", "4.012"),
        ("4012", "fewer than 4012"),
        ("4012", "more than four thousand and twelve"),
        ("4012", "under four thousand"),
        ("$4012", "less than $4012"),
        ("3900", "over four thousand"),
        ("4012", "over 40"),
        ("1987", "1990"),
        ("1.905", "1.8"),
        ("1930-01-20", "21 January 1930"),
        ("1930-01-20", "20 June 1930"),
        ("20 january 1930", "20 January 1937"),
        ("Apollo 11", "Apollo 12"),
        ("Austria", "Australia"),
        ("Iceland", "Ireland"),
        ("Alan Bean", "Alan Shepard"),
    ],
)
def test_a_near_miss_is_one_missing_and_one_unsupported_fact(value, words):
    assert PLAIN.count((("x", value),), tokenise_written(f"It is {words} now.")) == (1, 1, 1, 0)


@pytest.mark.parametrize("dash", ["-", " - ", " -", "%-", "\u2013", " \u2013", "%\u2013", "\u2212"])
def test_the_dash_of_a_range_or_a_score_is_no_sign(dash):
    assert errors("low[20], high[25]", f"It is 20{dash}25 now.") == ("", "")


def test_each_of_two_numbers_keeps_its_own_sign():
    record = "low[-5], high[5]"
    assert PLAIN.count(parse_record(record, ""), tokenise("From minus 5 to 5.")).errors == 0
    assert errors(record, "It is minus 5.") == ("high[5]", "")


def test_a_bound_may_repeat_the_records_own():
    assert errors("price[less than £20]", "It is less than 20 pounds.")[1] == ""


def test_a_dot_may_mark_thousands_outside_english():
    matcher = Matcher(Lexicon(usage=Usage(is_english=False)))
    assert errors("kunden[4012]", "es sind 4.012", matcher) == ("", "")


@given(st.dates(), st.integers(1, 50))
def test_a_date_is_said_in_words_and_not_with_another_year(day, shift):
    day = day.replace(year=day.year % 200 * 4 + 1200)
    record = (("born", day.isoformat()),)
    assert PLAIN.count(record, tokenise(f"{day.day} {day:%B} {day.year}")).errors == 0
    assert PLAIN.count(record, tokenise(f"{day.day} {day:%B} {day.year + shift}")).errors == 2


@given(
    st.lists(
        st.sampled_from(
            [
                "not",
                "no",
                "1",
                "-2",
                "3.5",
                "1,2",
                "may",
                "jan",
                ".",
                ",",
                "/",
                "of",
                "and",
                "th",
                "Ada",
                "É",
                "٣",
                "²",
            ]
        )
    )
)
def test_any_text_has_mentions_that_agree_with_its_count(words):
    record = parse_record("name[Ada], born[1 May 1930], size[3.5]", "")
    tokens = tokenise_written(" ".join(words))
    unsupported = {each.fact for each in PLAIN.mentions(record, tokens) if not each.is_supported}
    assert unsupported == set(PLAIN.check(record, tokens).unsupported)


def test_a_part_of_a_date_or_a_count_of_values_is_supported_but_says_no_fact():
    record = "born[1930-01-20], pet[cat], pet[dog]"
    text = "Born in January 1930, in the 1930s, she has two pets: a cat and a dog."
    assert errors(record, text) == ("born[1930-01-20]", "")


def test_a_year_is_checked_against_fields_that_are_not():
    matcher = Matcher(Lexicon({"career": FieldWording(checked=False)}))
    record = "name[ada], career[1951 -- 1960]"
    assert errors(record, "ada played from 1951", matcher) == ("", "")
    assert errors(record, "ada played from 1958", matcher) == ("", "(number)[1958]")


def test_a_field_that_texts_only_respell_is_checked_unless_it_was_turned_off():
    examples = [(f"born[19{n}0-01-0{n}]", f"Born on {n} January 19{n}0.") for n in (3, 4, 5)]
    assert errors("born[1960-01-06]", "Born.", Matcher(learnt(*examples)))[0]
    off = Lexicon({"born": FieldWording(checked=False)})
    assert not errors("born[1960-01-06]", "Born.", Matcher(learnt(*examples, written=off)))[0]


@pytest.mark.parametrize(
    ("text", "missing"),
    [
        ("It is not true that Ada is from Bath.", ADA),
        ("It's false that Ada, of course, is from Bath. Ada is well.", ADA),
        ("Ada is from Bath, which is untrue.", ADA),
        ("Ada is from Bath. None of this is true.", ADA),
        ("Ada isn't from Bath.", "home[Bath]"),
        ("Ada has never lived in Bath. Bath is nice.", "home[Bath]"),
        ("Ada is not old, nor is it Bath.", "home[Bath]"),
        ("Ada is here, though Bath is not listed.", "home[Bath]"),
        ("It is not true that pigs fly. Ada is from Bath.", ""),
        ("Ada is not old but is from Bath.", ""),
        ("Ada is not only from Bath.", ""),
        ("Ada has lived everywhere except Bath.", "home[Bath]"),
        ("Ada likes everything but Bath.", "home[Bath]"),
        ("Ada is from the sea instead of Bath.", "home[Bath]"),
        ("Rather than in Bath, Ada lives here.", "home[Bath]"),
        ("Ada has no home that is dry, except for Bath.", ""),
        ("Ada knows nothing except Bath.", ""),
        ("Ada is happy, except that Bath is wet.", ""),
        ("Ada lives instead in Bath.", ""),
        ("Ada is from Bath. She never left Bath.", ""),
        ("Ada did not ever forget Bath.", ""),
        ("Ada is from Bath. She is not from Bath.", "home[Bath]"),
        ("Ada lives not far from Bath.", ""),
    ],
)
def test_a_denied_fact_is_not_said(text, missing):
    assert errors(ADA, text) == (missing, "")


def test_a_triple_is_denied_whichever_entity_follows_the_negation():
    record = triples_record([Triple("Bath", "mayor", "Ada"), Triple("Bath", "river", "Avon")])
    found = PLAIN.check(record, tokenise("Bath is on the Avon. Ada is not the mayor of Bath."))
    assert found.missing == (("mayor", "Ada"),)


def test_a_known_value_is_excused_as_another_name_but_not_as_a_word_of_another_field():
    matcher = Matcher(Lexicon(known={"food": ["Thai", "Italian"]}))
    assert errors("food[Italy]", "It is Italian.", matcher) == ("", "")
    found = errors("name[Thai Palace], food[Greek]", "Thai Palace is Thai.", matcher)
    assert found == ("food[Greek]", "food[Thai]")


def test_denying_a_wrong_value_is_no_error():
    matcher = Matcher(Lexicon(known={"food": ["Thai", "Greek"]}))
    assert errors("food[Thai]", "It is Thai, not Greek.", matcher) == ("", "")


def test_a_negation_that_references_use_before_facts_denies_none():
    examples = [(f"game[{name}]", f"I have not played {name}.") for name in ("Oxo", "Zed", "Ugh")]
    matcher = Matcher(learnt(*examples))
    assert errors("game[Moth]", "I haven't played Moth.", matcher)[0] == ""
    assert errors("game[Moth]", "It is not Moth.", matcher)[0] == "game[Moth]"


def test_terms_and_trial_ids_do_not_depend_on_the_review():
    lexicon = learnt((ADA, "Ada is from Bath."))
    earlier = lexicon.to_json()
    del earlier["usage"]
    assert facts_key(lexicon.to_json()) == facts_key(earlier)
    assert facts_key(replace(lexicon, ignore=["is"]).to_json()) != facts_key(earlier)
    for matcher in (Matcher(lexicon).phrases_only, Matcher(Lexicon.from_json(earlier))):
        assert errors(ADA, "Ada is not from Bath, says Napoleon.", matcher) == ("", "")


def test_reliability_is_the_references_rate_and_the_share_of_facts_checked():
    record = parse_record("inform(name=Ada;home=Bath;open=yes)", "")
    texts = ["Ada of Bath.", "Ada."]
    matcher = Matcher(Lexicon({"act": FieldWording(checked=False)}))
    found = reliability_of(matcher, [(record, list(map(tokenise, texts)), texts)])
    assert found == pytest.approx((25, 200 / 3)) and found.doubt is None
    assert "25.10%" in Reliability(25.1, 100).doubt and "49.9%" in Reliability(0, 49.9).doubt
    assert Reliability(0, 50).doubt is None


@pytest.mark.long
def test_nearly_every_probe_of_webnlgs_references_adds_errors(public_data):
    rates = probe_rates(read_records(public_data / "webnlg-2020" / "en"))
    assert rates.keys() == PROBES.keys() and min(rates.values()) > 90


def test_shifted_years_in_wikibio_are_unsupported(public_data):
    boxes = (public_data / "wikibio" / "valid.box").read_text().splitlines()
    texts = (public_data / "wikibio" / "valid.summary").read_text().splitlines()
    worse = []
    for box, text in zip(boxes, texts, strict=True):
        values = {}
        for cell in box.split("\t"):
            field, _, word = cell.partition(":")
            values.setdefault(field.rpartition("_")[0], []).append(word)
        record = tuple((field, " ".join(words)) for field, words in values.items() if field)
        shifted = PROBES["Years shifted by 7"](text)
        if shifted != text:
            before, after = (PLAIN.count(record, tokenise(each)) for each in (text, shifted))
            worse.append(after.unsupported > before.unsupported)
    assert sum(worse) > 0.9 * len(worse) > 50
