"""Times load_graph on made-up graphs of growing size, in new processes."""

import argparse
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np

LOAD = """
import resource, sys, time
from torch_geometric_scone.datasets import load_graph
start = time.perf_counter()
load_graph(sys.argv[1])
peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024 / 1e9
print(f'{time.perf_counter() - start:5.1f} s, {peak:.2f} GB')
"""
ROWS = {
    'tsv': 'entity_{}\trelation_{}\tentity_{}\n',
    'csv': '"Entity {}","relation {}","Entity {}"\n',
    'nt': '<http://example.org/entity_{}> <http://example.org/relation_{}> '
    '<http://example.org/entity_{}> .\n',
}

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument(
    '--facts', type=int, nargs='+', default=[1_250_000, 2_500_000, 5_000_000]
)
args = parser.parse_args()

for size in args.facts:
    rng = np.random.default_rng(0)
    facts = rng.integers([size // 5, 200, size // 5], size=(size, 3))
    for suffix, row in ROWS.items():
        with tempfile.TemporaryDirectory() as folder:
            path = Path(folder, f'facts.{suffix}')
            with path.open('w') as file:
                for part in np.array_split(facts, 100):
                    file.writelines(row.format(*f) for f in part.tolist())
            print(f'{size:>10,} facts, {suffix:4}', end='', flush=True)
            subprocess.run([sys.executable, '-c', LOAD, path], check=True)
