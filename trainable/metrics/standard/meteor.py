"""METEOR 1.5 for English (Denkowski and Lavie, 2014). Its authors' Java program aligns the words.

The score is computed here from the program's counts, so that resampling needs no Java.
"""

import shutil
import subprocess
from collections.abc import Iterator, Sequence
from importlib.resources import files
from tempfile import TemporaryFile

from trainable.errors import D2TError, InputError
from trainable.metrics.batched import OutputToScore, Statistics, as_text
from trainable.metrics.standard.base import CocoMetric

ALPHA = 0.85
BETA = 0.2
GAMMA = 0.6
DELTA = 0.75
STAGE_WEIGHTS = (1.0, 0.6, 0.8, 0.6)
"""The weights of a match by the word itself, by its stem, by a synonym and by a paraphrase."""


class Meteor(CocoMetric):
    heading = "METEOR"
    is_costly = True
    extra = ("meteor", "pycocoevalcap")

    @classmethod
    def require_installed(cls) -> None:
        super().require_installed()
        if shutil.which("java") is None:
            raise InputError(
                "METEOR needs Java, and there is no java on the PATH. Install one, as with "
                "`apt install default-jre-headless`, or leave meteor out. No other metric needs it."
            )

    @property
    def signature(self) -> str:
        return f"{self.words_signature}|lang:en|norm:yes|version:1.5"

    def warnings(self) -> list[str]:
        if self.inputs.is_english:
            return []
        return ["METEOR: its program is for English, and the references are not. Report chrF++."]

    def statistics(self, outputs: Sequence[OutputToScore]) -> Iterator[Statistics]:
        self.require_installed()
        jar = files("pycocoevalcap") / "meteor" / "meteor-1.5.jar"
        command = ["java", "-Xmx2G", "-Dfile.encoding=UTF-8", "-jar", str(jar), "-", "-"]
        command += ["-stdio", "-l", "en", "-norm"]
        with TemporaryFile() as requests, TemporaryFile() as errors:
            requests.writelines(self._request(output).encode() for output in outputs)
            requests.seek(0)
            with subprocess.Popen(
                command, stdin=requests, stdout=subprocess.PIPE, stderr=errors
            ) as java:
                assert java.stdout is not None
                try:
                    for _ in outputs:
                        yield _counts(java.stdout.readline())
                except ValueError as error:
                    errors.seek(0)
                    cause = errors.readline().decode(errors="replace").strip() or "no answer"
                    raise D2TError(
                        f"METEOR's Java program stopped: {cause}. It needs Java 8 or later and "
                        "2 GB of memory."
                    ) from error
                finally:
                    java.kill()

    def score(self, totals: Statistics) -> float:
        *counts, chunks, output_matches, reference_matches = totals
        precision = _weighted_share(counts[0::2])
        recall = _weighted_share(counts[1::2])
        if not (precision and recall):
            return 0.0
        mean = precision * recall / (ALPHA * precision + (1 - ALPHA) * recall)
        fragmentation = chunks / ((output_matches + reference_matches) / 2)
        return float(100 * mean * (1 - GAMMA * fragmentation**BETA))

    def _request(self, output: OutputToScore) -> str:
        """The line that asks the program for one output's counts."""
        parts = ["SCORE"]
        for words in (*self.references[output.place], self.words(output)):
            text = " ".join(words) if self.inputs.written else as_text(words)
            parts.append(text.replace("|||", ""))
        return " ||| ".join(parts) + "\n"


def _counts(answer: bytes) -> Statistics:
    """Read the program's answer. The output's and the reference's counts alternate in it."""
    output_words, reference_words, *counts, chunks, ours, theirs = map(float, answer.split())
    if (chunks, ours, theirs) == (1, output_words, reference_words):
        chunks = 0  # A whole match is not fragmented.
    return (output_words, reference_words, *counts, chunks, ours, theirs)


def _weighted_share(counts: Sequence[float]) -> float:
    """counts: one side's words and function words, then each stage's matches of either kind."""
    words, function_words, *matches = counts
    matched = 0.0
    for weight, content, function in zip(STAGE_WEIGHTS, matches[::2], matches[1::2], strict=True):
        matched += weight * (DELTA * content + (1 - DELTA) * function)
    whole = DELTA * (words - function_words) + (1 - DELTA) * function_words
    return matched / whole if whole else 0.0
