"""Measures what text adds to predictions.

python benchmarks/text.py gain RUN
python benchmarks/text.py unseen DATA --attributes FILE --out RUN
python benchmarks/text.py later RUN NEW_NODES ADDED_FACTS RELATION
"""

import argparse
import shutil
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd
import torch
from common import report
from prediction import NAMES, ids_of

from torch_geometric_scone import KnowledgeGraph
from torch_geometric_scone.datasets import load_graph
from torch_geometric_scone.evaluation import BASELINES
from torch_geometric_scone.learning import fitted_predictor
from torch_geometric_scone.prediction import Probabilities, fact_ranks
from torch_geometric_scone.query import RDF
from torch_geometric_scone.training import Run, load_run, train


def gain(args: argparse.Namespace) -> None:
    """Fits a predictor over the run's ComplEx without and with text."""
    run, ranks = load_run(args.run), []
    graph, model = run.graph, run.require_predictor().model
    for text in (False, True):
        settings = run.settings.replace(text=text)
        predictor = fitted_predictor(model, graph, settings, effort=1.0)
        score = Probabilities(predictor, graph, 'train')
        found = fact_ranks(score, graph.facts['test'], graph.adjacency('test'))
        ranks.append(100 * (1 / found).mean(axis=1))
        report(f'Test MRR, text={text}', ranks[-1].mean(), '%')
    gains = ranks[1] - ranks[0]
    report('Standard error of the gain', gains.std() / len(gains) ** 0.5, '%')


def unseen(args: argparse.Namespace) -> None:
    """Trains without a tenth of the entities, and adds only their text."""
    whole = load_graph(args.data, attributes=args.attributes)
    is_new = np.random.default_rng(args.seed).random(whole.num_nodes) < 0.1
    names, values = np.array(whole.entities), whole.values.astype(str)
    is_theirs = values['entity'].isin(names[is_new])
    if not args.out.exists():
        ids = (~is_new).cumsum() - 1
        facts = {}
        for split, rows in whole.facts.items():
            facts[split] = rows = rows[~is_new[rows[:, ::2]].any(axis=1)]
            rows[:, ::2] = ids[rows[:, ::2]]
        graph = KnowledgeGraph(names[~is_new].tolist(), whole.relations, facts)
        graph.values = values[~is_theirs]
        train(
            graph, args.out, model='complex', text=True, minutes=args.minutes
        )
    run = updated(
        args.out, values[is_theirs][['entity', 'attribute', 'value']]
    )
    facts = whole.facts_up_to('test')
    facts = facts[is_new[facts[:, ::2]].any(axis=1)]
    facts[:, ::2] = pd.Index(run.graph.entities).get_indexer(names)[
        facts[:, ::2]
    ]
    facts = facts[(facts >= 0).all(axis=1)]
    some = np.random.default_rng(0).permutation(facts)[:3000]
    ranks = fact_ranks(run.probabilities(), some, truth(run.graph, facts))
    report(
        f'MRR of both ends of {len(some):,} facts',
        100 * (1 / ranks).mean(),
        '%',
    )
    is_target = some[:, [2, 0]] >= (~is_new).sum()
    report(
        'Where the answer is old', 100 * (1 / ranks[~is_target]).mean(), '%'
    )
    report('Where the answer is new', 100 * (1 / ranks[is_target]).mean(), '%')


def later(args: argparse.Namespace) -> None:
    """Ranks the tails of later facts among the old entities of one class."""
    size, run = (
        load_run(args.run).graph.num_nodes,
        updated(args.run, args.nodes),
    )
    graph, added = run.graph, pd.read_csv(args.facts, dtype=str)
    facts = ids_of(graph, added.set_axis(NAMES, axis=1))
    facts = facts[facts[:, 1] == graph.relation_id(args.relation)]
    members = graph.answer(graph.subjects(RDF + 'type', args.among))
    is_other = torch.ones(graph.num_nodes, dtype=torch.bool)
    is_other[members[members < size]] = False
    scorers = {
        'predictor': run.probabilities(),
        'popularity': BASELINES['popularity'](graph, 'test'),
    }
    asked = facts[~is_other.numpy()[facts[:, 2]]]
    for name, score in scorers.items():
        ranks = fact_ranks(
            lambda *slots, score=score: score(*slots).masked_fill(
                is_other, -1
            ),
            asked,
            truth(graph, facts),
        )[:, 0]
        for age, rows in (
            ('old', asked[:, 0] < size),
            ('new', asked[:, 0] >= size),
        ):
            title = f'MRR of {rows.sum():,} facts of {age} heads, {name}'
            report(title, 100 * (1 / ranks[rows]).mean(), '%')


def updated(folder: Path, add: object) -> Run:
    with tempfile.TemporaryDirectory() as place:
        run = load_run(shutil.copytree(folder, Path(place) / 'run'))
        run.update(add)
    return run


def truth(graph: KnowledgeGraph, facts: np.ndarray) -> object:
    every = np.concatenate([graph.facts_up_to('test'), facts])
    return graph.with_facts({'train': every}).adjacency('train')


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    commands = parser.add_subparsers(required=True)
    adders = {}
    for function, positional in (
        (gain, ['run']),
        (unseen, ['data']),
        (later, ['run', 'nodes', 'facts', 'relation']),
    ):
        subparser = commands.add_parser(function.__name__)
        subparser.set_defaults(function=function)
        adders[function] = subparser.add_argument
        for name in positional:
            subparser.add_argument(name)
    adders[unseen]('--attributes')
    adders[unseen]('--out', type=Path, required=True)
    adders[unseen]('--minutes', type=float, default=5.0)
    adders[unseen]('--seed', type=int, default=0)
    adders[later]('--among', default='Technique')
    args = parser.parse_args()
    args.function(args)


if __name__ == '__main__':
    main()
