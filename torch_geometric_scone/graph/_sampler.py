r"""The benchmarks' sampling protocol."""

import numpy as np

from .._ragged import Ragged
from ..query import (
    DE_MORGAN_SHAPES,
    NEGATION_SHAPES,
    POSITIVE_SHAPES,
    SHAPES,
    AnsweredQueries,
    Operator,
    QueryArrays,
    template,
)
from ._adjacency import Adjacency
from ._graph import SPLITS, KnowledgeGraph
from ._grounding import ground
from ._traversal import difference, exact_answers

# Training queries of each shape, per one-hop query.
NEGATION_RATIO = 0.1
TRAIN_MIX = {
    **dict.fromkeys(('1p', '2p', '3p', '2i', '3i'), 1.0),
    **dict.fromkeys(NEGATION_SHAPES, NEGATION_RATIO),
}
# Held-out queries of each shape, unless there are fewer one-hop queries.
HELD_OUT_COUNTS = {'val': 1000, 'test': 5000}
MAX_CHANGED_ANSWERS = 100
# A sampled query reads at most this many facts. That is more than FB15k-237
# has; through the hubs of a large graph a query could read millions.
MAX_FACTS_READ = 2**20

_TEMPLATES = {name: template(shape) for name, shape in SHAPES.items()}
_WALKS_PER_ROUND = 4096
# A shape that a graph has too few of is given up after this many walks per
# query asked for, or after this many rounds in a row that find none.
_WALKS_PER_QUERY = 1000
_BARREN_ROUNDS = 8


def answer_for_split(
    graph: KnowledgeGraph, split: str, queries: QueryArrays
) -> AnsweredQueries:
    r"""Computes the answers, which for held-out splits are hard and easy."""
    answers = exact_answers(graph._index(split), queries)
    if split == 'train':
        return AnsweredQueries.plain(queries, answers)
    easy = exact_answers(_index_before(graph, split), queries)
    hard = difference(answers, easy, graph.num_nodes)
    return AnsweredQueries(queries, hard, easy)


def sample_split(
    graph: KnowledgeGraph,
    split: str,
    seed: int = 0,
    count: int | None = None,
) -> dict[str, AnsweredQueries]:
    r"""Samples a split's queries by shape. ``count`` overrides the number per
    shape; one-hop queries are listed, not sampled."""
    own = Adjacency.of(
        graph.facts[split], graph.num_nodes, graph.num_relations
    )
    pairs = own.slots(np.arange(len(own.relation)))
    one_hop = QueryArrays.alike(_TEMPLATES['1p'][0], pairs)
    sampled = {'1p': answer_for_split(graph, split, one_hop)}

    if split == 'train':
        count = len(pairs) if count is None else count
        counts = {name: int(count * mix) for name, mix in TRAIN_MIX.items()}
    else:
        usable = sampled['1p'].answers.counts <= MAX_CHANGED_ANSWERS
        sampled['1p'] = sampled['1p'].take(np.flatnonzero(usable))
        if count is None or len(pairs) == 0:
            count = min(HELD_OUT_COUNTS[split], len(pairs))
        counts = dict.fromkeys(POSITIVE_SHAPES + NEGATION_SHAPES, count)
    del counts['1p']
    for name, wanted in counts.items():
        key = (seed, SPLITS.index(split), list(SHAPES).index(name))
        rng = np.random.default_rng(key)
        sampled[name] = _sample_shape(graph, split, name, wanted, rng)
    return sampled


def de_morgan_twins(
    by_shape: dict[str, AnsweredQueries],
) -> dict[str, AnsweredQueries]:
    r"""Returns the union queries again, in De Morgan's form."""
    twins = {}
    for twin, name in DE_MORGAN_SHAPES.items():
        if name in by_shape:
            queries = by_shape[name].queries
            op, arg = _TEMPLATES[twin]
            args = np.tile(arg, (queries.size, 1))
            ids = queries.arg[queries.op <= Operator.PROJECTION]
            has_id = op <= Operator.PROJECTION
            args[:, has_id] = ids.reshape(queries.size, has_id.sum())
            rewritten = QueryArrays.alike(op, args)
            twins[twin] = by_shape[name]._replace(queries=rewritten)
    return twins


