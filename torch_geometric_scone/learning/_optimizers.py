r"""Makes a model's optimisers, and turns their state into tensors and back."""

import math
from collections.abc import Callable, Iterable
from typing import Any

import torch
from torch import Tensor
from torch.nn import Module, Parameter
from torch.optim import Adam, Optimizer

from .._processes import world_size
from ._adagrad import RowAdagrad
from ._adam import RowAdam
from ._settings import Settings

OptimizerFactory = Callable[[Iterable[Parameter]], Optimizer]

# Marks a stored tensor that the optimiser holds as a Python number.
_NUMBER = '.number'
_INITIAL_SUM = 1e-3


def make_optimizers(
    model: Module,
    settings: Settings,
    sparse: list[Parameter],
    factory: OptimizerFactory | None,
) -> list[Optimizer]:
    r"""Each group's ``peak_lr`` is the rate that the schedule scales."""
    if factory is not None:
        optimizer = factory(model.parameters())
        for group in optimizer.param_groups:
            group['peak_lr'] = float(group['lr'])
        return [optimizer]
    embedding_lr = settings.embedding_lr or settings.lr
    networks: list[Tensor] = []
    tables: list[Tensor] = []
    for name, parameter in model.named_parameters():
        if not any(parameter is table for table in sparse):
            is_table = '_emb' in name and '_emb.encoder.' not in name
            (tables if is_table else networks).append(parameter)
    groups = [
        {'params': networks, 'peak_lr': settings.lr},
        {'params': tables, 'peak_lr': embedding_lr},
    ]
    rows = {'params': sparse, 'peak_lr': embedding_lr}
    device = next(model.parameters()).device
    on_gpu = device.type == 'cuda'
    if on_gpu:  # A CUDA graph reads its rate from the device.
        for group in groups:
            group['lr'] = torch.zeros((), device=device)
    if settings.optimizer == 'adagrad':
        return [RowAdagrad([*groups, rows], _initial_sum(model, settings))]
    optimizers = [RowAdam([rows])] if sparse else []
    return [Adam(groups, fused=True, capturable=on_gpu), *optimizers]


def _initial_sum(model: Module, settings: Settings) -> float:
    r"""From a sum of zero, Adagrad's first step moves every weight by the
    whole rate, which would undo a good start. A gradient grows with the
    entities and the relations alike, so the sum follows both."""
    if not settings.spectral_start or (settings.sharded and world_size() > 1):
        return 0.0
    squares = (x.detach()[:1000].square().mean() for x in model.parameters())
    return _INITIAL_SUM * math.prod(map(float, squares))


def saved_moments(optimizer: Optimizer, model: Module) -> dict[str, Tensor]:
    saved = {}
    for name, parameter in model.named_parameters():
        for key, value in optimizer.state.get(parameter, {}).items():
            if isinstance(value, int | float):
                kind = torch.long if isinstance(value, int) else torch.double
                key, value = key + _NUMBER, torch.tensor(value, dtype=kind)
            if isinstance(value, Tensor):
                saved[f'{name}/{key}'] = value
            elif value is not None:
                raise ValueError(
                    f"The optimiser's {key!r} is a {type(value).__name__}, "
                    f'and only tensors and numbers can be saved'
                )
    return saved


def restore_moments(
    optimizer: Optimizer, model: Module, saved: dict[str, Tensor]
) -> None:
    names = {parameter: name for name, parameter in model.named_parameters()}
    parameters = [
        p for group in optimizer.param_groups for p in group['params']
    ]
    state: dict[int, dict[str, Any]] = {}
    for number, parameter in enumerate(parameters):
        for key, value in under(saved, f'{names[parameter]}/').items():
            is_number = key.endswith(_NUMBER)
            moment = value.item() if is_number else value.clone()
            state.setdefault(number, {})[key.removesuffix(_NUMBER)] = moment
    optimizer.load_state_dict(optimizer.state_dict() | {'state': state})


def reset_moments(optimizer: Optimizer) -> None:
    for state in optimizer.state.values():
        for key, value in state.items():
            # In place, since CUDA graphs hold on to these tensors.
            state[key] = value.zero_() if torch.is_tensor(value) else 0


def under(state: dict[str, Tensor], prefix: str) -> dict[str, Tensor]:
    return {
        key.removeprefix(prefix): value
        for key, value in state.items()
        if key.startswith(prefix)
    }
