from functools import cache

import pytest

from tests.pretrained import tiny_writer
from tests.trainable.pretrained.tuning import Setup


@pytest.fixture(scope="session")
def setup_of(tmp_path_factory):
    @cache
    def setup_of(family, dropout=0.0):
        folder = tmp_path_factory.mktemp(family)
        return Setup(folder, tiny_writer(folder / "model", family, dropout))

    return setup_of


@pytest.fixture(params=["t5", "llama"])
def each_kind(request, setup_of):
    return setup_of(request.param)


@pytest.fixture
def t5(setup_of):
    return setup_of("t5")
