r"""SPARQL in and out: text, rdflib's syntax tree, patterns, and our tree."""

from collections.abc import Mapping

from ..query import Attributes, Query, Vocabulary
from ._writer import Writer as Writer, spell as spell


def read_sparql(
    text: str,
    entities: Vocabulary,
    relations: Vocabulary,
    attributes: Attributes,
    prefixes: Mapping[str, str],
) -> Query:
    from . import _reader  # Late, since rdflib is slow to import.

    return _reader.read_sparql(text, entities, relations, attributes, prefixes)
