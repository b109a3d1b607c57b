import copy
import itertools

import numpy as np
import pytest
import torch
from company import company_triples, with_a_tenth_hidden
from helpers import devices, fact_set
from torch.testing import assert_close

from torch_geometric_scone import KnowledgeGraph
from torch_geometric_scone._budgets import Budget
from torch_geometric_scone.models import ComplEx
from torch_geometric_scone.prediction import (
    Probabilities,
    _check,
    _fit,
    _probabilities,
    fit_predictor,
    reliability,
    with_single_gaps,
)
from torch_geometric_scone.prediction._held_out import held_out_facts
from torch_geometric_scone.prediction._odds import FactOdds
from torch_geometric_scone.prediction._paths import WeightedFacts
from torch_geometric_scone.query import one_hop
from torch_geometric_scone.reasoning import GraphReasoner
from torch_geometric_scone.training import calibrate, load_run, train

NAMES = ['head', 'relation', 'tail']


def triples(table):
    return list(table[NAMES].itertuples(index=False, name=None))


def all_pairs(reasoner, relation):
    source = torch.arange(reasoner.graph.num_nodes)
    return reasoner(one_hop(source, torch.full_like(source, relation))).cpu()


@pytest.mark.parametrize('device', devices())
def test_a_fact_has_one_probability(run, device):
    reasoner = load_run(run.folder, device).reasoner()
    for relation in range(0, run.graph.num_relations, 2):
        forward, back = (all_pairs(reasoner, relation + i) for i in (0, 1))
        assert_close(forward, back.T, rtol=1e-3, atol=1e-9)

    best = run.complete(top=5)
    scores = run.score(triples(best))['probability']
    assert list(scores) == pytest.approx(list(best['probability']), rel=1e-3)
    for (head, relation, tail), chance in zip(
        triples(best), scores, strict=True
    ):
        answers = run.query(run.graph.subjects(relation, tail), 400)
        found = answers.set_index('entity')['probability'][head]
        assert found == pytest.approx(chance, rel=1e-3)


def test_probabilities_are_near_the_share_that_is_right(tmp_path):
    """At this scale, the main relations have about 100 held-out facts or more,
    which give their rates to about a tenth."""
    scale = 8
    graph, hidden = with_a_tenth_hidden(scale)
    options = {'hidden_channels': 16, 'steps': 200, 'valid_queries': 5}
    run = train(graph, tmp_path, model='complex', device='cpu', **options)
    table = run.complete(top=1000 * scale)
    is_right = np.array([triple in hidden for triple in triples(table)])
    assert is_right[: 50 * scale].mean() > 0.9
    for top in (100 * scale, 300 * scale, 1000 * scale):
        said = table['probability'][:top].mean()
        assert said == pytest.approx(is_right[:top].mean(), abs=0.12)
    homes = [triple for triple in sorted(hidden) if triple[1] == 'lives_in']
    assert run.score(homes)['probability'].median() > 0.7


def test_few_held_out_facts_give_cautious_probabilities(run, hidden):
    table = run.complete(top=1000)
    is_right = np.array([triple in hidden for triple in triples(table)])
    assert is_right[:50].mean() > 0.9
    said = table['probability']
    assert said.mean() == pytest.approx(is_right.mean(), abs=0.1)
    # With so few held-out facts, the surest stay under their ceilings.
    assert 0.65 < said[:100].mean() <= is_right[:100].mean()


def test_it_knows_what_a_relation_links_and_how_many(run, hidden):
    homeless = [(h, t) for h, r, t in sorted(hidden) if r == 'lives_in']
    right = run.score([(h, 'lives_in', t) for h, t in homeless])
    assert right['probability'].median() > 0.6

    settled = {f'p{i}' for i in range(300)} - {h for h, _ in homeless}
    cities = [f'city{i}' for i in range(6)]
    absurd = [
        *itertools.product(settled, ['lives_in'], cities),
        *itertools.product(dict(homeless), ['lives_in'], ['team1', 'person']),
        *itertools.product(cities, ['knows', 'works_in'], ['p1', 'team1']),
    ]
    assert run.score(absurd).query('not known')['probability'].max() < 0.05


def test_the_assumed_share_scales_the_probabilities(run, monkeypatch):
    # A measured share also raises the highest odds, which is not tested here.
    monkeypatch.setattr(
        _probabilities, '_MAX_ODDS_IF_EXACT', _probabilities._MAX_ODDS
    )
    run = load_run(run.folder)

    def chances(missing):
        table = run.score(
            [('p0', 'likes', f'hobby{i}') for i in range(20)], missing=missing
        )
        return table.query('not known')['probability'].to_numpy()

    estimate = run.complete(top=1).attrs['missing_by_relation']['likes']
    assert chances(estimate) == pytest.approx(chances(None))
    assert chances(0.01) == pytest.approx(chances(0.1) * 9 / 99, rel=0.2)
    assert (chances(0.5) > chances(0.1)).all()
    assert run.complete(missing=0.9)['probability'].max() < 1
    for bad in (0, 1, 10, float('nan')):
        with pytest.raises(ValueError, match='between 0 and 1'):
            run.complete(missing=bad)


