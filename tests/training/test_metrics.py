import math
from collections import defaultdict
from statistics import mean

import numpy as np
import pytest
import torch
from helpers import devices

from torch_geometric_scone.datasets import QueryDataset
from torch_geometric_scone.loader import whole
from torch_geometric_scone.query._query import to_answered
from torch_geometric_scone.training import evaluate, format_metrics
from torch_geometric_scone.training._ranking import (
    filtered_ranks,
    ranks_on_device,
)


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
            [*np.mean(rows, axis=0), len(rows), 'read']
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
