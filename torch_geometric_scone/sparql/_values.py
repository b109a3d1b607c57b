r"""The triples of a group that bind values, and their FILTERs."""

from collections.abc import Mapping
from typing import Any, NamedTuple

from ..query import Tree, Value
from ._filters import Conditions
from ._patterns import Pattern, Valued, Variable, misused
from ._syntax import unsupported, variables_in
from ._terms import Terms


class _Named(NamedTuple):
    entity: int
    attribute: int


class GroupValues:
    def __init__(self, terms: Terms) -> None:
        self.terms, self.attributes = terms, terms.attributes
        self.of_variables: dict[Any, Valued] = {}
        self.of_names: dict[Any, _Named] = {}
        self.compared: set[Any] = set()

    def __contains__(self, term: Any) -> bool:
        return term in self.of_variables or term in self.of_names

    def read(
        self,
        owner: Variable | Tree,
        attribute: int,
        term: Any,
        value: Variable | None,
    ) -> list[Pattern]:
        r"""Takes a triple whose object ``term`` is the variable ``value``, or
        else a constant."""
        if value is not None and term in self:
            raise misused(value)
        if not isinstance(owner, Variable):
            if value is None:
                raise unsupported('A triple without a variable')
            self.of_names[term] = _Named(owner.arg, attribute)
            return []
        pattern = Valued(owner, attribute, value or Variable('[]'), [])
        if value is None:
            reader = Conditions(self.terms, attribute, {})
            pattern.conditions.append(reader.equal_to(term))
        else:
            self.of_variables[term] = pattern
        return [pattern]

    def filter(self, test: Any) -> None:
        r"""Adds a test to the conditions of the triple that it is about."""
        terms = variables_in(test)
        free = terms - self.of_names.keys()
        if len(free) != 1 or not free <= self.of_variables.keys():
            raise unsupported(
                'This FILTER',
                'it may compare one value with constants, or with a named '
                "entity's value, in the group that binds them",
            )
        pattern = self.of_variables[free.pop()]
        constants = {t: self._constant(t) for t in terms if t in self.of_names}
        reader = Conditions(self.terms, pattern.attribute, constants)
        pattern.conditions.append(reader.read(test))
        self.compared.update(constants)

    def check_uses(
        self, patterns: list[Pattern], scope: Mapping[Any, Variable]
    ) -> None:
        r"""A named entity's value must be compared, and do nothing else."""
        for term in self.of_names:
            if any(scope[term] in pattern.variables for pattern in patterns):
                raise misused(scope[term])
        for term in self.of_names.keys() - self.compared:
            raise unsupported(
                f"A named entity's value that no FILTER compares (?{term})",
                f'to see it, write SELECT ?x ?{term} {{ VALUES ?x {{ :name }} '
                f'?x :attribute ?{term} }}',
            )

    def _constant(self, term: Any) -> Value:
        entity, attribute = self.of_names[term]
        column = self.attributes.columns[attribute]
        values = set(column.value[column.entity == entity].tolist())
        if len(values) != 1:
            raise ValueError(
                f'?{term} must stand for one value, but its entity has '
                f'{len(values)} of {self.attributes.names[attribute]!r}'
            )
        return self.attributes.readable(attribute, values.pop())
