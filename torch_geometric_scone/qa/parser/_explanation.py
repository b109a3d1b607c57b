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
    OR,
    SKIP,
    STEP,
    TEXT,
    LexicalEntry,
)
from ._labels import CLEAR
from ._lookup import Lookup
from ._partial_parse import PartialParse


def is_misread(lookup: Lookup, found: Assessment) -> bool:
    r"""Whether the reading fails a part of the question, whatever its
    confidence. It may leave out a word that the general weights have learned
    to skip, such as "corresponding"."""
    parse = found.ranked[0][1].parse
    for entry in found.unused:
        if entry.type != SKIP or entry.content in ('number', 'name'):
            return True
        word = lookup.words[entry.start]
        is_idle = lookup.is_idle(entry) or _is_cue(entry, parse, lookup)
        # Beside a name alone, a noun must be what the question asks for.
        is_idle &= word.tag != 'noun' or any(
            other.type not in (NAME, SKIP) for other in parse.entries()
        )
        is_logic = lexicon.OPERATORS.get(word.text) in (NOT, OR)
        if not is_idle and (is_logic or lookup.is_foreign(entry)):
            return True
    guesses = (_is_guess(entry, parse, lookup) for entry in found.loose)
    return bool(found.cautions) or any(guesses)


def _is_cue(entry: LexicalEntry, parse: PartialParse, lookup: Lookup) -> bool:
    r"""Whether a word such as "letter" only announces a part of a text."""
    is_cue = lookup.words[entry.start].lemma in lexicon.TEXT_CUES
    return is_cue and any(node.of_type(TEXT) for node in parse.nodes)


def _is_guess(
    entry: LexicalEntry, parse: PartialParse, lookup: Lookup
) -> bool:
    if entry.type == EXTREME:
        return entry.match < CLEAR
    if entry.type == BOUND:
        return entry.match <= ANY_FIT
    if _is_cue(entry, parse, lookup):
        return False
    # An "email address" is no address, though the two words are alike.
    is_modifier = any(
        other.start == entry.end and other.content == entry.content
        for other in parse.entries()
        if other.type == entry.type
    )
    return lookup.is_foreign(entry) and (
        is_modifier
        or entry.match <= ANY_FIT
        or _names_event(entry, parse, lookup)
    )


def _names_event(
    entry: LexicalEntry, parse: PartialParse, lookup: Lookup
) -> bool:
    r"""Whether a verb says which event a date is of. What was "sold in 2022"
    cannot be told from dates of purchase, though the words are alike."""
    schema = lookup.schema
    return lookup.words[entry.start].tag == 'verb' and any(
        schema.is_attribute(node.step)
        and schema.is_time(schema.attribute_of(node.step))
        for node in parse.nodes
    )


def doubts(lookup: Lookup, found: Assessment) -> str:
    r"""Names the words that the best reading could not place."""
    entries = sorted([*found.unused, *found.loose], key=lambda e: e.start)
    cautions = ' '.join(found.cautions)
    entries = [e for e in entries if lookup.quoted(e) not in cautions]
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
    return (
        ', and '.join(dict.fromkeys(causes)) or 'no reading is likely enough'
    )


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
