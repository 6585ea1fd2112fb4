"""For every key of a study, the situations in which it has no effect.

Those that follow from the kind of corpus are the kind's own to say. A key that is refused where it
could do nothing (see `suitability` and `declaration`) has none.
"""

import re
from collections.abc import Callable
from typing import Any, NamedTuple

from orchestrator.corpora.kinds import kind_of
from orchestrator.corpora.records.doubts import checked_fields
from orchestrator.study.declaration import Study
from orchestrator.study.schema import is_option
from trainable.corpus.prepared import Corpus
from trainable.corpus.records import lexicon_of
from trainable.metrics.facts.structure import is_tree, triples_in
from trainable.metrics.standard import STANDARD
from trainable.metrics.text import Record
from trainable.store.retention import WON_BY_SILENCE
from trainable.usercode import Sources, is_reference

HANDS_SETTINGS_ON = re.compile(r"\*\*[\w.(]*(settings|options)|options\.items|trainable\.models")


class Use(NamedTuple):
    """One key, in one configuration of a study."""

    key: str
    values: dict[str, Any]
    is_varied: bool
    study: Study
    corpus: Corpus
    has_rivals: bool
    """Whether halving has any configurations to choose between."""
    read_by_loss: Callable[[dict[str, Any]], set[str]]
    sources: Callable[[str], Sources]


class Idle(NamedTuple):
    holds: Callable[[Use], bool]
    cause: str
    """It completes "KEY has no effect:"."""
    in_packaged: bool = False
    """Whether it matters enough to be said of a value that a packaged study gave."""


def _is_unread(use: Use) -> bool:
    return is_reference(use.values["loss"]) and use.key not in use.read_by_loss(use.values)


def _is_unnamed(use: Use) -> bool:
    if _is_built_in(use):
        return False
    code = "\n".join(use.sources(use.values["model.kind"]).values())
    name = use.key.rpartition(".")[2]
    mention = f"[\"']{name}[\"']" if is_option(use.key) else rf"\b{name}\b"
    return not (HANDS_SETTINGS_ON.search(code) or re.search(mention, code))


def _is_built_in(use: Use) -> bool:
    return not is_reference(use.values["model.kind"])


def _any_record(use: Use, test: Callable[[Record], object]) -> bool:
    return any(test(given.record) for given in use.corpus.splits["train"].records)


def has_facts(corpus: Corpus) -> bool:
    """Whether the matcher checks any of the validation split's."""
    records = [each.record for each in corpus.splits["valid"].records]
    return bool(checked_fields(records, lexicon_of(corpus.lexicon)))


def _has_base(study: Study) -> bool:
    grids = (*study.grids, *study.template_grids)
    return any("base" in grid.axes.get("loss", ["base"]) for grid in grids)


BASE = Idle(lambda use: use.values["loss"] == "base", "BASE has none")
BASE_WITH_EVAL_TABLE = Idle(
    lambda use: use.values["loss"] == "base" and use.values["eval.rule_table"] is not None,
    "BASE trains without rules, and the metrics use eval.rule_table",
)
# Every loss but BASE must be given a strength, so a single one is no mistake.
UNREAD_STRENGTH = Idle(
    lambda use: use.is_varied and _is_unread(use), "your loss does not depend on it"
)
NO_PENALTY = Idle(_is_unread, "your loss has no penalty")
# 0 turns the hour or dropout off, which a model that lacks them obeys.
NO_HOURS = Idle(
    lambda use: use.values[use.key] > 0 and not use.corpus.has_hours and _is_built_in(use),
    "the corpus has no hours",
)
UNREAD = Idle(_is_unnamed, "your model's code never names it")
UNREAD_AND_ON = Idle(lambda use: use.values[use.key] > 0 and UNREAD.holds(use), UNREAD.cause)
BUILT_IN_MODEL = Idle(_is_built_in, "the built-in models take no options")
PRETRAINED = Idle(
    lambda use: bool(use.values["model.pretrained"]), "a pretrained model has its own config"
)
NOT_PRETRAINED = Idle(lambda use: not PRETRAINED.holds(use), "it is for model.pretrained")
NO_RANK = Idle(lambda use: not use.values["model.lora.rank"], "model.lora.rank is not set")
NO_TRIPLES = Idle(lambda use: not _any_record(use, triples_in), "the corpus has no triples")
NO_TREES = Idle(lambda use: not _any_record(use, is_tree), "the corpus has no trees")
ONLY_TRIPLES = Idle(
    lambda use: (
        not (use.corpus.controls or NO_TRIPLES.holds(use))
        and not _any_record(use, lambda record: not triples_in(record))
    ),
    "the corpus has only triples",
)
LONG_PATIENCE = Idle(
    lambda use: (
        use.values["train.shared_epochs"] + use.values[use.key] + 1 >= use.values["train.epochs"]
    ),
    "the trials end before it can run out",
)
NO_CONTROLS = Idle(lambda use: not use.corpus.controls, "data.controls names none")
NO_FACTS = Idle(lambda use: not has_facts(use.corpus), "no fact of the corpus can be checked")
ONE_EPOCH = Idle(
    lambda use: use.values["train.epochs"] == 1, "it starts after the first epoch, the only one"
)
NOTHING_TO_GUARD = Idle(
    lambda use: {*use.study.selection.targets, *use.study.search.targets}.isdisjoint(
        WON_BY_SILENCE
    ),
    "it guards error_rate and precision, and neither is a target",
)
NO_BASE = Idle(
    lambda use: use.values[use.key] > 0 and not _has_base(use.study),
    "it is a share of BASE's recall, and no grid has BASE",
)
ONLY_BLEU = Idle(
    lambda use: set(use.study.selection.targets) == {"bleu"}, "BLEU is the only target"
)
NO_BASE_BLEU = Idle(
    lambda use: not _has_base(use.study), "it is measured from BASE's BLEU, and no grid has BASE"
)
NO_SUCH_METRIC = Idle(
    lambda use: all(
        f"select.{STANDARD[name].model_option}" != use.key
        for name in STANDARD.keys() & use.study.selection.metrics
    ),
    "no metric of the study uses that model",
)
NO_SPACE = Idle(lambda use: not use.study.dimensions, "there is no [search.space]")
NO_RUNGS = Idle(lambda use: not use.study.halving.epochs, "halving.epochs names no epoch")
LATE_RUNGS = Idle(
    lambda use: min(use.study.halving.epochs, default=0) >= use.values["train.epochs"],
    "halving stops nothing, as the trials end by the first of halving.epochs",
    in_packaged=True,
)
NO_RIVALS = Idle(
    lambda use: not use.has_rivals,
    "halving stops nothing, as no row or batch has two configurations to choose between",
)

