r"""Fits weights to examples, which it draws by importance sampling."""

import copy
from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor

from .._budgets import Budget
from .._optimize import minimize
from ._examples import Examples
from ._networks import Correction

# Returns the loss of each example, without its weight.
Loss = Callable[[Examples], Tensor]

_BATCH_SIZE = 2048
# One in this many groups of examples validates a correction.
_VALIDATION_STRIDE = 8


def fit_weights(
    param_groups: list[dict[str, Any]],
    loss: Loss,
    examples: Examples,
    budget: Budget,
    lr: float,
    penalty: Callable[[], Tensor] | None = None,
) -> None:
    r"""Lowers the weighted sum of the examples' ``loss``, plus ``penalty``."""
    # Examples with a low loss at the start are drawn seldom, and weigh more.
    rate = examples.weight * loss(examples).detach().abs().clamp(max=1)
    rate = rate.double() + 0.05 * rate.mean() + 1e-12
    examples = examples._replace(weight=(examples.weight / rate).float())
    cumulative = rate.cpu().cumsum(0)
    total, size = float(cumulative[-1]), min(_BATCH_SIZE, 2 * len(rate))
    generator = torch.Generator().manual_seed(0)

    def batch_loss() -> Tensor:
        draws = torch.rand(size, generator=generator, dtype=torch.float64)
        rows = torch.searchsorted(cumulative, draws * total)
        batch = examples.take(rows.to(rate.device))
        value = (loss(batch) * batch.weight).mean()
        return value if penalty is None else value + penalty() / total

    optimizer = torch.optim.AdamW(
        param_groups, lr, betas=(0.9, 0.98), weight_decay=0
    )
    minimize(batch_loss, optimizer, budget.schedule(), max_grad_norm=5.0)


@torch.no_grad()
def fit_correction(
    network: Correction,
    loss: Loss,
    examples: Examples,
    budget: Budget,
    weight_decay: float,
) -> None:
    r"""Fits the network, and undoes that unless it lowers the loss of some
    examples that were left out."""
    is_valid = examples.group % _VALIDATION_STRIDE == 0
    train, valid = examples.take(~is_valid), examples.take(is_valid)
    if len(train.x) == 0:
        return
    network.standardise(examples.x)
    start, before = copy.deepcopy(network.state_dict()), loss(valid)
    shared = [w for w in network.parameters() if w is not network.by_relation]
    param_groups = [
        {'params': shared, 'weight_decay': weight_decay},
        {'params': [network.by_relation], 'weight_decay': 10 * weight_decay},
    ]
    fit_weights(param_groups, loss, train, budget, lr=0.005)
    if not ((loss(valid) - before) * valid.weight).sum() < 0:
        network.load_state_dict(start)
