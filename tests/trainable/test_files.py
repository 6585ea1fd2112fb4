"""What a command writes appears whole or not at all, wherever it is killed."""

import multiprocessing
import os
import signal
import sys
from itertools import count
from pathlib import Path

import pytest

from orchestrator import collect_garbage
from orchestrator.outputs import new_folder, writing_folder
from trainable.drafts import drafting, is_abandoned
from trainable.errors import InputError
from trainable.store import Store

NAMES = ("train", "valid", "test")
DISK_CALLS = {os.fsync, os.replace, os.rename, os.unlink, os.mkdir, os.rmdir}


def fill(folder, text, replacing, moment=None):
    calls = count()

    def watch(frame, event, function):
        if event == "c_call" and function in DISK_CALLS and next(calls) == moment:
            os.kill(os.getpid(), signal.SIGKILL)

    if moment is not None:
        sys.setprofile(watch)
    with writing_folder(folder, NAMES) if replacing else new_folder(folder) as draft:
        for name in NAMES:
            (draft / name).write_text(text)


def is_killed(*arguments):
    process = multiprocessing.get_context("fork").Process(target=fill, args=arguments)
    process.start()
    process.join()
    assert process.exitcode in (0, -signal.SIGKILL)
    return process.exitcode != 0


def names(folder):
    return {path.name for path in folder.iterdir()}


def texts(folder):
    return [(folder / name).read_text() for name in NAMES if (folder / name).exists()]


@pytest.mark.parametrize("exists", [False, True])
def test_a_new_folder_is_whole_or_empty_and_a_kill_never_blocks_the_rerun(tmp_path, exists):
    for moment in count():
        folder = tmp_path / str(moment) / "model"
        (folder if exists else folder.parent).mkdir(parents=True)
        if not is_killed(folder, "new", False, moment):
            break
        if not texts(folder):
            fill(folder, "new", False)
        assert texts(folder) == ["new"] * 3 and names(folder.parent) == {"model"}
    assert moment > 4


@pytest.mark.parametrize("shared", [False, True])
def test_replaced_files_are_never_mixed_with_the_old(tmp_path, shared):
    for moment in count():
        folder = tmp_path / str(moment)
        fill(folder, "old", True)
        if shared:
            (folder / "notes.txt").write_text("mine")
        if not is_killed(folder, "new", True, moment):
            break
        assert len(set(texts(folder))) <= 1 and (shared or len(texts(folder)) in (0, 3))
        fill(folder, "new", True)
        assert names(folder) == ({*NAMES, "notes.txt"} if shared else {*NAMES})
    assert moment > 4 and not list(tmp_path.rglob("*.draft"))


def test_the_working_folder_is_filled_where_it_is(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    fill(tmp_path, "new", False)
    assert names(Path()) == set(NAMES)
    with pytest.raises(InputError, match="already there"):
        fill(tmp_path, "newer", False)


def test_gc_clears_the_drafts_of_dead_writers_only(tmp_path):
    Store.create(tmp_path)
    corpora = tmp_path / "corpora"
    assert is_killed(corpora / "corpus", "half", False, 3)
    (tmp_path / ".essay.draft").write_text("the user's")
    for path in tmp_path.rglob("*"):
        os.utime(path, (0, 0))
    with drafting(corpora / "other", folder=True) as live:
        (live / "corpus.json").touch()
        assert not is_abandoned(live)
        assert collect_garbage(remove=True, results=tmp_path)
        assert list(corpora.iterdir()) == [live] and (tmp_path / ".essay.draft").exists()
