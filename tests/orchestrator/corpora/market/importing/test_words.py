import re

import pytest

from orchestrator.corpora.market.importing.words import Tokeniser

PRICE = 19_852.2
CLOSE = 20_000


def tokens(text, language, unit, tolerance=None):
    found = Tokeniser(language, unit, tolerance)(text, PRICE, CLOSE)
    return re.sub(r'<yen val="(.*?)"/>', r"[\1]", "|".join(found))


@pytest.mark.parametrize(
    "text, expected",
    [
        ("日経平均、続伸で始まる 147円高", "日経|平均|、|続伸|で|始まる|\u3000|[Δ]|高"),
        ("3日続落、終値は147円80銭安の1万9852円", "3|日|続落|、|終値|は|[Δ]|安|の|[z]"),
        ("小反発、上げ幅１００円超", "小|反発|、|上げ幅|[Δ-round-down-100]|超"),
        ("急反落し下げ幅を200円に拡大", "急|反落|し|下げ幅|を|[Δ-round-up-100]|に|拡大"),
        ("10時、147円高で推移", "10|時|、|[Δ]|高|で|推移"),
        ("147円安で寄り付く", "[Δ]|安|で|寄り|付く"),
        ("2万円割れ、19,852円", "[z-round-up-1000]|割れ|、|[z]"),
        ("一時420円高、円高で1ドル=118円", "一時|420|円|高|、|円高|で|1|ドル|=|118|円"),
    ],
)
def test_japanese_keeps_the_papers_terms_whole_and_tags_amounts(text, expected):
    assert tokens(text, "ja", "円") == expected


@pytest.mark.parametrize(
    "text, unit, expected",
    [
        ("Down 147.8 points, to 19,852.", "", "down|[Δ]|points|,|to|[z]|."),
        ("FTSE 100’s 100-day low; 150% at 1:40", "", "ftse|100's|100-day|low|;|150|%|at|1:40"),
        ("S&P off 147 points in 150 trades", "points", "s&p|off|[Δ]|points|in|150|trades"),
        ("Off $147 in 150 trades", "$", "off|$|[Δ]|in|150|trades"),
    ],
)
def test_english_tags_the_numbers_that_the_prices_explain(text, unit, expected):
    assert tokens(text, "en", unit) == expected


def test_split_text_keeps_its_tokens_and_its_tags():
    text = 'TOPIX \u3000 147 円 安 の 1万9852円 <yen val="Δ-round-down-100"/>'
    expected = "TOPIX|\u3000|[Δ]|安|の|[z]|[Δ-round-down-100]"
    assert tokens(text, "split", "円") == expected
    assert tokens('<yen val="Δ-round-down-100"/> 147', "split", "") == "[Δ-round-down-100]|[Δ]"


def test_the_tolerance_says_how_near_a_number_must_be():
    assert tokens("143円", "split", "円", 0) == "143円"
    assert tokens("143円", "split", "円") == "[Δ-round-down-10]"
    assert tokens("420円", "split", "円", float("inf")) == "[Δ-round-up-100]"
