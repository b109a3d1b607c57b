r"""Finds where a question says something that no reading can express."""

import itertools
from collections.abc import Iterator

from ..text import lexicon
from ._compiler import MAX_ANCHORS
from ._entries import (
    BOUND,
    COUNT,
    EXTREME,
    KIND,
    NAME,
    NOT,
    SKIP,
    SORT,
    STEP,
    TALLY,
    VALUE,
)
from ._lookup import Lookup
from ._meaning import ENTITIES, VALUES
from ._mentions import mentions_of
from ._operator_entries import quotations
from ._partial_parse import NEAR
from ._readings import Reading
from ._weights import PER_GRAPH

_LABEL_MATCH = 0.75
_WRONG_WAYS = {'against its label', 'both ways False'}
_TAUGHT_WAYS = f'{PER_GRAPH}way', f'{PER_GRAPH}both ways'


def cautions(reading: Reading, lookup: Lookup) -> Iterator[str]:
    nodes = reading.parse.nodes
    names = [name for name, _, _ in reading.features]
    ways = (name for name in names if name.startswith(_TAUGHT_WAYS))
    is_taught = any(lookup.scorer.weights.get(name, 0) > 0 for name in ways)
    if not (_WRONG_WAYS.isdisjoint(names) or is_taught):
        yield 'a relation was followed against its direction'
    amounts = [e for n in nodes for e in n.of_type(BOUND, EXTREME)]
    if any(lookup.sentence.before(e.start) == 'much' for e in amounts):
        yield 'a difference cannot be asked for'
    if any(
        len(e.content) > MAX_ANCHORS for n in nodes for e in n.of_type(NAME)
    ):
        yield f'more than {MAX_ANCHORS} entities have one name'
    root, *others = nodes
    if (
        not others
        and len(root.of_type(NAME)) == 1
        and reading.table.form == ENTITIES
    ):
        yield 'the reading only repeats a name'
    if lookup.sentence.is_yes_no:
        yield from _yes_or_no(reading, lookup)
    for span, text in quotations(lookup.sentence):
        if span is None:
            yield f'{text!r} has no word to look for'
    yield from _answer_type(reading, lookup)
    yield from _lost_conditions(reading, lookup)
    yield from _sorting(reading, lookup)
    yield from _quantifiers(reading, lookup)
    yield from _facts_as_things(reading, lookup)


def _answer_type(reading: Reading, lookup: Lookup) -> Iterator[str]:
    r"""Finds a number or a date as the answer to "where" or "who"."""
    parse, word, schema = (
        reading.parse,
        lookup.sentence.asks_with,
        lookup.schema,
    )
    step, is_value = (
        parse.value_step(0),
        not parse.nodes[0].kinds & schema.entities,
    )
    if word not in ('where', 'who') or reading.table.form != VALUES:
        return
    if is_value and not schema.columns[schema.attribute_of(step)].is_text:
        yield f'the answer to {word!r} would be a number or a date'


def _lost_conditions(reading: Reading, lookup: Lookup) -> Iterator[str]:
    r"""Finds "before" without a comparison, and a verb that is all that was
    said of the answers, as in "Which orders were returned?"."""
    entries, nodes = reading.parse.entries(), reading.parse.nodes
    compares = any(entry.type in (BOUND, TALLY, EXTREME) for entry in entries)
    for entry in (e for e in entries if e.type == SKIP):
        word = lookup.words[entry.start]
        is_lost = word.text in ('before', 'after', 'than') and not compares
        is_lost |= (
            len(nodes) == 1
            and word.text.endswith('ed')
            and not lookup.is_idle(entry)
        )
        if is_lost and entry.content != 'grammar':
            yield f'{lookup.quoted(entry)} could not be placed'


def _sorting(reading: Reading, lookup: Lookup) -> Iterator[str]:
    sorts = [
        e for entries in lookup.entries for e in entries if e.type == SORT
    ]
    before = lookup.sentence.before
    if reading.table.order is None:
        for entry in sorts:
            if (
                before(entry.start + 1).startswith('sort')
                and before(entry.end + 1) == 'by'
            ):
                yield f'{lookup.quoted(entry)} could not be placed'
        return
    starts = [e.start for e in reading.parse.operators if e.type == SORT]
    keys = [
        e
        for e, _ in mentions_of(reading.parse)
        if starts and e.start > starts[0]
    ]
    if any(
        before(second.start) in ('and', 'then')
        or before(second.start - 1) == 'then'
        for second in keys[1:2]
    ):
        yield 'rows can be sorted by one column only'


