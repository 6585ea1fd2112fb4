"""Whole runs on real Ray, through the installed command."""

import json
import re
import shutil
import subprocess

import pyarrow.parquet as pq
import pytest

from orchestrator import run_status
from tests.orchestrator.running import all_records, command, flags
from tests.support import D2TCTL, d2tctl

ONE_STRENGTH = "grid.strength=[10]"


@pytest.fixture(scope="module")
def finished(tiny_study, tmp_path_factory):
    """The tiny study, run from a folder with a trainable.py, under strace if that works here."""
    folder = tmp_path_factory.mktemp("finished")
    (folder / "home").mkdir()
    (folder / "trainable.py").write_text("raise SystemExit('shadowed')")
    trace = ["strace", "-f", "--seccomp-bpf", "-e", "trace=connect,bind,sendto", "-o", "trace.txt"]
    traceable = (
        shutil.which("strace") and not subprocess.run([*trace, "true"], cwd=folder).returncode
    )
    environment = {"HOME": str(folder / "home")}
    arguments = ["study", "run", tiny_study, *flags([ONE_STRENGTH]), "--workers=1", "--name=tiny"]
    done = d2tctl(*arguments, cwd=folder, env=environment, prefix=trace if traceable else ())
    return folder, done


def test_a_run_prints_its_plan_and_plain_progress_and_gives_the_whole_table(finished):
    folder, done = finished
    assert done.stdout == ""
    lines = done.stderr.splitlines()
    assert lines[0] == "tiny: 0 of 8 trials done, 0 of 24 epochs."
    plan = "tiny: |The data|Left:|On:|Time:|Disk:|Warning: .* Raise eval.max_tokens"
    ours = rf"{plan}|\d+/8 trials, .* left \| best on|For the table"
    assert all(re.match(ours, line) for line in lines), done.stderr
    report = json.loads(command("report", "--format", "json", cwd=folder).stdout)
    assert report["complete"] and len(report["rows"]) == 16


def test_a_run_leaves_nothing_in_home_and_no_path_or_pickle_in_the_store(finished):
    folder, _ = finished
    assert list((folder / "home").iterdir()) == []
    files = [path for path in (folder / "results").rglob("*") if path.is_file()]
    assert {path.suffix for path in files} == {".json", ".npy", ".parquet", ".safetensors"}
    assert not any(str(folder.parent).encode() in path.read_bytes() for path in files)


def test_ray_listens_on_and_connects_to_loopback_alone(finished):
    trace = finished[0] / "trace.txt"
    if not trace.exists() or not trace.stat().st_size:
        pytest.skip("strace is not installed, or may not trace here")
    addresses = re.findall(r'inet_addr\("(.*?)"\)|inet_pton\(AF_INET6, "(.*?)"', trace.read_text())
    found = {ipv4 or ipv6 for ipv4, ipv6 in addresses}
    assert "127.0.0.1" in found
    assert found <= {"127.0.0.1", "::1", "::ffff:127.0.0.1"}


def test_the_selected_outputs_are_exported_with_numbers_filled_in(finished):
    command("study", "export", "--outputs", "--out", "texts.parquet", cwd=finished[0])
    texts = pq.read_table(finished[0] / "texts.parquet").to_pylist()
    assert len([row for row in texts if row["target"] == "bleu"]) == 4 * 2 * 20
    tagged = [row for row in texts if '<yen val="Δ"/>' in row["references"][0]]
    assert tagged and all(re.search(r"\d円", row["reference_text"]) for row in tagged)


@pytest.mark.long
def test_a_copied_store_grows_by_only_what_is_new_and_two_runs_share_the_work(
    finished, tiny_study, tmp_path
):
    results = shutil.copytree(finished[0] / "results", tmp_path / "results")
    before = all_records(tmp_path)
    overrides = flags([ONE_STRENGTH, "grid.seed=[1,2]", "train.epochs=4"])
    line = [D2TCTL, "study", "run", tiny_study, *overrides]
    runs = [subprocess.Popen(line, cwd=tmp_path, stderr=subprocess.PIPE, text=True) for _ in "ab"]
    messages = "".join(run.communicate(timeout=300)[1] for run in runs)
    assert [run.returncode for run in runs] == [0, 0], messages
    assert "8 trials, 20 epochs" in messages
    after = all_records(tmp_path)
    for trial in run_status(results=results).trials:
        assert len(trial.commits) == 4
        if trial.entry.trial.seed == 1:
            assert after[trial.entry.id][:3] == before[trial.entry.id]


@pytest.mark.long
def test_the_authors_sample_runs_with_a_warning(public_data, tmp_path):
    overrides = flags(["grid.seed=[0]", "grid.strength=[1]", "train.epochs=1"])
    sample = public_data / "alignment-sample"
    done = d2tctl("study", "run", "main_table", "--data", sample, *overrides, cwd=tmp_path)
    assert "Warning: No training sentence has these terms of nikkei: 上げ幅" in done.stderr
    assert "simulated" not in d2tctl("report", cwd=tmp_path).stdout
