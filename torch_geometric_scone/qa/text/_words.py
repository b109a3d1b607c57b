r"""Names and questions as words."""

import re
from collections.abc import Iterable
from typing import NamedTuple

from ..._text import WORD
from ...graph import KnowledgeGraph
from ...query import local_name
from ._lexicon import MEMBERSHIPS, NAME_ENDINGS

# One level may nest, as in "[[REC] 2]".
BRACKETED = re.compile(r'\[((?:[^\[\]]|\[[^\[\]]*\])+)\]')
_QUALIFIER = re.compile(r'[ _]\([^()]*\)$')
# A unit such as "nM" or "pH" stays whole.
_CAMEL_HUMP = re.compile(
    '(?<=[a-z])(?=[A-Z][A-Za-z])|(?<=[A-Za-z][a-z])(?=[A-Z])'
)

# ANYTHING replaces the topic of a path that starts from all entities.
ANYTHING = -1

Span = tuple[int, int]


class Mention(NamedTuple):
    r"""A stretch of text, and the entities that it may mean, likeliest first.
    A given topic that the text does not name has an empty stretch."""

    entities: tuple[int, ...]
    start: int = 0
    end: int = 0
    is_sure: bool = True
    is_class: bool = False


def stems_of(adjective: str) -> list[str]:
    r"""Returns the names that an adjective such as "Italian" may come from."""
    return [
        adjective.removesuffix(suffix) + ending
        for suffix, endings in NAME_ENDINGS.items()
        if adjective.endswith(suffix) and len(adjective) > len(suffix) + 2
        for ending in endings
    ]


def entity_text(graph: KnowledgeGraph, entity: int) -> str:
    name = graph.entities[entity]
    return graph.labels.get(name) or local_name(name).replace('_', ' ')


def names_of(graph: KnowledgeGraph, entity: int) -> list[str]:
    r"""Returns the names by which a text may refer to an entity."""
    name = graph.entities[entity]
    label, local = graph.labels.get(name), local_name(name)
    names = [local, label, _QUALIFIER.sub('', label or local)]
    return list(dict.fromkeys(filter(None, names)))


def relation_text(graph: KnowledgeGraph, relation: int) -> str:
    r"""The words of a relation's label or name, in either direction."""
    return name_text(graph, graph.relations[relation // 2])


def is_membership(graph: KnowledgeGraph, relation: int) -> bool:
    r"""Whether a relation links entities with their classes."""
    return relation_text(graph, relation) in MEMBERSHIPS


def attribute_text(graph: KnowledgeGraph, attribute: int) -> str:
    return name_text(graph, graph.value_index.names[attribute])


def name_text(graph: KnowledgeGraph, name: str) -> str:
    label = graph.relation_labels.get(name) or graph.labels.get(name)
    text = label or _CAMEL_HUMP.sub(' ', local_name(name))
    return ' '.join(WORD.findall(text)).lower() or name


def masks(topic: Mention, others: Iterable[Mention]) -> dict[Span, str]:
    r"""Masks the topic as X and other mentions as Y, so that what is learned
    holds for any entities. A class is not masked, since it says what is asked.
    """
    spans = {m[1:3]: 'Y' for m in others if m.is_sure and not m.is_class}
    return spans if topic.is_class else spans | {topic[1:3]: 'X'}


def replaced(text: str, spans: dict[Span, str]) -> str:
    pieces, at = [], 0
    for (start, end), mask in sorted(spans.items()):
        if at <= start < end:
            pieces += [text[at:start], mask]
            at = end
    return ''.join([*pieces, text[at:]])
