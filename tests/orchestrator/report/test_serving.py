"""`report --serve`, on a run that gains epochs while it is read."""

import json
import re
import signal
import subprocess
from datetime import datetime
from http.client import HTTPConnection

import pytest

from orchestrator import run_status
from tests.orchestrator.running import command
from tests.support import D2TCTL, commit, d2tctl
from trainable.store import Store

STUDY = """
train.epochs = 3
select.targets = ["bleu"]
[[grid]]
loss = ["base", "token"]
strength = [1]
"""


@pytest.fixture
def results(fabricate):
    return fabricate(STUDY, lambda axes, epoch: {} if epoch == 1 else None)


@pytest.fixture
def served(results):
    line = [D2TCTL, "report", "--serve", "--results", results, "--table", "main"]
    with subprocess.Popen(line, stderr=subprocess.PIPE, text=True) as server:
        try:
            found = re.search(r"http://127.0.0.1:(\d+)/\?token=(\w+)", server.stderr.readline())
            server.url = found[0]
            server.port = int(found[1])
            server.token = found[2]
            yield server
        finally:
            server.kill()


def ask(server, path="/", method="GET", query=None, **headers):
    connection = HTTPConnection("127.0.0.1", server.port)
    query = f"?token={server.token}" if query is None else query
    connection.request(method, path + query, headers=headers)
    return connection.getresponse()


def test_nothing_is_served_without_the_token_and_no_answer_gives_it_away(served):
    token = served.token
    assert len(token) >= 32
    refusals = [ask(served, Host="example.invalid")]
    for path in ("/", "/plotly.js", "/missing"):
        for query in (
            "",
            "?token=",
            f"?token={token[:-1]}",
            f"?token={token}0",
            "?token=%C3%A9%FF",
        ):
            refusals.append(ask(served, path, query=query))
    for answer in refusals:
        said = f"{answer.reason} {answer.headers} {answer.read()}"
        assert answer.status == 403 and token not in said and "mine" not in said
    pages = [ask(served), ask(served, "/plotly.js")]
    assert [answer.status for answer in pages] == [200, 200]
    for answer in (*pages, *refusals):
        assert answer.headers["Referrer-Policy"] == "no-referrer"
        assert "Set-Cookie" not in answer.headers


def test_it_serves_the_run_alone_and_only_under_its_own_name(served, results):
    files = {path: path.stat().st_mtime_ns for path in results.rglob("*")}
    answer = ask(served)
    assert b"2 of 6 epochs" in answer.read()
    assert ask(served, **{"If-None-Match": answer.headers["ETag"]}).status == 304
    assert ask(served, Host="localhost:9000").status == 200
    for host in ("example.invalid", f"127.0.0.1.example.invalid:{served.port}", ""):
        assert ask(served, Host=host).status == 403
    for path in ("/store.json", "/../store.json", "/trials/", "/plotly.js/.."):
        assert ask(served, path).status == 404
    assert ask(served, method="POST").status == 501
    assert files == {path: path.stat().st_mtime_ns for path in results.rglob("*")}
    refused = d2tctl("report", "--serve", "--port", served.port, cwd=results.parent, status=2)
    assert "in use" in refused.stderr


def test_the_page_follows_the_run_and_keeps_the_readers_place(served, results, chromium):
    page, errors = chromium.new_page(viewport={"width": 390, "height": 700}), []
    page.on("pageerror", lambda error: errors.append(error))
    page.goto(served.url)
    assert "Nothing is running. The last epoch came at 20" in page.inner_text("#progress")
    assert "for about 12 s: d2tctl study resume mine" in page.inner_text("#progress")
    with Store(results).leases("mine"):
        page.get_by_text("About 12 s of training is left").wait_for()
    page.get_by_text("Nothing is running").wait_for()
    page.locator("#plot-training-loss").scroll_into_view_if_needed()
    page.locator("#plot-training-loss .legendtoggle").first.click()
    page.wait_for_function("() => byId('plot-training-loss').data[0].visible == 'legendonly'")
    page.locator("#main details").evaluate("each => each.open = true")
    page.locator("#main .scroll").evaluate(
        "each => { each.scrollIntoView(); each.scrollLeft = 80 }"
    )
    place = page.locator("#main").bounding_box()["y"]

    base, token = (
        Store(results).claim(t.entry.id, t.entry.trial) for t in run_status(results=results).trials
    )
    commit(base, train_loss=0.25, valid_bleu=60.0, test_bleu=61.5)
    token.fail("Traceback\nValueError: <b>made up</b>")
    page.get_by_text("ValueError: <b>made up</b>").wait_for()
    page.locator("#main", has_text="61.50").wait_for()
    assert "0.250" in page.inner_text("#progress")
    assert page.locator("#main").bounding_box()["y"] == pytest.approx(place, abs=1)
    assert page.locator("#main .scroll").evaluate("each => each.scrollLeft") == 80
    assert page.locator("#main details[open]").count() == 1
    page.locator("#plot-training-loss").scroll_into_view_if_needed()
    page.wait_for_function("() => byId('plot-training-loss').data[0].y[1] == 0.25")
    assert page.evaluate("byId('plot-training-loss').data[0].visible") == "legendonly"

    served.send_signal(signal.SIGINT)
    page.locator("#stale").wait_for()
    assert errors == []
    page.close()


def test_status_has_the_loss_and_says_whether_the_run_goes_on(results):
    def shown(*flags):
        return " ".join(command("study", "status", *flags, cwd=results.parent).stdout.split())

    with Store(results).leases("mine"):
        assert re.search(
            "It is running. The last epoch came at .* 12 s of training is left", shown()
        )
        assert json.loads(shown("--json"))["running"]
    assert re.search("Nothing is running. .* for about 12 s: d2tctl study resume mine", shown())
    assert "is left" not in shown() and re.search("Training loss .* 1.000", shown())
    status = json.loads(shown("--json"))
    assert not status["running"] and datetime.fromisoformat(status["last_epoch_at"])
    assert (status["seconds_left"], status["trials"][0]["train_loss"]) == (12, 1)
