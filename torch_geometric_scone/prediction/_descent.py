r"""Fits a predictor's parts to weighted examples."""

import copy
from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor

from .._progress import tracked
from ._examples import Examples
from ._networks import Correction

Loss = Callable[[Examples], Tensor]

_BATCH_SIZE = 2048
_LEFT_OUT = 8


def descend(
    groups: list[dict[str, Any]],
    loss: Loss,
    examples: Examples,
    steps: int,
    lr: float,
    penalty: Callable[[], Tensor] | None = None,
) -> None:
    r"""Lowers the weighted sum of the examples' ``loss``, plus ``penalty``."""
    # An example that the start already gets right needs few visits.
    need = examples.weight * loss(examples).detach().abs().clamp(max=1)
    need = need.double() + 0.05 * need.mean() + 1e-12
    examples = examples._replace(weight=(examples.weight / need).float())
    cumulative = need.cpu().cumsum(0)
    total, size = float(cumulative[-1]), min(_BATCH_SIZE, 2 * len(need))
    generator = torch.Generator().manual_seed(0)
    optimizer = torch.optim.AdamW(groups, betas=(0.9, 0.98), weight_decay=0)
    weights = [weight for group in groups for weight in group['params']]
    for step in tracked(range(steps), 'Fitting'):
        draws = torch.rand(size, generator=generator, dtype=torch.float64)
        rows = torch.searchsorted(cumulative, draws * total)
        batch = examples.take(rows.to(need.device))
        with torch.enable_grad():
            value = (loss(batch) * batch.weight).mean()
            if penalty is not None:
                value = value + penalty() / total
            value.backward()
        torch.nn.utils.clip_grad_norm_(weights, 5.0)
        for group in optimizer.param_groups:
            group['lr'] = lr * (1 - step / steps)
        optimizer.step()
        optimizer.zero_grad()


@torch.no_grad()
def fit_correction(
    network: Correction,
    loss: Loss,
    examples: Examples,
    steps: int,
    decay: float,
) -> None:
    r"""Leaves out an eighth of the examples' groups, and goes back to no
    correction if that suits them better."""
    is_left_out = examples.group % _LEFT_OUT == 0
    taught, rest = examples.take(~is_left_out), examples.take(is_left_out)
    if len(taught.x) == 0:
        return
    network.standardise(examples.x)
    start, before = copy.deepcopy(network.state_dict()), loss(rest)
    shared = [w for w in network.parameters() if w is not network.by_relation]
    groups = [
        {'params': shared, 'weight_decay': decay},
        {'params': [network.by_relation], 'weight_decay': 10 * decay},
    ]
    descend(groups, loss, taught, steps, 0.005)
    if not ((loss(rest) - before) * rest.weight).sum() < 0:
        network.load_state_dict(start)
