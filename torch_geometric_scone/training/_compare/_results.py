r"""Evaluates a row's run, and keeps the result in its folder."""

import json
from pathlib import Path
from typing import NamedTuple

import pandas as pd

from ..._files import atomic_write
from ..._processes import first_rank_first, rank
from ...evaluation import (
    AVERAGES,
    TRIPLES,
    metrics_of,
    paired_test,
    rank_answers,
    rank_triples,
    with_averages,
)
from ...graph import KnowledgeGraph
from ...runs import Run, read_metrics, reading
from ._cells import Cell, Row


class Protocol(NamedTuple):
    r"""How all rows are evaluated. One run can have results of several."""

    split: str
    max_queries: int | None
    graph: KnowledgeGraph | None
    triples: bool
    by_missing_facts: bool
    answer_sizes: bool
    # The max_queries that the comparison began with, which names no file.
    first_max_queries: int | None

    def files(self, folder: Path, cell: Cell) -> tuple[Path, Path]:
        r"""Where a row's result and ranks are kept."""
        words = [] if cell.reasoner == 'embedding' else [cell.reasoner_key]
        flags = 'triples', 'by_missing_facts', 'answer_sizes'
        words += [name for name in flags if getattr(self, name)]
        if not self.triples and self.max_queries != self.first_max_queries:
            words.append(f'{self.max_queries or "all"}_queries')
        if self.graph is not None:
            words.append(self.graph.fingerprint[:12])
        suffix = ''.join(f'-{word}' for word in words)
        return (
            folder / f'result{suffix}.json',
            folder / f'ranks{suffix}.parquet',
        )

    def ranks(self, run: Run, cell: Cell) -> pd.DataFrame:
        if self.graph is not None:
            run = run.with_graph(self.graph)
        if isinstance(cell.reasoner, str):
            reasoner = run.reasoner(cell.reasoner, 'train')
        else:
            reasoner = cell.reasoner(run)
        options: Row = {'progress': True, 'allow_leak': self.split == 'train'}
        if self.triples:
            return rank_triples(reasoner, run.graph, self.split, **options)
        queries = run.dataset(self.split).select(per_shape=self.max_queries)
        if len(queries) == 0:
            raise ValueError(f'The {self.split} split has no queries to rank')
        return rank_answers(
            reasoner,
            queries,
            by_missing_facts=self.by_missing_facts,
            answer_sizes=self.answer_sizes,
            **options,
        )


def trained_code(folder: Path) -> dict[str, str] | None:
    r"""The digests of the code that a run was trained with, if it has been
    evaluated, and so is finished."""
    for path in sorted(folder.glob('result*.json')):
        with reading(path):
            return json.loads(path.read_bytes()).get('code', {})
    return None


def save_result(
    run: Run, cell: Cell, protocol: Protocol, code: dict[str, str]
) -> None:
    ranks = protocol.ranks(run, cell)
    result = {
        'updates': read_metrics(run.folder)[-1]['step'],
        'parameters': sum(
            weight.numel() for weight in run.require_model().parameters()
        ),
        'metrics': metrics_of(ranks),
        'code': code,
    }
    result_path, ranks_path = protocol.files(run.folder, cell)
    with first_rank_first():
        if rank() == 0:
            if cell.is_named or cell.changes.keys() <= {'model'}:
                with atomic_write(ranks_path) as file:
                    ranks.to_parquet(file, index=False)
            with atomic_write(result_path) as file:
                file.write(json.dumps(result).encode() + b'\n')


def read_result(path: Path, split: str) -> Row:
    with reading(path):
        result = json.loads(path.read_bytes())
        result.pop('code', None)
        if not all('split' in row for row in result['metrics'].values()):
            # Format 1 names no split, and has avg_p for any choice of shapes.
            rows = result['metrics'].items()
            result['metrics'] = with_averages(
                {name: row | {'split': split} for name, row in rows}
            )
    return result


def add_paired_tests(results: list[Row], paths: list[Path]) -> None:
    r"""A grid of an earlier release has no ranks, and so gets no test."""
    for result, path in zip(results[:-1], paths, strict=False):
        if path.exists() and paths[-1].exists():
            with reading(path):
                tables = pd.read_parquet(path), pd.read_parquet(paths[-1])
            tests = paired_test(*tables).filter([*AVERAGES, TRIPLES], axis=0)
            tests = tests.astype(object).where(tests.notna(), None)
            result['paired'] = tests.to_dict('index')
