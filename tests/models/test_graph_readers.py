"""GNN-QE and BetaE against their equations, and models that read a graph."""

import random
import runpy

import pytest
import torch
from helpers import (
    REPOSITORY,
    SHARED,
    fact_set,
    naive_answers,
    random_graph,
    random_tree,
    to_query,
    to_tree,
)
from torch.distributions import Beta, kl_divergence
from torch.testing import assert_close
from torch_geometric.data import Batch

from torch_geometric_scone import KnowledgeGraph, Query
from torch_geometric_scone.evaluation import evaluate
from torch_geometric_scone.models import GNNQE, GraphInput, set_graph
from torch_geometric_scone.training import TrainLoader, preset, train

BetaE = runpy.run_path(str(REPOSITORY / 'examples/betae.py'))['BetaE']
UMLS = SHARED / 'data/UMLS-betae'
FEW = {'steps': 3, 'valid_queries': 1, 'hidden_channels': 4, 'device': 'cpu'}


def naive_projection(model, facts, x, relation):
    q = model.rel_emb.weight[relation]
    h = start = torch.outer(x, q)
    for layer in model.layers:
        factors = layer.lin_factors(q).view(model.num_relations, -1)
        message = list(start)
        for u, r, v in facts:
            message[v] = message[v] + h[u] * factors[r]
        update = layer.lin_state(h) + layer.lin_message(torch.stack(message))
        h = h + layer.norm(update).relu()
    hidden = (model.lin_state(h) + model.lin_relation(q)).relu()
    return model.lin_out(hidden).flatten().sigmoid()


def naive_fuzzy_set(model, facts, tree):
    kind, *rest = tree
    if kind == 'e':
        return torch.eye(model.num_nodes).double()[rest[0]]
    if kind == 'all':
        return torch.ones(model.num_nodes).double()
    if kind == 'p':
        x = naive_fuzzy_set(model, facts, rest[1])
        return naive_projection(model, facts, x, rest[0])
    x, *others = (naive_fuzzy_set(model, facts, part) for part in rest)
    for y in others:
        x = x * y if kind == 'and' else x + y - x * y
    return 1 - x if kind == 'not' else x


def test_gnn_qe_follows_its_equations():
    graph, rng = random_graph(num_nodes=8, num_facts=25), random.Random(0)
    model = GNNQE(8, graph.num_relations, 4, num_layers=2).double()
    torch.nn.init.zeros_(model.lin_out.bias)
    with pytest.raises(ValueError, match='no graph to read'):
        model(Query.anchor(0).project(0))
    set_graph(model, graph)
    trees = [random_tree(rng, 8, graph.num_relations, 3) for _ in range(25)]
    found = model(Batch.from_data_list(list(map(to_query, trees)))).sigmoid()
    facts = fact_set(graph, 'train')
    expected = torch.stack([naive_fuzzy_set(model, facts, t) for t in trees])
    assert_close(found, expected)
    weights = list(model.parameters())
    grads = [torch.autograd.grad(x.sum(), weights) for x in (found, expected)]
    assert_close(*grads, atol=1e-6, rtol=1e-6)


@torch.no_grad()
def test_betae_follows_its_equations():
    model = BetaE(8, 4, hidden_channels=3, mlp_channels=5)
    table = (model.node_emb.weight + 1).clamp(min=0.05)

    def hop(x, relation):
        both = torch.cat([x, model.rel_emb.weight[relation]])
        return (model.projection(both) + 1).clamp(min=0.05)

    branches = torch.stack([hop(table[1], 0), 1 / hop(table[2], 3)])
    weight = model.attention(branches).softmax(dim=0)
    joined = [(weight * half).sum(dim=0) for half in branches.chunk(2, dim=1)]
    distribution = Beta(*hop(torch.cat(joined), 2).chunk(2))
    divergence = kl_divergence(Beta(*table.chunk(2, dim=1)), distribution)
    expected = model.margin - divergence.sum(dim=1)

    query = Query.anchor(1).project(0) & ~Query.anchor(2).project(3)
    assert_close(model(query.project(2))[0], expected)
    own = torch.tensor([[5, 0]])
    assert_close(model(query.project(2), own), expected[own])


