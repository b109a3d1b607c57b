r"""Applies edits to a run's graph, and writes the run as a new revision."""

import dataclasses
import shutil
from pathlib import Path

import torch
from torch.nn import Module

from ..._device import choose_device
from ..._files import atomic_path
from ..._log import logger
from ...batches import Loss
from ...datasets import (
    Notes,
    Options,
    Update,
    annotations_digest,
    changed_graph,
    count_changes,
)
from ...graph import KnowledgeGraph
from ...learning import CustomParts, OptimizerFactory
from ...models import ComplEx
from ...prediction import (
    Predictor,
    extended_predictor,
    learn_verdicts,
    withheld_facts,
)
from .._graph_files import write_graph
from .._loading import Parts, read_parts
from .._revisions import next_revision, remove_outdated
from .._storage import (
    METRICS,
    PREDICTOR,
    PRETRAINING,
    STATE,
    WEIGHTS,
    Record,
    claimed,
    current,
    empty_model,
    read_state,
    write_predictor,
)
from .._tensor_files import read_notes, write_tensors
from ._further import train_further
from ._new_rows import grow, padded


def update_folder(
    folder: Path,
    update: Update,
    options: Options,
    minutes: float | None,
    device: torch.device | str | None,
    loss: Loss | None = None,
    optimizer: OptimizerFactory | None = None,
) -> dict[str, int]:
    r"""Returns how much has changed. See :meth:`Run.update`."""
    has_edits = any(edit is not None for edit in (*update, options.declare))
    custom = CustomParts(loss, optimizer)
    if not has_edits and minutes is None:
        raise ValueError(
            'Give an update something to --add, --remove, --reject or '
            '--declare, or --minutes'
        )
    if minutes is not None and not 0 < minutes < float('inf'):
        raise ValueError(f"'minutes' must be positive (got {minutes})")
    Record.read(folder)  # Refuses what is no run, before the lock makes it.
    with claimed(folder):
        remove_outdated(folder)
        run = read_parts(folder, choose_device(device))
        if (current(folder) / PRETRAINING).exists():
            raise ValueError(
                f'{folder} has not finished training: continue it (--resume)'
            )
        if minutes is not None and run.model is None:
            raise ValueError(
                f'{folder} has no model to train on: use scone train'
            )
        if minutes is not None:
            custom.check(run.settings)
        notes = Notes()
        graph, accepted = changed_graph(run.graph, update, options, notes)
        notes.report(notes.doubts)
        counts = count_changes(run.graph, graph)
        if has_edits and not counts:
            text = 'The run already has these changes'
            if minutes is not None:
                text += ', so it was not trained either'
            logger.info(f'{text}.')
            return counts
        if current(folder) == folder:  # For a training that is resumed.
            graph.reading['digest'] = annotations_digest(run.graph)
        if run.predictor is not None:
            learn_verdicts(
                run.predictor, run.graph, graph, accepted, run.settings.seed
            )
        with next_revision(folder) as draft:
            _write_revision(
                run, graph, current(folder), draft, minutes, custom
            )
    if counts:
        said = ', '.join(f'{kind} {n:,}' for kind, n in counts.items())
        logger.info(f'Updated {folder}: {said}.')
    if (
        counts.get('removed facts', 0) > counts.get('rejected facts', 0)
        and minutes is None
        and run.model is not None
    ):
        logger.info(
            'The model may still predict removed facts. If they are false, '
            '--reject them.'
        )
    return counts


def _write_revision(
    run: Parts,
    graph: KnowledgeGraph,
    old: Path,
    draft: Path,
    minutes: float | None,
    custom: CustomParts,
) -> None:
    settings, record = run.settings, Record.read(old)
    is_changed = graph.fingerprint != record.graph
    if is_changed:
        earlier = record.earlier | {record.graph: run.graph.num_nodes}
        record = dataclasses.replace(
            record, queries=None, graph=graph.fingerprint, earlier=earlier
        )
    if run.predictor is not None:
        graph.withheld = withheld_facts(run.graph, settings.seed)
    record.write(draft)
    write_graph(draft, graph)
    if run.model is None:
        return
    model = empty_model(settings, graph)
    model, predictor = _grown(run, graph, model)

    notes = read_notes(old / WEIGHTS)
    state = read_state(old) if (old / STATE).exists() else {}
    state = _grown_state(state, run.model, model)
    if minutes is not None:
        state, predictor = train_further(
            model, predictor, graph, settings, state, minutes, custom
        )
        notes.pop('calibration_budget', None)

    if is_changed:
        notes.pop('valid_mrr', None)  # It was measured on the old graph.
    write_tensors(draft / WEIGHTS, model.state_dict(), notes)
    if (old / STATE).exists():
        write_tensors(draft / STATE, state, read_notes(old / STATE))
    if predictor is not None:
        choices = read_notes(old / PREDICTOR).get('choices')
        write_predictor(draft, predictor, settings, choices=choices)
    if (old / METRICS).exists():
        with atomic_path(draft / METRICS) as copy:
            shutil.copyfile(old / METRICS, copy)


def _grown(
    run: Parts, graph: KnowledgeGraph, model: Module
) -> tuple[Module, Predictor | None]:
    assert run.model is not None
    device, seed = next(run.model.parameters()).device, run.settings.seed
    grow(model.to(device), run.model.state_dict(), run.graph, graph, seed)
    if run.predictor is None:
        return model, None
    complex_, old = model, run.predictor.model
    if not isinstance(complex_, ComplEx):
        sizes = graph.num_nodes, graph.num_relations, old.hidden_channels
        with torch.device('meta'):
            complex_ = ComplEx(*sizes)
        grow(
            complex_.to_empty(device=device),
            old.state_dict(),
            run.graph,
            graph,
            seed,
        )
    return model, extended_predictor(run.predictor, complex_, graph, seed)


def _grown_state(
    state: dict[str, torch.Tensor], old: Module, new: Module
) -> dict[str, torch.Tensor]:
    r"""Training goes on from the run's weights, with the moments it had."""
    before, after = old.state_dict(), new.state_dict()
    for key, value in state.items():
        _, name, *_ = [*key.split('/'), '']
        if key.startswith('model/'):
            state[key] = after[name]
        elif name in after and value.shape == before[name].shape:
            state[key] = padded(value, after[name].shape)
    return state
