"""Times commands on made-up graphs that differ only in their number of
relations, or in a hub. The floor is the plain graph's cost.

python benchmarks/scaling.py [relations] [hub]

Times are CPU seconds of the whole command, without importing the library.
"""

import argparse
import os
import shutil
import statistics
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
from common import report

COMMAND = """
import resource, sys, time
import torch_geometric_scone.training
from torch_geometric_scone.cli import main

start = time.process_time()
assert main(sys.argv[1:]) == 0
memory = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
print(time.process_time() - start, memory / 1e6)
"""
# Entities, facts and relations, and whether a class holds every entity.
PAIRS = {
    'relations': [(1000, 10_000, 50, False), (1000, 10_000, 5000, False)],
    'hub': [(100_000, 500_000, 20, False), (100_000, 500_000, 20, True)],
}


def write_graph(
    path: Path, size: int, num_facts: int, num_relations: int, has_hub: bool
) -> None:
    rng = np.random.default_rng(0)
    facts = rng.integers([size, num_relations, size], size=(num_facts, 3))
    added = [[size + 1, 0, 1], [size + 1, 1, 2]]
    if has_hub:
        facts[:size] = added[1] = [size + 1, num_relations, size]
        facts[:size, 0] = np.arange(size)
    np.savetxt(path, facts, 'e%d\tr%d\te%d')
    np.savetxt(path.with_name('added.tsv'), added, 'e%d\tr%d\te%d')


def costs(folder: Path, graph: tuple) -> dict[str, list[float]]:
    """Returns each command's seconds and gigabytes."""
    shutil.rmtree(folder, ignore_errors=True)
    folder.mkdir()
    os.environ['SCONE_CACHE_DIR'] = str(folder / 'cache')
    write_graph(data := folder / 'facts.tsv', *graph)
    run = folder / 'run'
    commands = {
        'train --steps 5': ['train', data, '--out', run, '--steps=5'],
        'complete': ['complete', run],
        'complete --entity': ['complete', run, '--entity=e1'],
        'update': ['update', run, '--add', folder / 'added.tsv'],
    }
    found = {}
    for name, words in commands.items():
        command = [sys.executable, '-c', COMMAND, *words, '--device=cpu']
        done = subprocess.run(command, capture_output=True, check=True)
        found[name] = [*map(float, done.stdout.split()[-2:])]
    return found


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument('pairs', nargs='*', default=list(PAIRS))
    parser.add_argument('--repeat', type=int, default=3)
    args = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        for pair in args.pairs:
            turns = [
                [costs(Path(folder) / 'work', graph) for graph in PAIRS[pair]]
                for _ in range(args.repeat)
            ]
            for name in turns[0][0]:
                for at, unit in enumerate(('s', 'GB')):
                    plain, other = (
                        statistics.median(cost[name][at] for cost in side)
                        for side in zip(*turns, strict=True)
                    )
                    report(f'{name}, with the {pair}', other, unit, plain)


if __name__ == '__main__':
    main()
