"""What a large graph does otherwise, forced on a small one and compared with
scoring everything."""

from collections import Counter

import numpy as np
import pytest
import torch
from helpers import fact_set, random_graph
from torch_geometric.data import Batch

from torch_geometric_scone.models import ComplEx
from torch_geometric_scone.prediction import (
    Probabilities,
    _candidates,
    _examples,
    _search,
    _slot_tables,
    fact_ranks,
    fit_predictor,
    likeliest,
)
from torch_geometric_scone.prediction._held_out import held_out_facts
from torch_geometric_scone.prediction._kinds import EntityKinds
from torch_geometric_scone.prediction._slot_tables import slots_of
from torch_geometric_scone.prediction._softmax_sums import (
    commonest_targets,
    softmax_terms,
)
from torch_geometric_scone.prediction._targets import Targets
from torch_geometric_scone.reasoning import GraphReasoner
from torch_geometric_scone.training import load_run

WIDTH = 220
GRAPH = random_graph(num_nodes=30, num_relations=4, num_facts=90)
INDEX, FACTS = GRAPH.adjacency('train'), fact_set(GRAPH, 'train')


@pytest.fixture
def whole(run):
    return Probabilities(run.predictor, run.graph)


@pytest.fixture
def large(whole, monkeypatch):
    monkeypatch.setattr(_candidates, '_IS_LARGE', 0)
    monkeypatch.setattr(_candidates, 'NUM_CANDIDATES', WIDTH)
    monkeypatch.setattr(_candidates, '_FROM_RULES', 50)
    monkeypatch.setattr(_search, '_SURVEYED_WHOLE', 0)


def plain_relations(whole):
    """Those whose probabilities do not depend on the rest of their row."""
    return 2 * np.flatnonzero(whole.single_direction < 0)


def test_candidates_have_the_probabilities_of_whole_rows(run, whole, large):
    relations = plain_relations(whole)
    slots = slots_of(np.arange(0, 300, 7), np.append(relations, relations + 1))
    expected = whole.rows(slots)
    targets, found = Probabilities(run.predictor, run.graph).scored(slots)
    assert found.shape == (len(slots), WIDTH)
    ids = torch.from_numpy(targets.ids)
    torch.testing.assert_close(
        found, expected.gather(1, ids), rtol=1e-3, atol=1e-9
    )
    assert found.sum() > 0.9 * expected.sum()


def test_any_fact_can_be_scored(run, whole, large):
    relation, size = plain_relations(whole)[0], run.graph.num_nodes
    facts = np.array([(5, relation, tail) for tail in range(size)])
    sparse = Probabilities(run.predictor, run.graph)
    assert (sparse.rows(facts[:1, :2]) == 0).sum() == size - WIDTH
    assert sparse.of(facts) == pytest.approx(whole.of(facts), rel=1e-3)


def test_the_likeliest_facts_are_found_in_the_likely_slots(run, whole, large):
    sparse = Probabilities(run.predictor, run.graph)
    relations = plain_relations(whole)
    facts, chances = likeliest(sparse, relations, None, 50, 0)
    assert chances == pytest.approx(whole.of(facts), rel=1e-3)
    expected = likeliest(whole, relations, None, 50, 0)[1]
    assert chances == pytest.approx(expected, rel=1e-3)


def test_the_index_finds_the_highest_scores(run, large, monkeypatch):
    monkeypatch.setattr(_candidates, 'NUM_CANDIDATES', 40)
    monkeypatch.setattr(_candidates, '_CELL_SIZE', 20)
    monkeypatch.setattr(_candidates, '_CELLS_TO_SEARCH', 9)
    monkeypatch.setattr(_candidates, '_FROM_RULES', 0)
    monkeypatch.setattr(_slot_tables, '_NUM_COMMONEST', 1)
    own = load_run(run.folder)
    relations = [own.graph.relation_id('knows', end) for end in (False, True)]
    slots = slots_of(np.arange(40, 340, 5), relations)
    odds, size = own.probabilities().odds, own.graph.num_nodes
    exact = odds.linear_odds(slots, targets=Targets.everything(size))
    best = exact.scores.masked_fill(exact.linear.isinf(), -99).topk(10).indices
    pairs = zip(best.numpy(), odds.linear_odds(slots).targets.ids, strict=True)
    assert np.mean([np.isin(*pair) for pair in pairs]) > 0.9


