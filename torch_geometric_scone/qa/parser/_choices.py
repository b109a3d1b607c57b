r"""What the search leaves open: which way a relation between things of one
kind points, and how far an extreme reaches."""

import itertools
from collections.abc import Iterator

from ._compiler import BOTH, Choices
from ._lookup import Lookup
from ._senses import EXTREME, TALLY, Sense
from ._sketch import FAR, NEITHER, Sketch, naming
from ._weights import OWN, Scored, feature

_MAX_TRIED, _MAX_KEPT = 81, 6
_VERY_WORD = 0.85
_OPPOSITE = {'to': 'from', 'from': 'to'}


def choices_of(
    sketch: Sketch, lookup: Lookup
) -> Iterator[tuple[Scored, Choices]]:
    schema, of = lookup.schema, lookup.weights.of
    fixed, open_ = Scored(), {}
    for at, own in enumerate(sketch.nodes):
        is_relation = own.step >= 0 and not schema.is_attribute(own.step)
        if not is_relation or own.twin or own.step in schema.symmetric:
            continue
        if own.step in schema.mutual:
            open_[at] = {
                flip: of(*_direction(sketch, at, flip, lookup))
                for flip in (0, 1, BOTH)
            }
        else:
            fixed = fixed.plus(of(*_subject(sketch, at, own.step, lookup)))
    options = []
    for flips in itertools.islice(
        itertools.product(*open_.values()), _MAX_TRIED
    ):
        scored, chosen = fixed, dict(zip(open_, flips, strict=True))
        for at, flip in chosen.items():
            scored = scored.plus(open_[at][flip])
        options.append((scored, chosen))
    options.sort(key=lambda option: -option[0].score)
    lifts = list(_lifts(sketch, lookup))
    for scored, chosen in options[:_MAX_KEPT]:
        yield scored, Choices(chosen)
        if lifts:
            yield scored.plus(of('lifted', *lifts)), Choices(chosen, True)


def _lifts(sketch: Sketch, lookup: Lookup) -> Iterator[str]:
    for own in sketch.nodes:
        if own.parent <= 0:
            continue
        owner = sketch.nodes[own.parent]
        if sketch.nodes[owner.parent].kinds & lookup.schema.entities:
            for sense in own.of_type(EXTREME, TALLY):
                yield f'lifted {owner.status} {sense.type}'
                yield f'lifted after {lookup.words[sense.start].connector}'
                yield f'lifted bare {len(sketch.children(own.parent)) == 1}'


def _direction(
    sketch: Sketch, at: int, flip: int, lookup: Lookup
) -> Iterator[str]:
    own, schema = sketch.nodes[at], lookup.schema
    name = schema.names[own.step // 2]
    if flip == BOTH:
        is_mutual = schema.sounds_mutual(own.step)
        yield from (f'both ways {is_mutual}', f'{OWN}both ways {name}')
        return
    step = own.step ^ flip
    yield f'one way {flip}'
    if mark := _mark(sketch, at, lookup):
        yield f'direction agrees {(mark == "to") == (step % 2 == 0)}'
    cues = list(_subject(sketch, at, step, lookup))
    cues += [
        lookup.agreement('role', s, step ^ (r == FAR))
        for s, r in own.words
        if r != NEITHER
    ]
    yield from cues
    is_label = any(_is_label(sense, lookup) for sense, _ in own.words)
    if is_label and any('agrees False' in cue for cue in cues):
        yield 'against its label'
    for sense, role in own.words:
        yield feature(
            f'{OWN}way', lookup.words[sense.start].lemma, role, name, flip
        )


def _is_label(sense: Sense, lookup: Lookup) -> bool:
    r"""Whether a word leaves no doubt about which end of its step it means."""
    word = lookup.words[sense.end - 1].text
    return sense.match >= _VERY_WORD or lookup.labels.is_converse(
        word, sense.content
    )


def _first_below(sketch: Sketch, at: int) -> Sense | None:
    nodes = (n for i, n in enumerate(sketch.nodes) if at in sketch.lineage(i))
    senses = (sense for own in nodes for sense in own.senses)
    return min(senses, key=lambda sense: sense.start, default=None)


def _mark(sketch: Sketch, at: int, lookup: Lookup) -> str:
    r"""Whether things go "from" the far end of a node's step, or "to" it."""
    first, words = _first_below(sketch, at), lookup.words
    if first and words[first.start].direction:
        return words[first.start].direction
    for verb, _ in sketch.nodes[at].words[:1]:  # "Where does it fly to?"
        after = lookup.sentence.before(verb.end + 1)
        if first and first.start < verb.start and after in _OPPOSITE:
            return _OPPOSITE[after]
    for noun in naming(sketch)[:1]:  # "To which cities does it fly?"
        return _OPPOSITE.get(words[noun.start].direction, '')
    return ''


def _subject(
    sketch: Sketch, at: int, step: int, lookup: Lookup
) -> Iterator[str]:
    r"""Whether a verb's subject is the end of a step that acts."""
    own = sketch.nodes[at]
    if not own.words or own.words[0][1] != NEITHER:
        return
    verb, first = own.words[0][0], _first_below(sketch, at)
    far_acts = first is not None and first.start < verb.start
    far_acts ^= lookup.sentence.before(verb.end + 1) == 'by'
    is_verb = lookup.words[verb.end - 1].tag != 'noun'
    # A manager is the one who manages, but a route is not the one who flies.
    is_guess = own.step in lookup.schema.mutual and not _is_label(verb, lookup)
    if is_guess and lookup.schema.is_many_to_many(step):
        yield f'subject is head {far_acts == (step % 2 == 1)}'
    else:
        yield lookup.agreement(f'subject {is_verb}', verb, step ^ far_acts)
