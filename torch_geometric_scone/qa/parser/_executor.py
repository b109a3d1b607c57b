r"""Answers readings from the stated facts. These answers only rank the
readings, and the chosen one is run as SPARQL."""

from typing import Any

import numpy as np

from ..._dates import MONTH, YEAR
from ...query import Operator, Tree, best_of, having
from ..linking import Schema
from ..text import Extreme
from ._entries import COUNT, MAX, MEAN, MIN
from ._meaning import TESTS, Column, GroupLimit, Substring, Table

# No reading is offered whose join has more rows than this.
_MAX_ROWS = 500_000
_UNBOUND = -np.inf
_PERIODS = {'year': YEAR, 'month': MONTH}

# The cells of each variable. Entities are ids, and values are numbers as their
# attribute's column holds them.
Bindings = dict[int, np.ndarray]


class TooLarge(Exception):
    r"""A reading's join has too many rows."""


class Executor:
    r"""Caches the subtrees that the readings of one question share."""

    def __init__(self, schema: Schema) -> None:
        self.schema, self.numbers = schema, schema.graph.value_index
        self._known: dict[Any, np.ndarray] = {}

    def rows(self, table: Table) -> np.ndarray:
        r"""Returns a table's distinct rows, or one yes or no."""
        found = self.entities(table.tree)
        if not table.columns:
            return np.array([[len(found) > 0]])
        if table.columns == (Column(0),) and len(table.variables) == 1:
            return found[:, None]
        cells = self._bindings(table, 0, found)
        if table.best:
            cells = _best_in_groups(cells, *table.best)
        if not table.aggregates:
            return _unique([cells[c.variable] for c in table.columns])[0]
        rows = _grouped(table, cells)
        for column, limit in table.limits:
            rows = rows[_meets(rows[:, table.columns.index(column)], limit)]
        return rows

    def readable(self, table: Table, rows: np.ndarray, at: int) -> list[Any]:
        r"""Converts a column of :meth:`rows` to names, texts or numbers."""
        cells = rows[:, at].tolist()
        if not table.columns:
            return cells
        index, aggregate = table.columns[at]
        variable, names = table.variables[index], self.schema.graph.entities

        def shown(cell: float) -> Any:
            if cell == _UNBOUND:
                return None
            if aggregate not in ('', MIN, MAX) or variable.period == 'year':
                return cell
            if variable.period:
                return f'{cell // 100:04.0f}-{cell % 100:02.0f}'
            if variable.is_value:
                return self.numbers.shown(variable.tree, cell)
            return names[int(cell)]

        texts = {cell: shown(cell) for cell in dict.fromkeys(cells)}
        return [texts[cell] for cell in cells]

    def values(self, attribute: Tree, owners: np.ndarray) -> np.ndarray:
        rows = self._value_rows(attribute, owners)
        return self.schema.columns[attribute.arg].value[rows]

    def entities(self, tree: Any) -> np.ndarray:
        r"""Returns the sorted ids of the entities that satisfy a tree."""
        if (found := self._known.get(tree)) is None:
            found = self._known[tree] = self._entities(tree)
        return found

    def _meeting(self, attribute: Tree) -> np.ndarray:
        r"""Marks the values of an attribute that meet its condition."""
        test: Any = attribute.operands[0]
        if not isinstance(test, Substring):
            return self.numbers.meets(attribute)
        column = self.schema.columns[attribute.arg]
        return self.schema.attributes.texts_with(attribute.arg, *test)[
            column.value.astype(int)
        ]

    def _value_rows(self, attribute: Tree, owners: np.ndarray) -> np.ndarray:
        entity = self.schema.columns[attribute.arg].entity
        return np.flatnonzero(
            self._marked(owners)[entity] & self._meeting(attribute)
        )

    def _marked(self, ids: np.ndarray) -> np.ndarray:
        is_marked = np.zeros(self.schema.graph.num_nodes, bool)
        is_marked[ids] = True
        return is_marked

    def _distinct(self, ids: np.ndarray) -> np.ndarray:
        if len(ids) < self.schema.graph.num_nodes // 64:
            return np.unique(ids).astype(int)
        return np.flatnonzero(self._marked(ids))

    def _entities(self, tree: Any) -> np.ndarray:
        size = self.schema.graph.num_nodes
        if isinstance(tree, Table):
            return self.rows(tree)[:, 0].astype(int)
        match tree.op:
            case Operator.ANCHOR:
                return np.array([tree.arg])
            case Operator.EVERYTHING:
                return np.arange(size)
            case Operator.ATTRIBUTE:
                owners = self.schema.columns[tree.arg].entity
                return self._distinct(owners[self._meeting(tree)])
            case Operator.PROJECTION:
                if tree.operands[0].op == Operator.EVERYTHING:
                    return self.schema.sources(tree.arg ^ 1).astype(int)
                sources = self.entities(tree.operands[0])
                _, targets = self.schema.facts.edges(tree.arg, sources)
                return self._distinct(targets)
            case Operator.NEGATION:
                excluded = self.entities(tree.operands[0])
                return np.flatnonzero(~self._marked(excluded))
            case Operator.DISJUNCTION:
                parts = [*map(self.entities, tree.operands)]
                return self._distinct(np.concatenate(parts))
            case Operator.CONJUNCTION:
                found, *others = sorted(
                    map(self.entities, tree.operands), key=len
                )
                for other in others:
                    found = found[
                        other[other[:-1].searchsorted(found)] == found
                    ]
                return found
        among = self.entities(tree.operands[0])
        key = tree.op, tree.operands[1]
        if key not in self._known:
            self._known[key] = self.numbers.keys(tree)
        keys = self._known[key][among]
        return among[best_of(np.ones(len(among), bool), keys, tree.arg)]

    def _bindings(self, table: Table, at: int, ids: np.ndarray) -> Bindings:
        r"""Joins some entities of a variable with the variables below it."""
        cells: Bindings = {at: ids.astype(float)}
        for child in table.children(at):
            variable = table.variables[child]
            if variable.is_value:
                pairs = self._valued(table, child, ids)
            else:
                steps = variable.step, variable.step ^ variable.is_mutual
                ends = (self.schema.facts.edges(s, ids) for s in {*steps})
                heads, tails = map(np.concatenate, zip(*ends, strict=True))
                is_kept = self._marked(self.entities(variable.tree))[tails]
                pairs = {at: heads[is_kept], child: tails[is_kept]}
                if table.children(child):
                    reached = self._distinct(pairs[child])
                    below = self._bindings(table, child, reached)
                    pairs = _joined(pairs, below, child, False)
            cells = _joined(cells, pairs, at, variable.is_optional)
        return cells

    def _valued(self, table: Table, at: int, owners: np.ndarray) -> Bindings:
        variable = table.variables[at]
        column = self.schema.columns[variable.tree.arg]
        rows = self._value_rows(variable.tree, owners)
        if variable.also is not None:
            any_value = having(variable.tree.arg, [])
            others = self.values(any_value, self.entities(variable.also))
            rows = rows[
                np.isin(column.value[rows], others) != variable.is_excluded
            ]
        values = column.value[rows]
        if variable.period:
            values = column.days[rows] // _PERIODS[variable.period]
        return {variable.parent: column.entity[rows], at: values}


