import numpy as np


def inverse_facts(facts: np.ndarray) -> np.ndarray:
    r"""The same facts, read from their other end."""
    source, relation, target = facts.T
    return np.column_stack([target, relation ^ 1, source])


def hold_out(
    facts: np.ndarray, num_nodes: int, fraction: float, seed: int
) -> np.ndarray:
    r"""Returns each fact's split: 0 (train), 1 (val) or 2 (test)."""
    head, relation, tail = facts.T
    keys = pair_keys(facts, num_nodes)
    order = keys.argsort()
    keys.sort()
    pair = np.zeros(len(keys), np.int32)
    pair[order[1:]] = (keys[1:] != keys[:-1]).cumsum(dtype=np.int32)
    del keys, order  # These few steps need half of the memory of np.unique.
    size = int(pair.max(initial=-1)) + 1
    rank = np.random.default_rng(seed).permutation(size).astype(np.int32)[pair]

    # Each entity and relation keeps its first pair in that random order.
    first = np.full(num_nodes + relation.max(initial=0) + 1, size, np.int32)
    for owner in (head, tail, num_nodes + relation):
        np.minimum.at(first, owner, rank)
    is_free = np.ones(size + 1, dtype=bool)
    is_free[first] = False
    free = np.flatnonzero(is_free[:-1])[::-1]

    count = min(round(fraction * size), len(free) // 2)
    part = np.zeros(size, dtype=np.int8)
    part[free[0 : 2 * count : 2]] = 1
    part[free[1 : 2 * count : 2]] = 2
    return part[rank]


def one_per_pair(facts: np.ndarray, num_nodes: int, seed: int) -> np.ndarray:
    r"""Returns the row of one random fact between each two entities."""
    order = np.random.default_rng(seed).permutation(len(facts))
    keys = pair_keys(facts[order], num_nodes)
    return order[np.unique(keys, return_index=True)[1]]


def pair_sizes(facts: np.ndarray, num_nodes: int) -> np.ndarray:
    r"""Returns how many facts lie between each fact's two entities."""
    _, pair, sizes = np.unique(
        pair_keys(facts, num_nodes), return_inverse=True, return_counts=True
    )
    return sizes[pair]


def assign_folds(
    facts: np.ndarray, num_nodes: int, count: int, rng: np.random.Generator
) -> np.ndarray:
    r"""Returns each fact's fold, one of ``count``. The facts between two
    entities, and those of an entity with few, are spread evenly."""
    pairs, pair = np.unique(pair_keys(facts, num_nodes), return_inverse=True)
    ends = np.sort(facts[:, ::2], axis=1)
    degree = np.bincount(ends.ravel())[ends]
    owner = np.where(degree[:, 0] <= degree[:, 1], *ends.T)
    order = np.lexsort((rng.permutation(len(pairs))[pair], owner))
    return np.argsort(order) % count


def pair_keys(facts: np.ndarray, num_nodes: int) -> np.ndarray:
    keys = np.minimum(facts[:, 0], facts[:, 2], dtype=np.int64)
    keys *= num_nodes
    keys += np.maximum(facts[:, 0], facts[:, 2])
    return keys
