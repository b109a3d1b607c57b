"""Ordinary calls that must not give a wrong figure in silence."""

import gc
import weakref

import pytest
import torch
from helpers import TINY, Keeps, to_tree
from torch.testing import assert_close
from torch.utils.data import Subset
from torch_geometric.loader import DataLoader

from torch_geometric_scone import KnowledgeGraph, Query, SConE
from torch_geometric_scone.datasets import QueryDataset, sample_queries
from torch_geometric_scone.functional import Cone, distance
from torch_geometric_scone.nn import ConeEmbedding
from torch_geometric_scone.query import shape_names
from torch_geometric_scone.reasoning import (
    GraphReasoner,
)
from torch_geometric_scone.runs import _tensor_files, load_run
from torch_geometric_scone.training import TrainLoader, Updater, preset, train


@pytest.fixture
def model(graph):
    return SConE(graph.num_nodes, graph.num_relations, 4, mlp_channels=4)


def test_filters_never_share_a_cache(benchmark_folder):
    def kept(function):
        queries = QueryDataset(benchmark_folder, 'val', pre_filter=function)
        return {query.shape_name for query in queries}

    for shape in ('2p', '2i'):
        assert kept(lambda q, own=shape: q.shape_name == own) == {shape}
        assert kept(Keeps(shape)) == {shape}
    calls = Keeps.calls
    assert kept(Keeps('2p')) == {'2p'} and Keeps.calls == calls


@pytest.mark.parametrize('method', ['axis', 'forward'])
@torch.no_grad()
def test_ranking_follows_a_subclassed_embedding(model, method):
    def shifted(self, index=None):
        out = getattr(ConeEmbedding, method)(self, index)
        if method == 'axis':
            return out + self.shift
        return out._replace(axis=out.axis + self.shift)

    model.node_emb = type('Own', (ConeEmbedding,), {method: shifted})(30, 4)
    query = Query.anchor(0).project(0)
    for model.node_emb.shift in (0.0, 0.5):
        cone = model.embed(query)[0]
        entity = model.anchor(torch.arange(30))[:, :4]
        expected = distance(entity, Cone.unpack(cone))
        assert_close(model(query)[0], model.margin - model.scale * expected)


def test_a_choice_of_queries_is_all_that_is_trained_on(graph):
    dataset, settings = QueryDataset(graph), preset('small', graph, **TINY)
    loader = TrainLoader(dataset.select('1p'), settings)
    assert set(shape_names(loader[1].plan.queries)) == {'1p'}
    assert TrainLoader(dataset[:3], settings)[0].plan.num_queries == 3
    assert TrainLoader(Subset(dataset, [4]), settings)[0].plan.num_queries == 1
    with pytest.raises(ValueError, match='not on a choice of queries'):
        TrainLoader(dataset[:3], preset('default', graph, model='complex'))


def unordered(tree):
    if not isinstance(tree, tuple | list):
        return tree
    parts = list(map(unordered, tree))
    return frozenset(parts) if tree[0] in ('and', 'or') else tuple(parts)


@pytest.mark.filterwarnings('ignore:The .* split gave only')
@pytest.mark.parametrize('shape', ['2i', '3i', '2u', 'ip', '3in'])
def test_no_sampled_query_is_another_reordered(graph, shape):
    queries = sample_queries(graph, shape, 600, 'test')
    assert len({unordered(to_tree(q)) for q in queries}) == len(queries) > 100


def test_a_shapes_name_ignores_the_order_of_branches(graph, model):
    a, b = Query.anchor(0).project(0), Query.anchor(1).project(2)
    pairs = {
        '2in': (a & ~b, ~b & a),
        'pi': (a.project(1) & b, b & a.project(1)),
        'pni': (~a.project(1) & b, b & ~a.project(1)),
    }
    reasoner = GraphReasoner(model, graph)
    for name, pair in pairs.items():
        assert [query.shape_name for query in pair] == [name] * 2
        first, second = reasoner(next(iter(DataLoader(pair, batch_size=2))))
        assert_close(first, second)


def test_a_run_remembers_how_its_graph_was_split(graph, ring_file, tmp_path):
    options = TINY | {'preset': 'small', 'steps': 0, 'seed': 3}
    given = KnowledgeGraph(graph.entities, graph.relations, graph.facts)
    for name, data in (('ours', ring_file), ('given', given)):
        run = train(data, tmp_path / name, **options)
        assert run.graph.is_split_by_pair == (name == 'ours')
        path = run.folder / 'facts.safetensors'  # As format 1 wrote it.
        _tensor_files.write_tensors(path, _tensor_files.read_tensors(path), {})
        assert load_run(run.folder).graph.is_split_by_pair == (name == 'ours')


def test_running_out_of_memory_is_not_called_damage(tmp_path):
    with (
        pytest.raises(torch.OutOfMemoryError),
        _tensor_files.reading(tmp_path),
    ):
        raise torch.OutOfMemoryError('CUDA out of memory')
    with pytest.raises(MemoryError), _tensor_files.reading(tmp_path):
        torch.empty(2**58)


def test_an_updater_is_freed_without_a_collection(graph, model):
    settings = preset('small', graph, **TINY)
    updater = Updater(model, settings)
    updater(TrainLoader(graph, settings)[0])
    alive = weakref.ref(updater)
    gc.disable()
    try:
        del updater
        assert alive() is None
    finally:
        gc.enable()
