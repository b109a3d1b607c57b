r"""A run's predictor, its guesses, and the small models of its audit."""

import numpy as np
import torch

from .._budgets import Budget
from .._log import logger
from ..batches import Guesses, TrainLoader
from ..graph import KnowledgeGraph
from ..models import ComplEx
from ..prediction import (
    Predictor,
    Probabilities,
    fit_predictor,
    likeliest,
    with_single_gaps,
)
from ._presets import FROM_NOISE, preset
from ._settings import Settings
from ._updater import Updater

_CHANNELS, _EPOCHS = 48, 5
_STEPS = (150, 1500)
_GUESSES_A_FACT, _LEAST_GUESS = 2, 0.01


def fitted_predictor(
    model: ComplEx,
    graph: KnowledgeGraph,
    settings: Settings,
    effort: float,
    seconds: float | None = None,
    earlier: Predictor | None = None,
) -> Predictor:
    r"""Keeps what an ``earlier`` predictor has learned from verdicts, if it
    reads the same features."""
    logger.info('Fitting the predictor on the valid facts.')
    predictor = fit_predictor(
        model,
        with_single_gaps(graph, settings.seed),
        missing=settings.missing,
        use_links=settings.use_links,
        use_values=settings.use_values,
        encoder=settings.encoder if settings.text else None,
        effort=effort,
        seconds=seconds,
        seed=settings.seed,
    )
    if earlier is not None and bool(earlier.text) == bool(predictor.text):
        predictor.verdicts = earlier.verdicts
    return predictor


def likely_facts(
    predictor: Predictor,
    graph: KnowledgeGraph,
    seconds: float | None,
    max_scores: int | None = None,
) -> Guesses:
    return Guesses(
        *likeliest(
            Probabilities(predictor, graph, 'train'),
            range(0, graph.num_relations, 2),
            None,
            _GUESSES_A_FACT * len(graph.facts['train']),
            _LEAST_GUESS,
            budget=Budget(seconds),
            max_scores=max_scores,
        )
    )


def quick_complex(
    graph: KnowledgeGraph, device: torch.device, seed: int
) -> ComplEx:
    r"""Trains a small ComplEx in seconds, and saves nothing."""
    settings = preset(
        'default',
        graph,
        device=device,
        model='complex',
        hidden_channels=_CHANNELS,
        seed=seed,
        **FROM_NOISE | {'n3_weight': 0.02},
    )
    batches = len(graph.facts['train']) / settings.batch_size
    steps = min(int(np.clip(_EPOCHS * batches, *_STEPS)), int(100 * batches))
    model = settings.seeded_model(graph).to(device)
    updater, loader = Updater(model, settings), TrainLoader(graph, settings)
    with torch.enable_grad():
        for step in range(steps):
            updater(loader[step], step / steps)
    assert isinstance(model, ComplEx)
    return model
