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
    """The model in a folder within `folders`, or of that name on the Hub. @LAYER may follow.

    Raises InputError unless it has a config, weights and a tokeniser that transformers can read.
    """
    source = given
    layer = None
    if found := re.fullmatch(r"(.+)@([1-9]\d{0,3})", given):
        source = found[1]
        layer = int(found[2])
    candidates = [each / as_meant(source) for each in folders]
    local = next(filter(Path.is_dir, candidates), None)
    folder = local or _download(source)
    files = needed_files(folder, source)
    with naming(source):
        require_readable(folder)
    name = local.resolve().name if local else source
    return Pretrained(name, _fingerprint(files), folder, layer)


def fingerprint_of(stored: Path) -> str:
    """The fingerprint of a store's copy, of which every file but a hidden one is a part."""
    files = [path for path in entries(stored) if path.is_file()]
    return _fingerprint(path for path in files if not path.name.startswith("."))


def keep_in(store: Store, model: Pretrained) -> None:
    """Copies the model into the store, so that no worker needs the network or the user's cache."""
    store.models.add(model.fingerprint, needed_files(model.folder, model.name))


def _fingerprint(files: Iterable[Path]) -> str:
    return content_hash({path.name: file_checksum(path) for path in files})


def _download(name: str) -> Path:
    """The model's folder in the Hub's cache. A cached one is not updated, as scores would move."""
    from huggingface_hub import errors, snapshot_download

    def snapshot(*, offline: bool) -> Path:
        wanted = {"allow_patterns": list(DOWNLOADED), "ignore_patterns": ["*/*"]}
        return Path(snapshot_download(name, local_files_only=offline, **wanted))

    try:
        # Another program may have cached only the tokeniser, or only the weights.
        with suppress(errors.LocalEntryNotFoundError, InputError):
            cached = snapshot(offline=True)
            needed_files(cached, name)
            require_readable(cached)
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
