"""The metrics that a study scores from stored outputs, each checked before any training."""

from collections.abc import Callable, Collection, Iterator
from dataclasses import replace
from functools import cache
from pathlib import Path

from orchestrator.corpora.kinds import kind_named
from orchestrator.models.finding import find_model, keep_in
from orchestrator.runs.manifest import Entry, Manifest
from orchestrator.study.declaration import Study, metric_name
from orchestrator.study.schema import AUTO
from trainable.corpus.prepared import Corpus
from trainable.errors import InputError
from trainable.evaluation.counting import IMPLIED_BLEU, evaluation_set
from trainable.evaluation.rescoring import VERSION, MetricSpec, Rescorer, stored_model
from trainable.files import content_hash
from trainable.metrics.bleu import PROTOCOL_OF_SCRIPT, Bleu, own_protocol
from trainable.metrics.own import OwnMetric
from trainable.metrics.standard import STANDARD, base
from trainable.store import Store
from trainable.usercode import find_sources, is_reference


def default_bleu(corpus: Corpus) -> str:
    """The protocol of its published BLEU scores, or else the one for its script."""
    running_text = kind_named(corpus.kind).is_running_text
    for_script = PROTOCOL_OF_SCRIPT.get(corpus.script) if running_text else None
    return corpus.bleu_protocol or for_script or own_protocol(running_text=running_text)


def bleu_setting(asked: str | None, corpus: Corpus) -> str | None:
    """A trial's `eval.bleu`. None, which changes no id, if the corpus's kind implies it."""
    running_text = kind_named(corpus.kind).is_running_text
    implied = IMPLIED_BLEU.get(corpus.kind) or own_protocol(running_text=running_text)
    name = asked or default_bleu(corpus)
    return None if name == implied else name


def bleu_signature_of(asked: str | None, corpus: Corpus) -> str:
    running_text = kind_named(corpus.kind).is_running_text
    name = asked or default_bleu(corpus)
    return Bleu(evaluation_set(corpus, "test"), name, running_text=running_text).signature


def metrics_of(
    study: Study, corpora: Collection[Corpus], store: Store
) -> tuple[list[MetricSpec], list[MetricSpec]]:
    """Those for every epoch, the corpora's own first, and those for the selected ones alone."""
    built_in = {name: each for c in corpora for name, each in c.payload.metrics(c).items()}
    version = content_hash([VERSION, sorted({content_hash(corpus.lexicon) for corpus in corpora})])
    every = [
        MetricSpec(name, metric.higher_is_better, content_hash([name, version]), {})
        for name, metric in built_in.items()
    ]
    folders = (*study.folders, Path())
    late = list[MetricSpec]()
    find = cache(lambda model: find_model(model, folders))
    targets = {*study.selection.targets, *study.search.targets}
    for name in study.selection.metrics:
        if is_reference(name):
            every.append(_own(name, folders, corpora, store))
            continue
        if STANDARD[name].needs_records and not any(corpus.fields for corpus in corpora):
            raise InputError(f"{study.path}: {name} needs a corpus of records. Remove it.")
        is_late = STANDARD[name].is_costly and name not in targets
        (late if is_late else every).append(_standard(name, study, find, corpora, store))
    return every, late


def _own(
    reference: str, folders: tuple[Path, ...], corpora: Collection[Corpus], store: Store
) -> MetricSpec:
    code = {reference: find_sources(reference, folders)}
    editions = _editions(corpora)
    key = content_hash([code, editions] if editions else code)
    own = OwnMetric(code)
    spec = MetricSpec(metric_name(reference), own.higher_is_better, key, code, own.is_ratio)
    for corpus in corpora:
        Rescorer([spec], corpus, store).try_out()
    return spec


def _standard(
    name: str,
    study: Study,
    find: Callable[[str], base.Pretrained],
    corpora: Collection[Corpus],
    store: Store,
) -> MetricSpec:
    kind = STANDARD[name]
    kind.require_installed()
    test_sets = [evaluation_set(corpus, "test") for corpus in corpora]
    model = None
    if kind.model_option:
        asked = study.settings[f"select.{kind.model_option}"]
        model = find(kind.default_model(test_sets[0]) if asked == AUTO else asked)
    signatures = [kind(inputs, model).signature for inputs in test_sets]
    pinned = model and (model.name, model.fingerprint, model.layer)
    if model:
        keep_in(store, model)
    signature = ", ".join(dict.fromkeys(signatures))
    key = _standard_key(name, pinned, corpora)
    return MetricSpec(name, kind.higher_is_better, key, {}, False, signature, pinned)


def _standard_key(name: str, pinned_model: object, corpora: Collection[Corpus]) -> str:
    return content_hash([name, base.VERSION, pinned_model, _editions(corpora)])


def with_current_metrics(manifest: Manifest, store: Store) -> Manifest:
    """A stored run, with each standard metric as this release counts it.

    Such a metric is scored anew, so that no curve or table mixes two ways of counting it.
    """
    if not any(spec.signature for spec in manifest.metric_specs):
        return manifest
    corpora = [manifest.corpus(store, fingerprint) for fingerprint in manifest.corpora]
    new_keys: dict[str, str] = {}

    def current(spec: MetricSpec) -> MetricSpec:
        key = _standard_key(spec.name, spec.model, corpora)
        if not spec.signature or key == spec.key:
            return spec
        new_keys[spec.key] = key
        model = stored_model(spec, store)
        metrics = (STANDARD[spec.name](evaluation_set(each, "test"), model) for each in corpora)
        signature = ", ".join(dict.fromkeys(metric.signature for metric in metrics))
        return replace(spec, key=key, signature=signature)

    def rekeyed(entry: Entry) -> Entry:
        if isinstance(entry.keep, tuple):
            entry = replace(entry, keep=tuple(new_keys.get(key, key) for key in entry.keep))
        if entry.patience and entry.patience.metric in new_keys:
            patience = entry.patience._replace(metric=new_keys[entry.patience.metric])
            entry = replace(entry, patience=patience)
        return entry

    output_metrics = list(map(current, manifest.output_metrics))
    late_metrics = list(map(current, manifest.late_metrics))
    search = manifest.search
    return replace(
        manifest,
        output_metrics=output_metrics,
        late_metrics=late_metrics,
        entries=list(map(rekeyed, manifest.entries)),
        search=search and replace(search, templates=list(map(rekeyed, search.templates))),
    )


def _editions(corpora: Collection[Corpus]) -> list[str]:
    """A metric sees the raw prices and spellings, which a later edition may have corrected."""
    return sorted({corpus.edition for corpus in corpora if corpus.edition})


def misleading_names(metrics: Collection[str]) -> Iterator[str]:
    for reference in filter(is_reference, metrics):
        if standard := STANDARD.get(metric_name(reference)):
            yield (
                f"{reference} has a standard metric's name, so tables call it {standard.heading}. "
                f'Rename it, or ask for "{metric_name(reference)}" instead.'
            )
