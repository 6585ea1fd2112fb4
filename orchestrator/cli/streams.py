"""Standard output and error, made safe to print anything to, wherever they lead."""

import errno
import io
import os
import signal
import sys
from typing import TYPE_CHECKING, Any, TextIO

from trainable.errors import D2TError, printable_lines

if TYPE_CHECKING:
    from _typeshed import ReadableBuffer

STDOUT = 1
STDERR = 2


def guard_streams() -> None:
    """Replaces sys.stdout and sys.stderr with streams that can take any text."""
    if (sys.stdout, sys.stderr) != (sys.__stdout__, sys.__stderr__):
        return  # A calling program has put its own in their place.
    # A closed descriptor is filled, or the next file to be opened would get its number.
    # For stdout it is read-only, so that results that go nowhere are an error.
    if sys.stdout is None:
        _point_at_devnull(STDOUT, os.O_RDONLY)
    if sys.stderr is None:
        _point_at_devnull(STDERR, os.O_WRONLY)
    # Results in a file or a pipe are UTF-8, as --out writes them, so that they lose nothing.
    encoding = sys.stdout.encoding if os.isatty(STDOUT) else "utf-8"
    sys.stdout = _text_stream(_EscapedOutput, STDOUT, encoding)
    sys.stderr = _text_stream(io.TextIOWrapper, STDERR, getattr(sys.stderr, "encoding", None))


def print_verbatim(document: str) -> None:
    """Prints CSV, JSON or the like as it is: such formats have their own escapes."""
    if isinstance(sys.stdout, _EscapedOutput):
        io.TextIOWrapper.write(sys.stdout, document)
    else:
        sys.stdout.write(document)


class _EscapedOutput(io.TextIOWrapper):
    """Standard output, on which every control character but the line break is spelt out."""

    def write(self, text: str) -> int:
        super().write(printable_lines(text))
        return len(text)


class _FailOnceFile(io.FileIO):
    """A descriptor that discards all output after its first error, so a clean stop can print."""

    def __init__(self, descriptor: int) -> None:
        super().__init__(descriptor, "w", closefd=False)
        self._is_terminal = self.isatty()

    def write(self, data: "ReadableBuffer") -> int:
        try:
            return super().write(data)
        except OSError as error:
            _point_at_devnull(self.fileno(), os.O_WRONLY)
            if error.errno == errno.EPIPE:
                raise SystemExit(128 + signal.SIGPIPE) from None
            if self.fileno() == STDERR:  # Training goes on without its messages.
                return super().write(data)
            if self._is_terminal:
                raise SystemExit(128 + signal.SIGHUP) from None
            raise D2TError(
                f"Standard output: cannot write to it ({error.strerror}). Send it somewhere else."
            ) from error


def _text_stream(kind: type[io.TextIOWrapper], descriptor: int, encoding: str | None) -> TextIO:
    buffer: Any = io.BufferedWriter(_FailOnceFile(descriptor))
    return kind(buffer, encoding, errors="backslashreplace", line_buffering=True)


def _point_at_devnull(descriptor: int, access: int) -> None:
    nothing = os.open(os.devnull, access)
    if nothing != descriptor:
        os.dup2(nothing, descriptor)
        os.close(nothing)
