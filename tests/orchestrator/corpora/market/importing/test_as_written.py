"""An imported comment keeps its decimals, its case and its spacing."""

import json
from decimal import Decimal
from itertools import chain, pairwise
from random import Random

import pytest

from orchestrator import InputError
from orchestrator.corpora.kinds import kind_of, source_files
from orchestrator.corpora.market.importing.words import Tokeniser
from orchestrator.corpora.market.tags import fill_tags, is_tag, tag
from tests.orchestrator.corpora.market.importing.files import (
    comment_file,
    imported,
    price_file,
    walk,
    weekdays,
)
from tests.support import d2tctl
from trainable.corpus.prepared import InputFormat

DAYS = weekdays()


def closes(level, places):
    """They move by 1% to 3% a day."""
    random = Random(0)
    found = {}
    for day in DAYS:
        level *= 1 + random.choice([-1, 1]) * random.uniform(0.01, 0.03)
        found[day] = round(level, places)
    return found


def comments_on(prices, template):
    return [
        (f"{day} 23:59", template.format(z=prices[day], move=abs(prices[day] - prices[before])))
        for before, day in pairwise(prices)
    ]


def import_of(folder, prices, template, **options):
    comments = comments_on(prices, template)
    corpus, summary = imported(folder, {"X": prices}, comments, close="16:00", **options)
    return corpus, summary, [text for _, text in comments]


def shown(corpus, format=None):
    """Each reference, as it would be shown if a model wrote it."""
    kind = kind_of(format or corpus.format)
    sentences = []
    for name, split in corpus.splits.items():
        for index, (tokens,) in enumerate(corpus.references(name)):
            sentences.append(kind.sentence(split, index, tokens))
    return sentences


@pytest.mark.parametrize(
    "level, places, template, options",
    [
        (15, 2, "The VIX moved {move:.2f} points to close at {z:.2f}.", {}),
        (1.08, 4, "EUR/USD was at {z:.4f} (+{move:.4f}) in New York.", {}),
        (450, 2, "SPY moved ${move:.2f}, to ${z:.2f}.", {"unit": "$"}),
        (4_500, 2, "The S&P 500 closed at {z:,.2f}. It moved {move:.2f}.", {}),
        (4_500, 2, "The index: {z:.2f}, a move of {move:.2f}", {}),
        (
            15,
            2,
            "VIX指数は{move:.2f}ポイント動き{z:.2f}ポイント",
            {"language": "ja", "unit": "ポイント"},
        ),
    ],
)
def test_tags_give_back_the_decimals_that_were_written(tmp_path, level, places, template, options):
    corpus, summary, texts = import_of(tmp_path, closes(level, places), template, **options)
    assert shown(corpus) == texts
    assert (summary["amounts"], summary["inexact_tags"]) == ("exact", 0)
    assert summary["tags_by_decimals"] == {str(places): 2 * len(texts)}
    assert len(set(filter(is_tag, corpus.words))) == 2


@pytest.mark.parametrize(
    "written, operation",
    [
        ("14.95", "z-round-0.01"),
        ("14.950", "z-round-0.001"),
        ("15.0", "z-round-0.1"),
        ("14.9", "z-round-down-0.1"),
        ("0.42", "Δ-round-0.01"),
        ("0.5", "Δ-round-up-0.1"),
        ("15", "z-round-1"),
        ("14", "z"),
        ("14.30", None),
        ("0.00", None),
    ],
)
def test_an_amount_is_tagged_at_its_own_precision(written, operation):
    tokens = Tokeniser("en", "", None, "exact")(written, 14.95, 14.53)
    assert tokens == [tag(operation) if operation else written]
    assert fill_tags(tokens, 14.95, 14.53, "") == [written]


def test_any_rounding_of_the_price_or_its_move_is_given_back():
    random = Random(0)
    tokenise = Tokeniser("en", "", 0, "exact")
    for _ in range(500):
        size = random.randrange(6)
        price, close = (Decimal(random.randrange(1, 10**6)).scaleb(-size) for _ in range(2))
        value = random.choice([price, abs(price - close)])
        step = Decimal(1).scaleb(-random.randrange(1, 6))
        rounding = random.choice(["ROUND_HALF_UP", "ROUND_HALF_EVEN", "ROUND_DOWN", "ROUND_UP"])
        amount = value.quantize(step, rounding)
        (token,) = tokenise(f"{amount:,f}", float(price), float(close))
        assert is_tag(token) == (amount > 0)
        assert fill_tags([token], float(price), float(close), "") == [f"{amount:,f}"]


def test_sen_are_kept():
    tokens = Tokeniser("split", "円", None, "exact")("147円95銭 19852円05銭", 19_852.05, 20_000)
    assert tokens == [tag("Δ-cents"), tag("z-cents")]
    assert fill_tags(tokens, 19_852.05, 20_000, "円") == ["147円95銭", "19852円05銭"]


