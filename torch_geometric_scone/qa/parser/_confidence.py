r"""Estimates the probability that the best reading is right, by logistic
regression on its features and on how the other readings compare."""

import math
from collections import Counter
from collections.abc import Collection, Iterator
from typing import NamedTuple

import numpy as np

from ._cautions import cautions
from ._entries import (
    BOUND,
    EXTREME,
    KIND,
    NAME,
    SKIP,
    STEP,
    VALUE,
    LexicalEntry,
)
from ._lookup import Lookup
from ._parse_features import used_items
from ._partial_parse import head_entries
from ._readings import EMPTY_GUESS, NO_ANSWER, Reading
from ._weights import PER_GRAPH, Feature, Features

# This prefix marks the features of the confidence.
TRUST = 'trust '
_IDLE = ('grammar', 'light', 'pronoun')
# Skipping such a word counts even if training examples also skipped it.
_NEVER_IDLE = ('operator', 'number', 'name')
# A match below this value is called loose.
_MIN_FIT = 0.62
_FITTED = (KIND, STEP, NAME, VALUE, BOUND, EXTREME)


class Assessment(NamedTuple):
    r"""``ranked`` has the best reading of each outcome, with the probability
    that the parser gives that outcome. ``unused`` are the entries whose words
    were left out, and ``loose`` are those that match their words badly."""

    confidence: float
    ranked: list[tuple[float, Reading]]
    unused: list[LexicalEntry]
    loose: list[LexicalEntry]
    cautions: list[str]
    features: Features


def usage_key(entry: LexicalEntry, lookup: Lookup) -> str:
    r"""Returns the key under which training remembers how words were read."""
    words = lookup.sentence.lemmas(entry.start, entry.end)
    labels = lookup.labels
    if entry.type in (STEP, KIND):
        at = (
            entry.content // 2
            if entry.type == STEP
            else labels.first_kind + entry.content
        )
        return f'{words}\t{labels.keys[at]}'
    return f'{words}\t{entry.type}'


def assess(
    lookup: Lookup, readings: list[Reading], familiar: Collection[str]
) -> Assessment:
    r"""Entries whose key is ``familiar`` from training raise no doubt."""
    best, ranked = readings[0], _by_outcome(readings)
    entries = [
        e
        for e in best.parse.entries()
        if usage_key(e, lookup) not in familiar
        or (e.type == SKIP and e.content in _NEVER_IDLE)
    ]
    used = used_items(best.parse, lookup)
    unused = [
        e
        for e in entries
        if e.type == SKIP
        and e.content not in _IDLE
        and used.isdisjoint(lookup.items[e.start])
    ]
    unused += best.parse.waiting
    fitted = [
        e
        for e in entries
        if e.type in (BOUND, EXTREME)
        or (e.type in _FITTED and lookup.words[e.start].tag not in _IDLE)
    ]
    features = [
        *_rival_features(readings, ranked, lookup),
        *_word_features(lookup, best, unused, fitted),
        *_own_features(best, entries),
    ]
    named = (
        (TRUST + f, 1.0) if isinstance(f, str) else (TRUST + f[0], f[1])
        for f in features
    )
    scored = lookup.scorer.of(*named)
    return Assessment(
        1 / (1 + math.exp(min(50, -scored.score))),
        ranked,
        unused,
        [entry for entry in fitted if entry.match < _MIN_FIT],
        list(dict.fromkeys(cautions(best, lookup))),
        scored.features,
    )


def _by_outcome(readings: list[Reading]) -> list[tuple[float, Reading]]:
    r"""A reading adds its probability to the first that shows all it asks."""
    odds = np.exp([reading.score - readings[0].score for reading in readings])
    firsts: list[tuple[set, Reading]] = []
    shares = np.zeros(len(readings))
    for reading, share in zip(readings, odds / odds.sum(), strict=True):
        contents = reading.contents()
        asked = {contents[at] for at in reading.asked}
        showing = (i for i, (shown, _) in enumerate(firsts) if asked <= shown)
        if (at := next(showing, len(firsts))) == len(firsts):
            firsts.append((set(contents), reading))
        shares[at] += share
    return [(float(shares[at]), first) for at, (_, first) in enumerate(firsts)]


def _rival_features(
    readings: list[Reading],
    ranked: list[tuple[float, Reading]],
    lookup: Lookup,
) -> Iterator[Feature]:
    best, share = readings[0], min(max(ranked[0][0], 0.02), 0.999)
    yield from ('bias', ('share', share), f'form {best.table.form}')
    yield 'odds', math.log(share / (1 - share)) / 2
    count = lookup.sentence.num_content_words(0, len(lookup.words))
    yield 'words', math.log(1 + count)
    yield 'nodes', len(best.parse.nodes) / 4
    yield 'context', lookup.scorer.context(best.all_features()) / 10
    yield 'score', best.score / 10
    weights = lookup.scorer.weights
    cost = weights.get(NO_ANSWER, 0.0) + weights.get(EMPTY_GUESS, 0.0)
    if not best.is_empty and any(
        r.is_empty and r.score - cost > best.score for r in readings
    ):
        yield 'a closer reading is empty'


def _word_features(
    lookup: Lookup,
    best: Reading,
    unused: list[LexicalEntry],
    fitted: list[LexicalEntry],
) -> Iterator[Feature]:
    yield f'unused {min(len(unused), 3)}'
    heads = head_entries(best.parse)
    for entry in unused:
        match = lookup.matches_of(entry).max(initial=0)
        yield f'unused {entry.content} match {round(2 * match)}'
    for entry in filter(lookup.is_foreign, unused + fitted):
        word, is_idle = lookup.words[entry.start], lookup.is_idle(entry)
        yield f'foreign {entry.type} {word.tag} idle {is_idle}'
        yield f'foreign idle {is_idle}'
    for entry in fitted:
        tag = lookup.words[entry.start].tag
        misfit = max(0.0, 0.85 - entry.match)
        yield f'misfit {entry.type}', 2 * misfit
        yield f'misfit {entry.type} {tag}', 2 * misfit
        if entry in heads:
            yield 'misfit head', 2 * misfit
    yield 'worst misfit', 2 * max((1 - e.match for e in fitted), default=0)


def _own_features(
    best: Reading, entries: list[LexicalEntry]
) -> Iterator[Feature]:
    r"""Yields the reading's features, except those of familiar entries."""
    parts = [best.features]
    for derivation in best.parse.history():
        if derivation.entry in entries:
            scored = derivation.entry.scored, *derivation.parts
            parts += [part.features for part in scored]
    totals: dict[str, float] = Counter()  # type: ignore[assignment]
    for name, x, _ in (feature for part in parts for feature in part):
        if not name.startswith(PER_GRAPH):
            totals[name] += x
    yield from ((f'of {name}', min(x, 3) / 3) for name, x in totals.items())
