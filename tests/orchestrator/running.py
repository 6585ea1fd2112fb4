"""Running commands: in this process, or as the installed one while a test watches it train."""

import os
import subprocess
import time
from contextlib import chdir, contextmanager, suppress

import psutil
from typer.testing import CliRunner

from orchestrator import plan_study
from orchestrator.cli import app
from tests.support import D2TCTL, stored, train_all
from trainable.store import Store

EACH_EPOCH = {"D2TCTL_COMMIT_SECONDS": "0"}
"""Tiny trials would end within their first group of epochs, before a test could stop them."""


def command(*arguments, cwd, status=0):
    """Run a command without the second that a new process takes. Its errors are raised."""
    with chdir(cwd):
        done = CliRunner().invoke(app, list(map(str, arguments)), catch_exceptions=False)
    assert done.exit_code == status, done.output
    return done


def flags(overrides):
    return [f"--set={override}" for override in overrides]


def wait_until(condition, seconds=180, pause=0.02):
    deadline = time.monotonic() + seconds
    while not (result := condition()):
        assert time.monotonic() < deadline, "timed out"
        time.sleep(pause)
    return result


def is_gone(process):
    try:
        return process.status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


def descendants(process, title=""):
    """Those with this in their command line. A worker that is training has ImplicitFunc."""
    found = []
    with suppress(psutil.NoSuchProcess):
        for child in process.children(recursive=True):
            with suppress(psutil.NoSuchProcess):
                if title in " ".join(child.cmdline()):
                    found.append(child)
    return found


def all_records(cwd, bucket=None):
    store = Store(bucket or cwd / "results")
    records = {}
    for trial_id in store.trial_ids():
        # A state's checksum goes when the state does.
        records[trial_id] = [
            row | {"state_sha256": None} for row in store.trial(trial_id).commits()
        ]
    return records


def epochs_done(cwd, bucket=None):
    return sum(map(len, all_records(cwd, bucket).values()))


@contextmanager
def training(cwd, *arguments, env=None, prefix=(), epochs=2, bucket=None):
    """Start a run, and yield it once it has committed that many more epochs."""
    before = epochs_done(cwd, bucket)
    line = [*prefix, D2TCTL, "study", *map(str, arguments)]
    if bucket:
        line += ["--results", bucket]
    env = EACH_EPOCH | (env or dict(os.environ))
    with psutil.Popen(
        line, cwd=cwd, env=env, stderr=subprocess.PIPE, text=True, start_new_session=True
    ) as run:
        try:
            wait_until(
                lambda: epochs_done(cwd, bucket) >= before + epochs or run.poll() is not None
            )
            cluster = descendants(run)
            yield run
            run.wait(240)
            with suppress(AssertionError):
                wait_until(lambda: all(map(is_gone, cluster)), 60)
            left = [process.name() for process in cluster if not is_gone(process)]
            assert not left, f"{left} outlived the run"
        finally:
            if run.poll() is None:
                run.kill()


def assert_as_if_unbroken(cwd, study, overrides, bucket=None):
    store = Store(bucket or cwd / "results")
    unbroken = plan_study(study, overrides=overrides, results=cwd / "unbroken")
    for entry in unbroken.status.manifest.entries:
        train_all(unbroken.store, [entry.trial], entry.epochs)
        assert stored(store, entry.id)[:2] == stored(unbroken.store, entry.id)[:2]
