"""Timing calls and commands, and printing what was found."""

import re
import subprocess
import sys
import time
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

D2TCTL = str(Path(sys.executable).with_name("d2tctl"))


class Usage(NamedTuple):
    seconds: float
    largest_process_bytes: int
    all_processes_bytes: int
    """The peak of their proportional set sizes added up, so shared libraries count once."""


def seconds_of(call: Callable[[], object]) -> float:
    started = time.perf_counter()
    call()
    return time.perf_counter() - started


def peak_bytes(process: int | str = "self") -> int:
    # getrusage would give the parent's peak if that was higher.
    status = Path(f"/proc/{process}/status").read_text()
    return 1024 * int(re.findall(r"VmHWM:\s*(\d+)", status)[0])


def usage_of(
    command: Sequence[object], cwd: Path, environment: Mapping[str, str] | None = None
) -> Usage:
    """Run a command, which must succeed, and sample the memory of all that it starts."""
    import psutil

    largest = together = 0
    log = cwd / "command.log"
    with log.open("w") as output:
        started = time.perf_counter()
        process = subprocess.Popen(
            list(map(str, command)),
            cwd=cwd,
            env=environment,
            stdout=output,
            stderr=output,
            start_new_session=True,
        )
        try:
            while True:
                with suppress(subprocess.TimeoutExpired):
                    process.wait(min(5, 0.1 + (time.perf_counter() - started) / 4))
                    break
                with suppress(psutil.Error):
                    root = psutil.Process(process.pid)
                    sizes = [p.memory_full_info() for p in [root, *root.children(recursive=True)]]
                    largest = max(largest, *(size.rss for size in sizes))
                    together = max(together, sum(size.pss for size in sizes))
            seconds = time.perf_counter() - started
        finally:
            process.terminate()
    if process.returncode:
        raise SystemExit(f"{command} failed:\n{log.read_text()[-3_000:]}")
    return Usage(seconds, largest, together)


def require_close(what: str, found: float, expected: float, tolerance: float) -> None:
    """A speed means nothing unless both sides computed the same thing."""
    if not abs(found - expected) <= tolerance:
        raise SystemExit(f"{what}: {found} is not within {tolerance:.3g} of {expected}.")


def gigabytes(size: float) -> str:
    return f"{size / 1e9:.2f} GB"


def print_table(columns: Sequence[str], lines: Iterable[Sequence[object]]) -> None:
    """As Markdown, a line at a time, since each may take minutes to come."""
    print(f"| {' | '.join(columns)} |\n|{'---|' * len(columns)}", flush=True)
    for line in lines:
        print(f"| {' | '.join(map(str, line))} |", flush=True)
