"""A study's pretrained models: found and checked, fitted to its corpora, and only then stored."""

import hashlib
import json
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from orchestrator.models.checks import naming, require_extra, require_fitting_weights
from orchestrator.models.finding import find_model, keep_in
from orchestrator.models.sizes import size_in
from orchestrator.study.checks.lengths import cut_references
from orchestrator.study.checks.pretrained import TokenisedCorpus, cut_texts, tokenise_corpus
from orchestrator.study.defaults import fine_tuning_rate, input_limits, output_limit
from orchestrator.study.prompting import require_room_for_shots
from orchestrator.study.schema import AUTO, Values, section
from trainable.corpus.conversations import CONVERSATIONS
from trainable.corpus.prepared import Corpus
from trainable.errors import InputError
from trainable.loss_costs import PROMPT
from trainable.metrics.standard.base import Pretrained
from trainable.settings import FineTuning, Lora, Template, Trial
from trainable.store import Store

FITTED_KEYS = ("train.learning_rate", "eval.max_tokens", "model.max_input_tokens")
"""The keys whose defaults follow from the model's files and the corpus."""


class FittedSettings(NamedTuple):
    """The settings of a trial that follow from its model and its corpus together."""

    tuning: FineTuning
    learning_rate: float
    max_tokens: int

    def applied_to(self, trial: Trial) -> Trial:
        return replace(
            trial,
            pretrained=self.tuning,
            train=replace(trial.train, learning_rate=self.learning_rate),
            eval=replace(trial.eval, max_tokens=self.max_tokens),
        )


