r"""Held-out queries with equally many answers of each reduced shape, by the
protocol of Gregucci et al. A *pair* is a query with one of its answers.

As in that protocol, queries that differ only in the order of their branches
count as distinct. Without such repeats, a search soon runs out of ordinary
queries, and turns to the many whose answer is a hub, which are much easier.
"""

from collections import Counter
from collections.abc import Iterator
from copy import copy
from itertools import tee
from typing import NamedTuple

import numpy as np

from .._log import logger
from .._ragged import Ragged, offsets
from ..query import AnsweredQueries, Operator, QueryArrays, named_template
from ._graph import SPLITS, KnowledgeGraph
from ._grounding import ground
from ._missing import MissingFacts, reductions, whole_unions
from ._sampler import (
    MAX_FACTS_READ,
    held_out,
    one_hop_queries,
    other_answers,
)
from ._traversal import exact_answers

# Pairs of each reduced shape, unless another number is given.
BALANCED_PAIRS = {'val': 2_000, 'test': 10_000}
# No relation or anchor is in more than this share of a shape's pairs.
_MAX_SHARE = 0.2
# Rounds of walks grow until they find about as many queries as the first has.
_FIRST_ROUND, _LARGEST_ROUND = 2**8, 2**16
# A search has a number of walks to spend: so many for each held-out fact, up
# to a limit. Each query that it finds gives it a sixteenth of them back, so it
# ends when queries have become too rare.
_PATIENCE_PER_FACT, _MAX_PATIENCE, _FINDS_TO_RECOVER = 500, 2**21, 16
# It also ends after so many walks or queries for each pair that is asked for.
_WALKS_PER_PAIR, _QUERIES_PER_PAIR = 10_000, 5


class _Candidate(NamedTuple):
    r"""A query with its hard answers, shuffled, by their reduced shape.
    ``names`` are its relations and anchors."""

    arg: np.ndarray
    names: set[tuple[str, int]]
    answers: dict[str, np.ndarray]


def sample_balanced(
    graph: KnowledgeGraph, split: str, name: str, wanted: int, seed: int
) -> AnsweredQueries:
    r"""Samples queries of one shape with ``wanted`` pairs for each reduced
    shape, or with as many as the rarest of them has. The hard answers that are
    not chosen join the easy ones. One-hop queries are listed, as usual."""
    if split == 'train':
        raise ValueError('Only held-out queries can be balanced')
    if name == '1p':
        return one_hop_queries(graph, split)
    search = _Search(graph, split, name, seed)
    if not search.reductions:
        raise ValueError(f'The shape {name!r} has no hop outside a negation')
    # Each stream remembers its queries, so that a copy can go over them again.
    streams = {
        reduced: tee(search.candidates(reduced, wanted))[0]
        for reduced in search.reductions
    }
    chosen: list[tuple[np.ndarray, np.ndarray]] = []
    asked = wanted
    while wanted > 0:
        chosen, found = _choose(streams, wanted, search.max_shares)
        if found == wanted:
            break
        # Fewer pairs lower the limits too, so the next try leaves some room.
        chosen, wanted = [], found - found // 20
    if wanted < asked:
        logger.info(
            f'The {split} split gives {name} only {wanted:,} of {asked:,} '
            f'answers for each reduced shape.'
        )

    args = np.array([arg for arg, _ in chosen], np.int64)
    queries = QueryArrays.alike(search.op, args.reshape(-1, len(search.op)))
    rows = [np.empty(0, np.int32), *(answers for _, answers in chosen)]
    counts = np.array([*map(len, rows[1:])], np.int64)
    answers = Ragged(np.concatenate(rows), offsets(counts))
    easy = other_answers(graph, split, queries, answers)
    return AnsweredQueries(queries, answers, easy)


def _choose(
    streams: dict[str, Iterator[_Candidate]],
    wanted: int,
    max_shares: dict[str, float],
) -> tuple[list[tuple[np.ndarray, np.ndarray]], int]:
    r"""Fills the reduced shapes, hardest first. A query that is taken for one
    also gives its answers to the others that have room.

    Returns the queries with their chosen answers, and the number of pairs of
    the first reduced shape that stays short, or else ``wanted``.
    """
    room, total = dict.fromkeys(streams, wanted), wanted * len(streams)
    uses: Counter[tuple[str, int]] = Counter()
    chosen = {}
    for target in reversed(streams):
        candidates = copy(streams[target])
        while room[target] > 0:
            if (query := next(candidates, None)) is None:
                return [], wanted - room[target]
            taken = {r: ids[: room[r]] for r, ids in query.answers.items()}
            count = sum(map(len, taken.values()))
            if query.arg.tobytes() in chosen or any(
                uses[name] + count > max(1, max_shares[name[0]] * total)
                for name in query.names
            ):
                continue
            uses.update(dict.fromkeys(query.names, count))
            for reduced, ids in taken.items():
                room[reduced] -= len(ids)
            answers = np.concatenate(list(taken.values()))
            chosen[query.arg.tobytes()] = query.arg, answers
    return list(chosen.values()), wanted


