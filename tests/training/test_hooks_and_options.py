"""Stopping early, clipping, hooks and compiling, with a built-in model."""

import pytest
import torch
from helpers import TINY
from torch.testing import assert_close
from torch_geometric.data import Batch

from torch_geometric_scone.training import (
    EarlyStopping,
    TrainLoader,
    Updater,
    Validation,
    preset,
    softmax_loss,
)


def test_early_stopping_counts_from_the_best():
    def stops(*figures):
        history = [{'valid': {'1p': {'mrr': mrr}}} for mrr in figures]
        state = Validation(0, 0, 0, 0, history[-1]['valid'], history, None)
        return EarlyStopping(2)(state)

    assert stops(1, 3, 2, 3) and not stops(3, 2, 4, 1) and not stops(1, 1)


@pytest.mark.parametrize('sparse', [False, True])
def test_gradients_are_clipped(graph, sparse):
    def gradient(**changes):
        settings = preset('small', graph, **TINY, sparse=sparse, **changes)
        torch.manual_seed(0)
        model = settings.build_model(graph)
        Updater(model, settings)(TrainLoader(graph, settings)[0])
        grads = [p.grad.to_dense().flatten() for p in model.parameters()]
        return torch.cat(grads)

    whole = gradient()
    assert_close(gradient(max_grad_norm=0.01), 0.01 * whole / whole.norm())
    assert_close(gradient(max_grad_norm=1e6), whole)


def test_training_goes_through_forward(graph):
    settings = preset('small', graph, **TINY)
    model, batch = settings.build_model(graph), TrainLoader(graph, settings)[0]
    plain, queries = batch.scores(model), []
    model.register_forward_pre_hook(lambda _, args: queries.append(args[0]))
    model.register_forward_hook(lambda _, args, scores: 2 * scores)
    assert_close(batch.scores(model), [2 * scores for scores in plain])
    (query,) = queries
    assert_close(
        Batch.from_data_list(query.to_data_list()).to_dict(), query.to_dict()
    )
    assert_close(model(query, batch.positive), 2 * plain[0])


def test_compiling_takes_effect(graph):
    def backend(module, inputs):
        graphs.append(module)
        return module

    settings, graphs = preset('small', graph, **TINY, shapes=['1p']), []
    model, batch = settings.build_model(graph), TrainLoader(graph, settings)[0]
    expected = softmax_loss(*batch.scores(model))
    compiled = torch.compile(model, backend=backend)
    assert_close(softmax_loss(*batch.scores(compiled)), expected)
    assert graphs
