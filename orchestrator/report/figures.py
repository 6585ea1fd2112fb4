"""A run's figures. Each is one panel, so that it fits a paper's column and a narrow window."""

import io
import warnings
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from functools import cache, partial
from pathlib import Path
from statistics import fmean, stdev
from typing import Any, NamedTuple

import matplotlib
import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.font_manager import findfont, fontManager, get_font
from matplotlib.ticker import MaxNLocator

from orchestrator.outputs import writing_output
from orchestrator.report.tables.errors import Confusions, count_confusions
from orchestrator.report.tables.penalties import penalty_curves, traded_metric
from orchestrator.runs.manifest import show
from orchestrator.runs.status import SILENCE, is_silent
from orchestrator.selection.names import heading, in_prose, unit_of
from orchestrator.selection.rows import Chooser, Row
from orchestrator.selection.systems import featured_rows, featured_target
from trainable.errors import printable

INCHES = (4.2, 3.2)
# Okabe and Ito's colours, which the colour-blind can tell apart.
COLOURS = {"base": "#444444", "unlike": "#0072B2", "sent": "#E69F00", "token": "#009E73"}
DASHES = ("-", "--", ":", "-.")
JAPANESE_FONTS = ("Noto Sans CJK JP", "Noto Sans JP", "Hiragino Sans", "IPAexGothic", "Yu Gothic")
MAX_TERMS = 16
"""A confusion matrix shows the terms that are confused most."""

Pen = Callable[[Row], dict[str, Any]]


class Panel(NamedTuple):
    group: str
    name: str
    title: str
    draw: Callable[[Axes], None]


def panels(chooser: Chooser) -> Iterator[Panel]:
    for panel in _panels(chooser):
        is_complete = chooser.run.status.complete
        yield panel if is_complete else panel._replace(title=f"PARTIAL: {panel.title}")


def _panels(chooser: Chooser) -> Iterator[Panel]:
    manifest, decoded = chooser.run.manifest, featured_rows(chooser)
    curves = penalty_curves(chooser) if len(manifest.stop_penalties) > 1 else []
    # Every epoch has greedy scores, and only those compare with each other.
    chooser = Chooser(chooser.run, greedy=True) if manifest.decodings else chooser
    featured = featured_rows(chooser)
    pen = _pen([*chooser.bases, *chooser.block(featured_target(chooser))])
    for target in manifest.selection.targets:
        bases = [chooser.retuned(base, target) for base in chooser.bases]
        if rows := [row for row in (*bases, *chooser.block(target)) if row.checkpoints]:
            title = f"{heading(target)} by epoch"
            yield Panel("curves", f"curves-{target}", title, partial(_curves, rows, target, pen))
        if not all(row.is_base for row in rows):
            draw = partial(_by_strength, chooser, rows, target, pen)
            yield Panel("strength", f"strength-{target}", f"{heading(target)} by strength", draw)
    if featured:
        title = "Error rate against recall"
        yield Panel("trade-off", "error-recall", title, partial(_trade_off, featured, pen))
    if curves:
        metric = traded_metric(chooser)
        draw = partial(_by_penalty, curves, metric, pen)
        yield Panel("penalties", "stop-penalty", f"BLEU against {in_prose(metric)}", draw)
    counts = [count_confusions(chooser.run, row) for row in decoded]
    for number, (row, own) in enumerate(zip(decoded, counts, strict=True), start=1):
        if any(counts):
            draw = partial(_confusions, own, counts, manifest.glosses)
            name = f"confusions-{number}-{(row.axes['loss'] or 'all').rpartition(':')[2]}"
            title = f"Test errors of {row.label}" + (", which is silent" if row.silent else "")
            yield Panel("confusions", name, title, draw)


