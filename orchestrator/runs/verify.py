"""Checking everything in a store against its checksums, and that nothing promised is missing."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path

from orchestrator.models.finding import fingerprint_of
from orchestrator.runs.manifest import Manifest
from orchestrator.runs.needs import Want, promised_weights, wants_by_trial
from orchestrator.runs.registry import Runs
from trainable.corpus.storage import verified_corpus
from trainable.errors import InputError
from trainable.store import Damage, Store, TrialFolder
from trainable.store.damage import ask_to_redo, find_damage, find_derived_damage
from trainable.store.keeping import is_lean


@dataclass
class Verification:
    trials: int = 0
    epochs: int = 0
    damaged_trials: int = 0
    """Those with a problem that a repair would take up."""
    waiting_trials: int = 0
    """Those that an earlier repair has left for the next run to train again."""
    problems: list[str] = field(default_factory=list)
    repaired: list[str] = field(default_factory=list)
    """Problems that were put right, but for the training that the next run will do."""
    notes: list[str] = field(default_factory=list)
    """What is missing, but costs no result."""

    @contextmanager
    def noting(self) -> Iterator[None]:
        """What cannot be read is a problem, and the rest is still checked."""
        try:
            yield
        except InputError as error:
            if str(error) not in self.problems:
                self.problems.append(str(error))


def verify_store(*, repair: bool = False, results: Path | str = "results") -> Verification:
    """With `repair`, a resumed run trains the damaged epochs again. Until then nothing moves."""
    store = Store.existing(results)
    found = Verification()
    manifests = _check_runs(Runs(store), found)
    corpora: set[tuple[str, str | None]] = {(name, None) for name in store.corpus_fingerprints()}
    corpora |= {(name, note.edition) for each in manifests for name, note in each.corpora.items()}
    for fingerprint, edition in sorted(corpora, key=str):
        with found.noting():
            verified_corpus(store.corpus(fingerprint), edition)
    for name in store.model_fingerprints():
        with found.noting():
            if fingerprint_of(store.model(name)) != name:
                remedy = "Delete the folder, and `d2tctl study run` copies the model again."
                found.problems.append(f"{store.model(name)}: damaged. {remedy}")
    wants = wants_by_trial(manifests)
    for trial_id in store.trial_ids():
        found.trials += 1
        with found.noting():
            _check_trial(store, trial_id, wants.get(trial_id, set()), found, repair=repair)
    return found


def _check_runs(runs: Runs, found: Verification) -> list[Manifest]:
    manifests = []
    with found.noting():
        runs.order()
    for path in runs.every_revision():
        with found.noting():
            manifests.append(runs.read(path))
    with found.noting():
        named = {problem.partition(".json: ")[0] for problem in found.problems}
        found.problems += [x for x in runs.losses() if x.partition(".json: ")[0] not in named]
    return manifests


def _check_trial(
    store: Store, trial_id: str, wants: set[Want], found: Verification, *, repair: bool
) -> None:
    folder = store.trial(trial_id)
    found.epochs += len(folder.commits())
    redo = folder.redo_from()
    found.waiting_trials += redo is not None
    spoiled = [*find_damage(folder), *_missing_tensors(folder, wants)]
    spoiled = [damage for damage in spoiled if redo is None or damage.epoch < redo]
    # Without Adam's state a trial retraces its epochs when it goes on, and keeps their results.
    states = [damage for damage in spoiled if damage.is_of_state]
    spoiled = [damage for damage in spoiled if not damage.is_of_state]
    derived = find_derived_damage(folder) + [damage for damage in states if damage.path.exists()]
    found.notes += [
        f"{damage.path} is missing. No result needs it, but further training redoes some epochs."
        for damage in states
        if not damage.path.exists()
    ]
    if not (problems := [f"{damage}." for damage in (*spoiled, *derived)]):
        return
    found.damaged_trials += 1
    if repair and wants:
        with store.leases() as lease:
            if lease(trial_id):
                if spoiled:
                    ask_to_redo(folder, min(damage.epoch for damage in spoiled))
                for damage in derived:
                    damage.path.unlink(missing_ok=True)
                found.repaired += problems
                return
    found.problems += problems


def _missing_tensors(folder: TrialFolder, wants: set[Want]) -> list[Damage]:
    if not (commits := folder.commits()):
        return []
    promised = [("weights", epoch) for epoch in sorted(promised_weights(folder, commits, wants))]
    if not is_lean(folder):
        promised.append(("state", len(commits)))
    files = {folder.tensor_file(*each): each[1] for each in promised}
    missing = [Damage(p, "it is missing", epoch) for p, epoch in files.items() if not p.exists()]
    # A worker may have gone on, and pruned them rightly.
    return missing if len(folder.commits()) == len(commits) else []
