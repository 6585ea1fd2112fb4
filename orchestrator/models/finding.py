"""Finding a pretrained model in a folder or on the Hugging Face Hub, and pinning its content."""

import re
from collections.abc import Iterable, Sequence
from contextlib import suppress
from pathlib import Path

from orchestrator.models.checks import naming, require_readable
from orchestrator.models.files import DOWNLOADED, needed_files
from trainable.errors import InputError
from trainable.files import as_meant, content_hash, entries, file_checksum
from trainable.metrics.standard.base import Pretrained
from trainable.store import Store


def find_model(given: str, folders: Sequence[Path] = (Path(),)) -> Pretrained:
    """The model in a folder within `folders`, or on the Hub as NAME[@REVISION]. @LAYER may follow.

    Raises InputError unless it has a config, weights and a tokeniser that transformers can read.
    """
    source = given
    layer = None
    if found := re.fullmatch(r"(.+)@([1-9]\d{0,3})", given):
        source = found[1]
        layer = int(found[2])
    local = _local_folder(source, folders)
    folder = local or _download(*_name_and_revision(source, folders))
    files = needed_files(folder, source)
    with naming(source):
        require_readable(folder)
    if local:
        return Pretrained(local.resolve().name, _fingerprint(files), folder, layer)
    # The Hub's cache names a snapshot for its commit.
    return Pretrained(source, _fingerprint(files), folder, layer, commit=folder.name)


def fingerprint_of(stored: Path) -> str:
    """The fingerprint of a store's copy, of which every file but a hidden one is a part."""
    files = [path for path in entries(stored) if path.is_file()]
    return _fingerprint(path for path in files if not path.name.startswith("."))


def keep_in(store: Store, model: Pretrained) -> None:
    """Copies the model into the store, so that no worker needs the network or the user's cache."""
    store.models.add(model.fingerprint, needed_files(model.folder, model.name))


def _fingerprint(files: Iterable[Path]) -> str:
    return content_hash({path.name: file_checksum(path) for path in files})


def _local_folder(source: str, folders: Sequence[Path]) -> Path | None:
    candidates = [each / as_meant(source) for each in folders]
    return next(filter(Path.is_dir, candidates), None)


def _name_and_revision(source: str, folders: Sequence[Path]) -> tuple[str, str | None]:
    name, at, revision = source.partition("@")
    if not at:
        return name, None
    if name and _local_folder(name, folders):
        raise InputError(
            f"{source}: {name} is a folder, which has no revisions. Remove @{revision}."
        )
    if not re.fullmatch(r"\w[\w.+-]*(/\w[\w.+-]*)*", revision):
        raise InputError(f"{source}: after the @, give a branch, a tag or a commit's hash.")
    return name, revision


def _download(name: str, revision: str | None) -> Path:
    """The model's folder in the Hub's cache. A cached one is not updated, as scores would move."""
    from huggingface_hub import errors, snapshot_download

    def snapshot(at: str | None, *, offline: bool) -> Path:
        wanted = {"allow_patterns": list(DOWNLOADED), "ignore_patterns": ["*/*"]}
        return Path(snapshot_download(name, revision=at, local_files_only=offline, **wanted))

    try:
        # Another program may have cached only the tokeniser, or only the weights.
        try:
            cached = snapshot(revision, offline=True)
        except errors.IncompleteSnapshotError as error:
            return snapshot(Path(error.snapshot_path).name, offline=False)
        except errors.LocalEntryNotFoundError:
            return snapshot(revision, offline=False)
        with suppress(InputError):
            needed_files(cached, name)
            require_readable(cached)
            return cached
        return snapshot(revision, offline=False)
    except errors.RevisionNotFoundError as error:
        raise InputError(
            f'{name} has no revision "{revision}" on the Hugging Face Hub. '
            "Give a branch, a tag or a commit's hash."
        ) from error
    except errors.GatedRepoError as error:
        raise InputError(
            f"{name} is gated. Accept its terms on the Hugging Face Hub, and run `hf auth login`."
        ) from error
    except (errors.RepositoryNotFoundError, errors.HFValidationError) as error:
        raise InputError(
            f"{name}: no such folder, and no such model on the Hugging Face Hub. Check the name."
        ) from error
    except OSError as error:
        raise InputError(
            f"{name} could not be downloaded. Check the name and the network, or give a folder "
            "that holds the model."
        ) from error
