import hashlib
import re
from contextlib import contextmanager
from functools import partial
from http.server import HTTPServer, SimpleHTTPRequestHandler
from threading import Thread

import pytest

from orchestrator.corpora import fetch
from orchestrator.corpora.kinds import kind_for
from orchestrator.corpora.records.reading import corpus_files
from orchestrator.corpora.settings import DataSettings
from tests.support import d2tctl
from trainable.errors import InputError


@contextmanager
def serving(folder):
    with HTTPServer(
        ("127.0.0.1", 0), partial(SimpleHTTPRequestHandler, directory=folder)
    ) as server:
        Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield f"http://127.0.0.1:{server.server_port}"
        server.shutdown()


@pytest.fixture
def mirror(tmp_path, monkeypatch):
    with serving(tmp_path) as url:
        download = fetch.Download(url, {"a.json": hashlib.sha256(b"right").hexdigest()}, "")
        monkeypatch.setattr(fetch, "DOWNLOADS", {"toy": download})
        yield tmp_path / "a.json"


def test_a_file_is_downloaded_once(mirror, tmp_path):
    mirror.write_bytes(b"right")
    fetch.fetch_corpus("toy", tmp_path / "out")
    mirror.unlink()
    fetch.fetch_corpus("toy", tmp_path / "out")
    assert (tmp_path / "out" / "a.json").read_bytes() == b"right"


def test_a_missing_or_altered_download_leaves_nothing(mirror, tmp_path):
    with pytest.raises(InputError, match="404"):
        fetch.fetch_corpus("toy", tmp_path / "out")
    mirror.write_bytes(b"wrong")
    with pytest.raises(InputError, match="checksum is wrong"):
        fetch.fetch_corpus("toy", tmp_path / "out")
    assert not (tmp_path / "out").exists()


def test_the_users_own_file_is_not_overwritten(mirror, tmp_path):
    mirror.write_bytes(b"edited")
    with pytest.raises(InputError, match="not the published file"):
        fetch.fetch_corpus("toy", tmp_path)
    assert mirror.read_bytes() == b"edited"


def test_a_file_without_a_checksum_is_named_and_must_come_whole(tmp_path, monkeypatch):
    (tmp_path / "a.json").write_bytes(b"any")
    with serving(tmp_path) as url:
        download = fetch.Download(url, {}, "", ["a.json"])
        monkeypatch.setattr(fetch, "DOWNLOADS", {"toy": download})
        fetch.fetch_corpus("toy", tmp_path / "out")
        assert (tmp_path / "out" / "a.json").read_bytes() == b"any" and "a.json" in download.caveat

        monkeypatch.setattr(SimpleHTTPRequestHandler, "copyfile", lambda *_: None)
        with pytest.raises(InputError, match="cut short"):
            fetch.fetch_corpus("toy", tmp_path / "cut")
        monkeypatch.setattr(SimpleHTTPRequestHandler, "copyfile", lambda _, a, b: b.write(a.read()))
        monkeypatch.setattr(fetch, "MAX_BYTES", 2)
        with pytest.raises(InputError, match="over 2 bytes"):
            fetch.fetch_corpus("toy", tmp_path / "cut")
    assert not (tmp_path / "cut").exists()


@pytest.mark.parametrize("name", fetch.DOWNLOADS)
def test_a_download_is_pinned_and_has_the_names_of_a_corpus(tmp_path, name):
    download = fetch.DOWNLOADS[name]
    assert re.search("/[0-9a-f]{40}", download.url)
    for file in (*download.checksums, *download.unchecked):
        (tmp_path / file).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / file).touch()
    assert kind_for(DataSettings(str(tmp_path)))


@pytest.mark.long
def test_truce_is_fetched_to_where_its_study_looks(public_data, tmp_path):
    with serving(public_data) as url:
        d2tctl("data", "fetch", "truce", "--url", f"{url}/truce", cwd=tmp_path)
    assert "0 of 48 trials done" in d2tctl("study", "plan", "truce", cwd=tmp_path).stdout


@pytest.mark.parametrize(
    ("name", "source"), [("e2e", "e2e"), ("tv", "rnnlg-tv"), ("viggo", "viggo")]
)
def test_a_fetched_corpus_of_records_is_whole(public_data, tmp_path, name, source):
    with serving(public_data) as url:
        fetch.fetch_corpus(name, tmp_path, url=f"{url}/{source}")
    assert set(corpus_files(tmp_path)[:3]) == set(tmp_path.iterdir())


def test_webnlg_is_fetched_with_its_subfolders(public_data, tmp_path):
    with serving(public_data) as url:
        fetch.fetch_corpus("webnlg", tmp_path, url=f"{url}/webnlg")
    assert len(list(tmp_path.rglob("*.xml"))) == len(corpus_files(tmp_path)) + 2 == 107