def picture(panel: Panel, format: str, *, simulated: bool) -> bytes:
    style: Any = {
        "font.family": ["DejaVu Sans", *_japanese_fonts()],
        "font.size": 9,
        "axes.spines.top": False,
        "axes.spines.right": False,
        "text.parse_math": False,
        "text.usetex": False,
        "svg.hashsalt": "d2tctl",
    }
    with matplotlib.rc_context(style), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing")
        figure, content = Figure(INCHES, layout="constrained"), io.BytesIO()
        axes = figure.subplots()
        title = f"{panel.title} (simulated data)" if simulated else panel.title
        axes.set_title(printable(title), fontsize=9)
        panel.draw(axes)
        undated = {"svg": {"Date": None}, "pdf": {"CreationDate": None}}.get(format)
        figure.savefig(content, format=format, dpi=200, metadata=undated)
    return content.getvalue()


def write_figures(chooser: Chooser, folder: Path) -> list[Path]:
    paths = []
    for panel in panels(chooser):
        for format in ("pdf", "png"):
            paths.append(folder / f"{panel.name}.{format}")
            with writing_output(paths[-1]) as draft:
                draft.write_bytes(picture(panel, format, simulated=chooser.run.manifest.simulated))
    return paths


def _pen(rows: Sequence[Row]) -> Pen:
    """A colour for each loss, and dashes to tell its rows apart, the same in every figure."""

    def style(row: Row) -> dict[str, Any]:
        alike = [other.label for other in rows if other.axes["loss"] == row.axes["loss"]]
        dashes = DASHES[[*alike, row.label].index(row.label) % len(DASHES)]
        return {"color": COLOURS.get(row.axes["loss"], "#CC79A7"), "linestyle": dashes}

    return style


def _legend(row: Row) -> str:
    return printable(f"{row.label} (silent)" if _is_silent_on_valid(row) else row.label)


def _is_silent_on_valid(row: Row) -> bool:
    """These figures show validation alone, so that looking at them tunes nothing on test."""
    base_recall = row.reference.mean("valid", "recall") if row.reference else None
    return is_silent(row.mean("valid", "recall"), base_recall)


def _curves(rows: Sequence[Row], target: str, pen: Pen, axes: Axes) -> None:
    column = f"valid_{target}"
    for row in rows:
        for number, (trial, chosen) in enumerate(row.checkpoints.values()):
            curve = np.array([commit[column] for commit in trial.commits], dtype=float)
            label = None if number else _legend(row)
            axes.plot(1 + np.arange(len(curve)), curve, lw=0.9, alpha=0.7, label=label, **pen(row))
            axes.plot(chosen["epoch"], chosen[column], "o", color=pen(row)["color"], mec="white")
    axes.xaxis.set_major_locator(MaxNLocator(integer=True))
    _finish(axes, "Epoch", f"Validation {in_prose(target)}{unit_of([target])}")


def _by_strength(chooser: Chooser, rows: Sequence[Row], target: str, pen: Pen, axes: Axes) -> None:
    manifest = chooser.run.manifest
    strengths = sorted({entry.axes["strength"] for entry in manifest.entries} - {None})
    # A grid's strengths span decades and may include 0, so they are spaced evenly.
    places = strengths if manifest.search else range(len(strengths))
    silent: list[tuple[float, float]] = []
    for row in rows:
        if row.is_base:
            axes.axhline(row.mean("valid", target) or 0, lw=1, label=_legend(row), **pen(row))
            continue
        at_each = [chooser.at_strength(row, strength) for strength in strengths]
        scores = [each.values("valid", target) for each in at_each]
        means = [fmean(each) if each else np.nan for each in scores]
        spreads = [stdev(each) if len(each) > 1 else 0.0 for each in scores]
        style: dict[str, Any] = pen(row) | ({"linestyle": ""} if manifest.search else {})
        label = printable(row.label)
        axes.errorbar(places, means, spreads, marker="o", ms=4, lw=1, label=label, **style)
        points = zip(places, means, at_each, strict=True)
        silent += [(place, mean) for place, mean, each in points if _is_silent_on_valid(each)]
    if silent:
        across, up = zip(*silent, strict=True)
        axes.plot(across, up, "x", color="#B3261E", ms=8, zorder=4, label="Silent")
    if not manifest.search:
        axes.set_xticks(places, map(show, strengths))
    elif strengths[-1] > 20 * strengths[0] > 0:
        axes.set_xscale("log")
        axes.xaxis.set_major_formatter("{x:g}")
    _finish(axes, "Strength (α or δ)", f"Best validation {in_prose(target)}{unit_of([target])}")


