"""Giving BASE as much patience as the losses that it is compared with."""

from dataclasses import replace

from orchestrator.runs.manifest import Manifest


def with_equal_patience(manifest: Manifest) -> Manifest:
    """Patience starts after the shared epochs, so BASE shares as many as any rival does.

    That changes none of BASE's scores, since shared epochs are trained with its loss.
    """
    every = (*manifest.entries, *manifest.templates)
    most = max((entry.unselectable for entry in every), default=0)
    entries = []
    for entry in manifest.entries:
        if entry.trial.loss == "base" and entry.patience:
            entry = replace(
                entry, shared_epochs=max(entry.shared_epochs, min(most, entry.epochs - 1))
            )
        entries.append(entry)
    return replace(manifest, entries=entries)
