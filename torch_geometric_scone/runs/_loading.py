r"""Reads the parts of a run, all from one revision."""

from pathlib import Path
from typing import NamedTuple

import torch
from torch.nn import Module

from .._processes import world_size
from ..graph import KnowledgeGraph, Learned, note_learned
from ..learning import Settings
from ..models import BUILT_IN, Builder
from ..prediction import Predictor
from ..reasoning import Calibration
from ._graph_files import read_graph
from ._storage import WEIGHTS, Record, current, empty_model, read_predictor
from ._tensor_files import mapped_tensors, read_notes, reading


class Parts(NamedTuple):
    model: Module | None
    graph: KnowledgeGraph
    settings: Settings
    calibration: Calibration | None
    predictor: Predictor | None


def read_parts(
    folder: Path, device: torch.device, model: Builder | None = None
) -> Parts:
    while True:
        # An update removes the files that it replaces, but only after it has
        # pointed to the new ones.
        revision = current(folder)
        try:
            parts = _read(revision, device, model)
        except (OSError, ValueError):
            if current(folder) == revision:
                raise
        else:
            if current(folder) == revision:
                return parts


def _read(folder: Path, device: torch.device, model: Builder | None) -> Parts:
    record = Record.read(folder, model)
    if record.was_loaded and not (folder / WEIGHTS).exists():
        return Parts(
            None, read_graph(folder, record), record.settings, None, None
        )
    if not (folder / WEIGHTS).exists():
        raise FileNotFoundError(
            f'{folder} has no weights yet: continue its training (--resume)'
        )
    settings, graph = record.settings, read_graph(folder, record)
    weights = mapped_tensors(folder / WEIGHTS)
    # No rank need have room for the tables, so they stay in their files.
    is_mapped = settings.sharded and world_size() > 1
    other_cause = ''
    if settings.model not in BUILT_IN:
        other_cause = f', or the model {settings.model!r} has changed'
    with reading(folder / WEIGHTS, other_cause):
        if is_mapped:
            with torch.device('meta'):
                module = settings.bare_model(graph, graph.num_nodes)
            module.load_state_dict(weights, assign=True)
        else:
            module = empty_model(settings, graph)
            module.load_state_dict(weights)
        calibration = None
        if learned := read_notes(folder / WEIGHTS).get('calibration'):
            values = {name: float(value) for name, value in learned.items()}
            calibration = Calibration(**values)
    predictor = read_predictor(folder, module, is_mapped)
    if predictor is not None:
        predictor.to(device).eval()
        note_learned(predictor.model, Learned(graph))
    note_learned(module, Learned(graph))
    module = module.to(device).eval()
    return Parts(module, graph, settings, calibration, predictor)
