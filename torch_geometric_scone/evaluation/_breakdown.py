r"""MRR by the number of missing facts that an answer needs."""

from collections import defaultdict
from typing import Any

import numpy as np

from .._processes import gather_objects
from ..graph import KnowledgeGraph, MissingFacts
from ..query import DE_MORGAN_SHAPES, AnsweredQueries, shape_names

_UNPROVEN = 'unproven'


class Breakdown:
    def __init__(self, graph: KnowledgeGraph, split: str) -> None:
        self.missing = MissingFacts(graph, split)
        # Per shape and count: the sum of MRRs, the queries and the answers.
        self.totals: dict[tuple[str, float], Any] = defaultdict(int)

    def add(self, answered: AnsweredQueries, ranks: np.ndarray) -> None:
        costs, starts = self.missing(answered), answered.answers.ptr[:-1]
        names = shape_names(answered.queries)
        for cost in np.unique(costs):
            counts = np.add.reduceat(costs == cost, starts, dtype=np.int64)
            sums = np.add.reduceat((costs == cost) / ranks, starts)
            values = np.stack([sums / counts.clip(1), counts > 0, counts], 1)
            # Negations are free, so De Morgan's unions would seem to be too.
            for name in set(names[counts > 0]) - DE_MORGAN_SHAPES.keys():
                self.totals[name, cost] += values[names == name].sum(axis=0)

    def by_shape(self) -> dict[str, dict[str, dict[str, float]]]:
        parts = gather_objects(self.totals)
        rows: dict[str, dict[str, dict[str, float]]] = defaultdict(dict)
        for name, cost in sorted({key for part in parts for key in part}):
            sums = [part[name, cost] for part in parts]
            total, queries, answers = np.sum(sums, axis=0)
            rows[name][_UNPROVEN if np.isinf(cost) else f'{cost:.0f}'] = {
                'mrr': float(total / queries),
                'queries': round(queries),
                'answers': round(answers),
            }
        return rows


def breakdown_table(metrics: dict[str, dict[str, Any]]) -> list[list[str]]:
    rows = {
        name: row['by_missing_facts']
        for name, row in metrics.items()
        if 'by_missing_facts' in row
    }
    counts = sorted(
        {count for row in rows.values() for count in row},
        key=lambda count: (len(count), count),
    )

    def cell(row: dict[str, Any], count: str) -> str:
        if count not in row:
            return ''
        share = row[count]['answers'] / sum(p['answers'] for p in row.values())
        return f'{100 * row[count]["mrr"]:.1f} {f"({share:.0%})":>6}'

    body = [[n, *(cell(row, c) for c in counts)] for n, row in rows.items()]
    return [['missing', *counts], *body] if body else []
