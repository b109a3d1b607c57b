from collections.abc import Iterator
from contextlib import suppress
from functools import cache
from pathlib import Path

from pyoxigraph import RdfFormat, parse, serialize

from .._files import PathLike, atomic_write
from ..graph import KnowledgeGraph
from ..query import OWN_NAMESPACE, STRING, Text, safe_iri
from .readers import LABEL_PROPERTIES, RDF_SUFFIXES

_SYNTAXES = RDF_SUFFIXES | {'.nt': RdfFormat.N_TRIPLES}


def write_rdf(graph: KnowledgeGraph, path: PathLike) -> None:
    r"""Writes all of a graph's facts, values and labels to a new RDF file.

    IRIs and prefixes are those that were read. The names of a graph without
    IRIs are put within :obj:`urn:graph:`. :obj:`graph.fact_values` has no
    place in RDF, and is left out.

    Args:
        graph (KnowledgeGraph): The graph.
        path (str): The file, whose suffix picks the syntax, such as
            :obj:`.ttl`, :obj:`.nt`, :obj:`.rdf` or :obj:`.jsonld`.
    """
    path = Path(path).expanduser()
    if path.suffix.lower() not in _SYNTAXES:
        raise ValueError(f'{path} must end in one of: {", ".join(_SYNTAXES)}')
    if path.exists():
        raise FileExistsError(f'{path} exists: choose another file')
    prefixes = {} if any(graph.namespaces) else {'': OWN_NAMESPACE}
    for name, iri in graph.prefixes.items():
        with suppress(
            ValueError
        ):  # Reading forgives an IRI that is not valid.
            serialize([], format=RdfFormat.TURTLE, prefixes={name: iri})
            prefixes[name] = iri
    # Only the parser makes terms without checking their IRIs.
    triples = parse(''.join(_lines(graph)), RdfFormat.N_TRIPLES, lenient=True)
    path.parent.mkdir(parents=True, exist_ok=True)
    with atomic_write(path) as file:
        serialize(
            triples, file, _SYNTAXES[path.suffix.lower()], prefixes=prefixes
        )


def _lines(graph: KnowledgeGraph) -> Iterator[str]:
    @cache
    def entity(name: str) -> str:
        iri = graph.entity_iri(name) if name in names else name
        if iri.startswith('_:'):
            return '_:' + (
                iri[2:] if iri[2:].isalnum() else iri.encode().hex()
            )
        return f'<{safe_iri(iri)}>'

    @cache
    def relation(name: str) -> str:
        return f'<{safe_iri(graph.relation_iri(name))}>'

    names, entities = set(graph.entities), graph.entities
    for head, kind, tail in graph._facts_up_to('test').tolist():
        link = relation(graph.relations[kind // 2])
        yield f'{entity(entities[head])} {link} {entity(entities[tail])} .\n'

    labels = {
        (entity(n), text) for n, text in graph.labels.items() if n in names
    }
    labels |= {
        (relation(n), text) for n, text in graph.relation_labels.items()
    }
    of_labels = {f'<{iri}>' for iri in LABEL_PROPERTIES}
    for name, kind, text, datatype, tag in graph.values.itertuples(False):
        tag = f'@{tag}' if tag else '' if datatype == STRING else datatype
        yield f'{entity(name)} {relation(kind)} {Text(text, tag).literal} .\n'
        if relation(kind) in of_labels:
            labels.discard((entity(name), text))
    for term, text in sorted(labels):
        yield f'{term} <{LABEL_PROPERTIES[0]}> {Text(text).literal} .\n'
