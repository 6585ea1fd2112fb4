"""No setting is ignored silently: it is refused, or there is a warning that it does nothing."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

from orchestrator.corpora.kinds import kind_named
from orchestrator.runs.manifest import Manifest
from orchestrator.study.checks.effects import Use, has_facts, why_idle
from orchestrator.study.checks.pretrained import check_settings
from orchestrator.study.declaration import Grid, Study
from orchestrator.study.schema import DEFAULTS
from trainable.corpus.prepared import Corpus
from trainable.errors import InputError, unknown
from trainable.metrics.facts.matcher import FACT_METRICS
from trainable.metrics.paper import METRICS
from trainable.usercode import Sources

NO_RECORDS = "needs a corpus of records, and this one has numbers. Remove it, or change --data."


def check_model(place: str, values: dict[str, Any], corpus: Corpus) -> None:
    check_settings(place, values)
    if refused := [k for k in kind_named(corpus.kind).refused_keys if values[k] != DEFAULTS[k]]:
        raise InputError(f"{place}: {refused[0]} {NO_RECORDS}")
    if strange := [name for name in values["model.delexicalise"] if name not in corpus.fields]:
        cause = unknown("field", strange[0], corpus.fields)
        raise InputError(f"{place}, model.delexicalise: {cause}")
    needing = [key for key in ("model.copy", "model.checklist") if values[key]]
    if needing and not values["model.attention"]:
        raise InputError(
            f"{place}: {needing[0]} works through attention. Turn one on, or both off."
        )
    if values["model.controls"] == "tokens" and not corpus.controls:
        raise InputError(f'{place}: there are no controls. Add data.controls, such as ["length"].')


def with_computable_targets(
    study: Study, manifest: Manifest, corpora: Sequence[Corpus]
) -> tuple[Manifest, list[str]]:
    """A target that was asked for and can have no score is refused. A default one is left out."""
    targets = {*study.selection.targets, *study.search.targets}
    missing = targets.difference(manifest.metrics)
    if "obedience" in missing:
        raise InputError(f"{study.path}: the target obedience needs data.controls. Add some.")
    if missing:
        raise InputError(f"{study.path}: the target {min(missing)} {NO_RECORDS}")
    if (of_facts := targets.intersection(FACT_METRICS)) and not any(map(has_facts, corpora)):
        raise InputError(
            f"{study.path}: the target {min(of_facts)} cannot be computed, as no fact of the "
            "validation split can be checked. See what was understood with `d2tctl data show`, "
            "and write a facts.toml, or remove the target."
        )
    trials = [entry.trial for entry in (*manifest.entries, *manifest.templates)]
    of_terms = targets.intersection(METRICS) - {"bleu"}
    if not of_terms or any(trial.eval_rules or trial.eval_facts for trial in trials):
        return manifest, []
    cause = "this corpus has no rule table of its own, nor facts that can be checked"
    if manifest.search or "select.targets" in study.origins:
        raise InputError(
            f"{study.path}: the target {min(of_terms)} cannot be computed, as {cause}. "
            "Set train.rule_table to a file, or remove the target."
        )
    selection = replace(manifest.selection, targets=("bleu",))
    return replace(manifest, selection=selection), [f"BLEU is the only target, as {cause}."]


class _Given(NamedTuple):
    place: str
    key: str
    values: list[Any]
    grids: list[Grid]
    """Those in which it holds."""
    is_packaged: bool = False


def idle_warnings(
    study: Study,
    manifest: Manifest,
    corpus_of: Callable[[dict[str, Any]], Corpus],
    read_by_loss: Callable[[dict[str, Any]], set[str]],
    sources: Callable[[str], Sources],
) -> Iterator[str]:
    has_rivals = _has_rivals(manifest)

    def cause(given: _Given, value: Any) -> str | None:
        """None if any configuration feels the value."""
        if not given.grids:
            return "every trial takes its value from elsewhere, or has none"
        grids = [grid._replace(axes=grid.axes | {given.key: [value]}) for grid in given.grids]
        found: dict[str, None] = {}
        is_varied = len(given.values) > 1
        for _, values in study.configurations(grids):
            use = Use(
                given.key,
                values,
                is_varied,
                study,
                corpus_of(values),
                has_rivals,
                read_by_loss,
                sources,
            )
            if (why := why_idle(use, is_packaged=given.is_packaged)) is None:
                return None
            found[why] = None
        return "; ".join(found)

    for given in _given(study):
        # A default is never warned of, since writing it is how an inherited value is undone.
        changed = [value for value in given.values if value != DEFAULTS.get(given.key)]
        idle = {value: why for value in changed if (why := cause(given, value))}
        if idle:
            which = "" if len(idle) == len(changed) else f" at {', '.join(map(str, idle))}"
            causes = "; ".join(dict.fromkeys(idle.values()))
            yield f"{given.place}: {given.key} has no effect{which}: {causes}."


def _given(study: Study) -> Iterator[_Given]:
    searched = dict(zip(study.space, _longest_proposals(study), strict=True))
    for key, origin in study.origins.items():
        grids = [grid for grid in (*study.grids, *searched.values()) if key not in grid.axes]
        if not origin.is_replaced and (grids or not origin.is_packaged):
            yield _Given(origin.place, key, [study.settings[key]], grids, origin.is_packaged)
    for grid in study.grids:
        for key, values in grid.axes.items():
            yield _Given(grid.place, key, values, [grid])
    for (_, key), dimension in study.dimensions.items():
        if key != "loss":
            grids = [
                searched[loss] for loss, own in study.space.items() if dimension in own.values()
            ]
            yield _Given(f"{study.path}, search.space", key, dimension.values, grids)


def _longest_proposals(study: Study) -> Iterator[Grid]:
    """For each loss of the search. What does nothing in a short trial may in a long one."""
    for grid, dimensions in zip(study.template_grids, study.space.values(), strict=True):
        if "train.epochs" in dimensions:
            grid.axes["train.epochs"] = [max(dimensions["train.epochs"].values)]
        yield grid


def _has_rivals(manifest: Manifest) -> bool:
    if manifest.search and manifest.search.settings.batch > 1:
        return True
    rows = defaultdict(list)
    for entry in manifest.entries:
        rows[tuple(entry.axes[axis] for axis in manifest.row_axes)].append(entry)
    # BASE is halved only when there is nothing else.
    others = [row for row in rows.values() if any(entry.trial.loss != "base" for entry in row)]
    return any(len({entry.configuration for entry in row}) > 1 for row in others or rows.values())
