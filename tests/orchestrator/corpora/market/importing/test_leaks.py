"""No price that becomes known after a comment's time reaches its features."""

from datetime import UTC, date, datetime, time, timedelta
from itertools import product
from random import Random
from zoneinfo import ZoneInfo

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from orchestrator import InputError
from tests.orchestrator.corpora.market.importing.files import (
    by_id,
    imported,
    inputs_from,
    price_file,
    sessions,
    walk,
    weekdays,
)

EXCHANGES = {
    "N225": ("Asia/Tokyo", 9, 15),
    "SPX": ("America/New_York", 9.5, 16),
    "FTSE": ("Europe/London", 8, 16.5),
    "XJO": ("Australia/Sydney", 10, 16),
    "CABLE": ("Europe/London", 0, 24),
}
"""Of the last two, the import knows nothing but what it is told."""
NAMED = list(EXCHANGES)[:3]
BEFORE_CLOCKS_CHANGE = [date(2021, 3, 4), date(2021, 3, 22), date(2021, 10, 25)]


@st.composite
def series(draw, name, first):
    """Each row's stamp with the moment from which its price truly is known, and the options."""
    zone, opens, closes = EXCHANGES[name]
    minutes = draw(st.sampled_from([None, 5, 30] if closes < 24 else [None, 30]))
    label = draw(st.sampled_from(["start", "end"]))
    in_utc = draw(st.booleans())
    days = weekdays(first, 12) if closes < 24 else [first + timedelta(n) for n in range(16)]
    holidays, half_days = (draw(st.sets(st.sampled_from(days[2:-1]), max_size=2)) for _ in "ab")
    known = {}
    for day in (day for day in days if day not in holidays):
        midnight = datetime.combine(day, time(), ZoneInfo(zone))
        hours = opens, closes - 3 * (day in half_days)
        start, end = ((midnight + timedelta(hours=each)).astimezone(UTC) for each in hours)
        if minutes is None:
            known[midnight.astimezone(UTC) if in_utc and name in NAMED else day] = end
        while minutes and start < end:
            finish = start + timedelta(minutes=minutes)
            stamp = start if label == "start" else finish
            stamp = stamp if in_utc else stamp.astimezone(ZoneInfo(zone)).replace(tzinfo=None)
            known[stamp] = finish
            start = finish
    told = {"bar_time": label} if draw(st.booleans()) else {}
    if name in ("XJO", "CABLE"):
        told |= {"timezone": zone} | ({"close": f"{closes}:00"} if draw(st.booleans()) else {})
    return known, told


@settings(max_examples=12)
@given(data=st.data())
def test_changing_any_later_price_leaves_a_comments_features_alone(tmp_path_factory, data):
    folder = tmp_path_factory.mktemp("leaks")
    first = data.draw(st.sampled_from(BEFORE_CLOCKS_CHANGE))
    names = data.draw(st.permutations(list(EXCHANGES)))[:2]
    zone = ZoneInfo(data.draw(st.sampled_from([zone for zone, *_ in EXCHANGES.values()])))
    options = {"timezone": {"": zone.key}}
    known = {}
    for name in names:
        known[name], told = data.draw(series(name, first))
        for option, value in told.items():
            options.setdefault(option, {})[name] = value

    # A second before a price is known is when a leak would show.
    random = Random(data.draw(st.integers(0, 999)))
    moments = [sorted(known[name].values()) for name in names]
    edges = random.sample(moments[0] + moments[1], 12)
    for each in moments:
        last_of_each_day = {at.date(): at for at in each}
        edges += last_of_each_day.values()
    times = {*edges, *(at - timedelta(seconds=1) for at in edges)}
    comments = [(at.astimezone(zone).replace(tzinfo=None), "up") for at in times]
    prices = {name: walk(known[name]) for name in names}
    corpus, _ = imported(folder, prices, comments, **options)
    features = by_id(corpus, "features")

    def changed_after(moment):
        changed = {name: dict(each) for name, each in prices.items()}
        for name, each in changed.items():
            for at in each:
                if known[name][at] > moment:
                    each[at] *= 1.5
        return changed

    # Scaling statistics are the training period's, so from its last comment on this is outright.
    train, valid, test = (split.ids.tolist() for split in corpus.splits.values())
    moment = datetime.fromisoformat(random.choice([train[-1], *valid, *test]).partition("#")[0])
    again = by_id(imported(folder, changed_after(moment), comments, **options)[0], "features")
    for name, values in features.items():
        if datetime.fromisoformat(name.partition("#")[0]) <= moment:
            assert again[name] == values

    # Within that period it holds given the statistics.
    for name in random.choices([each for each in train if "#" not in each], k=2):
        files = changed_after(datetime.fromisoformat(name))
        files = {each: price_file(folder, files[each]) for each in names}
        (found,) = inputs_from(files, [name], corpus.format, print).features
        assert found.tolist() == features[name]


