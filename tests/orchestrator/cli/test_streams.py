"""The command ends cleanly whatever it prints, wherever that goes, and however it is stopped."""

import json
import os
import pty
import signal
import subprocess
import sys

import pytest

from tests.support import d2tctl

PROGRAM = """
import signal, time
signal.signal(signal.SIGHUP, signal.SIG_DFL)  # The tests themselves may run under nohup.
from orchestrator.cli import app, main
from orchestrator.cli.printing import print_json, print_or_write, say

@app.command()
def act():
    {}

main()
"""
WAITING = """
    try:
        say("ready")
        while True:
            time.sleep(0.01)
    finally:
        say("Stopped.")
"""


def command(body):
    """d2tctl, with one more command."""
    return [sys.executable, "-c", PROGRAM.format(body), "act"]


def run(body, redirection="", **environment):
    shell = ["sh", "-c", f'exec "$@" {redirection}', "sh", *command(body)]
    return subprocess.run(shell, capture_output=True, env=os.environ | environment, timeout=120)


def test_results_lose_nothing_under_latin_1_and_messages_spell_out_the_rest():
    done = run(r"print('続伸 caf\udce9'); say('続 é')", PYTHONIOENCODING="latin-1")
    assert (done.returncode, done.stdout.decode()) == (0, "続伸 caf\\udce9\n")
    assert done.stderr == b"\\u7d9a \xe9\n"


def test_control_characters_are_spelled_out_except_in_a_document():
    done = run(r"print('a\x1b[2J\nb'); say('c\x9b\nd'); print_or_write('e\t\r\n', None)")
    assert (done.stdout, done.stderr) == (b"a\\x1b[2J\nb\ne\t\r\n", b"c\\x9b\nd\n")
    printed = run(r"print_json('\x1b\x9b\udce9')").stdout
    assert json.loads(printed) == "\x1b\x9b\udce9" and printed.isascii()


@pytest.mark.parametrize("redirection", [">&-", ">/dev/full"])
@pytest.mark.parametrize("body", ["print('a')", "print_or_write('a', None)"])
def test_results_that_cannot_be_written_are_one_line_and_status_1(body, redirection):
    done = run(body, redirection)
    assert done.returncode == 1 and done.stderr.count(b"\n") == 1
    assert done.stderr.startswith(b"Standard output: cannot write")


def test_a_command_goes_on_without_a_stream_that_it_does_not_need():
    assert run("say('a')", ">&-").returncode == 0
    for redirection in ("2>&-", "2>/dev/full"):
        done = run("say('a'); print('b')", redirection)
        assert (done.returncode, done.stdout) == (0, b"b\n")


def test_a_closed_pipe_ends_it_quietly():
    reader, writer = os.pipe()
    os.close(reader)
    done = subprocess.run(command("print('a')"), stdout=writer, stderr=subprocess.PIPE)
    os.close(writer)
    assert (done.returncode, done.stderr) == (141, b"")


@pytest.mark.parametrize("channel", [pty.openpty, os.pipe])
def test_a_hang_up_is_status_129_though_nothing_can_be_printed_any_more(channel):
    ours, theirs = channel()
    process = subprocess.Popen(command(WAITING), stdout=theirs, stderr=theirs)
    os.close(theirs)
    assert b"ready" in os.read(ours, 100)
    os.close(ours)
    process.send_signal(signal.SIGHUP)
    assert process.wait(120) == 129


@pytest.mark.parametrize("body", ["bytearray(2**60)", "import torch; torch.empty(2**58)"])
def test_running_out_of_memory_is_one_line(body):
    done = run(body)
    assert done.returncode == 1 and done.stderr.count(b"\n") == 1
    assert done.stderr.startswith(b"d2tctl: out of memory.")


def test_a_rule_term_cannot_steer_the_terminal_or_forge_a_line(tmp_path, corpus_folder):
    term = r'"\u001b[2J\nx"'
    plan = ["study", "plan", "main_table", "--data", corpus_folder, "--set", "grid.loss=[base]"]
    plan += ["--set", "train.rule_table=own.toml", "--set", "model.encoder_hidden=4"]
    (tmp_path / "own.toml").write_text(f'[[group]]\nup = ["高"]\ndown = [{term}]', "utf-8")
    assert r"\x1b[2J x." in d2tctl(*plan, cwd=tmp_path).stdout
    (tmp_path / "own.toml").write_text(f"[[group]]\nup = [{term}]\ndown = [{term}]")
    assert r'"\x1b[2J\nx" has two polarities' in d2tctl(*plan, cwd=tmp_path, status=2).stderr
