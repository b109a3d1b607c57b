r"""Finds where SPARQL would drop rows or values without a word, because an
expression meets a type that it does not take."""

from collections.abc import Iterator

from .._dates import Period
from ..query import BOOLEAN, split_iri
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
from ._outline import Outline
from ._syntax import (
    COMPARISONS,
    MEMBERSHIPS,
    ORDERINGS,
    Expression,
    Triple,
    literal_in,
)
from ._terms import (
    DATE,
    ENTITY,
    FRACTION,
    INTEGER,
    PROPERTY,
    TAGGED_TEXT,
    TEXT,
    UNIT,
)

# A family is the name of a group of kinds that compare with each other.
_FAMILIES = {
    ENTITY: 'entities',
    PROPERTY: 'entities',
    TEXT: 'text',
    TAGGED_TEXT: 'text in a language',
    INTEGER: 'numbers',
    FRACTION: 'numbers',
    BOOLEAN: 'booleans',
}
_TEXTS = {'text', 'text in a language'}
_ADVICE = {
    'dates': 'Write a date as "1912-06-23"^^xsd:date, and a year as 1912',
    'durations': 'Write a duration as "P30D"^^xsd:dayTimeDuration',
    'entities': 'Compare their values, or their names with STR()',
    'text in a language': 'STR() drops the language',
    'text': 'A number has no quotes, and xsd:double() makes one of text',
}
# The families that a function's first argument may have.
_ARGUMENTS = {
    name: families
    for families, names in (
        (_TEXTS, 'CONTAINS LCASE REGEX REPLACE STRAFTER STRBEFORE STRENDS'),
        (_TEXTS, 'STRLEN STRSTARTS SUBSTR UCASE'),
        ({'dates', 'numbers'}, 'YEAR'),
        ({'dates'}, 'MONTH DAY HOURS MINUTES'),
        ({'numbers'}, 'SUM AVG'),
    )
    for name in names.split()
}
_LAST_YEAR, _MAX_HINTS = 9999, 5


def type_hints(outline: Outline, kinds: VariableKinds) -> list[str]:
    r"""Raises an error for a FILTER's ordering that no row can pass."""
    checks, hints = _Checks(outline, kinds), dict[str, None]()
    for hint in checks.all():
        if len(hints) < _MAX_HINTS:
            hints[hint] = None
    return list(hints)


