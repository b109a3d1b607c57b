r"""Scores the decisions that the search leaves open: the direction of a
relation between entities of one kind, and the scope of a superlative or of
two conditions."""

import itertools
from collections.abc import Iterator

from ._compiler import BOTH, Choices
from ._entries import EXTREME, NOT, TALLY, LexicalEntry
from ._lookup import Lookup
from ._partial_parse import FAR, NEITHER, PartialParse, head_entries
from ._weights import PER_GRAPH, Scored, feature

_MAX_TRIED, _MAX_KEPT = 81, 6
ONE_WAY = 'mutual word one way'
_LABEL_MATCH = 0.85
_OPPOSITE = {'to': 'from', 'from': 'to'}


def choices_of(
    parse: PartialParse, lookup: Lookup
) -> Iterator[tuple[Scored, Choices]]:
    schema, of = lookup.schema, lookup.scorer.of
    fixed, open_ = Scored(), {}
    for at, node in enumerate(parse.nodes):
        is_relation = node.step >= 0 and not schema.is_attribute(node.step)
        if not is_relation or node.twin or node.step in schema.symmetric:
            continue
        if node.step in schema.mutual:
            open_[at] = {
                flip: of(*_direction(parse, at, flip, lookup))
                for flip in (0, 1, BOTH)
            }
        else:
            cues = list(_subject(parse, at, node.step, lookup))
            # If a tool can use and be used, only the grammar says which.
            if schema.starts[node.step] & schema.starts[node.step ^ 1]:
                cues += [f'{cue} two roles' for cue in cues]
            fixed = fixed.plus(of(*cues))
    options = []
    for flips in itertools.islice(
        itertools.product(*open_.values()), _MAX_TRIED
    ):
        scored, chosen = fixed, dict(zip(open_, flips, strict=True))
        for at, flip in chosen.items():
            scored = scored.plus(open_[at][flip])
        options.append((scored, chosen))
    options.sort(key=lambda option: -option[0].score)
    lifts, apart = list(_lifts(parse, lookup)), list(_apart(parse, lookup))
    for scored, chosen in options[:_MAX_KEPT]:
        yield scored, Choices(chosen)
        if lifts:
            yield scored.plus(of('lifted', *lifts)), Choices(chosen, True)
        for more, pair in apart:
            yield scored.plus(more), Choices(chosen, False, pair)


def _apart(
    parse: PartialParse, lookup: Lookup
) -> Iterator[tuple[Scored, tuple[int, ...]]]:
    r"""Finds two conditions on one step of a node that is not the answer, and
    a negation that may hold for all owners of the answer."""
    is_both = any(word.text == 'both' for word in lookup.words)
    nodes, schema = parse.nodes, lookup.schema
    negated = [at for at in parse.children(1) if nodes[at].link == NOT]
    if negated and nodes[1].step % 2 and schema.is_attribute(nodes[1].step):
        attribute = schema.attribute_of(nodes[1].step)
        if not schema.attributes.is_key(attribute, nodes[1].kinds):
            features = 'excluded', f'excluded from {nodes[1].status}'
            yield lookup.scorer.of(*features, at=0), (negated[0],)
    for at in range(1, len(parse.nodes)):
        children = [parse.nodes[c] for c in parse.children(at)]
        if any(child.link for child in children):
            continue
        for pair in itertools.combinations(parse.children(at), 2):
            first, second = (parse.nodes[i] for i in pair)
            if first.step == second.step and (
                entry := _first_below(parse, pair[1])
            ):
                features = 'apart', f'apart {entry.type} both {is_both}'
                yield lookup.scorer.of(*features, at=entry.start), pair


def _lifts(parse: PartialParse, lookup: Lookup) -> Iterator[str]:
    tallies = [entry for entry in parse.operators if entry.type == TALLY]
    for node in parse.nodes:
        if node.parent <= 0:
            continue
        owner = parse.nodes[node.parent]
        named = {e.start for e in (*node.entries, *(e for e, _ in node.words))}
        counts = [e for e in tallies if named & {e.end, e.end + 1}]
        if parse.nodes[owner.parent].kinds & lookup.schema.entities:
            for entry in node.of_type(EXTREME) + counts:
                yield f'lifted {owner.status} {entry.type}'
                yield f'lifted after {lookup.words[entry.start].connector}'
                yield f'lifted bare {len(parse.children(node.parent)) == 1}'


