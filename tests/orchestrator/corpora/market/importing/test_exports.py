"""The same prices and comments, as each site and program saves them, give one corpus."""

import csv
from datetime import UTC, datetime, time
from zoneinfo import ZoneInfo

import numpy as np
import openpyxl
import pandas as pd
import pytest

from orchestrator import InputError
from tests.orchestrator.corpora.market.importing.files import (
    by_id,
    imported,
    sessions,
    walk,
    weekdays,
    write,
)
from tests.support import d2tctl

CLOSES = walk(weekdays())
COMMENTS = [(datetime.combine(day, time(15, 10)), f"Shares, on day {day.day}") for day in CLOSES]
TOKYO = ZoneInfo("Asia/Tokyo")


def lines(date="%Y-%m-%d", price=str):
    return [(f"{day:{date}}", price(close)) for day, close in CLOSES.items()]


def european(price):
    return f"{price:,.2f}".translate(str.maketrans(",.", ".,"))


def frame(zone=None):
    index = pd.DatetimeIndex(list(CLOSES), name="Date").tz_localize(zone)
    return pd.DataFrame({"Open": 1.0, "Close": list(CLOSES.values())}, index)


def yahoo(path):
    rows = [(d, 1, 2, 1, p, 7, 100) for d, p in lines(price=lambda p: f"{np.float32(p):.6f}")]
    header = ["Date", "Open", "High", "Low", "Close", "Adj Close", "Volume"]
    return write(path, [header, *rows, ["2021-02-06", *["null"] * 6]])


def yfinance(path):
    top = [["Price", "Close", "High"], ["Ticker", "^N225", "^N225"], ["Date", "", ""]]
    return write(path, [*top, *((*line, 1) for line in lines())])


def investing(path):
    rows = [(*line, "1.00", "0.5%") for line in lines("%b %d, %Y", "{:,.2f}".format)]
    rows = [["Date", "Price", "Open", "Change %"], *reversed(rows)]
    return write(path, rows, encoding="utf-8-sig", quoting=csv.QUOTE_ALL)


def nikkei(path):
    rows = [(*line, 1, 2, 1) for line in lines("%Y/%m/%d")]
    header = ["データ日付", "終値", "始値", "高値", "安値"]
    notice = ["本資料は著作物です。(2021)"]
    return write(path, [header, *rows, notice], encoding="cp932")


def fred(path):
    return write(path, [["observation_date", "NIKKEI225"], ["2021-01-01", ""], *lines()])


def semicolons(path):
    rows = [["Kurse"], ["Date", "2021-03-08"], [], ["DATE", "CLOSE"], *lines("%d.%m.%Y", european)]
    return write(path, [*rows[:9], ["", ""], *rows[9:]], ";")


def tabs(path):
    return write(path, [["日付", "終値"], *lines("%Y年%-m月%-d日(%a)")], "\t", "utf-16")


def unix_times(path):
    rows = [(int(datetime.combine(d, time(), TOKYO).timestamp()), p) for d, p in CLOSES.items()]
    return write(path, [["time", "close"], *rows])


def bloomberg(path):
    top = [["Start Date", "1/25/2021"], ["", "NKY Index"], ["", "Last Price", "Open Price"]]
    rows = [(*line, 1) for line in lines("%-m/%-d/%Y")]
    return write(path, [*top, ["Dates", "PX_LAST", "PX_OPEN"], *rows])


def alpha_vantage(path):
    rows = [(day, 1, price, 9) for day, price in lines()]
    return write(path, [["date", "1. open", "4. close", "5. volume"], *rows])


def volume_first(path):
    rows = [(1_500_000_000 + n, *line) for n, line in enumerate(lines())]
    return write(path, [["Volume", "Trade Date", "Close Price"], *rows])


def workbook(path):
    book = openpyxl.Workbook()
    for row in [["Nikkei"], [], ["Date", "Close"], *CLOSES.items()]:
        book.active.append(row)
    for day, close in book.active["A4:B33"]:
        day.number_format = "mmm-yy"
        close.number_format = "#,##0"
    book.save(path.with_suffix(".xlsx"))
    return path.with_suffix(".xlsx")


def parquet(path):
    table = frame(TOKYO).astype("float32")
    table.columns = pd.MultiIndex.from_product([table.columns, ["^N225"]])
    table.to_parquet(path.with_suffix(".parquet"))
    return path.with_suffix(".parquet")


@pytest.fixture(scope="module")
def clean(tmp_path_factory):
    return imported(tmp_path_factory.mktemp("clean"), {"N225": CLOSES}, COMMENTS)[0]


@pytest.mark.parametrize(
    "save",
    [
        yahoo,
        yfinance,
        investing,
        nikkei,
        fred,
        semicolons,
        tabs,
        unix_times,
        workbook,
        parquet,
        bloomberg,
        alpha_vantage,
        volume_first,
    ],
)
def test_each_export_gives_the_same_corpus(clean, tmp_path, save):
    corpus, summary = imported(tmp_path, {"N225": save(tmp_path / "a.csv")}, COMMENTS)
    assert corpus.fingerprint == clean.fingerprint
    assert by_id(corpus, "prices") == by_id(clean, "prices")
    assert summary["prices"]["N225"]["kept"] == len(CLOSES)


