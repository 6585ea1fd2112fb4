"""The built wheel, installed in an environment of its own and used outside the checkout."""

import json
import os
import site
import subprocess
import sys
import sysconfig
import venv
from pathlib import Path
from zipfile import ZipFile

import pytest

from tests.support import ROOT, set_flags

PACKAGES = ("orchestrator", "trainable", "studies")
TINY = [
    *("data.scale=0.01", "model.hidden=8", "eval.max_tokens=8", "train.epochs=1"),
    *("train.precision=fp32", "grid.loss=[base, token]", "grid.strength=[1]", "grid.seed=[0]"),
]
"""With these a packaged study has two trials of one epoch."""
SET_TINY = set_flags(TINY)


def run(*command, cwd):
    """Without PYTHONPATH, which may lead to the checkout."""
    env = {name: value for name, value in os.environ.items() if name != "PYTHONPATH"}
    done = subprocess.run(command, cwd=cwd, env=env, capture_output=True, text=True, timeout=600)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


@pytest.fixture(scope="module")
def wheel(tmp_path_factory):
    folder = tmp_path_factory.mktemp("dist")
    options = ["--wheel", "--no-isolation", "--outdir", folder]
    run(sys.executable, "-m", "build", *options, ROOT, cwd=folder)
    (built,) = folder.glob("*.whl")
    return built


@pytest.fixture(scope="module")
def environment(wheel, tmp_path_factory):
    folder = tmp_path_factory.mktemp("environment")
    venv.create(folder, symlinks=True)
    pip = [sys.executable, "-m", "pip", "--python", folder / "bin" / "python"]
    run(*pip, "install", "--no-deps", "--no-index", "--no-compile", wheel, cwd=folder)
    # Python reads no .pth file in a folder that it found through one. So this lends the
    # dependencies, and not the editable install's way back to the checkout.
    packages = Path(sysconfig.get_path("purelib", "venv", {"base": str(folder)}))
    (packages / "borrowed.pth").write_text("\n".join(site.getsitepackages()))
    return folder


@pytest.fixture
def installed(environment, tmp_path):
    return lambda *arguments: run(environment / "bin" / "d2tctl", *arguments, cwd=tmp_path)


def test_the_wheel_has_every_file_of_the_packages_and_no_other(wheel):
    files = []
    for package in PACKAGES:
        files += filter(Path.is_file, (ROOT / package).rglob("*"))
    wanted = {path.relative_to(ROOT).as_posix() for path in files if path.suffix != ".pyc"}
    with ZipFile(wheel) as archive:
        assert {name for name in archive.namelist() if ".dist-info/" not in name} == wanted


def test_the_packages_can_come_from_nowhere_but_the_wheel(environment, tmp_path):
    code = "import json, sys, orchestrator as o, trainable as t; "
    code += "print(json.dumps([[o.__file__, t.__file__], sys.path]))"
    files, folders = json.loads(run(environment / "bin" / "python", "-c", code, cwd=tmp_path))
    assert all(Path(file).is_relative_to(environment) for file in files)
    offering = [each for each in folders if each and Path(each, "orchestrator").exists()]
    assert offering == [str(Path(files[0]).parent.parent)]


@pytest.mark.long
def test_a_packaged_study_runs_under_ray_and_gets_its_page(installed, tmp_path):
    installed("study", "run", "main_table", "--profile", "quick", *SET_TINY)
    status = json.loads(installed("study", "status", "--json"))
    assert (status["complete"], status["trials_done"]) == (True, 2)

    installed("report", "--paper", "--out", "report.html")
    page = (tmp_path / "report.html").read_text(encoding="utf-8")
    assert f"<h1>{status['name']}</h1>" in page and "data:image/svg+xml" in page
    assert '<th class="number">Paper</th>' in page


def test_a_new_study_is_written_from_the_packaged_templates(installed, tmp_path, corpus_folder):
    installed("study", "init", "mine", "--data", corpus_folder)
    assert "[[grid]]" in (tmp_path / "mine" / "study.toml").read_text(encoding="utf-8")
    assert "続伸" in (tmp_path / "mine" / "rules.toml").read_text(encoding="utf-8")


def test_a_packaged_study_of_records_is_planned(installed, tmp_path):
    # With E2E's file names, its packaged lexicon is read too.
    (tmp_path / "e2e").mkdir()
    for file in ("trainset", "devset", "testset_w_refs"):
        rows = [
            f'"name[{file} {number}], near[Avalon], priceRange[{price}]",'
            f"{file} {number} near Avalon is {price}."
            for number, price in enumerate(["cheap", "moderate", "high"] * 5)
        ]
        (tmp_path / "e2e" / f"{file}.csv").write_text("\n".join(["mr,ref", *rows]))
    plan = installed("study", "plan", "e2e", "--data", "e2e", *SET_TINY, "--set", "data.scale=1")
    assert "0 of 2 trials done" in plan
