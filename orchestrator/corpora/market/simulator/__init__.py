"""The embedded corpus: headlines on a simulated market, sized like the paper's Table 2.

The paper's corpus is not public. This one has its format and its difficulty, so the whole
protocol can run, but no result on it says anything about real text.
"""

import json
from collections.abc import Iterator
from dataclasses import dataclass, replace
from datetime import UTC, timedelta
from pathlib import Path
from random import Random

import numpy as np

from orchestrator.corpora.market import alignment
from orchestrator.corpora.market.features import find_statistics, views
from orchestrator.corpora.market.simulator.headlines import (
    AFTERNOON_OPEN,
    CLOSE,
    MORNING_CLOSE,
    OPEN,
    HouseStyle,
    Situation,
    write_headline,
)
from orchestrator.corpora.market.simulator.prices import (
    AMERICA,
    DAY,
    DOLLAR,
    FIRST_DAY,
    HOUR,
    INDICES,
    TARGET,
    IndexPrices,
    simulate_market,
)
from orchestrator.outputs import writing_folder
from trainable.corpus.prepared import SPLITS, Corpus, Floats, Indices, Sample, period
from trainable.metrics.text import Tokens

SIZES = {"train": 16_276, "valid": 1_866, "test": 1_951}
# Table 2's later splits have more crucial terms in shorter sentences than its training split.
STYLES = {
    "train": HouseStyle(term_rate=0.805, amount_rate=0.44, aside_rate=0.41),
    "valid": HouseStyle(term_rate=0.883, amount_rate=0.585, aside_rate=0.32),
    "test": HouseStyle(term_rate=0.862, amount_rate=0.575, aside_rate=0.31),
}
INPUTS = alignment.model_inputs(INDICES)
CALENDAR_DAYS = 3_650
WARM_UP_DAYS = 10
"""Trading days without headlines before each split, so that no two splits' windows overlap."""
WRITING_LAGS = {0: 0.6, 5: 0.25, 10: 0.1, 15: 0.05}
"""Minutes between the writer's look at the price and filing, with their probabilities."""
CHUNK = 2_000
"""Headlines whose windows are in memory at once."""


@dataclass(frozen=True)
class Articles:
    """Some consecutive headlines of one split."""

    ids: list[str]
    times: Indices
    headlines: list[Tokens]
    lists: dict[str, Floats]
    """Every `<index>___<view>_<window>`, each (articles, window)."""


