"""A model's loader, loss and test, as PyG's KGE models have them."""

from unittest.mock import Mock

import pytest
import torch

from torch_geometric_scone import SConE
from torch_geometric_scone.datasets import QueryDataset, load_graph
from torch_geometric_scone.evaluation import evaluate
from torch_geometric_scone.models import (
    GNNQE,
    GQE,
    ArConE,
    ComplEx,
    ConE,
    Query2Box,
    Query2Particles,
)

SIZES = {
    SConE: {'mlp_channels': 16, 'num_bases': 2},
    ArConE: {'mlp_channels': 16},
}


@pytest.mark.parametrize(
    'kind',
    [SConE, ArConE, ComplEx, GQE, Query2Box, Query2Particles, ConE, GNNQE],
)
def test_a_plain_loop_learns(kind, ring_file):
    graph = load_graph(ring_file)
    model = kind(
        graph.num_nodes, graph.num_relations, 8, **SIZES.get(kind, {})
    )
    loader = model.loader(graph, batch_size=16, num_steps=10)
    optimizer = torch.optim.Adam(model.parameters(), lr=0.02)
    totals = []
    for _ in range(4):
        totals.append(0)
        for batch in loader:
            optimizer.zero_grad()
            loss = model.loss(batch)
            loss.backward()
            optimizer.step()
            totals[-1] += loss.item()
    assert totals[-1] < totals[0]
    queries = QueryDataset(graph, 'test').select(per_shape=3)
    assert model.test(queries, log=False) == evaluate(model, queries) != {}


def test_epochs_go_on_and_follow_the_seed(graph):
    model = GQE(graph.num_nodes, graph.num_relations, 4)

    def epochs(seed):
        torch.manual_seed(seed)
        loader = model.loader(graph, batch_size=100)
        assert len(loader) == -(-len(graph.facts['train']) // 100)
        return [[b.positive.tolist() for b in loader] for _ in range(2)]

    first, second = epochs(0)
    assert len(first) == 3 and first != second
    assert epochs(0) == [first, second] != epochs(1)


def test_a_choice_of_queries_and_bad_arguments(graph):
    model = GQE(graph.num_nodes, graph.num_relations, 4)
    assert len(model.loader(QueryDataset(graph)[:25], batch_size=10)) == 3
    with pytest.raises(ValueError, match="no setting 'lr'"):
        model.loader(graph, lr=0.1)
    with pytest.raises(ValueError, match='not a model of'):
        GQE(7, graph.num_relations, 4).loader(graph)


def test_an_interrupted_epoch_does_not_end_the_loader(graph, monkeypatch):
    loader = GQE(30, 6, 4).loader(graph, 8, num_steps=3, shuffle=True)
    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(
            loader.stream, '_queries', Mock(side_effect=KeyboardInterrupt)
        )
        list(loader)
    assert len(list(loader)) == 3
