import shutil

import pytest
from updated import COMPLEX, OLD

from torch_geometric_scone import KnowledgeGraph
from torch_geometric_scone.training import train


@pytest.fixture(scope='session')
def old(tmp_path_factory):
    graph = KnowledgeGraph.from_triples(OLD).split()
    graph.labels, graph.attributes = {'p0': 'Ada'}, [('p0', 'age', 36.0)]
    return train(graph, tmp_path_factory.mktemp('old'), steps=200, **COMPLEX)


@pytest.fixture
def folder(old, tmp_path):
    return shutil.copytree(old.folder, tmp_path / 'run')
