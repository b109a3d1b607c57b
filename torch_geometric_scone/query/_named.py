r"""All that a graph knows of its entities and relations beside its facts."""

import math
from collections.abc import Iterable, Sequence
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from ._attributes import Attributes
from ._values import (
    FACT_VALUE_COLUMNS,
    VALUE_COLUMNS,
    Attribute,
    literal_of,
    measures,
    value_table,
    with_edge_names,
)
from ._vocabulary import Vocabulary


class Named:
    r"""``iris`` holds, for entities and for relations and attributes, the
    IRIs that do not follow from the name and its namespace."""

    # The cached properties that follow from the names, labels and values.
    derived = ['entity_names', 'relation_names', '_measured', 'value_index']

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
        self.iris: Sequence[dict[str, str]] = ({}, {})
        # Format 1 did not keep how IRIs and values were spelled.
        self.lacks_spellings = False
        # The options and the schema that the graph was read with, as JSON.
        self.reading: dict[str, Any] = {}
        # What is declared of each relation, such as that it is symmetric.
        self.traits: dict[str, list[str]] = {}
        self._labels: dict[str, str] = {}
        self._relation_labels: dict[str, str] = {}
        self._value_table = value_table()
        self._fact_values: pd.DataFrame | None = None

    def take_annotations(self, other: 'Named') -> None:
        self.namespaces, self.prefixes = other.namespaces, dict(other.prefixes)
        self.iris = [dict(iris) for iris in other.iris]
        self.lacks_spellings = other.lacks_spellings
        self.reading, self.traits = dict(other.reading), dict(other.traits)
        self._labels = dict(other._labels)
        self._relation_labels = dict(other._relation_labels)
        self.take_tables(other._value_table, other._fact_values)

    def take_tables(
        self, values: pd.DataFrame, fact_values: pd.DataFrame | None
    ) -> None:
        r"""Takes tables that have the right columns and no repeated row, and
        spares them the checks of :attr:`values` and :attr:`fact_values`."""
        self._value_table, self._fact_values = values, fact_values
        self._forget()

    def _forget(self) -> None:
        r"""Drops what was derived from the names, labels and values."""
        for name in self.derived:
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
        return self._value_table

    @values.setter
    def values(self, values: pd.DataFrame) -> None:
        self._value_table = value_table(values)
        self._forget()

    @property
    def fact_values(self) -> pd.DataFrame:
        r"""The properties of edges: like :attr:`values`, with :obj:`head`,
        :obj:`relation` and :obj:`tail` for :obj:`entity`. The column
        :obj:`edge` tells parallel edges apart, and an edge without properties
        has one row with an empty :obj:`attribute`. A table that is assigned
        without that column has one edge for each fact."""
        if self._fact_values is None:
            self._fact_values = value_table((), FACT_VALUE_COLUMNS)
        return self._fact_values

    @fact_values.setter
    def fact_values(self, values: pd.DataFrame) -> None:
        values = with_edge_names(values)
        self._fact_values = value_table(values, FACT_VALUE_COLUMNS)
        self._forget()

    @property
    def attributes(self) -> tuple[Attribute, ...]:
        r"""The numbers and dates among the :attr:`values`, as rows of entity
        name, attribute name, and a number or an ISO date."""
        return self._measured

    @cached_property
    def _measured(self) -> tuple[Attribute, ...]:
        values = self.entity_values
        found = measures(values)
        rows = np.flatnonzero(pd.notna(found))
        names = (values[c].iloc[rows].tolist() for c in VALUE_COLUMNS[:2])
        return tuple(dict.fromkeys(zip(*names, found[rows], strict=True)))

    @property
    def entity_values(self) -> pd.DataFrame:
        r"""The :attr:`values` of entities. In RDF, a property that is in no
        fact can have values too."""
        values, names = self.values, self.relation_names
        properties = {*self.relations, *values['attribute'].unique()}
        others = {names.iri(name) for name in properties}
        others.difference_update(self.entities)
        return values[~values['entity'].isin(others)]

    def entity_id(self, name: str) -> int:
        r"""Returns the id of an entity, given its name, label or IRI."""
        return self.entity_names.find(name)

    def relation_id(self, name: str, inverse: bool = False) -> int:
        r"""Returns the id of a relation, or of its inverse."""
        return 2 * self.relation_names.find(name) + inverse

    def has_trait(self, relation: int, trait: str) -> bool:
        return trait in self.traits.get(self.relations[relation // 2], ())

    def entity_iri(self, name: str) -> str:
        r"""Returns an entity's IRI as its RDF file wrote it. The names of a
        graph without IRIs are put within :obj:`urn:graph:`."""
        return self.entity_names.iri(name)

    def relation_iri(self, name: str) -> str:
        r"""Like :meth:`entity_iri`, for a relation or an attribute."""
        return self.relation_names.iri(name)

    @cached_property
    def entity_names(self) -> Vocabulary:
        namespace, iris = self.namespaces[0], self.iris[0]
        return Vocabulary(
            'entity', self.entities, self.labels, namespace, iris
        )

    @cached_property
    def relation_names(self) -> Vocabulary:
        labels, iris = self.relation_labels, self.iris[1]
        return Vocabulary(
            'relation', self.relations, labels, self.namespaces[1], iris
        )

    @cached_property
    def value_index(self) -> Attributes:
        r"""The values by attribute, as queries compare them."""
        names = self.entity_names, self.relation_names
        return Attributes(self.attributes, self.entity_values, *names)


def attribute_values(attributes: Iterable[Attribute]) -> pd.DataFrame:
    r"""Returns numbers and ISO dates as a table of values."""
    return value_table(
        (entity, attribute, *literal_of(value), '')
        for entity, attribute, value in attributes
        if isinstance(value, str) or math.isfinite(value)
    )
