import pytest
import torch
from torch.testing import assert_close
from torch_geometric.loader import DataLoader

from torch_geometric_scone.datasets import QueryDataset
from torch_geometric_scone.loader import QueryLoader


def add_features(query):
    query.x = torch.rand(query.num_nodes, 2)
    return query


def add_root(query):
    query.root_index = torch.tensor([query.num_nodes - 1])
    return query


@pytest.mark.parametrize(
    'options',
    [
        {},
        {'pre_transform': add_features},
        {'pre_transform': add_root},
        {'transform': add_root},
    ],
)
@pytest.mark.parametrize(
    'keys', [{}, {'follow_batch': ['answer'], 'exclude_keys': ['easy_answer']}]
)
def test_equals_pygs_loader(benchmark_folder, options, keys):
    dataset = QueryDataset(benchmark_folder, 'test', **options).shuffle()[:100]
    pairs = zip(
        QueryLoader(dataset, 32, **keys),
        DataLoader(dataset, 32, **keys),
        strict=True,
    )
    for ours, theirs in pairs:
        assert type(ours).__name__ == type(theirs).__name__
        assert ours.num_graphs == theirs.num_graphs
        assert_close(ours.to_dict(), theirs.to_dict())
        assert_close(ours[3].to_dict(), theirs[3].to_dict())


def test_shuffles_each_query_once(benchmark_folder):
    dataset = QueryDataset(benchmark_folder, 'test')
    seen = [
        repr(q)
        for b in QueryLoader(dataset, 50, True)
        for q in b.to_data_list()
    ]
    expected = list(map(repr, dataset))
    assert seen != expected and sorted(seen) == sorted(expected)
