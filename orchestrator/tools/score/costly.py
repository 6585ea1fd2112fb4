"""A metric that takes minutes says how far it is, and keeps what it has counted on disk."""

import json
import sqlite3
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import closing, contextmanager
from pathlib import Path

from trainable.files import cache_folder, content_hash
from trainable.metrics.batched import OutputToScore, SplitMetric, Statistics
from trainable.metrics.standard.base import VERSION, StandardMetric

NOTICE_SECONDS = 10
LOCK_SECONDS = 10
SAVED_AT_ONCE = 64


def cache_file() -> Path:
    return cache_folder() / "metrics.sqlite"


class StatisticsCache:
    """Outputs' statistics on disk. It only saves time, so after one failure it is done without."""

    def __init__(self, notice: Callable[[str], None]) -> None:
        self._notice = notice
        self._has_failed = False

    def get(self, keys: Sequence[str]) -> dict[str, Statistics]:
        """The statistics of those keys that it has."""
        found: dict[str, Statistics] = {}
        if self._has_failed:
            return found
        query = "SELECT statistics FROM counted WHERE key = ?"
        with self._surviving_failure(), closing(_connect()) as database:
            for key in keys:
                if row := database.execute(query, [key]).fetchone():
                    found[key] = json.loads(row[0])
        return found

    def put(self, counted: Mapping[str, Statistics]) -> None:
        if self._has_failed:
            return
        rows = [(key, json.dumps(statistics)) for key, statistics in counted.items()]
        with self._surviving_failure(), closing(_connect()) as database:
            database.executemany("INSERT OR REPLACE INTO counted VALUES (?, ?)", rows)
            database.commit()

    @contextmanager
    def _surviving_failure(self) -> Iterator[None]:
        try:
            yield
        except (OSError, sqlite3.Error, TypeError, ValueError) as error:
            self._has_failed = True
            self._notice(
                f"{cache_file()}: {error}. Scores are not kept for the next time. "
                "If that file is damaged, delete it."
            )


def _connect() -> sqlite3.Connection:
    cache_file().parent.mkdir(parents=True, exist_ok=True)
    database = sqlite3.connect(cache_file(), timeout=LOCK_SECONDS)
    database.execute("CREATE TABLE IF NOT EXISTS counted (key TEXT PRIMARY KEY, statistics TEXT)")
    return database


class CostlyMetric(SplitMetric):
    """A standard metric that counts only the outputs which the cache lacks."""

    def __init__(self, metric: StandardMetric, notice: Callable[[str], None]) -> None:
        self._metric = metric
        self._notice = notice
        self._cache = StatisticsCache(notice)
        self._identity = [metric.heading, metric.signature, VERSION]
        self.higher_is_better = metric.higher_is_better

    def statistics(self, outputs: Sequence[OutputToScore]) -> list[Statistics]:
        keys = [self._key(output) for output in outputs]
        known = self._cache.get(keys)
        new = {key: output for key, output in zip(keys, outputs, strict=True) if key not in known}
        if new:
            for batch in self._count_in_batches(new):
                known |= batch
                # What a cut text counts is not kept, so that the warning comes each time.
                if not self._metric.has_cut_texts:
                    self._cache.put(batch)
        return [known[key] for key in keys]

    def score(self, totals: Statistics) -> float | None:
        return self._metric.score(totals)

    def _key(self, output: OutputToScore) -> str:
        """A hash of all that the output's statistics depend on."""
        inputs = self._metric.inputs
        record = inputs.cases[output.place].record
        references = inputs.texts[output.place]
        return content_hash([self._identity, record, references, output.text, bool(output.tokens)])

    def _count_in_batches(
        self, outputs: dict[str, OutputToScore]
    ) -> Iterator[dict[str, Statistics]]:
        heading = self._metric.heading
        self._notice(f"{heading}: {len(outputs):,} to score.")
        last_notice = time.monotonic()
        batch = {}
        counted = zip(outputs, self._metric.statistics(list(outputs.values())), strict=True)
        for done, (key, statistics) in enumerate(counted, start=1):
            batch[key] = statistics
            if len(batch) == SAVED_AT_ONCE or done == len(outputs):
                yield batch
                batch = {}
            if time.monotonic() - last_notice > NOTICE_SECONDS:
                last_notice = time.monotonic()
                self._notice(f"{heading}: {done:,} of {len(outputs):,}.")
