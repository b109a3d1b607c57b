r"""The paper's comparisons, as a grid of runs over seeds."""

import inspect
import json
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import pandas as pd
import torch

from .._device import choose_device
from .._files import PathLike, atomic_write, is_vacant
from .._processes import first_rank_first, process_group, rank
from .._progress import say
from ..datasets import DEFAULT_ROOT, GraphLike, QueryDataset, open_source
from ..evaluation import AVERAGES, evaluate, paired_test, rank_answers
from ..graph import check_split
from ..models import Builder, model_builder
from ..runs import (
    RECORD,
    Run,
    Settings,
    empty_model,
    load_run,
    read_metrics,
    reading,
)
from . import _presets
from ._cells import Row, cells_of, check_is_same
from ._loop import stored_and_own, train
from ._tables import TABLES, Comparison

FORMAT_VERSION = 1

GRID = 'grid.json'
RESULT = 'result.json'
RANKS = 'ranks.parquet'

_VARIED = ('model', 'seed', 'branches', 'rule', 'psi', 'delta')


def compare(
    data: GraphLike,
    out: PathLike,
    *,
    tables: Sequence[str] | None = None,
    models: Sequence[str | Builder] | Mapping[str, Row] | None = None,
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
            :obj:`"delta"`. (default: all, or the first with :obj:`models`)
        models (list or dict, optional): The rows of the table :obj:`"models"`.
            A list has names or classes. A dict gives each row's name the
            arguments of :func:`train` that are its own, such as :obj:`model`
            and :obj:`loss`. (default: the paper's five)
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
        :obj:`"updates"`, :obj:`"parameters"` and :obj:`"metrics"`. In the
        table :obj:`"models"`, each row but the last also has :obj:`"paired"`:
        its :func:`~torch_geometric_scone.evaluation.paired_test` against the
        last, by average.
    """
    if tables is None:
        tables = list(TABLES) if models is None else ['models']
    if models is not None and 'models' not in tables:
        raise ValueError("'models' gives the rows of the table 'models'")
    _check_arguments(tables, seeds, preset, max_queries, changes)
    check_split(split)
    out, device = Path(out), choose_device(device)
    with process_group(device):
        with first_rank_first():
            graph = open_source(data, root).graph
        changes = {'calibration_share': 0.0} | changes
        callbacks = changes.pop('callbacks', ())
        extras = {'tensorboard': changes.pop('tensorboard', False)}
        common, _ = stored_and_own(changes)
        base = _presets.preset(preset, graph, device=device, **common)
        cells = cells_of(tables, models, _model_arguments(base))
        for cell in cells:  # Refuses a bad setting before training.
            row_settings = _presets.preset(
                preset, graph, **common | cell.stored
            )
            with torch.random.fork_rng(devices=[]):
                empty_model(row_settings, graph)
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
            _claim(out, plan | common)

        comparison: Comparison = {table: {} for table in tables}
        for seed in dict.fromkeys(seeds):
            for cell in cells:
                folder = out / cell.folder(seed)
                if (folder / RESULT).exists():
                    check_is_same(folder, cell)
                else:
                    say(f'Table {cell.table}, row {cell.row}, seed {seed}:')
                    own = {'callbacks': callbacks, 'seed': seed} | cell.changes
                    run = train(
                        data,
                        folder,
                        preset=preset,
                        resume=(folder / RECORD).exists(),
                        device=device,
                        root=root,
                        **extras | changes | own,
                    )
                    _save_result(run, _queries(run, split, max_queries))
                with reading(folder / RESULT):
                    result = json.loads((folder / RESULT).read_bytes())
                results = comparison[cell.table].setdefault(cell.row, [])
                results.append({'seed': seed, **result})

            rivals = [cell for cell in cells if cell.table == 'models']
            ranks = [
                _ranks(out / cell.folder(seed), split, max_queries, device)
                for cell in rivals
            ]
            for cell, table in zip(rivals[:-1], ranks, strict=False):
                tests = paired_test(table, ranks[-1]).filter(
                    [*AVERAGES], axis=0
                )
                result = comparison['models'][cell.row][-1]
                result['paired'] = json.loads(tests.to_json(orient='index'))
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
    parameters = inspect.signature(model_builder(settings.model)).parameters
    defaults = {name: item.default for name, item in parameters.items()}
    return defaults | settings.model_args | {'model': settings.model}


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


def _queries(run: Run, split: str, max_queries: int | None) -> QueryDataset:
    queries = run.dataset(split).select(per_shape=max_queries)
    if len(queries) == 0:
        raise ValueError(f'The {split} split has no queries to rank')
    return queries


def _save_result(run: Run, queries: QueryDataset) -> None:
    model = run.model
    result = {
        'updates': read_metrics(run.folder)[-1]['step'],
        'parameters': sum(weight.numel() for weight in model.parameters()),
        'metrics': evaluate(model, queries, progress=True),
    }
    with first_rank_first():
        if rank() == 0:
            with atomic_write(run.folder / RESULT) as file:
                file.write(json.dumps(result).encode() + b'\n')


def _ranks(
    folder: Path, split: str, max_queries: int | None, device: torch.device
) -> pd.DataFrame:
    if not (folder / RANKS).exists():
        run = load_run(folder, device)
        queries = _queries(run, split, max_queries)
        table = rank_answers(run.model, queries, progress=True)
        with first_rank_first():
            if rank() == 0:
                with atomic_write(folder / RANKS) as file:
                    table.to_parquet(file, index=False)
    with reading(folder / RANKS):
        return pd.read_parquet(folder / RANKS)
