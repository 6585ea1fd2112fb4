"""Tables 4 and 5: how often each writer was ranked above each other one."""

import filecmp
from collections.abc import Callable, Mapping, Sequence
from itertools import combinations
from pathlib import Path
from typing import Any

from orchestrator.comparison.significance import SIGNIFICANCE, holm, sign_test
from orchestrator.render import formats
from orchestrator.render.layout import Block, Cell, Section, Table
from orchestrator.rows.names import p_text
from orchestrator.tools.humaneval.items import CRITERIA, REFERENCE, SETS, Key
from orchestrator.tools.humaneval.sheet import Judgment, Ranks, read_ranks
from trainable.errors import InputError, unknown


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
    answers = Key.load(Path(key))
    judgments = {path: read_ranks(path, answers.answers, encoding, notice) for path in paths}
    _check_apart(judgments, notice)
    judges = [judgment.ranks for judgment in judgments.values()]
    pairs = [(answers.system, answers.base), (REFERENCE, answers.system), (REFERENCE, answers.base)]
    data_rows = [
        _count(answers, judges, criterion, subset, pair)
        for criterion in CRITERIA
        for subset in SETS
        for pair in pairs
    ]
    corrected = holm([row["p_value"] for row in data_rows])
    for row, p_holm in zip(data_rows, corrected, strict=True):
        row["p_holm"] = p_holm
    notes = [
        f"* Holm p < {SIGNIFICANCE} by an exact two-sided sign test, which leaves out ties. "
        f"The correction is for all {len(data_rows)} comparisons."
    ]
    if len(judges) > 1:
        notes.append(
            f"Each item counts once, by the vote of those of the {len(judges)} judges who ranked "
            "it. An even vote is a tie."
        )
    blocks = [
        Block(f"{criterion.capitalize()}, {subset}", list(map(_line, rows)))
        for criterion in CRITERIA
        for subset in SETS
        if (rows := [r for r in data_rows if (r["criterion"], r["set"]) == (criterion, subset)])
    ]
    columns = ["Comparison", "Wins-losses", "Ties", "Skipped", "p", "Holm p"]
    caveats = ["The data is simulated."] if answers.simulated else []
    table = Table(f"{answers.run}: human evaluation", columns, 1, blocks, caveats, notes)
    facts = {"name": answers.run, "simulated": answers.simulated, "judges": len(judges)}
    return formats.render([Section("humaneval", table, data_rows)], format, facts)


def _check_apart(judgments: Mapping[Path, Judgment], notice: Callable[[str], None]) -> None:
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


def _count(
    key: Key, judges: Sequence[Ranks], criterion: str, subset: str, pair: tuple[str, str]
) -> dict[str, Any]:
    counts = dict.fromkeys(("wins", "losses", "ties", "skipped"), 0)
    for item, answer in key.answers.items():
        if subset not in answer.sets:
            continue
        first, second = map(answer.writers.index, pair)
        given = [ranks[item, criterion] for ranks in judges if (item, criterion) in ranks]
        # Judges of one item are not independent evidence, so they vote.
        lead = sum((each[first] < each[second]) - (each[first] > each[second]) for each in given)
        outcome = "wins" if lead > 0 else "losses" if lead < 0 else "ties" if given else "skipped"
        counts[outcome] += 1
    about = {"criterion": criterion, "set": subset, "first": pair[0], "second": pair[1]}
    return about | counts | {"p_value": sign_test(counts["wins"], counts["losses"])}


def _line(data_row: dict[str, Any]) -> list[Cell]:
    return [
        Cell("{first} vs. {second}".format_map(data_row)),
        Cell("{wins}-{losses}".format_map(data_row), star=data_row["p_holm"] < SIGNIFICANCE),
        *(Cell(str(data_row[key])) for key in ("ties", "skipped")),
        Cell(p_text(data_row["p_value"])),
        Cell(p_text(data_row["p_holm"])),
    ]
