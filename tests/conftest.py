import hashlib
import os
import shutil
import uuid
from pathlib import Path

import pytest
import torch
from hypothesis import settings

from orchestrator.corpora.market.simulator import Simulation
from orchestrator.corpora.settings import DataSettings
from orchestrator.corpora.sources import read_corpus
from orchestrator.execution.estimate import Estimator
from orchestrator.execution.trainer_kinds import EpochCost
from tests import buckets
from tests.support import TINY_STUDY
from trainable.corpus.storage import write_corpus_files
from trainable.store import Store

# Fixed now, since it would follow each test's own XDG_CACHE_HOME.
os.environ.setdefault("HF_HOME", os.path.expanduser("~/.cache/huggingface"))
# No test may reach the user's own buckets, or ask a cloud's metadata address for keys.
for name in [name for name in os.environ if name.startswith(("AWS_", "AZURE_", "GOOGLE_"))]:
    del os.environ[name]
os.environ |= {
    "AWS_CONFIG_FILE": os.devnull,
    "AWS_EC2_METADATA_DISABLED": "true",
    "AWS_SHARED_CREDENTIALS_FILE": os.devnull,
    "MLFLOW_DISABLE_TELEMETRY": "true",
    "WANDB_ERROR_REPORTING": "false",
    "WANDB_MODE": "offline",
}
settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=60, database=None)
settings.load_profile("seeded")
torch.set_num_threads(1)  # The tests run in parallel, and more threads would only contend.


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    """SeaweedFS takes 20 s to start."""
    for item in items:
        if "seaweed" in item.fixturenames:
            item.add_marker(pytest.mark.long)


@pytest.fixture(scope="session", autouse=True)
def own_state(tmp_path_factory):
    """One state folder for all tests, since a fixture may plan a run that several resume."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("XDG_STATE_HOME", str(tmp_path_factory.mktemp("state")))
        yield


@pytest.fixture(autouse=True)
def own_cache(tmp_path_factory, monkeypatch):
    """Costly scores are kept in neither the user's cache nor another test's."""
    folder = tmp_path_factory.getbasetemp() / f"cache-{uuid.uuid4().hex}"
    monkeypatch.setenv("XDG_CACHE_HOME", str(folder))


@pytest.fixture(scope="session")
def seaweed(tmp_path_factory):
    if not shutil.which("weed"):
        pytest.skip("needs `weed`, of SeaweedFS 4.18 or later: see docs/development.md")
    with buckets.Seaweed(tmp_path_factory.mktemp("seaweed")) as server:
        yield server
    shutil.rmtree(server.folder)


@pytest.fixture
def bucket(seaweed, monkeypatch):
    """The URL of an empty prefix, with its server's keys and endpoint in the environment."""
    for name, value in seaweed.environment.items():
        monkeypatch.setenv(name, value)
    return buckets.new_url()


@pytest.fixture
def proxy(seaweed, bucket, monkeypatch):
    """Stands between the `bucket` and its clients."""
    with buckets.Proxy(seaweed) as proxy:
        monkeypatch.setenv("AWS_ENDPOINT_URL", proxy.endpoint)
        yield proxy


@pytest.fixture(scope="module")
def unprobed():
    """Plans skip the short training by which they estimate their time."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(Estimator, "_probe", lambda *_: EpochCost(1, 1))
        yield


@pytest.fixture
def hashed(monkeypatch):
    """The files that are read for their checksums, in order."""
    paths = []
    digest = hashlib.file_digest

    def noting(file, algorithm):
        paths.append(Path(file.name))
        return digest(file, algorithm)

    monkeypatch.setattr(hashlib, "file_digest", noting)
    return paths


@pytest.fixture(scope="session")
def corpus_folder(tmp_path_factory):
    """163, 19 and 20 simulated headlines in the authors' format."""
    folder = tmp_path_factory.mktemp("corpus")
    Simulation(scale=0.01, seed=0).write(folder)
    return folder


@pytest.fixture(scope="session")
def corpus(corpus_folder):
    return read_corpus(DataSettings(str(corpus_folder)))


@pytest.fixture(scope="session")
def prepared_folder(corpus, tmp_path_factory):
    """The same corpus as `data import` would leave it, which is much quicker to read."""
    folder = tmp_path_factory.mktemp("prepared") / "corpus"
    write_corpus_files(corpus, folder)
    return folder


@pytest.fixture
def own_corpus(corpus_folder, tmp_path):
    """A copy that a test may edit."""
    return shutil.copytree(corpus_folder, tmp_path / "corpus")


@pytest.fixture
def new_store(corpus, tmp_path):
    def create(name="results"):
        store = Store.create(tmp_path / name)
        store.corpora.add(corpus)
        return store

    return create


@pytest.fixture(scope="session")
def tiny_study(corpus_folder, tmp_path_factory):
    """14 trials of 3 epochs."""
    path = tmp_path_factory.mktemp("studies") / "tiny.toml"
    path.write_text(f'[data]\nsource = "{corpus_folder}"\n{TINY_STUDY}')
    return path


@pytest.fixture(scope="session")
def public_data():
    if "D2TCTL_TEST_DATA" not in os.environ:
        pytest.skip("D2TCTL_TEST_DATA names no folder of public corpora: see docs/development.md")
    return Path(os.environ["D2TCTL_TEST_DATA"]).resolve()
