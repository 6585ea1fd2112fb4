"""Whether a model's config, tokeniser and weights can be read, and belong together.

transformers makes up for much that is wrong without a word: it invents an empty tokeniser, and
leaves out the layers that a config does not count.
"""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from importlib.metadata import version
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from orchestrator.models.files import CONFIG, VOCABULARIES
from trainable.errors import InputError, counted
from trainable.files import read_json

OWN_CODE = "needs code of its own, which is never run. Name a model that transformers has built in."
NO_TOKENISER = (
    "its tokeniser is missing: it needs tokenizer.json, or its family's own vocabulary files. "
    "Save the tokeniser into the folder with save_pretrained."
)


def require_extra() -> None:
    if not (find_spec("transformers") and find_spec("peft")):
        raise InputError(
            "model.pretrained needs the extra pretrained. In d2tctl's folder, run: "
            "pip install '.[pretrained]'"
        )


@contextmanager
def naming(name: str) -> Iterator[None]:
    """Turns Unfit into an InputError that starts with the model's name."""
    from trainable.model_folder import Unfit

    try:
        yield
    except Unfit as error:
        raise InputError(f"{name}: {error}") from error


def require_readable(folder: Path) -> None:
    """Raises Unfit unless the model's type is known, and it can embed its tokeniser's tokens."""
    from huggingface_hub.errors import StrictDataclassError

    from trainable.model_folder import Unfit, config_of

    _require_known_type(folder)
    try:
        rows = embedded_tokens(config_of(folder))
    except StrictDataclassError as error:
        cause = " ".join(str(error).split()).removesuffix(".")
        raise Unfit(f"its {CONFIG} is not valid ({cause}). Correct it.") from error
    needed = _embeddings_needed(_tokenizer(folder))
    if rows and needed > rows:
        raise Unfit(
            f"its tokeniser has {needed:,} tokens, and the model embeds only {rows:,}. Use the "
            "model's own tokeniser, or save the model again after resize_token_embeddings."
        )


def _embeddings_needed(tokenizer: Any) -> int:
    """One more than the highest id that an ordinary text can have.

    Published models have special tokens that were never embedded, such as bart-large-cnn's mask.
    """
    special = set(tokenizer.all_special_ids)
    for token_id, token in tokenizer.added_tokens_decoder.items():
        if token.special:
            special.add(token_id)
    in_any_text = {tokenizer.eos_token_id, tokenizer.unk_token_id, *tokenizer("a").input_ids}
    used: set[int] = set(tokenizer.get_vocab().values()) - (special - in_any_text)
    return max(used) + 1


def embedded_tokens(config: Any) -> int | None:
    """The rows of the model's embedding, if its config says."""
    rows: int | None = getattr(config.get_text_config(), "vocab_size", None)
    return rows


def require_fitting_weights(folder: Path) -> None:
    """Raises Unfit unless the weights fit the text generator that the config describes.

    They are loaded on the meta device, and so take no memory.
    """
    from trainable.model_folder import LOCAL, OWN_KERNELS, Unfit, config_of, loading
    from trainable.pretrained.loading import class_of

    config = config_of(folder)
    with loading():
        model, found = class_of(config).from_pretrained(
            folder,
            config=config,
            device_map="meta",
            ignore_mismatched_sizes=True,
            output_loading_info=True,
            use_safetensors=True,
            use_kernels=False,
            **LOCAL,
            **OWN_KERNELS,
        )
    remedy = "Use the config that was saved with them."
    if found["mismatched_keys"]:
        name, stored, wanted = min(found["mismatched_keys"])
        raise Unfit(
            f"its weights do not fit {CONFIG}: {name} has the shape {list(stored)}, and should "
            f"have {list(wanted)}. {remedy}"
        )
    if missing := sorted(found["missing_keys"]):
        raise Unfit(
            f"it has no weights for {missing[0]} ({len(missing):,} missing in all). Name a model "
            f"that writes text, with the {CONFIG} that was saved with it."
        )
    # Another task's head may be left out, but not a layer or a bias of the model itself.
    roles = {_role(name) for name, _ in model.named_parameters()}
    prefix = f"{model.base_model_prefix}."
    surplus = []
    for name in sorted(found["unexpected_keys"]):
        if _role(name) in roles or _role(prefix + name) in roles:
            surplus.append(name)
    if surplus:
        raise Unfit(
            f"its weights do not fit {CONFIG}, which has no place for "
            f"{counted(len(surplus), 'tensor')}, such as {surplus[0]}. {remedy}"
        )


def _role(parameter: str) -> str:
    """A parameter's name, without its layer's number and without "weight" or "bias".

    >>> _role("h.11.mlp.c_fc.bias") == _role("h.0.mlp.c_fc.weight")
    True
    """
    return re.sub(r"\.\d+\.", ".N.", parameter).removesuffix(".weight").removesuffix(".bias")


def _require_known_type(folder: Path) -> None:
    from transformers import CONFIG_MAPPING

    from trainable.model_folder import Unfit

    config = read_json(folder / CONFIG)
    kind = config.get("model_type")
    if isinstance(kind, str) and kind in CONFIG_MAPPING:
        return
    if "auto_map" in config:
        raise Unfit(f"it {OWN_CODE}")
    if not kind:
        raise Unfit(f"its {CONFIG} has no model_type. Name a folder that save_pretrained wrote.")
    raise Unfit(
        f'transformers {version("transformers")} has no model of the type "{kind}". '
        "Upgrade it, or name another model."
    )


def _tokenizer(folder: Path) -> Any:
    from trainable.model_folder import Unfit, tokenizer_of

    settings = folder / "tokenizer_config.json"
    has_code = settings.is_file() and "auto_map" in read_json(settings)
    files = [name for name in VOCABULARIES if (folder / name).is_file()]
    try:
        tokenizer = tokenizer_of(folder)
    except Exception as error:  # The library tokenizers raises nothing more specific.
        if has_code:
            raise Unfit(f"its tokeniser {OWN_CODE}") from error
        if not files:
            raise Unfit(NO_TOKENISER) from error
        raise Unfit(
            f"its tokeniser cannot be read from {', '.join(files)}: a file is damaged, or another "
            "is missing. Save the tokeniser into the folder with save_pretrained."
        ) from error
    # An invented one has special tokens, and at most a space. ByT5's needs no file, and has bytes.
    ordinary_tokens = tokenizer.get_vocab().keys() - tokenizer.get_added_vocab().keys()
    if len(ordinary_tokens) <= 1:
        raise Unfit(f"its tokeniser {OWN_CODE}" if has_code else NO_TOKENISER)
    return tokenizer
