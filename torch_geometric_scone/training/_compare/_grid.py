r"""Trains and evaluates each cell of a comparison, and keeps the results."""

import inspect
import json
import os
import warnings
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import torch

from ... import learning
from ..._device import choose_device
from ..._files import PathLike, atomic_write, is_vacant
from ..._log import logger
from ..._processes import first_rank_first, gather_objects, process_group, rank
from ...datasets import (
    DEFAULT_ROOT,
    GraphLike,
    Options,
    QueryDataset,
    load_graph,
    open_source,
)
from ...graph import SAMPLER_VERSION, KnowledgeGraph, check_split
from ...models import Builder, model_builder, model_name
from ...reasoning import Calibration
from ...runs import (
    RECORD,
    Run,
    Settings,
    empty_model,
    features_digest,
    load_run,
    reading,
    upgraded_grid,
)
from .._loop import split_custom, train
from .._stages import fitted_calibration
from ._cells import Cell, Row, cells_of, check_is_same, code_digests
from ._formats import write_comparison
from ._paper import PAPER_TABLES
from ._results import (
    Protocol,
    add_paired_tests,
    read_result,
    save_result,
    trained_code,
)
from ._tables import Comparison

# In format 1, each seed also draws the split of a graph that has none.
FORMAT_VERSION = 2

GRID = 'grid.json'

_OTHER_QUERIES = (
    'an earlier release began this comparison, and its rows were ranked on '
    'another sample of the queries'
)
_CALIBRATION_SHARE = 0.05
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
    graph: GraphLike | None = None,
    triples: bool = False,
    by_missing_facts: bool = False,
    answer_sizes: bool = False,
    device: torch.device | str | None = None,
    root: PathLike = DEFAULT_ROOT,
    **changes: Any,
) -> Comparison:
    r"""Trains and evaluates the rows of the paper's tables, as
    :obj:`scone compare` does. Called again, it continues where it stopped, and
    may add tables, seeds and ways to evaluate. Rows with equal settings share
    their runs. All seeds have the same split and queries. The tables are
    written to :obj:`tables.tex`, and all figures to :obj:`results.csv`.

    Args:
        data (str or KnowledgeGraph): As in :func:`train`.
        out (str): The folder for the runs.
        tables ([str], optional): Any of :obj:`"models"`, :obj:`"projection"`,
            :obj:`"conjunction"`, :obj:`"psi"`, :obj:`"dimension"` and
            :obj:`"delta"`. (default: all, or the first with :obj:`models`)
        models (list or dict, optional): The rows of the table :obj:`"models"`.
            A list has classes or names, and a name may end in a reasoner's, as
            in :obj:`"arcone:graph"`. A dict gives each row's name the
            arguments of :func:`train` that are its own, such as :obj:`model`
            and :obj:`loss`. Its :obj:`reasoner` is a name as in
            :meth:`Run.reasoner`, or a function that makes a scorer from the
            :class:`Run`. (default: the paper's five)
        seeds ([int], optional): The seeds. (default: :obj:`(0, 1, 2)`)
        preset (str, optional): :obj:`"small"` or :obj:`"paper"`. ArConE and
            ComplEx have neither, and get their default.
            (default: :obj:`"small"`)
        split (str, optional): The split to rank. (default: :obj:`"test"`)
        max_queries (int, optional): The most queries of a shape to rank.
            (default: all)
        graph (str or KnowledgeGraph, optional): Another graph to rank on, as
            in :meth:`Run.with_graph`. (default: :obj:`None`)
        triples (bool, optional): Whether to rank single facts, and not
            queries. (default: :obj:`False`)
        by_missing_facts, answer_sizes (bool, optional): As in
            :func:`evaluate`.
        device, root (optional): As in :func:`train`.
        **changes (optional): Settings of every run, such as its budget.

    Returns:
        For each table and row, a list with each seed's :obj:`"seed"`,
        :obj:`"updates"`, :obj:`"parameters"` and :obj:`"metrics"`, and the
        names of the :obj:`"data"` and of any other :obj:`"graph"`. In the
        table :obj:`"models"`, each row but the last also has :obj:`"paired"`:
        its :func:`~torch_geometric_scone.evaluation.paired_test` against the
        last, by average.
    """
    if tables is None:
        tables = list(PAPER_TABLES) if models is None else ['models']
    if models is not None and 'models' not in tables:
        raise ValueError("'models' gives the rows of the table 'models'")
    _check_arguments(tables, seeds, preset, max_queries, changes)
    check_split(split)
    if triples and (max_queries or by_missing_facts or answer_sizes):
        raise ValueError(
            "'triples' ranks all facts, so it takes no 'max_queries', "
            "'by_missing_facts' or 'answer_sizes'"
        )
    device = choose_device(device)
    with process_group(device):
        with first_rank_first():
            grid = _Grid(data, Path(out), preset, device, root, changes)
            other = None
            if graph is not None:
                other = load_graph(graph, root, inference=True, **grid.how)
        protocol = Protocol(
            split,
            max_queries,
            other,
            triples,
            by_missing_facts,
            answer_sizes,
            grid.first.get('max_queries', max_queries),
        )
        cells = cells_of(tables, models, grid.scone_arguments())
        for cell in cells:
            grid.check(cell, other)
        with first_rank_first():
            grid.claim(protocol)

        about: Row = {'data': _title(data), 'max_queries': max_queries}
        if graph is not None:
            about['graph'] = _title(graph)
        comparison: Comparison = {table: {} for table in tables}
        for seed in dict.fromkeys(seeds):
            for cell in cells:
                results = comparison[cell.table].setdefault(cell.row, [])
                results.append(
                    {'seed': seed} | about | grid.result(cell, seed, protocol)
                )
            if 'models' in tables:
                ranks = [
                    protocol.files(grid.out / cell.folder(seed), cell)[1]
                    for cell in cells
                    if cell.table == 'models'
                ]
                latest = [runs[-1] for runs in comparison['models'].values()]
                add_paired_tests(latest, ranks)
        if rank() == 0:
            write_comparison(comparison, grid.out)
        return comparison


