r"""The ways to add a sense to a sketch, with their features."""

from collections.abc import Iterator
from functools import cache

from ._lookup import Lookup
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
    SAME,
    UNNAMED,
    Move,
    Node,
    Sketch,
)
from ._weights import OWN, Scored

_MAX_NODES = 12
# About the most that a path, and then its first turn and its role, can add.
_MAX_GAIN, _SLACK = 3.0, 1.5
_LISTS = ('and', 'comma')

Option = tuple[tuple[Scored, ...], Move]
# Where a node stands, seen from the focus, and all of it that moves depend on.
Place = tuple[int, str, int, str, int, str]


class Moves:
    def __init__(self, lookup: Lookup) -> None:
        self.lookup, self.schema, self.of = (
            lookup,
            lookup.schema,
            lookup.weights.of,
        )
        self.routes = Routes(lookup)
        self._routes: dict[tuple[int, int], list[Route]] = {}
        self._role_scores: dict[tuple, Scored] = {}
        self._attachment = cache(self._attachment_of)
        self._path, self._bend = cache(self._path_of), cache(self._bend_of)
        self._steps_of = cache(
            lambda ids: set().union(*map(self.schema.steps_of, ids[:20]))
        )
        self.cached = cache(lambda *names: self.of(names))

    def places(self, sketch: Sketch) -> list[Place]:
        nodes, ranks = sketch.nodes, {}
        for at in sketch.lineage(sketch.focus):
            if nodes[at].status not in FILLED or at == 0:
                ranks[at] = ('last', 'second', 'earlier')[min(len(ranks), 2)]
        places = []
        for at, node in enumerate(nodes):
            where = ranks.get(at, 'focus' if at == sketch.focus else 'aside')
            if where == 'aside' and node.status in FILLED:
                continue
            role = node.words[-1][1] if node.words else ''
            where += ' root' * (at == 0 and len(nodes) > 1)
            places.append(
                (at, where, node.kinds, node.status, node.step, role)
            )
        return places

    def options(
        self, sketch: Sketch, places: list[Place], sense: Sense, floor: float
    ) -> Iterator[Option]:
        r"""May leave out those that score below the ``floor``."""
        if len(sketch.nodes) >= _MAX_NODES:
            return
        if sense.type == THAN:
            yield from self._rivals(sketch)
            return
        is_or, is_not = sketch.waits_for(OR), sketch.waits_for(NOT)
        waiting = OR if is_or else NOT if is_not else ''
        for place in places:
            at, where, kinds, status, _, _ = place
            if is_or and not sketch.children(at):
                continue
            if kinds & sense.kinds and not is_or:
                yield from self._merges(sense, place, waiting)
            if kinds & self.schema.entities or (
                at == 0 and 'root' not in where
            ):
                common = self._attachment(
                    sense.type, sense.start, where, status, waiting
                )
                if common.score + _MAX_GAIN > floor:
                    yield from self._attachments(sense, place, common, floor)
        if sense.type != STEP:
            yield from self._repetitions(sketch, sense, is_or, is_not)
        elif not is_or:
            yield from self._explanations(sketch, sense)

    def _merges(
        self, sense: Sense, place: Place, waiting: str
    ) -> Iterator[Option]:
        r"""A sense describes a node that the sketch has."""
        at, where, kinds, status, step, role = place
        type_, connector = sense.type, self.lookup.words[sense.start].connector
        if status == type_ in (NAME, VALUE, EXTREME) or (
            waiting and not kinds & self.schema.entities
        ):
            return
        if VALUE in (status, type_) and status in FILLED:
            return
        named = 'unnamed' if status in UNNAMED else 'named'
        scored = self.cached(
            f'merge {type_} into {status}',
            f'merge {named} {where}',
            f'merge {type_ if type_ in (KIND, NAME) else "value"} {named} after {connector}',
            f'merge {type_} after role {role}',
            *['negated merge'] * (waiting == NOT),
            *[f'yes or no merge {where}']
            * (self.lookup.sentence.is_yes_no and at == 0 and type_ == NAME),
        )
        yield (
            (scored, self._lacking(sense, step)),
            Move(at, (SAME,) * (waiting == NOT)),
        )

    def _attachments(
        self, sense: Sense, place: Place, common: Scored, floor: float
    ) -> Iterator[Option]:
        r"""A path leads to a new node. A word for a step is the path's last."""
        at, _, kinds, status, arrival, role = place
        if (routes := self._routes.get(key := (id(sense), kinds))) is None:
            find = (
                self._step_routes if sense.type == STEP else self._node_routes
            )
            routes = self._routes[key] = sorted(
                find(sense, kinds), key=lambda r: -r[0].score
            )
        for scored, path in routes:
            if common.score + scored.score + _SLACK < floor:
                return
            is_said = sense.type == STEP and len(path) == 1
            parts = common, scored, self._bend(arrival, role, path[0], is_said)
            if sense.type != STEP:
                yield parts, Move(at, path)
                continue
            near = status if is_said else HIDDEN
            for own in self._roles(sense, path[-1]):
                yield (
                    (*parts, self._role(sense, path[-1], own, near, 'new')),
                    Move(at, path, own),
                )

    def _node_routes(self, sense: Sense, kinds: int) -> Iterator[Route]:
        connector = self.lookup.words[sense.start].connector
        for scored, path in self.routes.between(kinds, sense.kinds):
            own = self._path(sense.type, connector, path)
            yield scored.plus(own).plus(self._lacking(sense, path[-1])), path

    def _step_routes(self, sense: Sense, kinds: int) -> Iterator[Route]:
        schema = self.schema
        is_attribute = schema.is_attribute(sense.content)
        for step in [sense.content] + [sense.content ^ 1] * (
            sense.content not in schema.mutual
        ):
            said = self.routes.said(step)
            if schema.starts[step] & kinds:
                yield (
                    said.plus(
                        self.cached(f'step attribute {is_attribute} by 0')
                    ),
                    (step,),
                )
            if is_attribute and step % 2:
                continue
            for scored, path in self.routes.between(
                kinds, schema.starts[step], 2
            ):
                own = self.cached(
                    f'step attribute {is_attribute} by {len(path)}'
                )
                yield (
                    scored.plus(said)
                    .plus(own)
                    .plus(self.routes.turn(path[-1], step)),
                    (*path, step),
                )

    def _attachment_of(
        self, type_: str, start: int, where: str, status: str, waiting: str
    ) -> Scored:
        connector = self.lookup.words[start].connector
        return self.of(
            [
                f'attach {type_} to {status}',
                f'attach {where}',
                f'attach {type_} {where}',
                f'attach {where} after {connector}',
                f'attach to {status} after {connector}',
                *[f'attach {waiting}'] * bool(waiting),
            ]
        )

    def _path_of(
        self, type_: str, connector: str, path: tuple[int, ...]
    ) -> Scored:
        hops = sum(not self.schema.is_attribute(step) for step in path)
        # Such as "in" for the relation "located in".
        has_echo = any(
            connector in self.schema.labels[step // 2].split() for step in path
        )
        return self.cached(
            f'attach {type_} by {hops}',
            f'attach {min(hops, 2)} after {connector}',
            *['label has connector'] * has_echo,
            *(
                f'{OWN}after {connector} {self.schema.names[s // 2]} {s % 2}'
                for s in path
            ),
        )

    def _bend_of(
        self, arrival: int, role: str, step: int, is_said: bool
    ) -> Scored:
        if arrival < 0:
            return Scored()
        if is_said:
            return self.cached(*['said turn back'] * (arrival == step ^ 1))
        if role == FAR and step == (
            arrival if arrival in self.schema.mutual else arrival ^ 1
        ):
            return self.cached(
                'owner of role'
            )  # "films by the director of Jaws"
        return self.routes.turn(arrival, step)

    def _lacking(self, sense: Sense, step: int) -> Scored:
        r"""For an entity that has no fact of the step that leads to it."""
        if sense.type != NAME or step < 0:
            return self.cached()
        steps = self._steps_of(sense.content)
        lacks = step ^ 1 not in steps and not (
            step in steps and step in self.schema.mutual
        )
        return self.cached(*['entity lacks step'] * lacks)

    def _explanations(self, sketch: Sketch, sense: Sense) -> Iterator[Option]:
        r"""A word names a step that the sketch has."""
        for at, node in enumerate(sketch.nodes):
            if node.step | 1 == sense.content | 1:
                where = (
                    'focus'
                    if at == sketch.focus
                    else 'line'
                    if at in sketch.lineage(sketch.focus)
                    else 'aside'
                )
                is_attribute = self.schema.is_attribute(node.step)
                gap = sense.start - max(
                    (
                        s.end
                        for s in (*node.senses, *(w for w, _ in node.words))
                    ),
                    default=-9,
                )
                common = self.cached(
                    f'explain {where} attribute {is_attribute}',
                    f'explain said {bool(node.words)} adjacent {gap == 0}',
                    f'explain {node.status} after {"none" if gap == 0 else "gap"}',
                    *['explain by same word']
                    * any(
                        self.lookup.words[w.start].text
                        == self.lookup.words[sense.start].text
                        for w, _ in node.words
                    ),
                    *['negated explanation'] * sketch.waits_for(NOT),
                )
                near = sketch.nodes[node.parent].status
                for role in self._roles(sense, node.step):
                    yield (
                        (
                            common,
                            self._role(
                                sense, node.step, role, near, node.status
                            ),
                        ),
                        Move(at, (), role),
                    )

    def _roles(self, sense: Sense, step: int) -> tuple[str, ...]:
        if self.schema.is_attribute(step):
            return (NEAR,) if step % 2 else (NEITHER,)
        tag = self.lookup.words[sense.end - 1].tag
        return (
            (NEITHER,) if tag in ('verb', 'grammar') else (NEAR, FAR, NEITHER)
        )

    def _role(
        self, sense: Sense, step: int, role: str, near: str, far: str
    ) -> Scored:
        key = id(sense), step, role, near, far
        if key not in self._role_scores:
            self._role_scores[key] = self.of(
                self._role_features(sense, step, role, near, far)
            )
        return self._role_scores[key]

    def _role_features(
        self, sense: Sense, step: int, role: str, near: str, far: str
    ) -> Iterator[str | tuple[str, float]]:
        schema, words = self.schema, self.lookup.words
        after = words[sense.end].text if sense.end < len(words) else ''
        if schema.is_attribute(step):
            yield from [f'asked for {near} {far == "new"}'] * (role == NEAR)
            return
        yield f'role {role} from {words[sense.end - 1].tag}'
        yield f'role {role} before {after if after in ("of", "to", "by", "from") else "other"}'
        yield f'role {role} after {words[sense.start].connector}'
        if role != NEITHER:
            yield f'role {role} of {near if role == NEAR else far}'
            named = step if role == NEAR else step ^ 1
            yield (
                'role fits kind',
                self.lookup.kind_match(sense, schema.home[named]),
            )
            if sense.content not in schema.mutual:
                yield self.lookup.agreement('role', sense, named)
                yield f'{OWN}role {words[sense.start].lemma} {schema.names[step // 2]} {named % 2}'

    def _repetitions(
        self, sketch: Sketch, sense: Sense, is_or: bool, is_not: bool
    ) -> Iterator[Option]:
        r"""A list goes on: "Peru or Chile", "borders Peru but not Chile"."""
        connector, focus = (
            self.lookup.words[sense.start].connector,
            sketch.nodes[sketch.focus],
        )
        if not (
            is_or or is_not or connector in _LISTS
        ) or focus.status not in (*FILLED, KIND):
            return
        joint = OR if is_or else NOT if is_not else connector
        is_like = bool(focus.kinds & sense.kinds)
        if is_like and focus.status == sense.type != EXTREME and not is_not:
            if sense.type != BOUND:
                yield (
                    (self.cached(f'union {sense.type} after {joint}'),),
                    Move(sketch.focus),
                )
        line = sketch.lineage(sketch.focus)[::-1]
        for top in range(len(line) - 1):
            twins = tuple(line[top + 1 :])
            path = tuple(sketch.nodes[at].step for at in twins)
            if (
                SAME in path
                or not sketch.nodes[line[top]].kinds & self.schema.entities
            ):
                continue
            features = (
                f'repeat after {joint}',
                f'repeat from {sketch.nodes[line[top]].status}',
            )
            if is_like:
                yield (
                    (self.cached(*features),),
                    Move(line[top], path, twins=twins),
                )
            for count in (
                (len(path) - 1, len(path))
                if sense.type == NAME and not is_like
                else ()
            ):
                kinds = self.schema.starts[path[count - 1] ^ 1] if count else 0
                if kinds & sense.kinds:
                    yield (
                        (self.cached(*features, 'repeat in part'),),
                        Move(line[top], path[:count], twins=twins[:count]),
                    )
                for scored, rest in self.routes.between(kinds, sense.kinds, 1):
                    yield (
                        (self.cached(*features, 'repeat in part'), scored),
                        Move(
                            line[top], path[:count] + rest, twins=twins[:count]
                        ),
                    )

    def _rivals(self, sketch: Sketch) -> Iterator[Option]:
        r"""After "than" comes what a value is compared with."""
        for at, node in enumerate(sketch.nodes):
            if wants_rival(node) and at > 0 and not sketch.children(at):
                yield (), Move(at, (node.step ^ 1,))


def wants_rival(node: Node) -> bool:
    return any(sense.content[0][1] is None for sense in node.of_type(BOUND))
