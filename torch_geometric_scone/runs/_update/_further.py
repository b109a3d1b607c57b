r"""Trains a finished run on, for a time."""

from contextlib import closing

import torch
from torch import Tensor
from torch.nn import Module

from ..._budgets import Budget
from ..._log import logger
from ..._progress import ProgressBar
from ...batches import TrainLoader
from ...datasets import QueryDataset
from ...graph import KnowledgeGraph
from ...learning import (
    CustomParts,
    Settings,
    Updater,
    fitted_predictor,
    preset,
    stage_budgets,
)
from ...models import ComplEx
from ...prediction import Predictor, with_single_gaps
from .._storage import empty_model

# Training goes on from this point of the learning rate's schedule, since the
# full rate would undo much of what was learned.
_START_PROGRESS = 0.75
# With less time than this, a new fit is worse than the one that is there.
_MIN_FIT_SECONDS = 15


def train_further(
    model: Module,
    predictor: Predictor | None,
    graph: KnowledgeGraph,
    settings: Settings,
    state: dict[str, Tensor],
    minutes: float,
    custom: CustomParts,
) -> tuple[dict[str, Tensor], Predictor | None]:
    r"""Divides the time as the run did. Returns the state to resume from."""
    settings = settings.replace(minutes=minutes)
    seconds, seen = 60 * minutes, graph
    if predictor is not None:
        seen = with_single_gaps(graph, settings.seed)
    budgets = stage_budgets(settings)
    fit_seconds = (budgets.fit and budgets.fit.seconds) or 0.0
    is_refitted = predictor is not None and fit_seconds >= _MIN_FIT_SECONDS
    if is_refitted:
        seconds -= fit_seconds
    if predictor is not None and predictor.model is not model:
        share = 0.5
        if budgets.complex and budgets.complex.seconds:
            share = budgets.complex.seconds / (60 * minutes)
        _train_complex(predictor.model, seen, settings, share * seconds)
        seconds, seen = (1 - share) * seconds, graph
    if settings.freeze_entities:
        model.get_submodule('node_emb').requires_grad_(False)
    state = _train(model, seen, settings, seconds, state, custom)
    if predictor is not None and is_refitted:
        complex_ = predictor.model.eval()
        predictor = fitted_predictor(
            complex_, graph, settings, 1.0, fit_seconds, predictor
        )
    return state, predictor


def _train_complex(
    model: ComplEx, graph: KnowledgeGraph, settings: Settings, seconds: float
) -> None:
    r"""The run keeps only this model's weights, and not its settings, so a
    copy with the default settings is trained."""
    device = model.node_emb.weight.device
    twin_settings = preset(
        'default',
        graph,
        device=device,
        model='complex',
        hidden_channels=model.hidden_channels,
        precision=settings.precision,
        seed=settings.seed + 1,
    )
    twin = empty_model(twin_settings, graph).to(device)
    twin.load_state_dict(model.state_dict())
    _train(twin, graph, twin_settings, seconds, {}, CustomParts())
    model.load_state_dict(twin.state_dict())


def _train(
    model: Module,
    graph: KnowledgeGraph,
    settings: Settings,
    seconds: float,
    state: dict[str, Tensor],
    custom: CustomParts,
) -> dict[str, Tensor]:
    updater = Updater(
        model.train(), settings, loss=custom.loss, optimizer=custom.optimizer
    )
    if state:
        updater.load_state_dict(state)
    data = QueryDataset(graph) if settings.queries == 'stored' else graph
    loader = TrainLoader(data, settings, updater.device, updater.step, model)
    logger.info(
        f'Training {type(model).__name__} on for {seconds:.0f} seconds.'
    )
    first = updater.step
    bar = ProgressBar(0.0, first, 0.0, settings.batch_size)
    with closing(iter(loader)) as batches, closing(bar), torch.enable_grad():
        for spent in Budget(seconds).schedule():
            loss = updater(
                next(batches), _START_PROGRESS + (1 - _START_PROGRESS) * spent
            )
            # Reading the loss waits for a GPU, so it is done seldom.
            if spent > 0 and updater.step % 20 == 0:
                bar.show(spent, updater.step, spent * seconds, float(loss))
    if not all(weight.isfinite().all() for weight in model.parameters()):
        raise FloatingPointError(
            'A weight became NaN or infinite, so the run stays as it was'
        )
    updater.step = first  # The run's own budget is not touched.
    return updater.state_dict()