class PretrainedModels:
    def __init__(self, store: Store | None, folders: Sequence[Path]) -> None:
        """Without a store the models are only looked at, and neither tried out nor kept."""
        self.warnings: list[str] = []
        self._store = store
        self._folders = folders
        self._found: dict[str, Pretrained] = {}
        self._has_chat_template: dict[str, bool] = {}
        self._text_checksums: dict[str, str] = {}
        self._tokenised: dict[object, TokenisedCorpus] = {}
        self._fitted: dict[object, FittedSettings] = {}

    @property
    def names(self) -> dict[str, str]:
        """The models' names, by fingerprint."""
        return {model.fingerprint: model.name for model in self._found.values()}

    @property
    def commits(self) -> dict[str, str]:
        """The commits of the models that came from the Hub, by fingerprint."""
        return {model.fingerprint: model.commit for model in self._found.values() if model.commit}

    def find(self, given: str) -> Pretrained:
        """The model of this name or folder. Raises InputError if it cannot be trained."""
        if given in self._found:
            return self._found[given]
        require_extra()
        from trainable.pretrained.probes import require_fit

        model = find_model(given, self._folders)
        if model.layer:
            raise InputError(
                f"model.pretrained: only a metric reads one layer. Remove @{model.layer}. "
                "For a revision of that name, give its commit's hash."
            )
        with naming(model.name):
            require_fitting_weights(model.folder)
            # A model that is in the store has passed this slow check before.
            if self._store and not self._store.models.has(model.fingerprint):
                require_fit(model.folder)
        self._found[given] = model
        return model

    def has_chat_template(self, model: Pretrained) -> bool:
        from trainable.model_folder import tokenizer_of

        if model.fingerprint not in self._has_chat_template:
            template = tokenizer_of(model.folder).chat_template
            self._has_chat_template[model.fingerprint] = bool(template)
        return self._has_chat_template[model.fingerprint]

    def keep(self) -> None:
        """Copies every model that was found into the store."""
        assert self._store is not None
        for model in self._found.values():
            keep_in(self._store, model)

    def fine_tuning(self, trial: Trial, values: Values, corpus: Corpus) -> Trial:
        """The trial with its pretrained model, and with the defaults that follow from that."""
        model = self.find(values["model.pretrained"])
        if corpus.fingerprint not in self._text_checksums:
            self._text_checksums[corpus.fingerprint] = _texts_checksum(corpus)
        tuning = FineTuning(
            model=model.fingerprint,
            texts=self._text_checksums[corpus.fingerprint],
            lora=_lora(values),
            template=_template(values, corpus),
            shots=values["model.shots"] if trial.loss == PROMPT else None,
            chat=True if values["model.chat"] == AUTO and self.has_chat_template(model) else None,
        )
        asked = [values[key] for key in FITTED_KEYS]
        key = (tuning, trial.corpus, trial.model, *asked)
        if key not in self._fitted:
            draft = replace(trial, pretrained=tuning)
            with naming(model.name):
                self._fitted[key] = self._fit(model, draft, values, corpus)
        trial = self._fitted[key].applied_to(trial)
        if trial.shots:
            lengths = self._tokenised_corpus(model, trial, corpus).inputs
            with naming(model.name):
                require_room_for_shots(model.folder, trial, corpus, lengths)
        return trial

    def _tokenised_corpus(self, model: Pretrained, trial: Trial, corpus: Corpus) -> TokenisedCorpus:
        tuning = trial.pretrained
        assert tuning is not None
        key = (tuning.model, tuning.template, tuning.chat, trial.corpus, trial.model)
        if key not in self._tokenised:
            self._tokenised[key] = tokenise_corpus(model.folder, trial, corpus)
        return self._tokenised[key]

    def _fit(
        self, model: Pretrained, draft: Trial, values: Values, corpus: Corpus
    ) -> FittedSettings:
        """Settles the values that are "auto", and notes what the limits then cut."""
        from trainable.pretrained.revisions import revision_of
        from trainable.pretrained.subwords import Subwords

        tuning = draft.pretrained
        assert tuning is not None
        learning_rate = _learning_rate(values["train.learning_rate"], model, tuning.lora)
        tokenised = self._tokenised_corpus(model, draft, corpus)

        max_tokens = values["eval.max_tokens"]
        if max_tokens == AUTO:
            max_tokens = output_limit(tokenised.references.longest)
        asked = values["model.max_input_tokens"]
        limits = input_limits(
            None if asked == AUTO else asked,
            longest_input=max(tokenised.inputs),
            longest_text=tokenised.references.longest + 1,  # With the token that ends it.
            positions=tokenised.positions,
            has_encoder=tokenised.has_encoder,
        )
        fitted = FittedSettings(replace(tuning, **limits._asdict()), learning_rate, max_tokens)

        trial = fitted.applied_to(draft)
        subwords = Subwords(model.folder, trial, corpus.format)
        warnings = [
            *tokenised.warnings,
            *cut_texts(tokenised, subwords, is_asked=subwords.longest_input == asked),
            *cut_references(tokenised.references, max_tokens, subwords.longest_text),
        ]
        self.warnings += [f"{model.name}: {warning}" for warning in warnings]
        revision = revision_of(model.folder, trial, corpus)
        return fitted._replace(tuning=replace(fitted.tuning, revision=revision))


def _template(values: Values, corpus: Corpus) -> Template:
    template = section("model.template.", Template, values)
    if corpus.kind == CONVERSATIONS and values["model.template.prompt"] == AUTO:
        return replace(template, prompt="{input}")
    return template


def _lora(values: Values) -> Lora:
    lora = section("model.lora.", Lora, values)
    if not lora.rank:
        return Lora()  # Its other settings do nothing, and so must not change an id.
    return replace(lora, alpha=lora.alpha or 2.0 * lora.rank)


def _learning_rate(asked: float | str, model: Pretrained, lora: Lora) -> float:
    from trainable.model_folder import config_of

    # Counted in any case, since that refuses an adapter on layers that the model lacks.
    parameters = size_in(model.folder, lora).parameters
    if asked != AUTO:
        return float(asked)
    model_type = config_of(model.folder).model_type
    return fine_tuning_rate(model_type, parameters, has_adapter=bool(lora.rank))


def _texts_checksum(corpus: Corpus) -> str:
    """A hash of the texts as written and of the raw prices, which the fingerprint leaves out."""
    digest = hashlib.sha256()
    for split in corpus.splits.values():
        digest.update(json.dumps(split.written).encode() + split.prices.tobytes())
    return digest.hexdigest()[:16]
