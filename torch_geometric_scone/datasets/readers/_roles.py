r"""The columns of each kind of table, and the words that headers use."""

import re
from collections.abc import Sequence
from typing import NamedTuple

Places = dict[str, int]

_FILLER = re.compile(r'(?<=.)(entity|node|concept)?(id|name|label|uri|iri)?$')


def word_of(cell: str) -> str:
    return re.sub(r'[\W_]', '', cell.lower())


def stem_of(cell: str) -> str:
    return _FILLER.sub('', word_of(cell), count=1)


def without_letters(header: Sequence[str]) -> list[str]:
    r"""Blanks cells of one letter, which alone are too weak a sign."""
    return [cell if len(cell) > 1 else '' for cell in header]


class Roles(NamedTuple):
    r"""Each role's header words, the likeliest first."""

    words: dict[str, str]
    may_lack_value: bool = False

    @property
    def expected(self) -> str:
        return ', '.join(self.words)

    def find(self, header: Sequence[str]) -> Places:
        r"""Returns the place of each role that the header names."""
        forms = list(map(word_of, header)), list(map(stem_of, header))
        places: Places = {}
        for role, words in self.words.items():
            matches = (
                place
                for word in words.split()
                for spelled in forms
                for place, cell in enumerate(spelled)
                if cell == word and place not in places.values()
            )
            if (place := next(matches, None)) is not None:
                places[role] = place
        return places

    def are_in(self, header: Sequence[str]) -> bool:
        return len(self.find(header)) == len(self.words)

    def completed(self, places: Places, others: Sequence[int]) -> Places:
        rest = iter(place for place in others if place not in places.values())
        return {
            r: places[r] if r in places else next(rest) for r in self.words
        }

    def guess(self, header: Sequence[str]) -> Places | None:
        r"""Completes a header that has no other column and names enough, such
        as ``person, relation, place``."""
        filled = [place for place, cell in enumerate(header) if cell]
        if len(filled) != len(self.words) or self is LABELS:
            return None
        places = self.find(without_letters(header))
        middle = places.get('relation', places.get('attribute'))
        word = '' if middle is None else header[middle].lower()
        is_enough = word.startswith(('relation', 'predicate', 'attribute'))
        is_enough |= {'head', 'tail'} <= places.keys() or 'value' in places
        return self.completed(places, filled) if is_enough else None


ENTITY = 'entity id node subject item uri iri name'
TRIPLES = Roles(
    {
        'head': 'head subject subj entity1 node1 h s from src start source',
        'relation': 'predicate relation relationship property relationtype '
        'edgetype rel pred r p edge verb link type label interaction',
        'tail': 'tail object obj entity2 node2 t o to dst end target '
        'destination',
    }
)
ENDS = Roles({end: TRIPLES.words[end] for end in ('head', 'tail')})
LABELS = Roles({'entity': ENTITY, 'label': 'label name title text'}, True)
ATTRIBUTES = Roles(
    {
        'entity': ENTITY,
        'attribute': 'attribute property predicate relation key',
        'value': 'value number object',
    },
    True,
)
# What --columns can name beside the head, the relation and the tail.
OTHER_ROLES = ('head_type', 'tail_type', 'truth', 'negated')
TRUE = {'1', '+1', '1.0', 'true', 't', 'yes', 'y', 'positive', 'pos'}
FALSE = {'0', '-1', '0.0', '-1.0', 'false', 'f', 'no', 'n', 'negative', 'neg'}
# Names a column or a sheet of free text.
REMARKS = re.compile(
    r'^(remarks?|notes?|comments?|description|read.?me|about)$', re.I
)
