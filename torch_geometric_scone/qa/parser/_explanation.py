r"""Says why a question is declined, and what its reading takes for granted."""

from collections.abc import Iterator

from ..text import entity_text, lexicon, singular
from ._amount_entries import ANY_FIT
from ._confidence import Assessment
from ._entries import (
    BOUND,
    EXTREME,
    KIND,
    NAME,
    NOT,
    SKIP,
    STEP,
    TEXT,
    LexicalEntry,
)
from ._labels import CLEAR
from ._lookup import Lookup
from ._weights import PAIR


def is_misread(lookup: Lookup, found: Assessment) -> bool:
    r"""Whether the reading fails a part of the question, whatever its
    confidence. It may leave out a word that the general weights have learned
    to skip, such as "corresponding"."""
    for entry in found.unused:
        if entry.type != SKIP or entry.content in ('number', 'name'):
            return True
        word = lookup.words[entry.start]
        is_idle = (
            lookup.scorer.weights.get(f'{PAIR}{word.lemma} skipped', 0) > 0
        )
        is_idle |= word.lemma in lexicon.TEXT_CUES and any(
            node.of_type(TEXT) for node in found.ranked[0][1].parse.nodes
        )
        is_negation = lexicon.OPERATORS.get(word.text) == NOT
        if not is_idle and (is_negation or lookup.is_foreign(entry)):
            return True
    return bool(found.cautions) or any(
        entry.match < CLEAR
        if entry.type == EXTREME
        else entry.match <= ANY_FIT
        and (entry.type == BOUND or lookup.is_foreign(entry))
        for entry in found.loose
    )


def doubts(lookup: Lookup, found: Assessment) -> str:
    r"""Names the words that the best reading could not place."""
    entries = sorted([*found.unused, *found.loose], key=lambda e: e.start)
    foreign = [entry for entry in entries if lookup.is_foreign(entry)]
    causes = []
    if foreign:
        words = ' or '.join(map(lookup.quoted, foreign))
        causes.append(f'the graph has nothing like {words}')
    for entry in (entry for entry in entries if entry not in foreign):
        if entry in found.unused:
            causes.append(f'{lookup.quoted(entry)} could not be placed')
        else:
            causes.append(
                f'{lookup.quoted(entry)} may not mean '
                f'{_target(entry, lookup)!r}'
            )
    causes += found.cautions
    return ', and '.join(causes) or 'no reading is likely enough'


def unit_hints(lookup: Lookup, entries: list[LexicalEntry]) -> Iterator[str]:
    for entry in (e for e in entries if e.type == BOUND):
        start, end = entry.rest or (entry.start, entry.end)
        has_unit = any(
            singular(w.text).lstrip('0123456789') in lexicon.UNITS
            for w in lookup.words[start:end]
        )
        label = _target(entry, lookup)
        if has_unit and lexicon.UNITS.keys().isdisjoint(
            map(singular, label.split())
        ):
            yield (
                f'The graph names no unit for {label!r}, so the number was '
                f'compared as it stands'
            )


def _target(entry: LexicalEntry, lookup: Lookup) -> str:
    schema = lookup.schema
    if entry.type == KIND:
        return lookup.labels.nouns[entry.content][0][0]
    if entry.type == NAME:
        return entity_text(schema.graph, entry.content[0])
    if entry.type == STEP:
        return schema.labels[entry.content // 2]
    return schema.labels[schema.label_index_of_mask(entry.kinds)]
