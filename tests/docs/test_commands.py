"""The manual's command lines fit the real command, and it shows every command and flag."""

import re
import shlex

import pytest
import typer

from orchestrator.cli import app
from orchestrator.study.reading import load_study, study_files
from tests.docs.manual import MANUAL, PAGES, blocks, code_spans, page_id

D2TCTL = typer.main.get_command(app)
OF_OTHER_PROGRAMS = {"--append", "--logdir", "--mem"}


def command_lines(text):
    """The arguments of each d2tctl command in the text's shell blocks."""
    lines = []
    for block in blocks(text, "sh"):
        for line in block.replace("\\\n", " ").splitlines():
            if line.startswith("d2tctl "):
                lines.append(shlex.split(line, comments=True)[1:])
    return lines


def find_command(words):
    """The command that the first words name, and the remaining words."""
    command = D2TCTL
    while words and not words[0].startswith("-") and hasattr(command, "commands"):
        command = command.commands[words[0]]
        words = words[1:]
    return command, words


def parse(words):
    command, arguments = find_command(words)
    return command.make_context(command.name, list(arguments)).params


def flags_of(command):
    flags = {"--help"}
    for parameter in command.params:
        names = [*parameter.opts, *parameter.secondary_opts]
        flags.update(name for name in names if name.startswith("--"))
    return flags


def flags_in(text):
    return set(re.findall(r"(?<![\w-])--[a-z][a-z-]*", text))


def every_command(group=D2TCTL):
    """Each command, by its words after d2tctl."""
    commands = {}
    for name, command in group.commands.items():
        if hasattr(command, "commands"):
            commands |= {f"{name} {own}": each for own, each in every_command(command).items()}
        else:
            commands[name] = command
    return commands


def every_flag():
    return flags_of(D2TCTL).union(*map(flags_of, every_command().values()))


@pytest.mark.parametrize("page", PAGES, ids=page_id)
def test_a_pages_commands_parse_and_their_overrides_apply(page):
    text = page.read_text(encoding="utf-8")
    for words in command_lines(text):
        given = parse(words)
        if given.get("study") in study_files():
            overrides = [words[at + 1] for at, word in enumerate(words) if word == "--set"]
            load_study(given["study"], given["profile"], overrides)
    # A command in running text may leave out what is required.
    for span in code_spans(text):
        if span.startswith("d2tctl "):
            command, _ = find_command(span.split()[1:])
            assert flags_in(span) <= flags_of(command), span


@pytest.mark.parametrize(
    ("line", "complaint"),
    [
        ("study start truce", "start"),
        ("study run truce --epochs 3", "--epochs"),
        ("study run", "study"),
        ("report --port high", "integer"),
    ],
)
def test_a_wrong_command_line_is_noticed(line, complaint):
    (words,) = command_lines(f"```sh\nd2tctl {line}  # A comment.\n```\n")
    with pytest.raises(Exception, match=complaint):
        parse(words)


def test_the_manual_shows_every_command_and_flag_and_no_other_flag():
    shown = []
    for page in MANUAL:
        text = page.read_text(encoding="utf-8")
        shown += map(shlex.join, command_lines(text))
        shown += code_spans(text)
    shown = "\n".join(shown)
    assert [name for name in every_command() if name not in shown] == []
    assert flags_in(shown) - OF_OTHER_PROGRAMS == every_flag()
