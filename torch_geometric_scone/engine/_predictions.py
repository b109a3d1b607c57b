r"""Predictions for a query whose relations are connected: rows of several
variables, the probability of an ASK, and the expected value of a COUNT."""

import math
from collections import defaultdict
from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from ..prediction import named
from ..sparql import AGGREGATES, Expression, Select, text_of, variables_of
from ._counts import expected_count
from ._cycles import CycleSearch
from ._facts import RelationFacts
from ._join_tree import JoinTree, join_trees
from ._prepared import NoPrediction, PreparedQuery
from ._reasoner import Step
from ._result import Result
from ._row_search import BEAM, Bindings, BindingSearch
from ._store import Row

Fact = tuple[int, int, int]
# The facts of one way to make a row true, with their probabilities.
Proof = dict[Fact, float]

# A search's width is the number of bindings that it lists. It grows by the
# factor while there are too few rows.
_MIN_WIDTH, _MAX_WIDTH, _WIDTH_PER_ROW, _WIDENING = 200, 40_000, 4, 8
_WIDTH_OF_ASK, _MAX_SOLUTIONS = 2000, 40_000
_MIN_PROBABILITY, _MAX_PROBABILITY = 1e-6, 0.99
_CLAUSES = {
    'GROUP': 'it groups rows',
    'HAVING': 'it groups rows',
    'OFFSET': 'it has an OFFSET',
    'VALUES': 'it has VALUES after its pattern',
    'FROM': 'it has a FROM',
}


class _PredictedRow(NamedTuple):
    row: Row
    probability: float
    proof: Proof


def counted_by(select: Select) -> Expression | None:
    r"""The COUNT of a query that asks for nothing else."""
    if select.tail or len(select.variables) != 1:
        return None
    count = select.aliases.get(select.variables[0])
    is_count = count is not None and count.op == 'COUNT'
    return (
        count
        if count and is_count and all(x.variable for x in count.operands)
        else None
    )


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
    return min(1 - fails, _MAX_PROBABILITY)


