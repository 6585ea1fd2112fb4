"""The files that a model and its tokeniser need. Whatever else is in their folder is left there."""

from pathlib import Path
from typing import Any

from safetensors import SafetensorError, safe_open

from trainable.errors import InputError
from trainable.files import entries, read_json, reading

CONFIG = "config.json"
ADAPTER_CONFIG = "adapter_config.json"
WEIGHTS = "model.safetensors"
SHARD_INDEX = "model.safetensors.index.json"
VOCABULARIES = (
    "tokenizer.json",
    "tokenizer.model",
    "tekken.json",
    "tiktoken.model",
    "spiece.model",
    "spm.model",
    "spm_char.model",
    "sentencepiece.model",
    "sentencepiece.bpe.model",
    "source.spm",
    "target.spm",
    "prophetnet.tokenizer",
    "vocab.json",
    "vocab.txt",
    "vocab-src.json",
    "vocab-tgt.json",
    "target_vocab.json",
    "entity_vocab.json",
    "merges.txt",
    "bpe.codes",
    "dict.txt",
    "byte_maps.json",
    "emoji.json",
    "word_shape.json",
    "word_pronunciation.json",
)
"""The names under which the tokenisers of transformers look for their tokens."""
SETTINGS = (
    CONFIG,
    "generation_config.json",
    "tokenizer_config.json",
    "special_tokens_map.json",
    "added_tokens.json",
)
SMALL_FILES = (*SETTINGS, *VOCABULARIES, "chat_template.jinja")
DOWNLOADED = (*SMALL_FILES, ADAPTER_CONFIG, SHARD_INDEX, "model*.safetensors")
"""The patterns of the files to download. Neither code nor pickled weights are among them."""

LFS_POINTER = b"version https://git-lfs"
QUANTISED_TYPES = ("U8", "I8", "U32", "F8_E4M3", "F8_E5M2")
QUANTISED = "it is quantised, and such weights are not loaded. Name the model that it was made of."


def needed_files(folder: Path, name: str) -> list[Path]:
    """The model's own files. Raises InputError, under its name, if one is missing or damaged."""
    present = {path.name: path for path in entries(folder) if path.is_file()}
    if ADAPTER_CONFIG in present:
        raise InputError(
            f"{name}: it holds an adapter ({ADAPTER_CONFIG}), and a whole model is needed. "
            "Name the adapter's base model, or save peft's merge_and_unload() in a new folder."
        )
    if CONFIG not in present:
        raise InputError(
            f"{name}: it needs {CONFIG}, and has none. {_advice_without_config(folder)}"
        )
    small = [present[each] for each in SMALL_FILES if each in present]
    for path in small:
        _refuse_lfs_pointer(path, name)
        if path.name in SETTINGS:
            _settings(path, name)  # Read only to refuse a damaged one.
    config = _settings(present[CONFIG], name)
    if config.get("quantization_config") or config.get("quantization"):
        raise InputError(f"{name}: {QUANTISED}")

    weights = _weights(present, name)
    for path in weights:
        _refuse_lfs_pointer(path, name)
        if path.name != SHARD_INDEX:
            _require_tensors(path, name)
    return sorted([*small, *weights])


def _advice_without_config(folder: Path) -> str:
    for path in entries(folder):
        if (path / CONFIG).is_file():
            return f"Its subfolder {path.name} has one: name that, if it is the model."
        if path.suffix == ".gguf":
            return f"{path.name} is not read: name the model that it was made of."
    return "Name a folder that save_pretrained has written."


def _settings(path: Path, name: str) -> dict[str, Any]:
    settings = read_json(path)
    if not isinstance(settings, dict):
        raise InputError(f"{name}: {path.name} holds no JSON object. Save or copy the model again.")
    return settings


def _weights(present: dict[str, Path], name: str) -> list[Path]:
    """The files of weights that transformers reads: the single one, or else the shards."""
    if WEIGHTS in present:
        return [present[WEIGHTS]]
    if SHARD_INDEX not in present:
        raise InputError(f"{name}: {_why_no_weights(present)}")
    shard_of = _settings(present[SHARD_INDEX], name).get("weight_map")
    if not shard_of or not isinstance(shard_of, dict):
        raise InputError(f"{name}: {SHARD_INDEX} names no weights. Save or copy the model again.")
    shards = sorted(set(map(str, shard_of.values())))
    if missing := [shard for shard in shards if shard not in present]:
        raise InputError(
            f"{name}: it lacks {len(missing)} of the {len(shards)} files of weights that "
            f"{SHARD_INDEX} names, such as {missing[0]}. Save or copy the model again."
        )
    return [present[each] for each in (SHARD_INDEX, *shards)]


def _why_no_weights(present: dict[str, Path]) -> str:
    tensors = [each for each in present if each.endswith(".safetensors")]
    if any("-of-" in each for each in tensors):
        return f"its weights are in shards, but {SHARD_INDEX} is missing. Copy that too."
    if tensors:
        return f"it has no {WEIGHTS}. If {tensors[0]} holds the weights, give it that name."
    return (
        f"it has no weights in {WEIGHTS}. Pickled ones, such as pytorch_model.bin, are not loaded: "
        "if you trust them, convert them with save_pretrained."
    )


def _refuse_lfs_pointer(path: Path, name: str) -> None:
    with reading(path), path.open("rb") as file:
        start = file.read(len(LFS_POINTER))
    if start == LFS_POINTER:
        raise InputError(
            f"{name}: {path.name} is only Git's pointer to the file. Run `git lfs pull` there."
        )


def _require_tensors(path: Path, name: str) -> None:
    """Refuses cut or quantised weights. Only the header is read, which has the file's length."""
    try:
        with safe_open(path, framework="numpy") as file:
            weights = [key for key in file.keys() if key.endswith("weight")]  # noqa: SIM118
            types = {file.get_slice(key).get_dtype() for key in weights}
    except SafetensorError as error:
        raise InputError(
            f"{name}: {path.name} is cut short or damaged. Save or copy the model again."
        ) from error
    if types.intersection(QUANTISED_TYPES):
        raise InputError(f"{name}: {QUANTISED}")
