r"""Lists the moves that add a lexical entry to a partial parse."""

from collections.abc import Iterator

from ..text import lexicon
from ._entries import (
    BOUND,
    EXTREME,
    KIND,
    NAME,
    NOT,
    OR,
    STEP,
    TEXT,
    THAN,
    VALUE,
    LexicalEntry,
)
from ._lookup import Lookup
from ._move_scores import MoveScores, Place
from ._partial_parse import (
    FAR,
    FILLED,
    HIDDEN,
    NEAR,
    NEITHER,
    OPEN,
    ROLE,
    ROOT,
    SAME,
    Move,
    Node,
    PartialParse,
)
from ._routes import Route, Routes
from ._weights import Scored

_MAX_NODES, _LISTED_KIND = 12, 0.75
# For pruning, these estimate the most that a whole path adds to a score, and
# the most that its first turn and its role add.
_MAX_GAIN, _SLACK = 3.0, 1.5
_RANKS = 'last', 'second', 'earlier'

Option = tuple[tuple[Scored, ...], Move]


class Moves:
    def __init__(self, lookup: Lookup) -> None:
        self.schema, self.words = lookup.schema, lookup.words
        self.sentence, self.routes = lookup.sentence, Routes(lookup)
        self.scores = MoveScores(lookup, self.routes)
        self._routes: dict[tuple[int, int], list[Route]] = {}

    def places(self, parse: PartialParse) -> list[Place]:
        r"""Returns the nodes that the next entry may attach to. Most entries
        attach to the focus or to one of its ancestors."""
        nodes, places = parse.nodes, []
        line = parse.lineage(parse.focus)
        line = [at for at in line if at == 0 or nodes[at].status not in FILLED]
        for at, node in enumerate(nodes):
            if at in line:
                where = _RANKS[min(line.index(at), 2)]
            elif at == parse.focus or node.status not in FILLED:
                where = 'focus' if at == parse.focus else 'aside'
            else:
                continue
            if at == 0 and len(nodes) > 1:
                where += ' root'
            role = node.words[-1][1] if node.words else ''
            places.append(
                Place(at, where, node.kinds, node.status, node.step, role)
            )
        return places

    def options(
        self,
        parse: PartialParse,
        places: list[Place],
        entry: LexicalEntry,
        floor: float,
    ) -> Iterator[Option]:
        r"""Yields moves with their scores. Moves that would score below the
        ``floor`` may be left out."""
        if len(parse.nodes) >= _MAX_NODES:
            return
        if entry.type == THAN:
            yield from _comparands(parse)
            return
        waiting = next((op for op in (OR, NOT) if parse.waits_for(op)), '')
        is_denied = any(
            e.type == NOT and e.content not in lexicon.EXCEPTIONS
            for e in parse.waiting
        )
        for place in places:
            if waiting == OR and not parse.children(place.at):
                continue
            if place.kinds & entry.kinds and waiting != OR:
                yield from self._merges(entry, place, waiting, is_denied)
            # A step may leave a value only if the value is the answer. That
            # step leads to the value's owner.
            if place.kinds & self.schema.entities or len(parse.nodes) == 1:
                yield from self._attachments(entry, place, waiting, floor)
        if entry.type != STEP:
            yield from self._repetitions(parse, entry, waiting)
        elif waiting != OR:
            yield from self._explanations(parse, entry)

    def _merges(
        self, entry: LexicalEntry, place: Place, waiting: str, is_denied: bool
    ) -> Iterator[Option]:
        r"""Yields the move in which the entry describes an existing node."""
        is_taken = place.status == entry.type in (NAME, EXTREME)
        is_taken |= place.status in FILLED and not {VALUE, TEXT}.isdisjoint(
            (place.status, entry.type)
        )
        if not is_taken and (
            not waiting or place.kinds & self.schema.entities
        ):
            parts = (
                self.scores.merge(entry, place, waiting),
                self.scores.lacking(entry, place.step),
            )
            # This is the case of "speaks neither A nor B".
            if is_denied and place.status in (OPEN, ROLE) and place.at > 0:
                yield parts, Move(place.at, role=NOT)
            else:
                yield parts, Move(place.at, (SAME,) if waiting == NOT else ())

    def _attachments(
        self, entry: LexicalEntry, place: Place, waiting: str, floor: float
    ) -> Iterator[Option]:
        r"""Yields the moves in which a path leads to a new node. If the entry
        names a step, that step ends the path."""
        scores, (at, where, kinds, status, arrival, role) = self.scores, place
        common = scores.attachment(
            entry.type, entry.start, where, status, waiting
        )
        if common.score + _MAX_GAIN <= floor:
            return
        if (
            arrival in self.schema.mutual
            and self.words[entry.start].connector != 'of'
        ):
            role = ''  # Unlike "boss of Ada", "flights to Rome" has no owner.
        for scored, path in self._ranked_routes(entry, kinds):
            if common.score + scored.score + _SLACK < floor:
                return
            if not waiting and self.schema.undoes(arrival, path[0]):
                continue
            is_said = entry.type == STEP and len(path) == 1
            parts = (
                common,
                scored,
                scores.bend(arrival, role, path[0], is_said),
            )
            if entry.type != STEP:
                yield parts, Move(at, path)
                continue
            near = status if is_said else HIDDEN
            roles = self._roles(entry, path[-1])
            if is_said and self._names_place(entry, place):
                roles = (NEAR,) if NEAR in roles else roles
            for new_role in roles:
                named = scores.role(entry, path[-1], new_role, near, 'new')
                yield (*parts, named), Move(at, path, new_role)

    def _names_place(self, entry: LexicalEntry, place: Place) -> bool:
        r"""In "the boss of the wife of Ada", each noun names the node that the
        words before it have left open."""
        is_open = place.status == ROOT or (
            (place.status, place.role) == (OPEN, NEAR)
            and self.words[entry.start].connector == 'of'
        )
        return is_open and self.sentence.before(entry.end + 1) == 'of'

    def _ranked_routes(self, entry: LexicalEntry, kinds: int) -> list[Route]:
        if (key := (id(entry), kinds)) not in self._routes:
            find = self._to_step if entry.type == STEP else self._to_node
            self._routes[key] = sorted(
                find(entry, kinds), key=lambda r: -r[0].score
            )
        return self._routes[key]

    def _to_node(self, entry: LexicalEntry, kinds: int) -> Iterator[Route]:
        for scored, path in self.routes.between(kinds, entry.kinds):
            scored = scored.plus(
                self.scores.path(entry.type, entry.start, path)
            )
            yield scored.plus(self.scores.lacking(entry, path[-1])), path

    def _to_step(self, entry: LexicalEntry, kinds: int) -> Iterator[Route]:
        schema, routes = self.schema, self.routes
        is_attribute = schema.is_attribute(entry.content)
        reverse = [] if entry.content in schema.mutual else [entry.content ^ 1]
        for step in (entry.content, *reverse):
            before: list[Route] = (
                [(Scored(), ())] if schema.starts[step] & kinds else []
            )
            if not (is_attribute and step % 2):
                before += routes.between(kinds, schema.starts[step], 2)
            for scored, path in before:
                if path and schema.undoes(path[-1], step):
                    continue
                last = self.scores.of(
                    f'step attribute {is_attribute} by {len(path)}',
                    at=entry.start,
                )
                if path:
                    last = last.plus(routes.turn(path[-1], step))
                yield scored.plus(routes.said(step)).plus(last), (*path, step)

    def _explanations(
        self, parse: PartialParse, entry: LexicalEntry
    ) -> Iterator[Option]:
        r"""Yields the moves in which the entry names an existing step."""
        for at, node in enumerate(parse.nodes):
            if node.step & ~1 != entry.content or (
                node.link and parse.waits_for(NOT)
            ):
                continue
            # The mother of a daughter is two steps away.
            if node.step in self.schema.mutual and self._is_owner(entry, node):
                continue
            common = self.scores.explanation(parse, at, entry)
            ends = parse.nodes[node.parent].status, node.status
            for role in self._roles(entry, node.step):
                named = self.scores.role(entry, node.step, role, *ends)
                yield (common, named), Move(at, (), role)

    def _is_owner(self, entry: LexicalEntry, node: Node) -> bool:
        r"""Whether "of" joins an entry to the noun that names a step."""
        return self.words[entry.start].connector == 'of' and any(
            role == NEAR for _, role in node.words
        )

    def _roles(self, entry: LexicalEntry, step: int) -> tuple[str, ...]:
        if self.schema.is_attribute(step):
            return (NEAR,) if step % 2 else (NEITHER,)
        is_verb = self.words[entry.end - 1].tag in ('verb', 'grammar')
        return (NEITHER,) if is_verb else (NEAR, FAR, NEITHER)

    def _repetitions(
        self, parse: PartialParse, entry: LexicalEntry, waiting: str
    ) -> Iterator[Option]:
        r"""Yields the moves that continue a list, as in "Peru or Chile" and
        "borders Peru but not Chile"."""
        joint = waiting or self.words[entry.start].connector
        focus = parse.nodes[parse.focus]
        if joint not in (OR, NOT, 'and', 'comma') or focus.status not in (
            *FILLED,
            KIND,
        ):
            return
        is_like = bool(focus.kinds & entry.kinds)
        is_other_kind = not is_like and entry.match >= _LISTED_KIND
        is_listed = (entry.type == KIND and is_other_kind) or (
            is_like and entry.type in (NAME, VALUE)
        )
        is_listed &= waiting == OR or all(w.text != 'both' for w in self.words)
        if (
            is_listed
            and focus.status == entry.type
            and not parse.waits_for(NOT)
        ):
            scored = self.scores.of(
                f'union {entry.type} after {joint}', at=entry.start
            )
            yield (scored,), Move(parse.focus, role=OR)
        line = parse.lineage(parse.focus)[::-1]
        for depth, top in enumerate(line[:-1], 1):
            twins, start = tuple(line[depth:]), parse.nodes[top]
            path = tuple(parse.nodes[at].step for at in twins)
            if SAME in path or not start.kinds & self.schema.entities:
                continue
            scored = self.scores.of(
                f'repeat after {joint}',
                f'repeat from {start.status}',
                at=entry.start,
            )
            if is_like:
                yield (scored,), Move(top, path, twins=twins)
            elif entry.type == NAME:
                yield from self._in_part(
                    entry, scored, Move(top, path, twins=twins)
                )

    def _in_part(
        self, entry: LexicalEntry, scored: Scored, whole: Move
    ) -> Iterator[Option]:
        r"""Continues a list with a name of another kind, as in "flights to
        Heathrow or to Spain"."""
        parts = scored, self.scores.of('repeat in part')
        for count in filter(None, (len(whole.path) - 1, len(whole.path))):
            move = whole._replace(
                path=whole.path[:count], twins=whole.twins[:count]
            )
            kinds = self.schema.starts[move.path[-1] ^ 1]
            if kinds & entry.kinds:
                yield parts, move
            for more, rest in self.routes.between(kinds, entry.kinds, 1):
                yield (*parts, more), move._replace(path=move.path + rest)


def _comparands(parse: PartialParse) -> Iterator[Option]:
    r"""Yields the moves for "than", which adds a node for the entity whose
    value a comparison refers to."""
    for at, node in enumerate(parse.nodes[1:], 1):
        is_open = any(e.content[0][1] is None for e in node.of_type(BOUND))
        if is_open and not parse.children(at):
            yield (), Move(at, (node.step ^ 1,))
