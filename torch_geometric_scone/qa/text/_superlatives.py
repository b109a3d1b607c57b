r"""English for extremes. It words the generated questions, and guides the
search for a real question's path during training."""

from collections.abc import Iterable
from typing import NamedTuple

from ._words import FUNCTION_WORDS, words_of


class Scale(NamedTuple):
    r"""Superlatives, and words in the names of the attributes that they mean.
    Where entities have several of those, the first is meant."""

    low: list[str]
    high: list[str]
    attributes: list[str]


def _scale(low: str, high: str, attributes: str) -> Scale:
    return Scale(low.split('/'), high.split('/'), attributes.split())


SCALES = (
    _scale(
        'smallest/tiniest',
        'largest/biggest',
        'size area radius diameter volume capacity population length',
    ),
    _scale(
        'least populous/least populated',
        'most populous/most populated',
        'population inhabitants',
    ),
    _scale('shortest', 'longest', 'length duration runtime distance'),
    _scale('lowest/shortest', 'tallest/highest', 'height elevation altitude'),
    _scale('lightest', 'heaviest', 'mass weight'),
    _scale('cheapest/least expensive', 'most expensive', 'price cost budget'),
    _scale('sparsest/least dense', 'densest/most crowded', 'density'),
    _scale('slowest', 'fastest', 'speed velocity'),
    _scale('youngest', 'oldest', 'age'),
    _scale('shallowest', 'deepest', 'depth'),
    _scale('narrowest', 'widest', 'width'),
    _scale('coldest', 'hottest/warmest', 'temperature'),
    _scale('nearest/closest', 'farthest/furthest', 'distance'),
    _scale('poorest', 'richest', 'gdp wealth income revenue salary'),
    _scale('worst', 'best', 'rating score'),
)
ANY_AMOUNT = _scale(
    'lowest/smallest/least/fewest/minimum',
    'highest/largest/greatest/biggest/most/maximum',
    '',
)
ANY_DATE = _scale(
    'earliest/oldest/first', 'latest/newest/most recent/youngest/last', ''
)
# They may stand beside an attribute's name, and add nothing to it.
MEASURE_WORDS = frozenset(
    words_of(
        'square sq km km2 kilometres kilometers miles metres meters feet '
        'terms size total number live living'
    )
)
_DATE_WORDS = {'year', 'date'}
_SYNONYMS = {
    'population': ['people', 'inhabitants', 'residents'],
    'area': ['land', 'surface', 'territory'],
    'elevation': ['height', 'altitude'],
    'price': ['cost'],
    'mass': ['weight'],
}


def _signs() -> dict[str, int]:
    signs: dict[str, int] = {}
    for scale in (*SCALES, ANY_AMOUNT, ANY_DATE):
        for sign, phrases in ((-1, scale.low), (1, scale.high)):
            for word in (phrase.split()[0] for phrase in phrases):
                signs[word] = sign if signs.get(word, sign) == sign else 0
    return signs


SIGNS = _signs()


def signs_in(text: str) -> list[int]:
    r"""For each superlative, 1 if it means the highest value, -1 if the
    lowest, and 0 if that depends, as with "oldest"."""
    return [SIGNS[word] for word in words_of(text) if word in SIGNS]


def is_time(attribute: str) -> bool:
    return not _DATE_WORDS.isdisjoint(attribute.split())


def is_age(attribute: str) -> bool:
    return 'age' in attribute.split()


def nouns_for(attribute: str) -> list[str]:
    r"""Other words for an attribute, given as words."""
    return [noun for w in attribute.split() for noun in _SYNONYMS.get(w, ())]


def scales_for(attribute: str, rivals: Iterable[str]) -> list[Scale]:
    r"""The scales that mean an attribute, on entities that also have the
    ``rivals``."""
    own = set(attribute.split())
    others = {word for rival in rivals for word in rival.split()}
    return [
        scale
        for scale in SCALES
        if next((w for w in scale.attributes if w in own | others), 0) in own
    ]


def suggests(text: str, attribute: str, rivals: Iterable[str]) -> bool:
    r"""Whether a text names an attribute, or has a superlative for it."""
    scales = scales_for(attribute, rivals)
    cues = [attribute, *nouns_for(attribute)]
    cues += [phrase for scale in scales for phrase in scale.low + scale.high]
    spaced = ' '.join(('', *words_of(text)))
    return any(f' {cue}' in spaced for cue in cues)


def only_names(wording: str, attribute: str) -> bool:
    r"""Whether a question asks for its topic's value, and for nothing else."""
    plain = FUNCTION_WORDS | MEASURE_WORDS | {'x'}
    words = set(words_of(wording)) - plain
    return bool(words) and words <= {*attribute.split(), *nouns_for(attribute)}
