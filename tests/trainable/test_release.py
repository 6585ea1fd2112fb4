from trainable.release import source_hash


def written(root, files):
    for name, text in files.items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_text(text)
    return source_hash(root)


def test_the_hash_follows_the_modules_and_not_where_they_lie(tmp_path):
    files = {"trainable/training/losses.py": "A = 1", "orchestrator/plan.py": "B = 1"}
    litter = dict.fromkeys(["trainable/.#loop.py", "trainable/__pycache__/a.pyc", "tests/a.py"], "")
    original = written(tmp_path / "checkout", files | litter)
    assert written(tmp_path / "site-packages", files) == original
    for number, name in enumerate([*files, "trainable/new.py"]):
        assert written(tmp_path / str(number), files | {name: "A = 2"}) != original
