"""Trains a default run on the graph of planted.py, and asks it for facts.

python benchmarks/large.py train RUN [--scale SHARE]
python benchmarks/large.py complete RUN
python benchmarks/large.py serve RUN
"""

import argparse
import time
from pathlib import Path

import numpy as np
from common import peak_gigabytes, report, seconds
from fastapi.testclient import TestClient
from planted import make_graph

from torch_geometric_scone.server import create_app
from torch_geometric_scone.training import load_run, train

HIDDEN = 'hidden.npy'
NUM_QUERIES = 200


def time_training(folder: Path, scale: float) -> None:
    graph, hidden = make_graph(scale)
    print(graph, flush=True)
    total = seconds(lambda: train(graph, folder, device='cpu'))
    report('A default run', total / 60, 'min')
    np.save(folder / HIDDEN, hidden)


def time_completing(folder: Path) -> None:
    start = time.perf_counter()
    run = load_run(folder)
    table = run.complete(top=1000)
    report('Opening, and 1,000 facts', time.perf_counter() - start, 's')
    graph = run.graph
    facts = [
        (graph.entity_id(h), graph.relation_id(r), graph.entity_id(t))
        for h, r, t in table[['head', 'relation', 'tail']].to_numpy()
    ]
    hidden = graph.fact_keys(np.load(folder / HIDDEN))
    is_true = np.isin(graph.fact_keys(np.array(facts)), hidden)
    report('  their mean probability', 100 * table['probability'].mean(), '%')
    report('  the share that is true', 100 * is_true.mean(), '%')
    if not is_true.all():
        print(
            table[~is_true]
            .groupby(['relation', 'rule'], dropna=False)
            .size()
            .nlargest(3)
        )


def time_serving(folder: Path) -> None:
    """Asks for the tails of hidden facts, twice. The first time, the engine
    also loads the relations."""
    hidden = np.load(folder / HIDDEN)
    with TestClient(create_app(folder), 'http://127.0.0.1') as client:

        def ask(head: int, relation: int, tail: int) -> tuple[float, bool]:
            start = time.perf_counter()
            name = f'P{relation // 2}' if relation else 'type'
            sparql = f'SELECT ?x {{ :Q{head} :{name} ?x }}'
            reply = client.post('/api/query', json={'query': sparql})
            rows = reply.raise_for_status().json()['rows']
            is_found = any(row['x'] == f'Q{tail}' for row in rows)
            return 1e3 * (time.perf_counter() - start), is_found

        facts = hidden[:NUM_QUERIES].tolist()
        for title in ('first', 'second'):
            times, found = zip(*(ask(*fact) for fact in facts), strict=True)
            for share in (50, 95, 100):
                name = f'One hop, {title} time, percentile {share}'
                report(name, np.percentile(times, share), 'ms')
    report('  the hidden tail is among the rows', 100 * np.mean(found), '%')


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument('job', choices=['train', 'complete', 'serve'])
    parser.add_argument('run', type=Path)
    parser.add_argument('--scale', type=float, default=1.0)
    args = parser.parse_args()
    if args.job == 'train':
        time_training(args.run, args.scale)
    elif args.job == 'complete':
        time_completing(args.run)
    else:
        time_serving(args.run)
    report('Peak memory', peak_gigabytes(), 'GB')


if __name__ == '__main__':
    main()
