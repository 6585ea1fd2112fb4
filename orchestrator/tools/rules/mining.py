"""Mining a rule table from the words that BASE confuses on validation.

It reads BASE's validation outputs, and the validation and training references. Test never comes
in here, and nor does the run's own rule table, but to be counted against the result.
"""

from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import chain
from pathlib import Path

from orchestrator.rows.run import Run
from orchestrator.runs.trials import TrialStatus
from orchestrator.tools.rules.proposal import ConfusedPair, Proposal
from orchestrator.tools.rules.swaps import Sides, SwapCounts, framed
from orchestrator.tools.rules.toml_files import refuse_to_replace, write_text
from trainable.errors import InputError
from trainable.files import refuse_url
from trainable.metrics.text import Tokens

MIN_INPUTS = 3
"""A swap that BASE makes for fewer inputs is not looked at."""

References = Sequence[tuple[Tokens, ...]]


def mine_rules(
    name: str | None = None,
    *,
    out: Path | str | None = None,
    replace: bool = False,
    results: Path | str = "results",
) -> Proposal:
    """Propose rules from every stored epoch of the run's BASE trials, and write them to `out`."""
    if out is not None:
        refuse_url(out)
        _check_out(Path(out), replace)
    run = Run.load(name, results)
    trials = _base_trials(run)
    first = trials[0].entry.trial
    corpus = run.corpus(first.corpus)
    valid = corpus.references("valid")

    # The best epoch alone makes too few mistakes to show which words can be mistaken.
    outputs: list[Counter[Tokens]] = [Counter() for _ in valid]
    for trial in trials:
        for commit in trial.commits:
            examples = run.store.trial(trial.entry.id).examples(commit["epoch"])
            # Validation comes first.
            written = examples["output"].slice(0, len(valid)).to_pylist()
            for counts, output in zip(outputs, written, strict=True):
                counts[tuple(output)] += 1

    warnings = ["The data is simulated."] if run.manifest.simulated else []
    if unfinished := sum(trial.epochs_left > 0 for trial in trials):
        warnings.append(f"PARTIAL: {unfinished} of {len(trials)} BASE trials are unfinished.")
    proposal = Proposal(
        run=run.manifest.name,
        checkpoints=sum(len(trial.commits) for trial in trials),
        inputs=len(valid),
        candidates=find_candidates(corpus.references("train"), valid, outputs),
        given=first.eval_rules,
        warnings=warnings,
    )
    if out is not None:
        write_text(Path(out), proposal.text)
    return proposal


def find_candidates(
    train: References, valid: References, outputs: Sequence[Counter[Tokens]]
) -> list[ConfusedPair]:
    """Every pair that the outputs confuse, the commonest first. outputs: by validation input."""
    base = SwapCounts(
        Sides(index, Counter(group), outputs[index]) for index, group in enumerate(valid)
    )
    people = SwapCounts(_among_references([*train, *valid]))
    # A rule on a word that training lacks, such as <unk>, would teach nothing.
    known = set(chain.from_iterable(chain(*train))) - {""}
    pairs = {tuple(sorted(pair)) for pair in base.swapped if known.issuperset(pair)}

    candidates = []
    for a, b in pairs:
        if base.inputs_swapping(a, b) < MIN_INPUTS:
            continue
        if len(base.swapped[b, a]) > len(base.swapped[a, b]):
            a, b = b, a
        index = min(base.swapped[a, b])
        candidates.append(
            ConfusedPair(
                words=(a, b),
                confusions=(len(base.swapped[a, b]), len(base.swapped[b, a])),
                base=base.agreement(a, b),
                reference_swaps=people.inputs_swapping(a, b),
                references=people.agreement(a, b),
                example=next(_examples(valid[index], outputs[index], a, b)),
            )
        )
    return sorted(candidates, key=lambda each: (-sum(each.confusions), each.words))


def _among_references(inputs: References) -> Iterator[Sides]:
    """Each reference against the later ones of its input."""
    for index, group in enumerate(inputs):
        for later, sentence in enumerate(group[:-1], start=1):
            yield Sides(index, {sentence: 1}, Counter(group[later:]))


def _examples(
    references: tuple[Tokens, ...], outputs: Counter[Tokens], word: str, mistake: str
) -> Iterator[tuple[Tokens, Tokens]]:
    """Each reference that has the word, with an output that has the mistake in its place."""
    for output, _ in outputs.most_common():
        places = {(frame, word) for frame, filler in framed(output) if filler == mistake}
        for reference in references:
            if not places.isdisjoint(framed(reference)):
                yield reference, output


def _base_trials(run: Run) -> list[TrialStatus]:
    name = run.manifest.name
    trials = {
        trial.entry.id: trial
        for trial in run.status.trials
        if trial.entry.trial.loss == "base" and not trial.entry.trial.train.shuffle_inputs
    }
    if not trials:
        raise InputError(
            f'{name}: no BASE trial that reads its own inputs. Add a grid with loss = ["base"], '
            "or name another run."
        )
    if len({trial.entry.trial.corpus for trial in trials.values()}) > 1:
        raise InputError(
            f"{name}: its BASE trials are on several corpora. Run the study on one of them, "
            "which retrains nothing, and mine that run."
        )
    if not any(trial.commits for trial in trials.values()):
        raise InputError(f"{name}: BASE has no epoch yet. Train it with `d2tctl study resume`.")
    return list(trials.values())


def _check_out(out: Path, replace: bool) -> None:
    if out.suffix.lower() == ".json":
        raise InputError(f"{out}: the table is TOML, but would be read as JSON. End it in .toml.")
    if not replace:
        refuse_to_replace(out, "Choose another --out, or add --replace.")
