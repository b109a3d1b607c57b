"""Times the default preset's batches, as they are prepared for a GPU.

python benchmarks/batches.py [DATA] [--workers 1 2]
"""

import argparse
import itertools
from contextlib import closing

import numpy as np
from common import report, seconds

from torch_geometric_scone.batches._prefetch import prefetched
from torch_geometric_scone.datasets import QueryDataset, load_graph
from torch_geometric_scone.training import Guesses, TrainLoader, preset

COUNT = 300


def loader_of(data, settings, device, model) -> TrainLoader:
    """The valid facts stand in for a predictor's guesses."""
    facts = (data.graph if isinstance(data, QueryDataset) else data).facts
    guesses = None
    if settings.guess_share > 0:
        guesses = Guesses(facts['val'], np.ones(len(facts['val'])))
    return TrainLoader(data, settings, device, model=model, guesses=guesses)


def batch_seconds(loader: TrainLoader, num_workers: int) -> float:
    with closing(prefetched(loader.unpinned, 0, num_workers)) as batches:
        list(itertools.islice(batches, 10))
        return seconds(lambda: list(itertools.islice(batches, COUNT))) / COUNT


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument('data', nargs='?', default='FB15k-237')
    parser.add_argument('--workers', type=int, nargs='+', default=[1, 2])
    args = parser.parse_args()
    graph = load_graph(args.data)
    settings = preset('default', graph)
    loader = loader_of(graph, settings, 'cpu', settings.build_model(graph))
    for count in args.workers * 2:
        each = 1e3 * batch_seconds(loader, count)
        report(f'A batch, with {count} processes', each, 'ms')


if __name__ == '__main__':
    main()