def test_a_predictor_fitted_on_candidates_ranks_as_well(
    run, request, monkeypatch
):
    monkeypatch.setattr(_examples, '_STRATUM_SIZE', 2000)
    graph = run.graph

    def mrr(predictor):
        score = Probabilities(predictor, graph, 'train')
        ranks = fact_ranks(score, graph.facts['test'], graph.adjacency('test'))
        return (1 / ranks).mean()

    expected = mrr(run.predictor)
    request.getfixturevalue('large')
    assert mrr(fit_predictor(run.model, graph)) > expected - 0.03


def test_a_query_gets_predicted_rows_from_candidates(run, hidden, large):
    head, _, tail = min(fact for fact in hidden if fact[1] == 'lives_in')
    table = load_run(run.folder).query(f'SELECT ?x {{ :{head} :lives_in ?x }}')
    assert table['x'][0] == tail and 0.5 < table['probability'][0] < 1


@pytest.mark.parametrize('size', [1000, 10**6])
def test_a_pool_stands_for_all_slots(run, whole, monkeypatch, size):
    monkeypatch.setattr(_examples, '_STRATUM_SIZE', size)
    graph, held_out = run.graph, held_out_facts(run.graph, 0.1, 0)
    pools = [
        _examples.SlotPool(whole.odds, held_out, np.random.default_rng(seed))
        for seed in range(20)
    ]
    count = graph.num_nodes * graph.num_relations
    assert (len(pools[0].slots) == count) == (size > count)
    assert np.mean([p.weight.sum() for p in pools]) == pytest.approx(
        count, rel=0.05
    )
    assert pools[0].weight @ pools[0].label == pytest.approx(
        2 * held_out.weight.sum()
    )


def test_examples_stand_for_all_facts_whenever_time_runs_out(run, whole):
    held_out = held_out_facts(run.graph, 0.1, 0)
    pool = _examples.SlotPool(whole.odds, held_out, np.random.default_rng(0))
    cut, full = (pool.fact_examples(2000, end) for end in (0, np.inf))
    assert len(cut.x) < len(full.x) / 2
    for examples in (cut, full):
        assert float(examples.weight @ examples.label) == pytest.approx(
            held_out.weight.sum(), rel=0.1
        )


def test_likely_slots_equal_naive_ones():
    has = [{r for h, r, _ in FACTS if h == e} for e in range(30)]

    def share(relation, other):
        return np.mean([relation in own for own in has if other in own])

    expected = [
        [entity, relation]
        for relation in (0, 3, 4)
        for entity in range(1, 30)
        if relation in has[entity]
        or min((share(relation, r) for r in has[entity]), default=0) >= 0.1
    ]
    kinds = EntityKinds.of(INDEX, GRAPH.num_relations)
    found = kinds.likely_slots(INDEX, np.arange(1, 30), np.array([0, 3, 4]))
    assert found.tolist() == expected


def test_softmax_terms_equal_naive_ones():
    model = ComplEx(30, GRAPH.num_relations, 5)
    tables = [torch.nn.init.normal_(w).detach() for w in model.parameters()]
    nodes, relations = (torch.complex(*x.chunk(2, dim=1)) for x in tables)
    scores = torch.einsum('hd,rd,td->hrt', nodes, relations, nodes.conj()).real
    slots = slots_of(np.arange(30), np.arange(GRAPH.num_relations))
    commonest = commonest_targets(INDEX, GRAPH.num_relations, 20)
    terms = softmax_terms(
        INDEX, *(x.numpy() for x in tables), commonest, slots
    )
    for (head, relation), found in zip(slots, terms, strict=True):
        counts = Counter(t for _, r, t in FACTS if r == relation)
        landmarks = sorted(range(30), key=lambda t: -counts[t])[:16]
        stated = [t for h, r, t in FACTS if (h, r) == (head, relation)]
        expected = scores[head, relation, list({*stated, *landmarks})]
        assert np.logaddexp.reduce(found) == pytest.approx(
            float(expected.logsumexp(0)), abs=1e-4
        )


def test_a_walk_over_candidates_equals_one_over_whole_rows(run, request):
    def degrees():
        return GraphReasoner(run.model, graph, predictor=run.predictor)(batch)

    graph = run.graph
    friends = [graph.objects(f'p{i}', 'knows') for i in range(3)]
    queries = [graph.objects(each, 'likes') for each in friends]
    queries += [graph.objects(friends[0] & ~friends[1], 'likes')]
    queries += [graph.objects(None, 'likes')]
    batch = Batch.from_data_list(queries)
    expected = degrees()
    request.getfixturevalue('large')
    torch.testing.assert_close(degrees(), expected, atol=0.01, rtol=0)
