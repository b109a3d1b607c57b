"""Ranks the rows of triangles, beside each of their spanning trees.

python benchmarks/cycles.py RUN

A triangle's three relations are those of a held-out fact and of a path between
its ends. The reasoner reads the train facts, and a predicted row is right if
all of the graph's facts give it. A spanning tree predicts along two sides, and
is helped by having to find the third among the stated facts. With
--anchored, one more fact of a corner narrows the query.
"""

import argparse
import itertools
import time

import numpy as np
from common import report

from torch_geometric_scone import KnowledgeGraph
from torch_geometric_scone.sparql import spell
from torch_geometric_scone.training import load_run

TOP = 100


def triple(
    graph: KnowledgeGraph,
    source: str,
    relation: int,
    target: str,
    is_stated: bool = False,
) -> str:
    """No fact is predicted for a choice of paths."""
    ends = (target, source) if relation % 2 else (source, target)
    name = spell(graph.relations[relation // 2])
    return f'{ends[0]} {f"({name}|{name})" if is_stated else name} {ends[1]} .'


def triangles(graph: KnowledgeGraph, split: str, is_anchored: bool):
    """Yields three relations that lead around a triangle, and an anchor."""
    index, rng, seen = (
        graph.adjacency('train'),
        np.random.default_rng(0),
        set(),
    )
    for a, first, b in rng.permutation(graph.facts[split])[:20_000].tolist():
        (_, of_a, near_a), (_, of_b, near_b) = (
            index.leaving(np.array([end])) for end in (a, b)
        )
        corners = np.setdiff1d(np.intersect1d(near_a, near_b), [a, b])
        if len(corners) == 0 or a == b:
            continue
        c = rng.choice(corners)
        relations = (
            first,
            int(rng.choice(of_b[near_b == c])),
            int(rng.choice(of_a[near_a == c])) ^ 1,
        )
        at, anchor = rng.integers(len(of_a)), ''
        if is_anchored:
            anchor = triple(
                graph, '?a', of_a[at], spell(graph.entities[near_a[at]])
            )
        if (relations, anchor) not in seen:
            seen.add((relations, anchor))
            yield relations, anchor


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument('run')
    parser.add_argument('--anchored', action='store_true')
    parser.add_argument('--count', type=int, default=40)
    parser.add_argument('--split', default='test')
    args = parser.parse_args()
    run = load_run(args.run)
    graph, reasoner = run.graph, run.reasoner('graph', 'train')
    stated, true = graph.adjacency('train'), graph.adjacency('test')
    shares, times = [], []
    found = triangles(graph, args.split, args.anchored)
    for relations, anchor in itertools.islice(found, args.count):
        sides = list(
            zip(('?a', '?b', '?c'), relations, ('?b', '?c', '?a'), strict=True)
        )
        row = []
        for left_out in (None, *sides):
            pattern = [
                triple(graph, *side, side is left_out) for side in sides
            ]
            query = (
                f'SELECT DISTINCT ?a ?b ?c {{ {" ".join(pattern)} {anchor} }}'
            )
            start = time.perf_counter()
            result = reasoner.result(query, predicted=TOP, timeout=300)
            if left_out is None:
                times.append(time.perf_counter() - start)
            table = result.to_frame().query('not known')
            a, b, c = (
                np.array([graph.entity_id(n) for n in table[v]], int)
                for v in 'abc'
            )
            facts = [
                np.column_stack([s, s * 0 + r, t])
                for s, r, t in zip(
                    (a, b, c), relations, (b, c, a), strict=True
                )
            ]
            is_true, is_known = (
                np.all([index.are_stated(f) for f in facts], axis=0)
                for index in (true, stated)
            )
            row.append((is_true & ~is_known).sum() / TOP)
        shares.append(row)
    cycle, *trees = np.array(shares).T
    report(
        f'Right among {TOP} predicted rows, of {len(cycle)} triangles',
        100 * cycle.mean(),
        '%',
    )
    report(
        'Of the best spanning tree of each',
        100 * np.max(trees, axis=0).mean(),
        '%',
    )
    report(
        'Triangles for which a tree does better',
        (np.max(trees, axis=0) > cycle).sum(),
        '',
    )
    report('Median time, with the known rows', 1000 * np.median(times), 'ms')


if __name__ == '__main__':
    main()
