"""Times the start of training on a made-up graph, with and without a hub.

python benchmarks/hub.py [--facts 100000 1000000]

In the graph with a hub, a fifth of the facts put every entity in one class.
"""

import argparse
import os
import tempfile
from pathlib import Path

import numpy as np
from common import UNTIL_FIRST_UPDATE, report, run_python, seconds

NUM_RELATIONS, FACTS_PER_ENTITY = 20, 5


def write_graph(path: Path, num_facts: int, has_hub: bool) -> None:
    rng, size = np.random.default_rng(0), num_facts // FACTS_PER_ENTITY
    facts = rng.integers([size, NUM_RELATIONS, size], size=(num_facts, 3))
    if has_hub:
        facts[:size] = [0, NUM_RELATIONS, size]
        facts[:size, 0] = np.arange(size)
    np.savetxt(path, facts, 'e%d\tr%d\te%d')


def start_seconds(folder: Path, num_facts: int, has_hub: bool) -> float:
    path = folder / f'{num_facts}-{has_hub}.tsv'
    write_graph(path, num_facts, has_hub)
    out = str(path.with_suffix(''))
    command = ['train', str(path), '--out', out, '--device=cpu']
    return seconds(lambda: run_python('-c', UNTIL_FIRST_UPDATE, *command))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument('--facts', type=int, nargs='+', default=[10**5, 10**6])
    args = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        os.environ['SCONE_CACHE_DIR'] = folder
        start_seconds(Path(folder), 60_000, True)  # Compiles the kernels.
        for count in args.facts:
            plain, hub = (
                start_seconds(Path(folder), count, has_hub)
                for has_hub in (False, True)
            )
            report(f'Start with a hub, {count:,} facts', hub, 's', plain)


if __name__ == '__main__':
    main()
