r"""The benchmarks' sampling protocol."""

from collections.abc import Mapping, Sequence
from functools import lru_cache

import numpy as np
from pandas.util import hash_array

from .._progress import tracked
from .._ragged import Ragged
from ..query import (
    DE_MORGAN_SHAPES,
    NEGATION_SHAPES,
    POSITIVE_SHAPES,
    SHAPES,
    AnsweredQueries,
    Operator,
    QueryArrays,
    arity,
    named_template,
)
from ._adjacency import Adjacency
from ._graph import SPLITS, KnowledgeGraph
from ._grounding import ground
from ._traversal import answers_within, difference, exact_answers

# Training queries of each shape, per one-hop query.
NEGATION_RATIO = 0.1
TRAIN_MIX = {
    **dict.fromkeys(('1p', '2p', '3p', '2i', '3i'), 1.0),
    **dict.fromkeys(NEGATION_SHAPES, NEGATION_RATIO),
}
# Held-out queries of each shape, unless there are fewer one-hop queries.
HELD_OUT_COUNTS = {'val': 1000, 'test': 5000}
# From so many entities, few queries can be ranked, so this many are valid.
_HUGE_FROM, _HUGE_COUNT = 1_000_000, 100
MAX_CHANGED_ANSWERS = 100
# A sampled query reads at most this many facts. That is more than FB15k-237
# has; through the hubs of a large graph a query could read millions.
MAX_FACTS_READ = 2**20
# A shape's walks read this many facts for each query asked for. After that,
# those that would read more than a few are passed over, so hubs cost no time.
_FACTS_PER_QUERY, _LEAN_FACTS = 50_000, 500
# Where one hop can reach so many entities, as from a class, most of those
# facts would go to queries with too many answers. The walks then get fewer.
_HUB_SIZE, _FACTS_BESIDE_A_HUB = 10_000, 2_000

# Raised when a seed gives other queries, so that cached ones are drawn anew.
SAMPLER_VERSION = 4

_template = lru_cache(maxsize=256)(named_template)
_WALKS_PER_ROUND = 4096
# A shape that a graph has too few of is given up after this many walks per
# query asked for, or after this many rounds in a row that find none.
_WALKS_PER_QUERY = 1000
_BARREN_ROUNDS = 8
# A training batch is given up after this many rounds in a row without a query.
_BARREN_BATCH_ROUNDS = 2000


def answer_for_split(
    graph: KnowledgeGraph, split: str, queries: QueryArrays
) -> AnsweredQueries:
    r"""Computes the answers, which for held-out splits are hard and easy."""
    answers = exact_answers(graph.adjacency(split), queries)
    if split == 'train':
        return AnsweredQueries.plain(queries, answers)
    easy = exact_answers(_index_before(graph, split), queries)
    hard = difference(answers, easy, graph.num_nodes)
    return AnsweredQueries(queries, hard, easy)


def other_answers(
    graph: KnowledgeGraph, split: str, queries: QueryArrays, answers: Ragged
) -> Ragged:
    r"""The easy answers that go with a choice of ``answers``: all others that
    hold on the facts up to the split, or on those before it."""
    _, hard, easy = answer_for_split(graph, split, queries)
    return difference(Ragged.joined(easy, hard), answers, graph.num_nodes)


def sample_split(
    graph: KnowledgeGraph,
    split: str,
    seed: int = 0,
    count: int | None = None,
    shapes: Sequence[str] = POSITIVE_SHAPES + NEGATION_SHAPES,
) -> dict[str, AnsweredQueries]:
    r"""Samples a split's queries by shape. ``count`` overrides the number per
    shape; one-hop queries are listed, not sampled. ``shapes`` are those of a
    held-out split."""
    one_hop = one_hop_queries(graph, split)
    if split == 'train':
        count = one_hop.queries.size if count is None else count
        counts = {name: int(count * mix) for name, mix in TRAIN_MIX.items()}
    else:
        num_slots = len(_slots(graph, split))
        if count is None or num_slots == 0:
            count = min(_held_out_count(graph, split), num_slots)
        counts = dict.fromkeys(shapes, count)
    return {
        name: one_hop
        if name == '1p'
        else sample_shape(graph, split, name, wanted, seed)
        for name, wanted in tracked(counts.items(), 'Sampling')
    }


def one_hop_queries(graph: KnowledgeGraph, split: str) -> AnsweredQueries:
    r"""Lists those that a fact of the split answers."""
    queries = QueryArrays.alike(_template('1p')[0], _slots(graph, split))
    answered = answer_for_split(graph, split, queries)
    if split == 'train':
        return answered
    usable = answered.answers.counts <= MAX_CHANGED_ANSWERS
    return answered.take(np.flatnonzero(usable))


def _slots(graph: KnowledgeGraph, split: str) -> np.ndarray:
    index = Adjacency.of(
        graph.facts[split], graph.num_nodes, graph.num_relations
    )
    return index.slots(np.arange(len(index.relation)))


def de_morgan_twins(
    by_shape: dict[str, AnsweredQueries],
) -> dict[str, AnsweredQueries]:
    r"""Returns the union queries again, in De Morgan's form."""
    twins = {}
    for twin, name in DE_MORGAN_SHAPES.items():
        if name in by_shape:
            queries = by_shape[name].queries
            op, arg = _template(twin)
            args = np.tile(arg, (queries.size, 1))
            ids = queries.arg[queries.op <= Operator.PROJECTION]
            has_id = op <= Operator.PROJECTION
            args[:, has_id] = ids.reshape(queries.size, has_id.sum())
            rewritten = QueryArrays.alike(op, args)
            twins[twin] = by_shape[name]._replace(queries=rewritten)
    return twins


