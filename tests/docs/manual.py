"""Reading the manual's pages: their code blocks, their tables and the names in them."""

import re

from tests.support import ROOT

MANUAL = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
PAGES = [*MANUAL, ROOT / "results" / "README.md", *sorted((ROOT / "benchmarks").glob("*.md"))]


def read(name):
    return (ROOT / "docs" / name).read_text(encoding="utf-8")


def page_id(page):
    return page.relative_to(ROOT).as_posix()


def blocks(text, language):
    return re.findall(rf"(?ms)^```{language}\n(.*?)^```", text)


def prose(text):
    """The text without its code blocks, in which a comment would look like a heading."""
    return re.sub(r"(?ms)^```.*?^```", "", text)


def code_spans(text):
    """What stands between backticks, outside the code blocks."""
    return re.findall(r"`([^`]+)`", prose(text))


def section(text, heading):
    """The prose under a heading, up to the next heading of any level."""
    _, rest = prose(text).split(f"# {heading}\n")
    return re.split(r"(?m)^#+ ", rest)[0]


def table_rows(text):
    """The cells of each row of the text's tables, without the headers."""
    rows = []
    for body in re.findall(r"(?m)^\|---.*\n((?:\|.*\n)+)", text):
        for line in body.splitlines():
            cells = re.split(r"(?<!\\)\|", line)[1:-1]
            rows.append([cell.strip().replace(r"\|", "|") for cell in cells])
    return rows


def first_column(text):
    """The names in the first column of the text's tables."""
    names = []
    for cells in table_rows(text):
        names += code_spans(cells[0])
    assert names
    return names


def for_each_metric(names, metrics):
    """These names, with one such as test_METRIC spelt out for each metric."""
    expanded = set()
    for name in names:
        expanded |= {name.replace("METRIC", metric) for metric in metrics}
    return expanded
