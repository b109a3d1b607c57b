r"""Compiles the nodes of a finished parse into query trees."""

from collections.abc import Collection
from typing import Any, NamedTuple

import numpy as np

from ...query import Operator, Text, Tree, all_of, any_of, having, node
from ..text import Extreme
from ._entries import (
    BOUND,
    COUNT,
    EXTREME,
    KIND,
    MAX,
    MEAN,
    MIN,
    NAME,
    NOT,
    OR,
    TEXT,
    VALUE,
)
from ._executor import Executor
from ._layouts import Layout
from ._meaning import Column, InvalidParse, Table, Variable, admits_none
from ._mentions import counted_path
from ._partial_parse import FILLED, SAME, PartialParse

# BOTH replaces the direction of a relation that is followed both ways.
BOTH = 2
MAX_ANCHORS = 200
_STATISTICS: dict[str, Any] = {MEAN: np.mean, MIN: np.min, MAX: np.max}


class Choices(NamedTuple):
    r"""The decisions that a parse leaves open. ``flips`` maps a node to 0 to
    keep its step, 1 to reverse it, or BOTH. If ``is_lifted``, a superlative
    ranks only what meets the conditions above it, as in "the state near Ohio
    with the largest city". ``apart`` has two nodes whose conditions need not
    hold for the same entity, as in "teams with players over 30 and under 20".
    Or it has one negated node, whose condition no owner of a value may meet.
    """

    flips: dict[int, int]
    is_lifted: bool = False
    apart: tuple[int, ...] = ()


