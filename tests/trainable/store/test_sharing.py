import shutil

import pytest

from tests.relays import relay_to
from trainable.store.backends.folder import Folder
from trainable.store.sharing import bucket_fault, is_same_folder, mark_if_bucket, register


@pytest.fixture
def results(tmp_path):
    folder = tmp_path / "results"
    folder.mkdir()
    (folder / "store.json").write_text("{}")
    yield folder
    assert list(folder.iterdir()) == [folder / "store.json"]


def test_a_folder_is_the_same_by_any_path(results, tmp_path):
    (tmp_path / "mount").symlink_to(results)
    assert is_same_folder(register(relay_to(results)), str(tmp_path / "mount"))


def test_a_copy_is_another_folder_and_is_left_alone(results, tmp_path):
    copy = shutil.copytree(results, tmp_path / "copy")
    before = copy.stat().st_mtime_ns
    assert not is_same_folder(register(relay_to(results)), str(copy))
    assert copy.stat().st_mtime_ns == before


def test_a_missing_folder_is_not_made(results, tmp_path):
    assert not is_same_folder(register(relay_to(results)), str(tmp_path / "missing"))
    assert not (tmp_path / "missing").exists()


def test_an_overlay_that_keeps_what_is_written_is_another_folder(results, tmp_path):
    overlay = relay_to(tmp_path / "upper")
    overlay.get = Folder(results).get
    assert not is_same_folder(str(results), register(overlay))
    assert list((tmp_path / "upper").iterdir()) == []


def test_a_node_must_reach_the_launchers_own_bucket(bucket, monkeypatch):
    with mark_if_bucket(bucket) as mark:
        assert bucket_fault(bucket, mark) is None
        assert "it sees another" in bucket_fault(f"{bucket}-elsewhere", mark)
        with monkeypatch.context() as node:
            node.setenv("AWS_SECRET_ACCESS_KEY", "not the secret")
            assert "it cannot use the results" in bucket_fault(bucket, mark)