def _yes_or_no(reading: Reading, lookup: Lookup) -> Iterator[str]:
    entries = reading.parse.entries()
    if any(entry.type == NOT for entry in entries):
        yield 'a yes or no to a negated question is unclear'
    subject = next((e for e in entries if e.type in (KIND, NAME, STEP)), None)
    root = reading.parse.nodes[0]
    if (
        subject
        and subject in root.of_type(NAME)
        and lookup.sentence.before(subject.end + 1) == 'and'
        and reading.parse.nodes[-1].step not in lookup.schema.mutual
    ):
        yield 'a yes or no can be about one thing only'
    if (
        subject
        and subject.type == NAME
        and root.of_type(KIND)
        and not root.of_type(NAME)
    ):
        kind = root.of_type(KIND)[0]
        if kind.start - subject.end == 1 and lookup.sentence.before(
            kind.start
        ) in ('a', 'an'):
            name, noun = lookup.quoted(subject), lookup.quoted(kind)
            yield f'{name} is no {noun}, so a link to one was sought'


def _quantifiers(reading: Reading, lookup: Lookup) -> Iterator[str]:
    r"""Finds skipped words such as "all" and "about". A reading asks whether
    something holds for some entity, never for all."""
    entries, words = reading.parse.entries(), lookup.words
    verbs = {
        entry.end
        for entry in entries
        if entry.type == STEP
        and words[entry.end - 1].tag in ('verb', 'either')
    }
    for word, following in itertools.pairwise(words):
        if word.text == 'about' and following.tag == 'number':
            yield "no reading can express 'about'"
    for entry in (e for e in entries if e.type == SKIP):
        after = words[entry.end : entry.end + 1]
        is_count = any(w.tag == 'number' or w.text == 'one' for w in after)
        if words[entry.start].text in lexicon.INEXPRESSIBLE and not is_count:
            yield f'no reading can express {lookup.quoted(entry)}'
    for entry in (e for e in entries if e.content == 'grammar'):
        word, before = words[entry.start], lookup.sentence.before
        is_universal = word.text in lexicon.UNIVERSALS and (
            entry.start in verbs
            or (lookup.sentence.is_yes_no and before(entry.start) != 'at')
        )
        is_equal = word.text == before(entry.start - 1) == 'as'
        is_well = before(entry.start) == 'well'
        if is_universal or (is_equal and not is_well):
            yield f'no reading can express {word.text!r}'


def _facts_as_things(reading: Reading, lookup: Lookup) -> Iterator[str]:
    r"""Finds where facts are counted or measured. A route is a fact, so a
    reading can only count or measure the places at its ends."""
    parse, schema, form = reading.parse, lookup.schema, reading.table.form
    ends = {entry.end for entry in parse.entries() if entry.type == EXTREME}
    is_measured = (
        form == VALUES
        and lookup.sentence.asks_with == 'how'
        and all(entry.type != COUNT for entry in parse.operators)
    )
    for at, node in enumerate(parse.nodes):
        if (
            node.step not in schema.mutual
            or lookup.labels.forms[node.step // 2] != 'noun'
        ):
            continue
        if not schema.is_many_to_many(node.step):
            continue
        for entry, role in node.words:
            if (
                entry.match < _LABEL_MATCH
                or lookup.words[entry.start].tag == 'verb'
            ):
                continue
            is_counted = form == COUNT and node.parent == 0 and role == NEAR
            is_counted &= not parse.nodes[0].of_type(KIND) and not _is_one(
                reading, at, lookup
            )
            if is_counted or is_measured or entry.start in ends:
                yield f'{lookup.quoted(entry)} was taken for its ends'


def _is_one(reading: Reading, at: int, lookup: Lookup) -> bool:
    r"""Whether a node is a named entity, or nearly always the only one."""
    parse = reading.parse
    below = (parse.nodes[child] for child in parse.children(at))
    return bool(parse.nodes[at].of_type(NAME)) or any(
        node.of_type(NAME, VALUE) and lookup.schema.is_to_one(node.step ^ 1)
        for node in below
    )
