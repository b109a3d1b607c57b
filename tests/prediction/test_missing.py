"""What a graph lacks is estimated, and probabilities follow it."""

import random

import networkx
import numpy as np
import pytest
from company import company_triples

from torch_geometric_scone import KnowledgeGraph
from torch_geometric_scone.training import train

OPTIONS = {'model': 'complex', 'hidden_channels': 16, 'steps': 200}
ONE_SIDED = [t for t in company_triples(3) if t[1] == 'knows'][:1200:100]


def trained(folder, triples):
    graph = KnowledgeGraph.from_triples(triples).split()
    return train(graph, folder, device='cpu', valid_queries=5, **OPTIONS)


@pytest.fixture(scope='module')
def whole(tmp_path_factory):
    """It lacks nothing, but twelve acquaintances are one-sided."""
    triples = set(company_triples(3)) - set(ONE_SIDED)
    return trained(tmp_path_factory.mktemp('whole'), triples)


@pytest.mark.parametrize('share', [0.03, 0.3])
def test_the_hidden_share_is_found(tmp_path, share):
    triples = company_triples(4)
    hidden = set(random.Random(0).sample(triples, int(share * len(triples))))
    found = trained(tmp_path, set(triples) - hidden).complete(top=len(hidden))
    assert found.attrs['missing'] == pytest.approx(share, rel=0.2)
    rows = found[['head', 'relation', 'tail']].itertuples(index=False)
    is_right = np.mean([tuple(row) in hidden for row in rows])
    assert found['probability'].mean() == pytest.approx(is_right, abs=0.1)


def test_true_exceptions_are_not_missing_facts(whole):
    found = whole.complete()
    assert 'estimated to lack 0.1%' in found.attrs['assumption']
    assert found['probability'].max() < 0.35
    assert whole.score(ONE_SIDED, missing=0.1)['probability'].median() > 0.5


def test_a_count_agrees_with_the_probabilities(run, whole):
    asked = 'SELECT (COUNT(*) AS ?n) {{ ?x :{} ?y }}'.format
    result = whole.sparql(asked('lives_in'), predicted=1)
    assert result.expected == pytest.approx(900, abs=0.01)
    for name in ('lives_in', 'knows', 'likes'):
        result = run.sparql(asked(name), predicted=1)
        lacking = result.expected - result.value(result.rows[0][0])
        total = run.complete(relation=name, min_probability=1e-6)
        assert lacking == pytest.approx(total['probability'].sum(), rel=0.2)


def test_the_candidates_for_one_value_share_one_whole(run):
    for name in ('lives_in', 'works_in', 'likes'):
        found = run.complete(relation=name, min_probability=1e-7)
        sums = found.groupby('head')['probability'].sum()
        assert 0.9 < sums.max() <= 1


def test_an_undirected_graph_shows_nothing(tmp_path):
    edges = networkx.gnm_random_graph(200, 900, seed=0).to_directed().edges
    run = trained(tmp_path, [(f'n{a}', 'near', f'n{b}') for a, b in edges])
    assert 'assume 10%' in run.complete().attrs['assumption']


def test_a_rule_is_counted_among_all_that_it_joins(tmp_path):
    """Every capital lies in its country, and few cities are capitals."""
    triples = [(f'c{i}', 'in', f'land{i % 60}') for i in range(1800)]
    triples += [(f'c{i}', 'capital_of', f'land{i}') for i in range(60)]
    (row,) = (
        trained(tmp_path, triples)
        .score([('c61', 'capital_of', 'land1')])
        .itertuples()
    )
    assert row.reason == 'Only the embedding speaks for it.'
