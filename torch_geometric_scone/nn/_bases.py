r"""A mix of large linear maps, applied a slice at a time on a CPU."""

import weakref
from collections import deque
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.autograd.function import once_differentiable

from .._products import product

# A backward pass needs two gradients at a time: the sum and the next term.
_spare: deque[np.ndarray] = deque(maxlen=2)
# So many input channels meet all bases in one product.
_CHANNELS = 40


class MixedBases(torch.autograd.Function):
    r"""Computes :math:`\sum_k c_k \mathbf{x} \mathbf{V}_k` for each row, as
    the product of :math:`\mathbf{x} \otimes \mathbf{c}` with their rows. The
    products are in ``dtype``, and all else is in single precision.

    The outer product is :math:`K` times the size of the input. Fresh memory of
    that size is slow, so it is made for a few channels at a time. Their rows
    of all bases lie together, and need no copy.

    ``bases`` are side by side. ``x`` may leave out trailing channels that are
    zero.
    """

    @staticmethod
    def forward(
        ctx: Any, x: Tensor, mix: Tensor, bases: Tensor, dtype: torch.dtype
    ) -> Tensor:
        ctx.save_for_backward(x, mix, bases)
        ctx.dtype = dtype
        out = x.new_zeros(len(x), len(bases))
        for channels in _slices(x):
            outer = (x[:, channels, None] * mix[:, None]).flatten(1)
            out += product(outer.to(dtype), _rows(bases, channels).to(dtype))
        return out

    @staticmethod
    @once_differentiable
    def backward(ctx: Any, grad: Tensor) -> tuple[Tensor | None, ...]:
        x, mix, bases = ctx.saved_tensors
        dtype = ctx.dtype
        grad = grad.to(dtype).contiguous()
        # With the batch along the last axis, sums run over whole rows.
        columns, mix = x.T.contiguous(), mix.T.contiguous()
        grad_x, grad_mix = torch.empty_like(columns), torch.zeros_like(mix)
        grad_bases = _recycled(bases.shape)
        grad_bases[len(columns) :] = 0
        for channels in _slices(x):
            part = columns[channels, None]
            back = product(_rows(bases, channels).to(dtype), grad.T).float()
            back = back.unflatten(0, (len(part), len(mix)))
            grad_x[channels] = (back * mix).sum(dim=1)
            grad_mix += back.mul_(part).sum(dim=0)
            outer = torch.mul(part, mix, out=back).flatten(0, 1)
            _rows(grad_bases, channels).copy_(product(outer.to(dtype), grad))
        return grad_x.T, grad_mix.T, grad_bases, None


def _recycled(shape: tuple[int, ...]) -> Tensor:
    r"""Like :func:`torch.empty`, in memory that an earlier result gave up."""
    try:
        memory = _spare.pop()
    except IndexError:
        memory = None
    if memory is None or memory.shape != shape:
        memory = np.empty(shape, np.float32)
    lease = memory.view()  # Lives exactly as long as the tensor's storage.
    weakref.finalize(lease, _spare.append, memory)
    return torch.from_numpy(lease)


def _slices(x: Tensor) -> list[slice]:
    starts = range(0, x.size(1), _CHANNELS)
    return [slice(at, min(at + _CHANNELS, x.size(1))) for at in starts]


def _rows(bases: Tensor, channels: slice) -> Tensor:
    r"""One row for each of these channels and each basis."""
    return bases[channels].reshape(-1, len(bases))
