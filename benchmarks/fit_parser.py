"""Makes the parser's general weights and its context network from nothing.

python benchmarks/fit_parser.py DATA --out torch_geometric_scone/qa/parser

DATA holds Spider/train, GeoQuery, POLE, MetaQA, WC2014, air-routes, CK25 and
FB15k-237-betae. No valid or test question is read.
"""

import argparse
import json
import multiprocessing
import random
import time
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import numpy as np
from parser_corpus import Item, Searched, corpus, search_all
from parser_learning import (
    FIXED,
    SEED,
    Pool,
    confidences,
    fit,
    fit_confidence,
)

from torch_geometric_scone.qa.parser._context import ContextNetwork
from torch_geometric_scone.qa.parser._parser import MIN_CONFIDENCE

# Better weights find more of the right readings, so the questions are read in
# growing rounds, with a fit after each.
ROUNDS = (0, 100, 300, 700, 1400, 2500, 5000, None)
FOLDS, WORKERS = 3, 2


class Searcher:
    """Each process keeps its own graphs open."""

    def __init__(self, items: list[Item]) -> None:
        context = multiprocessing.get_context('spawn')
        self.workers = [
            ProcessPoolExecutor(1, context) for _ in range(WORKERS)
        ]
        # A small database stays with one process, since opening it takes long.
        graphs = graph_numbers(items)
        self.items, self.owners = (
            items,
            [
                (graphs[at] if item.source == 'Spider' else at) % WORKERS
                for at, item in enumerate(items)
            ],
        )

    def __call__(self, indices, weights, network) -> dict[int, Searched]:
        parts = [
            [at for at in sorted(indices) if self.owners[at] == worker]
            for worker in range(WORKERS)
        ]
        jobs = [
            worker.submit(
                search_all, [self.items[at] for at in part], weights, network
            )
            for worker, part in zip(self.workers, parts, strict=True)
        ]
        return {
            at: found
            for part, job in zip(parts, jobs, strict=True)
            for at, found in zip(part, job.result(), strict=True)
        }


def graph_numbers(items: list[Item]) -> np.ndarray:
    graphs = list(dict.fromkeys(item.graph for item in items))
    return np.array([graphs.index(item.graph) for item in items])


def report(title: str, items: list[Item], found: dict[int, Searched]) -> None:
    print(f'{time.strftime("%X")} {title}: best reading right / any found')
    for source in dict.fromkeys(item.source for item in items):
        own = [
            (
                bool(each.trials) and each.trials[0][1],
                each.readings is not None,
            )
            for at, each in found.items()
            if items[at].source == source and items[at].is_answerable
        ]
        if own:
            first, some = 100 * np.mean(own, axis=0)
            print(
                f'  {source} ({len(own)}): {first:.1f} / {some:.1f}',
                flush=True,
            )


def confidence(
    items: list[Item], found: dict[int, Searched]
) -> dict[str, float]:
    """Also reports what it gives on the graphs that it was not fitted on."""
    folds = graph_numbers(items) % FOLDS

    def fitted(indices):
        return fit_confidence([t for at in indices for t in found[at].trials])

    outcomes = dict.fromkeys(found, (False, False))
    for fold in range(FOLDS):
        weights = fitted([at for at in found if folds[at] != fold])
        held = [at for at in found if folds[at] == fold and found[at].trials]
        trials = [found[at].trials[0] for at in held]
        for at, (_, is_right, is_barred), x in zip(
            held, trials, confidences(trials, weights), strict=True
        ):
            is_answered = x >= MIN_CONFIDENCE and not is_barred
            outcomes[at] = (
                is_answered and is_right,
                is_answered and not is_right,
            )
    print('On held-out graphs: exact / wrong')
    for key in dict.fromkeys((i.source, i.is_answerable) for i in items):
        own = [
            x
            for at, x in outcomes.items()
            if (items[at].source, items[at].is_answerable) == key
        ]
        exact, wrong = 100 * np.mean(own or [(0, 0)], axis=0)
        name = key[0] if key[1] else 'unanswerable'
        print(f'  {name} ({len(own)}): {exact:.1f} / {wrong:.1f}')
    return fitted(list(found))


def save(
    folder: Path, weights: dict[str, float], network: ContextNetwork
) -> None:
    (folder / 'weights.json').write_text(json.dumps(weights, indent=0) + '\n')
    network.save(folder / 'context.safetensors')


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument('data', type=Path)
    parser.add_argument('--out', type=Path, required=True)
    args = parser.parse_args()

    items, pool = corpus(args.data), Pool()
    search, folds = Searcher(items), graph_numbers(items) % FOLDS
    order = [at for at, item in enumerate(items) if item.is_answerable]
    random.Random(0).shuffle(order)
    model = SEED | FIXED, ContextNetwork()
    for start, end in zip(ROUNDS, ROUNDS[1:], strict=False):
        if start:
            model = fit(pool, items, order[:start])
        found = search(order[start:end], *model)
        report(f'From question {start}', items, found)
        for at, each in found.items():
            pool.add(at, each)

    # The confidence must learn from graphs that the weights have not seen.
    models = [
        fit(pool, items, np.flatnonzero(folds != fold).tolist())
        for fold in range(FOLDS)
    ]
    found = {}
    for fold, model in enumerate(models):
        found |= search(np.flatnonzero(folds == fold).tolist(), *model)
    report('On held-out graphs', items, found)
    for at, each in found.items():
        pool.add(at, each)
    weights, network = fit(pool, items, order)
    save(args.out, weights | confidence(items, found), network)


if __name__ == '__main__':
    main()
