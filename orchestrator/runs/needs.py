"""Which of a trial's checkpoints the runs of a store need, and which must therefore be there."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from orchestrator.runs.manifest import Manifest, trunks_of
from trainable.settings import Keep, Patience
from trainable.store import TrialFolder
from trainable.store.keeping import (
    is_lean,
    kept_when_finished,
    own_commits,
    patience_ended_at,
    selectable_epochs,
)
from trainable.store.metric_file import MetricFile
from trainable.store.retention import Commit, kept_by_every_release


class Want(NamedTuple):
    """What one revision of one run asks of a trial."""

    epochs: int
    keep: Keep
    metric_keys: tuple[str, ...]
    """The keys of the further metrics that every epoch is scored on."""
    patience: Patience | None = None
    shared_epochs: int = 0

    def commits(self, folder: TrialFolder, stored: Sequence[Commit]) -> Sequence[Commit]:
        """The stored commits that this run looks at: up to its epochs, or its patience's end."""
        wanted = stored[: self.epochs]
        ended = patience_ended_at(folder, self.patience, wanted, self.shared_epochs)
        return wanted if ended is None else wanted[:ended]


def wants_by_trial(manifests: Iterable[Manifest]) -> dict[str, set[Want]]:
    wants = defaultdict(set)
    for manifest in manifests:
        keys = tuple(spec.key for spec in manifest.output_metrics)
        for entry in (*manifest.entries, *trunks_of(manifest.entries)):
            want = Want(entry.epochs, entry.keep, keys, entry.patience, entry.shared_epochs)
            wants[entry.id].add(want)
    return dict(wants)


def needed_weights(folder: TrialFolder, commits: Sequence[Commit], wants: set[Want]) -> set[int]:
    """The epochs that any of these runs can select, or go on from."""
    needed: set[int] = set()
    for want in wants:
        wanted = want.commits(folder, commits)
        is_scored = all(_has_scored(folder.metric_file(key), wanted) for key in want.metric_keys)
        if want.keep == "all" or not is_scored:  # Any epoch could be best on the missing scores.
            needed |= {commit["epoch"] for commit in wanted}
        elif wanted:
            needed |= selectable_epochs(folder, wanted, want.keep) | {len(wanted)}
    return needed


def promised_weights(folder: TrialFolder, commits: Sequence[Commit], wants: set[Want]) -> set[int]:
    """The epochs whose weights must be there. A later run may need some that were never kept."""
    promised = set()
    keeps_few = is_lean(folder) or any(isinstance(want.keep, tuple) for want in wants)
    if not keeps_few:
        promised.add(len(commits))
        if any(want.epochs >= len(commits) for want in wants):
            promised |= kept_by_every_release(own_commits(folder, commits))

    kept = kept_when_finished(folder)
    if kept is not None:
        promised |= kept & needed_weights(folder, commits, wants)
    elif wants:
        # One of these runs trained it, so it was to keep whatever they all need.
        promised |= set.intersection(*(_surely_kept(folder, commits, want) for want in wants))
    return promised


def _surely_kept(folder: TrialFolder, commits: Sequence[Commit], want: Want) -> set[int]:
    """The epochs whose weights any release would have kept, had this run trained the trial."""
    wanted = want.commits(folder, commits)
    own = own_commits(folder, wanted)
    if want.keep == "all":
        return {commit["epoch"] for commit in own}
    kept = kept_by_every_release(own)
    if isinstance(want.keep, tuple):
        # Not every release kept the front of precision against recall.
        keep = tuple(metric for metric in want.keep if metric != "precision")
        return kept & selectable_epochs(folder, wanted, keep)
    for file in map(folder.metric_file, want.metric_keys):
        if _has_scored(file, own) and (best := file.best_epoch(own)):
            kept.add(best)
    return kept


def _has_scored(file: MetricFile, commits: Sequence[Commit]) -> bool:
    return len(file.scores(commits)) == len(commits)