def train_mix(negation_ratio: float) -> dict[str, float]:
    return TRAIN_MIX | dict.fromkeys(NEGATION_SHAPES, negation_ratio)


def sample_batch(
    adjacency: Adjacency,
    size: int,
    rng: np.random.Generator,
    max_facts: int,
    shares: Mapping[str, float] = TRAIN_MIX,
) -> AnsweredQueries:
    r"""Draws training queries independently, so that they may repeat."""
    mix = np.array(list(shares.values()))
    parts, missing, barren = [], size, 0
    while missing > 0:
        counts = rng.multinomial(missing + 8, mix / mix.sum())
        drawn = []
        for name, count in zip(shares, counts, strict=True):
            op, arg = _template(name)
            if name == '1p':
                slots = rng.integers(len(adjacency.relation), size=count)
                args = adjacency.slots(slots)
            else:
                args = ground(adjacency, op, arg, count, rng)
            drawn.append(QueryArrays.alike(op, args))
        queries = QueryArrays.concat(drawn)
        answers = exact_answers(adjacency, queries, max_facts)
        kept = rng.permutation(np.flatnonzero(answers.counts))[:missing]
        parts.append(AnsweredQueries.plain(queries, answers).take(kept))
        missing -= len(kept)
        barren = 0 if len(kept) > 0 else barren + 1
        if barren == _BARREN_BATCH_ROUNDS:
            raise ValueError(
                f'The train facts give next to no queries of the shapes '
                f'{", ".join(shares)}'
            )
    return AnsweredQueries.concat(parts)


def _held_out_count(graph: KnowledgeGraph, split: str) -> int:
    is_cut = split == 'val' and graph.num_nodes >= _HUGE_FROM
    return _HUGE_COUNT if is_cut else HELD_OUT_COUNTS[split]


def _index_before(graph: KnowledgeGraph, split: str) -> Adjacency:
    return graph.adjacency(SPLITS[SPLITS.index(split) - 1])


def sample_shape(
    graph: KnowledgeGraph, split: str, name: str, wanted: int, seed: int
) -> AnsweredQueries:
    r"""Samples up to ``wanted`` distinct queries of any shape."""
    adjacency, (op, arg) = graph.adjacency(split), _template(name)
    shape = [list(SHAPES).index(name)] if name in SHAPES else name.encode()
    rng = np.random.default_rng((seed, SPLITS.index(split), *shape))
    if name == '1p':  # Walks would favour the queries with many answers.
        listed = one_hop_queries(graph, split)
        return listed.take(rng.permutation(listed.queries.size)[:wanted])
    rounds = wanted * _WALKS_PER_QUERY // _WALKS_PER_ROUND + _BARREN_ROUNDS
    parts: list[AnsweredQueries] = []
    seen: set[int] = set()
    has_hub = adjacency.slot_size.max(initial=0) >= _HUB_SIZE
    each = _FACTS_BESIDE_A_HUB if has_hub else _FACTS_PER_QUERY
    barren, left = 0, each * max(wanted, _held_out_count(graph, 'val'))
    for _ in range(rounds):
        if len(seen) == wanted or barren == _BARREN_ROUNDS:
            break
        args = ground(adjacency, op, arg, _WALKS_PER_ROUND, rng)
        queries = QueryArrays.alike(op, args)
        answers, left = answers_within(
            adjacency, queries, MAX_FACTS_READ, left, _LEAN_FACTS
        )
        if split == 'train':
            found = AnsweredQueries.plain(queries, answers)
            usable = answers.counts > 0
        else:
            found, usable = held_out(
                graph, split, queries, answers, MAX_CHANGED_ANSWERS
            )

        kept, rows = [], np.flatnonzero(usable)
        args = found.queries.arg.reshape(-1, len(op))
        keys = _identities(op, arg, args[rows])
        for row, key in zip(rows, keys, strict=True):
            if key not in seen and len(seen) < wanted:
                seen.add(key)
                kept.append(row)
        barren = 0 if kept else barren + 1
        parts.append(found.take(np.array(kept, dtype=np.int64)))
    return AnsweredQueries.concat(parts)


def _identities(
    op: np.ndarray, arg: np.ndarray, args: np.ndarray
) -> list[int]:
    r"""A hash of each query of one shape, whatever its branches' order."""
    stack: list[np.ndarray] = []
    for code, count, column in zip(op.tolist(), arg, args.T, strict=True):
        first = len(stack) - arity(code, count)
        node_hash = hash_array(column * len(Operator) + code)
        stack[first:] = [hash_array(sum(stack[first:], 3 * node_hash))]
    return stack[0].tolist()


def held_out(
    graph: KnowledgeGraph,
    split: str,
    queries: QueryArrays,
    answers: Ragged,
    max_changed: int,
) -> tuple[AnsweredQueries, np.ndarray]:
    r"""Returns hard and easy answers, and which queries the protocol keeps."""
    answered = np.flatnonzero(answers.counts)
    queries, answers = queries.take(answered), answers.take(answered)
    easy = exact_answers(_index_before(graph, split), queries)
    hard = difference(answers, easy, graph.num_nodes)
    gained = hard.counts
    lost = easy.counts - (answers.counts - gained)
    usable = (gained > 0) & (np.maximum(gained, lost) <= max_changed)
    # A negation must matter: the held-out facts take an answer away.
    if _has_odd_negation(queries.take(np.arange(min(1, queries.size)))):
        usable &= lost > 0
    return AnsweredQueries(queries, hard, easy), usable


def _has_odd_negation(query: QueryArrays) -> bool:
    r"""Whether a new fact can cost the query an answer, which it cannot where
    negations cancel, as in De Morgan's form of a union."""
    counts = query.num_negations()[query.op == Operator.PROJECTION]
    return bool((counts % 2 == 1).any())
