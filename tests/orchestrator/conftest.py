import pytest

from orchestrator.manifest import Runs
from orchestrator.resolve import resolve
from orchestrator.study import load_study
from tests.support import commit
from trainable.store import Store


@pytest.fixture
def declare(corpus_folder, tmp_path):
    """A study's text as a manifest, with its corpus prepared in tmp_path/results."""

    def declared(text, *overrides, name="mine"):
        path = tmp_path / "mine.toml"
        path.write_text(text, encoding="utf-8")
        study = load_study(path, overrides=overrides, data=corpus_folder)
        return resolve(study, name, Store.create(tmp_path / "results"), lambda: "fp32")[0]

    return declared


@pytest.fixture
def fabricate(declare, tmp_path):
    """A stored run. `scores(axes, epoch)` gives what each epoch commits, or None to stop."""

    def fabricated(text, scores, name="mine"):
        manifest, store = declare(text, name=name), Store(tmp_path / "results")
        Runs(store).save(manifest)
        for entry in manifest.entries:
            attempt = store.claim(entry.id, entry.trial)
            for epoch in range(len(attempt.history) + 1, entry.epochs + 1):
                if (values := scores(entry.axes, epoch)) is None:
                    break
                commit(attempt, **values)
                attempt.prune("best")
        return store.root

    return fabricated
