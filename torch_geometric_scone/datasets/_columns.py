r"""The columns of each kind of table, and the words that headers use."""

import re
from collections.abc import Sequence
from typing import NamedTuple

_FILLER = re.compile(r'(?<=.)(entity|node|concept)?(id|name|label|uri|iri)?$')


class Columns(NamedTuple):
    r"""Each role's header words, the likeliest first."""

    roles: dict[str, str]
    may_lack_value: bool = False

    @property
    def expected(self) -> str:
        return ', '.join(self.roles)

    def find(self, header: Sequence[str]) -> list[int | None]:
        r"""Returns the place of each role that the header names."""
        whole = [re.sub(r'[\W_]', '', cell.lower()) for cell in header]
        stems = [_FILLER.sub('', word, count=1) for word in whole]
        places: list[int | None] = []
        for words in self.roles.values():
            matches = (
                place
                for word in words.split()
                for spelled in (whole, stems)
                for place, cell in enumerate(spelled)
                if cell == word and place not in places
            )
            places.append(next(matches, None))
        return places

    def describe(self, header: Sequence[str], places: Sequence[int]) -> str:
        pairs = zip(self.roles, places, strict=True)
        text = ', '.join(f'{role} from {header[i]!r}' for role, i in pairs)
        unused = [
            repr(c) for i, c in enumerate(header) if c and i not in places
        ]
        return text + (f'; not read: {", ".join(unused)}' if unused else '')

    def guess(self, header: Sequence[str]) -> list[int] | None:
        r"""Completes a header of triples that names the relation or both ends,
        such as ``person, relation, place``, and has no other column."""
        filled = [place for place, cell in enumerate(header) if cell]
        if self is not TRIPLES or len(filled) != len(self.roles):
            return None
        places = self.find([cell * (len(cell) > 1) for cell in header])
        head, relation, tail = places
        word = '' if relation is None else header[relation].lower()
        names_relation = word.startswith(('relation', 'predicate'))
        if not (names_relation or None not in (head, tail)):
            return None
        rest = iter(place for place in filled if place not in places)
        return [next(rest) if place is None else place for place in places]


_ENTITY = 'entity id node subject item uri iri name'
TRIPLES = Columns(
    {
        'head': 'head subject subj entity1 node1 h s from src start source',
        'relation': 'relation predicate relationship property relationtype '
        'edgetype rel pred r p edge verb link type label',
        'tail': 'tail object obj entity2 node2 t o to dst end target '
        'destination',
    }
)
LABELS = Columns({'entity': _ENTITY, 'label': 'label name title text'}, True)
ATTRIBUTES = Columns(
    {
        'entity': _ENTITY,
        'attribute': 'attribute property predicate relation key',
        'value': 'value number object',
    },
    True,
)
