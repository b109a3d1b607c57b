"""Asks many questions, and reports crashes and the slowest answers.

python benchmarks/parser_sweep.py GRAPH FILE... [--random 10000]
python benchmarks/parser_sweep.py Spider/valid/*.sqlite

A database without a FILE has its questions in NAME.jsonl. Random questions are
made of the graph's labels and names, of numbers, and of English operators.
"""

import argparse
import random
import tempfile
import time
import traceback
import warnings
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from torch_geometric_scone import qa
from torch_geometric_scone.cli import main as scone
from torch_geometric_scone.qa.text import Unanswerable, entity_text, lexicon

MAX_CHARACTERS = 500
NUMBERS = (
    '0',
    '1',
    '3',
    '-2',
    '0.5',
    '1997',
    '10,000',
    '2 million',
    '2001-02-03',
)
WORDS = (
    *lexicon.OPERATORS,
    *lexicon.BOUNDS,
    *sorted(lexicon.WH_WORDS | lexicon.EACH),
    *lexicon.ANY_AMOUNT.superlatives(True),
    *('of', 'the', 'in', 'and', ',', "'s", '"', 'top', 'than', 'sorted by'),
)


def random_questions(answerer: qa.Answerer, count: int) -> Iterator[str]:
    """One in fifty is as long as a question may be."""
    rng, graph = random.Random(0), answerer.run.graph
    labels = answerer._parser.labels
    ids = rng.choices(range(graph.num_nodes), k=500)
    names = [entity_text(graph, entity) for entity in ids]
    pools = [*map(' '.join, labels.words)], names, NUMBERS, WORDS
    for at in range(count):
        size = rng.randint(1, 12) if at % 50 else MAX_CHARACTERS
        chosen = rng.choices(pools, (3, 1, 1, 4), k=size)
        yield ' '.join(map(rng.choice, chosen))[:MAX_CHARACTERS]


def timed(answerer: qa.Answerer, text: str) -> float:
    """Returns the seconds for a question, or NaN if it crashed."""
    start = time.perf_counter()
    try:
        answerer.ask(text)
    except Unanswerable:
        pass
    except Exception:
        print(f'{text!r} crashed: {traceback.format_exc(-3)}', flush=True)
        return np.nan
    return time.perf_counter() - start


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument('paths', nargs='+', type=Path)
    parser.add_argument('--attributes')
    parser.add_argument('--random', type=int, default=0)
    args = parser.parse_args()
    warnings.simplefilter('ignore')

    jobs = [(args.paths[0], args.paths[1:])]
    if all(path.with_suffix('.jsonl').exists() for path in args.paths):
        jobs = [(path, [path.with_suffix('.jsonl')]) for path in args.paths]
    options = ['--attributes', args.attributes] if args.attributes else []
    seconds = {}
    for graph, files in jobs:
        with tempfile.TemporaryDirectory() as folder:
            scone(['load', str(graph), '--out', f'{folder}/run', *options])
            answerer = qa.train(f'{folder}/run')
            texts = [q.text for file in files for q in qa.read_questions(file)]
            for text in [*texts, *random_questions(answerer, args.random)]:
                seconds[graph, text] = timed(answerer, text)
    times = np.array(list(seconds.values()))
    _, slowest = list(seconds)[np.nanargmax(times)]
    print(
        f'{len(times):,} questions, {np.isnan(times).sum()} crashes. '
        f'The median took {1e3 * np.nanmedian(times):.0f} ms, and '
        f'{slowest!r} took {np.nanmax(times):.2f} s.'
    )
    raise SystemExit(int(np.isnan(times).any()))


if __name__ == '__main__':
    main()
