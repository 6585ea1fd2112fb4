"""The launcher, with a stand-in for the driver: these tests start no Ray."""

import os
import sys
from pathlib import Path

import pytest

from orchestrator.execution.ray import launcher
from orchestrator.execution.ray.address import cluster_address
from trainable.errors import D2TError, InputError

REPORTER = """
import json, os, pathlib
bootstrap = pathlib.Path("~/ray_bootstrap_config.yaml").expanduser().exists()
print(json.dumps({"event": "seen", "env": dict(os.environ), "bootstrap": bootstrap}))
print(json.dumps({"event": "end"}))
"""


def driver_sees(monkeypatch, address):
    monkeypatch.setattr(launcher, "DRIVER", (sys.executable, "-c", REPORTER))
    with launcher.Driver(address) as driver:
        (seen,) = driver.send({})
    return seen


def test_the_loopback_settings_are_in_place_before_ray_starts(monkeypatch, tmp_path):
    monkeypatch.setenv("HOME", str(tmp_path))
    for name in (
        "ENABLE_WINDOWS_OR_OSX_CLUSTER",
        "USAGE_STATS_ENABLED",
        "ENABLE_UV_RUN_RUNTIME_ENV",
    ):
        monkeypatch.setenv(f"RAY_{name}", "1")
    for name in ("RAY_USAGE_STATS_REPORT_URL", "RAY_TMPDIR", "RAY_AUTH_MODE"):
        monkeypatch.delenv(name, raising=False)
    long_folder = tmp_path / ("long" * 10)
    long_folder.mkdir()
    monkeypatch.setattr("tempfile.tempdir", str(long_folder))

    seen = driver_sees(monkeypatch, None)
    scratch = seen["env"]["HOME"]
    assert seen["bootstrap"]
    assert {
        "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0",
        "RAY_USAGE_STATS_ENABLED": "0",
        "RAY_USAGE_STATS_REPORT_URL": "http://127.0.0.1:9/",
        "RAY_ENABLE_UV_RUN_RUNTIME_ENV": "0",
        "RAY_TMPDIR": scratch,
        "RAY_AUTH_MODE": "token",
    }.items() <= seen["env"].items()
    assert len(f"{scratch}/ray") < 38 and not Path(scratch).exists()
    assert os.environ["HOME"] == str(tmp_path) and list(tmp_path.rglob("*")) == [long_folder]


def test_joining_a_cluster_keeps_the_home_that_holds_its_token(monkeypatch):
    assert driver_sees(monkeypatch, "auto")["env"]["HOME"] == os.environ["HOME"]


def test_a_driver_that_dies_is_reported_with_its_log(monkeypatch):
    monkeypatch.setattr(launcher, "DRIVER", (sys.executable, "-c", "exit('no room')"))
    with (
        pytest.raises(D2TError, match=r"(?s)study resume.*no room"),
        launcher.Driver(None) as driver,
    ):
        list(driver.send({}))


def test_neither_an_address_nor_the_drivers_log_gives_a_credential_away(monkeypatch):
    with pytest.raises(InputError, match="RAY_AUTH_TOKEN") as refusal:
        cluster_address("me:hunter2@127.0.0.1:6379")
    monkeypatch.setenv("RAY_AUTH_TOKEN", "hunter2")
    monkeypatch.setattr(launcher, "DRIVER", (sys.executable, "-c", "exit('bad token hunter2')"))
    with pytest.raises(D2TError, match="bad token") as death, launcher.Driver(None) as driver:
        list(driver.send({}))
    assert "hunter2" not in f"{refusal.value} {death.value}"
