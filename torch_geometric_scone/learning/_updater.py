from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn import Module
from torch.nn.utils import get_total_norm

from .._device import fastest_precision
from .._processes import (
    average_sparse_gradients,
    distribute,
    reduce,
    world_size,
)
from ..batches import LOSSES, FactBatch, Loss, TrainBatch
from ..models import BUILT_IN, ArConE, ComplEx, SConE
from ._cuda_graphs import GraphedUpdates, can_be_replayed
from ._optimizers import (
    OptimizerFactory,
    make_optimizers,
    reset_moments,
    restore_moments,
    saved_moments,
    under,
)
from ._settings import CUSTOM, Settings

_WARM_UP_STEPS = 50


class CustomParts(NamedTuple):
    r"""The functions that a user trains with, which a run cannot store."""

    loss: Loss | None = None
    optimizer: OptimizerFactory | None = None

    def check(self, settings: Settings) -> None:
        for name, given in self._asdict().items():
            if getattr(settings, name) == CUSTOM and given is None:
                raise ValueError(
                    f'The run trains with its own {name}, which is not '
                    f'stored: pass the function as {name}= in Python'
                )
        if isinstance(self.loss, Module) and list(self.loss.parameters()):
            raise ValueError(
                'A loss is neither trained nor saved: move its parameters '
                'into the model'
            )


class _Objective(Module):
    r"""The loss as one forward pass, which is what DDP can wrap."""

    def __init__(self, model: Module, loss: str | Loss) -> None:
        super().__init__()
        self.model = model
        self.loss = LOSSES[loss] if isinstance(loss, str) else loss

    def forward(self, batch: TrainBatch | FactBatch) -> Tensor:
        if isinstance(batch, FactBatch):
            assert isinstance(self.model, ComplEx)
            return self.model.loss(*batch)
        return self.loss(*batch.scores(self.model), batch.weight, batch.ignore)


class Updater:
    r"""Trains a model one batch at a time: the loss, the optimiser and its
    schedule.

    On a GPU, a built-in model's update is replayed from a CUDA graph,
    and never waits for the device. In a process group, the gradient is that of
    all ranks' batches joined.

    Args:
        model (torch.nn.Module): The model, already on its device.
        settings (runs.Settings): The loss, rates, schedule and precision.
        loss, optimizer (callable, optional): As in :func:`train`. They replace
            those of the settings.
    """

    def __init__(
        self,
        model: Module,
        settings: Settings,
        *,
        loss: Loss | None = None,
        optimizer: OptimizerFactory | None = None,
    ) -> None:
        CustomParts(loss, optimizer).check(settings)
        self.model = model
        self.settings = settings
        self.device = next(model.parameters()).device
        self.precision = settings.precision or fastest_precision(self.device)
        self.step = 0
        self._num_drops = 0
        self._sparse = [
            parameter
            for module in model.modules()
            if getattr(module, 'sparse', False)
            for parameter in module.parameters(recurse=False)
            if parameter.requires_grad
        ]

        self._objective: Module = _Objective(model, loss or settings.loss)
        if world_size() > 1:
            self._objective = self._distributed(self._objective)
        self._optimizers = make_optimizers(
            model, settings, self._sparse, optimizer
        )
        self._graphs = None
        if (
            self.device.type == 'cuda'
            and settings.cuda_graphs
            and not (self._sparse or loss or optimizer)
            and world_size() == 1
        ):
            self._graphs = GraphedUpdates(self.device)

    def __call__(
        self, batch: TrainBatch | FactBatch, progress: float = 0.0
    ) -> Tensor:
        r"""Makes one update and returns its loss, still on the device.

        Args:
            batch (TrainBatch): A batch, as :class:`TrainLoader` gives it.
            progress (float, optional): The share of the budget spent, which
                sets the learning rate. (default: :obj:`0.0`)
        """
        self._follow_schedule(progress)
        self.step += 1
        if self._graphs is not None and can_be_replayed(self.model):
            return self._graphs(self._eager_update, batch)
        return self._eager_update(batch)

    def _distributed(self, objective: Module) -> Module:
        # A batch may lack an operator that another model has to learn.
        is_known = type(self.model) in (SConE, ArConE, ComplEx)
        may_skip = not is_known or self.settings.model not in BUILT_IN
        return distribute(objective, self._sparse, may_skip)

    def _eager_update(self, batch: TrainBatch | FactBatch) -> Tensor:
        self.model.zero_grad()
        loss = self._backward(batch)
        if self.settings.max_grad_norm is not None:
            self._clip_gradients(self.settings.max_grad_norm)
        for optimizer in self._optimizers:
            optimizer.step()
        return loss.detach()

    def _backward(self, batch: TrainBatch | FactBatch) -> Tensor:
        batch = batch.to(self.device)
        is_bf16 = self.precision == 'bf16'
        with torch.autocast(self.device.type, torch.bfloat16, is_bf16):
            loss = self._objective(batch)
        if world_size() > 1:  # DDP averages ranks; the loss weighs queries.
            weight = batch.weight.sum()
            share = weight / reduce(weight.clone(), 'SUM')
            (loss * share * world_size()).backward()
            self._average_tables()
        else:
            loss.backward()
        return loss

    def _average_tables(self) -> None:
        average_sparse_gradients(self._sparse)

    def _clip_gradients(self, max_norm: float) -> None:
        r"""Unlike torch's function, this takes sparse gradients."""
        dense, sparse = [], []
        for parameter in self.model.parameters():
            if parameter.grad is not None and parameter.grad.is_sparse:
                parameter.grad = parameter.grad.coalesce()
                sparse.append(parameter.grad.values())
            elif parameter.grad is not None:
                dense.append(parameter.grad)
        tables = [self._norm_of_tables(sparse)] if sparse else []
        norm = get_total_norm(dense + tables)
        factor = (max_norm / (norm + 1e-6)).clamp(max=1)
        for value in dense + sparse:
            value.mul_(factor)

    def _norm_of_tables(self, values: list[Tensor]) -> Tensor:
        return get_total_norm(values)

    def _follow_schedule(self, progress: float) -> None:
        if self.settings.schedule == 'linear':
            factor = min(1, (self.step + 1) / _WARM_UP_STEPS) * (1 - progress)
        elif self.settings.schedule == 'constant':
            factor = 1.0
        else:
            num_drops = (progress >= 0.5) + (progress >= 0.75)
            if num_drops > self._num_drops:
                for optimizer in self._optimizers:
                    reset_moments(optimizer)
            self._num_drops, factor = num_drops, 5.0**-num_drops
        for optimizer in self._optimizers:
            for group in optimizer.param_groups:
                if isinstance(group['lr'], Tensor):
                    group['lr'].fill_(factor * group['peak_lr'])
                else:
                    group['lr'] = factor * group['peak_lr']

    def state_dict(self) -> dict[str, Tensor]:
        r"""Returns the weights, the moments and the schedule's position."""
        state = {f'model/{k}': v for k, v in self.model.state_dict().items()}
        for optimizer in self._optimizers:
            for key, value in saved_moments(optimizer, self.model).items():
                state[f'{self.settings.optimizer}/{key}'] = value
        state['schedule'] = torch.tensor([self.step, self._num_drops])
        return state

    def load_state_dict(self, state: dict[str, Tensor]) -> None:
        r"""Continues from :meth:`state_dict`, before any update of its own."""
        self.model.load_state_dict(under(state, 'model/'))
        moments = under(state, f'{self.settings.optimizer}/')
        for optimizer in self._optimizers:
            restore_moments(optimizer, self.model, moments)
        self.step, self._num_drops = state['schedule'].tolist()
