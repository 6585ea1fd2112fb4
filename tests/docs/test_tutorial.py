"""docs/tutorial.md, followed as it stands, with the real command and real Ray.

A python block is saved under the name in its first line, an sh block is run, and a text block is
what the sh block before it prints. In a text block, "..." stands for any lines.
"""

import os
import re
import subprocess
import tomllib
from pathlib import Path

import pytest

from tests.docs.manual import read
from tests.support import D2TCTL

BLOCKS = re.findall(r"(?ms)^```(\w+)\n(.*?)^```", read("tutorial.md"))
VARYING = {
    r"[-+]?\d+\.\d+(±\d+\.\d+)?[+*!]*": "SCORE",
    r"\b\d,\d,\d\b": "EPOCHS",
    r"(?m)^TOKEN +(1|10) ": "TOKEN STRENGTH ",
    r"within noise|\bbetter\b|\bworse\b": "VERDICT",
    r"-{4,}": "----",
    r" +": " ",
}
"""What another CPU's rounding can change, and the columns' widths with it."""


def shape(text):
    for pattern, name in VARYING.items():
        text = re.sub(pattern, name, text)
    return "".join(f"{line.strip()}\n" for line in text.splitlines())


def has_shape(printed, quoted):
    lines = shape(quoted).splitlines()
    pattern = "".join(r"(?:.*\n)*" if line == "..." else re.escape(line) + "\n" for line in lines)
    return bool(re.fullmatch(pattern, shape(printed)))


def run(commands, folder):
    path = f"{Path(D2TCTL).parent}{os.pathsep}{os.environ['PATH']}"
    done = subprocess.run(
        ["bash", "-e", "-c", commands],
        cwd=folder,
        env=os.environ | {"PATH": path},
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        encoding="utf-8",
        timeout=600,
    )
    assert done.returncode == 0, done.stdout
    return done.stdout


@pytest.mark.long
def test_the_tutorial_runs_and_prints_what_it_shows(tmp_path):
    printed = None
    for language, text in BLOCKS:
        match language:
            case "python":
                name = text.splitlines()[0].removeprefix("# ")
                (tmp_path / name).write_text(text, encoding="utf-8")
            case "sh":
                printed = run(text, tmp_path)
            case "text":
                assert has_shape(printed, text), f"The page has:\n{text}\nPrinted:\n{printed}"
            case "toml":
                study = (tmp_path / "first" / "study.toml").read_text(encoding="utf-8")
                assert tomllib.loads(text).items() <= tomllib.loads(study).items()
            case _:
                pytest.fail(f"Nothing checks a block of {language}.")
    assert "Verdict" in printed


@pytest.mark.parametrize(
    ("printed", "fits"),
    [
        ("Loss BLEU\nBASE   7.25±0.3+\nA note.\n", True),
        ("Loss BLEU\nBASE -\n", False),
        ("Loss Recall\nBASE 7.25±0.3\n", False),
        ("A warning.\nLoss BLEU\nBASE 7.25±0.3\n", False),
    ],
)
def test_only_the_scores_and_the_skipped_lines_may_differ(printed, fits):
    assert has_shape(printed, "Loss  BLEU\nBASE  99.92±0.1\n...\n") == fits
