r"""What a run does before and after the training of its model."""

from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import torch

from .._budgets import Budget
from .._log import logger
from .._processes import world_size
from ..batches import Guesses, checked_guesses
from ..datasets import QueryDataset, Source
from ..graph import KnowledgeGraph, one_per_pair
from ..learning import fitted_predictor, likely_facts, preset, stage_budgets
from ..models import ComplEx, SConE, warm_start
from ..prediction import LEAST_EFFORT, UNFITTED, Predictor
from ..reasoning import Calibration, GraphReasoner
from ..runs import (
    GUESSES,
    PREDICTOR,
    PRETRAINING,
    STATE,
    WEIGHTS,
    Record,
    Run,
    Settings,
    complex_from,
    load_run,
    mapped_tensors,
    read_notes,
    read_predictor,
    read_tensors,
    reading,
    write_predictor,
    write_tensors,
)
from ._calibrate import MAX_STEPS, fit
from ._trainer import Trainer

_FINISHED = 'finished'
_STEPS_FOR_FULL_FIT = 200
# On a small graph, a pass over the facts is only a few updates.
_LEAST_PRETRAINING_STEPS = 5000
# With a budget in steps, the search for guesses computes so many scores.
_GUESS_SCORES = 1.5e9


def pretrain(model: torch.nn.Module, source: Source, folder: Path) -> None:
    r"""Trains the ComplEx that the model starts from or that the predictor
    needs. It trains, and can be resumed, in a folder of its own."""
    settings = Record.read(folder).settings
    device = next(model.parameters()).device
    is_started = (folder / STATE).exists()
    changes: dict[str, Any] = {'sharded': settings.sharded}
    if settings.sharded:
        changes['sparse'] = True
    if settings.pretraining_share > 0:
        assert isinstance(model, SConE)
        model.node_emb.requires_grad_(not settings.freeze_entities)
        changes['hidden_channels'] = model.hidden_channels // 2
    if is_started and not _lacks_complex(folder, settings):
        return
    budget = stage_budgets(settings).complex
    assert budget is not None
    complex_settings = preset(
        'default',
        source.graph,
        device=device,
        model='complex',
        steps=budget.steps,
        minutes=budget.seconds and budget.seconds / 60,
        calibration_share=0.0,
        predictor_share=0.0,
        precision=settings.precision,
        seed=settings.seed,
        **changes,
    )
    if settings.pretraining_passes is not None:
        facts = settings.pretraining_passes * len(source.graph.facts['train'])
        size = complex_settings.batch_size * world_size()
        enough = max(_LEAST_PRETRAINING_STEPS, int(facts / size))
        complex_settings = complex_settings.replace(
            steps=enough
            if budget.steps is None
            else min(enough, budget.steps),
            minutes=complex_settings.minutes,
        )
    is_start = settings.pretraining_share > 0 and not is_started
    logger.info(
        f'Pretraining: {type(model).__name__} will start from a ComplEx.'
        if is_start
        else "Training the predictor's model."
    )
    (folder / PRETRAINING).mkdir(exist_ok=True)
    is_kept = settings.predictor_share > 0
    trainer = Trainer(
        source, complex_settings, device, folder / PRETRAINING, is_kept
    )
    trainer.run()
    (folder / PRETRAINING / _FINISHED).touch()
    if is_start:
        assert isinstance(model, SConE) and isinstance(trainer.model, ComplEx)
        warm_start(model, trainer.model)


def _lacks_complex(folder: Path, settings: Settings) -> bool:
    places = folder / PREDICTOR, folder / PRETRAINING / _FINISHED
    return settings.predictor_share > 0 and not any(map(Path.exists, places))


def keep_predictor(
    folder: Path, graph: KnowledgeGraph, device: torch.device
) -> Predictor | None:
    r"""Fits and saves a predictor, unless the run has one with the same
    settings."""
    settings = Record.read(folder).settings
    if (budget := stage_budgets(settings).fit) is None:
        return None
    effort = _effort_in_steps(settings)
    choices = {
        'effort': effort,
        'seconds': budget.seconds,
        'missing': settings.missing,
        'use_links': settings.use_links,
        'use_values': settings.use_values,
    }
    model = None
    if settings.model == 'complex':
        model = load_run(folder, device).model
    if (kept := read_predictor(folder, model)) is not None:
        stored = read_notes(folder / PREDICTOR)['choices'] or {}
        if stored and 'seconds' not in stored and budget.seconds:
            # Earlier releases turned the seconds into an effort.
            stored |= {'seconds': budget.seconds, 'effort': effort}
        encoder = kept.text.encoder if kept.text else ''
        if encoder == (settings.encoder if settings.text else '') and all(
            np.isclose(stored.get(name) or 0, choices[name] or 0)
            for name in choices
        ):
            return kept.to(device)
        model = kept.model
    elif model is None:
        model = complex_from(mapped_tensors(folder / PRETRAINING / WEIGHTS))
    assert isinstance(model, ComplEx)

    predictor = fitted_predictor(
        model.to(device), graph, settings, effort, budget.seconds, kept
    )
    write_predictor(folder, predictor, settings, choices=choices)
    _report(predictor.checks, graph)
    return predictor


