"""From a study's settings to its trials: corpora prepared, rules read and checked, ids fixed."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import cache
from pathlib import Path
from typing import Any

from orchestrator.corpora.settings import DataSettings
from orchestrator.corpora.sources import prepare_corpus
from orchestrator.runs.manifest import NOT_FOR_BASE, CorpusNote, Entry, Manifest, Search
from orchestrator.runs.search_settings import Space
from orchestrator.study.checks.lengths import cut_references, lengths_in_words
from orchestrator.study.checks.suitability import (
    check_model,
    idle_warnings,
    with_computable_targets,
)
from orchestrator.study.declaration import Study
from orchestrator.study.defaults import output_limit
from orchestrator.study.metrics import bleu_setting, bleu_signature_of, metrics_of, misleading_names
from orchestrator.study.pretrained import PretrainedModels
from orchestrator.study.reading import PATH_KEYS
from orchestrator.study.schema import AUTO, is_option, options_in, section
from orchestrator.study.tables import TRAINING, Tables
from trainable.corpus.prepared import Corpus
from trainable.errors import printable
from trainable.evaluation.rescoring import VERSION
from trainable.rules import merge, spelt
from trainable.settings import (
    BUILT_IN,
    EvalSettings,
    Keep,
    ModelSettings,
    Patience,
    Precision,
    TrainSettings,
    Trial,
    facts_key,
    rule_words,
)
from trainable.store import Store
from trainable.usercode import find_sources, is_reference


def resolve(
    study: Study, name: str, store: Store, auto_precision: Callable[[], Precision]
) -> tuple[Manifest, list[str]]:
    """The manifest, and warnings. `auto_precision` is asked only once the input is known good."""
    resolver = _Resolver(store, study)
    in_grids, in_search = (
        list(study.configurations(grids)) for grids in (study.grids, study.template_grids)
    )
    configurations = in_grids + in_search
    # A model that is refused leaves nothing in the results, not even a prepared corpus.
    for _, values in configurations:
        if values["model.pretrained"]:
            resolver.models.find(values["model.pretrained"])
    for place, values in configurations:
        resolver.check(place, values)
    needs_auto = any(values["train.precision"] == "auto" for _, values in configurations)
    precision = auto_precision() if needs_auto else None

    axis_keys = study.axes
    paths = _paths(study)

    output_metrics, late_metrics = metrics_of(study, resolver.corpora.values(), store)
    # As the store knows them.
    keys = {spec.name: spec.key for spec in output_metrics}
    targets = [keys.get(name, name) for name in (*study.selection.targets, *study.search.targets)]

    def entry(values: dict[str, Any]) -> Entry:
        trial = resolver.trial(values, precision)
        settled = resolver.settled(values, trial)
        axes = {key: _axis_value(key, settled, paths) for key in axis_keys}
        return Entry(
            trial.id,
            axes,
            values["train.epochs"],
            _keep(values["train.keep"], targets),
            trial,
            shared_epochs=values["train.shared_epochs"],
            patience=values["train.patience"] and Patience(targets[0], values["train.patience"]),
        )

    entries: dict[object, Entry] = {}
    for each in (entry(values) for _, values in in_grids):
        entries.setdefault((each.id, *each.axes.values()), each)
    templates = [entry(values) for _, values in in_search]
    corpora = {corpus.fingerprint: _note(corpus, study) for corpus in resolver.corpora.values()}
    scored_by = (resolver.tables.evaluation(v, resolver.corpus(v)) for _, v in configurations)
    tables = {id(table): table for table in scored_by}.values()
    same_type = merge(table.subsets.get("same_type", {}) for table in tables)
    manifest = Manifest(
        name,
        study.description,
        list(entries.values()),
        study.selection,
        corpora,
        precision,
        glosses={term: gloss for table in tables for term, gloss in table.glosses.items()},
        same_type={
            spelt(term): list(map(spelt, contrasts)) for term, contrasts in same_type.items()
        },
        search=Search(study.search, _labelled(study.space, paths), templates)
        if templates
        else None,
        halving=study.halving,
        output_metrics=output_metrics,
        late_metrics=late_metrics,
        decoding=study.decoding,
        stop_penalties=study.stop_penalties,
        matcher_version=VERSION,
        models=resolver.models.names,
    )
    manifest, left_out = with_computable_targets(study, manifest, list(resolver.corpora.values()))
    idle = dict.fromkeys(
        idle_warnings(study, manifest, resolver.corpus, resolver.read_by_loss, resolver.sources)
    )
    notes = dict.fromkeys(note for corpus in resolver.corpora.values() for note in corpus.notes)
    warnings = [*notes, *left_out, *resolver.warnings, *resolver.models.warnings]
    warnings += [*idle, *_coarse_ranges(study), *misleading_names(study.selection.metrics)]
    resolver.models.keep()
    return manifest, list(map(printable, warnings))


def _keep(keep: str, targets: list[str]) -> Keep:
    if keep == "targets":
        return tuple(dict.fromkeys(["bleu", *targets]))  # BASE's own row is tuned on BLEU.
    return "all" if keep == "all" else "best"


def _note(corpus: Corpus, study: Study) -> CorpusNote:
    signature = bleu_signature_of(study.settings["eval.bleu"], corpus)
    return CorpusNote(corpus.kind, signature, corpus.lexicon, corpus.edition)


def _coarse_ranges(study: Study) -> Iterator[str]:
    """An option has no type but that of the numbers that were written."""
    for (_, key), (name, scale, values) in study.dimensions.items():
        if is_option(key) and scale != "choices" and isinstance(values[0], int):
            low, high = values
            if high - low == 1:
                yield f"{name} can only be {low} or {high}. For fractions, write {low}.0."


def _paths(study: Study) -> dict[str, set[str]]:
    """Those on each axis."""
    grids = (*study.grids, *study.template_grids)
    return {key: {path for grid in grids for path in grid.axes.get(key, ())} for key in PATH_KEYS}


def _labelled(space: Space, paths: dict[str, set[str]]) -> Space:
    return {
        loss: {
            key: each._replace(values=[_label(key, value, paths) for value in each.values])
            for key, each in dimensions.items()
        }
        for loss, dimensions in space.items()
    }


def _axis_value(key: str, values: dict[str, Any], paths: dict[str, set[str]]) -> Any:
    is_absent = values["loss"] == "base" and key in NOT_FOR_BASE
    is_absent |= not values["model.pretrained"] and key.startswith("model.lora.")
    is_absent |= values["model.kind"] == BUILT_IN and is_option(key)
    return None if is_absent else _label(key, values.get(key), paths)


def _label(key: str, value: Any, paths: dict[str, set[str]]) -> Any:
    if isinstance(value, tuple):
        return "+".join(value) or "none"
    if key not in PATH_KEYS or value is None:
        return value
    # The store holds no absolute paths, so a path is shown by as much of its end as is its own.
    others = {Path(path).parts for path in paths[key]}
    parts = Path(value).parts
    length = 1
    while any(other != parts and other[-length:] == parts[-length:] for other in others):
        length += 1
    return "/".join(parts[-length:])


class _Resolver:
    def __init__(self, store: Store, study: Study) -> None:
        self._store = store
        self._folders = (*study.folders, Path())
        self.sources = cache(lambda reference: find_sources(reference, self._folders))
        self.tables = Tables()
        self.models = PretrainedModels(store, self._folders)
        self._output_limits: dict[object, int] = {}
        self._facts_keys: dict[str, str] = {}
        self._read: dict[object, set[str]] = {}
        self.corpora: dict[DataSettings, Corpus] = {}
        self.warnings: dict[str, None] = {}

    def check(self, place: str, values: dict[str, Any]) -> None:
        for reference in _references(values):
            self.sources(reference)
        check_model(place, values, self.corpus(values))
        self.warnings |= dict.fromkeys(self.tables.check(place, values, self.corpus(values)))

    def trial(self, values: dict[str, Any], auto_precision: Precision | None) -> Trial:
        is_base = values["loss"] == "base"
        corpus = self.corpus(values)
        training = self.tables.training(values, corpus)
        evaluation = self.tables.evaluation(values, corpus)
        precision = values["train.precision"]
        model = section("model.", ModelSettings, values)
        if is_reference(model.kind):
            # Nothing says that a user's model computes rightly in bf16.
            model = replace(model, options=options_in(values))
            auto_precision = None
        if values["model.pretrained"]:
            model = ModelSettings(controls=model.controls)
        train: TrainSettings = section("train.", TrainSettings, values)
        scoring: EvalSettings = section("eval.", EvalSettings, values)
        trial = Trial(
            corpus=corpus.fingerprint,
            loss=values["loss"],
            strength=None if is_base else values["strength"],
            subset=None if is_base else values["rules"],
            seed=values["seed"],
            train_rules=training.subsets.get(values["rules"], {}),
            eval_rules=evaluation.rules,
            rule_words=rule_words(evaluation.rules, training.rules),
            precision=precision if precision != "auto" else auto_precision or "fp32",
            model=model,
            train=replace(train, shared_epochs=0) if is_base else train,
            eval=replace(scoring, bleu=bleu_setting(values["eval.bleu"], corpus)),
            code={reference: self.sources(reference) for reference in _references(values)},
            train_facts=self._facts_key(corpus) if training.is_facts else None,
            eval_facts=self._facts_key(corpus) if evaluation.is_facts else None,
        )
        if values["model.pretrained"]:
            return self.models.fine_tuning(trial, values, corpus)
        max_tokens = self._output_limit(values["eval.max_tokens"], corpus)
        return replace(trial, eval=replace(trial.eval, max_tokens=max_tokens))

    def settled(self, values: dict[str, Any], trial: Trial) -> dict[str, Any]:
        """The values, with what each "auto" that depends on a file came to in their trial."""
        found = {
            "train.learning_rate": trial.train.learning_rate,
            "train.rule_table": self.tables.name(TRAINING, values, self.corpus(values)),
            "eval.max_tokens": trial.eval.max_tokens,
            "model.max_input_tokens": trial.pretrained and trial.pretrained.max_input_tokens,
        }
        return values | {key: value for key, value in found.items() if values[key] == AUTO}

    def corpus(self, values: dict[str, Any]) -> Corpus:
        data = replace(section("data.", DataSettings, values), code_folders=self._folders)
        if data not in self.corpora:
            self.corpora[data] = prepare_corpus(data, self._store.corpora)
        return self.corpora[data]

    def read_by_loss(self, values: dict[str, Any]) -> set[str]:
        """Those of the keys `strength` and `rules` that the user's loss depends on."""
        if values["loss"] not in self._read:
            from orchestrator.study.checks.tryout import read_by_loss

            self._read[values["loss"]] = read_by_loss(self.trial(values, "fp32"))
        return self._read[values["loss"]]

    def _output_limit(self, asked: int | str, corpus: Corpus) -> int:
        """eval.max_tokens for a model that writes the corpus's own tokens."""
        key = (asked, corpus.fingerprint)
        if key not in self._output_limits:
            lengths = lengths_in_words(corpus)
            limit = output_limit(lengths.longest) if asked == AUTO else int(asked)
            self.warnings |= dict.fromkeys(cut_references(lengths, limit))
            self._output_limits[key] = limit
        return self._output_limits[key]

    def _facts_key(self, corpus: Corpus) -> str:
        if corpus.fingerprint not in self._facts_keys:
            self._facts_keys[corpus.fingerprint] = facts_key(corpus.lexicon)
        return self._facts_keys[corpus.fingerprint]


def _references(values: dict[str, Any]) -> Iterator[str]:
    return filter(is_reference, (values["loss"], values["model.kind"]))