class Simulation:
    """One simulated corpus. A smaller `scale` gives fewer headlines about the same market."""

    def __init__(self, scale: float, seed: int) -> None:
        self._scale = scale
        self._seed = seed
        random = np.random.default_rng(seed)
        self._market = simulate_market(CALENDAR_DAYS, random)
        days = self._market[TARGET].closes.times // DAY
        shares = np.cumsum(list(SIZES.values())) / sum(SIZES.values())
        periods = np.split(days, (shares[:-1] * len(days)).astype(int))
        train_end = int(periods[0][-1] + 1) * DAY
        self._statistics = {
            index: find_statistics(*history, train_end) for index, history in self._market.items()
        }
        self._times = {}
        for split, its_days in zip(SIZES, periods, strict=True):
            count = max(1, round(SIZES[split] * scale))
            self._times[split] = _filing_times(its_days[WARM_UP_DAYS:], count, random)

    def corpus(self) -> Corpus:
        splits = {split: self.examples(split) for split in SPLITS}
        periods = {}
        for split, times in self._times.items():
            periods[split] = period(FIRST_DAY + timedelta(minutes=at) for at in times.tolist())
        first_rows = _rows(next(self._articles("train")))
        return replace(
            Corpus.of("simulated", INPUTS, splits, has_hours=True),
            scalings=alignment.find_scalings(first_rows, INPUTS),
            simulation={"scale": self._scale, "seed": self._seed},
            periods=periods,
        )

    def examples(self, split: str) -> Iterator[Sample]:
        for articles in self._articles(split):
            features = np.hstack([articles.lists[key] for key in INPUTS])
            prices = np.hstack([articles.lists[key] for key in alignment.target_prices(TARGET)])
            hours = (articles.times % DAY // HOUR).tolist()
            references = [[headline] for headline in articles.headlines]
            yield from map(Sample, articles.ids, features, hours, prices, references)

    def write(self, folder: Path) -> None:
        """Write the authors' three files, with values as strings, as theirs are."""
        with writing_folder(folder, replacing=alignment.FILES.values()) as draft:
            for split, name in alignment.FILES.items():
                with (draft / name).open("w", encoding="utf-8") as file:
                    for articles in self._articles(split):
                        for row in _rows(articles):
                            file.write(json.dumps(row, ensure_ascii=False) + "\n")

    def _articles(self, split: str) -> Iterator[Articles]:
        random = Random(f"{self._seed} {split}")
        for start in range(0, len(self._times[split]), CHUNK):
            times = self._times[split][start : start + CHUNK]
            ids = [f"{alignment.SIMULATED_ID}{split}-{start + n + 1}" for n in range(len(times))]
            situations = _situations(self._market, times, random)
            headlines = [write_headline(seen, STYLES[split], random) for seen in situations]
            lists = {}
            for index, (bars, closes) in self._market.items():
                for name, values in views(bars, closes, times, self._statistics[index]).items():
                    # Rounded here, so that the written files hold exactly the embedded corpus.
                    lists[f"{index}___{name}"] = values.round(4)
            yield Articles(ids, times, headlines, lists)


def _filing_times(days: Indices, count: int, random: np.random.Generator) -> Indices:
    """Most headlines follow the start or end of a session; the rest come at any time in one."""
    landmarks = [OPEN, MORNING_CLOSE, AFTERNOON_OPEN, CLOSE]
    after_landmark = random.choice(landmarks, count, p=[0.35, 0.22, 0.13, 0.3])
    after_landmark += random.integers(0, 15, count)
    in_session = random.choice([OPEN, AFTERNOON_OPEN], count) + random.integers(20, 150, count)
    minutes = np.where(random.random(count) < 0.62, after_landmark, in_session)
    return np.sort(random.choice(days, count) * DAY + minutes)


def _situations(market: dict[str, IndexPrices], times: Indices, random: Random) -> list[Situation]:
    bars, closes = market[TARGET]
    minutes = times % DAY
    midnight = times - minutes
    lags = random.choices(list(WRITING_LAGS), list(WRITING_LAGS.values()), k=len(times))
    # Nobody reports the open, or the close, from a price before it.
    earliest = midnight + np.where(minutes >= CLOSE, CLOSE, OPEN)
    looked = np.maximum(times - np.array(lags), earliest)

    def last_move(index: str, at: Indices) -> Floats:
        series = market[index].closes
        newest = series.newest(at)
        return series.prices[newest] / series.prices[newest - 1] - 1

    columns = (
        minutes,
        bars.at(looked),
        bars.at(times),
        bars.at(looked - 30),
        closes.at(midnight),
        last_move(TARGET, midnight),
        last_move(AMERICA, looked),
        market[DOLLAR].bars.at(looked) / market[DOLLAR].closes.at(looked) - 1,
    )
    return list(map(Situation, *(column.tolist() for column in columns)))


def _rows(articles: Articles) -> Iterator[alignment.JsonRow]:
    for row, minutes in enumerate(articles.times.tolist()):
        time = FIRST_DAY + timedelta(minutes=minutes)
        yield {
            "article_id": articles.ids[row],
            "t": str(time.astimezone(UTC)),
            "jst_hour": time.hour,
            "processed_tokens": articles.headlines[row],
            **{key: list(map(str, lists[row].tolist())) for key, lists in articles.lists.items()},
        }
