"""What has changed between two revisions of a run, other than the study's own settings."""

from collections.abc import Iterator

from orchestrator.runs.manifest import Manifest


def change_warnings(previous: Manifest, manifest: Manifest) -> Iterator[str]:
    """Warnings of what makes a run train again what the user may think it has."""
    before, now = (
        {name: sources for entry in each.entries for name, sources in entry.trial.code.items()}
        for each in (previous, manifest)
    )
    changed = [f"The code of {name}" for name in now if before.get(name, now[name]) != now[name]]
    if previous.corpora.keys() - manifest.corpora.keys():
        changed.append("The data")
    if previous.models.keys() - manifest.models.keys():
        changed.append("The pretrained model")
    if manifest.search and previous.search_key not in (None, manifest.search_key):
        changed.append("The search")
    for what in changed:
        yield (
            f"{what} has changed since {manifest.name} last ran, so the run now has other trials. "
            "The earlier ones stay in the store."
        )