DAYS = weekdays(date(2021, 3, 1), 15)
FILLER = [(f"{day} 12:01", "up") for day in DAYS]


def seen(tmp_path, prices, at, **options):
    """The target's latest price, newest close and previous close, for a comment at that time."""
    corpus, _ = imported(tmp_path, prices, [*FILLER, (at, "down")], **options)
    (found,) = (each for name, each in by_id(corpus, "prices").items() if name.startswith(at))
    return found[0], found[62], found[-1]


def test_a_price_is_used_as_soon_as_it_is_known(tmp_path):
    bars = walk(sessions(DAYS))
    before, last = (bars[datetime(2021, 3, day, 14, 55)] for day in (8, 9))
    started, ended = (bars[datetime(2021, 3, 9, 10, minute)] for minute in (0, 5))
    assert seen(tmp_path, {"N225": bars}, "2021-03-09T10:05") == (started, before, before)
    assert seen(tmp_path, {"N225": bars}, "2021-03-09T10:05", bar_time="end")[0] == ended
    assert seen(tmp_path, {"N225": bars}, "2021-03-09T15:00") == (last, last, before)
    assert seen(tmp_path, {"N225": bars}, "2021-03-10T08:00") == (last, last, before)
    assert seen(tmp_path, {"MINE": bars}, "2021-03-09T23:59") == (last, before, before)


@pytest.mark.parametrize(
    "name, options, known",
    [
        ("SPX", {}, "2021-03-13T06:00"),
        ("^GSPC", {}, "2021-03-16T05:00"),  # After the clocks went forward.
        ("MINE", {"close": "16:00"}, "2021-03-12T16:00"),
        ("MINE", {}, "2021-03-13T00:00"),
    ],
)
def test_a_close_is_known_at_its_own_markets_closing_time(tmp_path, name, options, known):
    closes = walk(DAYS)
    moment = datetime.fromisoformat(known)
    day = DAYS.index((moment - timedelta(hours=7)).date())
    just_before = (moment - timedelta(seconds=1)).isoformat()
    assert seen(tmp_path, {name: closes}, known, **options)[1] == closes[DAYS[day]]
    assert seen(tmp_path, {name: closes}, just_before, **options)[1] == closes[DAYS[day - 1]]


def test_tokyo_has_closed_at_half_past_three_since_november_2024(tmp_path):
    closes = walk(weekdays(date(2024, 10, 30), 8))
    corpus, _ = imported(tmp_path, {"N225": closes}, [(f"{day} 15:10", "up") for day in closes])
    newest = {name[:10]: prices[62] for name, prices in by_id(corpus, "prices").items()}
    assert newest["2024-11-01"] == closes[date(2024, 11, 1)]
    assert newest["2024-11-07"] == closes[date(2024, 11, 6)]


def test_a_series_of_no_known_place_waits_until_its_day_has_ended_everywhere(tmp_path):
    comments = [*FILLER, ("2021-03-18 20:59", "up")]
    other = walk(DAYS, seed=1)
    before, after = (
        by_id(imported(tmp_path, {"N225": walk(DAYS), "X": x}, comments)[0], "features")
        for x in (other, other | {date(2021, 3, 17): 1})
    )
    assert [name[:16] for name in before if before[name] != after[name]] == ["2021-03-19T12:01"]


def test_the_closing_auction_counts_but_trading_after_hours_does_not(tmp_path):
    auction = walk(sessions(DAYS, closes=15.05))
    evening = walk(sessions(DAYS, closes=17))
    for bars, last in ((auction, time(15)), (evening, time(14, 55))):
        close = bars[datetime.combine(date(2021, 3, 9), last)]
        assert seen(tmp_path, {"N225": bars}, "2021-03-09T15:00")[:2] == (close, close)


def test_minute_bars_give_the_corpus_of_their_five_minute_bars(tmp_path):
    minutes = walk(sessions(DAYS[:5], minutes=1))
    fives = {
        at - timedelta(minutes=4): price for at, price in minutes.items() if at.minute % 5 == 4
    }
    one, five = (imported(tmp_path, {"N225": bars}, FILLER)[0] for bars in (minutes, fives))
    assert one.fingerprint == five.fingerprint


