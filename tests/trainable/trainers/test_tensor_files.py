import torch
from hypothesis import given
from hypothesis import strategies as st
from safetensors.torch import save

from trainable.trainers.tensor_files import read_tensors, tensor_chunks

NAMES = st.text("ab.é重0", min_size=1, max_size=5)
SHAPES = st.lists(st.integers(0, 3), max_size=3)


@given(st.dictionaries(NAMES, SHAPES, min_size=1, max_size=4))
def test_the_stream_is_byte_for_byte_what_safetensors_writes(shapes):
    tensors = {name: torch.randn(shape) for name, shape in shapes.items()}
    assert b"".join(tensor_chunks(tensors)) == save(tensors)


def test_a_file_is_read_whatever_its_name(tmp_path):
    weight = torch.arange(6.0).view(2, 3).T
    path = tmp_path / "caf\udce9:1"
    path.write_bytes(b"".join(tensor_chunks({"weight": weight})))
    assert read_tensors(path)["weight"].equal(weight)
