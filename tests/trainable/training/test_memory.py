import pytest
import torch

from tests.trainable.gpu.pretend import GPU, pretend_gpu
from trainable.training.memory import Parts, count_that_fits, parts_for


def needing(parts, tried):
    def work(count):
        tried.append(count)
        if count < parts:
            raise torch.OutOfMemoryError("CUDA out of memory")
        return "done"

    return work


def test_the_next_trial_starts_with_the_parts_that_fitted(tmp_path):
    tried = []
    assert parts_for("scoring", tmp_path).run(needing(3, tried), most=8) == "done"
    parts_for("scoring", tmp_path).run(needing(3, tried), most=8)
    parts_for("beam", tmp_path).run(needing(1, tried), most=8)
    assert tried == [1, 2, 4, 4, 1]


def test_work_that_never_fits_raises_and_is_not_remembered():
    parts = Parts()
    tried = []
    with pytest.raises(torch.OutOfMemoryError):
        parts.run(needing(9, tried), most=4)
    assert tried == [1, 2, 4]
    assert parts.count == 1


def test_another_error_is_not_retried():
    with pytest.raises(ZeroDivisionError):
        Parts().run(lambda count: 1 / (count - 1), most=4)


def test_a_pass_is_sized_by_the_free_memory():
    with pretend_gpu() as gpu:
        gpu.free_bytes = 5000
        assert count_that_fits(100, GPU) == 16
        assert count_that_fits(10_000, GPU) == 1