class _Grid:
    r"""What the runs of a comparison share."""

    def __init__(
        self,
        data: GraphLike,
        out: Path,
        preset: str,
        device: torch.device,
        root: PathLike,
        changes: Row,
    ) -> None:
        self.data, self.out, self.preset = data, out, preset
        self.how = {n: changes.pop(n) for n in Options.NAMES if n in changes}
        self.graph = open_source(data, root, options=Options(**self.how)).graph
        self.features = features_digest(self.graph.x)
        self.unstored: Row = {'device': device, 'root': root} | self.how
        for name in changes.keys() & {'callbacks', 'tensorboard'}:
            self.unstored[name] = changes.pop(name)
        self.first = self._stored_plan() or {}
        split_seed = self.first.get('split_seed', 0)
        self.changes = {
            'calibration_share': 0.0,
            'split_seed': split_seed,
        } | changes
        self.has_old_sampler = False

    def arguments(self, cell: Cell) -> Row:
        r"""The arguments of :func:`train` that a run stores."""
        model = model_name(cell.changes.get('model', 'scone'))
        has_preset = self.preset in learning.presets_of(model)
        preset = self.preset if has_preset else 'default'
        return {'preset': preset} | self.changes | cell.changes

    def settings(self, cell: Cell) -> Settings:
        arguments = self.arguments(cell._replace(changes=cell.stored))
        stored, _ = split_custom(arguments)
        return learning.preset(stored['preset'], self.graph, **stored)

    def scone_arguments(self) -> Row:
        settings = self.settings(Cell('', '', {}))
        parameters = inspect.signature(model_builder('scone')).parameters
        defaults = {name: item.default for name, item in parameters.items()}
        return defaults | settings.model_args | {'model': 'scone'}

    def check(self, cell: Cell, other: KnowledgeGraph | None) -> None:
        r"""Refuses a bad row before any training."""
        settings = self.settings(cell)
        with torch.random.fork_rng(devices=[]):
            model = empty_model(settings, self.graph)
        if other is not None:
            Run(self.out, model, self.graph, settings).with_graph(other)

    def claim(self, protocol: Protocol) -> None:
        r"""Writes the plan, or checks that it is the stored one."""
        if len((protocol.graph or self.graph).facts[protocol.split]) == 0:
            raise ValueError(
                f'The {protocol.split} split has no queries to rank'
            )
        plan = {
            'format': FORMAT_VERSION,
            'graph': self.graph.fingerprint,
            'features': self.features,
            'sampler': SAMPLER_VERSION,
            'preset': self.preset,
            'split': protocol.split,
            'max_queries': protocol.first_max_queries,
            **split_custom(self.changes)[0],
        }
        if (old := self._stored_plan()) is None:
            if not is_vacant(self.out):
                raise FileExistsError(
                    f'{self.out} is not empty: choose another folder'
                )
            self.out.mkdir(parents=True, exist_ok=True)
            with atomic_write(self.out / GRID) as file:
                file.write(json.dumps(plan, indent=2).encode() + b'\n')
            return
        self.has_old_sampler = old.pop('sampler') != plan.pop('sampler')
        for name in plan | old:
            if old.get(name) != plan.get(name):
                raise ValueError(
                    f'The comparison in {self.out} has the {name} '
                    f'{old.get(name)!r}, not {plan.get(name)!r}: repeat that, '
                    f'or choose another folder'
                )

    def _cache_valid_queries(self, seed: int) -> None:
        r"""Otherwise the first row alone would sample them in its minutes."""
        if (split_seed := self.changes['split_seed']) is None:
            split_seed = seed
        root, options = self.unstored['root'], Options(**self.how)
        QueryDataset(
            open_source(self.data, root, split_seed, options=options), 'val'
        )

    def _stored_plan(self) -> Row | None:
        if not (path := self.out / GRID).exists():
            return None
        with reading(path):
            return upgraded_grid(json.loads(path.read_bytes()), self.features)

    def result(self, cell: Cell, seed: int, protocol: Protocol) -> Row:
        r"""Trains and evaluates only what has no stored result."""
        folder = self.out / cell.folder(seed)
        arguments: Row = self.unstored | self.arguments(cell) | {'seed': seed}
        code, old_code = code_digests(arguments), trained_code(folder)
        if old_code is not None and cell.is_named:
            settings = self.settings(cell)
            asked = dict(settings) | settings.model_args
            # The rows of format 1 come from that release's presets.
            is_current = self.changes['split_seed'] is not None
            if not is_current:
                asked = split_custom(self.changes)[0] | cell.stored
            check_is_same(folder, cell, asked, is_current)
        if old_code not in (None, code):
            warnings.warn(
                f'The code of the row {cell.row!r} has changed, and its '
                f'figures are those of the old code. To train it again, '
                f'delete {folder}',
                stacklevel=3,
            )
        path, _ = protocol.files(folder, cell)
        # Nothing tells whether a function still makes the same scorer.
        if callable(cell.reasoner) or not path.exists():
            logger.info(f'Table {cell.table}, row {cell.row}, seed {seed}:')
            if old_code is None:
                resume = (folder / RECORD).exists()
                if self.settings(cell).minutes is not None:
                    self._cache_valid_queries(seed)
                run = train(self.data, folder, resume=resume, **arguments)
            else:
                run = load_run(folder, arguments['device'])
            if self.has_old_sampler and (
                run.dataset(protocol.split).origin == 'sampled'
            ):
                logger.warning(f'{_OTHER_QUERIES}.')
            if cell.reasoner == 'graph' and not (
                run.predictor or run.calibration
            ):
                run.calibration = _calibration(run)
            save_result(run, cell, protocol, old_code or code)
        return read_result(path, protocol.split)


def _title(data: GraphLike) -> str:
    if isinstance(data, str | os.PathLike):
        return Path(data).resolve().name
    return 'a graph from Python'


def _calibration(run: Run) -> Calibration | None:
    r"""Calibrates for a share of the run's budget, on top of it."""
    settings = run.settings.replace(calibration_share=_CALIBRATION_SHARE)
    budget = learning.stage_budgets(settings).calibration
    assert budget is not None
    weights = fitted_calibration(run, run.dataset('val'), budget)
    return gather_objects(weights)[0]  # All ranks must rank alike.


def _check_arguments(
    tables: Sequence[str],
    seeds: Sequence[int],
    preset: str,
    max_queries: int | None,
    changes: dict[str, Any],
) -> None:
    if not tables or set(tables) - PAPER_TABLES.keys():
        raise ValueError(
            f'The tables are {", ".join(PAPER_TABLES)} (got {tables})'
        )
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
