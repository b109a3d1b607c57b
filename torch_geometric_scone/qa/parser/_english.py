r"""Says a table in plain English."""

import re
from typing import Any

from ...query import SYMBOLS, Operator, Text, Tree, all_of, threshold
from ..linking import HEAD
from ..text import Extreme, entity_text, forms_of, plural
from ._entries import COUNT, MAX, MEAN, MIN, SUM
from ._labels import Labels
from ._meaning import (
    ENTITIES,
    Column,
    GroupLimit,
    Substring,
    Table,
    is_rank,
    kind_of_variable,
    kind_with,
)

_COMPARISONS = {
    '<': ('below ', 'before '),
    '<=': ('at most ', 'up to '),
    '=': ('', ''),
    '!=': ('not ', 'not '),
    '>=': ('at least ', 'from '),
    '>': ('above ', 'after '),
}
_ENDS = {Operator.HIGHEST: 'highest', Operator.LOWEST: 'lowest'}
_AGGREGATES = {SUM: 'total', MEAN: 'mean', MIN: 'lowest', MAX: 'highest'}
_TEXT_TESTS = {
    'contains': 'containing',
    'startswith': 'starting with',
    'endswith': 'ending in',
}
_MAX_LISTED = 4


class English:
    r"""Renders tables, with brackets around nested phrases."""

    def __init__(self, labels: Labels) -> None:
        self.labels, self.schema = labels, labels.schema
        self._kinds = {
            kind.tree: at for at, kind in enumerate(self.schema.kinds)
        }

    def __call__(self, table: Table) -> str:
        if not table.columns:
            return f'whether {self._claim(table.tree)}'
        things = self._things(table, 0, 'every')
        if table.form == ENTITIES and table.order is None:
            return things
        if table.columns == (Column(0, COUNT),):
            return f'the count of {things}'
        if table.keys and table.aggregates:
            keys = self._listed(table, table.keys)
            text = (
                f'the {self._listed(table, table.aggregates)} for each {keys}'
            )
            text += f', over {things}'
        elif columns := [c for c in table.columns if c != Column(0)]:
            listed = self._listed(table, columns)
            is_own = all(table.variables[at].is_value for at, _ in columns)
            text = f'the {listed} {"of" if is_own else "for"} {things}'
        else:
            text = things
        for column, limit in table.limits:
            measure = self._column(table, column)
            text += f', only {self._group_limit(measure, limit)}'
        if table.best:
            key, value, is_high = table.best
            text += (
                f', only the {"highest" if is_high else "lowest"} '
                f'{self._column(table, Column(value))} for each '
                f'{self._column(table, Column(key))}'
            )
        if table.order:
            way = 'descending' if table.order[1] else 'ascending'
            text += f', by {way} {self._column(table, table.order[0])}'
        return text

    def _listed(self, table: Table, columns: list[Column]) -> str:
        *first, last = (self._column(table, column) for column in columns)
        return f'{", ".join(first)} and {last}' if first else last

    def _column(self, table: Table, column: Column) -> str:
        variable = table.variables[column.variable]
        if variable.is_value:
            text = self._attribute(variable.tree)
            if variable.period:
                text = f'{variable.period} of the {text}'
            if variable.parent > 0:
                text += (
                    f' of the {self._column(table, Column(variable.parent))}'
                )
        else:
            text = self._noun(
                kind_of_variable(table, column.variable, self.schema)
            )
            if variable.step & ~1 in self.schema.mutual:
                text = f'other {text}'
        if column.aggregate == COUNT:
            return f'count of {text if variable.is_value else plural(text)}'
        return f'{_AGGREGATES.get(column.aggregate, "")} {text}'.strip()

    def _things(self, table: Table, at: int, article: str) -> str:
        r"""Describes a variable, with its links to the variables below."""
        kind = kind_of_variable(table, at, self.schema)
        text, clauses = (
            self._phrase(table.variables[at].tree, article, kind),
            [],
        )
        for child in table.children(at):
            variable = table.variables[child]
            if not variable.is_value:
                other = _bracketed(self._things(table, child, 'some'))
                clause = self._link(variable.step, other)
                if variable.is_mutual:
                    clause += ' (either way)'
                clauses.append(
                    f'{clause}, if any' if variable.is_optional else clause
                )
            elif variable.tree.operands[0].op != Operator.EVERYTHING:
                clauses.append(self._clause(variable.tree))
            if variable.also is not None:
                label = self._attribute(variable.tree)
                verb = 'does not share' if variable.is_excluded else 'shares'
                clauses.append(
                    f'that {verb} its {label} with '
                    f'{self._inner(variable.also)}'
                )
        joint = ' and ' if re.search(r' (that|whose) ', text) else ' '
        return joint.join([text, ' and '.join(clauses)]) if clauses else text

    @staticmethod
    def _group_limit(measure: str, limit: GroupLimit) -> str:
        if isinstance(limit, Extreme):
            ones = f'the {limit.places}' if limit.places > 1 else 'the one'
            end = 'highest' if limit.is_high else 'lowest'
            return f'{ones} with the {end} {measure}'
        tests = (
            f'{_COMPARISONS[s][0] or "exactly "}{x:,.15g}' for s, x in limit
        )
        return f'those whose {measure} is {" and ".join(tests)}'

    def _claim(self, tree: Tree) -> str:
        first, *rest = _conjuncts(tree) or [tree]
        if rest and (names := self._names(first)):
            return f'{names} is {self._phrase(all_of(rest), "some")}'
        return f'there is {self._phrase(tree, "any")}'

    def _phrase(self, tree: Any, article: str, kind: int = -1) -> str:
        if names := self._names(tree):
            return names
        parts = _conjuncts(tree)
        if is_rank(tree):
            best = parts[0]
            return f'number {best.arg} by {self._order(best)}'
        if isinstance(tree, Table):
            ((column, limit),) = tree.limits
            kept = self._group_limit(self._column(tree, column), limit)
            return f'{kept}, over {self._things(tree, 0, "every")}'
        if tree.op in _ENDS:
            ones = f'the {tree.arg}' if tree.arg > 1 else 'the one'
            return f'{ones} with the {self._order(tree)}'
        kinds = [self._kinds[part] for part in parts if part in self._kinds]
        kinds_or_guess = [*kinds, kind, self.schema.kind_of_answers(tree)]
        noun = self._noun(next((k for k in kinds_or_guess if k >= 0), -1))
        rest = [
            p for p in parts if not kinds or self._kinds.get(p) != kinds[0]
        ]
        clauses = ' and '.join(map(self._clause, rest))
        head = f'{article}{noun}' if noun == 'thing' else f'{article} {noun}'
        return f'{head} {clauses}'.strip()

    def _out_of(self, among: Tree) -> str:
        return f'out of {self._phrase(among, "every")}'

    def _order(self, tree: Tree) -> str:
        among, values = tree.operands
        order = f'{_ENDS[tree.op]} {self._attribute(values)}'
        return f'{order}, {self._out_of(among)}'

    def _inner(self, tree: Any, *steps: int) -> str:
        r"""``steps`` are those that the answers are known to have."""
        text = self._phrase(tree, 'some', kind_with(tree, steps, self.schema))
        return text if self._names(tree) else _bracketed(text)

    def _clause(self, tree: Any, is_denied: bool = False) -> str:
        be = 'is not' if is_denied else 'is'
        if tree.op == Operator.NEGATION:
            return self._clause(tree.operands[0], not is_denied)
        if tree.op == Operator.ATTRIBUTE:
            label, (test,) = self._attribute(tree), tree.operands
            if test.op == Operator.EVERYTHING:
                return f'that has {"no" if is_denied else "some"} {label}'
            return f'whose {label} {be} {self._test(test, tree.arg)}'
        if tree.op == Operator.PROJECTION and tree not in self._kinds:
            other = self._inner(tree.operands[0], tree.arg)
            return self._link(tree.arg ^ 1, other, is_denied)
        if tree.op == Operator.DISJUNCTION and not self._names(tree):
            first, last = tree.operands[0], tree.operands[-1]
            if (
                len(tree.operands) == 2
                and first.op == last.op == Operator.PROJECTION
                and first == last._replace(arg=last.arg ^ 1)
            ):
                return f'{self._clause(last, is_denied)} (either way)'
            either = ' or '.join(map(self._clause, tree.operands))
            return (
                f'that is not one ({either})' if is_denied else f'({either})'
            )
        return f'that {be} {self._inner(tree)}'

    def _link(self, step: int, other: str, is_denied: bool = False) -> str:
        r"""Returns a relative clause that links its subject to ``other``."""
        label = self.schema.labels[step // 2]
        form = self.labels.forms[step // 2]
        if end := self.schema.edge_end(step):
            label, form = 'source' if end == HEAD else 'target', 'noun'
        be, never = ('is not', 'never ') if is_denied else ('is', '')
        if form == 'noun':
            label = label.removeprefix('has ')
            return (
                f'that {be} the {label} of {other}'
                if step % 2
                else f'whose {label} {be} {other}'
            )
        label = label.removeprefix('is ')
        is_active = form == 'verb' and label.split()[0].endswith('s')
        verb = f'{never}{label}' if is_active else f'{be} {label}'
        return f'that {other} {verb}' if step % 2 else f'that {verb} {other}'

    def _test(self, tree: Any, attribute: int) -> str:
        if isinstance(tree, Substring):
            return f'a text {_TEXT_TESTS[tree.how]} "{tree.text}"'
        is_negated = tree.op == Operator.NEGATION
        leaf = tree.operands[0] if is_negated else tree
        if is_negated and leaf.op == Operator.NEGATION:
            return self._test(leaf.operands[0], attribute)
        if leaf.op not in SYMBOLS:
            joint = ' or ' if leaf.op == Operator.DISJUNCTION else ' and '
            text = joint.join(self._test(t, attribute) for t in leaf.operands)
            years = re.fullmatch(r'from (\d{4}) and before (\d{4})', text)
            if years and int(years[2]) - int(years[1]) == 1:
                text = f'in {years[1]}'
            return f'not ({text})' if is_negated else text
        value = self.schema.graph.value_index.readable(
            attribute, threshold(leaf)
        )
        words = _COMPARISONS[SYMBOLS[leaf.op][is_negated]][
            isinstance(value, str)
        ]
        if isinstance(value, Text):
            return f'{words}"{value.text}"'
        return words + (
            value
            if isinstance(value, str)
            else f'{value:,.10g}'
            if abs(value) >= 10_000
            else f'{value:.10g}'
        )

    def _names(self, tree: Any) -> str:
        leaves = tree.operands if tree.op == Operator.DISJUNCTION else [tree]
        if not all(leaf.op == Operator.ANCHOR for leaf in leaves):
            return ''
        names = [entity_text(self.schema.graph, leaf.arg) for leaf in leaves]
        if len(set(names)) == 1 < len(names):
            return f'any of the {len(names)} named {names[0]}'
        if len(names) > _MAX_LISTED:
            names[_MAX_LISTED:] = [f'{len(names) - _MAX_LISTED} more']
        return ' or '.join(names)

    def _attribute(self, tree: Tree) -> str:
        return self.schema.attribute_label(tree.arg)

    def _noun(self, kind: int) -> str:
        if kind < 0:
            return 'thing'
        noun = self.labels.nouns[kind][0][0]
        *first, last = noun.split() or [noun]
        noun = ' '.join([*first, forms_of(last).get('NOUN', last)])
        return f'{noun} edge' if self.schema.edge_ends(1 << kind) else noun


def _bracketed(text: str) -> str:
    return text if text.count(' ') < 3 else f'({text})'


def _conjuncts(tree: Any) -> list[Any]:
    parts = tree.operands if tree.op == Operator.CONJUNCTION else [tree]
    return [part for part in parts if part.op != Operator.EVERYTHING]
