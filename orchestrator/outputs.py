"""Writing where the user asks. A file or a folder appears whole or not at all."""

import os
import shutil
from collections.abc import Collection, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from trainable.drafts import (
    delete,
    draft_beside,
    draft_prefix,
    drafting,
    is_abandoned,
    publish,
    sync,
    writing,
)
from trainable.errors import InputError
from trainable.files import Unreadable, as_meant, entries


@contextmanager
def writing_output(path: Path) -> Iterator[Path]:
    """Yield a draft to fill, which then becomes the file that the user asked for."""
    path = as_meant(path)
    try:
        # A rename would replace /dev/stdout or a link, where the user means what is behind it.
        if path.is_symlink() or (path.exists() and not path.is_file()):
            yield path
        else:
            _sweep_drafts_of(path)
            with writing(path) as draft:
                yield draft
    except OSError as error:
        raise _unwritable(path, error) from error


@contextmanager
def new_folder(path: Path) -> Iterator[Path]:
    """Yield a draft to fill, which then becomes `path`. It replaces nothing of the user's."""
    path = as_meant(path)
    is_empty_folder = path.is_dir() and all(map(is_abandoned, entries(path)))
    if path.exists() and not is_empty_folder:
        raise InputError(f"{path}: already there. Give --out a new or empty folder.")
    with writing_folder(path) as draft:
        yield draft


@contextmanager
def writing_folder(path: Path, replacing: Collection[str] = ()) -> Iterator[Path]:
    """Yield a draft whose files then appear in `path` together, in place of those named."""
    folder = as_meant(path).resolve()
    # A draft that cannot take the folder's place is made inside it, to be on the same disk.
    inner = folder / folder.name
    try:
        _sweep_drafts_of(folder)
        _sweep_drafts_of(inner)
        stays = _must_stay(folder, replacing)
        with drafting(inner if stays else folder, folder=True) as draft:
            yield draft
            for written in (*draft.rglob("*"), draft):
                sync(written)
            if stays:
                _move_into(folder, draft, replacing)
            else:
                _take_place_of(folder, draft, replacing)
    except OSError as error:
        raise _unwritable(path, error) from error


def _must_stay(folder: Path, replacing: Collection[str]) -> bool:
    """Whether the folder cannot be swapped for the draft, and so has to be filled."""
    return folder.exists() and (
        folder == Path.cwd()
        or folder.is_mount()
        or not os.access(folder.parent, os.W_OK)
        or any(entry.name not in replacing for entry in folder.iterdir())
    )


def _move_into(folder: Path, draft: Path, replacing: Collection[str]) -> None:
    # The old files go first, so that a kill can leave too few files but never a mixture.
    for name in replacing:
        (folder / name).unlink(missing_ok=True)
    for entry in entries(draft):
        publish(entry, folder / entry.name)


def _take_place_of(folder: Path, draft: Path, replacing: Collection[str]) -> None:
    old = draft_beside(folder)
    if folder.exists():
        shutil.copymode(folder, draft)
        if replacing and all(entry.name in replacing for entry in folder.iterdir()):
            folder.rename(old)
    publish(draft, folder)
    delete(old)


def _sweep_drafts_of(path: Path) -> None:
    """Deletes the drafts of this path that a killed command left."""
    with suppress(Unreadable):
        for entry in entries(path.parent):
            if entry.name.startswith(draft_prefix(path)) and is_abandoned(entry):
                delete(entry)


def _unwritable(path: Path, error: OSError) -> InputError:
    return InputError(f"{path}: cannot write it ({error.strerror}). Choose another path.")
