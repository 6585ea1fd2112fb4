"""A pretend GPU. It computes on the CPU, but keeps CUDA's rules about where tensors are.

Its tensors report the device `meta`, the only other one that a CPU build of torch can make tensors
for, and hold real values. It cannot show what CUDA's own kernels do: their rounding, the types
that they lack, or a wait inside one.
"""

from contextlib import contextmanager
from functools import cache
from time import perf_counter
from unittest.mock import patch

import torch
from torch import Tensor
from torch.utils._python_dispatch import TorchDispatchMode

GPU = torch.device("meta")
HOST = torch.device("cpu")
aten = torch.ops.aten

INDEXING = {aten.index, aten.index_put, aten.index_put_, aten._index_put_impl_}
COMPOSITE = torch._C.DispatchKey.CompositeImplicitAutograd


class GpuTensor(Tensor):
    __torch_function__ = torch._C._disabled_torch_function_impl

    def __new__(cls, held):
        # A view that is taken in inference mode is an inference tensor only if its base is.
        if torch.is_inference_mode_enabled() and not held.is_inference():
            with torch.inference_mode(False):
                return cls(held)
        tensor = Tensor._make_wrapper_subclass(
            cls, held.shape, held.stride(), held.storage_offset(), dtype=held.dtype, device=GPU
        )
        tensor.held = held
        return tensor

    @classmethod
    def __torch_dispatch__(cls, operation, types, args=(), kwargs=None):
        raise RuntimeError(f"{operation} used the pretend GPU from outside its block or its thread")

    def __repr__(self):
        return f"GpuTensor({self.held})"

    # These three go straight to a tensor's memory, past the dispatcher.
    def tolist(self):
        return self.cpu().tolist()

    def data_ptr(self):
        return self.held.data_ptr()

    @property
    def data(self):
        return Tensor.data.__get__(self)

    @data.setter
    def data(self, other):
        Tensor.data.__set__(self, other)
        self.held = other.held


class PretendGpu(TorchDispatchMode):
    def __init__(self):
        super().__init__()
        self.uploads = self.downloads = 0
        self.calls = 0
        """The operations, on either device, that are more than a view."""
        self.cpu_seconds = 0.0
        """The time inside the operations on the CPU's own tensors."""
        self.free_bytes = 80 * 10**9
        self.syncs = []
        """The operations at which the host would have waited for a GPU's queue to empty."""

    @classmethod
    def _should_skip_dynamo(cls):
        return False  # Nothing here is compiled, and importing the compiler takes seconds.

    def __torch_dispatch__(self, operation, types, args=(), kwargs=None):
        kwargs = kwargs or {}
        tensors = _tensors_in([*args, *kwargs.values()])
        involves_gpu = kwargs.get("device") == GPU or any(tensor.is_meta for tensor in tensors)
        if not involves_gpu and operation.overloadpacket is not aten.to:
            self.calls += not operation.is_view
            started = perf_counter()
            result = operation(*args, **kwargs)
            self.cpu_seconds += perf_counter() - started
            return result
        if _is_composite(operation):
            # In inference mode `to`, `item` and the like arrive whole. Autograd takes them apart.
            with self:
                return operation._op_dk(COMPOSITE, *args, **kwargs)

        self.calls += not operation.is_view
        target = kwargs.get("device") or GPU
        if operation is aten._to_copy.default:
            self._count_copy(operation, args[0], target, kwargs.get("non_blocking"))
        elif operation is aten.copy_.default:
            self._count_copy(operation, args[1], args[0].device, any(args[2:]))
        elif operation.overloadpacket in INDEXING:
            self._check_indexing(operation, *args[:3])
        else:
            _refuse_mixing(operation, tensors)
            if _reads_values(operation):
                self.syncs.append(str(operation))
        if operation is aten._fused_adam_.tensor_lr and kwargs["lr"].dtype != torch.float32:
            raise RuntimeError("CUDA's fused Adam takes its learning rate as fp32")

        on_host = {key: HOST if key == "device" else _held(value) for key, value in kwargs.items()}
        result = operation(*_held(args), **on_host)
        if target == HOST:
            return result
        # An operation in place returns the very tensor that it was given.
        return _wrapped(result, {id(_held(tensor)): tensor for tensor in tensors})

    def _count_copy(self, operation, source, target, non_blocking):
        if source.device == target:
            return
        if target == GPU:
            self.uploads += 1
        else:
            self.downloads += 1
        if not (non_blocking and getattr(source, "is_pretend_pinned", False)):
            self.syncs.append(str(operation))

    def _check_indexing(self, operation, indexed, indices, values=None):
        """CUDA lets the indices be on the host, and a single value. It uploads them, and waits."""
        indices = _tensors_in(indices)
        if indexed.is_cpu or (values is not None and values.is_cpu and values.dim()):
            raise _mixing_error(operation)
        for index in indices:
            self._count_copy(operation, index, GPU, non_blocking=False)
        if any(index.dtype == torch.bool for index in indices):
            self.syncs.append(str(operation))


@contextmanager
def pretend_gpu():
    """Within this block, and on this thread, `GPU` is a device."""
    real_tensor = torch.tensor

    def tensor(data, *, device=None, **options):
        # Asked for a meta tensor, torch drops the values before any dispatch.
        return real_tensor(data, **options).to(device)

    def pin_memory(pageable):
        pinned = pageable.clone()
        pinned.is_pretend_pinned = True
        return pinned

    with (
        patch.object(torch, "tensor", tensor),
        patch.object(Tensor, "pin_memory", pin_memory),
        PretendGpu() as gpu,
        patch.object(torch.cuda, "mem_get_info", lambda: (gpu.free_bytes, gpu.free_bytes)),
    ):
        yield gpu


@cache
def _is_composite(operation):
    return torch._C._dispatch_has_kernel_for_dispatch_key(operation.name(), COMPOSITE)


@cache
def _reads_values(operation):
    """Whether the host must wait for the result, or for its size."""
    tags = operation.tags
    return torch.Tag.data_dependent_output in tags or torch.Tag.dynamic_output_shape in tags


def _refuse_mixing(operation, tensors):
    for tensor in tensors:
        # Arithmetic takes a single number from the host as an argument of its kernel.
        if tensor.is_cpu and (tensor.dim() or torch.Tag.pointwise not in operation.tags):
            raise _mixing_error(operation)


def _mixing_error(operation):
    return RuntimeError(f"Expected all tensors to be on the same device, in {operation}")


def _tensors_in(values):
    found = []
    for value in values:
        if isinstance(value, Tensor):
            found.append(value)
        elif isinstance(value, (list, tuple)):
            found += _tensors_in(value)
    return found


def _held(value):
    if isinstance(value, (list, tuple)):
        return [_held(each) for each in value]
    if isinstance(value, Tensor) and value.is_meta:
        return value.held
    return value


def _wrapped(result, given):
    if isinstance(result, (list, tuple)):
        return type(result)(_wrapped(each, given) for each in result)
    if not isinstance(result, Tensor):
        return result
    return given[id(result)] if id(result) in given else GpuTensor(result)
