r"""The features of a whole parse, which no single move can see."""

from collections.abc import Iterator

from ..text import Word, signs_in, singular
from ._entries import (
    BOUND,
    COUNT,
    EXTREME,
    KIND,
    NAME,
    SKIP,
    STEP,
    VALUE,
    LexicalEntry,
)
from ._lookup import Lookup
from ._partial_parse import (
    DESCRIBED,
    FILLED,
    HIDDEN,
    OPEN,
    SAME,
    UNNAMED,
    PartialParse,
    head_entries,
)
from ._weights import PER_GRAPH, feature

_NOUNS = ('noun', 'either', 'unknown')
_BEFORE_HEAD = ('that', 'none', 'the', 'be', 'of', 'comma')


def parse_features(parse: PartialParse, lookup: Lookup) -> Iterator[str]:
    yield from (f'unused {entry.type}' for entry in parse.waiting)
    yield from _root_features(parse, lookup)
    yield from _head_features(parse, lookup.words)
    yield from _coverage_features(parse, lookup)
    yield from _owner_features(parse, lookup)
    nodes, schema = parse.nodes, lookup.schema
    if lookup.shares:
        turns = (
            n.step in (nodes[n.parent].step ^ 1, *schema.symmetric)
            for n in nodes[1:]
        )
        yield f'sharing turns back {any(turns)}'
    for at, node in enumerate(nodes):
        steps = [node.step ^ 1, *(nodes[c].step for c in parse.children(at))]
        homes = [
            schema.home[s]
            for s in steps
            if s >= 0 and not schema.is_attribute(s)
        ]
        for entry in node.of_type(KIND) if homes else ():
            yield f'kind is home {entry.content in homes}'
        named = [
            nodes[c].step
            for c in parse.children(at)
            if nodes[c].of_type(NAME, VALUE)
            and not nodes[c].link
            and schema.fan_out[nodes[c].step] == 1
        ]
        if len(set(named)) < len(named):
            yield 'contradiction'
        for step in {s for s in steps if s >= 0 and steps.count(s) > 1}:
            is_single = schema.fan_out[step] == 1
            yield (
                f'twice attribute {schema.is_attribute(step)} single '
                f'{is_single}'
            )
        if node.kinds & schema.entities and not node.of_type(KIND):
            yield f'unnamed kinds several {node.kinds.bit_count() > 1}'
            yield (
                f'unnamed kind {node.status} supported '
                f'{lookup.supports(node.kinds)}'
            )
        if at > 0:
            yield from _node_features(parse, at, lookup)
            yield from _extreme_features(parse, at, lookup)


def is_superlative(entry: LexicalEntry, words: list[Word]) -> bool:
    r"""Whether an entry is a singular superlative, such as "highest point"."""
    last = words[entry.end - 1].text
    return bool(signs_in(words[entry.start].text)) and singular(last) == last


def _root_features(parse: PartialParse, lookup: Lookup) -> Iterator[str]:
    root, *others = parse.nodes
    sentence, schema = lookup.sentence, lookup.schema
    types = [entry.type for entry in parse.operators]
    asks = COUNT if COUNT in types[:1] else sentence.asks_with
    asks = (
        asks
        if asks in (COUNT, 'how', 'where', 'when', 'who', 'which')
        else 'what'
    )
    asks = 'yes or no' if sentence.is_yes_no else asks
    yield f'root {root.status} yes or no {sentence.is_yes_no}'
    yield f'{asks} asks for value {not root.kinds & schema.entities}'
    if not root.kinds & schema.entities:
        content = (word for word in lookup.words if word.tag != 'grammar')
        first = next(content, lookup.words[0])
        yield f'value root after {first.connector}'
    if not others:
        yield f'lone root {root.status}'
    elif asks == 'where':
        step = others[0].step
        leads_up = schema.fan_out[step ^ 1] < schema.fan_out[step]
        yield f'where leads up {leads_up}'
        if not leads_up and all(
            lookup.words[e.start].tag == 'pronoun'
            for node in others
            for e, _ in node.words
        ):
            yield 'bare where leads down'


