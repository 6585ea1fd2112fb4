"""A report as HTML that needs no other file and no network: a page, or a part of a notebook."""

from base64 import b64encode
from collections import defaultdict
from collections.abc import Sequence
from typing import Any

from orchestrator.render.layout import Section
from orchestrator.render.pages import render_page
from orchestrator.report.texts import fact_errors, texts_of
from orchestrator.selection.rows import Chooser
from orchestrator.selection.systems import featured_rows

FIGURE_GROUPS = {
    "curves": (
        "Learning curves",
        "Each seed of the configuration chosen for that metric. Dots are the selected epochs.",
    ),
    "strength": (
        "Strength",
        "The mean and standard deviation of the seeds' best epochs. BASE is tuned alike.",
    ),
    "trade-off": (
        "Errors and silence",
        "Every epoch of every trial; large dots are selected. Left of the dotted line is silence.",
    ),
    "penalties": ("Stop penalties", "Means over seeds. Each point is labelled with its penalty."),
    "confusions": ("Confusions", "Summed over seeds and references."),
}


def report_page(chooser: Chooser, sections: Sequence[Section]) -> str:
    # Imported here, since a notebook's tables have no use for matplotlib.
    from orchestrator.report.figures import panels, picture

    run, figures = chooser.run, defaultdict(list)
    for panel in panels(chooser):
        svg = picture(panel, "svg", simulated=run.manifest.simulated)
        figures[panel.group].append((panel.title, b64encode(svg).decode()))
    return render_page(
        "report.html",
        manifest=run.manifest,
        summary=run.status.summary(),
        caveats=_caveats(sections),
        sections=sections,
        figures=[
            (key, *about, figures[key]) for key, about in FIGURE_GROUPS.items() if figures[key]
        ],
        browser=_browser_data(chooser),
    )


def report_fragment(sections: Sequence[Section]) -> str:
    """The tables alone. It shares a document with others, so it has no script and no id."""
    return render_page("notebook.html", caveats=_caveats(sections), sections=sections)


def _caveats(sections: Sequence[Section]) -> list[str]:
    return list(dict.fromkeys(caveat for section in sections for caveat in section.table.caveats))


def _browser_data(chooser: Chooser) -> dict[str, Any] | None:
    """The first row's test set, with every featured row that shares it and its first seed."""
    run, rows = chooser.run, featured_rows(chooser)
    if not rows:
        return None
    seed = min(rows[0].checkpoints)
    rows = [row for row in rows if seed in row.shared_seeds(rows[0])]
    texts = texts_of(run, rows[0].checkpoints[seed])
    outputs = zip(*(run.outputs(row.checkpoints[seed]) for row in rows), strict=True)
    examples = [
        {
            "id": texts.ids[index],
            "charts": texts.charts(index),
            "references": texts.marked_references(index),
            "outputs": [texts.marked(index, output) for output in own],
            "errors": [fact_errors(texts.findings(index, output)) for output in own],
        }
        for index, own in enumerate(outputs)
    ]
    systems = [f"{row.label} (silent)" if row.silent else row.label for row in rows]
    return {"seed": seed, "systems": systems, "examples": examples, "has_facts": texts.has_records}