class Predictions:
    def __init__(self, query: PreparedQuery, facts: RelationFacts) -> None:
        self.query, self.facts, self.select = query, facts, query.select
        self.outline, self.limits = query.outline, query.limits

    def add_to(self, result: Result, count: int, floor: float) -> str:
        r"""Returns the result's mode. If it raises :class:`NoPrediction` or
        runs out of time, no row has changed."""
        if result.form not in ('SELECT', 'ASK'):
            raise NoPrediction(f'it is a {result.form}')
        if not result.rows and result.num_known > 0:
            raise NoPrediction('no row is asked for')
        if result.form == 'ASK':
            if not result.value(result.rows[0][0]):
                probability, proof = self._chance_of_yes(result)
                result.mark(0, probability, self._steps(proof, result))
            return 'probability'
        if (counted := counted_by(self.select)) is not None:
            stated = result.value(result.rows[0][0])
            result.expected = max(stated, self._expected_count(counted))
            return 'expected'
        found = [
            r for r in self._rows(result, count) if r.probability >= floor
        ]
        steps = [self._steps(r.proof, result) for r in found]
        for (row, probability, _), chain in zip(found, steps, strict=True):
            result.add(row, probability, chain)
        return 'ranked'

    def _trees(self) -> list[JoinTree]:
        select = self.select
        for clause, cause in _CLAUSES.items():
            if clause in select.clauses:
                raise NoPrediction(cause)
        keys = {token.key for token in (*select.head, *select.tail)}
        if not counted_by(select) and keys.intersection(AGGREGATES):
            raise NoPrediction('it has an aggregate')
        if select.order and select.limit is not None:
            raise NoPrediction('it keeps the first rows of an order')
        return join_trees(self.query)

    def _steps(self, proof: Proof, result: Result) -> list[Step]:
        steps = []
        for fact, chance in proof.items():
            status = 'stated' if chance == 1 else 'predicted'
            step = named(self.facts.graph, *fact)
            step |= {'status': status, 'score': chance}
            if result.is_explained and chance < 1:
                self.limits.left()
                step |= self.facts.probabilities.reason(*fact)
            steps.append(step)
        return steps

    def _rows(self, result: Result, count: int) -> list[_PredictedRow]:
        r"""The likeliest rows that are not among the known ones."""
        trees = [tree for tree in self._trees() if tree.edges]
        names = [f'?{name}' for name in result.variables]
        is_star = '*' in self.select.clauses
        head = ' '.join(names) if is_star else text_of(self.select.head)
        shown = variables_of(self.select.head).union(names)
        width = min(_MAX_WIDTH, max(_MIN_WIDTH, _WIDTH_PER_ROW * count))
        searches = [self._search(tree, count) for tree in trees]
        known = set(result.rows)
        while True:
            proofs, is_cut = self._proofs(searches, head, shown, width)
            found = [
                _PredictedRow(row, probability_of(of_row), of_row[0])
                for row, of_row in proofs.items()
                if row not in known
            ]
            width *= _WIDENING
            if len(found) >= count or not is_cut or width > _MAX_WIDTH:
                break
        if len(found) < count and is_cut:
            _note_shortfall(result, trees)
        found = [r for r in found if r.probability >= _MIN_PROBABILITY]
        return sorted(found, key=lambda r: -r.probability)[:count]

    def _chance_of_yes(self, result: Result) -> tuple[float, Proof]:
        trees = [tree for tree in self._trees() if tree.edges]
        searches = [self._search(tree, 0) for tree in trees]
        found, is_cut = self._proofs(searches, '', set(), _WIDTH_OF_ASK)
        proofs = found.get((), [])
        if is_cut and len(proofs) < _MIN_WIDTH:
            _note_shortfall(result, trees)
        return probability_of(proofs), proofs[0] if proofs else {}

    def _expected_count(self, counted: Expression) -> float:
        tree, *others = self._trees()
        if tree.closing:
            raise NoPrediction('it counts over a cycle')
        if others or not tree.is_separable:
            raise NoPrediction(
                'it counts over a UNION, or over conditions that are not on '
                'one entity'
            )
        name = counted.operands[0].variable if counted.operands else None
        is_distinct = counted.tokens[2].key == 'DISTINCT'
        node = tree.nodes.index(name) if name and name in tree.nodes else None
        is_bound = any(
            name in p.variables for p in tree.rest if p.kind == 'TRIPLES'
        )
        if name and node is None and (is_distinct or not is_bound):
            raise NoPrediction('it counts values, and not entities')
        distinct = node if is_distinct else None
        weights = self._weights(tree)
        return expected_count(self.facts, tree, weights, distinct, self.limits)

    def _search(self, tree: JoinTree, count: int) -> BindingSearch:
        weights = [weight.clip(max=1) for weight in self._weights(tree)]
        beam = BEAM * min(4, 1 + count // 1000)
        search = CycleSearch if tree.closing else BindingSearch
        return search(self.facts, tree, weights, self.limits, beam)

    def _weights(self, tree: JoinTree) -> list[np.ndarray]:
        r"""In how many ways each entity meets each node's conditions."""
        size = self.facts.size
        weights = [
            np.ones(size, np.float32)
            if isinstance(node, str)
            else (np.arange(size) == node).astype(np.float32)
            for node in tree.nodes
        ]
        for node, text, binds in tree.conditions:
            name = tree.nodes[node]
            count, link, other = (
                self.outline.variable().text for _ in range(3)
            )
            if not binds:  # A filter alone needs every entity to choose from.
                text = (
                    f'{{ SELECT DISTINCT {name} {{ {{ {name} {link} {other} '
                    f'}} UNION {{ {other} {link} {name} }} }} }}\n{text}'
                )
            rows = self.query.rows_of(
                f'SELECT {name} (COUNT(*) AS {count}) {{ {text}\n}} '
                f'GROUP BY {name}',
                reads_all=not binds,
            )
            counts = np.zeros(size, np.float32)
            for term, number in rows:
                if (entity := self.query.terms.entity_id(term)) is not None:
                    counts[entity] = _integer(number)
            weights[node] *= counts
        return weights

    def _proofs(
        self,
        searches: list[BindingSearch],
        head: str,
        shown: set[str],
        width: int,
    ) -> tuple[dict[Row, list[Proof]], bool]:
        r"""Returns the proofs of each row, likeliest first, and whether a
        wider search would find more."""
        proofs, is_cut = defaultdict(list), False
        for search in searches:
            tree = search.tree
            used = shown.union(*(piece.variables for piece in tree.rest))
            needed = [i for i, name in enumerate(tree.nodes) if name in used]
            bindings = search.best(width, needed)
            is_cut |= len(bindings.entities) == width
            entities, chances = (array.tolist() for array in bindings)
            for number, *row in self._solutions(tree, bindings, needed, head):
                at = _integer(number)
                proofs[tuple(row)].append(
                    _proof(tree, entities[at], chances[at])
                )
        for of_row in proofs.values():
            of_row.sort(key=lambda proof: -math.prod(proof.values()))
        return proofs, is_cut

    def _solutions(
        self, tree: JoinTree, bindings: Bindings, needed: list[int], head: str
    ) -> list[Row]:
        r"""Lets the store complete the bindings by the rest of the query. Each
        row starts with the number of its binding."""
        terms, number = self.query.terms.entities, self.outline.variable().text
        values = [
            f'({at} {" ".join(terms[i] for i in row)})'
            for at, row in enumerate(bindings.entities[:, needed].tolist())
        ]
        names = ' '.join(str(tree.nodes[i]) for i in needed)
        rest = '\n'.join(piece.text for piece in tree.rest)
        most = _MAX_SOLUTIONS + 2 * len(values)
        while True:  # An OPTIONAL can make many rows of each binding.
            rows = self.query.rows_of(
                f'SELECT DISTINCT {number} {head}\n{{ VALUES ({number} '
                f'{names}) {{ {" ".join(values)} }}\n{rest}\n}} LIMIT {most}'
            )
            if len(rows) < most or len(values) == 1:
                return sorted(rows, key=lambda row: (len(row[0]), row))
            values = values[: max(1, len(values) // 4)]


def _note_shortfall(result: Result, trees: list[JoinTree]) -> None:
    if not all(tree.is_separable for tree in trees):
        result.hints.append(
            'Few of the likeliest facts meet the conditions that join several '
            'entities, so the search may have missed some that do'
        )


def _integer(term: str) -> int:
    return int(term.split('"')[1])


def _proof(tree: JoinTree, entities: list[int], chances: list[float]) -> Proof:
    proof = {}
    for (source, relation, target), chance in zip(
        tree.edges + tree.closing, chances, strict=True
    ):
        ends = entities[source], entities[target]
        head, tail = ends[::-1] if relation % 2 else ends
        proof[head, relation & ~1, tail] = chance
    return proof
