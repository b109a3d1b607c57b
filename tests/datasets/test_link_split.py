"""The three graphs of PyG's RandomLinkSplit, read as one split."""

import pytest
import torch
from torch_geometric.data import Data, HeteroData
from torch_geometric.transforms import RandomLinkSplit, ToUndirected

from torch_geometric_scone.datasets import load_graph
from torch_geometric_scone.query import RDF

OPTIONS = [
    {},
    {'neg_sampling_ratio': 0.0},
    {'split_labels': True},
    {'disjoint_train_ratio': 0.3, 'add_negative_train_samples': False},
]


@pytest.fixture
def edges():
    return (torch.rand(30, 30) < 0.3).triu(1).nonzero().T


def pairs(index):
    return set(map(tuple, index.T.tolist()))


def pairs_in(graph, split, offset=0):
    return {(h, t - offset) for h, _, t in graph.facts[split].tolist()}


@pytest.mark.filterwarnings('error::UserWarning')
@pytest.mark.parametrize('options', OPTIONS)
def test_typed_edges(edges, options):
    types = torch.randint(3, edges[0].shape)
    data = Data(edge_index=edges, edge_type=types, num_nodes=30)
    with pytest.raises(ValueError, match='edge_label = data.edge_type'):
        load_graph(RandomLinkSplit(**options)(data))
    data.edge_label = data.edge_type
    _, valid, test = parts = RandomLinkSplit(**options)(data)
    graph = load_graph(parts)
    facts = torch.stack([edges[0], 2 * types, edges[1]])
    assert pairs(graph.facts_up_to('test').T) == pairs(facts)
    assert pairs_in(graph, 'train') == pairs(valid.edge_index)
    assert pairs_in(graph, 'test') == pairs(edges) - pairs(test.edge_index)
    assert 'edge_index' in valid  # The given graphs stay as they were.


@pytest.mark.parametrize('is_undirected', [True, False])
@pytest.mark.parametrize('options', OPTIONS)
def test_undirected_edges(edges, options, is_undirected):
    data = ToUndirected()(Data(edge_index=edges, num_nodes=30))
    parts = RandomLinkSplit(is_undirected=is_undirected, **options)(data)
    graph = load_graph(parts)
    found = [pairs_in(graph, split) for split in graph.facts]
    assert set.union(*found) == pairs(data.edge_index)
    for part in found:
        assert part == {pair[::-1] for pair in part} != set()
    assert found[2] >= pairs(data.edge_index) - pairs(parts[2].edge_index)


@pytest.mark.parametrize('has_twins', [True, False])
@pytest.mark.parametrize('options', OPTIONS)
def test_hetero_edges_with_ratings(edges, options, has_twins):
    data = HeteroData(user={'num_nodes': 30}, film={'num_nodes': 30})
    rates = 'user', 'rates', 'film'
    data[rates].edge_index = edges
    data = ToUndirected()(data)
    data[rates].edge_label = torch.randint(5, edges[0].shape)
    twins = ('film', 'rev_rates', 'user') if has_twins else None
    split = RandomLinkSplit(edge_types=rates, rev_edge_types=twins, **options)
    _, valid, test = parts = split(data)
    graph = load_graph(parts)
    assert graph.relations == ['rates', RDF + 'type']
    # The classes follow the 60 nodes, and no node's class is held out.
    classes = {(node, 30 + node // 30) for node in range(60)}
    train = pairs(valid[rates].edge_index) | classes
    assert pairs_in(graph, 'train', 30) == train
    later = pairs(edges) - pairs(test[rates].edge_index)
    assert pairs_in(graph, 'test', 30) == later


def test_other_graphs_are_refused(edges):
    data = Data(edge_index=edges, num_nodes=30)
    for parts in ([data] * 3, RandomLinkSplit()(data)[::-1]):
        with pytest.raises(ValueError, match='in that order'):
            load_graph(parts)


def test_a_split_without_valid_edges(edges):
    data = Data(edge_index=edges)
    _, _, test = parts = RandomLinkSplit(num_val=0)(data)
    later = pairs(edges) - pairs(test.edge_index)
    assert pairs_in(load_graph(parts), 'test') == later
    data.edge_label = torch.randint(3, edges[0].shape)
    with pytest.raises(ValueError, match='num_val above 0'):
        load_graph(RandomLinkSplit(num_val=0, neg_sampling_ratio=0)(data))
