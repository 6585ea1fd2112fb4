"""Small made-up markets, and the files that a user would have of them."""

import csv
import itertools
from datetime import date, datetime, time, timedelta
from random import Random

from orchestrator import import_corpus
from orchestrator.corpora.market.importing.inputs import inputs_at
from orchestrator.corpora.market.importing.recipe import PriceFiles, Recipe
from trainable.corpus.storage import load_corpus

NUMBERS = itertools.count()


def weekdays(first=date(2021, 1, 25), count=30):
    days = (first + timedelta(days=n) for n in itertools.count())
    return list(itertools.islice((day for day in days if day.weekday() < 5), count))


def walk(times, level=30_000, seed=0):
    random = Random(seed)
    prices = {}
    for at in times:
        level = round(level * random.uniform(0.994, 1.006), 2)
        prices[at] = level
    return prices


def session(day, opens=9, closes=15, minutes=5):
    """The start of each bar."""
    start = datetime.combine(day, time()) + timedelta(hours=opens)
    return [start + timedelta(minutes=n) for n in range(0, int(60 * (closes - opens)), minutes)]


def write(path, rows, separator=",", encoding="utf-8", **dialect):
    with path.open("w", encoding=encoding, newline="") as file:
        csv.writer(file, delimiter=separator, **dialect).writerows(rows)
    return path


def sessions(days, **hours):
    """The start of each bar of these days."""
    starts = []
    for day in days:
        starts += session(day, **hours)
    return starts


def price_file(folder, prices):
    return write(folder / f"{next(NUMBERS)}.csv", [("Date", "Close"), *prices.items()])


def comment_file(folder, comments):
    return write(folder / f"{next(NUMBERS)}.csv", [("time", "text"), *comments])


def imported(folder, prices, comments, timezone="Asia/Tokyo", **options):
    """The corpus and the summary. Each of `prices` and `comments` is a file, or what it holds."""
    files = {
        name: price_file(folder, p) if isinstance(p, dict) else p for name, p in prices.items()
    }
    sheet = comment_file(folder, comments) if isinstance(comments, list) else comments
    out = folder / f"corpus-{next(NUMBERS)}"
    summary = import_corpus(files, sheet, out=out, timezone=timezone, **options)
    return load_corpus(out), summary


def inputs_from(files, times, format, notice):
    """What a model of a corpus in this format would read in these price files."""
    given = PriceFiles(files, times, None, None, None, None, notice)
    return inputs_at(given, Recipe.from_dict(format.recipe), format.scalings)


def by_id(corpus, column):
    """Each input's value in this column, over all three splits."""
    values = {}
    for split in corpus.splits.values():
        values.update(zip(split.ids, getattr(split, column).tolist(), strict=True))
    return values
