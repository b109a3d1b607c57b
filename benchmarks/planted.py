"""A made-up graph of ogbl-wikikg2's size, with regularities to find.

Every entity has a class and belongs to a community. A relation leads from a
few classes to one, mostly within a community, and else to an entity that is
popular everywhere. A fifth of the relations are symmetric, and a fifth follow
two others. The sizes of relations follow Zipf's law.
"""

import numpy as np

from torch_geometric_scone import KnowledgeGraph

NUM_NODES, NUM_RELATIONS, NUM_FACTS = 2_500_000, 535, 17_000_000
NUM_CLASSES, COMMUNITY_SIZE, LOCAL_SHARE = 20, 500, 0.7
# The graph lacks this share of the true facts.
MISSING = 0.1


def zipf(rng: np.random.Generator, limit: int, count: int) -> np.ndarray:
    return (np.exp(rng.random(count) * np.log(limit + 1)) - 1).astype(np.int64)


def true_facts(scale: float) -> np.ndarray:
    """Entity e has the class e % NUM_CLASSES, whose name is that entity's."""
    rng, size = np.random.default_rng(0), int(scale * NUM_NODES)
    entities = np.arange(size)
    pairs = [np.column_stack([entities, entities % NUM_CLASSES])[NUM_CLASSES:]]
    shares = 1 / np.arange(1, NUM_RELATIONS)
    # Some of the drawn facts repeat.
    total = 1.25 * (scale * NUM_FACTS / (1 - MISSING) - size)
    for number, share in enumerate(shares / shares.sum(), 1):
        count = int(total * share)
        if number % 5 == 0:
            first, second = (pairs[i] for i in rng.integers(1, 4, 2))
            first = first[: count // 2]
            at = np.searchsorted(second[:, 0], first[:, 1]) % len(second)
            found = np.column_stack([first[:, 0], second[at, 1]])
            found = found[second[at, 0] == first[:, 1]]
        else:
            classes = rng.choice(NUM_CLASSES, 1 + 12 // number, replace=False)
            head = NUM_CLASSES * rng.integers(size // NUM_CLASSES, size=count)
            place = zipf(rng, COMMUNITY_SIZE // NUM_CLASSES, count)
            near = head - head % COMMUNITY_SIZE + NUM_CLASSES * place
            far = NUM_CLASSES * (1 + zipf(rng, size // NUM_CLASSES - 1, count))
            tail = np.where(rng.random(count) < LOCAL_SHARE, near, far)
            found = np.column_stack(
                [head + rng.choice(classes, count), tail + classes[0]]
            )
        if number % 5 == 4:
            half = found[: count // 2]
            found = np.concatenate([half, half[:, ::-1]])
        keys = np.unique(found[found[:, 0] != found[:, 1]] @ [size, 1])
        pairs.append(np.column_stack(np.divmod(keys, size)))
    return np.concatenate(
        [np.insert(p, 1, 2 * i, axis=1) for i, p in enumerate(pairs)],
        dtype=np.int32,
    )


def make_graph(scale: float) -> tuple[KnowledgeGraph, np.ndarray]:
    """Also returns the true facts that the graph lacks."""
    facts = np.random.default_rng(1).permutation(true_facts(scale))
    ends = (len(facts) * (MISSING + np.array([0, 0.025, 0.05]))).astype(int)
    hidden, val, test, rest = np.split(facts, ends)
    graph = KnowledgeGraph(
        [f'Q{i}' for i in range(int(scale * NUM_NODES))],
        ['type', *(f'P{i}' for i in range(1, NUM_RELATIONS))],
        {'train': rest, 'val': val, 'test': test},
    )
    return graph, hidden.copy()
