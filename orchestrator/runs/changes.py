"""What has changed between two revisions of a run, other than the study's own settings."""

from orchestrator.runs.manifest import Manifest
from trainable.usercode import Sources


def change_warnings(previous: Manifest, manifest: Manifest) -> list[str]:
    """A warning for each change that makes the run train again what the user may think it has."""
    changed = []
    code_before = _code_of(previous)
    for name, sources in _code_of(manifest).items():
        if name in code_before and code_before[name] != sources:
            changed.append(f"The code of {name}")
    if previous.corpora.keys() - manifest.corpora.keys():
        changed.append("The data")
    if previous.models.keys() - manifest.models.keys():
        changed.append("The pretrained model")
    if manifest.search and previous.search_key not in (None, manifest.search_key):
        changed.append("The search")
    return [
        f"{what} has changed since {manifest.name} last ran, so the run now has other trials. "
        "The earlier ones stay in the store."
        for what in changed
    ]


def _code_of(manifest: Manifest) -> dict[str, Sources]:
    code = {}
    for entry in manifest.entries:
        code.update(entry.trial.code)
    return code
