r"""Gathers named facts compactly, and turns them into a graph."""

import itertools
import operator
from array import array
from collections import defaultdict
from collections.abc import Iterable, Sequence
from pathlib import Path

import numpy as np

from ..graph import KnowledgeGraph
from ._columns import TRIPLES
from ._notes import Notes
from ._tables import Table

# From this many facts, a first row of names seen nowhere else is suspect.
_ENOUGH_TO_DOUBT = 10


class NamedFacts:
    r"""Keeps each name once, and each fact as three numbers."""

    def __init__(self) -> None:
        self.entities: dict[str, int] = defaultdict(itertools.count().__next__)
        self.relations: dict[str, int] = defaultdict(
            itertools.count().__next__
        )
        self.ids: dict[str, array[int]] = defaultdict(lambda: array('i'))

    def add(self, split: str, triples: Iterable[Sequence[str]]) -> None:
        entities, relations = self.entities, self.relations
        extend = self.ids[split].extend
        for head, relation, tail in triples:
            extend((entities[head], relations[relation], entities[tail]))

    def add_table(self, split: str, path: Path, notes: Notes) -> None:
        table = Table(path, TRIPLES, notes)
        self.add(split, map(operator.itemgetter(1), table))
        if table.layout.header is None and self._starts_oddly(split):
            line, cells = next(iter(table))
            raise table.error(
                line,
                f'{", ".join(cells)[:80]!r} could be a header or a fact, '
                f'since none of its names recurs. Start the table with the '
                f'header {TRIPLES.expected}, in the order of its columns',
            )

    def _starts_oddly(self, split: str) -> bool:
        rows = self._rows(split)
        if len(rows) < max(_ENOUGH_TO_DOUBT, 2 * len(self.relations)):
            return False
        head, relation, tail = rows[0]
        rest = np.concatenate(
            [self._rows(name)[name == split :] for name in self.ids]
        )
        return not (
            (rest[:, 1] == relation).any()
            or np.isin(rest[:, ::2], [head, tail]).any()
        )

    def __len__(self) -> int:
        return sum(map(len, self.ids.values())) // 3

    def graph(
        self,
        entities: Sequence[str] | None = None,
        relations: Sequence[str] | None = None,
    ) -> KnowledgeGraph:
        r"""Ids follow the sorted names, so the order of the facts does not
        matter. The arguments replace the names, in order of appearance."""
        entities, entity = _sorted(entities or list(self.entities))
        relations, relation = _sorted(relations or list(self.relations))
        facts = {}
        for split in self.ids:
            head, middle, tail = self._rows(split).T
            columns = [entity[head], 2 * relation[middle], entity[tail]]
            facts[split] = np.stack(columns, axis=1)
        return KnowledgeGraph(entities, relations, facts)

    def _rows(self, split: str) -> np.ndarray:
        return np.array(self.ids[split], np.int32).reshape(-1, 3)


def _sorted(names: Sequence[str]) -> tuple[list[str], np.ndarray]:
    r"""Returns the sorted names, and each old id's new one."""
    order = sorted(range(len(names)), key=names.__getitem__)
    return [names[i] for i in order], np.argsort(order)
