r"""What superlatives say about an attribute."""

from collections.abc import Iterable

from ..._text import words_of
from ._attribute_words import nouns_for
from ._lexicon import (
    ANY_AMOUNT,
    ANY_DATE,
    FUNCTION_WORDS,
    MEASURE_WORDS,
    SCALES,
    Scale,
)


def _signs() -> dict[str, int]:
    signs: dict[str, int] = {}
    for scale in (*SCALES, ANY_AMOUNT, ANY_DATE):
        for sign in (-1, 1):
            for word in (p.split()[0] for p in scale.superlatives(sign > 0)):
                signs[word] = sign if signs.get(word, sign) == sign else 0
    return signs


_SIGNS = _signs()


def signs_in(text: str) -> list[int]:
    r"""For each superlative, 1 if it means the highest value, -1 if the
    lowest, and 0 if that depends, as with "oldest"."""
    return [_SIGNS[word] for word in words_of(text) if word in _SIGNS]


def scales_for(attribute: str, rivals: Iterable[str]) -> list[Scale]:
    r"""Returns the scales whose adjectives mean this attribute rather than one
    of the ``rivals``, which are the entities' other attributes."""
    words = set(attribute.split())
    others = {word for rival in rivals for word in rival.split()}
    return [
        scale
        for scale in SCALES
        if next((w for w in scale.attributes if w in words | others), 0)
        in words
    ]


def suggests(text: str, attribute: str, rivals: Iterable[str]) -> bool:
    r"""Whether a text names an attribute, or has a superlative for it."""
    scales = scales_for(attribute, rivals)
    cues = [attribute, *nouns_for(attribute)]
    cues += [a.superlative for scale in scales for a in scale.low + scale.high]
    spaced = ' '.join(('', *words_of(text)))
    return any(f' {cue}' in spaced for cue in cues)


def only_names(wording: str, attribute: str) -> bool:
    r"""Whether a question asks for its topic's value, and for nothing else."""
    plain = FUNCTION_WORDS | MEASURE_WORDS | {'x'}
    words = set(words_of(wording)) - plain
    nouns = {*attribute.split(), *nouns_for(attribute)}
    return bool(words) and words <= nouns | {f'{noun}s' for noun in nouns}
