"""Times whole training commands, and gives the test MRR of their predictors.

python benchmarks/first_minutes.py DATA --minutes 1 5 20 [--model complex]

Each run starts with no cached queries. With --queries, the MRR is that of the
graph reasoner on 300 queries of each shape, and else that of single facts.
"""

import argparse
import functools
import os
import tempfile

from common import SCONE, report, run_python, seconds

from torch_geometric_scone.training import evaluate, load_run


def measure(args: argparse.Namespace, minutes: float, folder: str) -> None:
    os.environ['SCONE_CACHE_DIR'] = folder
    command = ['train', args.data, f'--out={folder}/run', '--device=cpu']
    command += [f'--minutes={minutes}', f'--model={args.model}']
    total = seconds(functools.partial(run_python, *SCONE, *command))
    report(f'The command with --minutes {minutes:g}', total, 's', 60 * minutes)
    run = load_run(f'{folder}/run')
    if args.queries:
        queries = run.dataset(args.split).select(per_shape=300)
        metrics = evaluate(run.reasoner('graph', 'train'), queries)
        for name in ('avg_p', 'avg_n'):
            report(f'  MRR, {name}', 100 * metrics[name]['mrr'], '%')
    else:
        report(
            '  MRR', 100 * run.evaluate_triples(args.split).attrs['mrr'], '%'
        )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument('data')
    parser.add_argument('--minutes', type=float, nargs='+', default=[1])
    parser.add_argument('--model', default='arcone')
    parser.add_argument('--split', default='test')
    parser.add_argument('--queries', action='store_true')
    args = parser.parse_args()
    for minutes in args.minutes:
        with tempfile.TemporaryDirectory() as folder:
            measure(args, minutes, folder)


if __name__ == '__main__':
    main()