def used_items(parse: PartialParse, lookup: Lookup) -> set[int]:
    first, used = lookup.labels.first_kind, set()
    for node in parse.nodes:
        used.add(node.step // 2)
        if (kinds := node.kinds & lookup.schema.entities).bit_count() == 1:
            used.add(first + kinds.bit_length() - 1)
        used.update(first + entry.content for entry in node.of_type(KIND))
    return used


def _coverage_features(parse: PartialParse, lookup: Lookup) -> Iterator[str]:
    r"""A word that matches the graph may be left out, or read as something
    else, if the parse has what it means anyway."""
    first, used = lookup.labels.first_kind, used_items(parse, lookup)
    unsaid = {
        'value' if lookup.schema.is_attribute(node.step) else 'relation'
        for node in parse.nodes
        if node.step >= 0 and not node.words
    }
    for entry in parse.entries():
        items, word = lookup.items[entry.start], lookup.words[entry.start]
        # A verb that is left out usually stands for a step that is unsaid.
        if entry.type == SKIP and word.tag in ('verb', 'either', 'light'):
            is_verb = word.tag == 'verb' or word.text.endswith(('ed', 'ing'))
            step = min(unsaid, default='nothing')
            yield f'skipped {word.tag} {is_verb} with unsaid {step}'
        if items and entry.end - entry.start == 1:
            what = 'kind' if max(items) >= first else 'step'
            if used.isdisjoint(items):
                is_light = lookup.words[entry.start].tag == 'light'
                yield f'lost {what} in {entry.type} light {is_light}'
            elif entry.type == SKIP:
                yield f'skipped {what} is there'


def _owner_features(parse: PartialParse, lookup: Lookup) -> Iterator[str]:
    r"""In "the price of a book" and "the book price", the noun beside the
    attribute should be its owner."""
    nodes, words = parse.nodes, lookup.words
    nouns = [(e, at) for at, n in enumerate(nodes) for e in n.of_type(KIND)]
    for at, node in enumerate(nodes):
        if not node.words or not lookup.schema.is_attribute(node.step):
            continue
        owner = at if node.step % 2 else node.parent
        for entry, _ in node.words:
            later = [(e.start, i) for e, i in nouns if e.start >= entry.end]
            start, named = min(later, default=(-1, -1))
            if any(
                e.end == entry.start and words[entry.start].connector == 'none'
                for e, _ in nouns
            ):
                is_owner = any(
                    e.end == entry.start and i == owner for e, i in nouns
                )
                yield f'owner before {is_owner}'
            elif later and words[start].connector in ('of', 'to'):
                is_next = not lookup.sentence.num_content_words(
                    entry.end, start
                )
                yield f'owner after {named == owner} next {is_next}'
                if named != owner and not nodes[owner].of_type(KIND):
                    yield f'owner unnamed next {is_next}'


def _head_features(parse: PartialParse, words: list[Word]) -> Iterator[str]:
    r"""The first noun usually names the answers, or else the last of the nouns
    that follow it, as in "crime sites"."""
    named = {at for e in head_entries(parse) for at in range(e.start, e.end)}
    things = sorted(
        (entry.start, entry.type, len(parse.lineage(at)))
        for at, node in enumerate(parse.nodes)
        for entry in node.of_type(KIND, NAME, VALUE)
    )
    if things and parse.nodes[0].status in UNNAMED:
        start, type_, depth = things[0]
        is_object = words[start].connector not in _BEFORE_HEAD
        yield feature('root unnamed before', type_, min(depth, 3), is_object)
    first = last = next(
        (i for i, w in enumerate(words) if w.tag in _NOUNS), -1
    )
    if first < 0:
        return
    for word in words[first + 1 :]:
        is_plural = singular(words[last].text) != words[last].text
        if is_plural or word.tag not in _NOUNS or word.connector != 'none':
            break
        last += 1
    if words[first].connector in _BEFORE_HEAD:
        yield feature(
            'head names root',
            last in named,
            words[last].tag,
            'compound',
            last > first,
        )
    earlier = (e for e in parse.entries() if e.start < min(named, default=0))
    if any(entry.type in (KIND, STEP) for entry in earlier):
        yield 'root named late'


def _extreme_features(
    parse: PartialParse, at: int, lookup: Lookup
) -> Iterator[str]:
    r"""Yields features for what a superlative ranks. In "the largest town", it
    should rank the noun that follows it."""
    node = parse.nodes[at]
    for extreme in node.of_type(EXTREME):
        schema, owners = lookup.schema, parse.nodes[node.parent].kinds
        better = (
            e
            for e in lookup.entries[extreme.start]
            if e.type == EXTREME and e.match > extreme.match
        )
        if not node.words and any(
            schema.starts[2 * schema.label_index_of_mask(e.kinds)] & owners
            for e in better
        ):
            yield 'extreme has a better attribute'
        for i, other in enumerate(parse.nodes):
            if any(
                entry.start == extreme.end for entry in other.of_type(KIND)
            ):
                yield f'extreme is of next noun {i == node.parent}'


def _node_features(
    parse: PartialParse, at: int, lookup: Lookup
) -> Iterator[str]:
    node, schema = parse.nodes[at], lookup.schema
    is_leaf = not parse.children(at)
    is_value = not node.kinds & schema.entities
    is_open = is_leaf and node.status not in FILLED
    if is_open and not is_value:
        role = node.words[0][1] if node.words else 'unsaid'
        yield feature('dangling', node.status, role, node.link)
        for entry in [e for e, _ in node.words[:1] if e.type == STEP]:
            best = lookup.kind_matches(entry).max(initial=0)
            yield f'dangling could be kind {best >= entry.match}'
    elif not is_open and node.status in (HIDDEN, OPEN, DESCRIBED):
        yield f'left {node.status}'
    if not node.words and any(
        word.end == bound.start
        for bound in node.of_type(BOUND)
        for other in parse.nodes
        if schema.is_attribute(other.step) and other.step != node.step
        for word, _ in other.words
    ):
        yield 'bound after another attribute'
    if node.step == SAME:
        return
    name = schema.step_name(node.step)
    parent_name = schema.step_name(parse.nodes[node.parent].step)
    yield f'{PER_GRAPH}pair {parent_name} {name}'
    if is_leaf:
        yield f'{PER_GRAPH}leaf {name} {node.status}'
    if not node.words and not is_value:
        yield f'left unsaid mutual {node.step in schema.mutual}'
