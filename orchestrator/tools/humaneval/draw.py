"""Drawing WHOLE and CRUCIAL from a run's test outputs, blinded and shuffled."""

from collections.abc import Mapping
from pathlib import Path
from random import Random
from typing import NamedTuple

from orchestrator.outputs import new_folder
from orchestrator.render.pages import render_page
from orchestrator.report.texts import Duel, duel_of
from orchestrator.rows.chooser import Chooser
from orchestrator.rows.run import Run
from orchestrator.rows.systems import System, cautions
from orchestrator.tools.humaneval.items import (
    CRITERIA,
    LETTERS,
    REFERENCE,
    SETS,
    Answer,
    Item,
    Key,
    instructions,
)
from orchestrator.tools.humaneval.sheet import write_sheet
from trainable.errors import InputError
from trainable.files import content_hash


class Drawn(NamedTuple):
    sizes: dict[str, int]
    """Of WHOLE and CRUCIAL."""
    warnings: list[str]


def export_humaneval(
    name: str | None = None,
    *,
    out: Path | str,
    loss: str | None = None,
    target: str | None = None,
    where: Mapping[str, object] | None = None,
    whole: int = 100,
    crucial: int = 40,
    draw: int = 0,
    results: Path | str = "results",
) -> Drawn:
    """Write `out`/judge, to hand out, and `out`/key.json, to keep.

    A set is smaller than asked if the test split has no more such inputs. `draw` is the seed.
    """
    if min(whole, crucial) < 0 or not whole + crucial:
        raise InputError(
            "--whole and --crucial: give 0 or more items each, and at least one in all."
        )
    run = Run.load(name, results)
    random = Random(draw)
    duel = duel_of(System(loss, target, where), Chooser(run))
    opposed, one_sided = (random.sample(pool, len(pool)) for pool in duel.disagreements())
    anywhere = random.sample(range(len(duel.outputs)), min(whole, len(duel.outputs)))
    sets = dict(zip(SETS, (set(anywhere), set((opposed + one_sided)[:crucial])), strict=True))
    if not any(sets.values()):
        raise InputError("The two never chose different terms. Give --whole some items.")
    checkpoints = {
        row.label: f"trial {trial.entry.id}, epoch {commit['epoch']}"
        for row in (duel.system, duel.base)
        for trial, commit in [row.checkpoints[duel.seed]]
    }
    # Part of each item's name, so that a sheet cannot be tallied with another export's key.
    export = content_hash([checkpoints, whole, crucial, draw])[:5]
    drawn = sorted(set().union(*sets.values()))
    random.shuffle(drawn)
    items = []
    answers = {}
    for number, index in enumerate(drawn, start=1):
        item, writers = _blinded(f"q{export}-{number:03d}", duel, index, random)
        items.append(item)
        within = [label for label in SETS if index in sets[label]]
        answers[item.id] = Answer(duel.texts.ids[index], within, writers)

    labels = (duel.system.label, duel.base.label)
    key = Key(run.manifest.name, run.manifest.simulated, *labels, checkpoints, answers)
    data = {"items": [item._asdict() for item in items], "letters": LETTERS, "criteria": CRITERIA}
    with new_folder(Path(out)) as folder:
        key.save(folder / "key.json")
        (folder / "judge").mkdir()
        guide = instructions(items, to_skip='choose "I cannot judge"')
        page = render_page("judging.html", instructions=guide, data=data)
        (folder / "judge" / "page.html").write_text(page, encoding="utf-8")
        write_sheet(items, folder / "judge" / "sheet.xlsx")
    return Drawn({label: len(chosen) for label, chosen in sets.items()}, cautions(run, duel.system))


def _blinded(name: str, duel: Duel, index: int, random: Random) -> tuple[Item, list[str]]:
    theirs, ours = duel.outputs[index]
    reference = random.choice(duel.texts.references[index])
    tokens = {REFERENCE: reference, duel.base.label: theirs, duel.system.label: ours}
    writers = random.sample(list(tokens), len(tokens))
    sentences = [duel.texts.plain(index, tokens[writer]) for writer in writers]
    # A control is no fact, and a reference that was never asked for it would stand out.
    return Item(name, duel.texts.charts(index, with_controls=False), sentences), writers
