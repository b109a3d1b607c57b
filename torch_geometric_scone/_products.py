r"""Large matrix products that need no gradient."""

import torch
from torch import Tensor

# MKL, behind `torch.mm`, runs below its best on AMD processors.
_USE_ONEDNN = torch.backends.mkldnn.is_available() and (
    torch.backends.cpu.get_cpu_capability() in ('AVX2', 'AVX512')
)


def product(a: Tensor, b: Tensor) -> Tensor:
    r"""``b`` or its transpose must be contiguous, or oneDNN crawls."""
    if _USE_ONEDNN and a.is_cpu and a.dtype == torch.float32 and a.numel() > 0:
        return torch.ops.mkldnn._linear_pointwise(a, b.T, None, 'none', [], '')
    return a @ b
