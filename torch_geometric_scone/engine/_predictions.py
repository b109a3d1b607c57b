r"""Predicted rows, probabilities and expected counts for one query."""

import math
import re
from collections import defaultdict
from collections.abc import Iterable
from functools import cached_property
from typing import NamedTuple

import numpy as np
from pyoxigraph import NamedNode

from ..sparql import Outline, text_of, variables_of
from ._counts import expected_count
from ._facts import Facts
from ._limits import Limits
from ._names import Lexicon
from ._pattern import NoTree, Pattern, patterns_of
from ._rows import BEAM, Ways, WaySearch
from ._store import Row, Store

Fact = tuple[int, int, int]
# The facts of one way to make a row true, with their probabilities.
Proof = dict[Fact, float]

_MIN_WIDTH, _WAYS_PER_ROW, _WIDER, _MAX_WIDTH = 200, 4, 8, 40_000
_WIDTH_OF_ASK, _MAX_FINISHED = 2000, 40_000
_LOWEST, _CEILING = 1e-6, 0.99
_AGGREGATES = {'COUNT', 'SUM', 'MIN', 'MAX', 'AVG', 'SAMPLE', 'GROUP_CONCAT'}
_COUNT = re.compile(
    r'(?:DISTINCT )?\( COUNT \( (DISTINCT )?(\*|\?\S+) \) AS \?\S+ \)'
)


class Predicted(NamedTuple):
    row: Row
    probability: float
    proof: Proof


def probability_of(proofs: Iterable[Proof]) -> float:
    r"""Joins the proofs that share no missing fact, the likeliest first. The
    others would add a little more."""
    used: set[Fact] = set()
    fails = 1.0
    for proof in proofs:
        missing = {fact for fact, chance in proof.items() if chance < 1}
        if not missing & used:
            used |= missing
            fails *= 1 - math.prod(proof.values())
    return min(1 - fails, _CEILING)


