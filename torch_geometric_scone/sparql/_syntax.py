r"""The nodes of a query's syntax tree. Each keeps the tokens that it spans."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from typing import NamedTuple

from ..query import BOOLEAN, STRING, XSD, Text
from ._tokens import Token

# A variable, a name or a literal, which may have a sign or a tag.
Term = list[Token]

ORDERINGS = ('<', '<=', '>', '>=')
COMPARISONS = (*ORDERINGS, '=', '!=')
MEMBERSHIPS = ('IN', 'NOT IN')
MIRRORED = {'<': '>', '>': '<', '<=': '>=', '>=': '<=', '=': '=', '!=': '!='}
AGGREGATES = ('COUNT', 'SUM', 'MIN', 'MAX', 'AVG', 'SAMPLE', 'GROUP_CONCAT')


class Path(NamedTuple):
    r"""``op`` is one of ``/ | ^ ? * + !``, or empty for a single property or
    variable, which is then the only token."""

    op: str
    operands: list['Path']
    tokens: list[Token]

    def steps(self) -> Iterator['Path']:
        r"""This path and all within it."""
        yield self
        for operand in self.operands:
            yield from operand.steps()


class Triple(NamedTuple):
    subject: Term
    path: Path
    object: Term


@dataclass(eq=False)
class Expression:
    r"""``op`` is an operator, a built-in function in capitals, ``CALL`` for a
    function that an IRI names, or empty for a term. ``group`` is the pattern
    of an ``EXISTS``."""

    op: str
    tokens: list[Token]
    operands: list['Expression'] = field(default_factory=list)
    group: list['Part'] = field(default_factory=list)

    @property
    def variable(self) -> str | None:
        is_variable = not self.op and self.tokens[0].kind == 'variable'
        return self.tokens[0].text if is_variable else None

    @property
    def is_constant(self) -> bool:
        return all(token.kind != 'variable' for token in self.tokens)

    def parts(self) -> Iterator['Expression']:
        r"""This expression and all within it, outside of its pattern."""
        yield self
        for operand in self.operands:
            yield from operand.parts()

    def conjuncts(self) -> list['Expression']:
        if self.op != '&&':
            return [self]
        return [c for operand in self.operands for c in operand.conjuncts()]


@dataclass(eq=False)
class Part:
    r"""A member of a group. ``kind`` is ``TRIPLES``, ``LIST``, ``UNION`` (of
    one group or more), ``SELECT``, or the keyword that the part starts with.

    ``variables`` are those that a ``VALUES`` or a ``BIND`` assigns, and
    ``rows`` are the cells of a ``VALUES``. ``quoted`` has the triples whose
    edges are asked for. Among the ``triples``, each edge reifies one of those.
    """

    kind: str
    tokens: list[Token] = field(default_factory=list)
    triples: list[Triple] = field(default_factory=list)
    quoted: list[Triple] = field(default_factory=list)
    groups: list[list['Part']] = field(default_factory=list)
    expression: Expression | None = None
    select: 'Select | None' = None
    variables: list[str] = field(default_factory=list)
    rows: list[list[Term]] = field(default_factory=list)


class SortKey(NamedTuple):
    expression: Expression
    is_descending: bool


@dataclass(eq=False)
class Select:
    r"""A query or a subquery. Other forms than SELECT select no variable.

    ``aliases`` has the expression behind each ``AS``, and ``clauses`` the
    keywords around the pattern, such as ``DISTINCT``, ``GROUP`` and ``*``.
    ``head`` lies between ``DISTINCT`` and the pattern, and ``tail`` after it.
    """

    variables: list[str] = field(default_factory=list)
    aliases: dict[str, Expression] = field(default_factory=dict)
    where: list[Part] = field(default_factory=list)
    grouping: list[Expression] = field(default_factory=list)
    order: list[SortKey] = field(default_factory=list)
    limit: int | None = None
    values: Part | None = None
    clauses: set[str] = field(default_factory=set)
    head: list[Token] = field(default_factory=list)
    tail: list[Token] = field(default_factory=list)

    @property
    def projection(self) -> list[str]:
        r"""The selected variables, also where a ``*`` stands for them."""
        if '*' not in self.clauses:
            return self.variables
        bound = bound_by([*self.where, *filter(None, [self.values])])
        return [name for name in bound if not is_hidden(name)]


def is_hidden(variable: str) -> bool:
    r"""Whether we made a variable up, as for a blank node."""
    return variable.startswith('?_') and variable.endswith('·')


def bound_by(parts: Iterable[Part]) -> list[str]:
    r"""The variables that parts bring into scope."""
    names = []
    for part in parts:
        for subject, path, object_ in part.triples + part.quoted:
            ends = subject[0], path.tokens[0], object_[0]
            names += [t.text for t in ends if t.kind == 'variable']
        names += part.select.projection if part.select else part.variables
        if part.kind != 'MINUS':
            names += [name for g in part.groups for name in bound_by(g)]
    return list(dict.fromkeys(names))


def literal_in(term: Term) -> Text | None:
    r"""Returns nothing for a variable or a name. Names must be resolved."""
    first, last = term[0], term[-1]
    if first.kind == 'string':
        tag = last.text.lower() if last.kind == 'tag' else ''
        if last.kind == 'iri' and last.content != STRING:
            tag = last.content
        return Text(first.content, tag)
    if last.kind == 'number':
        text = ''.join(token.text for token in term)
        kind = 'integer' if last.text.isdecimal() else 'decimal'
        return Text(text, XSD + ('double' if 'e' in text.lower() else kind))
    if first.key in ('TRUE', 'FALSE'):
        return Text(first.key.lower(), BOOLEAN)
    return None
