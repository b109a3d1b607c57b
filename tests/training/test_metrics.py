import math
from collections import defaultdict
from statistics import mean

import numpy as np
import pytest
import torch
from helpers import devices, fact_set, naive_answers, to_tree
from scipy.stats import spearmanr

from torch_geometric_scone._ranking import (
    filtered_ranks,
    ranks_on_device,
)
from torch_geometric_scone.datasets import QueryDataset
from torch_geometric_scone.evaluation import rank_answers
from torch_geometric_scone.loader import whole
from torch_geometric_scone.query._query import to_answered
from torch_geometric_scone.reasoning import ExactReasoner
from torch_geometric_scone.training import evaluate, format_metrics


@pytest.fixture
def dataset(benchmark_folder):
    return QueryDataset(benchmark_folder, 'test', de_morgan=True)


def tied_scores(count):
    scores = torch.randint(6, (count, 30)).float()
    return scores.masked_fill(scores == 0, -math.inf)


@pytest.mark.parametrize('device', devices())
def test_equals_naive_ranking(dataset, device):
    scores, expected = tied_scores(len(dataset)), defaultdict(list)
    for query, row in zip(dataset, scores.tolist(), strict=True):
        answers = {*query.answer.tolist(), *query.easy_answer.tolist()}
        rivals = [s for i, s in enumerate(row) if i not in answers]
        ranks = [
            1 + sum(s > row[i] for s in rivals) + rivals.count(row[i]) / 2
            for i in query.answer
        ]
        hits = [mean(rank <= k for rank in ranks) for k in (1, 3, 10)]
        expected[query.shape_name].append([mean(1 / r for r in ranks), *hits])

    batches = iter(scores.to(device).split(16))
    metrics = evaluate(lambda _: next(batches), dataset, batch_size=16)
    for name, rows in expected.items():
        assert list(metrics[name].values()) == pytest.approx(
            [*np.mean(rows, axis=0), len(rows), 'read', 'test']
        )
    for average, names in (
        ('avg_p', '1p 2p 3p 2i 3i ip pi 2u up'),
        ('avg_n', '2in 3in inp pin pni'),
    ):
        mrr = mean(metrics[name]['mrr'] for name in names.split())
        assert metrics[average]['mrr'] == pytest.approx(mrr)
    assert 'read from files' in format_metrics(metrics)


def test_the_gpus_way_of_ranking(dataset):
    scores, (_, *answers) = (
        tied_scores(len(dataset)),
        to_answered(whole(dataset)),
    )
    assert np.array_equal(
        ranks_on_device(scores, *answers), filtered_ranks(scores, *answers)
    )


def test_bad_scores(dataset):
    with pytest.raises(FloatingPointError, match='NaN'):
        evaluate(lambda b: torch.eye(len(b), 30).neg().log(), dataset)
    with pytest.raises(ValueError, match='another graph'):
        evaluate(lambda b: torch.zeros(len(b), 31), dataset)


def naive_cost(tree, entity, train, facts):
    kind, *rest = tree
    if kind == 'e':
        return 0 if entity == rest[0] else math.inf
    if kind == 'p':
        costs = [
            naive_cost(rest[1], h, train, facts) + ((h, r, t) not in train)
            for h, r, t in facts
            if (r, t) == (rest[0], entity)
        ]
        return min(costs, default=math.inf)
    costs = [naive_cost(operand, entity, train, facts) for operand in rest]
    if kind == 'not':
        return 0 if costs == [math.inf] else math.inf
    return sum(costs) if kind == 'and' else min(costs)


def test_mrr_by_missing_facts(benchmark_folder):
    dataset = QueryDataset(benchmark_folder, 'test')
    train = fact_set(dataset.graph, 'train', 'val')
    facts = fact_set(dataset.graph, 'train', 'val', 'test')
    scores, expected = torch.rand(len(dataset), 30), defaultdict(list)
    for query, row in zip(dataset, scores, strict=True):
        answers = torch.cat([query.answer, query.easy_answer]).long()
        rivals, parts = row.index_fill(0, answers, -1), defaultdict(list)
        for entity in query.answer.tolist():
            cost = naive_cost(to_tree(query), entity, train, facts)
            parts[cost].append(1 / (1 + int((rivals > row[entity]).sum())))
        for cost, values in parts.items():
            expected[query.shape_name, str(cost)].append(values)

    batches = iter(scores.split(16))
    metrics = evaluate(
        lambda _: next(batches), dataset, batch_size=16, by_missing_facts=True
    )
    found = {
        (name, cost): [part['mrr'], part['queries'], part['answers']]
        for name, row in metrics.items()
        for cost, part in row.get('by_missing_facts', {}).items()
    }
    assert found == {
        key: pytest.approx([mean(map(mean, v)), len(v), sum(map(len, v))])
        for key, v in expected.items()
    }
    assert ('3i', '2') in found
    one_hop = f'{100 * metrics["1p"]["mrr"]:.1f} (100%)'
    assert one_hop in format_metrics(metrics)


def test_an_average_has_its_name_only_over_its_shapes(dataset, graph):
    def averages(*shapes):
        queries = dataset.select(*shapes)
        metrics = evaluate(lambda b: torch.rand(len(b), 30), queries)
        return metrics, [name for name in metrics if '_' in name]

    assert averages()[1] == ['avg_p', 'avg_n']
    assert averages('1p')[1] == []
    metrics, names = averages('1p', '2i', '2in', '3in', 'inp', 'pin', 'pni')
    assert names == ['avg_n', 'mean_p']
    expected = (metrics['1p']['mrr'] + metrics['2i']['mrr']) / 2
    assert metrics['mean_p']['mrr'] == pytest.approx(expected)
    assert 'mean_p is the mean of 1p, 2i.' in format_metrics(metrics)


def test_answer_sizes(dataset, graph):
    queries, known = dataset.select('2p'), fact_set(graph, 'train')
    true = np.array([len(q.answer) + len(q.easy_answer) for q in queries])
    stated = np.array(
        [len(naive_answers(to_tree(q), known, 30)) for q in queries]
    )
    exact = ExactReasoner(graph, 'train')
    row = evaluate(exact, queries, answer_sizes=True)['2p']
    assert row['size_error'] == pytest.approx(
        np.mean(abs(stated - true) / true)
    )
    assert row['size_correlation'] == pytest.approx(spearmanr(true, stated)[0])
    oracle = evaluate(
        ExactReasoner(graph), dataset, answer_sizes=True, allow_leak=True
    )
    assert oracle['avg_p']['size_error'] == oracle['avg_n']['size_error'] == 0
    # Scores that are equally high for k entities stand for k answers.
    ranks = rank_answers(lambda b: 50 * exact(b), queries, answer_sizes=True)
    sizes = ranks.groupby('query')['predicted_size'].first()
    assert sizes.to_numpy() == pytest.approx(
        np.where(stated, stated, 30), 1e-4
    )
