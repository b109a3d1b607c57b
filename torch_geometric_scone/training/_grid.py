r"""The paper's comparisons, as a grid of runs over seeds."""

import inspect
import json
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import torch

from .._device import choose_device
from .._files import PathLike, atomic_write, is_vacant
from .._processes import first_rank_first, process_group, rank
from .._progress import say
from ..datasets import DEFAULT_ROOT, GraphLike, QueryDataset, open_source
from ..evaluation import evaluate
from ..graph import check_split
from ..runs import MODELS, RECORD, Settings, read_metrics, reading
from . import _presets
from ._loop import train
from ._tables import TABLES, Comparison, rows_of

FORMAT_VERSION = 1

GRID = 'grid.json'
RESULT = 'result.json'

_VARIED = ('model', 'seed', 'branches', 'rule', 'psi', 'delta')


def compare(
    data: GraphLike,
    out: PathLike,
    *,
    tables: Sequence[str] = tuple(TABLES),
    seeds: Sequence[int] = (0, 1, 2),
    preset: str = 'small',
    split: str = 'test',
    max_queries: int | None = None,
    device: torch.device | str | None = None,
    root: PathLike = DEFAULT_ROOT,
    **changes: Any,
) -> Comparison:
    r"""Trains and evaluates the rows of the paper's tables, as
    :obj:`scone compare` does. Called again, it continues where it stopped, and
    may add tables and seeds. Rows with equal settings share their runs.

    Args:
        data (str or KnowledgeGraph): As in :func:`train`.
        out (str): The folder for the runs.
        tables ([str], optional): Any of :obj:`"models"`, :obj:`"projection"`,
            :obj:`"conjunction"`, :obj:`"psi"`, :obj:`"dimension"` and
            :obj:`"delta"`. (default: all)
        seeds ([int], optional): The seeds. (default: :obj:`(0, 1, 2)`)
        preset (str, optional): :obj:`"small"` or :obj:`"paper"`.
            (default: :obj:`"small"`)
        split (str, optional): The split to rank. (default: :obj:`"test"`)
        max_queries (int, optional): The most queries of a shape to rank.
            (default: all)
        device, root (optional): As in :func:`train`.
        **changes (optional): Settings of every run, such as its budget.

    Returns:
        For each table and row, a list with each seed's :obj:`"seed"`,
        :obj:`"updates"`, :obj:`"parameters"` and :obj:`"metrics"`.
    """
    _check_arguments(tables, seeds, preset, max_queries, changes)
    check_split(split)
    out, device = Path(out), choose_device(device)
    with process_group(device):
        with first_rank_first():
            graph = open_source(data, root).graph
        changes = {'calibration_share': 0.0} | changes
        base = _presets.preset(preset, graph, device=device, **changes)
        arguments = _model_arguments(base)
        cells = {
            (table, row): {k: v for k, v in own.items() if arguments[k] != v}
            for table in tables
            for row, own in rows_of(table, arguments).items()
        }
        for own in cells.values():  # Refuses a bad setting before training.
            row_settings = _presets.preset(preset, graph, **changes | own)
            with torch.device('meta'):
                row_settings.build_model(graph)
        if len(graph.facts[split]) == 0:
            raise ValueError(f'The {split} split has no queries to rank')
        plan = {
            'format': FORMAT_VERSION,
            'graph': graph.fingerprint,
            'preset': preset,
            'split': split,
            'max_queries': max_queries,
        }
        with first_rank_first():
            _claim(out, json.loads(json.dumps(plan | changes)))

        comparison: Comparison = {table: {} for table in tables}
        for seed in dict.fromkeys(seeds):
            for (table, row), own in cells.items():
                folder = out / _name(own, seed)
                if not (folder / RESULT).exists():
                    say(f'Table {table}, row {row}, seed {seed}:')
                    settings: dict[str, Any] = changes | own | {'seed': seed}
                    run = train(
                        data,
                        folder,
                        preset=preset,
                        resume=(folder / RECORD).exists(),
                        device=device,
                        root=root,
                        **settings,
                    )
                    queries = run.dataset(split).select(per_shape=max_queries)
                    _save_result(folder, run.model, queries)
                with reading(folder / RESULT):
                    result = json.loads((folder / RESULT).read_bytes())
                results = comparison[table].setdefault(row, [])
                results.append({'seed': seed, **result})
        return comparison


def _check_arguments(
    tables: Sequence[str],
    seeds: Sequence[int],
    preset: str,
    max_queries: int | None,
    changes: dict[str, Any],
) -> None:
    if not tables or set(tables) - TABLES.keys():
        raise ValueError(f'The tables are {", ".join(TABLES)} (got {tables})')
    if not seeds:
        raise ValueError('A comparison needs a seed')
    if preset not in ('small', 'paper'):
        raise ValueError(
            f"The paper's architecture is in the presets 'small' and 'paper' "
            f'(got {preset!r})'
        )
    if max_queries is not None and max_queries < 1:
        raise ValueError(f"'max_queries' must be positive (got {max_queries})")
    for name in changes.keys() & set(_VARIED):
        raise ValueError(f'{name!r} is varied by the comparison itself')


def _model_arguments(settings: Settings) -> dict[str, Any]:
    parameters = inspect.signature(MODELS[settings.model]).parameters
    defaults = {name: item.default for name, item in parameters.items()}
    return defaults | settings.model_args | {'model': settings.model}


def _name(changes: dict[str, Any], seed: int) -> str:
    parts = [changes.get('model', 'scone')]
    for name, value in changes.items():
        if name != 'model':
            parts += [name, *(value if name == 'branches' else [value])]
    return '-'.join(map(str, [*parts, 'seed', seed]))


def _claim(out: Path, plan: dict[str, Any]) -> None:
    if not (out / GRID).exists():
        if not is_vacant(out):
            raise FileExistsError(f'{out} is not empty: choose another folder')
        out.mkdir(parents=True, exist_ok=True)
        with atomic_write(out / GRID) as file:
            file.write(json.dumps(plan, indent=2).encode() + b'\n')
    with reading(out / GRID):
        old = dict(json.loads((out / GRID).read_bytes()))
    for name in plan | old:
        if old.get(name) != plan.get(name):
            raise ValueError(
                f'The comparison in {out} has the {name} {old.get(name)!r}, '
                f'not {plan.get(name)!r}: repeat that, or choose another '
                f'folder'
            )


def _save_result(
    folder: Path, model: torch.nn.Module, queries: QueryDataset
) -> None:
    if len(queries) == 0:
        raise ValueError(f'The {queries.split} split has no queries to rank')
    result = {
        'updates': read_metrics(folder)[-1]['step'],
        'parameters': sum(weight.numel() for weight in model.parameters()),
        'metrics': evaluate(model, queries, progress=True),
    }
    with first_rank_first():
        if rank() == 0:
            with atomic_write(folder / RESULT) as file:
                file.write(json.dumps(result).encode() + b'\n')
