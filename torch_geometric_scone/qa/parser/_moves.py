r"""The ways to add a sense to a sketch."""

from collections.abc import Iterator

from ..text import lexicon
from ._lookup import Lookup
from ._move_scores import MoveScores, Place
from ._routes import Route, Routes
from ._senses import (
    BOUND,
    EXTREME,
    KIND,
    NAME,
    NOT,
    OR,
    STEP,
    THAN,
    VALUE,
    Sense,
)
from ._sketch import (
    FAR,
    FILLED,
    HIDDEN,
    NEAR,
    NEITHER,
    OPEN,
    SAME,
    Move,
    Sketch,
)
from ._weights import Scored

_MAX_NODES = 12
# About the most that a path, and then its first turn and its role, can add.
_MAX_GAIN, _SLACK = 3.0, 1.5
_RANKS = 'last', 'second', 'earlier'

Option = tuple[tuple[Scored, ...], Move]


class Moves:
    def __init__(self, lookup: Lookup) -> None:
        self.schema, self.words = lookup.schema, lookup.words
        self.routes = Routes(lookup)
        self.scores = MoveScores(lookup, self.routes)
        self._routes: dict[tuple[int, int], list[Route]] = {}

    def places(self, sketch: Sketch) -> list[Place]:
        r"""A word most often goes on from the focus or an ancestor."""
        nodes, places = sketch.nodes, []
        line = sketch.lineage(sketch.focus)
        line = [at for at in line if at == 0 or nodes[at].status not in FILLED]
        for at, node in enumerate(nodes):
            if at in line:
                where = _RANKS[min(line.index(at), 2)]
            elif at == sketch.focus or node.status not in FILLED:
                where = 'focus' if at == sketch.focus else 'aside'
            else:
                continue
            where += ' root' * (at == 0 and len(nodes) > 1)
            role = node.words[-1][1] if node.words else ''
            places.append(
                Place(at, where, node.kinds, node.status, node.step, role)
            )
        return places

    def options(
        self, sketch: Sketch, places: list[Place], sense: Sense, floor: float
    ) -> Iterator[Option]:
        r"""May leave out those that score below the ``floor``."""
        if len(sketch.nodes) >= _MAX_NODES:
            return
        if sense.type == THAN:
            yield from _rivals(sketch)
            return
        waiting = next((op for op in (OR, NOT) if sketch.waits_for(op)), '')
        is_denied = any(
            s.type == NOT and s.content not in lexicon.EXCEPTIONS
            for s in sketch.waiting
        )
        for place in places:
            if waiting == OR and not sketch.children(place.at):
                continue
            if place.kinds & sense.kinds and waiting != OR:
                yield from self._merges(sense, place, waiting, is_denied)
            # Only a value that is asked for has a step leave it, to its owner.
            if place.kinds & self.schema.entities or len(sketch.nodes) == 1:
                yield from self._attachments(sense, place, waiting, floor)
        if sense.type != STEP:
            yield from self._repetitions(sketch, sense, waiting)
        elif waiting != OR:
            yield from self._explanations(sketch, sense)

    def _merges(
        self, sense: Sense, place: Place, waiting: str, is_denied: bool
    ) -> Iterator[Option]:
        r"""A sense describes a node that the sketch has."""
        is_taken = place.status == sense.type in (NAME, EXTREME)
        is_taken |= place.status in FILLED and VALUE in (
            place.status,
            sense.type,
        )
        if not is_taken and (
            not waiting or place.kinds & self.schema.entities
        ):
            parts = (
                self.scores.merge(sense, place, waiting),
                self.scores.lacking(sense, place.step),
            )
            if is_denied and place.status == OPEN:  # "speaks neither A nor B"
                yield parts, Move(place.at, role=NOT)
            else:
                yield parts, Move(place.at, (SAME,) * (waiting == NOT))

    def _attachments(
        self, sense: Sense, place: Place, waiting: str, floor: float
    ) -> Iterator[Option]:
        r"""A path leads to a new node. A word for a step ends the path."""
        scores, (at, where, kinds, status, arrival, role) = self.scores, place
        common = scores.attachment(
            sense.type, sense.start, where, status, waiting
        )
        if common.score + _MAX_GAIN <= floor:
            return
        if (
            arrival in self.schema.mutual
            and self.words[sense.start].connector != 'of'
        ):
            role = ''  # Unlike "boss of Ada", "flights to Rome" has no owner.
        for scored, path in self._ranked_routes(sense, kinds):
            if common.score + scored.score + _SLACK < floor:
                return
            is_said = sense.type == STEP and len(path) == 1
            parts = (
                common,
                scored,
                scores.bend(arrival, role, path[0], is_said),
            )
            if sense.type != STEP:
                yield parts, Move(at, path)
                continue
            near = status if is_said else HIDDEN
            for own in self._roles(sense, path[-1]):
                named = scores.role(sense, path[-1], own, near, 'new')
                yield (*parts, named), Move(at, path, own)

    def _ranked_routes(self, sense: Sense, kinds: int) -> list[Route]:
        if (key := (id(sense), kinds)) not in self._routes:
            find = self._to_step if sense.type == STEP else self._to_node
            self._routes[key] = sorted(
                find(sense, kinds), key=lambda r: -r[0].score
            )
        return self._routes[key]

    def _to_node(self, sense: Sense, kinds: int) -> Iterator[Route]:
        for scored, path in self.routes.between(kinds, sense.kinds):
            scored = scored.plus(
                self.scores.path(sense.type, sense.start, path)
            )
            yield scored.plus(self.scores.lacking(sense, path[-1])), path

    def _to_step(self, sense: Sense, kinds: int) -> Iterator[Route]:
        schema, routes = self.schema, self.routes
        is_attribute = schema.is_attribute(sense.content)
        reverse = [] if sense.content in schema.mutual else [sense.content ^ 1]
        for step in (sense.content, *reverse):
            before: list[Route] = (
                [(Scored(), ())] if schema.starts[step] & kinds else []
            )
            if not (is_attribute and step % 2):
                before += routes.between(kinds, schema.starts[step], 2)
            for scored, path in before:
                own = self.scores.of(
                    f'step attribute {is_attribute} by {len(path)}'
                )
                own = own.plus(routes.turn(path[-1], step)) if path else own
                yield scored.plus(routes.said(step)).plus(own), (*path, step)

    def _explanations(self, sketch: Sketch, sense: Sense) -> Iterator[Option]:
        r"""A word names a step that the sketch has."""
        for at, node in enumerate(sketch.nodes):
            if node.step & ~1 != sense.content or (
                node.link and sketch.waits_for(NOT)
            ):
                continue
            common = self.scores.explanation(sketch, at, sense)
            ends = sketch.nodes[node.parent].status, node.status
            for role in self._roles(sense, node.step):
                named = self.scores.role(sense, node.step, role, *ends)
                yield (common, named), Move(at, (), role)

    def _roles(self, sense: Sense, step: int) -> tuple[str, ...]:
        if self.schema.is_attribute(step):
            return (NEAR,) if step % 2 else (NEITHER,)
        is_verb = self.words[sense.end - 1].tag in ('verb', 'grammar')
        return (NEITHER,) if is_verb else (NEAR, FAR, NEITHER)

    def _repetitions(
        self, sketch: Sketch, sense: Sense, waiting: str
    ) -> Iterator[Option]:
        r"""A list goes on: "Peru or Chile", "borders Peru but not Chile"."""
        joint, focus = (
            waiting or self.words[sense.start].connector,
            sketch.nodes[sketch.focus],
        )
        if joint not in (OR, NOT, 'and', 'comma') or focus.status not in (
            *FILLED,
            KIND,
        ):
            return
        is_like = bool(focus.kinds & sense.kinds)
        is_listed = sense.type == KIND or (
            is_like and sense.type in (NAME, VALUE)
        )
        is_listed &= waiting == OR or all(w.text != 'both' for w in self.words)
        if (
            is_listed
            and focus.status == sense.type
            and not sketch.waits_for(NOT)
        ):
            scored = self.scores.of(f'union {sense.type} after {joint}')
            yield (scored,), Move(sketch.focus, role=OR)
        line = sketch.lineage(sketch.focus)[::-1]
        for depth, top in enumerate(line[:-1], 1):
            twins, start = tuple(line[depth:]), sketch.nodes[top]
            path = tuple(sketch.nodes[at].step for at in twins)
            if SAME in path or not start.kinds & self.schema.entities:
                continue
            scored = self.scores.of(
                f'repeat after {joint}', f'repeat from {start.status}'
            )
            if is_like:
                yield (scored,), Move(top, path, twins=twins)
            elif sense.type == NAME:
                yield from self._in_part(
                    sense, scored, Move(top, path, twins=twins)
                )

    def _in_part(
        self, sense: Sense, scored: Scored, whole: Move
    ) -> Iterator[Option]:
        r"""A name of another kind: "flights to Heathrow or to Spain"."""
        parts = scored, self.scores.of('repeat in part')
        for count in filter(None, (len(whole.path) - 1, len(whole.path))):
            move = whole._replace(
                path=whole.path[:count], twins=whole.twins[:count]
            )
            kinds = self.schema.starts[move.path[-1] ^ 1]
            if kinds & sense.kinds:
                yield parts, move
            for more, rest in self.routes.between(kinds, sense.kinds, 1):
                yield (*parts, more), move._replace(path=move.path + rest)


def _rivals(sketch: Sketch) -> Iterator[Option]:
    r"""After "than" comes what a value is compared with."""
    for at, node in enumerate(sketch.nodes[1:], 1):
        is_open = any(s.content[0][1] is None for s in node.of_type(BOUND))
        if is_open and not sketch.children(at):
            yield (), Move(at, (node.step ^ 1,))
