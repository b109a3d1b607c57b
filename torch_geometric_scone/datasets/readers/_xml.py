r"""What Oxigraph's parser of RDF/XML does not notice by itself."""

import re
from pathlib import Path
from xml.parsers import expat

from ...query import RDF
from ._text import opened, suffix_of

_MAX_ENTITY_TEXT = 2**16


def check_xml(path: Path) -> None:
    r"""Refuses XML that is cut short, is no RDF, or has entities that name
    another file or grow without bounds."""
    parser = expat.ParserCreate(namespace_separator='')
    sizes: dict[str, int] = {}
    namespaces: set[str] = set()

    def declare(name: str, _: bool, text: str | None, *rest: object) -> None:
        if text is None:
            raise ValueError(
                f'{path} includes another file as the entity {name!r}, and '
                f'that is not opened. Paste its content in'
            )
        inner = re.findall('&([^;&]+);', text)
        size = len(text) + sum(sizes.get(each, 0) for each in inner)
        sizes[name] = size
        if size > _MAX_ENTITY_TEXT:
            raise ValueError(
                f'{path}: the entity {name!r} is longer than the limit of '
                f'{_MAX_ENTITY_TEXT:,} characters'
            )

    def begin(name: str, attributes: dict[str, str]) -> None:
        parser.StartElementHandler = None
        may_be_rdf = RDF in namespaces or (
            namespaces and suffix_of(path) == '.rdf'
        )
        if not may_be_rdf or 'ontologyIRI' in attributes:
            raise ValueError(
                f'{path} is XML, but not RDF/XML. Save it as RDF/XML, as '
                f'Turtle, or as tables of nodes and edges'
            )

    parser.EntityDeclHandler, parser.StartElementHandler = declare, begin
    parser.StartNamespaceDeclHandler = lambda _, iri: namespaces.add(iri)
    try:
        with opened(path) as file:
            parser.ParseFile(file)
    except expat.ExpatError as error:
        raise ValueError(
            f'{path}, line {error.lineno}: this is cut short, or is not valid '
            f'XML: {expat.ErrorString(error.code)}'
        ) from error