def test_whole_amounts_keep_the_papers_tags_whatever_other_decimals_there_are(tmp_path):
    prices = closes(30_000, 0)
    corpus, summary, texts = import_of(tmp_path, prices, "Off 0.5% at {z:,.0f}, the euro at 1.08.")
    assert set(filter(is_tag, corpus.words)) == {tag("z")}
    assert summary["amounts"] == "whole" and shown(corpus) == texts


def test_amounts_that_the_writers_rounded_to_the_nearest_are_shown_so(tmp_path):
    corpus, summary, texts = import_of(tmp_path, closes(30_000, 2), "Closed at {z:,.0f}.")
    assert summary["amounts"] == "exact" and shown(corpus) == texts


def test_whole_cuts_decimals_off_when_it_is_asked_for(tmp_path):
    prices = closes(15, 2)
    corpus, summary, _ = import_of(tmp_path, prices, "Closed at {z:.2f}", amounts="whole")
    assert shown(corpus) == [f"Closed at {int(prices[day])}" for day in DAYS[1:]]
    assert summary["inexact_tags"] == sum(prices[day] % 1 > 0 for day in DAYS[1:])
    with pytest.raises(InputError, match=r"--amounts.*Choices: whole, exact"):
        import_of(tmp_path, prices, "Up", amounts="cents")


def test_the_command_says_how_it_understood_the_amounts(tmp_path):
    prices = closes(15, 2)
    files = price_file(tmp_path, prices), comment_file(tmp_path, comments_on(prices, "At {z:.2f}"))
    command = ["data", "import", "--prices", f"X={files[0]}", "--comments", str(files[1])]
    command += ["--timezone", "UTC", "--close", "16:00"]
    said = d2tctl(*command, "--out", "exact", cwd=tmp_path).stdout
    assert "29 numbers became tags, which keep their decimals (--amounts exact)." in said
    assert "29 with 2 decimals" in said and "0 of them give another number" in said
    said = d2tctl(*command, "--amounts", "whole", "--out", "whole", cwd=tmp_path).stdout
    assert "which stand for whole numbers (--amounts whole)." in said


@pytest.mark.parametrize(
    "template",
    [
        "U.S. stocks closed at {z:,.2f} at 4:00pm ET. Apple Inc. rose 2.5%, and eBay fell.",
        "The Fed's \"wait-and-see\" stance left investors' favourite at {z:,.2f} [-{move:.2f}].",
        "Stocks—led by IBM—traded $1.5bn; a 'quiet' day - to {z:,.2f}!",
        "Closed at {z:,.2f} ( up 2 % )",
    ],
)
def test_english_is_written_with_the_case_and_spacing_of_its_corpus(tmp_path, template):
    corpus, _, texts = import_of(tmp_path, closes(4_500, 2), template)
    assert shown(corpus) == texts
    test = corpus.splits["test"]
    (tokens,) = corpus.references("test")[0]
    assert tuple(word.token for word in kind_of(corpus.format).words(test, 0, tokens)) == tokens


def test_references_are_stored_as_written_outside_the_fingerprint(tmp_path):
    prices = closes(4_500, 2)
    corpus, _, texts = import_of(tmp_path, prices, "The  S&P’s close: {z:,.2f}")
    written = chain.from_iterable(map(corpus.written, corpus.splits))
    assert [text for (text,) in written] == texts
    assert shown(corpus)[0].startswith("The S&P's close: 4,")
    folder = next(tmp_path.glob("corpus-*"))
    assert folder / "test.written.json" in source_files(folder)
    lowercased, *_ = import_of(tmp_path, prices, "the s&p's close : {z:,.2f}")
    assert lowercased.fingerprint == corpus.fingerprint


def test_a_model_from_before_spellings_and_decimals_writes_as_it_did(tmp_path):
    prices = closes(4_500, 2)
    corpus, *_ = import_of(tmp_path, prices, "EUR/USD at {z:.2f}.", amounts="whole")
    stored = json.loads(json.dumps(vars(corpus.format)))
    del stored["spellings"]
    for key in ("amounts", "grouped", "spacing"):
        del stored["recipe"][key]
    assert shown(corpus, InputFormat(**stored))[0] == f"eur / usd at {int(prices[DAYS[1]]):,}."


@pytest.mark.parametrize(
    "language, term, expected",
    [
        ("en", "S&P’s All-Time High!", ("s&p's", "all-time", "high", "!")),
        ("en", f"Up {tag('Δ')}", ("up", tag("Δ"))),
        ("split", "TOPIX Up!", ("TOPIX", "Up!")),
        ("ja", "上げ幅 拡大する", ("上げ幅", "拡大する")),
    ],
)
def test_a_term_is_split_and_cased_as_the_comments_are(tmp_path, language, term, expected):
    corpus, *_ = import_of(tmp_path, walk(DAYS), "up", language=language)
    assert kind_of(corpus.format).term_tokens(term) == expected
