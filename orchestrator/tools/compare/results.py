"""A comparison, as a table for people and as rows for programs."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

from orchestrator.comparison.significance import CONFIDENCE, SIGNIFICANCE
from orchestrator.render import text
from orchestrator.render.layout import Block, Cell, Section, Table
from orchestrator.rows.names import decimals, heading, p_text, score_text, signature_notes, unit_of
from orchestrator.runs.trials import SILENCE
from orchestrator.tools.compare.outcomes import Counts, Group, Outcome
from orchestrator.tools.compare.systems import Entrant
from orchestrator.tools.score.panel import Panel
from trainable.errors import counted


@dataclass(frozen=True, repr=False)
class Comparison:
    """`rows`, `groups` and `signatures` are as in the JSON. `print` writes its table."""

    entrants: list[Entrant]
    metrics: list[str]
    by: str | None
    judged: list[Group]
    """All the inputs, and then each group."""
    notes: list[str]
    asides: list[str]
    """How the files were read."""
    warnings: list[str]
    panel: Panel
    counts: Sequence[Counts]

    @property
    def rows(self) -> list[dict[str, Any]]:
        return self._rows(self.judged[0])

    @property
    def groups(self) -> dict[str, list[dict[str, Any]]]:
        return {str(group.value): self._rows(group) for group in self.judged[1:]}

    @property
    def signatures(self) -> dict[str, str]:
        return self.panel.signatures

    def __str__(self) -> str:
        return text.render(self.section().table)

    def __repr__(self) -> str:
        return f"<Comparison of {len(self.entrants)} systems on {', '.join(self.metrics)}>"

    def facts(self) -> dict[str, Any]:
        notes = [*self.notes, *self.asides]
        facts = {"signatures": self.signatures, "warnings": self.warnings, "notes": notes}
        return facts | {"groups": self.groups} if self.by else facts

    def section(self) -> Section:
        baseline = self.entrants[0].name
        blocks = list(self._blocks())
        cells = [cell for block in blocks for line in block.lines for cell in line]
        notes = []
        if any(cell.star for cell in cells):
            notes.append(f"* Differs from {baseline}, with Holm p < {SIGNIFICANCE}.")
        if any(cell.silent for cell in cells):
            notes.append(f"! Silence: recall is under {SILENCE:.0%} of {baseline}'s.")
        inputs = counted(len(self.judged[0].inputs), "input")
        bold_means = f"Better than {baseline}. Only a * says that this is not luck."
        table = Table(
            f"Scores on {inputs}{unit_of(self.metrics)}",
            ["System", *map(heading, self.metrics)],
            1,
            blocks,
            self.warnings,
            [*notes, *self.notes, *self.asides, *signature_notes(self.signatures)],
            bold_means if any(cell.bold for cell in cells) else "",
            asides=self.asides,
            emphasis="Bold",
        )
        return Section("compare", table, self.rows, list(self._flat_rows()))

    def _blocks(self) -> Iterator[Block]:
        for group in self.judged:
            title = ""
            if group.value is not None:
                value = group.value or "(none)"
                name = value if self.by == "seen" else f"{self.by} = {value}"
                untested = "" if group.is_tested else ", too few to test"
                title = f"{name}: {counted(len(group.inputs), 'input')}{untested}"
            yield Block(title, self._lines(group, _score), may_start_page=True)
            if not group.is_tested:
                continue
            against = f"Difference from {self.entrants[0].name}, with its {CONFIDENCE:.0%} interval"
            yield Block(against, self._lines(group, _difference)[1:])
            yield Block(
                "Holm p", self._lines(group, lambda _, each: Cell(p_text(each.verdict.p_holm)))[1:]
            )

    def _lines(self, group: Group, cell: Callable[[str, Outcome], Cell]) -> list[list[Cell]]:
        return [
            [Cell(entrant.name), *(cell(metric, own[metric]) for metric in self.metrics)]
            for entrant, own in zip(self.entrants, group.outcomes, strict=True)
        ]

    def _rows(self, group: Group) -> list[dict[str, Any]]:
        rows = []
        for entrant, own in zip(self.entrants, group.outcomes, strict=True):
            row: dict[str, Any] = {"system": entrant.name, "seeds": len(entrant.seeds)}
            for metric in self.metrics:
                for key, value in own[metric].as_dict().items():
                    row.setdefault("scores" if key == "score" else key, {})[metric] = value
            rows.append(row | {"silent": any(each.is_silent for each in own.values())})
        return rows

    def _flat_rows(self) -> Iterator[dict[str, Any]]:
        for group in self.judged:
            part = {"group": "all" if group.value is None else f"{self.by}={group.value}"}
            for entrant, own in zip(self.entrants, group.outcomes, strict=True):
                for metric in self.metrics:
                    yield {
                        **(part if self.by else {}),
                        "system": entrant.name,
                        "metric": metric,
                        **own[metric].as_dict(),
                        "silent": own[metric].is_silent,
                        "seeds": len(entrant.seeds),
                        "inputs": len(group.inputs),
                        "signature": self.signatures.get(metric),
                    }


def _score(metric: str, outcome: Outcome) -> Cell:
    return Cell(
        score_text(metric, outcome.score),
        "" if outcome.spread is None else f"{outcome.spread:.{decimals(metric) - 1}f}",
        bold=outcome.verdict.is_judged and outcome.verdict.is_ahead,
        star=outcome.verdict.is_significant,
        silent=outcome.is_silent,
    )


def _difference(metric: str, outcome: Outcome) -> Cell:
    if outcome.verdict.difference is None:
        return Cell("-")
    mean, low, _, _ = outcome.verdict.difference
    # The interval is symmetric, and this is half as wide to print.
    digits = decimals(metric)
    return Cell(f"{mean:+z.{digits}f}", f"{mean - low:.{digits}f}")
