"""Every relative link of the manual leads to a file, and every anchor to a heading."""

import re
from collections import Counter

import pytest

from tests.docs.manual import MANUAL, PAGES, page_id, prose
from tests.support import ROOT


def links(page):
    text = re.sub(r"`[^`\n]*`", "", prose(page.read_text(encoding="utf-8")))
    return [link for link in re.findall(r"\]\(([^)]+)\)", text) if "://" not in link]


def anchors(page):
    """The page's anchors, as GitHub makes them: a heading that repeats is numbered."""
    seen = Counter()
    for heading in re.findall(r"(?m)^#+ (.+)$", prose(page.read_text(encoding="utf-8"))):
        anchor = re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-")
        yield f"{anchor}-{seen[anchor]}" if seen[anchor] else anchor
        seen[anchor] += 1


def broken_links(page):
    broken = []
    for link in links(page):
        path, _, anchor = link.partition("#")
        linked = page.parent / path if path else page
        if not linked.exists() or (anchor and anchor not in anchors(linked)):
            broken.append(link)
    return broken


@pytest.mark.parametrize("page", PAGES, ids=page_id)
def test_every_link_resolves(page):
    assert broken_links(page) == []


def test_the_readme_links_to_every_page():
    readme, *others = MANUAL
    linked = {ROOT / link.partition("#")[0] for link in links(readme)}
    assert [page.name for page in others if page not in linked] == []


@pytest.mark.parametrize("folder", ["orchestrator", "trainable", "benchmarks"])
def test_the_pages_that_the_source_cites_exist(folder):
    cited = set()
    for module in (ROOT / folder).rglob("*.py"):
        source = module.read_text(encoding="utf-8")
        cited.update(re.findall(r"\b(?:docs|benchmarks|results)/\w+\.md", source))
    assert cited
    assert [page for page in cited if not (ROOT / page).exists()] == []


def test_a_missing_file_or_heading_is_noticed(tmp_path):
    page = tmp_path / "page.md"
    page.write_text(
        "# Is it `real`?\n```sh\n# comment\n```\n"
        "[a](#is-it-real) [`b`](page.md#is-it-real) [c](gone.md) [d](#comment) [e](page.md#gone)\n"
    )
    assert broken_links(page) == ["gone.md", "#comment", "page.md#gone"]
