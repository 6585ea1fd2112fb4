"""A metric that takes minutes says how far it is, and keeps what it has counted on disk."""

import json
import os
import sqlite3
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing
from pathlib import Path

from trainable.files import content_hash
from trainable.metrics.batched import Output, SplitMetric, Statistics
from trainable.metrics.standard.base import VERSION, StandardMetric

NOTICE_SECONDS = 10
SAVED_AT_ONCE = 64


def cache_file() -> Path:
    folder = os.environ.get("XDG_CACHE_HOME") or os.path.expanduser("~/.cache")
    return Path(folder, "d2tctl", "metrics.sqlite")


class Costly(SplitMetric):
    def __init__(self, metric: StandardMetric, notice: Callable[[str], None]) -> None:
        self._metric, self._notice = metric, notice
        self.higher_is_better = metric.higher_is_better

    def statistics(self, outputs: Sequence[Output]) -> list[Statistics]:
        metric, inputs = self._metric, self._metric.inputs
        how = [metric.heading, metric.signature, VERSION]
        keys = [
            content_hash([how, inputs.cases[at].record, inputs.texts[at], text, bool(tokens)])
            for at, tokens, text in outputs
        ]
        with closing(self._connect()) as cache:
            query = "SELECT key, statistics FROM counted WHERE key = ?"
            rows = (row for key in keys for row in cache.execute(query, [key]))
            known = {key: json.loads(statistics) for key, statistics in rows}
            new = {key: each for key, each in zip(keys, outputs, strict=True) if key not in known}
            for batch in self._counted(new):
                known |= batch
                # What a cut text counts is not kept, so that the warning comes each time.
                if not metric.doubts():
                    with cache:
                        saved = [(key, json.dumps(each)) for key, each in batch.items()]
                        cache.executemany("INSERT OR REPLACE INTO counted VALUES (?, ?)", saved)
        return [known[key] for key in keys]

    def score(self, totals: Statistics) -> float | None:
        return self._metric.score(totals)

    def _counted(self, outputs: dict[str, Output]) -> Iterator[dict[str, Statistics]]:
        if not outputs:
            return
        heading, batch, told = self._metric.heading, {}, time.monotonic()
        self._notice(f"{heading}: {len(outputs):,} to score.")
        counted = zip(outputs, self._metric.statistics(list(outputs.values())), strict=True)
        for done, (key, statistics) in enumerate(counted, start=1):
            batch[key] = statistics
            if len(batch) == SAVED_AT_ONCE or done == len(outputs):
                yield batch
                batch = {}
            if time.monotonic() - told > NOTICE_SECONDS:
                told = time.monotonic()
                self._notice(f"{heading}: {done:,} of {len(outputs):,}.")

    def _connect(self) -> sqlite3.Connection:
        try:
            cache_file().parent.mkdir(parents=True, exist_ok=True)
            return _with_table(cache_file())
        except (OSError, sqlite3.Error) as error:
            self._notice(f"{cache_file()}: {error}. Scores are not kept for the next time.")
            return _with_table(":memory:")


def _with_table(place: Path | str) -> sqlite3.Connection:
    cache = sqlite3.connect(place, timeout=60)
    with cache:
        cache.execute("CREATE TABLE IF NOT EXISTS counted (key TEXT PRIMARY KEY, statistics TEXT)")
        cache.execute("DELETE FROM counted WHERE key IS NULL")  # Fails now if it is read-only.
    return cache