class _Checks:
    def __init__(self, outline: Outline, kinds: VariableKinds) -> None:
        self.outline, self.kinds = outline, kinds
        self.required = {
            test
            for part in outline.parts
            if part.kind == 'FILTER' and part.expression
            for test in part.expression.conjuncts()
        }

    def all(self) -> Iterator[str]:
        for expression in self.outline.expressions:
            op, operands = expression.op, expression.operands
            if op in (*COMPARISONS, *MEMBERSHIPS):
                for other in operands[1:]:
                    yield from self._comparison(expression, operands[0], other)
            elif op in ('MIN', 'MAX') and operands:
                yield from self._order(operands[0])
            elif op in _ARGUMENTS and operands:
                yield from self._argument(expression)
        for select in self.outline.selects:
            for key, _ in select.order:
                yield from self._order(key)
        for part in self.outline.parts:
            for triple in part.triples:
                yield from self._match(triple)

    def _comparison(
        self, test: Expression, left: Expression, right: Expression
    ) -> Iterator[str]:
        kinds = self.kinds.of(left), self.kinds.of(right)
        if not all(kinds):
            return
        a, b = self._side(left, *kinds), self._side(right, *kinds[::-1])
        if UNKNOWN in a | b:
            return
        shared, is_ordering = a & b, test.op in ORDERINGS
        if is_ordering:
            shared -= {'entities'}
        elif a | b <= {'entities', *_TEXTS}:
            return  # The resolver of names has had its say.
        if shared and (shared == a | b or not is_ordering):
            yield from self._units(test, kinds[0] | kinds[1])
            return
        typed = self.outline.typed(test.tokens)
        if shared:
            yield (
                f'{typed} drops the rows with {_joined((a | b) - shared)}, '
                f'since only those with {_joined(shared)} can be compared'
            )
            return
        outcome = (
            'tells nothing apart'
            if test.op in ('!=', 'NOT IN')
            else 'can never hold'
        )
        sides = f'{_joined(a)} with {_joined(b)}'
        text = f'{typed} {outcome}, since it compares {sides}'
        advice = [_ADVICE[family] for family in _ADVICE if family in a | b]
        text = '. '.join([text, *advice[:1]])
        if is_ordering and test in self.required:
            raise ValueError(text)
        yield text

    def _side(
        self, side: Expression, kinds: set[str], others: set[str]
    ) -> set[str]:
        r"""The families of one side of a comparison."""
        literal = None if side.op else literal_in(side.tokens)
        if literal and dates_among(kinds) and 'T24:' not in literal.text:
            Period.of(literal.text)  # Refuses a day that no calendar has.
        has_years = is_year(kinds, others)
        if has_years and literal:
            has_years = (
                len(literal.text) < 9 and abs(int(literal.text)) <= _LAST_YEAR
            )
        return _families(kinds, has_years)

    def _order(self, key: Expression) -> Iterator[str]:
        kinds = self.kinds.of(key)
        families = _families(kinds, holds_years(kinds)) - {
            'text in a language'
        }
        if len(families) > 1 and UNKNOWN not in families:
            yield (
                f'{self.outline.typed(key.tokens)} holds {_joined(families)}, '
                f'which have no common order'
            )
        yield from self._units(key, kinds)

    def _argument(self, call: Expression) -> Iterator[str]:
        kinds, wanted = self.kinds.of(call.operands[0]), _ARGUMENTS[call.op]
        families = _families(kinds, False)
        is_aggregate = call.op in ('SUM', 'AVG')  # One wrong row spoils these.
        is_wrong = families - wanted if is_aggregate else not families & wanted
        if families and is_wrong and UNKNOWN not in families:
            typed = self.outline.typed(call.tokens)
            others = _joined(families - wanted)
            text = f'{typed} has no value where it meets {others}'
            yield (
                f'{text}. STR() makes text of them'
                if wanted == _TEXTS
                else text
            )
        yield from self._units(call, kinds) if is_aggregate else ()

    def _units(self, expression: Expression, kinds: set[str]) -> Iterator[str]:
        if len(units := units_among(kinds)) > 1:
            yield (
                f'{self.outline.typed(expression.tokens)} mixes the datatypes '
                f'{_joined({split_iri(unit)[1] for unit in units})}, and they '
                f'are not converted'
            )

    def _match(self, triple: Triple) -> Iterator[str]:
        r"""A triple matches only the very value that it names."""
        _, path, value = triple
        if literal_in(value) is None:
            return
        held, given = self.kinds.at_end(path, True), self.kinds.of_term(value)
        if ENTITY in held or (held | given) <= {TEXT, TAGGED_TEXT}:
            return
        if unit_kind(held) and given <= NUMBERS:
            return
        if (
            held.isdisjoint(given)
            or are_mixed_dates(held)
            or (TEXT in given and held & NUMBERS)
        ):
            names = {INTEGER: 'whole numbers', FRACTION: 'decimal numbers'}
            listed = {names.get(k) or _family(k) for k in held}
            yield (
                f'{self.outline.typed([*path.tokens, *value])} matches only a '
                f'value of its very datatype, and the property holds '
                f'{_joined(listed)}. A FILTER compares by value'
            )


def _family(kind: str) -> str:
    if kind.startswith((DATE, UNIT)):
        return 'dates' if kind.startswith(DATE) else 'numbers'
    if are_durations({kind}):
        return 'durations'
    return _FAMILIES.get(kind) or split_iri(kind)[1]


def _families(kinds: set[str], has_years: bool) -> set[str]:
    return {
        'dates' if has_years and k == INTEGER else _family(k) for k in kinds
    }


def _joined(names: set[str]) -> str:
    return ' and '.join(sorted(names))
