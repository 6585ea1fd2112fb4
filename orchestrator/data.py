"""Working with a corpus outside a study: describing, simulating and fetching one."""

from pathlib import Path
from typing import Any

from orchestrator.catalog import find_rule_table
from orchestrator.report.tables.corpus import split_counts
from orchestrator.schema import checked
from trainable.corpus import alignment
from trainable.corpus.simulator import Simulation
from trainable.corpus.sources import SIMULATED, DataSettings, read_corpus
from trainable.errors import InputError
from trainable.files import read_json_lines


def corpus_stats(source: Path | str = SIMULATED, rules: str | Path | None = None) -> dict[str, Any]:
    """The paper's Table 2 for a corpus. The rule table defaults to the one made for its kind."""
    given = None if rules is None else find_rule_table(str(rules))
    corpus = read_corpus(DataSettings(str(source)))
    terms = (given or find_rule_table("truce" if corpus.kind == "truce" else "nikkei")).rules
    return {
        "kind": corpus.kind,
        "simulated": corpus.kind == SIMULATED,
        "fingerprint": corpus.fingerprint,
        "training_words": len(corpus.frequent_words(1)),
        "splits": split_counts(corpus, terms),
    }


def simulate_corpus(folder: Path | str, *, scale: float = 1.0, seed: int = 0) -> None:
    """Write the simulated corpus in the authors' format. It never replaces a real one."""
    scale, seed = checked("data.scale", scale, "--scale"), checked("data.seed", seed, "--seed")
    for path in (Path(folder) / name for name in alignment.FILES.values()):
        first = next(read_json_lines(path), None) if path.is_file() else None
        if first and not alignment.is_simulated(first[1]):
            raise InputError(
                f"{path}: this is not simulated data. Choose another folder with --out."
            )
    Simulation(scale, seed).write(Path(folder))
