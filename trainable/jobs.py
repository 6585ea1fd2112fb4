"""What a worker can be asked to do: train a cohort, retrace or decode a checkpoint, score outputs.

A job travels as JSON. Making one needs no torch, which is imported only when it runs.
"""

from __future__ import annotations

import json
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any, Protocol, get_args

from trainable.corpus.prepared import Corpus
from trainable.corpus.storage import load_corpus
from trainable.evaluation.counting import OutputCounter
from trainable.evaluation.rescoring import MetricSpec, Rescorer
from trainable.settings import Decoding, Device, Keep, Patience, Trial
from trainable.store import Store
from trainable.store.retention import Commit
from trainable.store.schemas import SCORED_SPLITS, accuracy_counts, example_table, scores_of

if TYPE_CHECKING:
    import torch


class Observer(Protocol):
    def epoch(self, trial_id: str, commit: Commit, /) -> None: ...

    def notice(self, message: str, /) -> None: ...


class Unobserved(Observer):
    def epoch(self, trial_id: str, commit: Commit, /) -> None:
        pass

    def notice(self, message: str, /) -> None:
        pass


@dataclass(frozen=True)
class Context:
    """What the jobs of one run on one corpus have in common."""

    results: str
    fingerprint: str
    lexicon: dict[str, Any] | None
    edition: str | None
    output_metrics: list[MetricSpec]
    device: Device
    """With "auto", a GPU if the worker has one that works."""

    @property
    def store(self) -> Store:
        return Store(self.results, vetted=True)

    def corpus(self) -> Corpus:
        return load_corpus(self.store.corpus(self.fingerprint), self.lexicon, self.edition)

    def rescorer(self, corpus: Corpus, observer: Observer) -> Rescorer:
        return Rescorer(self.output_metrics, corpus, self.store, self.device, observer.notice)

    def open_device(self, observer: Observer) -> torch.device:
        from trainable.training.device import working_device

        return working_device(self.device, observer.notice)


@dataclass(frozen=True)
class TrainJob:
    context: Context
    trials: list[Trial]
    epochs: int
    keep: Keep
    cuda_graphs: bool
    most_together: int
    """The trials take turns in groups of this many."""
    shared_epochs: int = 0
    patience: Patience | None = None
    may_go_on: bool = True

    def halved(self) -> TrainJob:
        """The same work in half the memory."""
        return replace(self, most_together=-(-self.most_together // 2))

    def run(self, observer: Observer) -> None:
        from trainable.loop import train
        from trainable.training.device import keep_freed_memory

        keep_freed_memory()
        context = self.context
        device = self.context.open_device(observer)
        for committed in train(
            context.store,
            self.trials,
            self.epochs,
            self.keep,
            device,
            cuda_graphs=self.cuda_graphs and device.type == "cuda",
            output_metrics=context.output_metrics,
            lexicon=context.lexicon,
            edition=context.edition,
            notice=observer.notice,
            most_together=self.most_together,
            shared_epochs=self.shared_epochs,
            patience=self.patience,
            may_go_on=self.may_go_on,
        ):
            observer.epoch(*committed)


@dataclass(frozen=True)
class RetraceJob:
    """Train a trial's stored epochs again, for the weights of these."""

    context: Context
    trial: Trial
    epochs: list[int]
    shared_epochs: int
    companions: list[Trial]
    """Those that may have been in its cohort."""

    def run(self, observer: Observer) -> None:
        from trainable.retracing import retrace
        from trainable.training.device import keep_freed_memory

        keep_freed_memory()
        retrace(
            self.context.store,
            self.trial,
            self.epochs,
            self.context.corpus(),
            self.context.open_device(observer),
            shared_epochs=self.shared_epochs,
            companions=self.companions,
        )


@dataclass(frozen=True)
class DecodeJob:
    """Write a stored checkpoint's outputs again, by another decoding, and score them."""

    context: Context
    trial: Trial
    epoch: int
    decoding: Decoding
    key: str
    """Names the folder of this way of decoding."""

    def run(self, observer: Observer) -> None:
        store = self.context.store
        corpus = self.context.corpus()
        folder = store.trial(self.trial.id)
        decoded = store.decoded(self.trial.id, self.key)
        commit = folder.commits()[self.epoch - 1]
        if decoded.commit_like(commit) is None:
            from trainable.trainers import trainer_for
            from trainable.training.device import one_fast_thread

            with one_fast_thread():
                device = self.context.open_device(observer)
                trainer = trainer_for([self.trial], corpus, device, store)
                trainer.restore(0, folder.checked_file("weights", commit))
                outputs = {name: trainer.decode(0, name, self.decoding) for name in SCORED_SPLITS}
            # Accuracy does not depend on the decoding, and costs several times as much.
            greedy = folder.examples(self.epoch)
            evaluations = {}
            for name in SCORED_SPLITS:
                count = OutputCounter(self.trial, corpus, name)
                evaluations[name] = count(outputs[name], accuracy_counts(greedy, name))
            examples = example_table(self.epoch, evaluations)
            decoded.write({**commit, **scores_of(evaluations)}, examples)
        self.context.rescorer(corpus, observer).update(decoded, [commit])


@dataclass(frozen=True)
class ScoreJob:
    """Give stored epochs the metrics that they lack."""

    context: Context
    epochs: dict[str, int]
    """How many of each trial's, by its id."""

    def run(self, observer: Observer) -> None:
        rescorer = self.context.rescorer(self.context.corpus(), observer)
        for trial_id, epochs in self.epochs.items():
            folder = self.context.store.trial(trial_id)
            rescorer.update(folder, folder.commits()[:epochs])


@dataclass(frozen=True)
class ScoreSelectedJob:
    """Give one trial's selected epochs the metrics that are too costly for every epoch."""

    context: Context
    trial_id: str
    epochs: list[tuple[int, str | None]]
    """Each with the key of the decoding whose outputs are meant, or None for the greedy ones."""

    def run(self, observer: Observer) -> None:
        store = self.context.store
        rescorer = self.context.rescorer(self.context.corpus(), observer)
        trial = store.trial(self.trial_id)
        for epoch, key in self.epochs:
            folder = store.decoded(self.trial_id, key) if key else trial
            rescorer.update(folder, [trial.commits()[epoch - 1]])


Job = TrainJob | RetraceJob | DecodeJob | ScoreJob | ScoreSelectedJob

_JOBS = {kind.__name__: kind for kind in get_args(Job)}
_READERS: dict[str, Callable[[Any], Any]] = {
    "context": lambda stored: Context(
        **stored | {"output_metrics": [MetricSpec(**each) for each in stored["output_metrics"]]}
    ),
    "trial": Trial.from_dict,
    "trials": lambda stored: list(map(Trial.from_dict, stored)),
    "companions": lambda stored: list(map(Trial.from_dict, stored)),
    "keep": lambda stored: stored if isinstance(stored, str) else tuple(stored),
    "patience": lambda stored: stored and Patience(*stored),
    "decoding": lambda stored: Decoding(**stored),
}
"""For the fields that JSON does not give back as they were."""


def write_job(job: Job) -> str:
    def plain(value: object) -> dict[str, Any]:
        return value.as_dict() if isinstance(value, Trial) else vars(value)

    return json.dumps([type(job).__name__, job], default=plain)


def read_job(text: str) -> Job:
    kind, stored = json.loads(text)
    read = {name: _READERS[name](stored[name]) for name in stored.keys() & _READERS}
    job: Job = _JOBS[kind](**stored | read)
    return job
