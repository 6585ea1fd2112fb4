"""Timing calls and commands, and printing what was found."""

import re
import subprocess
import sys
import time
from collections.abc import Callable, Iterable, Mapping, Sequence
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
    largest = 0
    together = 0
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
            while not _ends_soon(process, time.perf_counter() - started):
                largest_now, together_now = _memory_of(process.pid)
                largest = max(largest, largest_now)
                together = max(together, together_now)
            seconds = time.perf_counter() - started
        finally:
            process.terminate()
    if process.returncode:
        raise SystemExit(f"{command} failed:\n{log.read_text()[-3_000:]}")
    return Usage(seconds, largest, together)


def _ends_soon(process: subprocess.Popen[bytes], age: float) -> bool:
    """Wait for the process, and longer as it gets older, so that sampling costs it little."""
    try:
        process.wait(min(5, 0.1 + age / 4))
    except subprocess.TimeoutExpired:
        return False
    return True


def _memory_of(process_id: int) -> tuple[int, int]:
    """The bytes of the largest of a process and its descendants, and of them all."""
    import psutil

    try:
        root = psutil.Process(process_id)
        sizes = [each.memory_full_info() for each in (root, *root.children(recursive=True))]
    except psutil.Error:  # One of them has just ended.
        return 0, 0
    return max(size.rss for size in sizes), sum(size.pss for size in sizes)


def require_close(what: str, found: float, expected: float, tolerance: float) -> None:
    """A speed means nothing unless both sides computed the same thing."""
    if not abs(found - expected) <= tolerance:
        raise SystemExit(f"{what}: {found} is not within {tolerance:.3g} of {expected}.")


def gigabytes(size: float) -> str:
    return f"{size / 1e9:.2f} GB"


def print_table(columns: Sequence[str], lines: Iterable[Sequence[object]]) -> None:
    """Print Markdown, a line at a time, since each may take minutes to come."""
    print(f"| {' | '.join(columns)} |\n|{'---|' * len(columns)}", flush=True)
    for line in lines:
        print(f"| {' | '.join(map(str, line))} |", flush=True)
