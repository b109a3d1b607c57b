r"""A mix of large linear maps, applied one at a time on a CPU."""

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


class BasisByBasis(torch.autograd.Function):
    r"""Computes :math:`\sum_k c_k \mathbf{x} \mathbf{V}_k` for each row. The
    products are in ``dtype``, and all else is in single precision.

    One product with all bases makes a tensor :math:`K` times the size of the
    result, and another for its gradient. Fresh memory of that size is slow.

    ``bases`` are side by side. ``x`` may leave out trailing channels that are
    zero.
    """

    @staticmethod
    def forward(
        ctx: Any, x: Tensor, mix: Tensor, bases: Tensor, dtype: torch.dtype
    ) -> Tensor:
        ctx.save_for_backward(x, mix, bases)
        ctx.dtype = dtype
        out, rows = x.new_zeros(len(x), len(bases)), x.to(dtype)
        for k, basis in enumerate(_split(bases, x.size(1))):
            mapped = product(rows, basis.to(dtype).contiguous())
            out.addcmul_(mix[:, k, None], mapped.float())
        return out

    @staticmethod
    @once_differentiable
    def backward(ctx: Any, grad: Tensor) -> tuple[Tensor | None, ...]:
        x, mix, bases = ctx.saved_tensors
        dtype, used = ctx.dtype, x.size(1)
        grad = grad.to(dtype).contiguous()
        grad_x, grad_mix = torch.zeros_like(x), torch.empty_like(mix)
        grad_bases = _recycled(bases.shape)
        grad_bases[used:] = 0
        columns, mix_rows = (t.to(dtype).T.contiguous() for t in (x, mix))
        pairs = zip(_split(bases, used), _split(grad_bases, used), strict=True)
        for k, (basis, grad_basis) in enumerate(pairs):
            back = product(grad, basis.to(dtype).contiguous().T).float()
            grad_x.addcmul_(mix[:, k, None], back)
            grad_mix[:, k] = back.mul_(x).sum(dim=1)
            grad_basis.copy_(product(columns * mix_rows[k], grad))
        return grad_x, grad_mix, grad_bases, None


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


def _split(bases: Tensor, num_rows: int) -> tuple[Tensor, ...]:
    return bases[:num_rows].split(len(bases), dim=1)