def test_a_file_that_stops_in_mid_session_has_no_close_that_day(tmp_path):
    bars = walk([at for at in sessions(DAYS) if at < datetime(2021, 3, 19, 11, 30)])
    comments = [*FILLER, ("2021-03-19 15:10", "up")]
    corpus, summary = imported(tmp_path, {"N225": bars}, comments)
    assert summary["comments"]["dropped"]["after the prices of N225 end"] == 1
    assert corpus.splits["test"].prices[-1, 62] == bars[datetime(2021, 3, 18, 14, 55)]


def test_bars_outside_their_markets_hours_need_their_zone(tmp_path):
    bars = walk(sessions(DAYS))
    in_utc = {at - timedelta(hours=9): price for at, price in bars.items()}
    with pytest.raises(InputError, match="--timezone N225=UTC"):
        imported(tmp_path, {"N225": in_utc}, FILLER)
    told, _ = imported(tmp_path, {"N225": in_utc}, FILLER, {"": "Asia/Tokyo", "n225": "UTC"})
    assert told.fingerprint == imported(tmp_path, {"N225": bars}, FILLER)[0].fingerprint


def test_closes_that_were_moved_to_utc_are_put_back_on_their_days_or_refused(tmp_path):
    closes = walk(DAYS)
    in_utc = {datetime.combine(d, time()) - timedelta(hours=9): p for d, p in closes.items()}
    for name in ("N225", "MINE"):
        with pytest.raises(InputError, match="Sunday to Thursday"):
            imported(tmp_path, {name: in_utc}, FILLER)
    told, _ = imported(tmp_path, {"N225": in_utc}, FILLER, {"": "Asia/Tokyo", "N225": "UTC"})
    assert told.fingerprint == imported(tmp_path, {"N225": closes}, FILLER)[0].fingerprint
    tel_aviv = {moment.date(): price for moment, price in in_utc.items()}
    _, summary = imported(tmp_path, {"TA35": tel_aviv}, FILLER, "Asia/Jerusalem")
    assert summary["prices"]["TA35"]["kept"] == len(DAYS)


@pytest.mark.parametrize(("suffix", "zone"), [("", "EST"), (" EST", "UTC"), (" ET", "UTC")])
def test_eastern_time_has_daylight_saving_however_it_is_called(tmp_path, suffix, zone):
    closes = walk(DAYS)
    comments = [(f"{day} 15:30{suffix}", "up") for day in DAYS]
    corpus, _ = imported(tmp_path, {"SPX": closes}, comments, zone)
    assert corpus.splits["test"].prices[-1, 62] == closes[DAYS[-2]]


def test_comments_on_one_days_move_are_in_one_split(tmp_path):
    comments = [(f"{day} {hour}:00", text) for day, hour, text in product(DAYS, (9, 16), "abc")]
    corpus, _ = imported(tmp_path, {"N225": walk(DAYS)}, comments)
    train, valid, test = ({*split.prices[:, 62]} for split in corpus.splits.values())
    assert not (train & valid or valid & test) and len(train) > 4 * len(valid)
    dates = {"valid_from": "2021-03-10", "test_from": "2021-03-15"}
    splits = imported(tmp_path, {"N225": walk(DAYS)}, comments, **dates)[1]["splits"]
    assert [each["from"][:10] for each in splits.values()] == ["2021-03-02", *dates.values()]


@pytest.mark.parametrize(
    "name, zone, first, before, after",
    [
        ("DAX", "Europe/Berlin", date(2000, 5, 15), "17:34", "17:35"),
        ("DAX", "Europe/Berlin", date(2000, 6, 2), "20:00", "20:15"),
        ("DAX", "Europe/Berlin", date(2003, 10, 27), "20:00", "20:15"),
        ("DAX", "Europe/Berlin", date(2003, 11, 3), "17:34", "17:35"),
        ("FTSE", "Europe/London", date(1988, 3, 7), "16:59", "17:00"),
        ("SPY", "America/New_York", date(2005, 3, 7), "16:14", "16:15"),
    ],
)
def test_a_close_is_known_when_its_market_closed_that_year(
    tmp_path, name, zone, first, before, after
):
    closes = walk([first - timedelta(days=4), first - timedelta(days=3), *weekdays(first, 5)])
    comments = [(f"{day} {at}", "up") for day, at in product(weekdays(first, 5), (before, after))]
    corpus, _ = imported(tmp_path, {name: closes}, comments, zone)
    latest = [prices[62] for prices in by_id(corpus, "prices").values()]
    prices = list(closes.values())
    assert (latest[::2], latest[1::2]) == (prices[1:-1], prices[2:])
