"""Finding a pretrained model in a folder or on the Hugging Face Hub, and pinning its content."""

import re
import shutil
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from trainable.errors import InputError
from trainable.files import as_meant, content_hash, drafting, entries, file_checksum, publish, sync
from trainable.metrics.standard.base import Pretrained
from trainable.store import Store

FILES = ("*.json", "*.txt", "*.model", "model*.safetensors")
"""Neither code nor pickled weights are among them."""


def find_model(given: str, folders: Sequence[Path] = (Path(),)) -> Pretrained:
    """given: a folder, looked for in `folders`, or a name on the Hub. It may end in @LAYER."""
    source, layer = given, None
    if found := re.fullmatch(r"(.+)@([1-9]\d{0,3})", given):
        source, layer = found[1], int(found[2])
    local = next(filter(Path.is_dir, (each / as_meant(source) for each in folders)), None)
    folder = local or _download(source)
    if not _is_whole(folder):
        raise InputError(
            f"{source}: it needs config.json and weights in model.safetensors. Pickled weights are "
            "not loaded: if you trust them, convert them with save_pretrained."
        )
    name = local.resolve().name if local else source
    return Pretrained(name, fingerprint_of(folder), folder, layer)


def fingerprint_of(folder: Path) -> str:
    return content_hash({path.name: file_checksum(path) for path in _files(folder)})


def keep_in(store: Store, model: Pretrained) -> None:
    """Every node can read the store, so no worker needs the network or the user's cache."""
    if (kept := store.model(model.fingerprint)).is_dir():
        return
    with drafting(kept, folder=True) as draft:
        for path in _files(model.folder):
            sync(shutil.copyfile(path, draft / path.name))
        if not kept.is_dir():  # Another run may have been quicker.
            publish(draft, kept)


def _files(folder: Path) -> list[Path]:
    return [path for path in entries(folder) if path.is_file() and any(map(path.match, FILES))]


def _is_whole(folder: Path) -> bool:
    has_weights = any(path.suffix == ".safetensors" for path in _files(folder))
    return has_weights and (folder / "config.json").is_file()


def _download(name: str) -> Path:
    """One that is in the cache is used as it is, so that a score does not change unasked."""
    from huggingface_hub import errors, snapshot_download

    def snapshot(*, offline: bool) -> Path:
        wanted = {"allow_patterns": list(FILES), "ignore_patterns": ["*/*"]}
        return Path(snapshot_download(name, local_files_only=offline, **wanted))

    try:
        with suppress(errors.LocalEntryNotFoundError):
            if _is_whole(cached := snapshot(offline=True)):
                return cached
        return snapshot(offline=False)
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
