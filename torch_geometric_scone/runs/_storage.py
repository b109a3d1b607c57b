r"""A run's files. Each is replaced whole or not at all."""

import dataclasses
import json
import re
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from hashlib import sha256
from pathlib import Path
from typing import Any

import pandas as pd
import torch
from filelock import FileLock, Timeout
from safetensors import SafetensorError, safe_open
from safetensors.torch import load_file, save_file
from torch import Tensor
from torch.nn import Module

from .._files import LOCK, atomic_path, atomic_write
from ..datasets import Source
from ..graph import Adjacency, KnowledgeGraph
from ..learning import Settings
from ..models import (
    BUILT_IN,
    Builder,
    ComplEx,
    UnknownModelError,
    graph_inputs,
    stand_in,
)
from ..prediction import Predictor
from ..query import stacked
from ._migrations import (
    upgraded_names,
    upgraded_predictor,
    upgraded_settings,
    upgraded_split_notes,
    upgraded_state,
    upgraded_table,
)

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
# The keys of names.json that are set on a graph after it is made.
_GRAPH_FIELDS = {
    'relation_labels': 'relation_labels',
    'prefixes': 'prefixes',
    'reading': 'reading',
    'traits': 'traits',
    '_iris': 'iris',
    '_lacks_spellings': 'lacks_spellings',
}
_TABLES = ('values', 'fact_values')
FILES = {NAMES, FACTS, FEATURES, WEIGHTS, PREDICTOR, GUESSES, STATE, METRICS}
FILES |= {INDEX, *(f'{name}.parquet' for name in _TABLES)}
# From so many facts, a run stores their indexes, and processes share both.
_SHARED_FROM = 2**22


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


def write_graph(folder: Path, graph: KnowledgeGraph) -> None:
    _write_facts(folder, graph)
    if sum(map(len, graph.facts.values())) >= _SHARED_FROM:
        indexes = {
            f'{split}.{name}': torch.from_numpy(array)
            for split in graph.facts
            for name, array in graph.adjacency(split)._asdict().items()
        }
        write_tensors(folder / INDEX, indexes, {'graph': graph.fingerprint})
    write_annotations(folder, graph)


def _write_facts(folder: Path, graph: KnowledgeGraph) -> None:
    arrays = graph.facts | {
        'withheld': graph.withheld,
        'rejected': graph.rejected,
    }
    facts = {
        k: torch.from_numpy(x) for k, x in arrays.items() if x is not None
    }
    write_tensors(folder / FACTS, facts, {'by_pair': graph.is_split_by_pair})


def share_graph(folder: Path, graph: KnowledgeGraph) -> None:
    r"""Lets a large graph read its facts and indexes from its run's files, of
    which all processes on a machine hold one copy."""
    path = folder / INDEX
    if not path.exists() or read_notes(path)['graph'] != graph.fingerprint:
        return
    facts, arrays = mapped_tensors(folder / FACTS), mapped_tensors(path)
    with reading(path):
        for split in graph.facts:
            names = (f'{split}.{name}' for name in Adjacency._fields)
            index = Adjacency(*(arrays[name].numpy() for name in names))
            graph.adopt(split, facts[split].numpy(), index)


def write_annotations(folder: Path, graph: KnowledgeGraph) -> None:
    r"""Writes all of a graph but its splits' facts, which may be mapped."""
    rejected = (
        mapped_tensors(folder / FACTS)
        .get('rejected', torch.empty(0, 3))
        .tolist()
    )
    if rejected != graph.rejected.tolist():
        _write_facts(folder, graph)
    if graph.x is not None:
        write_tensors(folder / FEATURES, {'x': graph.x}, {})
    tables = [name for name in _TABLES if len(getattr(graph, name)) > 0]
    for name in tables:
        with atomic_write(folder / f'{name}.parquet') as file:
            getattr(graph, name).to_parquet(file, index=False)
    keys = ('entities', 'relations', 'labels', 'namespaces')
    names = {key: getattr(graph, key) for key in keys}
    names |= {key: getattr(graph, name) for key, name in _GRAPH_FIELDS.items()}
    names['tables'] = tables
    with atomic_write(folder / NAMES) as file:
        file.write(json.dumps(names).encode())


