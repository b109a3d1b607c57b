r"""Beam search over a question's words, from left to right."""

import math
from collections.abc import Callable

from ._lookup import Lookup
from ._moves import Moves
from ._senses import COUNT, MEAN, NAME, NOT, OR, SKIP, SUM, TALLY, VALUE, Sense
from ._sketch import ROOT, SAME, Move, Node, Sketch, Trail, moved
from ._weights import Scored

# Sketches that fall so far behind the best one are dropped.
_MARGIN = 10.0
# About the most that a move adds to its sense's score.
_MAX_GAIN = 5.0

_Candidate = tuple[
    float, Sketch, Sense | None, tuple[Scored, ...], Move | None
]


class _Beam:
    r"""Candidates that have read the same words, so that their scores can be
    compared. Only those that survive are built."""

    def __init__(self, size: int) -> None:
        self.size, self.floor = size, -math.inf
        self.candidates: list[_Candidate] = []

    def add(self, candidate: _Candidate) -> None:
        self.candidates.append(candidate)
        self.floor = max(self.floor, candidate[0] - _MARGIN)
        # Twice the size leaves room for those that turn out alike.
        if len(self.candidates) > 3 * self.size:
            self.candidates.sort(key=lambda own: -own[0])
            del self.candidates[2 * self.size :]
            self.floor = max(self.floor, self.candidates[-1][0])

    def survivors(self, lookup: Lookup) -> list[Sketch]:
        kept: dict[tuple, Sketch] = {}
        for candidate in sorted(self.candidates, key=lambda own: -own[0]):
            if len(kept) == self.size or candidate[0] < self.floor:
                break
            sketch = _built(*candidate, lookup)
            kept.setdefault(sketch.shape(), sketch)
        return list(kept.values())


def search(
    lookup: Lookup, size: int, check_time: Callable[[], object]
) -> list[Sketch]:
    moves = Moves(lookup)
    beams = [_Beam(size) for _ in lookup.words] + [_Beam(2 * size)]
    start = Sketch(0.0, (Node(-1, SAME, lookup.schema.anything, ROOT),))
    beams[0].add((0.0, start, None, (), None))
    for at, senses in enumerate(lookup.senses):
        check_time()
        senses = sorted(senses, key=lambda sense: -sense.scored.score)
        for sketch in beams[at].survivors(lookup):
            if sketch.reserved and sketch.reserved[0] == at:
                freed = sketch._replace(reserved=None)
                beams[sketch.reserved[1]].add(
                    (sketch.score, freed, None, (), None)
                )
            else:
                _extend(sketch, senses, moves, beams)
    return beams[-1].survivors(lookup)


def _extend(
    sketch: Sketch, senses: list[Sense], moves: Moves, beams: list[_Beam]
) -> None:
    places = None
    for sense in senses:
        base, beam = sketch.score + sense.scored.score, beams[sense.end]
        if base + _MAX_GAIN < beam.floor:
            continue
        if sketch.reserved and (sense.end > sketch.reserved[0] or sense.rest):
            continue
        if sense.type in (SKIP, NOT, OR, TALLY, COUNT, SUM, MEAN):
            if _admits(sketch, sense):
                beam.add((base, sketch, sense, (), None))
            continue
        places = places or moves.places(sketch)
        for parts, move in moves.options(
            sketch, places, sense, beam.floor - base
        ):
            if (
                total := base + sum([part.score for part in parts])
            ) > beam.floor:
                beam.add((total, sketch, sense, parts, move))


def _admits(sketch: Sketch, sense: Sense) -> bool:
    if sense.type in (COUNT, SUM, MEAN):
        return not sketch.form or sketch.form == COUNT != sense.type
    if sense.type == OR and sketch.focus == 0 and not sketch.nodes[0].senses:
        return False
    return not sketch.waits_for(sense.type)


def _built(
    score: float,
    sketch: Sketch,
    sense: Sense | None,
    parts: tuple[Scored, ...],
    move: Move | None,
    lookup: Lookup,
) -> Sketch:
    if sense is None:
        return sketch
    _, nodes, focus, waiting, reserved, form, trail = sketch
    if move is not None:
        schema = lookup.schema
        describes = (
            bool(move.path)
            and move.path[-1] != SAME
            and (
                sense.type == VALUE
                or (sense.type == NAME and schema.fan[move.path[-1] ^ 1] >= 2)
            )
        )
        nodes, focus, waiting = moved(
            sketch, sense, move, schema.starts, describes
        )
    elif sense.type in (NOT, OR, TALLY):
        waiting = (*waiting, sense)
    elif sense.type != SKIP:
        form = sense.type
    trail = Trail(sense, parts, trail)
    return Sketch(
        score, nodes, focus, waiting, sense.rest or reserved, form, trail
    )
