"""Checking everything in a store against its checksums."""

from dataclasses import dataclass, field
from pathlib import Path

from orchestrator.runs import Runs
from trainable.corpus.prepared import Corpus
from trainable.errors import InputError
from trainable.settings import Trial
from trainable.store import Store


@dataclass
class Verification:
    trials: int = 0
    epochs: int = 0
    damaged_trials: int = 0
    problems: list[str] = field(default_factory=list)
    repaired: list[str] = field(default_factory=list)
    """Problems that were put right, but for the training that the next run will do."""


def verify_store(*, repair: bool = False, results: Path | str = "results") -> Verification:
    """With `repair`, damaged epochs are set aside, so that a resumed run trains them again."""
    store, found = Store.existing(results), Verification()
    runs, trials = Runs(store), dict[str, Trial]()
    try:
        runs.order()
    except InputError as error:
        found.problems.append(str(error))
    for path in runs.every_revision():
        try:
            trials |= {entry.id: entry.trial for entry in runs.read(path).entries}
        except InputError as error:
            found.problems.append(str(error))
    for fingerprint in sorted({*store.corpus_fingerprints(), *(t.corpus for t in trials.values())}):
        try:
            Corpus.verify(store.corpus(fingerprint))
        except InputError as error:
            found.problems.append(str(error))

    for trial_id in store.trial_ids():
        folder = store.trial(trial_id)
        found.trials += 1
        found.epochs += len(folder.records())
        if not (problems := [f"{damage}." for damage in folder.damage()]):
            continue
        found.damaged_trials += 1
        if repair and trial_id in trials:
            with store.leases() as lease:
                if lease(trial_id):
                    store.claim(trial_id, trials[trial_id])
                    found.repaired += problems
                    continue
        found.problems += problems
    return found
