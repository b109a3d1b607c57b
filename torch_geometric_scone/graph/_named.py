r"""All that a graph knows of its entities and relations beside its facts."""

import copy
import math
from collections.abc import Sequence
from functools import cached_property

import numpy as np
import pandas as pd

from ..query import (
    FACT_VALUE_COLUMNS,
    Attribute,
    Attributes,
    Vocabulary,
    joined,
    literal_of,
    measures,
    value_table,
)

_DERIVED = ('_entity_names', '_relation_names', '_numbers')


class Named:
    r"""``_iris`` holds, for entities and for relations and attributes, the
    IRIs that do not follow from the name and its namespace."""

    def __init__(
        self,
        entities: Sequence[str],
        relations: Sequence[str],
        namespaces: Sequence[str],
    ) -> None:
        self.entities = list(entities)
        self.relations = list(relations)
        self.namespaces = tuple(namespaces)
        self.prefixes: dict[str, str] = {}
        self._iris: Sequence[dict[str, str]] = ({}, {})
        # Format 1 did not keep how IRIs and values were spelled.
        self._lacks_spellings = False
        self._labels: dict[str, str] = {}
        self._relation_labels: dict[str, str] = {}
        self._values: pd.DataFrame | None = None
        self._fact_values: pd.DataFrame | None = None
        self._attributes: list[Attribute] | None = []
        # The attributes as they were when the table last agreed with them.
        self._in_values: list[Attribute] | None = None

    def _take_annotations(self, other: 'Named') -> None:
        self.namespaces, self.prefixes = other.namespaces, dict(other.prefixes)
        self._iris = [dict(own) for own in other._iris]
        self._lacks_spellings = other._lacks_spellings
        self._labels = dict(other._labels)
        self._relation_labels = dict(other._relation_labels)
        self._values, self._fact_values = other._values, other._fact_values
        self._attributes = copy.copy(other._attributes)
        self._in_values = other._in_values
        self._forget()

    def _forget(self) -> None:
        for name in _DERIVED:
            self.__dict__.pop(name, None)

    @property
    def labels(self) -> dict[str, str]:
        r"""Readable labels by entity name."""
        return self._labels

    @labels.setter
    def labels(self, labels: dict[str, str]) -> None:
        self._labels = labels
        self._forget()

    @property
    def relation_labels(self) -> dict[str, str]:
        r"""Readable labels by the name of a relation or an attribute."""
        return self._relation_labels

    @relation_labels.setter
    def relation_labels(self, labels: dict[str, str]) -> None:
        self._relation_labels = labels
        self._forget()

    @property
    def values(self) -> pd.DataFrame:
        r"""Every text, number, date and boolean, in the columns :obj:`entity`,
        :obj:`attribute`, :obj:`value`, :obj:`datatype` and :obj:`language`.
        All are text, and a datatype is an IRI, as in RDF. To change them,
        assign a new table."""
        if self._values is None:
            self._values = _table_of(self.attributes)
        elif self._attributes not in (None, self._in_values):
            # A row that stays keeps its spelling and its datatype.
            old = _measured(self._of_entities(self._values))
            wanted, kept = set(self.attributes), set(old.values())
            gone = [at for at, row in old.items() if row not in wanted]
            new = _table_of([r for r in self.attributes if r not in kept])
            self._values = joined([self._values.drop(index=gone), new])
        else:
            return self._values
        self._in_values = list(self.attributes)
        return self._values

    @values.setter
    def values(self, values: pd.DataFrame) -> None:
        self._values = value_table(values)
        self._attributes = self._in_values = None
        self._forget()

    @property
    def fact_values(self) -> pd.DataFrame:
        r"""The properties of a property graph's edges: like :attr:`values`,
        with :obj:`head`, :obj:`relation` and :obj:`tail` for :obj:`entity`.
        They are kept, but neither queried nor learned from."""
        if self._fact_values is None:
            self._fact_values = value_table((), FACT_VALUE_COLUMNS)
        return self._fact_values

    @fact_values.setter
    def fact_values(self, values: pd.DataFrame) -> None:
        self._fact_values = value_table(values, FACT_VALUE_COLUMNS)

    @property
    def attributes(self) -> list[Attribute]:
        r"""The numbers and dates among the :attr:`values`, as rows of entity
        name, attribute name, and a number or an ISO date."""
        if self._attributes is None:
            rows = _measured(self._entity_values)
            self._attributes = list(dict.fromkeys(rows.values()))
            self._in_values = list(self._attributes)
        return self._attributes

    @attributes.setter
    def attributes(self, attributes: list[Attribute]) -> None:
        self._attributes = attributes
        self._forget()

    @property
    def _entity_values(self) -> pd.DataFrame:
        return self._of_entities(self.values)

    def _of_entities(self, values: pd.DataFrame) -> pd.DataFrame:
        r"""In RDF, a property that is in no fact can have values too. Its IRI
        then stands for the entity."""
        names = self._relation_names
        properties = {*self.relations, *values['attribute'].unique()}
        others = {names.iri(name) for name in properties}
        others.difference_update(self.entities)
        return values[~values['entity'].isin(others)]

    def entity_id(self, name: str) -> int:
        r"""Returns the id of an entity, given its name, label or IRI."""
        return self._entity_names.find(name)

    def relation_id(self, name: str, inverse: bool = False) -> int:
        r"""Returns the id of a relation, or of its inverse."""
        return 2 * self._relation_names.find(name) + inverse

    def entity_iri(self, name: str) -> str:
        r"""Returns an entity's IRI as its RDF file wrote it. The names of a
        graph without IRIs are put within :obj:`urn:graph:`."""
        return self._entity_names.iri(name)

    def relation_iri(self, name: str) -> str:
        r"""Like :meth:`entity_iri`, for a relation or an attribute."""
        return self._relation_names.iri(name)

    @cached_property
    def _entity_names(self) -> Vocabulary:
        namespace, iris = self.namespaces[0], self._iris[0]
        return Vocabulary(
            'entity', self.entities, self.labels, namespace, iris
        )

    @cached_property
    def _relation_names(self) -> Vocabulary:
        labels, iris = self.relation_labels, self._iris[1]
        return Vocabulary(
            'relation', self.relations, labels, self.namespaces[1], iris
        )

    @cached_property
    def _numbers(self) -> Attributes:
        values = None if self._values is None else self._entity_values
        return Attributes(
            self.attributes, values, self._entity_names, self._relation_names
        )


def _measured(values: pd.DataFrame) -> dict[int, Attribute]:
    r"""The numbers and dates, by their rows' labels."""
    found = measures(values)
    rows = np.flatnonzero(pd.notna(found))
    names = (values[c].iloc[rows].tolist() for c in ('entity', 'attribute'))
    triples = zip(*names, found[rows], strict=True)
    return dict(zip(values.index[rows].tolist(), triples, strict=True))


def _table_of(attributes: Sequence[Attribute]) -> pd.DataFrame:
    return value_table(
        (entity, attribute, *literal_of(value), '')
        for entity, attribute, value in attributes
        if isinstance(value, str) or math.isfinite(value)
    )