def sample_batch(
    adjacency: Adjacency,
    size: int,
    rng: np.random.Generator,
    max_facts: int,
    negation_ratio: float = NEGATION_RATIO,
) -> AnsweredQueries:
    r"""Draws training queries independently, so that they may repeat."""
    shares = TRAIN_MIX | dict.fromkeys(NEGATION_SHAPES, negation_ratio)
    mix = np.array(list(shares.values()))
    parts, missing = [], size
    while missing > 0:
        counts = rng.multinomial(missing + 8, mix / mix.sum())
        slots = rng.integers(len(adjacency.relation), size=counts[0])
        drawn = [
            QueryArrays.alike(_TEMPLATES['1p'][0], adjacency.slots(slots))
        ]
        for name, count in list(zip(TRAIN_MIX, counts, strict=True))[1:]:
            op, arg = _TEMPLATES[name]
            args = ground(adjacency, op, arg, count, rng)
            drawn.append(QueryArrays.alike(op, args))
        queries = QueryArrays.concat(drawn)
        answers = exact_answers(adjacency, queries, max_facts)
        kept = rng.permutation(np.flatnonzero(answers.counts))[:missing]
        parts.append(AnsweredQueries.plain(queries, answers).take(kept))
        missing -= len(kept)
    return AnsweredQueries.concat(parts)


def _index_before(graph: KnowledgeGraph, split: str) -> Adjacency:
    return graph._index(SPLITS[SPLITS.index(split) - 1])


def _sample_shape(
    graph: KnowledgeGraph,
    split: str,
    name: str,
    wanted: int,
    rng: np.random.Generator,
) -> AnsweredQueries:
    adjacency, (op, arg) = graph._index(split), _TEMPLATES[name]
    rounds = wanted * _WALKS_PER_QUERY // _WALKS_PER_ROUND + _BARREN_ROUNDS
    parts: list[AnsweredQueries] = []
    seen: set[bytes] = set()
    barren = 0
    for _ in range(rounds):
        if len(seen) == wanted or barren == _BARREN_ROUNDS:
            break
        args = ground(adjacency, op, arg, _WALKS_PER_ROUND, rng)
        queries = QueryArrays.alike(op, args)
        answers = exact_answers(adjacency, queries, MAX_FACTS_READ)
        if split == 'train':
            found = AnsweredQueries.plain(queries, answers)
            usable = answers.counts > 0
        else:
            found, usable = _held_out(graph, split, name, queries, answers)

        kept = []
        for row in np.flatnonzero(usable):
            key = found.queries.arg[row * len(op) :][: len(op)].tobytes()
            if key not in seen and len(seen) < wanted:
                seen.add(key)
                kept.append(row)
        barren = 0 if kept else barren + 1
        parts.append(found.take(np.array(kept, dtype=np.int64)))
    return AnsweredQueries.concat(parts)


def _held_out(
    graph: KnowledgeGraph,
    split: str,
    name: str,
    queries: QueryArrays,
    answers: Ragged,
) -> tuple[AnsweredQueries, np.ndarray]:
    r"""Returns hard and easy answers, and which queries the protocol keeps."""
    answered = np.flatnonzero(answers.counts)
    queries, answers = queries.take(answered), answers.take(answered)
    easy = exact_answers(_index_before(graph, split), queries)
    hard = difference(answers, easy, graph.num_nodes)
    gained = hard.counts
    lost = easy.counts - (answers.counts - gained)
    usable = (gained > 0) & (np.maximum(gained, lost) <= MAX_CHANGED_ANSWERS)
    if name in NEGATION_SHAPES:
        usable &= lost > 0
    return AnsweredQueries(queries, hard, easy), usable
