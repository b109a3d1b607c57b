"""Sampled and listed queries, and the ways to rank them."""

import numpy as np
import pytest
import torch
from helpers import fact_set, naive_answers, to_tree
from scipy import stats
from torch.utils.data import Subset
from torch_geometric.loader import DataLoader

from torch_geometric_scone import KnowledgeGraph, Query, SConE
from torch_geometric_scone.datasets import QueryDataset, sample_queries
from torch_geometric_scone.evaluation import (
    evaluate,
    paired_test,
    rank_answers,
)
from torch_geometric_scone.loader import QueryLoader
from torch_geometric_scone.models import GQE

HOP = Query.anchor(0).project(0)


@pytest.fixture
def model():
    return SConE(30, 6, 4, mlp_channels=4).eval()


@pytest.fixture(scope='module')
def test(benchmark_folder):
    return QueryDataset(benchmark_folder, 'test')


@pytest.mark.parametrize('split', ['train', 'test'])
def test_any_shape_is_sampled_with_its_answers(graph, split):
    odd = ((HOP | HOP.project(0)) & ~HOP).project(0)
    shapes = ['1p', '4p', '4i', '2u-DM', 'p(not(p(e)))', odd]
    queries = sample_queries(graph, shapes, 5, split)
    names = [query.shape_name for query in queries]
    assert names == list(np.repeat([*shapes[:-1], odd.shape_name], 5))
    assert len(queries.select('p(and(not(p(e)), or(p(e), p(p(e)))))')) == 5
    for query in queries:
        before, after = (
            naive_answers(to_tree(query), fact_set(graph, *splits), 30)
            for splits in (['train', 'val'], ['train', 'val', 'test'])
        )
        if split == 'train':
            facts = fact_set(graph, 'train')
            before, after = set(), naive_answers(to_tree(query), facts, 30)
        assert set(query.answer.tolist()) == after - before != set()
        assert set(query.easy_answer.tolist()) == before


@pytest.mark.parametrize(
    'shape', ['', '1i', 'p(e', 'and(p(e))', 'p(e, e)', 'p(all)', 'p(e) e']
)
def test_what_is_no_shape_is_refused(graph, shape):
    with pytest.raises(ValueError, match='is not a shape'):
        sample_queries(graph, shape, 1)


def test_too_few_queries_are_reported(graph):
    with pytest.warns(UserWarning, match='of 500 queries of the shape 1p'):
        sample_queries(graph, '1p', 500)


def test_a_list_gets_the_answers_that_a_data_set_has(graph, test):
    bare = [Query(**{k: q[k] for k in HOP.to_dict()}) for q in test]
    for listed in (bare, list(test)):
        dataset = QueryDataset.from_queries(graph, listed, 'test')
        assert dataset.origin == 'given' and len(dataset.select('2i')) == 10
        for own, query in zip(dataset, test, strict=True):
            for key in ('answer', 'easy_answer'):
                assert sorted(own[key]) == sorted(query[key])
    with pytest.raises(ValueError, match='Either all'):
        QueryDataset.from_queries(graph, [test[0], HOP])
    with pytest.raises(ValueError, match='no answer.*number 1'):
        QueryDataset.from_queries(graph, [Query.everything(), HOP & ~HOP])


def test_answers_are_int64(test):
    batches = [next(iter(load(test, 4))) for load in (QueryLoader, DataLoader)]
    for holder in (test, test[0], test[0], test[:3][1], *batches):
        assert holder.answer.dtype == holder.easy_answer.dtype == torch.int64


def test_every_container_gives_the_same_metrics(test, model):
    def figures(queries):
        metrics = evaluate(model, queries)
        return {
            (n, k): r[k]
            for n, r in metrics.items()
            for k in r
            if k not in ('origin', 'split')  # A list tells neither.
        }

    rows = list(range(0, len(test), 3))
    some = test[rows]
    for queries in (
        list(some),
        iter(some),
        Subset(test, rows),
        DataLoader(some, 7, shuffle=True),
        DataLoader(list(some), 7),
        QueryLoader(test, 7, sampler=rows),
        list(QueryLoader(some, 7)),
    ):
        assert figures(queries) == pytest.approx(figures(some))


@torch.no_grad()
def test_ranks_are_counted_rivals(test):
    model = GQE(30, 6, 4)
    ranks = rank_answers(model, test)
    assert 'not' not in ''.join(ranks['notation'])
    for row in ranks.sample(40, random_state=0).itertuples():
        query = test[row.query]
        assert (repr(query), query.shape_name) == (
            f'Query({row.notation})',
            row.shape,
        )
        scores = model(query)[0]
        rivals = set(range(30)) - {
            *query.answer.tolist(),
            *query.easy_answer.tolist(),
        }
        assert row.rank == 1 + sum(
            scores[e] > scores[row.answer] for e in rivals
        )


def test_the_paired_test_is_scipys(test, model):
    tables = [rank_answers(own, test) for own in (model, GQE(30, 6, 4))]
    result = paired_test(*tables)
    assert 'avg_p' in result.index and 'avg_n' not in result.index
    expected = stats.ttest_rel(
        *(
            (1 / t['rank'])[t['shape'] == '2i'].groupby(t['query']).mean()
            for t in tables
        )
    )
    assert list(result.loc['2i', ['low', 'high', 'p_value']]) == pytest.approx(
        [*expected.confidence_interval(), expected.pvalue]
    )
    assert (paired_test(tables[0], tables[0])['p_value'] == 1).all()
    with pytest.raises(ValueError, match='the same answers'):
        paired_test(tables[0], tables[0][1:])


def test_one_hop_queries_are_drawn_evenly():
    # One query has nine answers, and nine queries have one.
    star = [('hub', 'r', f'leaf{i}') for i in range(9)]
    graph = KnowledgeGraph.from_triples(star)
    drawn = [sample_queries(graph, '1p', 1, seed=s)[0] for s in range(100)]
    assert sum(len(query.answer) == 9 for query in drawn) < 25
