r"""Large matrix products on a CPU."""

from typing import Any

import torch
from torch import Tensor

# MKL, behind `torch.mm`, runs below its best on AMD processors.
_USE_ONEDNN = torch.backends.mkldnn.is_available() and (
    torch.backends.cpu.get_cpu_capability() in ('AVX2', 'AVX512')
)


def product(a: Tensor, b: Tensor) -> Tensor:
    r"""Takes no gradient. ``b`` or its transpose must be contiguous, or oneDNN
    crawls."""
    if _USE_ONEDNN and a.is_cpu and a.dtype == torch.float32 and a.numel() > 0:
        return torch.ops.mkldnn._linear_pointwise(a, b.T, None, 'none', [], '')
    return a @ b


class AffineMap(torch.autograd.Function):
    r"""Is :func:`torch.nn.functional.linear` of rows, by :func:`product`."""

    generate_vmap_rule = True

    @staticmethod
    def forward(x: Tensor, weight: Tensor, bias: Tensor) -> Tensor:
        return product(x, weight.T).add_(bias)

    @staticmethod
    def setup_context(ctx: Any, inputs: Any, output: Tensor) -> None:
        ctx.save_for_backward(*inputs[:2])

    @staticmethod
    def backward(ctx: Any, grad: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        x, weight = ctx.saved_tensors
        # A second derivative needs a product that takes a gradient.
        times: Any = torch.mm if torch.is_grad_enabled() else product
        grad = grad.contiguous()
        return times(grad, weight), times(grad.T, x), grad.sum(dim=0)
