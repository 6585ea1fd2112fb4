"""Table 7: which term was generated for which."""

from collections import Counter

from orchestrator.render.layout import Block, Cell, Section, Table
from orchestrator.report.tables.published import TABLE_7
from orchestrator.report.texts import texts_of
from orchestrator.rows.chooser import Chooser
from orchestrator.rows.names import glossed, in_prose
from orchestrator.rows.row import Row
from orchestrator.rows.run import Run
from orchestrator.rows.systems import featured_rows, featured_target

Confusions = Counter[tuple[str, str]]
"""By the reference's term and the generated one."""


def count_confusions(run: Run, row: Row) -> Confusions:
    """On test, summed over the row's seeds."""
    counts = Confusions()
    for checkpoint in row.checkpoints.values():
        texts = texts_of(run, checkpoint)
        for index, output in enumerate(run.outputs(checkpoint)):
            counts.update(texts.confusions(index, output))
    return counts


def errors_table(chooser: Chooser, paper: bool) -> Section:
    manifest = chooser.run.manifest
    rows = featured_rows(chooser)
    counts = [count_confusions(chooser.run, row) for row in rows]
    terms = manifest.entries[0].trial.eval_rules.keys() & TABLE_7.keys() if paper and rows else ()
    theirs = {(term, generated) for term in terms for generated in TABLE_7[term]}
    pairs = sorted(theirs.union(*counts), key=lambda pair: ([-each[pair] for each in counts], pair))
    lines = []
    data_rows = []
    for pair in pairs:
        term, generated = pair
        is_same_type = generated in manifest.same_type.get(term, ())
        published = TABLE_7.get(term, {}).get(generated)
        line = [Cell(glossed(word, manifest.glosses)) for word in pair]
        line += [
            Cell(f"{each[pair]:,}", bold=is_same_type and not row.silent)
            for row, each in zip(rows, counts, strict=True)
        ]
        if paper:
            line.append(Cell(str(published or "-")))
        lines.append(line)
        data_rows += [
            {
                "target": row.target,
                **row.axes,
                "reference_term": term,
                "generated_term": generated,
                "same_type": is_same_type,
                "count": each[pair],
                "silent": row.silent,
                **({"paper_count": published if row.is_base else None} if paper else {}),
            }
            for row, each in zip(rows, counts, strict=True)
        ]
    columns = ["Reference", "Generated", *(row.label for row in rows)]
    if paper:
        columns.append("Paper's BASE")
    target = in_prose(featured_target(chooser))
    notes = [
        f"Summed over seeds and references. BASE is tuned on BLEU, and the others on {target}."
    ]
    notes += [
        f"{row.label} is silent: it names few terms, right or wrong." for row in rows if row.silent
    ]
    if not pairs:
        notes = ["No selected output has a wrong term." if rows else "No row has a checkpoint yet."]
    if paper and rows and not theirs:
        notes.append("None of the paper's terms is in this study's rule table.")
    has_bold = any(cell.bold for line in lines for cell in line)
    bold_means = "The terms have the same polarity." if has_bold else ""
    title = "test errors, by the term generated in place of the reference's"
    table = Table(title, columns, 2, [Block("", lines)], notes=notes, bold_means=bold_means)
    return Section("errors", table, data_rows)