def _by_penalty(curves: Sequence[Sequence[Row]], metric: str, pen: Pen, axes: Axes) -> None:
    for curve in curves:
        points = np.array(
            [[row.mean("valid", m) for m in (metric, "bleu")] for row in curve], float
        )
        axes.plot(*points.T, marker="o", ms=4, lw=1, label=_legend(curve[0]), **pen(curve[0]))
        for row, (across, up) in zip(curve, points, strict=True):
            label = show(row.stop_penalty)
            axes.annotate(label, (across, up), (3, 3), textcoords="offset points", fontsize=7)
    _finish(axes, f"Validation {in_prose(metric)} (%)", "Validation BLEU (%)")


def _trade_off(rows: Sequence[Row], pen: Pen, axes: Axes) -> None:
    columns = ("valid_recall", "valid_error_rate")
    for row in rows:
        colour = pen(row)["color"]
        every = [r for each in row.group for trial in each.values() for r in trial.commits]
        points = np.array([[commit[c] for c in columns] for commit in every], dtype=float)
        axes.scatter(
            points[:, 0], points[:, 1], s=4, color=colour, alpha=0.25, lw=0, rasterized=True
        )
        chosen = np.array([[r[c] for c in columns] for _, r in row.checkpoints.values()], float)
        label = _legend(row)
        axes.scatter(
            chosen[:, 0],
            chosen[:, 1],
            s=36,
            color=colour,
            edgecolors="white",
            label=label,
            zorder=3,
        )
        if row.is_base and (recall := row.mean("valid", "recall")):
            axes.axvline(SILENCE * recall, color=colour, lw=0.8, linestyle=":")
    _finish(axes, "Validation recall (%)", "Validation error rate (%)")


def _confusions(
    own: Confusions, every: Sequence[Confusions], glosses: dict[str, str], axes: Axes
) -> None:
    involved: dict[str, int] = defaultdict(int)
    for pair, count in sum(every, Confusions()).items():
        for term in pair:
            involved[term] += count
    terms = sorted(involved, key=lambda term: (-involved[term], term))[:MAX_TERMS]
    matrix = np.array([[own[term, generated] for generated in terms] for term in terms])
    most = max(max(counts.values(), default=0) for counts in every)
    axes.imshow(matrix, cmap="Blues", vmin=0, vmax=most, aspect="auto", interpolation="none")
    for row, column in zip(*matrix.nonzero(), strict=True):
        colour = "white" if matrix[row, column] > most / 2 else "black"
        text = str(matrix[row, column])
        axes.text(column, row, text, ha="center", va="center", color=colour, fontsize=7)
    labels = [printable(t if _can_draw(t) else glosses.get(t, t)) for t in terms]
    axes.set_xticks(range(len(terms)), labels, rotation=45, ha="right", rotation_mode="anchor")
    axes.set_yticks(range(len(terms)), labels)
    axes.set(xlabel="Generated", ylabel="Reference")


def _finish(axes: Axes, across: str, up: str) -> None:
    axes.set(xlabel=across, ylabel=up)
    axes.grid(alpha=0.2)
    legend: Any = axes.figure.legend
    legend(loc="outside lower center", ncols=4, frameon=False, fontsize=7, columnspacing=1)


@cache
def _japanese_fonts() -> list[str]:
    installed = set(fontManager.get_font_names())
    return [name for name in JAPANESE_FONTS if name in installed][:1]


def _can_draw(text: str) -> bool:
    fonts = [get_font(findfont(name)) for name in ("DejaVu Sans", *_japanese_fonts())]
    return all(any(font.get_char_index(ord(letter)) for font in fonts) for letter in text)
