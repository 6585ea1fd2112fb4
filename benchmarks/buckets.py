"""A bucket against a folder. The server is a SeaweedFS on this machine, and shares its cores."""

import os
import shutil
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory
from unittest.mock import patch

from benchmarks.measure import D2TCTL, print_table, usage_of
from benchmarks.scale import HUNDRED_EPOCHS, QUICK, SEEDS, fill
from orchestrator.status.reading import run_status
from tests.buckets import Proxy, Seaweed, new_url, upload

DELAY_SECONDS = 0.03
TRIALS = 1_008
REPEATS = 3


def quick_study() -> None:
    """The proxy that counts the requests is timed too."""
    with _served() as (folder, proxy):
        places = {"A folder": str(folder / "results"), "A bucket": new_url()}
        seconds = {}
        for label, results in places.items():
            command = [D2TCTL, "study", "run", *QUICK, "--results", results]
            seconds[label] = usage_of(command, folder).seconds
        requests = {"A folder": "", "A bucket": _counts(proxy)}
        for results in places.values():
            if not run_status(results=results).complete:
                raise SystemExit(f"The study in {results} is not complete.")
    lines = []
    for label, own in seconds.items():
        lines.append([label, f"{own:.0f} s", f"{own / seconds['A folder']:.2f}×", requests[label]])
    print_table(["Results in", "Wall clock", "Ratio", "Requests"], lines)


def reading() -> None:
    with _served() as (folder, proxy):
        results = folder / "results"
        fill(results, [*HUNDRED_EPOCHS, f"grid.seed={list(range(SEEDS[TRIALS]))}"])
        url = upload(results, new_url())
        proxy.delay = DELAY_SECONDS
        columns = ["Command", "A folder", "First time", "Requests", "Cached", "Requests"]
        commands = (["study", "status"], ["report"])
        print_table(columns, (_reading(command, url, folder, proxy) for command in commands))


def _reading(arguments: list[str], url: str, folder: Path, proxy: Proxy) -> list[str]:
    def timed(results: str, repeats: int) -> tuple[str, str]:
        command = [D2TCTL, *arguments, "--results", results]
        seconds = []
        for _ in range(repeats):
            proxy.requests.clear()
            seconds.append(usage_of(command, folder).seconds)
        return f"{median(seconds):.1f} s", f"{len(proxy.requests):,}"

    in_folder, _ = timed("results", REPEATS)
    expected = (folder / "command.log").read_text()
    shutil.rmtree(folder / "cache", ignore_errors=True)
    line = [f"`{' '.join(arguments)}`", in_folder, *timed(url, 1), *timed(url, REPEATS)]
    if (folder / "command.log").read_text().replace(f" --results {url}", "") != expected:
        raise SystemExit(f"{line[0]} says something else of the bucket than of the folder.")
    return line


def _counts(proxy: Proxy) -> str:
    kinds = Counter(request.kind for request in proxy.requests)
    each = ", ".join(f"{count:,} {kind}" for kind, count in kinds.most_common())
    return f"{kinds.total():,}: {each}"


@contextmanager
def _served() -> Iterator[tuple[Path, Proxy]]:
    """Yield a scratch folder, with a bucket behind a proxy and an empty cache."""
    with (
        TemporaryDirectory() as name,
        Seaweed(Path(name, "server")) as server,
        Proxy(server) as proxy,
    ):
        variables = {"AWS_ENDPOINT_URL": proxy.endpoint, "XDG_CACHE_HOME": f"{name}/cache"}
        # The user's own settings could send these objects to a real bucket.
        others = {key: value for key, value in os.environ.items() if not key.startswith("AWS_")}
        with patch.dict(os.environ, others | server.environment | variables, clear=True):
            yield Path(name), proxy