def _joined(
    left: Bindings, right: Bindings, key: int, is_optional: bool
) -> Bindings:
    order = np.argsort(right[key], stable=True)
    keys = right[key][order]
    first = keys.searchsorted(left[key])
    matches = keys.searchsorted(left[key], 'right') - first
    counts = matches.clip(1) if is_optional else matches
    if (size := counts.sum()) > _MAX_ROWS:
        raise TooLarge
    rows = np.arange(len(counts)).repeat(counts)
    places = np.arange(size) + (first - counts.cumsum() + counts)[rows]
    # A row without a match points past the end, at an unbound cell.
    places = np.where(matches[rows] > 0, places, len(order))
    return {
        at: np.append(cells[order], _UNBOUND)[places]
        for at, cells in right.items()
        if at != key
    } | {at: cells[rows] for at, cells in left.items()}


def _unique(columns: list[np.ndarray]) -> tuple[np.ndarray, np.ndarray]:
    r"""Returns the sorted distinct rows, and each row's place among them."""
    order = np.lexsort(columns[::-1])
    rows = np.column_stack(columns)[order]
    is_new = np.ones(len(rows), bool)
    is_new[1:] = (rows[1:] != rows[:-1]).any(axis=1)
    places = np.empty(len(rows), int)
    places[order] = is_new.cumsum() - 1
    return rows[is_new], places


def _best_in_groups(
    cells: Bindings, key: int, value: int, is_high: bool
) -> Bindings:
    keys, group = _unique([cells[key]])
    best = _aggregated(MAX if is_high else MIN, cells[value], group, len(keys))
    is_kept = cells[value] == best[group]
    return {at: column[is_kept] for at, column in cells.items()}


def _grouped(table: Table, cells: Bindings) -> np.ndarray:
    variables = table.counted_variables()
    rows, _ = _unique([cells[at] for at in variables])
    cells = dict(zip(variables, rows.T, strict=True))
    if table.keys:
        keys, group = _unique([cells[c.variable] for c in table.keys])
    else:
        keys, group = np.empty((1, 0)), np.zeros(len(rows), int)
        if not len(rows) and any(
            c.aggregate in (MEAN, MIN, MAX) for c in table.columns
        ):
            keys = keys[:0]
    return np.column_stack(
        [
            _aggregated(c.aggregate, cells[c.variable], group, len(keys))
            if c.aggregate
            else keys[:, table.keys.index(c)]
            for c in table.columns
        ]
    )


def _aggregated(
    aggregate: str, cells: np.ndarray, group: np.ndarray, size: int
) -> np.ndarray:
    if aggregate == COUNT:
        pairs, _ = _unique([group, cells])
        groups = pairs[pairs[:, 1] != _UNBOUND, 0].astype(int)
        return np.bincount(groups, minlength=size).astype(float)
    if aggregate in (MIN, MAX):
        sign, best = 1 if aggregate == MAX else -1, np.full(size, -np.inf)
        np.maximum.at(best, group, sign * cells)
        return sign * best
    total = np.bincount(group, cells, size)
    return total / np.bincount(group) if aggregate == MEAN else total


def _meets(cells: np.ndarray, limit: GroupLimit) -> np.ndarray:
    if not isinstance(limit, Extreme):
        return np.all([TESTS[s](cells, x) for s, x in limit], axis=0)
    # Rounding lets sums tie that differ only in the order of their terms.
    keys = cells.round(8) * (1 if limit.is_high else -1)
    return best_of(np.ones(len(cells), bool), keys, limit.places)
