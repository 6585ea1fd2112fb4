"""One run's stored results, as the tables read them. Each file is read once, and only if needed."""

from functools import cache
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from orchestrator.report.texts import Texts
from orchestrator.status import TrialStatus, run_status
from trainable.corpus.prepared import Corpus, Indices
from trainable.metrics import Tokens
from trainable.retention import Record
from trainable.store import Store


class Checkpoint(NamedTuple):
    trial: TrialStatus
    record: Record


class Run:
    def __init__(self, name: str | None, results: Path | str) -> None:
        self.status, self.store = run_status(name, results=results), Store(results, vetted=True)
        self.manifest = self.status.manifest
        self.corpus = cache(lambda fingerprint: Corpus.load(self.store.corpus(fingerprint)))
        self._test_examples = cache(self._read_test_examples)
        self._texts: dict[object, Texts] = {}

    @property
    def bleu_signature(self) -> str:
        corpora = self.manifest.corpora.values()
        return ", ".join(dict.fromkeys(corpus.bleu_signature for corpus in corpora))

    @property
    def caveats(self) -> list[str]:
        """What a reader must know before quoting any number of it."""
        caveats = []
        if not self.status.complete:
            caveats.append(f"PARTIAL: {self.status.summary()}. The choices may still change.")
        if self.manifest.simulated:
            caveats.append("The data is simulated: these are not results on real market comments.")
        for state in ("diverged", "failed"):
            if labels := [t.entry.label for t in self.status.trials if t.state == state]:
                more = f"; and {len(labels) - 3} more" if len(labels) > 3 else ""
                caveats.append(f"{state.capitalize()}: {'; '.join(labels[:3])}{more}.")
        caveats += [f"{trial.damage}." for trial in self.status.trials if trial.damage]
        return caveats

    @property
    def facts(self) -> dict[str, Any]:
        return {
            "name": self.manifest.name,
            "complete": self.status.complete,
            "simulated": self.manifest.simulated,
            "bleu_signature": self.bleu_signature,
            "warnings": self.caveats,
        }

    def counts(self, checkpoint: Checkpoint, name: str) -> Indices:
        """One stored count, for each test input."""
        return np.array(self._column(checkpoint, name))

    def outputs(self, checkpoint: Checkpoint) -> list[Tokens]:
        return list(map(tuple, self._column(checkpoint, "output")))

    def texts(self, checkpoint: Checkpoint) -> Texts:
        trial = checkpoint.trial.entry.trial
        key = (trial.corpus, *trial.eval_rules.items())
        if key not in self._texts:
            corpus = self.corpus(trial.corpus)
            self._texts[key] = Texts(corpus, trial.eval_rules, self.manifest.glosses)
        return self._texts[key]

    def _column(self, checkpoint: Checkpoint, name: str) -> list[Any]:
        examples = self._test_examples(checkpoint.trial.entry.id, checkpoint.record["epoch"])
        values: list[Any] = examples[name].to_pylist()
        return values

    def _read_test_examples(self, trial_id: str, epoch: int) -> pa.Table:
        examples = self.store.trial(trial_id).examples(epoch)
        # Test follows validation, and slicing spares a report the import of Arrow's kernels.
        return examples.slice(examples["split"].to_pylist().index("test"))
