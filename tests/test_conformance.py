"""Compares with the recorded outputs of the authors' program."""

import json

import numpy as np
import pytest
import torch
from helpers import SHARED, devices, needs_shared
from torch_geometric.data import Batch

from torch_geometric_scone import Cone, Query
from torch_geometric_scone.functional import _pairwise
from torch_geometric_scone.nn import _branches
from torch_geometric_scone.query import SHAPES, make_plan, to_arrays
from torch_geometric_scone.training import (
    TrainBatch,
    evaluate,
    import_checkpoint,
    load_run,
    sigmoid_loss,
)
from torch_geometric_scone.training._authors import rename_weights

pytestmark = needs_shared

RUNS = ['full', 'mlp-delta', 'mlp-none', 'mlp-partial', 'rtrans-complete']
TRAIN_SHAPES = [
    '1p',
    '2p',
    '3p',
    '2i',
    '3i',
    '2in',
    '3in',
    'inp',
    'pin',
    'pni',
]


@pytest.fixture(scope='module', params=RUNS)
def imported(request, tmp_path_factory):
    theirs = SHARED / 'conformance' / request.param
    ours = tmp_path_factory.mktemp('imported')
    import_checkpoint(theirs, SHARED / 'data' / 'UMLS-betae', ours)
    return theirs, ours


@pytest.fixture(params=[*devices(), 'unfused', 'composed', 'turns', 'sparse'])
def case(request, imported, monkeypatch):
    """Each run on each way that the library has of computing it."""
    path, (theirs, ours) = request.param, imported
    run = load_run(ours, path if path in devices() else 'cpu')
    run.model.node_emb.sparse = path == 'sparse'
    if path == 'unfused':
        monkeypatch.setattr(_pairwise, '_has_kernels', lambda _: False)
    monkeypatch.setattr(
        _branches.RelationTransform,
        '_composing_is_cheaper',
        lambda *_: path == 'composed',
    )
    if path == 'turns':
        monkeypatch.setattr(_branches, '_SLICED_FROM', 0)
    arrays = np.load(theirs / 'vectors.npz')
    vectors = {
        k.replace('-DNF', ''): torch.tensor(v) for k, v in arrays.items()
    }
    return run, vectors, theirs


def queries(vectors, name):
    def nest(shape, ids):
        if isinstance(shape, tuple):
            return tuple(nest(part, ids) for part in shape)
        return next(ids)

    rows = vectors[f'{name}/query'].tolist()
    return [Query.from_tuple(nest(SHAPES[name], iter(row))) for row in rows]


def assert_within(actual, expected, tolerance):
    torch.testing.assert_close(actual.cpu(), expected, atol=tolerance, rtol=0)


@torch.no_grad()
def test_cones_and_scores(case):
    run, vectors, _ = case
    for name in SHAPES:
        batch = Batch.from_data_list(queries(vectors, name))
        assert_within(run.model(batch), vectors[f'{name}/score'], 1e-4)
        if name not in ('2u', 'up'):
            cone = Cone.unpack(run.model.embed(batch)[0])
            assert_within(cone.axis, vectors[f'{name}/axis'], 1e-4)
            assert_within(cone.aperture, vectors[f'{name}/aperture'], 1e-4)


def test_loss_and_gradients(case):
    run, vectors, _ = case
    rows = [q for name in TRAIN_SHAPES for q in queries(vectors, name)]
    positive, negative = vectors['batch/positive'], vectors['batch/negative']
    plan = make_plan(to_arrays(Batch.from_data_list(rows)))
    weight = vectors['batch/weight']
    batch = TrainBatch(plan, positive[:, None], negative, weight, None)
    loss = run.model.loss(batch, sigmoid_loss)  # As the example calls it.
    assert_within(loss, vectors['batch/loss'].float(), 1e-5)

    loss.backward()
    theirs = {k[5:]: v for k, v in vectors.items() if k.startswith('grad/')}
    expected = rename_weights(theirs, run.settings)
    parameters = dict(run.model.named_parameters())
    assert len(theirs) == len(parameters)
    for name, parameter in parameters.items():
        assert_within(parameter.grad.to_dense(), expected[name], 1e-5)


def test_metrics(case):
    run, _, theirs = case
    expected = json.loads((theirs / 'test-metrics.json').read_text())
    metrics = evaluate(run.model, run.dataset('test'))
    tolerance = 6e-3 if theirs.name == 'mlp-partial' else 1e-3
    assert len(expected) >= 14
    for name, row in expected.items():
        ours = {key: metrics[name][key] for key in row}
        assert ours == pytest.approx(row, abs=tolerance), name