def _effort_in_steps(settings: Settings) -> float:
    if settings.steps is None:
        return 1.0
    return min(1.0, max(LEAST_EFFORT, settings.steps / _STEPS_FOR_FULL_FIT))


def kept_guesses(
    folder: Path, graph: KnowledgeGraph, device: torch.device
) -> Guesses | None:
    r"""A run guesses once, before its model's first update."""
    settings, path = Record.read(folder).settings, folder / GUESSES
    budget = stage_budgets(settings).guessing
    if budget is not None and not (path.exists() or (folder / STATE).exists()):
        predictor = keep_predictor(folder, graph, device)
        assert predictor is not None
        logger.info('Guessing missing facts to train on.')
        scores = None
        if settings.steps is not None:
            scores = int(_GUESS_SCORES * _effort_in_steps(settings))
        found = likely_facts(predictor, graph, budget.seconds, scores)
        tensors = map(torch.from_numpy, found)
        write_tensors(
            path, dict(zip(Guesses._fields, tensors, strict=True)), {}
        )
    if not path.exists():
        return None
    stored = read_tensors(path)
    with reading(path):
        return checked_guesses(stored, graph)


def _report(checks: pd.DataFrame, graph: KnowledgeGraph) -> None:
    if checks.empty:
        logger.warning(f'{UNFITTED}.')
        return
    # The checks favour rare relations, and a split's MRR does not.
    relations = np.array(graph.relations, object)[
        graph.facts['val'][:, 1] // 2
    ]
    ranked = checks[checks['facts'] > 0]
    if ranked.empty:
        return
    weights = ranked['relation'].map(pd.Series(relations).value_counts())
    ours, alone = (
        100 * np.average(ranked[name], weights=weights.fillna(1))
        for name in ('mrr', 'model_mrr')
    )
    text = (
        f'On {ranked["facts"].sum():,} of those facts, its MRR is {ours:.1f}, '
        f'and that of ComplEx alone {alone:.1f}.'
    )
    if count := checks['follows_model'].sum():
        text += f' It follows ComplEx for {count} of {len(checks)} relations.'
    logger.info(text)


def calibrate_run(folder: Path, source: Source, device: torch.device) -> None:
    r"""Saves a calibration with the best weights, unless they have one from
    the same budget, or the run has a predictor."""
    settings = Record.read(folder).settings
    budget = stage_budgets(settings).calibration
    if budget is None or budget.steps == 0:
        return
    if len(valid := QueryDataset(source, 'val')) == 0:
        return
    steps = min(MAX_STEPS, budget.steps or MAX_STEPS)
    notes, spent = read_notes(folder / WEIGHTS), [steps, budget.seconds or 0]
    if np.allclose(notes.get('calibration_budget', -1), spent):
        return
    run = load_run(folder, device)
    if run.predictor is not None:
        return
    weights = fitted_calibration(run, valid, budget)
    notes['calibration'] = weights and weights._asdict()
    notes['calibration_budget'] = spent
    write_tensors(folder / WEIGHTS, run.require_model().state_dict(), notes)


def fitted_calibration(
    run: Run, valid: QueryDataset, budget: Budget
) -> Calibration | None:
    if budget.steps == 0 or len(valid) == 0:
        return None
    logger.info('Calibrating the graph reasoner on the valid queries.')
    valid = _with_linked_gaps(valid, run.settings.seed)
    reasoner = GraphReasoner(run.require_model(), valid.graph, 'train')
    steps = min(MAX_STEPS, budget.steps or MAX_STEPS)
    schedule = Budget(budget.seconds, steps).schedule()
    return fit(reasoner, valid, schedule, run.settings.seed)


def _with_linked_gaps(valid: QueryDataset, seed: int) -> QueryDataset:
    r"""The library's split holds out all facts between two entities together,
    which would teach that linked entities never lack a fact. So for half of
    the pairs, all held-out facts but one count as stated."""
    graph, facts = valid.graph, valid.graph.facts
    gaps = one_per_pair(facts['val'], graph.num_nodes, seed)
    is_whole = facts['val'][:, ::2].sum(axis=1) % 2 == 0
    gaps = np.union1d(gaps, np.flatnonzero(is_whole))
    if not graph.is_split_by_pair or len(gaps) == len(facts['val']):
        return valid
    stated = np.concatenate([facts['train'], np.delete(facts['val'], gaps, 0)])
    splits = {'train': stated, 'val': facts['val'][gaps]}
    return QueryDataset(
        KnowledgeGraph(graph.entities, graph.relations, splits), 'val'
    )
