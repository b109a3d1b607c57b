"""A stand-in for a GPU on a CPU build of torch, once backend.cpp is loaded.

Its tensors compute on the CPU and claim to be on `cuda:0`. As CUDA does, it
refuses operations that mix devices, and waits for the host during a capture.
It covers neither Triton, NCCL, streams nor sparse gradients.
"""

import contextlib
import copy
from collections import Counter

import torch
import torch._dynamo  # Optimisers import it, which must precede the patches.
from torch.utils import _pytree as tree
from torch.utils._python_dispatch import (
    TorchDispatchMode,
    _disable_current_modes,
)

aten = torch.ops.aten
COPIES = {aten.copy_.default, aten._to_copy.default}
INDEXING = {aten.index, aten.index_put, aten.index_put_, aten._index_put_impl_}
READS_VALUES = {
    torch.Tag.data_dependent_output,
    torch.Tag.dynamic_output_shape,
}

counts = Counter()
capturing = []


class OnDevice(torch.Tensor):
    __torch_function__ = torch._C._disabled_torch_function_impl

    def __new__(cls, real):
        self = cls._make_wrapper_subclass(
            cls,
            real.shape,
            real.stride(),
            real.storage_offset(),
            dtype=real.dtype,
            device='cuda:0',
        )
        self.real_tensor = real
        return self

    @classmethod
    def __torch_dispatch__(cls, op, _, args=(), kwargs=None):
        return dispatch(op, args, kwargs or {})

    def tolist(self):
        return self.real_tensor.tolist()

    def numpy(self, *, force=False):
        if not force:
            raise TypeError('A tensor on a GPU has no NumPy view')
        return self.real_tensor.numpy(force=True)

    def __format__(self, spec):
        return format(self.real_tensor, spec)

    def __repr__(self):
        return f'OnDevice({self.real_tensor})'

    def __deepcopy__(self, memo):
        twin = OnDevice(copy.deepcopy(self.real_tensor, memo))
        twin._is_param = isinstance(self, torch.nn.Parameter)
        return twin.requires_grad_(self.requires_grad)


class Factories(TorchDispatchMode):
    """Catches the calls that make a tensor on the device from none."""

    def __torch_dispatch__(self, op, _, args=(), kwargs=None):
        return dispatch(op, args, kwargs or {})


def tensors_in(value):
    return [x for x in tree.tree_leaves(value) if torch.is_tensor(x)]


def check_devices(op, args, on_host, leaves_device):
    """Raises where CUDA would."""
    if op in COPIES:
        waits = on_host or leaves_device
    elif op.overloadpacket in INDEXING:
        values = tensors_in(args[2:3])
        if args[0].is_cpu or any(x.is_cpu and x.dim() > 0 for x in values):
            raise RuntimeError(f'{op} mixes devices')
        has_mask = any(x.dtype == torch.bool for x in tensors_in(args[1]))
        waits = on_host or has_mask
    else:
        written = tensors_in(args[:1]) if op._schema.is_mutable else []
        if any(x.dim() > 0 for x in on_host) or any(x.is_cpu for x in written):
            raise RuntimeError(f'{op} mixes devices')
        waits = READS_VALUES & set(op.tags)
    if waits and capturing:
        raise RuntimeError(f'{op} waits for the device during a capture')


def dispatch(op, args, kwargs):
    given = tensors_in((args, kwargs))
    wrappers = [x for x in given if isinstance(x, OnDevice)]
    target = kwargs.get('device')
    is_for_device = bool(wrappers) if target is None else target.type == 'cuda'
    if not (wrappers or is_for_device):
        return op(*args, **kwargs)
    counts['operations'] += 1
    if op is aten.copy_.default:
        is_for_device = args[0].is_cuda
    if wrappers or op in COPIES:
        on_host = [x for x in given if not isinstance(x, OnDevice)]
        check_devices(op, args, on_host, not is_for_device)

    real_args, real_kwargs = tree.tree_map_only(
        OnDevice, lambda x: x.real_tensor, (args, kwargs)
    )
    if target is not None and is_for_device:
        real_kwargs |= {'device': torch.device('cpu')}
    if capturing:
        result = capturing[0].record(op, real_args, real_kwargs)
    else:
        result = op(*real_args, **real_kwargs)
    if torch.Tag.inplace_view in op.tags:
        reshape_wrapper(op, args, kwargs)
    if not is_for_device:
        return result
    same = {id(x.real_tensor): x for x in wrappers if op._schema.is_mutable}
    return tree.tree_map_only(
        torch.Tensor,
        lambda x: same[id(x)] if id(x) in same else OnDevice(x),
        result,
    )


def reshape_wrapper(op, args, kwargs):
    """The meta kernel changes a wrapper's shape, and touches no memory."""
    with (
        torch._C._DisableTorchDispatch(),
        torch._C._PreserveDispatchKeyGuard(),
    ):
        torch._C._set_meta_in_tls_dispatch_include(True)
        op(*args, **kwargs)


class Graph:
    """Like a CUDA graph, it repeats its operations on the same memory."""

    def __init__(self):
        self.calls, self.overwritten = [], []

    def record(self, op, args, kwargs):
        for argument, value in zip(op._schema.arguments, args, strict=False):
            if argument.alias_info and argument.alias_info.is_write:
                self.overwritten += [(x, x.clone()) for x in tensors_in(value)]
        result = op(*args, **kwargs)
        if not op.is_view and torch.Tag.inplace_view not in op.tags:
            self.calls.append((op, args, kwargs, tensors_in(result)))
        return result

    @contextlib.contextmanager
    def capture(self, *_, **__):
        capturing.append(self)
        try:
            yield
        finally:
            capturing.clear()
        with torch.no_grad(), _disable_current_modes():
            while self.overwritten:  # A real capture computes nothing.
                tensor, before = self.overwritten.pop()
                tensor.copy_(before)

    def replay(self):
        counts['replays'] += 1
        with torch.no_grad(), _disable_current_modes():
            for op, args, kwargs, outputs in self.calls:
                results = tensors_in(op(*args, **kwargs))
                for output, result in zip(outputs, results, strict=True):
                    if output.data_ptr() != result.data_ptr():
                        output.copy_(result)


class Idle(contextlib.nullcontext):
    def is_capturing(self):
        return bool(capturing)


def install():
    from torch_geometric_scone.functional import _cpu_kernels, _pairwise

    def returning(value):
        return lambda *_, **__: value

    vars(torch.cuda).update(
        CUDAGraph=Graph,
        graph=Graph.capture,
        Stream=Idle,
        device=Idle,
        is_current_stream_capturing=Idle().is_capturing,
        is_available=returning(True),
        is_bf16_supported=returning(True),
        device_count=returning(1),
        current_device=returning(0),
        get_device_capability=returning((9, 0)),
        _lazy_init=returning(None),
        graph_pool_handle=returning(None),
        get_rng_state=returning(None),
        set_rng_state=returning(None),
        manual_seed_all=returning(None),
    )
    vars(torch.accelerator).update(
        current_accelerator=returning(torch.device('cuda')),
        current_stream=returning(Idle()),
        device_count=returning(1),
    )
    torch.Tensor.pin_memory = lambda tensor: tensor
    _pairwise._kernels = returning(_cpu_kernels)
    torch._C._set_only_lift_cpu_tensors(True)
    torch.__future__.set_overwrite_module_params_on_conversion(True)
    torch.autograd.set_multithreading_enabled(False)
    Factories().__enter__()