class _Search:
    r"""Grounds a shape on the whole graph, from ends of held-out facts."""

    def __init__(
        self, graph: KnowledgeGraph, split: str, name: str, seed: int
    ) -> None:
        self.graph, self.split = graph, split
        self.op, self.arg = named_template(name)
        self.missing = MissingFacts(graph, split)
        self.reductions = reductions(
            QueryArrays.alike(self.op, self.arg[None])
        )
        self.starts = np.unique(graph.facts[split][:, ::2])
        self.rng = np.random.default_rng(
            (seed, SPLITS.index(split), *name.encode())
        )
        # With few relations, each is in many queries even if all are used
        # evenly. Twice that even share is then allowed.
        num_hops = np.count_nonzero(self.op == Operator.PROJECTION)
        num_relations = len(np.unique(graph.facts[split][:, 1]))
        even_share = num_hops / max(1, num_relations)
        self.max_shares = {
            'anchor': _MAX_SHARE,
            'relation': max(_MAX_SHARE, 2 * even_share),
        }

    def candidates(self, reduced: str, wanted: int) -> Iterator[_Candidate]:
        r"""Yields distinct queries with an answer of this reduced shape."""
        index = self.graph.adjacency(self.split)
        num_facts = len(self.graph.facts[self.split])
        most = patience = min(_PATIENCE_PER_FACT * num_facts, _MAX_PATIENCE)
        walks_left = most + _WALKS_PER_PAIR * wanted
        queries_left, size = _QUERIES_PER_PAIR * wanted, _FIRST_ROUND
        seen: set[bytes] = set()
        while min(patience, walks_left, queries_left) > 0:
            args = ground(
                index, self.op, self.arg, size, self.rng, self.starts
            )
            args = args[self._may_reduce_to(args, reduced)]
            keys = [arg.tobytes() for arg in args]
            new = {key: row for row, key in enumerate(keys) if key not in seen}
            seen.update(new)
            found = [
                query
                for query in self._classed(args[list(new.values())])
                if reduced in query.answers
            ]
            yield from found
            walks_left -= size
            queries_left -= len(found)
            patience += len(found) * most // _FINDS_TO_RECOVER
            patience = min(most, patience - size)
            if len(new) < _FIRST_ROUND // 2:
                size = min(2 * size, _LARGEST_ROUND)

    def _may_reduce_to(self, args: np.ndarray, reduced: str) -> np.ndarray:
        r"""The rows of the queries that have a proof of this reduced shape.
        That is cheap to find, since it follows mostly the few missing facts.
        The proof's answer may still have a simpler one."""
        queries = whole_unions(QueryArrays.alike(self.op, args))
        counts = sum(
            self.missing.answers(queries, hops, MAX_FACTS_READ).counts
            for hops in self.reductions[reduced]
        )
        return np.flatnonzero(counts)

    def _classed(self, args: np.ndarray) -> Iterator[_Candidate]:
        graph, queries = self.graph, QueryArrays.alike(self.op, args)
        answers = exact_answers(
            graph.adjacency(self.split), queries, MAX_FACTS_READ
        )
        answered, is_usable = held_out(
            graph, self.split, queries, answers, graph.num_nodes
        )
        queries, hard, _ = answered.take(np.flatnonzero(is_usable))
        shapes = Ragged(self.missing.reduced_shapes(queries, hard), hard.ptr)
        args = queries.arg.reshape(-1, len(self.op))
        for row in range(len(args)):
            order = self.rng.permutation(hard.ptr[row + 1] - hard.ptr[row])
            ids, of_ids = hard.row(row)[order], shapes.row(row)[order]
            anchors = args[row, self.op == Operator.ANCHOR].tolist()
            relations = (
                args[row, self.op == Operator.PROJECTION] // 2
            ).tolist()
            yield _Candidate(
                args[row],
                {('anchor', i) for i in anchors}
                | {('relation', i) for i in relations},
                {
                    reduced: ids[of_ids == reduced]
                    for reduced in self.reductions
                    if reduced in of_ids
                },
            )