@pytest.mark.skipif(not UMLS.exists(), reason='needs UMLS-betae')
@pytest.mark.parametrize(('model', 'steps'), [(BetaE, 300), ('gnnqe', 150)])
def test_they_learn_umls(tmp_path, model, steps):
    options = {'valid_queries': 5, 'calibration_share': 0, 'device': 'cpu'}
    run = train(UMLS, tmp_path, model=model, steps=steps, **options)
    metrics = evaluate(run.model, run.dataset('val').select(per_shape=30))
    # Chance is about 0.05.
    assert metrics['avg_p']['mrr'] > 0.3 and metrics['avg_n']['mrr'] > 0.1


class Spy(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.graph = GraphInput()

    def facts(self):
        (head, tail), relation = self.graph()
        return set(map(tuple, torch.stack([head, relation, tail]).T.tolist()))

    def forward(self, query):
        self.seen = query.to_data_list(), self.facts()
        return torch.zeros(query.num_graphs, self.graph.num_nodes)


def last_facts(tree, answer, facts):
    kind, *rest = tree
    if kind == 'p':
        sources = naive_answers(rest[1], facts, 30)
        return {(s, rest[0], answer) for s in sources} & facts
    if kind == 'not':
        return set()
    return set().union(*(last_facts(part, answer, facts) for part in rest))


def test_training_hides_exactly_the_asked_facts(graph):
    shapes = ['1p', '3p', 'pi', 'up', '2u', 'pni', 'inp']
    options = {'shapes': shapes, 'batch_size': 6, 'num_positives': 2}
    loader = TrainLoader(graph, preset('small', graph, **options))
    spy, facts = Spy(), fact_set(graph, 'train')
    set_graph(spy, graph)
    for step in range(8):
        loader[step].scores(spy)
        queries, seen = spy.seen
        asked = {
            fact
            for query, row in zip(queries, loader[step].positive, strict=True)
            for answer in row.tolist()
            for fact in last_facts(to_tree(query), answer, facts)
        }
        assert asked and seen == facts - asked - {
            (t, r ^ 1, h) for h, r, t in asked
        }
        assert spy.facts() == facts


def renamed(graph, *more):
    """The same facts under other names and ids."""
    splits = [
        [
            (f'x{99 - h}', graph.relations[r // 2], f'x{99 - t}')
            for h, r, t in rows
        ]
        for rows in graph.facts.values()
    ]
    other = KnowledgeGraph.from_triples([*splits[0], *more], *splits[1:])
    last = other.num_relations - 2
    facts = {
        s: rows * [1, -1, 1] + [0, last, 0] for s, rows in other.facts.items()
    }
    return KnowledgeGraph(other.entities, other.relations[::-1], facts)


def test_gnn_qe_answers_on_another_graph(graph, tmp_path):
    run = train(graph, tmp_path, model='gnnqe', **FEW)
    other = run.with_graph(renamed(graph, ('y', graph.relations[0], 'z')))
    assert other.graph.num_nodes == 32 and run.model.num_nodes == 30
    ids = [other.graph.entity_id(f'x{99 - i}') for i in range(30)]
    for split in ('test', 'train'):
        here, there = (r.reasoner('embedding', split) for r in (run, other))
        scores = there(Query.anchor(ids[4]).project(3))[:, ids]
        assert_close(scores, here(Query.anchor(4).project(3)))
        assert here.model.graph.split == split
    assert other.dataset().graph is other.graph
    with pytest.raises(ValueError, match="not trained on 1 .*'new'"):
        run.with_graph(renamed(graph, ('y', 'new', 'z')))


def test_entity_weights_do_not_move_to_another_graph(graph, tmp_path):
    class WithTable(GNNQE):
        def __init__(self, num_nodes, num_relations, hidden_channels=4):
            super().__init__(num_nodes, num_relations, hidden_channels)
            self.bias = torch.nn.Parameter(torch.zeros(num_nodes))

    for number, model in enumerate(['gqe', WithTable]):
        run = train(graph, tmp_path / str(number), model=model, **FEW)
        with pytest.raises(ValueError, match='cannot answer on another'):
            run.with_graph(renamed(graph))
