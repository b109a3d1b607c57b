r"""Makes a query compare and compute values as people mean.

SPARQL drops a row without a word if a filter meets two types that differ, such
as a date and a timestamp. So expressions over mixed dates, over numbers with a
unit, and over the stand-ins of blank nodes are handed to functions that the
store's process provides.
"""

from decimal import Decimal

from ._kinds import (
    NUMBERS,
    UNKNOWN,
    VariableKinds,
    are_durations,
    are_mixed_dates,
    dates_among,
    holds_years,
    is_year,
    unit_kind,
    units_among,
)
from ._outline import MAX_CHARACTERS, Outline
from ._syntax import COMPARISONS, MEMBERSHIPS, MIRRORED, Expression, Term
from ._terms import ENTITY, INTEGER, PROPERTY
from ._tokens import one_line, rewrite

_ARITHMETIC = (*'+-*/', 'SUM', 'AVG', 'ABS', 'CEIL', 'FLOOR', 'ROUND')
_READING_NAMES = ('STR', 'ISIRI', 'ISURI', 'ISBLANK', 'CALL')


def rewrite_values(outline: Outline, kinds: VariableKinds) -> None:
    rewriter = _Rewriter(kinds)
    for expression in outline.expressions:
        if text := rewriter.expression(expression):
            rewrite(expression.tokens, _limited(text))
    for select in outline.selects:
        for key, _ in select.order:
            if text := rewriter.sort_key(key):
                rewrite(key.tokens, text)
    for part in outline.parts:
        for _, path, object_ in part.triples:
            _give_unit(object_, kinds.at_end(path, is_object=True))


def _give_unit(term: Term, kinds: set[str]) -> None:
    r"""Lets ``?x :length 6650`` match a length of 6650 km."""
    if term[-1].kind == 'number' and (datatype := unit_kind(kinds)):
        number = Decimal(''.join(token.text for token in term)).normalize()
        rewrite(term, f'"{number:f}"^^<{datatype}>')


def _limited(text: str, copies: int = 1) -> str:
    r"""A rewriting repeats its operands, which may have been rewritten too."""
    if len(text) * copies > 4 * MAX_CHARACTERS:
        raise ValueError('The query has too many comparisons within others')
    return text


def _call(function: str, *arguments: str) -> str:
    return f'<urn:scone:{function}>({", ".join(arguments)})'


class _Rewriter:
    r"""Each method returns the new text, or nothing if the old one serves."""

    def __init__(self, kinds: VariableKinds) -> None:
        self.kinds = kinds
        self.in_floats: dict[Expression, str] = {}

    def expression(self, expression: Expression) -> str | None:
        op, operands = expression.op, expression.operands
        if op in COMPARISONS:
            return self._comparison(op, *operands)
        if op in MEMBERSHIPS:
            return self._membership(op, *operands)
        if op in _ARITHMETIC:
            for operand in operands:
                if units_among(self.kinds.of(operand)):
                    text = _call('number', one_line(operand.tokens))
                    rewrite(operand.tokens, text)
        if op in ('+', '-', '*', '/') and len(operands) > 1:
            self.in_floats[expression] = op.join(
                f'({self.in_floats.get(x) or f"1e0 * ({one_line(x.tokens)})"})'
                for x in operands
            )
        if op in ('+', '-') and len(operands) > 1:
            return self._date_arithmetic(op, operands)
        if op in ('*', '/'):
            return self._product(expression)
        if len(operands) != 1:
            return None
        kinds, text = self.kinds.of(operands[0]), one_line(operands[0].tokens)
        if op in ('MIN', 'MAX') and (
            are_mixed_dates(kinds) or units_among(kinds)
        ):
            return _call('lowest' if op == 'MIN' else 'highest', text)
        if op == 'YEAR' and INTEGER in kinds and ENTITY not in kinds:
            rewrite(operands[0].tokens, _call('year', text))
        elif op in _READING_NAMES and self._may_be_stand_in(kinds):
            rewrite(operands[0].tokens, _call('original', text))
        return None

    def sort_key(self, key: Expression) -> str | None:
        kinds, text = self.kinds.of(key), one_line(key.tokens)
        if are_mixed_dates(kinds):
            is_year = holds_years(kinds)
            return _call('dateOrder', _call('year', text) if is_year else text)
        if units_among(kinds):
            return _call('number', text)
        return (
            _call('original', text) if self._may_be_stand_in(kinds) else None
        )

    def _may_be_stand_in(self, kinds: set[str]) -> bool:
        is_node = not kinds.isdisjoint([ENTITY, PROPERTY])
        return is_node and self.kinds.terms.has_stand_ins

    def _comparison(
        self, op: str, left: Expression, right: Expression
    ) -> str | None:
        if left.is_constant and not right.is_constant:
            left, op, right = right, MIRRORED[op], left
        kinds = self.kinds.of(left), self.kinds.of(right)
        both = kinds[0] | kinds[1]
        if not (are_mixed_dates(both) or units_among(both)):
            return None
        a, b = one_line(left.tokens), one_line(right.tokens)
        if all(units_among(k) or k & NUMBERS for k in kinds) and units_among(
            both
        ):
            text = f'{_call("number", a)} {op} {_call("number", b)}, '
        else:
            text = ''
        if dates_among(both):
            sides = (
                _call('year', side) if is_year(*pair) else side
                for side, pair in ((a, kinds), (b, kinds[::-1]))
            )
            function = 'compareWithBound' if right.is_constant else 'compare'
            text = f'{_call(function, *sides)} {op} 0, {text}'
        return f'COALESCE({text}({a}) {op} ({b}))'

    def _membership(
        self, op: str, first: Expression, *others: Expression
    ) -> str | None:
        kinds = set().union(*map(self.kinds.of, (first, *others)))
        if not (are_mixed_dates(kinds) or units_among(kinds)):
            return None
        value = _limited(one_line(first.tokens), copies=len(others))
        tests = [
            self._comparison('=', first, other)
            or f'({value}) = ({one_line(other.tokens)})'
            for other in others
        ]
        either = ' || '.join(tests) or 'false'
        return f'(!({either}))' if op == 'NOT IN' else f'({either})'

    def _product(self, product: Expression) -> str | None:
        r"""Oxigraph gives up on 0 / 1.5, and on a product of more than 18
        decimal places. Those are computed in floating point."""
        if all(self.kinds.of(x) == {INTEGER} for x in product.operands):
            return None
        rough = _call('finite', self.in_floats[product])
        return f'COALESCE({one_line(product.tokens)}, {rough})'

    def _date_arithmetic(
        self, op: str, operands: list[Expression]
    ) -> str | None:
        kinds = list(map(self.kinds.of, operands))
        if not any(map(holds_years, (k - {UNKNOWN} for k in kinds))):
            return None
        texts = [f'({one_line(operand.tokens)})' for operand in operands]
        if op == '-' and len(kinds) == 2 and all(map(dates_among, kinds)):
            a, b = (_call('instant', _call('year', text)) for text in texts)
            return f'({a} - {b})'
        if op == '+' and are_durations(kinds[0]):
            kinds, texts = kinds[::-1], texts[::-1]
        if not all(map(are_durations, kinds[1:])):
            return None
        # Oxigraph may swap the operands of a sum, and then cannot add them.
        sign = '-' if op == '+' else ''
        durations = [f'({sign}{text})' for text in texts[1:]]
        start = _call('firstDay', _call('year', texts[0]))
        return f'{"(" * len(durations)}{start} - {") - ".join(durations)})'