def check_features(folder: Path, graph: KnowledgeGraph) -> None:
    if (folder / FEATURES).exists():
        stored = read_tensors(folder / FEATURES)['x']
        if features_digest(stored) != features_digest(graph.x):
            raise ValueError(f'{folder} was trained on other node features')


def features_digest(x: Tensor | None) -> str | None:
    return None if x is None else sha256(x.numpy().tobytes()).hexdigest()


def read_graph(folder: Path, record: Record) -> KnowledgeGraph:
    facts, notes = mapped_tensors(folder / FACTS), read_notes(folder / FACTS)
    with reading(folder / NAMES):
        names = upgraded_names(json.loads((folder / NAMES).read_bytes()))
        tables, withheld = names.pop('tables'), facts.pop('withheld', None)
        rejected = facts.pop('rejected', None)
        fields = {name: names.pop(key) for key, name in _GRAPH_FIELDS.items()}
        graph = KnowledgeGraph(facts=facts, **names)
        for name, value in fields.items():
            setattr(graph, name, value)
        graph.withheld = None if withheld is None else withheld.clone().numpy()
        if rejected is not None:
            graph.rejected = rejected.numpy()
        if graph.fingerprint != record.graph:
            raise ValueError(f'with {FACTS}, it is not the graph of {RECORD}')
    found = {}
    for name in _TABLES:
        found[name] = getattr(graph, name)
        with reading(path := folder / f'{name}.parquet'):
            if name in tables:
                table = upgraded_table(pd.read_parquet(path))
                found[name] = stacked([table], [*found[name].columns])
    graph.take_tables(*found.values())
    if (folder / FEATURES).exists():
        with reading(folder / FEATURES):
            graph.x = read_tensors(folder / FEATURES)['x']
    seed, is_benchmark = record.settings.seed, record.queries is not None
    notes = upgraded_split_notes(notes, graph, seed, is_benchmark)
    graph.is_split_by_pair = notes['by_pair']
    share_graph(folder, graph)
    return graph


def read_reading(folder: Path) -> dict[str, Any]:
    r"""How the run's graph was read."""
    with reading(folder / NAMES):
        return upgraded_names(json.loads((folder / NAMES).read_bytes()))[
            'reading'
        ]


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


def write_tensors(
    path: Path, tensors: dict[str, Tensor], notes: dict[str, Any]
) -> None:
    tensors = {key: value.cpu().contiguous() for key, value in tensors.items()}
    # Tied weights share their memory, which the format does not allow.
    memory = {k: v.untyped_storage().data_ptr() for k, v in tensors.items()}
    users = Counter(memory.values())
    tensors |= {k: tensors[k].clone() for k in memory if users[memory[k]] > 1}
    with atomic_path(path) as draft:
        try:
            save_file(tensors, draft, {'notes': json.dumps(notes)})
        except SafetensorError as error:
            raise OSError(str(error)) from error


def read_tensors(path: Path) -> dict[str, Tensor]:
    r"""Returns copies, since Windows cannot replace a file that is mapped."""
    return {name: x.clone() for name, x in mapped_tensors(path).items()}


def mapped_tensors(path: Path) -> dict[str, Tensor]:
    r"""Reads a file as its tensors are used, and shares it among processes.
    They must be gone before the file is written again."""
    with reading(path):
        return load_file(path)


def read_notes(path: Path) -> dict[str, Any]:
    with reading(path), safe_open(path, 'pt') as file:
        return json.loads(file.metadata()['notes'])


@contextmanager
def reading(path: Path, other_cause: str = '') -> Iterator[None]:
    r"""Turns whatever a damaged file causes into one message."""
    try:
        yield
    except (UnknownModelError, torch.AcceleratorError, torch.OutOfMemoryError):
        raise
    except (
        AttributeError,
        KeyError,
        RuntimeError,
        SafetensorError,
        TypeError,
        ValueError,
    ) as error:
        reason = ' '.join(str(error).split())[:300]
        if "can't allocate memory" in reason:  # As torch words it on a CPU.
            raise MemoryError(f'{path} does not fit in memory') from error
        raise ValueError(
            f'{path} is cut short or damaged{other_cause}: {reason}'
        ) from error
