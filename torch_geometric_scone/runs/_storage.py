r"""A run's files. Each is replaced whole or not at all."""

import dataclasses
import json
import re
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import torch
from filelock import FileLock, Timeout
from torch import Tensor
from torch.nn import Module

from .._files import LOCK, atomic_write
from ..datasets import Source
from ..graph import KnowledgeGraph
from ..learning import Settings
from ..models import (
    BUILT_IN,
    Builder,
    ComplEx,
    graph_inputs,
    stand_in,
)
from ..prediction import Predictor
from ._migrations import (
    upgraded_predictor,
    upgraded_settings,
    upgraded_state,
)
from ._tensor_files import mapped_tensors, read_notes, reading, write_tensors

# Format 1 lacks the predictor, text values, IRIs and revisions. Format 2
# has no split_seed, no parallel edges and no record of how the graph was
# read, and stores ArConE as a SConE with other arguments.
FORMAT_VERSION = 3

REVISION = re.compile(r'revision-(\d+)')
RECORD = 'run.json'
NAMES = 'names.json'
FACTS = 'facts.safetensors'
INDEX = 'index.safetensors'
FEATURES = 'features.safetensors'
WEIGHTS = 'model.safetensors'
PREDICTOR = 'predictor.safetensors'
GUESSES = 'guesses.safetensors'
STATE = 'state.safetensors'
METRICS = 'metrics.jsonl'
PRETRAINING = 'pretraining'
TABLES = ('values', 'fact_values')
FILES = {NAMES, FACTS, FEATURES, WEIGHTS, PREDICTOR, GUESSES, STATE, METRICS}
FILES |= {INDEX, *(f'{name}.parquet' for name in TABLES)}


@dataclass(frozen=True)
class Record:
    r"""What ``run.json`` holds. ``queries`` is the benchmark folder that the
    run's queries are read from, if any. ``earlier`` has the fingerprint and
    the number of entities of each graph that an update replaced. A run that
    was only loaded has no model, and still answers while it gets one."""

    settings: Settings
    data: str
    queries: str | None
    graph: str
    earlier: dict[str, int] = dataclasses.field(default_factory=dict)
    has_model: bool = True
    was_loaded: bool = False

    @staticmethod
    def of(settings: Settings, source: Source) -> 'Record':
        folder = None if source.folder is None else str(source.folder)
        return Record(settings, source.name, folder, source.graph.fingerprint)

    @staticmethod
    def read(folder: Path, model: Builder | None = None) -> 'Record':
        r"""A ``model`` stands in for the one that the run names."""
        path = current(folder) / RECORD
        if not path.is_file():
            raise FileNotFoundError(
                f'{folder} is not a run: it has no {RECORD}. Training '
                f'(scone train) makes one'
            )
        with reading(path):
            content = json.loads(path.read_bytes())
            version = content.pop('format')
            is_readable = version <= FORMAT_VERSION
            name = content['settings']['model'] if is_readable else None
        if not is_readable:
            raise ValueError(
                f'{folder} has format {version}, and this version reads up to '
                f'{FORMAT_VERSION}: upgrade torch_geometric_scone'
            )
        if model is not None:
            stand_in(model, str(name))
        with reading(path):
            settings = content.pop('settings')
            if version < 3:
                settings = upgraded_settings(settings)
            return Record(Settings(**settings), **content)

    def write(self, folder: Path) -> None:
        content = {'format': FORMAT_VERSION, **dataclasses.asdict(self)}
        content['settings'] = dict(self.settings)
        with atomic_write(folder / RECORD) as file:
            file.write(json.dumps(content, indent=2).encode() + b'\n')

    def check_graph(self, source: Source) -> None:
        if source.graph.fingerprint != self.graph:
            raise ValueError(
                f'The run belongs to another graph: the names or facts of '
                f'{source.name} are not those that it read from {self.data}'
            )


def current(folder: Path) -> Path:
    r"""Where a run's files are: in its folder, or in its latest revision."""
    if not (folder / RECORD).is_file():
        return folder
    with reading(folder / RECORD):
        content = json.loads((folder / RECORD).read_bytes())
        name = content.get('revision')
        if name is None or content['format'] > FORMAT_VERSION:
            return folder
        if not REVISION.fullmatch(name):
            raise ValueError(f'{name!r} is no revision')
    return folder / name


@contextmanager
def claimed(out: Path) -> Iterator[None]:
    out.mkdir(parents=True, exist_ok=True)
    try:
        held = FileLock(out / LOCK).acquire(blocking=False)
    except Timeout as error:
        raise OSError(
            f'Another process is training or updating {out}'
        ) from error
    with held:
        yield


def empty_model(settings: Settings, graph: KnowledgeGraph) -> Module:
    r"""Returns a model to load weights into. Only one that is known to hold
    nothing else is spared its initialisation."""
    if settings.model in BUILT_IN:
        with torch.device('meta'):
            model = settings.bare_model(graph, graph.num_nodes)
        if not graph_inputs(model):
            return model.to_empty(device='cpu')
    return settings.seeded_model(graph)


def write_predictor(
    folder: Path, predictor: Predictor, settings: Settings, **notes: Any
) -> None:
    r"""The predictor of a ComplEx run shares that run's weights, and notes
    their step."""
    tensors, notes['predictor'] = predictor.state()
    if settings.model == 'complex':
        notes['step'] = read_notes(folder / WEIGHTS)['step']
    else:
        tensors |= predictor.model.state_dict(prefix='model.')
    write_tensors(folder / PREDICTOR, tensors, notes)


def read_predictor(
    folder: Path, model: Module | None, is_mapped: bool = False
) -> Predictor | None:
    r"""Returns none if ``model`` has trained on since it was fitted. If it
    ``is_mapped``, its own ComplEx stays in the file."""
    path = folder / PREDICTOR
    if not path.exists():
        return None
    tensors, notes = mapped_tensors(path), read_notes(path)
    step = notes.get('step')
    if step is not None and step != read_notes(folder / WEIGHTS).get('step'):
        return None
    with reading(path):
        if not isinstance(model, ComplEx):
            model = complex_from(tensors, 'model.', is_mapped)
        tensors = {name: x.clone() for name, x in tensors.items()}
        return Predictor.from_state(
            model, *upgraded_predictor(tensors, notes['predictor'])
        )


def complex_from(
    tensors: dict[str, Tensor], prefix: str = '', is_mapped: bool = False
) -> ComplEx:
    r"""Takes a ComplEx out of ``tensors``."""
    names = ('node_emb.weight', 'rel_emb.weight')
    weights = {name: tensors.pop(prefix + name) for name in names}
    entities, relations = weights.values()
    with torch.device('meta'):
        model = ComplEx(len(entities), len(relations), entities.size(1) // 2)
    if not is_mapped:
        model.to_empty(device='cpu')
    model.load_state_dict(weights, assign=is_mapped)
    return model


def read_state(folder: Path) -> dict[str, Tensor]:
    return upgraded_state(mapped_tensors(folder / STATE))


def read_metrics(folder: Path) -> list[dict[str, Any]]:
    path = current(folder) / METRICS
    with reading(path):
        lines = path.read_bytes().splitlines() if path.exists() else []
        return [json.loads(line) for line in lines]


def log_metrics(folder: Path, entry: dict[str, Any], after: int) -> None:
    r"""Adds a line to the log. Lines past step ``after`` go: a killed run
    wrote them, and their updates have been redone."""
    kept = [old for old in read_metrics(folder) if old['step'] <= after]
    with atomic_write(folder / METRICS) as file:
        for line in [*kept, entry]:
            file.write(json.dumps(line).encode() + b'\n')