IDLE_WHEN: dict[str, tuple[Idle, ...]] = {
    "loss": (),
    "strength": (BASE, UNREAD_STRENGTH),
    "rules": (BASE, NO_PENALTY),
    "seed": (),
    "data.source": (),
    "data.scale": (),
    "data.seed": (),
    "data.controls": (),
    "data.encoding": (),
    "data.language": (),
    "data.reader": (),
    "model.kind": (),
    "model.encoder_hidden": (PRETRAINED, UNREAD),
    "model.encoder_output": (PRETRAINED, UNREAD),
    "model.hidden": (PRETRAINED, UNREAD),
    "model.word_embedding": (PRETRAINED, UNREAD),
    "model.hour_embedding": (PRETRAINED, NO_HOURS, UNREAD_AND_ON),
    "model.dropout": (PRETRAINED, UNREAD_AND_ON),
    "model.min_word_count": (PRETRAINED,),
    "model.delexicalise": (PRETRAINED,),
    "model.attention": (PRETRAINED, UNREAD),
    "model.copy": (PRETRAINED,),
    "model.checklist": (PRETRAINED, UNREAD),
    "model.controls": (NO_CONTROLS, UNREAD),
    "model.pretrained": (),
    "model.max_input_tokens": (NOT_PRETRAINED,),
    "model.lora.rank": (NOT_PRETRAINED,),
    "model.lora.alpha": (NOT_PRETRAINED, NO_RANK),
    "model.lora.dropout": (NOT_PRETRAINED, NO_RANK),
    "model.lora.modules": (NOT_PRETRAINED, NO_RANK),
    "model.template.prompt": (NOT_PRETRAINED,),
    "model.template.fact": (NOT_PRETRAINED, ONLY_TRIPLES),
    "model.template.triple": (NOT_PRETRAINED, NO_TRIPLES),
    "model.template.node": (NOT_PRETRAINED, NO_TREES),
    "model.template.separator": (NOT_PRETRAINED,),
    "train.learning_rate": (),
    "train.warmup_steps": (),
    "train.weight_decay": (),
    "train.clip_norm": (),
    "train.label_smoothing": (),
    "train.epoch_size": (),
    "train.shared_epochs": (),
    "train.patience": (LONG_PATIENCE,),
    "train.batch_size": (),
    "train.shuffle_inputs": (),
    "train.decay": (ONE_EPOCH,),
    "train.epochs": (),
    "train.rule_table": (BASE_WITH_EVAL_TABLE,),
    "train.precision": (),
    "train.keep": (),
    "eval.max_tokens": (),
    "eval.accuracy_sentences": (),
    "eval.bleu": (),
    "eval.rule_table": (),
    "select.rows": (),
    "select.targets": (),
    "select.min_recall": (NOTHING_TO_GUARD, NO_BASE),
    "select.metrics": (),
    "select.bertscore_model": (NO_SUCH_METRIC,),
    "select.nli_model": (NO_SUCH_METRIC,),
    "select.max_bleu_drop": (ONLY_BLEU, NO_BASE_BLEU),
    "search.budget": (),
    "search.targets": (NO_SPACE,),
    "search.seeds": (NO_SPACE,),
    "search.batch": (NO_SPACE,),
    "search.sampler": (NO_SPACE,),
    "search.sampler_seed": (NO_SPACE,),
    "search.warm_start": (NO_SPACE,),
    "halving.epochs": (LATE_RUNGS, NO_RIVALS),
    "halving.factor": (NO_RUNGS, LATE_RUNGS._replace(in_packaged=False), NO_RIVALS),
    "decode.beam": (),
    "decode.length_penalty": (),
    "decode.rerank": (NO_FACTS,),
    "decode.stop_penalty": (),
    "decode.temperature": (),
    "decode.top_p": (),
}


def why_idle(use: Use, *, is_packaged: bool) -> str | None:
    """None if the key takes effect. is_packaged: whether a packaged study gave its value."""
    of_kind = kind_of(use.corpus.format).idle_keys(use.values).get(use.key)
    if of_kind and (of_kind.in_packaged or not is_packaged):
        return of_kind.cause
    situations = (BUILT_IN_MODEL, UNREAD) if is_option(use.key) else IDLE_WHEN[use.key]
    for idle in situations:
        if (idle.in_packaged or not is_packaged) and idle.holds(use):
            return idle.cause
    return None
