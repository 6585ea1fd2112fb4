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
from trainable.store.retention import Commit, kept_by_every_release


class Want(NamedTuple):
    """What one revision of one run asks of a trial."""

    epochs: int
    keep: Keep
    metric_keys: tuple[str, ...]
    patience: Patience | None = None
    shared_epochs: int = 0

    def commits(self, folder: TrialFolder, stored: Sequence[Commit]) -> Sequence[Commit]:
        own = stored[: self.epochs]
        return own[: patience_ended_at(folder, self.patience, own, self.shared_epochs)]


def wants_by_trial(manifests: Iterable[Manifest]) -> dict[str, set[Want]]:
    wants = defaultdict(set)
    for manifest in manifests:
        keys = tuple(spec.key for spec in manifest.output_metrics)
        for entry in (*manifest.entries, *trunks_of(manifest.entries)):
            want = Want(entry.epochs, entry.keep, keys, entry.patience, entry.shared_epochs)
            wants[entry.id].add(want)
    return dict(wants)


def needed_weights(folder: TrialFolder, commits: Sequence[Commit], want: Want) -> set[int]:
    """The epochs that it can select: all of them, if one of its metrics has not scored them all."""
    own = want.commits(folder, commits)
    is_scored = all(
        len(folder.metric_file(key).scores(own)) == len(own) for key in want.metric_keys
    )
    if want.keep == "all" or not is_scored:
        return {commit["epoch"] for commit in own}
    return (selectable_epochs(folder, own, want.keep) | {len(own)}) - {0}


def promised_weights(folder: TrialFolder, commits: Sequence[Commit], wants: set[Want]) -> set[int]:
    """Those that retention kept and a run needs. A later run may need some that it never kept."""
    keeps_few = is_lean(folder) or any(isinstance(want.keep, tuple) for want in wants)
    promised = set() if keeps_few else {len(commits)}
    if not keeps_few and any(want.epochs >= len(commits) for want in wants):
        promised |= kept_by_every_release(own_commits(folder, commits))
    if (kept := kept_when_finished(folder)) is not None:
        needs = (needed_weights(folder, commits, want) for want in wants)
        return promised | (kept & set().union(*needs))
    # One of these runs trained it, so it was to keep whatever they all need.
    needs = (_surely_needed(folder, commits, want) for want in wants)
    return promised | (set.intersection(*needs) if wants else set())


def _surely_needed(folder: TrialFolder, commits: Sequence[Commit], want: Want) -> set[int]:
    wanted = want.commits(folder, commits)
    own = own_commits(folder, wanted)
    if want.keep == "all":
        return {commit["epoch"] for commit in own}
    if isinstance(want.keep, tuple):
        # Not every release kept the front of precision against recall.
        keep = tuple(metric for metric in want.keep if metric != "precision")
        return selectable_epochs(folder, wanted, keep) & kept_by_every_release(own)
    metrics = map(folder.metric_file, want.metric_keys)
    best = (each.best_epoch(own) for each in metrics if len(each.scores(own)) == len(own))
    return kept_by_every_release(own) | {epoch for epoch in best if epoch is not None}
