"""Any systems in one table: their scores, and tests of their differences from the first."""

from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from pathlib import Path

import numpy as np

from orchestrator.comparison.verdicts import NOT_TESTED
from orchestrator.render import formats
from orchestrator.study.declaration import metric_name
from orchestrator.tools.compare.outcomes import Group, judge_groups, score_group
from orchestrator.tools.compare.results import Comparison
from orchestrator.tools.compare.systems import (
    Entrant,
    Files,
    RunRow,
    find_systems,
    require_same_inputs,
    why_untested,
)
from orchestrator.tools.score import read_outputs
from orchestrator.tools.score.against_corpus import read_gold
from orchestrator.tools.score.groups import groups_by
from orchestrator.tools.score.panel import TERM_METRICS, Panel, checked_metrics, terms_for
from orchestrator.tools.score.texts import PairedTexts
from trainable.errors import InputError, counted, unknown
from trainable.metrics.resampling import RESAMPLES, Values
from trainable.metrics.terms import Terms
from trainable.store.retention import WON_BY_SILENCE

FORMATS = (*formats.FORMATS, "html")


def compare_systems(
    systems: Sequence[str | Path],
    *,
    data: Path | str | None = None,
    metrics: Iterable[str] | str = (),
    by: str | None = None,
    rules: str | Path | None = None,
    split: str | None = None,
    controls: Collection[str] = (),
    column: str | None = None,
    encoding: str | None = None,
    language: str | None = None,
    bleu: str | None = None,
    nli_model: str | None = None,
    bertscore_model: str | None = None,
    results: Path | str = "results",
    notice: Callable[[str], None] = lambda _: None,
) -> Comparison:
    """Each system is a file, "NAME=FILE,FILE" for several seeds, or a run's row as "RUN@LOSS".

    The first is the baseline. `data` defaults to a run's own corpus. The rest is as for
    `score_file`, but that `metrics` replace the default ones.
    """
    models = {"nli_model": nli_model, "bertscore_model": bertscore_model}
    asked = checked_metrics(metrics, models)
    sources = find_systems(systems, results)
    rows = [each for each in sources if isinstance(each, RunRow)]
    if rows and split not in (None, "test"):
        raise InputError(f"--split {split}: a run's rows are compared on test. Omit it.")
    gold = read_gold(data, controls, encoding, language)
    if gold is None and rows:
        gold = rows[0].gold

    def entrant(source: Files | RunRow) -> Entrant:
        if isinstance(source, RunRow):
            return source.entrant(gold or source.gold)
        return source.entrant(lambda at: read_outputs(at, gold, split, controls, column, encoding))

    entrants = list(map(entrant, sources))
    require_same_inputs(entrants)
    every = [texts for each in entrants for texts in each.seeds]
    if rows and rules is None:
        terms = rows[0].terms
        on_terms = f"The term metrics use the rules of {rows[0].longer_name}."
    else:
        terms, on_terms = terms_for(rules, every)
    asked = asked or _usual_metrics(every[0], terms)
    if not (has_terms := not set(asked).isdisjoint(TERM_METRICS)) and rules:
        raise InputError("--rules: none of --metrics uses them. Add error_rate, or omit --rules.")
    parts = groups_by(by, every[0], entrants[0].name) if by else {}
    # Silence is told by recall.
    helpers = ["recall"] if not set(asked).isdisjoint(WON_BY_SILENCE) else []
    panel = Panel(every[0], dict.fromkeys([*asked, *helpers]), terms, models, notice, bleu)

    shown = list(map(metric_name, asked))
    counts = _counts(panel, entrants)
    whole = Group(None, list(range(len(every[0].inputs))))
    groups = [Group(value, inputs) for value, inputs in parts.items()]
    for group in (whole, *groups):
        score_group(group, panel, shown, entrants, counts)
    tests = f"Holm's correction is for {counted(judge_groups([whole]), 'test')}"
    if groups:
        tests += f", and among the groups for {judge_groups(groups):,}"
    notes = [f"Paired bootstrap over seeds and inputs ({RESAMPLES:,} resamples). {tests}."]
    notes += [*_on_seeds(entrants), *([on_terms] if has_terms else [])]
    warnings = [*(each for own in entrants for each in own.warnings), *panel.doubts]
    for each in entrants[1:]:
        if reason := why_untested(each, entrants[0]):
            warnings.append(f"{each.name}: {NOT_TESTED}, as {reason}.")
    return Comparison(
        entrants,
        shown,
        by,
        [whole, *groups],
        list(filter(None, notes)),
        list(_notes(entrants)),
        list(dict.fromkeys(warnings)),
        panel,
        counts,
    )


def render_comparison(comparison: Comparison, format: str = "text") -> str:
    if format not in FORMATS:
        raise InputError(unknown("format", format, FORMATS))
    if format == "html":
        from orchestrator.tools.compare.page import comparison_page

        return comparison_page(comparison)
    return formats.render([comparison.section()], format, comparison.facts())


def _usual_metrics(texts: PairedTexts, terms: Terms | None) -> list[str]:
    if texts.gold and texts.gold.matcher:
        return ["bleu", "chrf", "fact_errors"]
    return ["bleu", "chrf", "recall", "error_rate"] if terms else ["bleu", "chrf"]


def _counts(panel: Panel, entrants: Sequence[Entrant]) -> list[dict[str, list[Values]]]:
    """All outputs go to a metric together, so that it starts once and batches them all."""
    outputs = [output for each in entrants for texts in each.seeds for output in texts.outputs]
    counts: list[dict[str, list[Values]]] = [{} for _ in entrants]
    for name in panel.names:
        files = iter(
            np.hsplit(panel.statistics(name, outputs), sum(len(e.seeds) for e in entrants))
        )
        for own, entrant in zip(counts, entrants, strict=True):
            own[name] = [next(files) for _ in entrant.seeds]
    return counts


def _on_seeds(entrants: Sequence[Entrant]) -> Iterator[str]:
    single = [each.name for each in entrants if len(each.seeds) == 1]
    if len(single) < len(entrants):
        yield "Several seeds give a mean ± standard deviation."
    if any(len(each.seeds) == 2 for each in entrants):
        yield "Two seeds say little of the luck of training, so their intervals are very wide."
    if single:
        which = "each system" if len(single) == len(entrants) else ", ".join(single)
        yield f"With one seed of {which}, the intervals ignore the luck of its training."


def _notes(entrants: Sequence[Entrant]) -> Iterator[str]:
    """Each once, with the systems that it concerns unless those are all."""
    concerned = defaultdict(list)
    for entrant in entrants:
        for note in entrant.notes:
            concerned[note].append(entrant.name)
    for note, names in concerned.items():
        yield note if len(names) == len(entrants) else f"{', '.join(names)}: {note}"