@pytest.mark.parametrize(
    "spell",
    [
        lambda at: f"{at:%m/%d/%Y %-I:%M %p}",
        lambda at: f"{at:%Y年%m月%d日 %H時%M分}",
        lambda at: f"{at:%a, %d %b %Y %H:%M:%S} +0900",
        lambda at: f"{at:%B %-d, %Y at %H:%M} JST",
        lambda at: f"{at.replace(hour=6):%Y-%m-%dT%H:%M:%S.000Z}",
        lambda at: f"{at.replace(hour=1):%Y-%m-%d %H:%M}-05:00",
        lambda at: f"{at:%Y%m%d%H%M}",
        lambda at: f"{at:%Y%m%d%H%M%S}",
        lambda at: f"{at:%Y%m%d %H%M%S}",
        lambda at: f"{at.replace(hour=6):%Y%m%dT%H%M%SZ}",
        *(
            lambda at, ending=ending: f"{at.replace(tzinfo=TOKYO).timestamp():.0f}{ending}"
            for ending in ("", ".25", "000", "000000", "000000000")
        ),
    ],
)
def test_comments_may_spell_their_times_any_way_and_be_in_any_order(clean, tmp_path, spell):
    corpus, _ = imported(tmp_path, {"N225": CLOSES}, [(spell(at), t) for at, t in COMMENTS[::-1]])
    assert by_id(corpus, "features") == by_id(clean, "features")
    assert corpus.fingerprint == clean.fingerprint


def test_comments_may_have_other_columns_and_other_formats(clean, tmp_path):
    table = pd.DataFrame(COMMENTS, columns=["Posted At", "Headline"])
    table.to_excel(tmp_path / "a.xlsx")
    table.to_parquet(tmp_path / "a.parquet")
    names = {"time_column": "posted_at", "text_column": "headline"}
    apart = [["Date", "Time", "Text"], *((at.date(), at.time(), text) for at, text in COMMENTS)]
    for sheet, options in [
        (tmp_path / "a.xlsx", names),
        (tmp_path / "a.parquet", names),
        (write(tmp_path / "a.tsv", apart, "\t"), {}),
        ([(at.date(), text) for at, text in COMMENTS], {"comment_time": "15:10"}),
    ]:
        corpus, _ = imported(tmp_path, {"N225": CLOSES}, sheet, **options)
        assert corpus.fingerprint == clean.fingerprint


def test_unix_milliseconds_of_1976_are_not_taken_for_dates(tmp_path):
    closes = walk(weekdays(datetime(1976, 1, 12).date(), 150))
    unix = {f"{datetime.combine(d, time(), UTC).timestamp():.0f}000": p for d, p in closes.items()}
    assert "200707200000" in unix  # As a date, 2007-07-20 00:00.
    comments = [(f"{day} 16:00", "up") for day in closes]
    plain, other = (imported(tmp_path, {"N225": each}, comments)[0] for each in (closes, unix))
    assert other.fingerprint == plain.fingerprint


def test_a_mistyped_time_without_separators_is_no_unix_time(tmp_path):
    path = write(tmp_path / "a.csv", [["Date", "Close"], *lines("%Y%m%d1500"), ["202102301500", 1]])
    with pytest.raises(InputError, match="row 32: cannot read the time"):
        imported(tmp_path, {"N225": path}, COMMENTS)


@pytest.mark.parametrize("clock", ["%H%M", "%-H%M", "%-H%M%S"])
def test_a_column_of_clocks_needs_no_colons(tmp_path, clock):
    bars = walk(sessions(weekdays(count=5), minutes=30))
    rows = [(f"{at:%Y%m%d}", f"{at:{clock}}", price) for at, price in bars.items()]
    path = write(tmp_path / "a.csv", [["<DATE>", "<TIME>", "<CLOSE>"], *rows])
    plain, other = (imported(tmp_path, {"N225": each}, COMMENTS)[0] for each in (bars, path))
    assert other.fingerprint == plain.fingerprint


def test_the_columns_that_were_used_or_not_are_named(tmp_path):
    prices = write(tmp_path / "a.csv", [["Date", "Last", "Zone"], *((*x, "UTC") for x in lines())])
    comments = write(tmp_path / "b.csv", [["time", "text", "body"], *((*x, "a") for x in COMMENTS)])
    _, summary = imported(tmp_path, {"N225": prices}, comments, price_column="Close")
    assert summary["prices"]["N225"]["note"].endswith('Times from "Date". Not used: "Zone".')
    assert summary["notes"] == [
        f'{comments}: times from "time" and texts from "text". Not used: "body".',
        f'{prices}: no prices under "Close", so they are from "Last".',
    ]


