from collections.abc import Callable

import torch
from torch import Tensor
from torch.optim import Adam, Optimizer, SparseAdam

from .._device import fastest_precision
from .._processes import (
    average_sparse_gradients,
    distribute,
    reduce,
    world_size,
)
from ..models import ComplEx, QueryEmbedding, SConE
from ..runs import Settings
from ._adagrad import RowAdagrad
from ._batches import TrainBatch
from ._cuda_graphs import GraphedUpdates
from ._fact_batches import FactBatch
from ._losses import LOSSES

_WARM_UP_STEPS = 50


class _Objective(torch.nn.Module):
    r"""The loss as one forward pass, which is what DDP can wrap."""

    def __init__(self, model: QueryEmbedding, loss: str) -> None:
        super().__init__()
        self.model = model
        self.loss = LOSSES[loss]

    def forward(self, batch: TrainBatch | FactBatch) -> Tensor:
        if isinstance(batch, FactBatch):
            assert isinstance(self.model, ComplEx)
            return self.model.loss(*batch)
        return self.loss(*batch.scores(self.model), batch.weight, batch.ignore)


class Updater:
    r"""Trains a model one batch at a time: the loss, the optimiser and its
    schedule.

    On a GPU an update by Adam is replayed from a CUDA graph, and never waits
    for the device. In a process group, the gradient is that of all ranks'
    batches joined.

    Args:
        model (QueryEmbedding): The model, already on its device.
        settings (Settings): The loss, rates, schedule and precision.
    """

    def __init__(self, model: QueryEmbedding, settings: Settings) -> None:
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

        self._objective: torch.nn.Module = _Objective(model, settings.loss)
        if world_size() > 1:
            # A batch may lack an operator that another model has to learn.
            may_skip = not isinstance(model, (SConE, ComplEx))
            self._objective = distribute(
                self._objective, self._sparse, may_skip
            )
        self._optimizers = self._make_optimizers()
        self._update: Callable[..., Tensor] = self._eager_update
        is_recordable = (
            not self._sparse
            and world_size() == 1
            and settings.optimizer == 'adam'
            and settings.queries != 'facts'
        )
        if (
            self.device.type == 'cuda'
            and is_recordable
            and settings.cuda_graphs
        ):
            self._update = GraphedUpdates(self._eager_update, self.device)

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
        return self._update(batch)

    def _eager_update(self, batch: TrainBatch | FactBatch) -> Tensor:
        batch = batch.to(self.device)
        self.model.zero_grad()
        is_bf16 = self.precision == 'bf16'
        with torch.autocast(self.device.type, torch.bfloat16, is_bf16):
            loss = self._objective(batch)
        if world_size() > 1:  # DDP averages ranks; the loss weighs queries.
            own = batch.weight.sum()
            share = own / reduce(own.clone(), 'SUM')
            (loss * share * world_size()).backward()
            average_sparse_gradients(self._sparse)
        else:
            loss.backward()
        for optimizer in self._optimizers:
            optimizer.step()
        return loss.detach()

    def _make_optimizers(self) -> list[Optimizer]:
        lr = self.settings.lr
        embedding_lr = self.settings.embedding_lr or lr
        networks: list[Tensor] = []
        tables: list[Tensor] = []
        for name, parameter in self.model.named_parameters():
            if not any(parameter is table for table in self._sparse):
                (tables if '_emb' in name else networks).append(parameter)
        groups = [
            {'params': networks, 'peak_lr': lr},
            {'params': tables, 'peak_lr': embedding_lr},
        ]
        rows = {'params': self._sparse, 'peak_lr': embedding_lr}
        if self.settings.optimizer == 'adagrad':
            return [RowAdagrad([*groups, rows])]
        optimizers = [SparseAdam([rows])] if self._sparse else []
        on_gpu = self.device.type == 'cuda'
        if on_gpu:  # A CUDA graph reads its rate from the device.
            for group in groups:
                group['lr'] = torch.zeros((), device=self.device)
        return [Adam(groups, fused=True, capturable=on_gpu), *optimizers]

    def _follow_schedule(self, progress: float) -> None:
        if self.settings.schedule == 'linear':
            factor = min(1, (self.step + 1) / _WARM_UP_STEPS) * (1 - progress)
        else:
            num_drops = (progress >= 0.5) + (progress >= 0.75)
            if num_drops > self._num_drops:
                self._reset_moments()
            self._num_drops, factor = num_drops, 5.0**-num_drops
        for optimizer in self._optimizers:
            for group in optimizer.param_groups:
                if isinstance(group['lr'], Tensor):
                    group['lr'].fill_(factor * group['peak_lr'])
                else:
                    group['lr'] = factor * group['peak_lr']

    def _reset_moments(self) -> None:
        for optimizer in self._optimizers:
            for state in optimizer.state.values():
                for key, value in state.items():
                    # In place, since CUDA graphs hold on to these tensors.
                    state[key] = value.zero_() if torch.is_tensor(value) else 0

    def state_dict(self) -> dict[str, Tensor]:
        r"""Returns the weights, the moments and the schedule's position."""
        kind = self.settings.optimizer
        state = {f'model/{k}': v for k, v in self.model.state_dict().items()}
        for name, parameter in self.model.named_parameters():
            for optimizer in self._optimizers:
                for key, value in optimizer.state.get(parameter, {}).items():
                    state[f'{kind}/{name}/{key}'] = torch.as_tensor(value)
        state['schedule'] = torch.tensor([self.step, self._num_drops])
        return state

    def load_state_dict(self, state: dict[str, Tensor]) -> None:
        r"""Continues from :meth:`state_dict`, before any update of its own."""
        self.model.load_state_dict(_under(state, 'model/'))
        kind = self.settings.optimizer
        names = {p: name for name, p in self.model.named_parameters()}
        for optimizer in self._optimizers:
            for group in optimizer.param_groups:
                for parameter in group['params']:
                    saved = _under(state, f'{kind}/{names[parameter]}/')
                    moments: dict[str, Tensor | int] = {
                        key: value.to(self.device, copy=True)
                        for key, value in saved.items()
                    }
                    if moments and isinstance(optimizer, SparseAdam):
                        moments['step'] = int(moments['step'])
                    optimizer.state[parameter] = moments
        self.step, self._num_drops = state['schedule'].tolist()


def _under(state: dict[str, Tensor], prefix: str) -> dict[str, Tensor]:
    return {
        key.removeprefix(prefix): value
        for key, value in state.items()
        if key.startswith(prefix)
    }
