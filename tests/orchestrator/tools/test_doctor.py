from tests.support import d2tctl


def test_it_finds_this_machine_fit_and_leaves_nothing_behind(tmp_path):
    said = d2tctl("doctor", "--results", "new/results", cwd=tmp_path).stdout
    assert "Ray starts" in said and "a small model trains on its CPU" in said
    assert "FAILED" not in said and list(tmp_path.iterdir()) == []


def test_each_failure_has_its_remedy(tmp_path):
    (old := tmp_path / "old" / "optuna-3.0.dist-info").mkdir(parents=True)
    (old / "METADATA").write_text("Name: optuna\nVersion: 3.0\n")
    (tmp_path / "results").touch()
    said = d2tctl("doctor", cwd=tmp_path, env={"PYTHONPATH": str(old.parent)}, status=1).stdout
    assert "optuna 3.0 is not supported. Run: pip install 'optuna" in said
    assert "cannot keep results here (Not a directory). Choose another folder" in said