@pytest.mark.parametrize("name", ["Change %", "Prev Close", "Total Volume"])
def test_the_last_column_left_is_not_the_price_if_its_name_says_otherwise(tmp_path, name):
    path = write(tmp_path / "a.csv", [["Date", "Open", name], *((*x, 5) for x in lines())])
    with pytest.raises(InputError, match="which column is the price"):
        imported(tmp_path, {"N225": path}, COMMENTS)


def test_an_encoding_is_reported_and_can_be_named_for_each_file(tmp_path):
    nikkei(tmp_path / "a.csv")
    rows = [("time", "text"), *((at, "Рост") for at, _ in COMMENTS)]
    write(tmp_path / "b.csv", rows, encoding="cp1251")
    command = "data import --prices N225=a.csv --comments b.csv --timezone Asia/Tokyo --out c"
    options = ["--language", "split", "--encoding", "comments=cp1251"]
    comments, prices, _ = d2tctl(*command.split(), *options, cwd=tmp_path).stderr.splitlines()
    assert comments == "b.csv: read as cp1251, not UTF-8, which gives 'Рост'."
    assert prices.startswith("a.csv: read as cp932") and "終値" in prices and "--encoding" in prices


def test_what_is_ambiguous_names_the_flag_that_settles_it(tmp_path):
    days = weekdays(datetime(2021, 2, 1).date(), 5)
    comments = [(f"{day} 16:00", "up") for day in days]
    for header, spell, message, settled in [
        (["Date", "Close"], "{:%d/%m/%Y};30001", "row 2: .* --date-order", {"date_order": "dmy"}),
        (["Date", "Close"], "{};30.001", "row 2: .* --decimal N225=", {"decimal": "comma"}),
        (
            ["Date", "Bid", "Ask"],
            "{};1;30001",
            "--price-column .* Bid, Ask",
            {"price_column": "ask"},
        ),
    ]:
        path = write(tmp_path / "a.csv", [header, *(spell.format(d).split(";") for d in days)], ";")
        with pytest.raises(InputError, match=message):
            imported(tmp_path, {"N225": path}, comments)
        corpus, _ = imported(tmp_path, {"N225": path}, comments, **settled)
        assert by_id(corpus, "prices")["2021-02-05T16:00:00+09:00"][62:68] == [30001] * 5 + [0]


def test_one_of_several_tickers_is_chosen_by_name(clean, tmp_path):
    top = [["Price", "Close", "Close"], ["Ticker", "^GSPC", "^N225"], ["Date", "", ""]]
    path = write(tmp_path / "a.csv", [*top, *((day, 1, price) for day, price in lines())])
    with pytest.raises(InputError, match=r"--price-column N225=.*Close \^GSPC, Close \^N225"):
        imported(tmp_path, {"N225": path}, COMMENTS)
    corpus, _ = imported(tmp_path, {"N225": path}, COMMENTS, price_column="close ^n225")
    assert corpus.fingerprint == clean.fingerprint


@pytest.mark.parametrize(
    "rows, message",
    [
        ([*lines(), ("2021-01-25", "1")], "row 32: row 2 has another price"),
        ([*lines(), ("2021-02-30", "1")], 'row 32: cannot read the time "2021-02-30"'),
        ([*lines(), ("2021-04-01", "12x3")], 'row 32: the price "12x3"'),
        ([*lines(), ("2021-04-01", "30", "156.03")], "row 32: more cells"),
        ([*lines("%d/%m/%Y"), ("04/13/2021", "1")], "row 32: .* not in the order"),
        ([(44249, 1), (44250, 2)], 'row 2: .*"44249".* format the column as dates'),
        (lines()[::5], "weekly or rarer"),
        (lines()[:1], "fewer than two prices"),
    ],
)
def test_a_faulty_price_file_is_named_and_nothing_is_written(tmp_path, rows, message):
    path = write(tmp_path / "a.csv", [["Date", "Close"], *rows])
    with pytest.raises(InputError, match=message):
        imported(tmp_path, {"N225": path}, COMMENTS)
    assert {each.suffix for each in tmp_path.iterdir()} == {".csv"}


def test_real_exports_are_read(public_data, tmp_path):
    minutes = public_data / "prices" / "SP500_NOV2019_IDay.csv"
    comments = [(f"2019-11-0{day} 16:00", "up") for day in (5, 6, 7, 8)]
    with pytest.raises(InputError, match="--date-order SPX=dmy for 2019-05-11"):
        imported(tmp_path, {"SPX": minutes}, comments, "America/New_York")
    corpus, _ = imported(tmp_path, {"SPX": minutes}, comments, "America/New_York", date_order="mdy")
    prices = by_id(corpus, "prices")["2019-11-08T16:00:00-05:00"]
    assert prices[0] == prices[62] == 3092.91

    daily = public_data / "prices" / "yahoofinance-SPY-20080101-20180101.csv"
    comments = [(f"2008-01-0{day} 09:00", "up") for day in (3, 4, 5)]
    corpus, summary = imported(tmp_path, {"SPY": daily}, comments)
    assert by_id(corpus, "prices")["2008-01-04T09:00:00+09:00"][62:65] == [144.86, 144.93, 146.21]
    assert summary["prices"]["SPY"]["kept"] == 2519
