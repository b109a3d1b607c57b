r"""The logical form of a question, which is always a table."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from ...query import Operator, Tree
from ..linking import Schema
from ..text import Extreme, Test

ENTITIES, VALUES, YES_NO, TABLE = 'entities', 'values', 'yes or no', 'table'
TESTS: dict[str, Any] = {
    '<': np.less,
    '<=': np.less_equal,
    '=': np.equal,
    '>=': np.greater_equal,
    '>': np.greater,
}

GroupLimit = Extreme | tuple[Test, ...]


class InvalidParse(Exception):
    r"""A parse has no meaning as a query."""


class Substring(NamedTuple):
    r"""A tree node for the texts that contain, start with or end with another,
    in any letter case. ``how`` is the name of pandas' method."""

    text: str
    how: str

    op, arg, operands, size, depth = None, 0, (), 1, 0  # type: ignore[misc]


class Variable(NamedTuple):
    r"""The first variable of a table holds the answers of its ``tree``. A
    later one holds what the ``step`` leads to from its ``parent``, as far as
    that meets its tree. A value has no step, and its tree is the attribute's.

    A step that ``is_mutual`` is followed both ways.
    A row stays if it lacks a variable that ``is_optional``. ``period`` cuts
    dates to their year or month. If ``also`` is a tree, some answer of it
    must have the same value, or none if that ``is_excluded``.
    """

    tree: Any
    parent: int = -1
    step: int = -1
    is_optional: bool = False
    period: str = ''
    also: Any = None
    is_excluded: bool = False
    is_mutual: bool = False

    @property
    def is_value(self) -> bool:
        return self.parent >= 0 and self.step < 0


class Column(NamedTuple):
    variable: int
    aggregate: str = ''


class Table(NamedTuple):
    r"""The distinct rows of some columns. If any has an aggregate, the others
    make the groups, and ``limits`` says which groups are kept. ``order`` has
    a column, and whether its highest value comes first. ``best`` has the
    variables of a group and a value, and whether the rows with the highest
    value in their group are kept, or those with the lowest.

    A table is also a tree node, whose answers are its first column. Only the
    SPARQL engine runs such a node, since no reasoner counts.
    """

    variables: tuple[Variable, ...]
    columns: tuple[Column, ...] = (Column(0),)
    limits: tuple[tuple[Column, GroupLimit], ...] = ()
    order: tuple[Column, bool] | None = None
    best: tuple[int, int, bool] | None = None

    op, arg, operands, size, depth = None, 0, (), 1, 0  # type: ignore[misc]

    @property
    def tree(self) -> Tree:
        return self.variables[0].tree

    @property
    def keys(self) -> list[Column]:
        return [column for column in self.columns if not column.aggregate]

    @property
    def aggregates(self) -> list[Column]:
        return [column for column in self.columns if column.aggregate]

    @property
    def form(self) -> str:
        r"""One of entities, values, table, yes or no, or a lone aggregate."""
        if not self.columns:
            return YES_NO
        if len(self.columns) == 1 and self.aggregates:
            return self.columns[0].aggregate
        others = [c for c in self.columns if c != Column(0)]
        if not others:
            return ENTITIES
        is_value = self.variables[others[0].variable].is_value
        is_lone = len(others) == 1 and not self.aggregates
        return VALUES if is_value and is_lone else TABLE

    def children(self, at: int) -> list[int]:
        return [i for i, v in enumerate(self.variables) if v.parent == at]

    def counted_variables(self) -> list[int]:
        r"""Aggregates see each distinct row of these variables once. So a sum
        takes a value once for each of its owners, however they were reached.
        """
        shown = {column.variable for column in self.columns}
        variables = self.variables
        owners = {
            variables[c.variable].parent
            for c in self.aggregates
            if variables[c.variable].is_value
        }
        return sorted(shown | owners)


def kind_of_variable(table: Table, at: int, schema: Schema) -> int:
    r"""Returns the kind that a variable's entities mostly have, or -1."""
    variable = table.variables[at]
    steps = [variable.step ^ 1] if at > 0 else []
    steps += [
        schema.step_of(v.tree.arg) if v.is_value else v.step
        for v in table.variables
        if v.parent == at
    ]
    return kind_with(variable.tree, steps, schema)


def kind_with(tree: Any, steps: Sequence[int], schema: Schema) -> int:
    r"""Returns the likeliest kind of a tree's answers that has all the steps,
    or -1. Workers and fields may both have a farm, but only fields a crop."""
    while isinstance(tree, Table):
        tree = tree.tree
    kinds = [schema.kind_of_answers(tree)]
    kinds += [
        schema.home[step]
        for step in steps
        if not schema.is_attribute(step)
        or schema.starts[step].bit_count() == 1
    ]
    kinds = [kind for kind in kinds if kind >= 0]
    fitting = (
        k for k in kinds if all(schema.starts[s] >> k & 1 for s in steps)
    )
    return next(fitting, kinds[0] if kinds else -1)


def admits_none(limit: GroupLimit) -> bool:
    r"""Whether a count of zero can meet a limit."""
    if isinstance(limit, Extreme):
        return not limit.is_high
    return all(TESTS[symbol](0, value) for symbol, value in limit)


def is_rank(tree: Any) -> bool:
    r"""Whether a tree selects rank k: the best k without the best k - 1."""
    ops = [part.op for part in tree.operands]
    if ops not in (
        [Operator.HIGHEST, Operator.NEGATION],
        [Operator.LOWEST, Operator.NEGATION],
    ):
        return False
    best, (better,) = tree.operands[0], tree.operands[1].operands
    return better == best._replace(arg=best.arg - 1)
