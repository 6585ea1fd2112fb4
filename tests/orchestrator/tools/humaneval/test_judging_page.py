"""The judge's page in a real browser. Every rank is made by rule, and is nobody's judgment."""

import json
import re

import pytest

from orchestrator import export_humaneval
from orchestrator.corpora.shown import Chart
from orchestrator.render.pages import render_page
from orchestrator.tools.humaneval.items import CRITERIA, LETTERS, Item
from orchestrator.tools.humaneval.ranks import read_ranks
from tests.orchestrator.scripted import AWKWARD
from tests.support import d2tctl

PRICES = Chart("The time is between 9:00 and 9:59", [19990, 20000, 20100, 20147.8], 20000, 2)
ITEMS = [
    Item("qa-001", [PRICES], [AWKWARD, "b", "c"]),
    Item("qa-002", [Chart("name[Aromi]", None)], ["same", "other", "same"]),
    Item("qa-003", [Chart("Prices", [1, 2, 3])], ["a", "b", "c"]),
    Item("qa-004", [PRICES], ["a", "b", "c"]),
]
BLOCKED = """Object.defineProperty(window, "localStorage", {
    get() { throw new DOMException("denied", "SecurityError") }})"""


@pytest.fixture
def judge(browse, tmp_path):
    data = {"items": [item._asdict() for item in ITEMS], "letters": LETTERS, "criteria": CRITERIA}
    page = render_page("judging.html", instructions=["Rank."], data=data)
    (tmp_path / "page.html").write_text(page, encoding="utf-8")
    return lambda name, **options: start(browse(tmp_path / "page.html", **options), name)


def start(page, name):
    page.fill("#name", name)
    page.keyboard.press("Enter")
    return page


def save(page, folder):
    with page.expect_download() as download:
        page.click("#save")
    download.value.save_as(path := folder / download.value.suggested_filename)
    return path


def ranks_in(path):
    return read_ranks(path, [item.id for item in ITEMS], None, print).ranks


def test_what_is_ranked_by_keyboard_is_tallied(scripted, browse, tmp_path):
    export_humaneval(out=tmp_path / "humaneval", results=scripted, whole=0, crucial=3)
    page = start(browse(tmp_path / "humaneval" / "judge" / "page.html"), "Ann")
    for _ in range(3):
        for sentence in page.locator("fieldset").first.locator(".sentence").all_inner_texts():
            page.keyboard.press("1" if "続伸" in sentence else "2")
        page.keyboard.type("s\n")
    assert "No item is left" in page.inner_text("#message")
    said = d2tctl("humaneval", "tally", save(page, tmp_path), "--format", "json", cwd=tmp_path)
    rows = {(r["criterion"], r["set"], r["first"]): r for r in json.loads(said.stdout)["rows"]}
    against_base = rows["correctness", "CRUCIAL", "REF"]
    assert against_base["wins"] + against_base["ties"] == 3 and not against_base["losses"]
    assert rows["fluency", "CRUCIAL", "TOKEN"]["skipped"] == 3


def test_identical_sentences_are_ranked_once_and_a_touch_screen_fits(judge, tmp_path):
    page = judge("Ann", width=360)
    assert page.locator(".sentence").first.inner_text() == f"A. {AWKWARD}"
    assert page.evaluate("document.documentElement.scrollWidth") <= 360
    page.click("#next")
    assert page.locator(".sentence").all_inner_texts() == ["A, C. same", "B. other"] * 2
    for label in ("correctness A, C: 2", "correctness B: 1"):
        assert min(page.get_by_label(label).bounding_box()[s] for s in ("width", "height")) >= 44
        page.get_by_label(label).click()
    assert ranks_in(save(page, tmp_path)) == {("qa-002", "correctness"): [2, 1, 2]}


def test_a_rank_given_after_saving_is_not_called_saved(judge, tmp_path):
    page = judge("Ann")
    page.keyboard.type("123")
    save(page, tmp_path)
    assert "Saved as" in page.inner_text("#message") and page.is_hidden("#unsaved")
    page.keyboard.type("1")
    assert page.is_hidden("#message") and page.is_visible("#unsaved")


def test_a_chart_says_what_the_judge_must_check(judge):
    page = judge("Ann")
    assert page.inner_text("figcaption") == (
        "The time is between 9:00 and 9:59. Latest (dot): 20,147.8. "
        "Previous close (dashed): 20,000. Today is shaded."
    )
    places = re.findall(r"([\d.]+),", page.get_attribute("polyline", "points"))
    assert float(places[1]) < float(page.get_attribute("rect", "x")) < float(places[2])


def test_each_judge_has_their_own_ranks_and_file(judge, tmp_path):
    judge("Ann").keyboard.type("123123")
    other = judge('=Bo, "B"')
    assert other.inner_text("#count").startswith("0 done")
    other.keyboard.type("321321")
    theirs = save(other, tmp_path)
    ours = save(judge(" ANN"), tmp_path)
    assert (theirs.name, ours.name) == ("ranks-Bo-B.csv", "ranks-ANN.csv")
    assert ranks_in(ours)["qa-001", "fluency"] == [1, 2, 3]
    assert ranks_in(theirs)["qa-001", "fluency"] == [3, 2, 1]
    assert ',"\'=Bo, ""B""",' in theirs.read_text(encoding="utf-8")
    other.set_input_files("#file", ours)
    other.get_by_text("it has the ranks of ANN").wait_for()
    other.set_input_files("#file", theirs)
    other.get_by_text("Loaded ranks-Bo-B.csv.").wait_for()


def test_an_older_tab_saves_the_newer_ones_ranks_too(judge, tmp_path):
    older = judge("Ann")
    newer = judge("Ann")
    newer.click("#next")
    newer.keyboard.type("1212")
    older.get_by_text("1 done").wait_for()
    older.keyboard.type("111222")
    assert {item for item, _ in ranks_in(save(older, tmp_path))} == {"qa-001", "qa-002"}


def test_unfinished_work_is_listed_left_out_of_the_tally_and_loaded_again(judge, tmp_path):
    page = judge("Ann", before=BLOCKED)
    assert page.is_visible("#unkept")
    page.keyboard.type("12")
    page.click("#save")
    assert "nothing to save yet" in page.inner_text("#message")
    page.keyboard.type("32\n12s\n123123")
    assert page.inner_text("#count") == "1 done, 1 skipped, 1 unfinished, 1 not begun"
    saved = save(page, tmp_path)
    listed = page.locator("#message p").all_inner_texts()[1:]
    assert [line.strip() for line in listed] == [
        "1 unfinished: 1",
        "1 not begun: 4",
        "1 skipped: 2",
    ]
    assert len(ranks_in(saved)) == 4 and ("qa-001", "fluency") not in ranks_in(saved)

    again = judge("Ann", before=BLOCKED)
    content = saved.read_bytes()
    again.set_input_files("#file", saved)
    again.get_by_text("Item 1 of 4: unfinished").wait_for()
    assert save(again, tmp_path).read_bytes() == content


def test_no_key_changes_a_rank_that_is_off_the_screen(judge):
    page = judge("Ann")
    page.set_viewport_size({"width": 360, "height": 200})
    page.get_by_label("correctness A: 1").click()
    page.keyboard.press("PageDown")
    page.evaluate("scrollTo(0, document.body.scrollHeight)")
    page.keyboard.press("3")
    assert page.locator("[aria-pressed=true]").count() == 1
