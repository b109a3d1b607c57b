r"""SPARQL in and out: text, rdflib's syntax tree, patterns, and our tree.
Any query also has an outline, which the engine works with."""

from collections.abc import Mapping

from ..query import Attributes, Query, Vocabulary
from ._outline import Outline as Outline, Part as Part, Triple as Triple
from ._tokens import (
    USUAL_PREFIXES as USUAL_PREFIXES,
    Token as Token,
    split_queries as split_queries,
    text_of as text_of,
    unescaped as unescaped,
    variables_of as variables_of,
)
from ._writer import (
    Writer as Writer,
    braced as braced,
    indented as indented,
    spell as spell,
)


def read_sparql(
    text: str,
    entities: Vocabulary,
    relations: Vocabulary,
    attributes: Attributes,
    prefixes: Mapping[str, str],
    is_strict: bool,
) -> Query:
    from . import _reader  # Late, since rdflib is slow to import.

    return _reader.read_sparql(
        text, entities, relations, attributes, prefixes, is_strict
    )
