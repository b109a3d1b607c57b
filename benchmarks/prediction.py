"""Measures predictions on facts that the library has not been shown.

python benchmarks/prediction.py later RUN ADDED_FACTS RELATION
python benchmarks/prediction.py hidden DATA --out RUN
python benchmarks/prediction.py false RUN FOLDER
python benchmarks/prediction.py audit DATA --out RUN
python benchmarks/prediction.py impossible DATA --out RUN
"""

import argparse
import shutil
import tempfile
from collections.abc import Callable
from pathlib import Path

import numpy as np
import pandas as pd
import torch
from common import report, seconds

from torch_geometric_scone import KnowledgeGraph
from torch_geometric_scone.datasets import load_graph
from torch_geometric_scone.prediction import Probabilities, fact_ranks
from torch_geometric_scone.query import RDF, one_hop
from torch_geometric_scone.training import Run, load_run, train

NAMES = ['head', 'relation', 'tail']


def named_facts(graph: KnowledgeGraph) -> pd.DataFrame:
    head, relation, tail = np.concatenate(list(graph.facts.values())).T
    entities, relations = np.array(graph.entities), np.array(graph.relations)
    columns = entities[head], relations[relation // 2], entities[tail]
    return pd.DataFrame(dict(zip(NAMES, columns, strict=True)))


def ids_of(graph: KnowledgeGraph, facts: pd.DataFrame) -> np.ndarray:
    """Leaves out the facts with a name that the graph does not have."""
    entities, relations = pd.Index(graph.entities), pd.Index(graph.relations)
    ids = np.column_stack(
        [
            entities.get_indexer(facts['head']),
            2 * relations.get_indexer(facts['relation']),
            entities.get_indexer(facts['tail']),
        ]
    )
    return ids[(ids >= 0).all(axis=1)]


def report_ranks(run: Run, facts: np.ndarray, **others: Callable) -> None:
    """Ranks both ends of new facts against all entities."""
    graph = run.graph
    every = np.concatenate([*graph.facts.values(), facts])
    whole = KnowledgeGraph(graph.entities, graph.relations, {'train': every})
    scorers = {
        'the graph reasoner': lambda *ids: run.reasoner()(one_hop(*ids)),
        'ComplEx alone': lambda *ids: run.predictor.model(one_hop(*ids)),
        **others,
    }
    for name, score in scorers.items():
        ranks = fact_ranks(score, facts, whole.adjacency('train'))
        title = f'MRR of {len(facts):,} facts, {name.replace("_", " ")}'
        report(title, 100 * (1 / ranks).mean(), '%')


def later(args: argparse.Namespace) -> None:
    run = load_run(args.run)
    graph, relation = run.graph, run.graph.relation_id(args.relation)
    stated = np.concatenate(list(graph.facts.values()))
    head, _, tail = torch.from_numpy(stated[stated[:, 1] == relation]).T
    is_near = torch.zeros(graph.num_nodes, graph.num_nodes)
    is_near[head, tail] = is_near[tail, head] = 1

    def common_neighbours(source: torch.Tensor, _: object) -> torch.Tensor:
        counts = is_near[source] @ is_near
        return counts.scatter_(1, source.unsqueeze(1), -1)

    added = pd.read_csv(args.facts, dtype=str, keep_default_na=False)
    facts = ids_of(graph, added[added['relation'] == args.relation])
    report_ranks(run, facts, common_neighbours=common_neighbours)

    # The sources are all entities that share a class with one.
    is_class = stated[:, 1] == graph.relation_id('type')
    classes = stated[is_class & np.isin(stated[:, 0], head), 2]
    members = stated[is_class & np.isin(stated[:, 2], classes), 0]
    best = []
    for source in torch.from_numpy(members).split(256):
        scores = run.reasoner()(one_hop(source, source * 0 + relation))
        best += scores.masked_fill(scores == 1, -1).argmax(dim=1).tolist()
    strays = (~np.isin(best, members)).sum()
    report(f'Best new targets of another class, of {len(best):,}', strays, '')


def hidden(args: argparse.Namespace) -> None:
    """The graph keeps its values, and loses what is declared of it."""
    whole = load_graph(args.data)
    facts, whole.traits = whole.facts_up_to('test'), {}
    is_hidden = (
        np.random.default_rng(args.seed).random(len(facts)) < args.share
    )
    run = trained(whole.with_facts({'train': facts[~is_hidden]}).split(), args)
    found = run.complete(top=10_000)
    report(
        'Estimated share of missing facts', 100 * found.attrs['missing'], '%'
    )
    keys = whole.fact_keys(ids_of(whole, found))
    found['is_right'] = np.isin(keys, whole.fact_keys(facts[is_hidden]))
    for top in (100, 1000, 10_000):
        best = 100 * found[['probability', 'is_right']][:top].mean()
        report(f'Best {top:,}: mean probability', best['probability'], '%')
        report(f'Best {top:,}: right', best['is_right'], '%')


def false(args: argparse.Namespace) -> None:
    """CoDEx's protocol: a threshold per relation, from the valid split."""
    run, tables = load_run(args.run), {}
    graph = run.graph
    if args.verdicts:  # On a copy, since an update changes its run.
        run = load_run(
            shutil.copytree(args.run, Path(tempfile.mkdtemp()) / 'run')
        )
        # Verdicts and test facts must be judged on the same stated facts.
        run.update(remove=named_facts(graph)[len(graph.facts['train']) :])
        true, wrong = (
            pd.read_csv(
                args.folder / f'{name}.txt', sep='\t', names=NAMES
            ).sample(frac=1, random_state=args.seed)[: args.verdicts // 2]
            for name in ('valid', 'valid_negatives')
        )
        spent = seconds(lambda: run.update(true, reject=wrong))
        report(f'Update with {len(true) + len(wrong):,} verdicts', spent, 's')
        shutil.rmtree(run.folder.parent)
    probabilities = Probabilities(run.require_predictor(), graph, 'train')
    for split in ('valid', 'test'):
        parts = []
        for name, is_true in ((split, True), (f'{split}_negatives', False)):
            path = args.folder / f'{name}.txt'
            ids = ids_of(run.graph, pd.read_csv(path, sep='\t', names=NAMES))
            part = {'relation': ids[:, 1], 'chance': probabilities.of(ids)}
            parts.append(pd.DataFrame(part).assign(is_true=is_true))
        tables[split] = pd.concat(parts)

    def threshold(table: pd.DataFrame) -> float:
        table = table.sort_values('chance')
        gains = np.append(0, np.where(table['is_true'], -1, 1).cumsum())
        cuts = np.concatenate([[0], table['chance'], [1]])
        return np.sqrt(cuts[gains.argmax() :][:2].prod())

    valid, test = tables.values()
    cuts = valid.groupby('relation').apply(threshold)
    cut = test['relation'].map(cuts).fillna(threshold(valid))
    is_right = (test['chance'] > cut) == test['is_true']
    report(f'Accuracy on {len(test):,} facts', 100 * is_right.mean(), '%')


def audit(args: argparse.Namespace) -> None:
    facts = named_facts(load_graph(args.data))
    true = set(facts.itertuples(index=False, name=None))
    rng, wrong = np.random.default_rng(args.seed), set()
    tails = facts.groupby('relation')['tail']
    pools = tails.unique() if args.evenly else tails.agg(list)
    for row in rng.permutation(len(facts)):
        head, relation, _ = facts.iloc[row]
        pool = pools[relation]
        fact = head, relation, pool[rng.integers(len(pool))]
        if fact not in true and fact not in wrong:
            facts.iloc[row] = fact
            wrong.add(fact)
        if len(wrong) == len(facts) // 100:
            break
    # An audit trains models of its own, and does not read the run's.
    graph = KnowledgeGraph.from_triples(facts.itertuples(index=False))
    run = train(graph, args.out, model='complex', steps=0, predictor_share=0)
    found = run.audit(top=len(wrong))
    rows = found[NAMES].itertuples(index=False, name=None)
    share = np.mean([row in wrong for row in rows])
    report(f'Changed facts among the first {len(wrong):,}', 100 * share, '%')
    report('Their mean doubt', 100 * (1 - found['probability'].mean()), '%')


def impossible(args: argparse.Namespace) -> None:
    """Adds 25 reversed facts, and 25 whose tail is of another class."""
    graph, rng = load_graph(args.data), np.random.default_rng(args.seed)
    facts = graph.facts_up_to('test')
    is_class = facts[:, 1] == graph.relation_id(RDF + 'type')
    kind = np.full(graph.num_nodes, -1)
    kind[facts[is_class, 0]] = facts[is_class, 2]
    links = facts[~is_class & (kind[facts[:, 0]] != kind[facts[:, 2]])]
    planted = rng.choice(links, 50, replace=False)
    planted[:25] = planted[:25, ::-1]
    for fact in planted[25:]:
        usual = kind[facts[facts[:, 1] == fact[1], 2]]
        fact[2] = rng.choice(np.flatnonzero(~np.isin(kind, [-1, *usual])))
    graph = graph.with_facts({'train': np.concatenate([facts, planted])})
    run = train(graph, args.out, model='complex', steps=0, predictor_share=0)
    found = graph.fact_keys(ids_of(graph, run.audit(top=100)))
    is_found = np.isin(graph.fact_keys(planted), found)
    report(
        'Reversed facts among the first 100, of 25', is_found[:25].sum(), ''
    )
    report('Wrongly typed facts among them, of 25', is_found[25:].sum(), '')


def trained(graph: KnowledgeGraph, args: argparse.Namespace) -> Run:
    if args.out.exists():
        return load_run(args.out)
    return train(graph, args.out, model=args.model, minutes=args.minutes)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    commands = parser.add_subparsers(required=True)

    def command(function: Callable, *positional: str) -> Callable:
        subparser = commands.add_parser(function.__name__)
        subparser.set_defaults(function=function)
        for name in positional:
            subparser.add_argument(name)
        if 'data' in positional:
            subparser.add_argument('--out', type=Path, required=True)
            subparser.add_argument('--seed', type=int, default=0)
        return subparser.add_argument

    command(later, 'run', 'facts', 'relation')
    add = command(hidden, 'data')
    add('--model', default='arcone')
    add('--share', type=float, default=0.1)
    add('--minutes', type=float, default=2.0)
    add = command(false, 'run')
    add('folder', type=Path)
    add('--verdicts', type=int, default=0)
    add('--seed', type=int, default=0)
    command(impossible, 'data')
    command(audit, 'data')(
        '--evenly',
        action='store_true',
        help="draw wrong tails evenly from the relation's, not by frequency",
    )
    args = parser.parse_args()
    args.function(args)


if __name__ == '__main__':
    main()
