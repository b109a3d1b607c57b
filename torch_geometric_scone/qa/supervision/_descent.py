import time
from collections.abc import Callable, Iterator
from contextlib import closing

import torch
from torch import Tensor

from ..._progress import ProgressBar

BATCH_SIZE = 32
_WARM_UP = 0.05


def descend(
    module: torch.nn.Module,
    loss: Callable[[], Tensor],
    schedule: Iterator[float],
    rate: float,
) -> int:
    r"""Adam, with a rate that warms up and then falls to zero. Returns the
    number of updates."""
    weights = [p for p in module.parameters() if p.requires_grad]
    optimizer = torch.optim.Adam(weights, fused=True)
    started, mean, step = time.monotonic(), None, 0
    module.train()
    with closing(ProgressBar(0.0, 0, 0.0, BATCH_SIZE)) as bar:
        for step, progress in enumerate(schedule, 1):
            warmth = min(1, (progress + 0.005) / _WARM_UP)
            optimizer.param_groups[0]['lr'] = rate * warmth * (1 - progress)
            (value := loss()).backward()
            if not torch.nn.utils.clip_grad_norm_(weights, 1.0).isfinite():
                raise FloatingPointError(
                    f'A gradient is NaN or infinite at update {step:,}, so '
                    f'nothing was saved. Try a lower learning rate'
                )
            optimizer.step()
            optimizer.zero_grad()
            mean = (
                value.item()
                if mean is None
                else 0.95 * mean + 0.05 * value.item()
            )
            if step > 1:
                bar.show(progress, step, time.monotonic() - started, mean)
    module.eval()
    return step
