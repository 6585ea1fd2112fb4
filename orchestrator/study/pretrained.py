"""A study's pretrained models: found and checked, fitted to its corpora, and only then stored."""

import hashlib
import json
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

from orchestrator.models.checks import naming, require_extra, require_fitting_weights
from orchestrator.models.finding import find_model, keep_in
from orchestrator.models.sizes import size_in
from orchestrator.study.checks.lengths import cut_references
from orchestrator.study.checks.pretrained import KEY, Tokenised, cut_texts, tokenise_corpus
from orchestrator.study.defaults import fine_tuning_rate, input_limits, output_limit
from orchestrator.study.schema import AUTO, section
from trainable.corpus.prepared import Corpus
from trainable.errors import InputError
from trainable.metrics.standard.base import Pretrained
from trainable.settings import FineTuning, Lora, Template, Trial
from trainable.store import Store

FITTED_KEYS = ("train.learning_rate", "eval.max_tokens", "model.max_input_tokens")


class Fitted(NamedTuple):
    """What a trial has of its model, once the model has been tried on its corpus."""

    tuning: FineTuning
    learning_rate: float
    max_tokens: int


class PretrainedModels:
    def __init__(self, store: Store, folders: Sequence[Path]) -> None:
        self._store = store
        self._folders = folders
        self._found: dict[str, Pretrained] = {}
        self._texts: dict[str, str] = {}
        self._tokenised: dict[object, Tokenised] = {}
        self._fitted: dict[object, Fitted] = {}
        self.warnings: dict[str, None] = {}

    @property
    def names(self) -> dict[str, str]:
        """The models' names, by fingerprint."""
        return {model.fingerprint: model.name for model in self._found.values()}

    def find(self, given: str) -> Pretrained:
        """Raises InputError if the model cannot be trained."""
        if given not in self._found:
            require_extra()
            from trainable.pretrained.probes import require_fit

            model = find_model(given, self._folders)
            if model.layer:
                raise InputError(f"{KEY}: only a metric reads one layer. Remove @{model.layer}.")
            with naming(model.name):
                require_fitting_weights(model.folder)
                if not self._store.model(model.fingerprint).is_dir():
                    require_fit(model.folder)
            self._found[given] = model
        return self._found[given]

    def keep(self) -> None:
        """Copies every model that was found into the store."""
        for model in self._found.values():
            keep_in(self._store, model)

    def fine_tuning(self, trial: Trial, values: dict[str, Any], corpus: Corpus) -> Trial:
        """The trial with its pretrained model, and with the defaults that follow from that."""
        model = self.find(values[KEY])
        if corpus.fingerprint not in self._texts:
            self._texts[corpus.fingerprint] = _texts_checksum(corpus)
        lora: Lora = section("model.lora.", Lora, values)
        tuning = FineTuning(
            model.fingerprint,
            self._texts[corpus.fingerprint],
            replace(lora, alpha=lora.alpha or 2.0 * lora.rank) if lora.rank else Lora(),
            section("model.template.", Template, values),
        )
        key = (tuning, trial.corpus, trial.model, *(values[each] for each in FITTED_KEYS))
        if key not in self._fitted:
            with naming(model.name):
                self._fitted[key] = self._fit(
                    model, replace(trial, pretrained=tuning), values, corpus
                )
        return _with_fitted(trial, self._fitted[key])

    def _fit(
        self, model: Pretrained, draft: Trial, values: dict[str, Any], corpus: Corpus
    ) -> Fitted:
        from trainable.model_folder import config_of
        from trainable.pretrained.revisions import revision_of
        from trainable.pretrained.subwords import Subwords

        tuning = draft.pretrained
        assert tuning is not None
        parameters = size_in(model.folder, tuning.lora).parameters
        key = (tuning.model, tuning.template, draft.corpus, draft.model)
        if key not in self._tokenised:
            self._tokenised[key] = tokenise_corpus(model.folder, draft, corpus)
        tokenised = self._tokenised[key]

        learning_rate = values["train.learning_rate"]
        if learning_rate == AUTO:
            model_type = config_of(model.folder).model_type
            learning_rate = fine_tuning_rate(
                model_type, parameters, has_adapter=bool(tuning.lora.rank)
            )
        max_tokens = values["eval.max_tokens"]
        if max_tokens == AUTO:
            max_tokens = output_limit(tokenised.references.longest)
        asked = values["model.max_input_tokens"]
        limits = input_limits(
            None if asked == AUTO else asked,
            max(tokenised.inputs),
            tokenised.references.longest + 1,  # With the end.
            tokenised.positions,
            has_encoder=tokenised.has_encoder,
        )
        fitted = Fitted(replace(tuning, **limits._asdict()), learning_rate, max_tokens)

        trial = _with_fitted(draft, fitted)
        subwords = Subwords(model.folder, trial, corpus.format)
        warnings = [
            *tokenised.warnings,
            *cut_texts(tokenised, subwords, is_asked=subwords.longest_input == asked),
            *cut_references(tokenised.references, max_tokens, subwords.longest_text),
        ]
        self.warnings |= dict.fromkeys(f"{model.name}: {warning}" for warning in warnings)
        revision = revision_of(model.folder, trial, corpus)
        return fitted._replace(tuning=replace(fitted.tuning, revision=revision))


def _with_fitted(trial: Trial, fitted: Fitted) -> Trial:
    return replace(
        trial,
        pretrained=fitted.tuning,
        train=replace(trial.train, learning_rate=fitted.learning_rate),
        eval=replace(trial.eval, max_tokens=fitted.max_tokens),
    )


def _texts_checksum(corpus: Corpus) -> str:
    digest = hashlib.sha256()
    for split in corpus.splits.values():
        digest.update(json.dumps(split.written).encode() + split.prices.tobytes())
    return digest.hexdigest()[:16]
