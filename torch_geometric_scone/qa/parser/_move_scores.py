r"""The features of the moves. Most recur within a question, and are cached."""

from collections.abc import Iterator
from functools import cache
from typing import NamedTuple

from ._entries import KIND, NAME, NOT, LexicalEntry
from ._lookup import Lookup
from ._partial_parse import FAR, NEAR, NEITHER, UNNAMED, PartialParse
from ._routes import Routes
from ._weights import PER_GRAPH, Feature, Scored, feature


class Place(NamedTuple):
    r"""The properties of a node that moves depend on. ``where`` is its
    position relative to the focus, and ``role`` is the role of the last word
    that names its ``step``."""

    at: int
    where: str
    kinds: int
    status: str
    step: int
    role: str


class MoveScores:
    def __init__(self, lookup: Lookup, routes: Routes) -> None:
        self.lookup, self.routes = lookup, routes
        self.schema, self.words = lookup.schema, lookup.words
        self.of = lookup.scorer.of
        self.attachment = cache(self._attachment)
        self.path, self.bend = cache(self._path), cache(self._bend)
        self._steps_of = cache(self._any_steps_of)
        self._roles: dict[tuple, Scored] = {}

    def merge(self, entry: LexicalEntry, place: Place, waiting: str) -> Scored:
        type_, connector = entry.type, self.words[entry.start].connector
        named = 'unnamed' if place.status in UNNAMED else 'named'
        group = type_ if type_ in (KIND, NAME) else 'value'
        is_subject = self.lookup.sentence.is_yes_no and (place.at, type_) == (
            0,
            NAME,
        )
        return self.of(
            f'merge {type_} into {place.status}',
            f'merge {named} {place.where}',
            f'merge {group} {named} after {connector}',
            f'merge {type_} after role {place.role}',
            waiting == NOT and 'negated merge',
            is_subject and f'yes or no merge {place.where}',
            at=entry.start,
        )

    def _attachment(
        self, type_: str, start: int, where: str, status: str, waiting: str
    ) -> Scored:
        connector = self.words[start].connector
        return self.of(
            f'attach {type_} to {status}',
            f'attach {where}',
            f'attach {type_} {where}',
            f'attach {where} after {connector}',
            f'attach to {status} after {connector}',
            bool(waiting) and f'attach {waiting}',
            at=start,
        )

    def _path(self, type_: str, start: int, path: tuple[int, ...]) -> Scored:
        schema, connector = self.schema, self.words[start].connector
        hops = sum(not schema.is_attribute(step) for step in path)
        # The connector may occur in a label, as "in" does in "located in".
        has_echo = any(
            connector in schema.labels[s // 2].split() for s in path
        )
        return self.of(
            f'attach {type_} by {hops}',
            f'attach {min(hops, 2)} after {connector}',
            has_echo and 'label has connector',
            *(
                f'{PER_GRAPH}after {connector} {schema.step_name(s)}'
                for s in path
            ),
            *(
                f'edge {schema.edge_end(s)} {s % 2} '
                f'{self.words[start].direction}'
                for s in path
                if schema.edge_end(s)
            ),
            at=start,
        )

    def _bend(
        self, arrival: int, role: str, step: int, is_said: bool
    ) -> Scored:
        r"""Scores the turn from the step into a node to a step out of it."""
        if arrival < 0 or is_said:
            return self.of(arrival == step ^ 1 and 'said turn back')
        back = arrival if arrival in self.schema.mutual else arrival ^ 1
        if role == FAR and step == back:  # "films by the director of Jaws"
            return self.of('owner of role')
        turn = self.routes.turn(arrival, step)
        is_relation = not self.schema.is_attribute(step)
        return turn.plus(
            self.of(role == FAR and is_relation and 'leaves role')
        )

    def lacking(self, entry: LexicalEntry, step: int) -> Scored:
        r"""Penalises an entity that has no fact for the step leading to it."""
        if entry.type != NAME or step < 0:
            return self.of()
        steps = self._steps_of(entry.content)
        has = step ^ 1 in steps or (
            step in steps and step in self.schema.mutual
        )
        return self.of(not has and 'entity lacks step')

    def _any_steps_of(self, entities: tuple[int, ...]) -> set[int]:
        return set().union(*map(self.schema.steps_of, entities[:20]))

    def explanation(
        self, parse: PartialParse, at: int, entry: LexicalEntry
    ) -> Scored:
        node, where = parse.nodes[at], 'focus'
        if at != parse.focus:
            where = 'line' if at in parse.lineage(parse.focus) else 'aside'
        earlier = [word for word, _ in node.words]
        is_next = any(e.end == entry.start for e in (*node.entries, *earlier))
        text = self.words[entry.start].text
        return self.of(
            f'explain {where} attribute {self.schema.is_attribute(node.step)}',
            f'explain said {bool(earlier)} adjacent {is_next}',
            f'explain {node.status} after {"none" if is_next else "gap"}',
            any(self.words[e.start].text == text for e in earlier)
            and 'explain by same word',
            parse.waits_for(NOT) and 'negated explanation',
            at=entry.start,
        )

    def role(
        self, entry: LexicalEntry, step: int, role: str, near: str, far: str
    ) -> Scored:
        r"""``near`` and ``far`` are the statuses of the step's two ends."""
        key = id(entry), step, role, near, far
        if key not in self._roles:
            features = self._role_features(entry, step, role, near, far)
            self._roles[key] = self.lookup.scorer.of(*features, at=entry.start)
        return self._roles[key]

    def _role_features(
        self, entry: LexicalEntry, step: int, role: str, near: str, far: str
    ) -> Iterator[Feature]:
        schema, first = self.schema, self.words[entry.start]
        if schema.is_attribute(step):
            if role == NEAR:
                yield f'asked for {near} {far == "new"}'
            return
        after = self.lookup.sentence.before(entry.end + 1)
        after = after if after in ('of', 'to', 'by', 'from') else 'other'
        yield f'role {role} from {self.words[entry.end - 1].tag}'
        yield f'role {role} before {after}'
        yield f'role {role} after {first.connector}'
        if role == NEITHER:
            return
        named = step if role == NEAR else step ^ 1
        yield f'role {role} of {near if role == NEAR else far}'
        if (home := schema.home[named]) >= 0:
            yield 'role fits kind', self.lookup.kind_matches(entry)[home]
        if entry.content not in schema.mutual:
            yield self.lookup.agreement('role', entry, named)
            yield feature(
                f'{PER_GRAPH}role', first.lemma, schema.step_name(named)
            )
