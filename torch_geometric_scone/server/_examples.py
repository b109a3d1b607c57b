r"""Questions in English that a graph may be able to answer."""

from collections.abc import Iterator

from ..graph import KnowledgeGraph
from ..query import CLASS_RELATIONS
from ._types import Json

_TRIED = 3
# With more facts than this for each head, a question asks in the plural.
_SEVERAL = 1.5


def example_questions(
    graph: KnowledgeGraph, schema: Json
) -> Iterator[list[str]]:
    r"""Yields a few wordings for each example, the most natural first."""
    from ..qa.text import name_text, plural  # They need another extra.

    def spoken(item: Json) -> str:
        return name_text(graph, item['name'])

    relations = [
        r for r in schema['relations'] if r['name'] not in CLASS_RELATIONS
    ]
    for relation in relations[:2]:
        words = spoken(relation)
        head, tail = (end['label'] for end in relation['example'])
        if words.endswith((' in', ' of', ' by', ' to', ' at', ' for', ' on')):
            yield [f'What is {words.removeprefix("is ")} {tail}?']
        elif words.endswith('s') and ' ' in words:
            yield [f'What are the {words.removeprefix("has ")} of {head}?']
        elif words.endswith('s'):
            yield [f'What {words} {tail}?']
        else:
            noun = words.removeprefix('has ')
            if relation['count'] > _SEVERAL * relation['num_heads']:
                yield [f'What are the {plural(noun)} of {head}?']
            else:
                yield [f'What is the {noun} of {head}?']
    classes = [spoken(kind) for kind in schema['classes'][:_TRIED]]
    yield [f'How many {plural(kind)} are there?' for kind in classes]
    numbers = [a for a in schema['attributes'] if a['holds'] != 'text']
    yield [
        f'Which {spoken(kind)} has the highest {spoken(attribute)}?'
        for attribute in numbers[:_TRIED]
        for kind in attribute['from'][:1]
    ]
