"""Times answering a query, and loading tables of up to 5 million facts.

python benchmarks/answers.py RUN
"""

import argparse
import csv
import functools
import tempfile
from pathlib import Path

import numpy as np
import torch
from common import SCONE, report, run_python, seconds

from torch_geometric_scone.training import load_run

SIZES = (500_000, 5_000_000)


def time_queries(folder: str) -> None:
    run = load_run(folder)
    three_hops = run.dataset('val').select('3p', per_shape=200)
    texts = [run.graph.to_sparql(query) for query in three_hops]
    run.query(texts[0])
    times = [
        seconds(functools.partial(run.query, text, explain=True))
        for text in texts
    ]
    for name, share in (('median', 50), ('95th percentile', 95)):
        value = 1e3 * np.percentile(times, share)
        report(f'Three hops with explanations, {name}', value, 'ms')

    commands = (
        [*SCONE, 'query', folder, texts[0], '--explain', '--top=10'],
        ['-c', 'import torch_geometric'],
    )
    pairs = [
        [seconds(functools.partial(run_python, *c)) for c in commands]
        for _ in range(7)
    ]
    command, importing = np.median(pairs, axis=0)
    report('scone query, beside importing PyG', command, 's', importing)


def write_facts(path: Path, count: int) -> None:
    """Made-up facts with skewed degrees, five for each entity."""
    rng = np.random.default_rng(0)
    with path.open('w') as file:
        for _ in range(count // 100_000):
            head, relation, tail = rng.random((3, 100_000))
            ids = [head * count / 5, 100 * relation**2, tail**3 * count / 5]
            file.writelines(
                f'Entity number {h},relation_{r},"Entity number {t}"\n'
                for h, r, t in np.array(ids, int).T.tolist()
            )


def time_table(path: Path, count: int) -> None:
    def split_into_cells() -> None:
        with path.open(newline='') as file:
            for _ in csv.reader(file):
                pass

    write_facts(path, count)
    peaks = []
    total = seconds(
        lambda: peaks.append(run_python(*SCONE, 'inspect', str(path)))
    )
    importing = seconds(lambda: run_python('-c', 'import torch_geometric'))
    floor = importing + seconds(split_into_cells)
    report(f'scone inspect, {count:,} facts', total, 's', floor)
    report('  peak memory', peaks[0], 'GB')


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument('run', help='a trained run, such as one of FB15k-237')
    args = parser.parse_args()

    print(f'{torch.get_num_threads()} threads, torch {torch.__version__}')
    # First, since a child's peak memory starts from its parent's.
    with tempfile.TemporaryDirectory() as folder:
        for count in SIZES:
            time_table(Path(folder) / 'facts.csv', count)
    time_queries(args.run)


if __name__ == '__main__':
    main()
