"""The attributes of PyG's edges are their properties."""

import pytest
import torch
from helpers import rows_of
from torch_geometric.data import Data, HeteroData
from torch_geometric.transforms import RandomLinkSplit, ToUndirected

from torch_geometric_scone.datasets import load_graph

pytestmark = pytest.mark.filterwarnings('error:Did not read')


def test_parallel_edges_keep_their_attributes():
    data = Data(
        edge_index=torch.tensor([[0, 0, 1], [1, 1, 2]]),
        edge_weight=torch.tensor([0.1, 2.0, 3.5]),
        edge_attr=torch.tensor([[1, 2], [3, 4], [5, 6]]),
        time=torch.tensor([7, 8, 9]),
        test_mask=torch.tensor([False, False, True]),
        num_nodes=4,
    )
    asked = """SELECT ?w ?a ?t { [] ?r [] {| :edge_weight ?w ;
    :edge_attr_1 ?a ; :time ?t |} } ORDER BY ?t"""
    expected = [(0.1, 2, 7), (2, 4, 8), (3.5, 6, 9)]
    assert rows_of(load_graph(data), asked) == expected


def test_a_reversed_copy_adds_no_edge():
    data = HeteroData()
    data['user'].num_nodes = data['film'].num_nodes = 2
    rates = data['user', 'rates', 'film']
    rates.edge_index = torch.tensor([[0, 1], [1, 1]])
    rates.stars = torch.tensor([4, 5])
    asked = 'SELECT (SUM(?n) AS ?s) { [] :rates :film_1 {| :stars ?n |} }'
    assert rows_of(load_graph(ToUndirected()(data)), asked) == [(9,)]


def test_a_link_split_keeps_those_of_its_train_edges():
    index = torch.stack([torch.arange(40), torch.arange(1, 41)])
    data = Data(edge_index=index, edge_weight=index[1] * 1.0, num_nodes=41)
    graph = load_graph(RandomLinkSplit()(data))
    rows = rows_of(graph, 'SELECT ?x ?w { [] ?r ?x {| :edge_weight ?w |} }')
    assert len(rows) == len(graph.facts['train'])
    assert all(int(name) == weight for name, weight in rows)
