r"""Beam search over a question's words, from left to right."""

import math
from collections.abc import Callable, Iterator

from ._entries import NAME, NOT, OR, SKIP, TABLE_OPERATORS, VALUE, LexicalEntry
from ._lookup import Lookup
from ._moves import Moves
from ._partial_parse import (
    ROOT,
    SAME,
    Derivation,
    Move,
    Node,
    PartialParse,
    apply_move,
)
from ._weights import Features, Scored

# Parses that score this far below the best one are dropped.
_MARGIN = 10.0
# For pruning, this estimates the most that a move adds to its entry's score.
_MAX_GAIN = 5.0
_MAX_OPERATORS, _MAX_RIVALS = 8, 16
_WITHOUT_MOVE = (SKIP, NOT, OR, *TABLE_OPERATORS)

_Candidate = tuple[
    float, PartialParse, LexicalEntry | None, tuple[Scored, ...], Move | None
]


class _Beam:
    r"""Holds candidates that cover the same words, so that their scores are
    comparable. A candidate's parse is built only if it survives."""

    def __init__(self, size: int) -> None:
        self.size, self.floor = size, -math.inf
        self.candidates: list[_Candidate] = []

    def add(self, candidate: _Candidate) -> None:
        self.candidates.append(candidate)
        self.floor = max(self.floor, candidate[0] - _MARGIN)
        # Twice the size is kept, since some candidates turn out to be equal.
        if len(self.candidates) > 3 * self.size:
            self.candidates.sort(key=lambda c: -c[0])
            del self.candidates[2 * self.size :]
            self.floor = max(self.floor, self.candidates[-1][0])

    def survivors(self, lookup: Lookup) -> list[PartialParse]:
        kept: dict[tuple, PartialParse] = {}
        for candidate in sorted(self.candidates, key=lambda c: -c[0]):
            if len(kept) == self.size or candidate[0] < self.floor:
                break
            parse = _built(*candidate, lookup)
            kept.setdefault(parse.shape(), parse)
        return list(kept.values())


def search(
    lookup: Lookup, size: int, check_time: Callable[[], object]
) -> list[PartialParse]:
    moves = Moves(lookup)
    beams = [_Beam(size) for _ in lookup.words] + [_Beam(2 * size)]
    beams[0].add((0.0, _start(lookup), None, (), None))
    for at, entries in enumerate(lookup.entries):
        check_time()
        entries = sorted(entries, key=lambda entry: -entry.scored.score)
        for parse in beams[at].survivors(lookup):
            if parse.reserved and parse.reserved[0] == at:
                freed = parse._replace(reserved=None)
                beams[parse.reserved[1]].add(
                    (parse.score, freed, None, (), None)
                )
            else:
                _extend(parse, entries, moves, beams)
    return beams[-1].survivors(lookup)


def decisions(
    parse: PartialParse, lookup: Lookup
) -> Iterator[list[tuple[Features, bool]]]:
    r"""Replays a parse. For each of its entries and moves, this yields the
    features of all that could have been chosen, and whether each was."""
    moves, state = Moves(lookup), _start(lookup)
    for entry, parts, _ in parse.history():
        yield [
            (other.scored.features, _identity(other) == _identity(entry))
            for other in lookup.entries[entry.start]
        ]
        move, taken = None, [part.features for part in parts]
        if entry.type not in _WITHOUT_MOVE:
            options = sorted(
                moves.options(state, moves.places(state), entry, -math.inf),
                key=lambda option: -sum(part.score for part in option[0]),
            )
            found = [[part.features for part in each] for each, _ in options]
            if taken not in found:
                return
            move = options[found.index(taken)][1]
            rivals = [each for each in found[:_MAX_RIVALS] if each != taken]
            yield [(sum(each, ()), each == taken) for each in [taken, *rivals]]
        state = _built(0, state, entry, parts, move, lookup)


def _identity(entry: LexicalEntry) -> tuple:
    return entry.type, entry.end, entry.content, entry.kinds


def _start(lookup: Lookup) -> PartialParse:
    return PartialParse(0.0, (Node(-1, SAME, lookup.schema.anything, ROOT),))


def _extend(
    parse: PartialParse,
    entries: list[LexicalEntry],
    moves: Moves,
    beams: list[_Beam],
) -> None:
    places = None
    for entry in entries:
        base, beam = parse.score + entry.scored.score, beams[entry.end]
        if base + _MAX_GAIN < beam.floor:
            continue
        if parse.reserved and (entry.end > parse.reserved[0] or entry.rest):
            continue
        if entry.type in _WITHOUT_MOVE:
            if _admits(parse, entry):
                beam.add((base, parse, entry, (), None))
            continue
        places = places or moves.places(parse)
        for parts, move in moves.options(
            parse, places, entry, beam.floor - base
        ):
            if (
                total := base + sum([part.score for part in parts])
            ) > beam.floor:
                beam.add((total, parse, entry, parts, move))


def _admits(parse: PartialParse, entry: LexicalEntry) -> bool:
    if entry.type in TABLE_OPERATORS:
        return len(parse.operators) < _MAX_OPERATORS
    if entry.type == OR and parse.focus == 0 and not parse.nodes[0].entries:
        return False
    return not parse.waits_for(entry.type)


def _built(
    score: float,
    parse: PartialParse,
    entry: LexicalEntry | None,
    parts: tuple[Scored, ...],
    move: Move | None,
    lookup: Lookup,
) -> PartialParse:
    if entry is None:
        return parse
    _, nodes, focus, waiting, reserved, operators, derivation = parse
    if move is not None:
        schema = lookup.schema
        describes = (
            bool(move.path)
            and move.path[-1] != SAME
            and (
                entry.type == VALUE
                or (
                    entry.type == NAME
                    and schema.fan_out[move.path[-1] ^ 1] >= 2
                )
            )
        )
        nodes, focus = apply_move(parse, entry, move, schema, describes)
        waiting = ()
    elif entry.type in (NOT, OR):
        waiting = (*waiting, entry)
    elif entry.type != SKIP:
        operators = (*operators, entry)
    derivation = Derivation(entry, parts, derivation)
    return PartialParse(
        score,
        nodes,
        focus,
        waiting,
        entry.rest or reserved,
        operators,
        derivation,
    )
