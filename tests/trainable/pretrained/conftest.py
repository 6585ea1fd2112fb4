from functools import cache

import pytest

from tests.trainable.pretrained.tuning import Setup


@pytest.fixture(scope="session")
def setup_of(tmp_path_factory):
    return cache(
        lambda family, dropout=0.0: Setup(tmp_path_factory.mktemp(family), family, dropout)
    )


@pytest.fixture(params=["t5", "bart", "llama", "gpt2"])
def each_family(request, setup_of):
    return setup_of(request.param)


@pytest.fixture(params=["t5", "llama"])
def each_kind(request, setup_of):
    return setup_of(request.param)


@pytest.fixture
def t5(setup_of):
    return setup_of("t5")
