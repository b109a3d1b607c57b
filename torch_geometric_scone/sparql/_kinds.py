r"""Infers the kinds of things that each variable of a query can hold, from the
query's text and the graph alone."""

from collections import defaultdict

from ..query import BOOLEAN, UNITS, XSD
from ._outline import Outline
from ._syntax import Expression, Path, Term, literal_in
from ._terms import (
    DATE,
    ENTITY,
    FRACTION,
    INTEGER,
    IRREGULAR_DATE,
    PROPERTY,
    TEXT,
    UNIT,
    GraphTerms,
    kind_of,
)

# What a function gives whose result we cannot tell.
UNKNOWN = 'unknown'
# In place of a property's term: any property, and a triple's subject.
ANY, SUBJECT = '?', ''

NUMBERS = {INTEGER, FRACTION}
_RESULTS = {
    name: kind
    for kind, names in (
        (INTEGER, 'COUNT STRLEN YEAR MONTH DAY HOURS MINUTES'),
        (FRACTION, 'SECONDS ABS CEIL FLOOR ROUND RAND * /'),
        (TEXT, 'STR LANG GROUP_CONCAT ENCODE_FOR_URI'),
        (BOOLEAN, 'BOUND && || ! < <= > >= = != IN EXISTS'),
        (ENTITY, 'IRI URI'),
        (IRREGULAR_DATE, 'NOW'),
    )
    for name in names.split()
}
_PASSING_ON = ('MIN', 'MAX', 'SAMPLE', 'COALESCE', 'IF')


def dates_among(kinds: set[str]) -> set[str]:
    return {kind for kind in kinds if kind.startswith(DATE)}


def units_among(kinds: set[str]) -> set[str]:
    return {kind for kind in kinds if kind.startswith(UNIT)}


def unit_kind(kinds: set[str]) -> str | None:
    r"""The datatype, if all are numbers that were written with one unit."""
    if len(kinds) == 1 and (kind := min(kinds)).startswith(UNIT + UNITS):
        return kind.removeprefix(UNIT)
    return None


def are_durations(kinds: set[str]) -> bool:
    return bool(kinds) and all(k.lower().endswith('duration') for k in kinds)


def are_mixed_dates(kinds: set[str]) -> bool:
    dates = dates_among(kinds)
    has_others = bool(kinds & {INTEGER, UNKNOWN, IRREGULAR_DATE})
    return len(dates) > 1 or (bool(dates) and has_others)


def holds_years(kinds: set[str]) -> bool:
    r"""Whole numbers among dates are years, unless anything may be there."""
    return bool(dates_among(kinds)) and not kinds & {ENTITY, UNKNOWN}


def is_year(kinds: set[str], others: set[str]) -> bool:
    r"""Whether the whole numbers on one side of a comparison are years."""
    is_beside_dates = holds_years(kinds) or holds_years(others - {UNKNOWN})
    return INTEGER in kinds and ENTITY not in kinds and is_beside_dates


class VariableKinds:
    r"""A variable's kinds may be more than it holds, and never fewer.
    ``sources`` has the properties that lead to each variable."""

    def __init__(self, outline: Outline, terms: GraphTerms) -> None:
        self.terms = terms
        self.sources: dict[str, set[str]] = defaultdict(set)
        self._kinds: dict[str, set[str]] = defaultdict(set)
        self._is_complete = outline.select is not None
        assigned = [
            a for select in outline.selects for a in select.aliases.items()
        ]
        for part in outline.parts:
            for subject, path, object_ in part.triples + part.quoted:
                self._note_end(subject, path, is_object=False)
                self._note_end(object_, path, is_object=True)
                if path.tokens[0].kind == 'variable':
                    self._kinds[path.tokens[0].text].add(PROPERTY)
            if part.expression is not None:
                assigned += [
                    (name, part.expression) for name in part.variables
                ]
            elif part.kind != 'VALUES':
                for name in part.variables:
                    self._kinds[name] |= {ENTITY, UNKNOWN}
            for row in part.rows:
                for name, cell in zip(part.variables, row, strict=False):
                    self._kinds[name] |= self.of_term(cell)
        has_grown = bool(assigned)
        while has_grown:  # One assignment may read another.
            has_grown = False
            for name, expression in assigned:
                kinds = self.of(expression)
                has_grown |= not kinds <= self._kinds[name]
                self._kinds[name] |= kinds

    def of_variable(self, name: str) -> set[str]:
        kinds = self._kinds[name]
        return kinds if kinds or self._is_complete else {ENTITY, UNKNOWN}

    def of_term(self, term: Term) -> set[str]:
        first = term[0]
        if first.kind == 'variable':
            return self.of_variable(first.text)
        if (literal := literal_in(term)) is not None:
            return {kind_of(*literal)}
        if first.kind != 'iri':
            return set()
        return {PROPERTY if self.terms.is_property(first.text) else ENTITY}

    def of(self, expression: Expression) -> set[str]:
        op, operands = expression.op, expression.operands
        if not op:
            return self.of_term(expression.tokens)
        if op in _PASSING_ON:
            return set().union(*map(self.of, operands[op == 'IF' :]))
        if op == 'CALL' and expression.tokens[0].content.startswith(XSD):
            return {kind_of('', expression.tokens[0].content)}
        if op in ('+', '-', 'SUM', 'AVG'):
            kinds = list(map(self.of, operands))
            every = set().union(*kinds)
            if every - units_among(every) <= NUMBERS:
                return {FRACTION}
            num_dates = sum(holds_years(each - {UNKNOWN}) for each in kinds)
            if op == '-' and num_dates == len(kinds) == 2:
                return {XSD + 'dayTimeDuration'}
            if num_dates == 1 and len(kinds) > 1:  # A date and durations.
                return {IRREGULAR_DATE}
        return {_RESULTS.get(op.removeprefix('NOT '), UNKNOWN)}

    def at_end(self, path: Path, is_object: bool) -> set[str]:
        r"""The kinds of a triple's subject or object."""
        properties = properties_at(path, is_object)
        if ANY in properties:
            properties = {SUBJECT, *self.terms.property_names, *properties}
            return {ENTITY, TEXT}.union(*map(self.terms.kinds, properties))
        kinds = {ENTITY} if SUBJECT in properties else set()
        for term in properties - {SUBJECT}:
            # A misspelled property gets the columns of a relation.
            kinds |= self.terms.kinds(term) or {ENTITY, UNKNOWN}
        return kinds

    def _note_end(self, term: Term, path: Path, is_object: bool) -> None:
        if term[0].kind == 'variable':
            self._kinds[term[0].text] |= self.at_end(path, is_object)
            self.sources[term[0].text] |= properties_at(path, is_object)


def properties_at(path: Path, is_object: bool) -> set[str]:
    r"""The properties whose objects can stand at one end of a path."""
    if path.op == '!' or path.tokens[0].kind == 'variable':
        return {ANY if is_object or path.op else SUBJECT}
    if not path.op:
        return {path.tokens[0].text if is_object else SUBJECT}
    if path.op == '/':
        found: set[str] = set()
        for step in path.operands[::-1] if is_object else path.operands:
            found |= properties_at(step, is_object)
            if all(inner.op not in ('?', '*') for inner in step.steps()):
                break  # Only a step that may take no hop shows the next one.
        return found
    is_object ^= path.op == '^'
    found = set().union(*(properties_at(p, is_object) for p in path.operands))
    return found | {SUBJECT} if path.op in ('?', '*') else found