def _direction(
    parse: PartialParse, at: int, flip: int, lookup: Lookup
) -> Iterator[str]:
    node, schema = parse.nodes[at], lookup.schema
    name = schema.names[node.step // 2]
    if flip == BOTH:
        is_mutual = schema.sounds_mutual(node.step)
        yield from (f'both ways {is_mutual}', f'{PER_GRAPH}both ways {name}')
        return
    step = node.step ^ flip
    yield f'one way {flip}'
    if schema.sounds_mutual(node.step):
        yield ONE_WAY
    # In "reports to" for "manages", the "to" is no direction.
    is_converse = any(
        lookup.labels.is_converse(lookup.words[e.end - 1].text, e.content)
        for e, _ in node.words
    )
    if not is_converse and (mark := _mark(parse, at, lookup)):
        yield f'direction agrees {(mark == "to") == (step % 2 == 0)}'
    cues = list(_subject(parse, at, step, lookup))
    cues += [
        lookup.agreement('role', e, step ^ (r == FAR))
        for e, r in node.words
        if r != NEITHER
    ]
    yield from cues
    is_label = any(_is_label(entry, lookup) for entry, _ in node.words)
    if is_label and any('agrees False' in cue for cue in cues):
        yield 'against its label'
    for entry, role in node.words:
        yield feature(
            f'{PER_GRAPH}way',
            lookup.words[entry.start].lemma,
            role,
            name,
            flip,
        )


def _is_label(entry: LexicalEntry, lookup: Lookup) -> bool:
    r"""Whether a word leaves no doubt about which end of its step it means."""
    word = lookup.words[entry.end - 1].text
    return entry.match >= _LABEL_MATCH or lookup.labels.is_converse(
        word, entry.content
    )


def _first_below(parse: PartialParse, at: int) -> LexicalEntry | None:
    nodes = (n for i, n in enumerate(parse.nodes) if at in parse.lineage(i))
    entries = (entry for node in nodes for entry in node.entries)
    return min(entries, key=lambda entry: entry.start, default=None)


def _mark(parse: PartialParse, at: int, lookup: Lookup) -> str:
    r"""Whether things go "from" the far end of a node's step, or "to" it."""
    first, words = _first_below(parse, at), lookup.words
    if first and words[first.start].direction:
        return words[first.start].direction
    for verb, _ in parse.nodes[at].words[:1]:  # "Where does it fly to?"
        after = lookup.sentence.before(verb.end + 1)
        if first and first.start < verb.start and after in _OPPOSITE:
            return _OPPOSITE[after]
    for noun in head_entries(parse)[:1]:  # "To which cities does it fly?"
        return _OPPOSITE.get(words[noun.start].direction, '')
    return ''


def _subject(
    parse: PartialParse, at: int, step: int, lookup: Lookup
) -> Iterator[str]:
    r"""Whether a verb's subject is the end of a step that acts."""
    node = parse.nodes[at]
    if not node.words or node.words[0][1] != NEITHER:
        return
    verb, first = node.words[0][0], _first_below(parse, at)
    far_acts = first is not None and first.start < verb.start
    far_acts ^= lookup.sentence.before(verb.end + 1) == 'by'
    is_verb = lookup.words[verb.end - 1].tag != 'noun'
    # A label such as "manager" names the one who acts, but "route" does not
    # name the one who flies.
    is_guess = node.step in lookup.schema.mutual and not _is_label(
        verb, lookup
    )
    if is_guess and lookup.schema.is_many_to_many(step):
        yield f'subject is head {far_acts == (step % 2 == 1)}'
    else:
        yield lookup.agreement(f'subject {is_verb}', verb, step ^ far_acts)
