"""What in a run's corpora undermines its scores, however well it was trained."""

from orchestrator.corpora.leakage import leakage_warnings
from orchestrator.runs.manifest import Manifest
from trainable.corpus.prepared import Corpus

SERIOUSLY_CUT = 0.05
"""The share of the test inputs."""


def flaws_of(manifest: Manifest, corpus: Corpus) -> list[str]:
    """They are found when a table is made, so that the runs of earlier releases show them too."""
    flaws = [*leakage_warnings(corpus), *_cut_outputs(manifest, corpus)]
    if not corpus.has_test_references:
        flaws.append("The test split has no references, so the metrics that need them are empty.")
    if len(manifest.corpora) == 1:
        return flaws
    return [f"{manifest.corpus_name(corpus.fingerprint)}: {flaw}" for flaw in flaws]


def _cut_outputs(manifest: Manifest, corpus: Corpus) -> list[str]:
    trials = [entry.trial for entry in manifest.entries if entry.trial.corpus == corpus.fingerprint]
    if not trials or not corpus.has_test_references:
        return []
    limit = min(trial.eval.max_tokens for trial in trials)
    inputs = corpus.references("test")
    too_long = sum(min(map(len, references)) > limit for references in inputs)
    if too_long < SERIOUSLY_CUT * len(inputs):
        return []
    return [
        f"Outputs are cut at {limit:,} tokens, yet {too_long:,} of {len(inputs):,} test inputs "
        "have only longer references, which lowers their scores. Raise eval.max_tokens."
    ]