class Compiler:
    r"""The ``omitted`` nodes are no conditions, since a table only shows them.
    ``contexts`` has what a lifted superlative's candidates must meet."""

    def __init__(
        self,
        parse: PartialParse,
        choices: Choices,
        layout: Layout,
        executor: Executor,
        omitted: Collection[int],
    ) -> None:
        self.nodes, self.choices, self.layout = parse.nodes, choices, layout
        self.parse = parse
        self.executor, self.schema = executor, executor.schema
        self.numbers = self.schema.graph.value_index
        self.children = [
            [child for child in parse.children(at) if child not in omitted]
            for at in range(len(self.nodes))
        ]
        self.contexts: dict[int, list[Tree]] = {}
        if any(not n.kinds or len(n.of_type(EXTREME)) > 1 for n in self.nodes):
            raise InvalidParse
        # This maps the first node of each path to a counted node to the path.
        paths = (counted_path(parse, at) for at in layout.tallies)
        self._counted = {path[0]: path for path in paths}

    def is_value(self, at: int) -> bool:
        return not self.nodes[at].kinds & self.schema.entities

    def entities(
        self, at: int, context: list[Tree], without: Collection[int] = ()
    ) -> Tree:
        variable = self.nodes[at]
        groups: list[list[int]] = []
        for child in (c for c in self.children[at] if c not in without):
            if self.nodes[child].link == OR and groups:
                groups[-1].append(child)
            else:
                groups.append([child])
        last = [g[0] for g in groups if len(g) == 1 and self.is_ranking(g[0])]
        plain = [g for g in groups if g[0] not in last]
        # "Is Lyon the largest city?" ranks all cities, and not only Lyon.
        is_subject = at == 0 and not self.layout.columns and bool(last)
        subject = self._anchors(at) if is_subject else []
        positive = [g for g in plain if self.nodes[g[0]].link != NOT]
        parts = [] if subject else self._anchors(at)
        parts += map(self._group, positive)
        stands_alone = (
            bool(last) or variable.step < 0 or self.is_value(variable.parent)
        )
        parts += self._kinds(at, plain, stands_alone, not subject) + context
        parts += [self._group(g) for g in plain if g not in positive]
        tree = conjunction(parts + self._others(at))
        # Superlatives further down are applied first, so that they narrow the
        # candidates of those on this node.
        for child in sorted(
            last, key=lambda c: self.is_value(c) or c in self._counted
        ):
            tree = self._ranked(tree, child)
        return all_of([*subject, tree])

    def is_ranking(self, at: int) -> bool:
        variable = self.nodes[at]
        if at in self._counted or (
            self.is_value(at) and variable.of_type(EXTREME)
        ):
            if variable.link:
                raise InvalidParse
            return True
        is_plain = (
            not variable.link
            and not self.is_value(at)
            and variable.step != SAME
        )
        return (
            self.choices.is_lifted
            and is_plain
            and any(map(self.is_ranking, self.children[at]))
        )

    def variable(self, at: int, tree: Tree, parent: int) -> Variable:
        r"""Returns a node as a variable of a table."""
        step, flip = self.nodes[at].step, self._flip(at)
        if step == SAME:
            raise InvalidParse
        if flip == BOTH:
            return Variable(tree, parent, step, is_mutual=True)
        return Variable(tree, parent, step ^ flip)

    def _ranked(self, among: Tree, at: int) -> Any:
        if at in self._counted:
            return self._tallied(among, self._counted[at])
        if self.is_value(at):
            extreme = self.nodes[at].of_type(EXTREME)[0].content
            return best(among, self.value_tree(at), extreme)
        self.contexts[at] = [self._along(among, at, 0)]
        below = self.entities(at, self.contexts[at])
        return conjunction([self._along(below, at, 1), among])

    def _tallied(self, among: Tree, path: list[int]) -> Table:
        r"""Keeps the entities that reach a fitting number of others."""
        limit = self.layout.tallies[path[-1]]
        first, *rest = (
            self.variable(at, self.entities(at, [], path), i)
            for i, at in enumerate(path)
        )
        if all(
            self.schema.fan_out[v.step] == 1 and not v.is_mutual
            for v in (first, *rest)
        ):
            raise InvalidParse
        home, is_optional = self.schema.home[first.step], admits_none(limit)
        if among.op == Operator.EVERYTHING and is_optional and home >= 0:
            among = self.schema.kinds[home].tree
        variables = first._replace(is_optional=is_optional), *rest
        count = Column(len(path), COUNT)
        return Table(
            (Variable(among), *variables),
            (Column(0), count),
            ((count, limit),),
        )

    def _group(self, group: list[int]) -> Tree:
        if len(group) > 1 and any(map(self.is_ranking, group)):
            raise InvalidParse
        tree = any_of(list(map(self.condition, group)))
        return (
            node(Operator.NEGATION, tree)
            if self.nodes[group[0]].link == NOT
            else tree
        )

    def condition(self, at: int) -> Tree:
        if self.is_value(at):
            tree = self.value_tree(at)
            if self.nodes[at].entries:
                return tree
            return having(
                tree.arg, self.schema.attributes.presence_tests(tree.arg) or []
            )
        tree = self.entities(at, [])
        is_same = self.nodes[at].step == SAME
        return tree if is_same else self._along(tree, at, 1)

    def _flip(self, at: int) -> int:
        return self.choices.flips.get(self.nodes[at].twin or at, 0)

    def _along(self, tree: Tree, at: int, is_back: int) -> Tree:
        step, flip = self.nodes[at].step, self._flip(at)
        steps = (step, step ^ 1) if flip == BOTH else (step ^ flip ^ is_back,)
        return any_of([node(Operator.PROJECTION, tree, arg=s) for s in steps])

    def _anchors(self, at: int) -> list[Tree]:
        ids = [
            e for entry in self.nodes[at].of_type(NAME) for e in entry.content
        ]
        anchors = [node(Operator.ANCHOR, arg=e) for e in dict.fromkeys(ids)]
        return [any_of(anchors[:MAX_ANCHORS])] if anchors else []

    def _kinds(
        self,
        at: int,
        groups: list[list[int]],
        stands_alone: bool,
        is_named: bool,
    ) -> list[Tree]:
        r"""Returns the conditions on a node's kinds, without those that its
        steps or names already imply."""
        variable, schema = self.nodes[at], self.schema
        firsts = [
            g[0] for g in groups if len(g) == 1 and not self.nodes[g[0]].link
        ]
        steps = [
            self.nodes[c].step ^ self._flip(c)
            for c in firsts
            if self.nodes[c].step >= 0 and self._flip(c) != BOTH
        ]
        if not stands_alone and self._flip(at) != BOTH:
            steps.append(variable.step ^ self._flip(at) ^ 1)
        ids = [
            e
            for entry in variable.of_type(NAME)
            for e in entry.content
            if is_named
        ]
        either = [schema.kinds[kind].tree for kind in variable.either]
        union = [any_of(either)] if either else []
        return union + [
            schema.kinds[kind].tree
            for kind in dict.fromkeys(
                entry.content for entry in variable.of_type(KIND)
            )
            if kind not in variable.either
            and not any(schema.implies(step, kind) for step in steps)
            and not (ids and schema.kinds[kind].entity is None)
            and not (ids and all(schema.kinds_of(e) >> kind & 1 for e in ids))
        ]

    def _others(self, at: int) -> list[Tree]:
        r"""Excludes an entity from a path that returns to it. The films that
        share a director with Jaws do not include Jaws."""
        nodes = self.nodes
        return [
            node(Operator.NEGATION, anchors)
            for child in self.children[at]
            for below in self.children[child]
            if nodes[child].step == nodes[below].step ^ 1
            and not nodes[child].link
            and not self.is_value(child)
            for anchors in self._anchors(below)
        ]

    def attribute(self, at: int) -> int:
        r"""Returns the attribute whose values a node holds."""
        step = self.parse.value_step(at)
        if not self.schema.is_attribute(step):
            raise InvalidParse
        return self.schema.attribute_of(step)

    def value_tree(self, at: int) -> Tree:
        variable, attribute = self.nodes[at], self.attribute(at)
        if any(
            entry.kinds != self.schema.values_of(attribute)
            for entry in variable.entries
        ):
            raise InvalidParse
        tests = [entry.content for entry in variable.of_type(TEXT)]
        if tests and len(variable.entries) > 1:
            raise InvalidParse
        if ranks := [
            rank for entry in variable.of_type(VALUE) for rank in entry.content
        ]:
            levels = self.schema.columns[attribute].levels
            texts = (
                Text.from_level(levels[rank]) for rank in dict.fromkeys(ranks)
            )
            tests.append(
                any_of(
                    [self.numbers.comparison(attribute, '=', t) for t in texts]
                )
            )
        for symbol, value in (
            test for entry in variable.of_type(BOUND) for test in entry.content
        ):
            if value is None:
                value = self._comparand_value(at, attribute, symbol)
            tests.append(self.numbers.comparison(attribute, symbol, value))
        return having(attribute, tests)

    def _comparand_value(self, at: int, attribute: int, symbol: str) -> Any:
        r"""Returns what "than" refers to: another entity's value, or a
        statistic such as the mean. By default, that is taken over the kinds
        of the entity that is compared."""
        statistic = self.layout.statistics.get(at)
        below = self.children[at] if at > 0 else []
        if len(below) == 1 and any(
            (other.status in FILLED or (statistic and other.entries))
            and below[0] in self.parse.lineage(i)
            for i, other in enumerate(self.nodes)
        ):
            tree = self.entities(below[0], [])
        elif statistic:
            owner = self.nodes[self.parse.owner(at)]
            tree = any_of(self.schema.trees_of(owner.kinds))
        else:
            raise InvalidParse
        owners = self.executor.entities(tree)
        values = self.executor.values(having(attribute, []), owners)
        if len(values) == 0:
            raise InvalidParse
        statistic = statistic or (MAX if '>' in symbol else MIN)
        return self.numbers.readable(attribute, _STATISTICS[statistic](values))


def conjunction(parts: list[Tree]) -> Tree:
    flat = (
        each
        for part in parts
        for each in (
            part.operands if part.op == Operator.CONJUNCTION else [part]
        )
        if each.op != Operator.EVERYTHING
    )
    return all_of(list(dict.fromkeys(flat)))


def best(among: Tree, values: Tree, extreme: Extreme) -> Tree:
    op = Operator.HIGHEST if extreme.is_high else Operator.LOWEST
    if values.operands[0].op != Operator.EVERYTHING:
        among, values = conjunction([among, values]), having(values.arg, [])
    tree = node(op, among, values, arg=extreme.places)
    if extreme.is_rank and extreme.places > 1:
        better = node(op, among, values, arg=extreme.places - 1)
        return all_of([tree, node(Operator.NEGATION, better)])
    return tree
