from contextlib import suppress
from pathlib import Path

from pyoxigraph import RdfFormat, parse, serialize

from .._files import PathLike, atomic_write
from ..graph import KnowledgeGraph, NTriples
from ..query import OWN_NAMESPACE
from .readers import RDF_SUFFIXES

_SYNTAXES = RDF_SUFFIXES | {'.nt': RdfFormat.N_TRIPLES}


def write_rdf(graph: KnowledgeGraph, path: PathLike) -> None:
    r"""Writes all of a graph's facts, values and labels to a new RDF file.

    IRIs and prefixes are those that were read. The names of a graph without
    IRIs are put within :obj:`urn:graph:`. Edges with properties or
    parallels are written as in RDF 1.2, for which JSON-LD has no form.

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
    if _SYNTAXES[path.suffix.lower()] == RdfFormat.JSON_LD and len(
        graph.fact_values
    ):
        raise ValueError(
            'JSON-LD cannot hold the properties of edges: write a .ttl'
        )
    prefixes = {} if any(graph.namespaces) else {'': OWN_NAMESPACE}
    for name, iri in graph.prefixes.items():
        # The reader accepts invalid IRIs, which cannot be written as prefixes.
        with suppress(ValueError):
            serialize([], format=RdfFormat.TURTLE, prefixes={name: iri})
            prefixes[name] = iri
    # Only the parser makes terms without checking their IRIs.
    triples = parse(
        ''.join(NTriples(graph).lines()), RdfFormat.N_TRIPLES, lenient=True
    )
    path.parent.mkdir(parents=True, exist_ok=True)
    syntax = _SYNTAXES[path.suffix.lower()]
    with atomic_write(path) as file:
        if syntax == RdfFormat.RDF_XML:  # XML would read a bare \r as \n.
            text = serialize(triples, None, syntax, prefixes=prefixes) or b''
            file.write(text.replace(b'\r', b'&#13;'))
        else:
            serialize(triples, file, syntax, prefixes=prefixes)
