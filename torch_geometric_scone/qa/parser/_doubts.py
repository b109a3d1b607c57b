r"""How far the best reading can be trusted."""

import math
from collections import defaultdict
from collections.abc import Collection, Iterator
from typing import NamedTuple

from ._cautions import cautions
from ._lookup import Lookup
from ._readings import Reading
from ._senses import BOUND, EXTREME, KIND, NAME, SKIP, STEP, VALUE, Sense
from ._sketch import Sketch, naming
from ._weights import Feature, Features

MIN_CONFIDENCE = 0.5
_IDLE = ('grammar', 'light', 'pronoun')
# Examples that happen to do without such a word do not make it idle.
_NEVER_IDLE = ('operator', 'number', 'name')
# A word must fit so well, by its tag. More is asked of what names the answers.
_MIN_FITS = {'noun': 0.42, 'name': 0.42, 'unknown': 0.42}
_MIN_FIT, _MIN_HEAD_FIT = 0.3, 0.62
_SURE = 0.75
# The features of a reading that also lower the trust in it, by their starts.
_SIGNS_OF_ERROR = (
    'no answer',
    'dangling',
    'root root',
    'left unsaid',
    'role agrees False',
    'who asks for value True',
)


class Assessment(NamedTuple):
    r"""``rivals`` are the best readings of the other outcomes, with their
    probabilities. ``unused`` and ``loose`` are senses whose words were left
    out, and that fit their words badly."""

    confidence: float
    rivals: list[tuple[float, Reading]]
    unused: list[Sense]
    loose: list[Sense]
    cautions: list[str]
    features: Features


def use_of(sense: Sense, lookup: Lookup) -> str:
    r"""Names a way to read some words, for remembering it from examples."""
    words, labels = (
        lookup.sentence.lemmas(sense.start, sense.end),
        lookup.labels,
    )
    if sense.type in (STEP, KIND):
        at = (
            sense.content // 2
            if sense.type == STEP
            else labels.first_kind + sense.content
        )
        return f'{words}\t{labels.keys[at]}'
    return f'{words}\t{sense.type}'


def assess(
    lookup: Lookup, readings: list[Reading], familiar: Collection[str]
) -> Assessment:
    r"""The uses that are ``familiar`` from solved examples raise no doubt."""
    best, odds = readings[0], defaultdict[tuple, float](float)
    firsts: dict[tuple, Reading] = {}
    for reading in readings:
        outcome = reading.outcome
        odds[outcome] += math.exp(reading.score - best.score)
        firsts.setdefault(outcome, reading)
    total = sum(odds.values())
    (share, _), *rivals = ((odds[o] / total, firsts[o]) for o in firsts)
    senses = [
        s
        for s in best.sketch.senses()
        if use_of(s, lookup) not in familiar
        or (s.type == SKIP and s.content in _NEVER_IDLE)
    ]
    unused = [s for s in senses if s.type == SKIP and s.content not in _IDLE]
    unused += best.sketch.waiting
    fitted = [
        s
        for s in senses
        if s.type in (KIND, STEP, NAME, VALUE, BOUND, EXTREME)
        and (
            lookup.words[s.start].tag not in _IDLE
            or s.type in (BOUND, EXTREME)
        )
    ]
    scored = lookup.weights.of(*_features(lookup, best, share, unused, fitted))
    confidence = 1 / (1 + math.exp(min(50, -scored.score)))
    heads = [
        s
        for s in senses
        if s in naming(best.sketch) and lookup.words[s.start].tag == 'light'
    ]
    loose = [s for s in fitted + heads if _is_loose(s, best.sketch, lookup)]
    return Assessment(
        confidence,
        sorted(rivals, key=lambda r: -r[0]),
        unused,
        loose,
        list(dict.fromkeys(cautions(readings, lookup))),
        scored.features,
    )


def _is_loose(sense: Sense, sketch: Sketch, lookup: Lookup) -> bool:
    if sense.type in (BOUND, EXTREME):
        return sense.match <= _MIN_FIT
    floor = _MIN_FITS.get(lookup.words[sense.start].tag, _MIN_FIT)
    if sense in naming(sketch):
        is_backed = any(
            other.match >= _SURE and other.content == sense.content
            for other in naming(sketch)
        )
        floor = floor if is_backed else _MIN_HEAD_FIT
    return sense.match < floor


def _features(
    lookup: Lookup,
    best: Reading,
    share: float,
    unused: list[Sense],
    fitted: list[Sense],
) -> Iterator[Feature]:
    yield 'trust'
    share = min(max(share, 0.02), 0.98)
    yield 'trust share', math.log(share / (1 - share))
    yield 'trust unused', min(len(unused), 3)
    misfits = defaultdict[str, float](float)
    for sense in fitted:
        group = 'name' if sense.type in (NAME, VALUE) else 'amount'
        if sense.type in (KIND, STEP):
            group = (
                'verb'
                if lookup.words[sense.start].tag in ('verb', 'either')
                else 'noun'
            )
        misfits[group] += max(0.0, 0.8 - sense.match) ** 2
    yield from (
        (f'trust misfit of {group}', x) for group, x in misfits.items()
    )
    names = [name for name, _ in best.all_features()]
    for part in _SIGNS_OF_ERROR:
        yield (
            f'trust {part}',
            min(2, sum(name.startswith(part) for name in names)),
        )
