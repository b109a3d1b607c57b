r"""Decides what a triple's property stands for, since one property can lead
to entities, to numbers or dates, and to text."""

import warnings
from collections import Counter
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import rdflib

from ..query import Operator, Text, Tree, Value
from ._clauses import VARIABLE, projection
from ._patterns import Path
from ._terms import Terms, in_turn, kind_of, unwrapped


class Reading(NamedTuple):
    r"""After the ``hops``, a triple holds by its relation or by one of its
    attributes."""

    hops: Path | None
    relation: Path | None
    attributes: list[int]


class Properties:
    def __init__(self, terms: Terms, select: Any, is_strict: bool) -> None:
        self.is_strict, self._has_empty_path = is_strict, False
        self.terms, self.attributes = terms, terms.attributes
        self.uses = Counter(_variables(select))
        self.uses.update(projection(select) if not select.projection else ())
        self.subjects = set(_subjects(select))

    def read(
        self,
        triple: Sequence[Any],
        is_ordered: bool,
        constants: Sequence[Any],
    ) -> Reading:
        r"""``constants`` are what FILTERs compare the triple's object with."""
        terms, (subject, path, object_) = self.terms, triple
        path = unwrapped(path)
        self._has_empty_path |= _may_stay(path)
        *hops, last = path.part if kind_of(path) == 'PathSequence' else [path]
        if _goes_back(path) and 'PathSequence' in map(kind_of, _parts(path)):
            self._warn_of_values(hops or path)  # A value may be on the way.
        is_plain = kind_of(last) == 'PathElt' and last.mod is None
        if not (is_plain and kind_of(last.part) in ('', 'pname')):
            if any(map(self._may_be_value, (subject, object_))):
                self._warn_of_values(path)
            return Reading(None, terms.path(path), [])

        is_variable = isinstance(object_, VARIABLE)
        literals = [
            value
            for term in (constants if is_variable else [object_])
            if (value := terms.literal(term)) is not None
        ]
        needs_value = is_ordered or isinstance(object_, rdflib.Literal)
        vocabulary = self.attributes.vocabulary
        is_relation = terms.knows(last.part, terms.relations)
        if not terms.is_attribute(last.part):
            if not needs_value:
                return Reading(None, terms.path(path), [])
            if is_relation:
                raise _no_order(terms.relation_name(last.part))
        kinds = self.attributes.kinds(*terms.spellings(last.part, vocabulary))
        if is_relation:
            name = self.attributes.names[kinds[0]]
            is_relation = terms.relation_name(last.part) == name or not (
                terms.is_exactly(last.part, vocabulary)
            )
        before = in_turn(list(map(terms.path, hops))) if hops else None
        relation = terms.path(last) if is_relation else None

        if is_variable and self.uses[object_] == 1:
            return Reading(before, relation, kinds)
        stands_for_value = needs_value or any(
            self._is_no_name(value, kinds) for value in literals
        )
        if is_relation and not stands_for_value:
            if self._may_be_value(object_):
                self._warn_of_values(last)
            return Reading(None, terms.path(path), [])
        chosen = self.attributes.fitting(kinds, literals)
        if is_variable and (is_relation or len(kinds) > 1):
            is_text = self.attributes.columns[chosen].is_text
            self._warn(
                self.attributes.names[chosen],
                'text' if is_text else 'numbers and dates',
            )
        return Reading(before, None, [chosen])

    def check(self, tree: Tree) -> None:
        r"""A path of no hops also joins every value to itself."""
        has_values = len(self.attributes) > 0 and self._has_empty_path
        if self.is_strict and has_values and _holds_for_values(tree):
            raise ValueError('Values are among the answers')

    def _is_no_name(self, value: Value, kinds: list[int]) -> bool:
        r"""Plain text that is no value of the property may name an entity."""
        if not isinstance(value, Text) or value.tag:
            return True
        is_held = self.attributes.holds(kinds[-1], value)
        return is_held or not self.terms.entities.knows(value.text)

    def _may_be_value(self, term: Any) -> bool:
        return isinstance(term, VARIABLE) and term not in self.subjects

    def _warn_of_values(self, path: Any) -> None:
        terms = self.terms
        for term in _names(path):
            if terms.is_attribute(term) and terms.knows(term, terms.relations):
                self._warn(terms.relation_name(term), 'entities')

    def _warn(self, name: str, kind: str) -> None:
        text = (
            f'{name!r} leads to several kinds of things, and this query reads '
            f'only its {kind}'
        )
        if self.is_strict:
            raise ValueError(text)
        warnings.warn(text, stacklevel=2)


def _no_order(name: str) -> ValueError:
    return ValueError(
        f'{name!r} leads to entities, which are written as :name or "name" '
        f'and are no numbers. Only the values of attributes (--attributes) '
        f'can be compared'
    )


def _parts(syntax: Any) -> Iterator[Any]:
    r"""Every node and term of a syntax tree."""
    yield syntax
    if not isinstance(syntax, str):
        for part in syntax.values() if isinstance(syntax, dict) else syntax:
            yield from _parts(part)


def _variables(syntax: Any) -> Iterator[Any]:
    return (part for part in _parts(syntax) if isinstance(part, VARIABLE))


def _names(path: Any) -> Iterator[Any]:
    for part in _parts(path):
        if kind_of(part) == 'pname' or isinstance(part, rdflib.URIRef):
            yield part


def _subjects(select: Any) -> Iterator[Any]:
    r"""The variables that have a property in every answer, and so cannot be
    values."""
    for part in select.where.part or ():
        for row in part.triples if kind_of(part) == 'TriplesBlock' else ():
            for subject, path in zip(row[::3], row[1::3], strict=True):
                is_sure = not (_goes_back(path) or _may_stay(path))
                if is_sure and isinstance(subject, VARIABLE):
                    yield subject


def _goes_back(path: Any) -> bool:
    return 'PathEltOrInverse' in map(kind_of, _parts(path))


def _may_stay(path: Any) -> bool:
    return any(kind_of(p) == 'PathElt' and p.mod == '?' for p in _parts(path))


def _holds_for_values(tree: Tree) -> bool:
    r"""Whether a tree takes something that no fact leaves or reaches."""
    operands = list(map(_holds_for_values, tree.operands))
    if tree.op == Operator.NEGATION:
        return not operands[0]
    if tree.op == Operator.DISJUNCTION:
        return any(operands)
    return tree.op in (Operator.CONJUNCTION, Operator.EVERYTHING) and all(
        operands
    )
