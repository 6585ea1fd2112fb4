"""Tables 4 and 5: how often each writer was ranked above each other one."""

import filecmp
from collections.abc import Callable, Mapping, Sequence
from dataclasses import asdict, dataclass
from itertools import combinations, product
from pathlib import Path

from orchestrator.comparison.significance import SIGNIFICANCE, holm, sign_test
from orchestrator.render import formats
from orchestrator.render.layout import Block, Cell, Section, Table
from orchestrator.rows.names import p_text
from orchestrator.tools.humaneval.items import CRITERIA, REFERENCE, SETS, Key
from orchestrator.tools.humaneval.ranks import Judgment, Ranks, read_ranks
from trainable.errors import InputError, unknown


@dataclass
class WinCounts:
    """How one writer fared against another, on one set and criterion. It is a row of the JSON."""

    criterion: str
    set: str
    first: str
    second: str
    wins: int = 0
    losses: int = 0
    ties: int = 0
    skipped: int = 0
    p_value: float = 1.0
    p_holm: float = 1.0

    @property
    def is_tested(self) -> bool:
        """A comparison that nobody ranked is no test, and makes no other stricter."""
        return self.wins + self.losses + self.ties > 0


def tally_humaneval(
    sheets: Sequence[Path | str] | Path | str,
    key: Path | str,
    format: str = "text",
    *,
    encoding: str | None = None,
    notice: Callable[[str], None] = lambda _: None,
) -> str:
    """The win counts, from one sheet for each judge, in any format of a report but HTML.

    `notice` is told of a sheet that is not UTF-8, and of two that may be one judge's.
    """
    if format not in formats.FORMATS:
        raise InputError(unknown("format", format, formats.FORMATS))
    paths = [Path(sheets)] if isinstance(sheets, str | Path) else list(map(Path, sheets))
    if not paths or len({path.resolve() for path in paths}) < len(paths):
        raise InputError("Give one sheet for each judge, and each only once.")
    answer_key = Key.load(Path(key))
    judgments = {path: read_ranks(path, answer_key.answers, encoding, notice) for path in paths}
    _require_distinct_judges(judgments, notice)

    counts = _count_all(answer_key, [judgment.ranks for judgment in judgments.values()])
    table = _table(answer_key, counts, judges=len(paths))
    section = Section("humaneval", table, [asdict(each) for each in counts])
    facts = {"name": answer_key.run, "simulated": answer_key.simulated, "judges": len(paths)}
    return formats.render([section], format, facts)


def _require_distinct_judges(
    judgments: Mapping[Path, Judgment], notice: Callable[[str], None]
) -> None:
    """A judge whose file is given twice would have two votes."""
    for (path, one), (other_path, other) in combinations(judgments.items(), 2):
        both = f"{path} and {other_path}"
        if names := one.judges & other.judges:
            raise InputError(
                f'{both} are both by the judge "{min(names)}". Give only the later one, or load '
                "both into the page and save them as one."
            )
        if one.ranks == other.ranks and not (one.judges and other.judges):
            if filecmp.cmp(path, other_path, shallow=False):
                raise InputError(
                    f"{both} are copies of one file. Give only one. If two judges did rank "
                    'alike, add a column "judge" with their names.'
                )
            notice(f"{both} have the very same ranks. They are counted as two judges.")


def _count_all(key: Key, judges: Sequence[Ranks]) -> list[WinCounts]:
    pairs = [(key.system, key.base), (REFERENCE, key.system), (REFERENCE, key.base)]
    counts = []
    for criterion, subset, (first, second) in product(CRITERIA, SETS, pairs):
        counts.append(_count(key, judges, criterion, subset, first, second))
    tested = [each for each in counts if each.is_tested]
    for each, p_holm in zip(tested, holm([each.p_value for each in tested]), strict=True):
        each.p_holm = p_holm
    return counts


def _count(
    key: Key, judges: Sequence[Ranks], criterion: str, subset: str, first: str, second: str
) -> WinCounts:
    counts = WinCounts(criterion, subset, first, second)
    for item, answer in key.answers.items():
        if subset not in answer.sets:
            continue
        rankings = [ranks[item, criterion] for ranks in judges if (item, criterion) in ranks]
        ours = answer.writers.index(first)
        theirs = answer.writers.index(second)
        # Judges of one item are not independent evidence, so they vote.
        votes_for = sum(ranking[ours] < ranking[theirs] for ranking in rankings)
        votes_against = sum(ranking[ours] > ranking[theirs] for ranking in rankings)
        if not rankings:
            counts.skipped += 1
        elif votes_for > votes_against:
            counts.wins += 1
        elif votes_for < votes_against:
            counts.losses += 1
        else:
            counts.ties += 1
    counts.p_value = sign_test(counts.wins, counts.losses)
    return counts


def _table(key: Key, counts: Sequence[WinCounts], judges: int) -> Table:
    lines: dict[str, list[list[Cell]]] = {}
    for each in counts:
        title = f"{each.criterion.capitalize()}, {each.set}"
        lines.setdefault(title, []).append(_line(each))
    tests = sum(each.is_tested for each in counts)
    notes = [
        f"* Holm p < {SIGNIFICANCE} by an exact two-sided sign test, which leaves out ties. "
        f"The correction is for the {tests} comparisons that have ranks."
    ]
    if judges > 1:
        notes.append(
            f"Each item counts once, by the vote of those of the {judges} judges who ranked "
            "it. An even vote is a tie."
        )
    return Table(
        title=f"{key.run}: human evaluation",
        columns=["Comparison", "Wins-losses", "Ties", "Skipped", "p", "Holm p"],
        labels=1,
        blocks=[Block(title, own) for title, own in lines.items()],
        caveats=["The data is simulated."] if key.simulated else [],
        notes=notes,
    )


def _line(counts: WinCounts) -> list[Cell]:
    return [
        Cell(f"{counts.first} vs. {counts.second}"),
        Cell(f"{counts.wins}-{counts.losses}", star=counts.p_holm < SIGNIFICANCE),
        Cell(str(counts.ties)),
        Cell(str(counts.skipped)),
        Cell(p_text(counts.p_value)),
        Cell(p_text(counts.p_holm)),
    ]
