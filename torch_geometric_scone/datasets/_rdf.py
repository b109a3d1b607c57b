r"""Turtle and N-Triples, which is a part of Turtle."""

import logging
import math
import re
import warnings
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any, Self
from urllib.parse import unquote

import rdflib
from rdflib import BNode, Literal

from .._dates import parse_date
from ..graph import KnowledgeGraph
from ..query import Attribute, split_iri
from ._cells import read_lines
from ._facts import NamedFacts
from ._notes import Notes
from ._values import parse_number

_LABELS = (
    'http://www.w3.org/2000/01/rdf-schema#label',
    'http://www.w3.org/2004/02/skos/core#prefLabel',
    'http://schema.org/name',
    'https://schema.org/name',
    'http://xmlns.com/foaf/0.1/name',
)
_DATES = ('date', 'dateTime', 'dateTimeStamp', 'gYearMonth')
_TEXTS = ('', 'string', 'boolean')
# Relative IRIs must not depend on where the file is.
_BASE = 'file:///'


class _Sink(rdflib.Graph):
    r"""Takes the parser's triples as they come, without rdflib's store."""

    def __init__(self, notes: Notes) -> None:
        super().__init__()
        self.notes, self.split = notes, 'train'
        self.facts = NamedFacts()
        self.blanks: dict[BNode, str] = {}
        self.labels: dict[str, tuple[bool, int, str]] = {}
        self.values: dict[Attribute, None] = {}

    def add(self, triple: Any) -> Self:
        subject, predicate, value = triple
        name = self._name(subject)
        if isinstance(subject, Literal) or isinstance(predicate, Literal):
            raise ValueError(f'text stands where an IRI must, near {name!r}')
        if not isinstance(value, Literal):
            fact = (name, str(predicate), self._name(value))
            self.facts.add(self.split, [fact])
        elif str(predicate) in _LABELS:
            self._label(name, str(predicate), value)
        elif (read := _value(value)) is not None:
            self.values[name, str(predicate), read] = None
        else:
            self.notes.dropped[
                'literals that are no label, number or date'
            ] += 1
        return self

    def _name(self, term: Any) -> str:
        if isinstance(term, BNode):  # The parser's own ids are random.
            return self.blanks.setdefault(term, f'_:b{len(self.blanks) + 1}')
        return str(term)

    def _label(self, name: str, predicate: str, text: Literal) -> None:
        is_foreign = (text.language or 'en').lower().split('-')[0] != 'en'
        option = (is_foreign, _LABELS.index(predicate), str(text))
        kept = self.labels.setdefault(name, option)
        if kept != option:
            self.labels[name] = min(kept, option)
            self.notes.dropped['further labels of an entity'] += 1


def read_rdf(
    files: Mapping[str, Path], notes: Notes
) -> tuple[KnowledgeGraph, int]:
    r"""Returns the graph of each split's file, and how many facts were read.

    Names in the commonest namespace lose it, so that they equal a table's.
    """
    sink = _Sink(notes)
    for sink.split, path in files.items():
        _parse(path, sink)
    if not sink.facts.ids['train']:
        raise ValueError(f'{files["train"]} holds no facts that link entities')

    of_entities = _commonest_namespace(sink.facts.entities)
    of_relations = _commonest_namespace(sink.facts.relations)
    names = _shortened(sink.facts.entities, of_entities)
    relations = _shortened(sink.facts.relations, of_relations)
    graph = sink.facts.graph([*names.values()], [*relations.values()])
    graph.namespaces = (of_entities, of_relations)
    graph.labels = {
        names[iri]: label[-1]
        for iri, label in sink.labels.items()
        if iri in names
    }
    kinds = _shortened({kind for _, kind, _ in sink.values}, of_relations)
    graph.attributes = [
        (names[iri], kinds[kind], value)
        for iri, kind, value in sink.values
        if iri in names
    ]
    notes.dropped['labels and values of things without facts'] += (
        len(sink.labels) + len(sink.values)
    ) - (len(graph.labels) + len(graph.attributes))
    for path in files.values():
        notes.read[path.name] = (
            f'RDF; entities named within <{of_entities}>, relations within '
            f'<{of_relations}>'
        )
    return graph, len(sink.facts)


def _parse(path: Path, sink: _Sink) -> None:
    text = re.sub(r'\r\n?', '\n', ''.join(read_lines(path))) + '\n'
    try:
        with _quiet_rdflib():
            sink.parse(data=text, format='turtle', publicID=_BASE)
    except MemoryError:
        raise
    except SyntaxError as error:
        line = getattr(error, 'lines', 0) + 1
        raise ValueError(
            f'{path}, line {line}: this is not valid Turtle or N-Triples: '
            f'{getattr(error, "_why", error)}'
        ) from error
    except Exception as error:  # A cut file raises all kinds in the parser.
        raise ValueError(
            f'{path} is cut short, or is not valid Turtle or N-Triples: '
            f'{str(error)[:200]}'
        ) from error


@contextmanager
def _quiet_rdflib() -> Iterator[None]:
    r"""It logs a traceback for each value that it cannot convert."""
    logger = logging.getLogger('rdflib.term')
    was_disabled, logger.disabled = logger.disabled, True
    try:
        with warnings.catch_warnings(action='ignore'):
            yield
    finally:
        logger.disabled = was_disabled


def _value(literal: Literal) -> float | str | None:
    text = str(literal).strip()
    _, kind = split_iri(str(literal.datatype or ''))
    if kind in _DATES:
        return parse_date(text)
    if kind == 'gYear':
        text = text[:5] if text.startswith('-') else text[:4]
    number = math.nan if kind in _TEXTS else parse_number(text)
    return number if math.isfinite(number) else None


def _commonest_namespace(iris: Iterable[str]) -> str:
    r"""Leaves out blank nodes, and RDF's own words such as ``rdf:type``."""
    counts = Counter(
        split_iri(iri)[0]
        for iri in iris
        if not iri.startswith(('_:', 'http://www.w3.org/'))
    )
    return min(counts, key=lambda space: (-counts[space], space), default='')


def _shortened(iris: Iterable[str], namespace: str) -> dict[str, str]:
    names = {
        iri: unquote(iri[len(namespace) :])
        if namespace and iri.startswith(namespace)
        else iri
        for iri in iris
    }
    counts = Counter(names.values())
    return {
        iri: name if name and counts[name] == 1 else iri
        for iri, name in names.items()
    }
