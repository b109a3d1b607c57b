r"""Questions in English that a graph may be able to answer."""

import re
from collections.abc import Iterator

from ..query import CLASS_RELATIONS, IRI, split_iri
from ._types import Json

_TRIED = 3
# With more facts than this for each head, a question asks in the plural.
_SEVERAL = 1.5


def example_questions(schema: Json) -> Iterator[list[str]]:
    r"""Yields a few wordings for each example, the most natural first."""
    relations = [
        r for r in schema['relations'] if r['name'] not in CLASS_RELATIONS
    ]
    for relation in relations[:2]:
        words = _spoken(relation['label'])
        head, tail = (end['label'] for end in relation['example'])
        if words.endswith((' in', ' of', ' by', ' to', ' at', ' for', ' on')):
            yield [f'What is {words.removeprefix("is ")} {tail}?']
        elif words.endswith('s'):
            yield [f'What {words} {tail}?']
        else:
            noun = words.removeprefix('has ')
            if relation['count'] > _SEVERAL * relation['num_heads']:
                yield [f'What are the {_plural(noun)} of {head}?']
            else:
                yield [f'What is the {noun} of {head}?']
    classes = [_spoken(kind['label']) for kind in schema['classes'][:_TRIED]]
    yield [f'How many {_plural(kind)} are there?' for kind in classes]
    numbers = [a for a in schema['attributes'] if a['holds'] != 'text']
    yield [
        f'Which {_spoken(kind["label"])} has the highest '
        f'{_spoken(attribute["label"])}?'
        for attribute in numbers[:_TRIED]
        for kind in attribute['from'][:1]
    ]


def _spoken(label: str) -> str:
    if IRI.match(label):
        label = split_iri(label)[1]
    spaced = re.sub(r'(?<=[a-z])(?=[A-Z])|_', ' ', label)
    return spaced.lower()


def _plural(noun: str) -> str:
    from lemminflect import getInflection

    if not noun or noun.endswith('s'):
        return noun
    return getInflection(noun, 'NNS')[0]
