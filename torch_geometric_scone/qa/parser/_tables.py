r"""Builds the table that a parse and its layout mean."""

import itertools

from ...query import Operator, Tree, all_of, any_of, having
from ..text import Extreme, lexicon
from ._compiler import Choices, Compiler, best, conjunction
from ._entries import BOUND, COUNT, DETAILS, EXTREME, MEAN, OR, SORT, SUM, TEXT
from ._executor import Executor
from ._layouts import Layout
from ._lookup import Lookup
from ._meaning import Column, InvalidParse, Table, Variable, admits_none
from ._mentions import mentions_of
from ._order import order_of
from ._partial_parse import PartialParse

# A vague word such as "name" shows this many attributes at most, such as a
# first and a last name.
_MAX_ALIKE, _EXACT = 3, 0.9
_MAX_DETAILS = 30


class TableBuilder:
    def __init__(
        self,
        parse: PartialParse,
        choices: Choices,
        layout: Layout,
        lookup: Lookup,
        executor: Executor,
    ) -> None:
        self.parse, self.nodes, self.layout = parse, parse.nodes, layout
        self.lookup, self.schema = lookup, lookup.schema
        self.choices, self.executor = choices, executor
        self.mentions = mentions_of(parse)
        # The comparisons and superlatives of these nodes hold for the table.
        self.limited = {
            column.variable
            for column, _ in layout.limits
            if column.aggregate != COUNT
        } | set(layout.best[1:] if layout.best else ())
        self.omitted = self.limited | {
            at
            for at, _ in layout.columns
            if not self.nodes[at].kinds & self.schema.entities
            and not self.nodes[at].entries
        }
        self.compiler = self._compiler(choices.apart[-1:], parse)
        self.is_value = self.compiler.is_value
        self.first = int(self.is_value(0))
        self.variables: list[Variable] = []
        self.index: dict[int, int] = {}

    def _compiler(
        self, without: tuple[int, ...], parse: PartialParse
    ) -> Compiler:
        omitted = self.omitted.union(without)
        return Compiler(
            parse, self.choices, self.layout, self.executor, omitted
        )

    def table(self) -> Table:
        layout, owners = self.layout, self.parse.children(0)
        if self.first and (
            not owners
            or self.nodes[1].link
            or any(self.nodes[at].link != OR for at in owners[1:])
        ):
            raise InvalidParse
        shown = self._shown()
        joined = {i for at, _ in shown for i in self.parse.lineage(at)}
        if not joined.isdisjoint(self.choices.apart) or (
            self.choices.apart and self.first and 0 not in dict(shown)
        ):
            raise InvalidParse
        # The ends of an edge that is shown are shown in its place.
        joined.update(
            child
            for at, name in shown
            for child in self.compiler.children[at]
            if self.nodes[child].step
            in self.schema.edge_ends(self.nodes[at].kinds)
            and not (
                name
                or any(self.nodes[i].link for i in self.parse.children(at))
            )
        )
        self._add_entities(self.first, joined | {self.first})
        if not shown:
            return self._yes_or_no()
        for at in dict.fromkeys(at for at, _ in shown if self.is_value(at)):
            self._add_value(at)
        columns = [c for at, name in shown for c in self._columns(at, name)]
        if not layout.is_grouped:
            columns += self._further_values(shown)
        limits = tuple(
            (Column(self.index[at], name), limit)
            for (at, name), limit in layout.limits
        )
        table = Table(
            tuple(self.variables),
            tuple(dict.fromkeys(columns)),
            limits,
            self._order(shown),
            self._best(),
        )
        table = self._with_gaps(table)
        if not all(self._is_summed_once(table, c) for c in table.aggregates):
            raise InvalidParse
        return self._bound(table)

    def _bound(self, table: Table) -> Table:
        r"""If nothing says what the first variable holds, its kinds do."""
        first, *others = table.variables
        is_many = first.tree.op == Operator.CONJUNCTION
        parts = first.tree.operands if is_many else [first.tree]
        if any(v.parent == 0 and not v.is_optional for v in others) or any(
            part.op not in (Operator.EVERYTHING, Operator.NEGATION)
            for part in parts
        ):
            return table
        kinds = self.schema.trees_of(self.nodes[self.first].kinds)
        if len(kinds) == len(self.schema.kinds) > 1:
            raise InvalidParse
        tree = conjunction([any_of(kinds), first.tree])
        return table._replace(variables=(first._replace(tree=tree), *others))

    def _is_summed_once(self, table: Table, column: Column) -> bool:
        r"""A sum would take a value several times if its owner led to several
        of the things that another aggregate is about."""
        if column.aggregate not in (SUM, MEAN):
            return True
        variables, fan_out = table.variables, self.schema.fan_out
        reached = {column.variable, *(key.variable for key in table.keys)}
        reached.add(variables[column.variable].parent)
        for _, (at, variable) in itertools.product(
            variables, enumerate(variables)
        ):
            step = variable.step
            if variable.is_mutual:
                continue
            if variable.is_value:
                step = self.schema.step_of(variable.tree.arg)
            elif at in reached and at > 0 and fan_out[step ^ 1] == 1:
                reached.add(variable.parent)
            if variable.parent in reached and fan_out[step] == 1:
                reached.add(at)
        return reached.issuperset(table.counted_variables())

    def _columns(self, at: int, aggregate: str) -> list[Column]:
        r"""An edge has no name to show, so its two ends stand for it."""
        ends = () if aggregate else self.schema.edge_ends(self.nodes[at].kinds)
        if not ends:
            return [Column(self.index[at], aggregate)]
        if self.layout.is_grouped:
            raise InvalidParse
        index = self.index[at]
        known = {
            v.step: i
            for i, v in enumerate(self.variables)
            if v.parent == index
        }
        known[self.variables[index].step ^ 1] = self.variables[index].parent
        for step in (step for step in ends if step not in known):
            known[step] = len(self.variables)
            self.variables.append(Variable(all_of([]), index, step))
        return [Column(known[step]) for step in ends]

    def _yes_or_no(self) -> Table:
        tree = self.variables[0].tree
        if self.first:
            tree = conjunction([tree, self.compiler.condition(0)])
        if tree.op == Operator.EVERYTHING:
            raise InvalidParse
        return Table((Variable(tree),), ())

    def _shown(self) -> list[Column]:
        r"""Adds to the layout's columns the owners of values, and the values
        that select the rows. Plain columns come before aggregates."""
        layout = self.layout
        shown = sorted(layout.columns, key=lambda c: bool(c.aggregate))
        values = [at for at, name in shown if self.is_value(at) and not name]
        is_lone = shown == [Column(self.first)] and not any(
            entry.type in (SORT, DETAILS) for entry in self.parse.operators
        )
        has_owner = shown and not (layout.is_grouped or is_lone)
        if self.first and (
            self.lookup.asks_for_distinct or self.choices.apart
        ):
            has_owner = False
        if layout.by_owner:
            shown.insert(0, Column(self.parse.owner(values[0])))
        elif has_owner:
            shown.insert(0, Column(self.first))
            if len(values) != 1 or len(shown) > 2:
                shown += map(Column, self._selecting(shown))
        return list(dict.fromkeys(shown))

    def _selecting(self, shown: list[Column]) -> list[int]:
        joined = {i for at, _ in shown for i in self.parse.lineage(at)}
        return [
            at
            for at, node in enumerate(self.nodes)
            if node.parent in joined
            and node.of_type(BOUND, EXTREME, TEXT)
            and at not in self.choices.apart
            and not any(
                self.nodes[i].link for i in self.parse.children(node.parent)
            )
        ]

    def _add_entities(self, at: int, joined: set[int]) -> None:
        compiler, children = self.compiler, self.compiler.children[at]
        below = [c for c in children if c in joined]
        is_ranked = any(map(compiler.is_ranking, children)) or (
            at == self.first == 1 and bool(self.nodes[0].of_type(EXTREME))
        )
        # A superlative ranks only what meets the joined conditions too.
        tree = compiler.entities(
            at, compiler.contexts.get(at, []), () if is_ranked else below
        )
        self.index[at] = len(self.variables)
        if at == self.first:
            self.variables.append(Variable(self._first_tree(tree)))
        else:
            parent = self.index[self.nodes[at].parent]
            self.variables.append(compiler.variable(at, tree, parent))
        for child in below:
            if not self.is_value(child):
                self._add_entities(child, joined)

    def _first_tree(self, tree: Tree) -> Tree:
        if not self.first:
            return conjunction([tree, *self._other_half()])
        others = self.parse.children(0)[1:]
        tree = any_of([tree, *(self.compiler.entities(i, []) for i in others)])
        for entry in self.nodes[0].of_type(EXTREME):
            if 0 not in self.limited:
                tree = best(tree, self.compiler.value_tree(0), entry.content)
        return tree

    def _other_half(self) -> list[Tree]:
        r"""Returns the tree with the last of the conditions that hold apart,
        and without the other. If there is only one, it is negated, and the
        tree has it affirmed."""
        if not self.choices.apart:
            return []
        *others, last = self.choices.apart
        nodes = list(self.nodes)
        nodes[last] = nodes[last]._replace(link='')
        compiler = self._compiler(
            tuple(others), self.parse._replace(nodes=tuple(nodes))
        )
        return [compiler.entities(self.first, [])]

    def _add_value(self, at: int) -> None:
        attribute = self.compiler.attribute(at)
        tree, period = having(attribute, []), ''
        if at not in self.limited:
            tree = self.compiler.value_tree(at)
        if (
            self.schema.columns[attribute].is_date
            and not self.nodes[at].entries
        ):
            words = {
                word.lemma
                for entry, node in self.mentions
                for word in self.lookup.words[entry.start : entry.end]
                if node == at
            }
            periods = (p for p in lexicon.PERIODS if p in words)
            period = next(periods, '')
        variable = Variable(
            tree, self.index[self.parse.owner(at)], period=period
        )
        if at == 0 and self.choices.apart:
            is_excluded = len(self.choices.apart) == 1
            variable = variable._replace(
                also=self._other_half()[0], is_excluded=is_excluded
            )
        self.index[at] = self._place_of(variable)

    def _place_of(self, variable: Variable) -> int:
        r"""Adds a value. One that is asked for and tested is shown once."""
        plain = variable._replace(tree=having(variable.tree.arg, []))
        step = self.schema.step_of(variable.tree.arg)
        may_merge = self.schema.fan_out[step] == 1 and not self.limited
        for at, other in enumerate(self.variables):
            if may_merge and other == plain:
                self.variables[at] = variable
            if self.variables[at] == variable:
                return at
        self.variables.append(variable)
        return len(self.variables) - 1

    def _further_values(self, shown: list[Column]) -> list[Column]:
        r"""Adds the attributes that a vague word may also mean."""
        schema, wanted = self.schema, []
        if any(entry.type == DETAILS for entry in self.parse.operators):
            every = schema.attributes_of(self.nodes[self.first].kinds)
            wanted = [(0, attribute) for attribute in every[:_MAX_DETAILS]]
        for entry, at in self.mentions:
            *first, last = self.lookup.words[entry.start : entry.end]
            word = last.lemma
            is_vague = (
                word in lexicon.COMPOSITES
                and entry.match < _EXACT
                and all(other.tag == 'light' for other in first)
            )
            if is_vague and Column(at) in shown and self.is_value(at):
                owner = self.parse.owner(at)
                wanted += [
                    (self.index[owner], attribute)
                    for attribute in schema.attributes_of(
                        self.nodes[owner].kinds
                    )
                    if self._is_part(attribute, word)
                ][:_MAX_ALIKE]
        count = len(self.variables)
        for owner, attribute in wanted:
            if not any(
                v.is_value and (v.parent, v.tree.arg) == (owner, attribute)
                for v in self.variables
            ):
                tree = having(attribute, [])
                self.variables.append(Variable(tree, owner, is_optional=True))
        return [*map(Column, range(count, len(self.variables)))]

    def _is_part(self, attribute: int, whole: str) -> bool:
        words = self.lookup.labels.words[self.schema.label_index(attribute)]
        return words[-1] == whole

    def _order(self, shown: list[Column]) -> tuple[Column, bool] | None:
        order = order_of(self.parse, shown, self.schema)
        if order is None:
            return None
        (at, aggregate), is_descending = order
        return Column(self.index[at], aggregate), is_descending

    def _best(self) -> tuple[int, int, bool] | None:
        if self.layout.best is None:
            return None
        key, value = self.layout.best
        extreme, *others = self.nodes[value].entries
        is_own_key = self.index[key] == self.index[value]
        if others or is_own_key or extreme.content.places > 1:
            raise InvalidParse
        return self.index[key], self.index[value], extreme.content.is_high

    def _with_gaps(self, table: Table) -> Table:
        r"""Makes the variables optional whose lack should not drop a row."""
        variables = list(table.variables)
        if sum(isinstance(limit, Extreme) for _, limit in table.limits) > 1:
            raise InvalidParse
        asked = [
            self.index[at]
            for at, _ in self.layout.columns
            if at in self.omitted - self.limited
            and variables[self.index[at]].tree.operands[0].op
            == Operator.EVERYTHING
            and self.schema.attributes.has_gaps(
                self.compiler.attribute(at),
                self.nodes[self.parse.owner(at)].kinds,
            )
        ]
        measured = {column.variable for column in table.aggregates}
        if not measured and not table.best and len(self.layout.columns) > 1:
            # With no condition, the rows are those with the first value.
            is_free = table.tree.op == Operator.EVERYTHING
            for at in asked:
                if at != self.index.get(0) or not (
                    is_free or variables[at].also
                ):
                    variables[at] = variables[at]._replace(is_optional=True)
        # A gap in one column would change the aggregates of the others.
        if len(measured) > 1 and not measured.isdisjoint(asked):
            raise InvalidParse
        for column, limit in table.limits:
            if measured == {column.variable} and column.aggregate == COUNT:
                top = self._branch(table, column.variable)
                if top and admits_none(limit):
                    variables[top] = variables[top]._replace(is_optional=True)
        return table._replace(variables=tuple(variables))

    @staticmethod
    def _branch(table: Table, at: int) -> int:
        r"""Returns the highest variable above one that no key depends on."""
        needed = {0}
        for key, _ in table.keys:
            while key >= 0:
                needed.add(key)
                key = table.variables[key].parent
        while at not in needed and table.variables[at].parent not in needed:
            at = table.variables[at].parent
        return 0 if at in needed else at