def test_reasons_are_stated_paths_with_true_rates(run):
    graph = run.graph
    facts = fact_set(graph, 'train', 'val', 'test')
    table = run.complete(top=300)
    for row in table[table['rule'].notna()].itertuples():
        assert run.score([tuple(f.values()) for f in row.support]).known.all()
        sparql = f'SELECT ?x {{ :{row.head} {row.rule} ?x }}'
        assert graph.entity_id(row.tail) in graph.answer(graph.parse(sparql))

    row = table[table['rule'] == '^:knows'].iloc[0]
    knows = graph.relation_id('knows')
    pairs = {(h, t) for h, r, t in facts if r == knows}
    mutual = sum((t, h) in pairs for h, t in pairs)
    assert row['confidence'] == pytest.approx(mutual / len(pairs), abs=0.02)
    assert f'{mutual:,} of' in row['reason']

    alone = run.score([('city0', 'likes', 'city1')]).iloc[0]
    assert alone['reason'] == 'Only the embedding speaks for it.'
    assert alone['support'] == []


def test_an_explanation_has_the_facts_own_probability_and_reason(run):
    sparql = 'SELECT ?x { :p0 :knows/:knows/:lives_in ?x }'
    steps = sum(
        run.query(sparql, predicted=10, explain=True)['explanation'], []
    )
    steps = [step for step in steps if step['status'] == 'predicted']
    scored = run.score([[step[name] for name in NAMES] for step in steps])
    assert len(steps) > 3
    assert [s['score'] for s in steps] == pytest.approx(
        list(scored.probability), rel=1e-3
    )
    assert [s['reason'] for s in steps] == list(scored['reason'])


def test_no_test_fact_is_read(run):
    def fitted(test):
        facts = graph.facts | {'test': test}
        other = KnowledgeGraph(graph.entities, graph.relations, facts)
        return fit_predictor(run.model, other, effort=0.1).state_dict()

    graph = run.graph
    test = graph.facts['test']
    absurd = [(i, 0, i) for i in range(len(test))]
    assert_close(fitted(test), fitted(absurd), rtol=0, atol=0)


def test_single_gaps_leave_the_rest_of_their_pair_stated(run):
    graph = run.graph
    given = KnowledgeGraph(graph.entities, graph.relations, graph.facts)
    assert with_single_gaps(given, 0) is given
    graph = run.graph.split()
    gaps = with_single_gaps(graph, 0)
    train, knows = fact_set(gaps, 'train'), graph.relation_id('knows')
    kinds = [(t, r, h) in train for h, r, t in gaps.facts['val'] if r == knows]
    assert 0.5 < np.mean(kinds) < 0.85
    assert np.array_equal(gaps.facts['test'], graph.facts['test'])


def test_a_relation_that_ranks_worse_follows_the_model(run):
    def follow_model(relations):
        predictor._end_weights.data[:] = torch.where(
            relations.view(-1, 1, 1), sound, spoilt
        )

    graph, predictor = run.graph, copy.deepcopy(run.predictor)
    sound = predictor._end_weights.data.clone()
    spoilt, lives_in = sound.clone(), graph.relation_id('lives_in') // 2
    spoilt[lives_in] *= -10
    follow_model(torch.zeros(len(sound), dtype=torch.bool))
    gaps = held_out_facts(graph, 0.1, 0)
    index = graph.adjacency('train')
    odds = FactOdds(predictor, index, WeightedFacts.of(index))
    rows = _check.check_relations(
        odds, gaps, graph.relations, follow_model, 1, Budget()
    )
    assert [row['relation'] for row in rows if row['follows_model']] == [
        'lives_in'
    ]
    assert torch.equal(predictor._end_weights, sound)


def test_following_the_model_keeps_its_order(run, monkeypatch):
    def all_follow(odds, gaps, names, follow_model, effort, budget):
        follow_model(torch.ones(len(names), dtype=torch.bool))
        return []

    monkeypatch.setattr(_fit, 'check_relations', all_follow)
    graph = run.graph
    predictor = fit_predictor(run.model, graph, effort=0.1)
    source = graph.entity_id('p7')
    ids = torch.tensor([[source], [graph.relation_id('works_in')]])
    chances = Probabilities(predictor, graph)(*ids)[0]
    is_ranked = (chances > 1e-11) & (torch.arange(len(chances)) != source)
    order = run.model(one_hop(*ids))[0][is_ranked].argsort(descending=True)
    assert len(order) > 10
    assert (chances[is_ranked][order].log().diff() < 1e-4).all()


def test_names_without_a_training_fact_get_probabilities():
    facts = company_triples()
    strange = [('ghost', 'haunts', 'p1'), ('p2', 'knows', 'ghost')]
    rest = [fact for i, fact in enumerate(facts) if i % 20]
    graph = KnowledgeGraph.from_triples(rest, facts[::20] + strange)
    model = ComplEx(graph.num_nodes, graph.num_relations, 4)
    predictor = fit_predictor(model, graph, effort=0.05)
    reasoner = GraphReasoner(model, graph, 'train', predictor=predictor)
    for relation in range(graph.num_relations):
        chances = all_pairs(reasoner, relation)
        assert ((chances > 0) & (chances <= 1)).all()


def test_a_reasoner_with_a_predictor_is_not_calibrated(run):
    with pytest.raises(ValueError, match='needs no calibration'):
        calibrate(run.reasoner('graph', 'train'), run.dataset('val'), 2)


def test_reliability_finds_the_test_facts_where_they_should_be(run):
    table = reliability(run.predictor, run.graph)
    assert table['probability'].is_monotonic_increasing
    assert table['true'].between(table['found'], 1).all()
    assert table['true'].iloc[0] < 0.2 and table['true'].iloc[-1] > 0.5
    assert (
        abs(table['true'] - table['probability']) < 4 * table['error']
    ).all()