class Predictions:
    r"""Its methods raise :class:`NoTree` where the query allows none."""

    def __init__(
        self,
        outline: Outline,
        lexicon: Lexicon,
        facts: Facts,
        store: Store,
        limits: Limits,
    ) -> None:
        self.outline, self.lexicon, self.facts = outline, lexicon, facts
        self.store, self.limits = store, limits
        self.hints: list[str] = []
        self.prologue = ''.join(map(text_of, outline.declarations))
        self._clauses = {token.key for token in (*outline.head, *outline.tail)}

    @property
    def is_count(self) -> bool:
        return self._counted is not None

    @property
    def _limit(self) -> float:
        tail = self.outline.tail
        numbers = [
            b.text
            for a, b in zip(tail, tail[1:], strict=False)
            if a.key == 'LIMIT'
        ]
        return int(numbers[0]) if numbers else math.inf

    @cached_property
    def _counted(self) -> re.Match[str] | None:
        head = ' '.join(token.key or token.text for token in self.outline.head)
        return None if self.outline.tail else _COUNT.fullmatch(head)

    @cached_property
    def _patterns(self) -> list[Pattern]:
        for words, cause in (
            ({'GROUP', 'HAVING'}, 'it groups rows'),
            (set() if self.is_count else _AGGREGATES, 'it has an aggregate'),
            ({'OFFSET'}, 'it has an OFFSET'),
            ({'VALUES'}, 'it has VALUES after its pattern'),
            ({'FROM'}, 'it has a FROM'),
        ):
            if words & self._clauses:
                raise NoTree(cause)
        if {'ORDER', 'LIMIT'} <= self._clauses:
            raise NoTree('it keeps the first rows of an order')
        return patterns_of(self.outline, self.lexicon)

    def rows(
        self, variables: list[str], known: list[Row], count: int
    ) -> list[Predicted]:
        r"""The likeliest rows that are not among the ``known`` ones."""
        patterns = [pattern for pattern in self._patterns if pattern.edges]
        if (count := int(min(count, self._limit - len(known)))) <= 0:
            raise NoTree('the known rows fill its LIMIT')
        head = text_of(
            t
            for t in self.outline.head
            if t.key not in ('DISTINCT', 'REDUCED')
            or t is not self.outline.head[0]
        )
        if head.split()[-1:] == ['*']:
            head = ' '.join(f'?{name}' for name in variables)
        shown = variables_of(self.outline.head) | {
            f'?{name}' for name in variables
        }
        width = min(_MAX_WIDTH, max(_MIN_WIDTH, _WAYS_PER_ROW * count))
        searches = [self._search(pattern, count) for pattern in patterns]
        stated = set(known)
        while True:
            proofs, is_cut = self._proofs(searches, head, shown, width)
            found = [
                Predicted(row, probability_of(own), own[0])
                for row, own in proofs.items()
                if row not in stated
            ]
            if (
                len(found) >= count
                or not is_cut
                or width * _WIDER > _MAX_WIDTH
            ):
                self._note_shortfall(len(found) < count and is_cut)
                found = [own for own in found if own.probability >= _LOWEST]
                return sorted(found, key=lambda own: -own.probability)[:count]
            width *= _WIDER

    def chance(self) -> Predicted:
        r"""For an ASK that the stated facts deny."""
        searches = [self._search(p, 0) for p in self._patterns if p.edges]
        found, is_cut = self._proofs(searches, '', set(), _WIDTH_OF_ASK)
        proofs = found.get((), [])
        self._note_shortfall(is_cut and len(proofs) < _MIN_WIDTH)
        return Predicted(
            (), probability_of(proofs), proofs[0] if proofs else {}
        )

    def _note_shortfall(self, is_short: bool) -> None:
        if is_short and not all(own.is_separable for own in self._patterns):
            self.hints.append(
                'Few of the likeliest facts meet the conditions that join '
                'several entities, so the search may have missed some that do'
            )

    def count(self) -> float:
        assert self._counted is not None
        (pattern, *others), (is_distinct, name) = (
            self._patterns,
            self._counted.groups(),
        )
        if others or not pattern.is_separable:
            raise NoTree(
                'it counts over a UNION, or over conditions that are not on '
                'one entity'
            )
        is_node = name in pattern.nodes
        is_bound = is_node or any(
            name in p.variables for p in pattern.rest if p.kind == 'TRIPLES'
        )
        if name != '*' and not (is_node if is_distinct else is_bound):
            raise NoTree('it counts values, and not entities')
        node = pattern.nodes.index(name) if is_distinct and is_node else None
        weights = self._weights(pattern)
        return expected_count(self.facts, pattern, weights, node, self.limits)

    def _search(self, pattern: Pattern, count: int) -> WaySearch:
        weights = [weight.clip(max=1) for weight in self._weights(pattern)]
        beam = BEAM * min(4, 1 + count // 1000)
        return WaySearch(self.facts, pattern, weights, self.limits, beam)

    def _weights(self, pattern: Pattern) -> list[np.ndarray]:
        r"""In how many ways each entity meets each node's conditions."""
        size, ids = self.facts.size, self.lexicon.terms.entity_ids
        weights = [
            np.ones(size, np.float32)
            if isinstance(node, str)
            else (np.arange(size) == node).astype(np.float32)
            for node in pattern.nodes
        ]
        for node, text, binds in pattern.conditions:
            name, count = pattern.nodes[node], self.outline.variable().text
            if not binds:
                link, other = (
                    self.outline.variable().text,
                    self.outline.variable().text,
                )
                text = (
                    f'{{ SELECT DISTINCT {name} {{ {{ {name} {link} {other} '
                    f'}} '
                    f'UNION {{ {other} {link} {name} }} }} }}\n{text}'
                )
            query = (
                f'SELECT {name} (COUNT(*) AS {count}) {{ {text}\n}} GROUP BY '
                f'{name}'
            )
            counts = np.zeros(size, np.float32)
            for term, number in self._select(query):
                if term in ids:
                    counts[ids[term]] = int(number.split('"')[1])
            weights[node] *= counts
        return weights

    def _select(self, query: str) -> list[Row]:
        r"""The limit on rows is for the result, and not for the search."""
        most, self.limits.max_rows = self.limits.max_rows, 2**40
        try:
            return self.store.select(f'{self.prologue}\n{query}', self.limits)
        finally:
            self.limits.max_rows = most

    def _proofs(
        self, searches: list[WaySearch], head: str, shown: set[str], width: int
    ) -> tuple[dict[Row, list[Proof]], bool]:
        r"""Lets the engine finish each way into rows. Returns their proofs,
        likeliest first, and whether a wider search would find more ways."""
        proofs, is_cut = defaultdict(list), False
        for search in searches:
            pattern = search.pattern
            used = shown.union(*(piece.variables for piece in pattern.rest))
            needed = [
                i for i, name in enumerate(pattern.nodes) if name in used
            ]
            ways = search.ways(width, needed)
            is_cut |= len(ways.entities) == width
            entities, chances = ways.entities.tolist(), ways.chances.tolist()
            for number, *row in self._finished(pattern, ways, needed, head):
                way = int(number.split('"')[1])
                proofs[tuple(row)].append(
                    _proof(pattern, entities[way], chances[way])
                )
        for own in proofs.values():
            own.sort(key=lambda proof: -math.prod(proof.values()))
        return proofs, is_cut

    def _finished(
        self, pattern: Pattern, ways: Ways, needed: list[int], head: str
    ) -> list[Row]:
        terms, number = (
            self.lexicon.terms.entities,
            self.outline.variable().text,
        )
        chosen = ways.entities[:, needed]
        barred = {
            i
            for i in np.unique(chosen).tolist()
            if not _can_be_written(terms[i])
        }
        values = [
            f'({way} {" ".join(terms[i] for i in row)})'
            for way, row in enumerate(chosen.tolist())
            if barred.isdisjoint(row)
        ]
        names = ' '.join(str(pattern.nodes[i]) for i in needed)
        rest = '\n'.join(piece.text for piece in pattern.rest)
        most = _MAX_FINISHED + 2 * len(values)
        while True:  # An OPTIONAL can make many rows of each way.
            rows = self._select(
                f'SELECT DISTINCT {number} {head}\n{{ VALUES ({number} '
                f'{names}) '
                f'{{ {" ".join(values)} }}\n{rest}\n}} LIMIT {most}'
            )
            if len(rows) < most or len(values) == 1:
                break
            values = values[: max(1, len(values) // 4)]
        return sorted(rows, key=lambda row: (len(row[0]), row))


def _proof(
    pattern: Pattern, entities: list[int], chances: list[float]
) -> Proof:
    proof = {}
    for (source, relation, target), chance in zip(
        pattern.edges, chances, strict=True
    ):
        ends = entities[source], entities[target]
        head, tail = ends[::-1] if relation % 2 else ends
        proof[head, relation & ~1, tail] = chance
    return proof


def _can_be_written(term: str) -> bool:
    r"""A query can name neither a blank node nor an IRI that is not valid."""
    try:
        return term[0] == '<' and bool(NamedNode(term[1:-1]))
    except ValueError:
        return False
