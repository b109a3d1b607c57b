import copy
import itertools
import math

import pytest
import torch
from helpers import SOFTMAX, TINY, needs_gpu
from torch.testing import assert_close

from torch_geometric_scone import KnowledgeGraph
from torch_geometric_scone.datasets import QueryDataset
from torch_geometric_scone.learning._adagrad import RowAdagrad
from torch_geometric_scone.learning._adam import RowAdam
from torch_geometric_scone.learning._updater import _Objective
from torch_geometric_scone.query._shapes import shape_names
from torch_geometric_scone.training import (
    TrainLoader,
    Updater,
    preset,
    sigmoid_loss,
    softmax_loss,
)

PRESETS = {'default': TINY | SOFTMAX, 'paper': TINY}


def test_losses():
    positive = torch.tensor([[1.0, 2.0], [0.5, 0.0]], requires_grad=True)
    negative = torch.tensor([[0.0, 3.0], [1.0, 2.0]], requires_grad=True)
    ignore = torch.tensor([[False, True], [True, True]])
    weight = torch.tensor([3.0, 1.0])

    def softplus(x):
        return math.log1p(math.exp(x))

    first = (softplus(-1) + softplus(-2)) / 2
    second = (softplus(-0.5) + softplus(0)) / 2
    expected = {
        softmax_loss: 0.75 * first,
        sigmoid_loss: (0.75 * (first + softplus(0)) + 0.25 * second) / 2,
    }
    for function, value in expected.items():
        loss = function(positive, negative, weight, ignore)
        assert loss.item() == pytest.approx(value)
        (grad,) = torch.autograd.grad(loss, negative)
        assert (grad != 0).tolist() == (~ignore).tolist()


@pytest.mark.parametrize('shared', [False, True])
def test_positives_answer_and_negatives_do_not(graph, shared):
    settings = preset(
        'paper',
        graph,
        batch_size=32,
        num_positives=3,
        num_negatives=20,
        shared_negatives=shared,
        filter_negatives=True,
    )
    loader = TrainLoader(graph, settings)
    for step in range(3):
        batch, answers = loader[step], loader._stored.batch(step, 0, 1).answers
        for row, negatives in enumerate(
            batch.negative.expand(32, -1).tolist()
        ):
            own = set(answers.row(row).tolist())
            assert set(batch.positive[row].tolist()) <= own
            assert batch.ignore[row].tolist() == [n in own for n in negatives]
            assert batch.weight[row] == pytest.approx((4 + len(own)) ** -0.5)
    # A query's own negatives are redrawn, unless nearly all entities answer.
    assert (batch.ignore.any(dim=1).sum() > 16) == shared


def test_the_papers_batches(benchmark_folder):
    dataset = QueryDataset(benchmark_folder)
    stored = TrainLoader(
        dataset, preset('paper', dataset.graph, batch_size=55)
    )._stored
    names = [shape_names(stored.batch(i, 0, 1).queries) for i in range(15)]
    are_paths = [{name in ('1p', '2p', '3p') for name in n} for n in names]
    assert are_paths == [{True}, {False}, {True}] * 5
    # One epoch of the other shapes, the last batch short.
    others = sorted(itertools.chain(*names[1::3]))
    assert others == sorted(
        q.shape_name for q in dataset if 'i' in q.shape_name
    )


def test_batches_depend_on_seed_and_step_alone(graph):
    settings = preset('default', graph, **TINY)
    loader = TrainLoader(graph, settings, start=2)
    assert_close(next(iter(loader)).tensors(), loader[2].tensors())
    others = loader[3], TrainLoader(graph, settings.replace(seed=1))[2]
    assert not any(torch.equal(b.positive, loader[2].positive) for b in others)


def test_the_papers_schedule_equals_fresh_optimisers(graph):
    settings = preset('paper', graph, **TINY, steps=8, lr=0.01)
    model = settings.build_model(graph)
    twin, updater = copy.deepcopy(model), Updater(model, settings)
    loader = TrainLoader(graph, settings)
    for step in range(8):
        if step in (0, 4, 6):
            lr = {0: 0.01, 4: 0.002, 6: 0.0004}[step]
            optimizer = torch.optim.Adam(twin.parameters(), lr)
        batch = loader[step]
        optimizer.zero_grad()
        sigmoid_loss(*batch.scores(twin), batch.weight).backward()
        optimizer.step()
        updater(batch, settings.progress(step, 0))
    # The gate's last bias cancels out, so Adam amplifies its rounding noise.
    twin.projection.gate[2].bias = model.projection.gate[2].bias
    assert_close(model.state_dict(), twin.state_dict(), atol=1e-4, rtol=0)


def test_the_papers_recipe(graph):
    paper = preset('paper', graph)
    assert (paper.steps, paper.lr, paper.model_args) == (
        1_050_000,
        5e-5,
        {'margin': 20},
    )
    names = [str(i) for i in range(14_951)]
    fb15k = KnowledgeGraph(names, names[:1345], {'train': [(0, 0, 1)]})
    paper = preset('paper', fb15k)
    assert (paper.steps, paper.model_args) == (1_350_000, {'margin': 30})
    assert preset('paper', graph, minutes=2).steps is None


@pytest.mark.parametrize(
    'change',
    [
        {'lr': 0},
        {'lr': 'fast'},
        {'batch_size': 1.5},
        {'minutes': math.nan},
        {'loss': 'hinge'},
        {'steps': None},
        {'hidden_channels': 'x'},
        {'hiden': 3},
    ],
)
def test_bad_settings(graph, change):
    with pytest.raises(ValueError, match=next(iter(change))):
        preset('default', graph, **change)


@pytest.mark.parametrize('name', PRESETS)
def test_no_value_is_read_back_within_an_update(graph, name):
    settings = preset(name, graph, **PRESETS[name])
    model = settings.build_model(graph).to('meta')  # Has no values to read.
    batch = TrainLoader(graph, settings)[1].to('meta')
    _Objective(model, settings.loss)(batch).backward()
    assert all(p.grad.shape == p.shape for p in model.parameters())


def test_sparse_gradients_follow_the_size_and_the_device():
    names = [str(i) for i in range(20_000)]
    graph = KnowledgeGraph(names, ['r'], {'train': [(0, 0, 1)]})
    assert preset('default', graph).model_args['sparse']
    assert not preset('default', graph, device='cuda').model_args['sparse']


@needs_gpu
@pytest.mark.parametrize('name', PRESETS)
def test_cuda_graphs_follow_the_cpu_without_waiting(graph, name):
    settings = preset(
        name, graph, **PRESETS[name], steps=24, lr=1e-4, embedding_lr=1e-4
    )
    model = settings.build_model(graph)
    on_gpu = Updater(copy.deepcopy(model).cuda(), settings)
    on_cpu, loader = (
        Updater(model, settings),
        TrainLoader(graph, settings, 'cuda'),
    )
    for step, batch in zip(range(24), loader, strict=False):
        progress = settings.progress(step, 0)
        loss = on_gpu(batch, progress).cpu()
        assert_close(loss, on_cpu(batch, progress), atol=1e-3, rtol=1e-3)
    assert on_gpu._graphs.recordings
    assert_close(on_gpu.model.scale.cpu(), model.scale, atol=1e-5, rtol=0)

    on_gpu(batch, progress)
    torch.cuda.set_sync_debug_mode('error')
    try:
        on_gpu(batch, progress)
        on_gpu._eager_update(batch)
    finally:
        torch.cuda.set_sync_debug_mode('default')


@pytest.mark.parametrize('sparse', [False, True])
def test_adagrad_equals_torchs(sparse):
    table = torch.nn.Embedding(10, 3, sparse=sparse)
    twin = torch.nn.Embedding.from_pretrained(table.weight.data.clone(), False)
    optimizers = (
        RowAdagrad([{'params': table.parameters(), 'lr': 0.1}]),
        torch.optim.Adagrad(twin.parameters(), lr=0.1),
    )
    for index in torch.randint(10, (5, 6)):
        for module, optimizer in zip((table, twin), optimizers, strict=True):
            optimizer.zero_grad()
            module(index).sin().sum().backward()
            optimizer.step()
    assert_close(table.weight, twin.weight)


@pytest.mark.parametrize('dtype', [torch.float32, torch.float64])
def test_adam_of_rows_equals_torchs(dtype):
    rows = torch.randn(40, 37, dtype=dtype)
    tables = [rows.clone().requires_grad_() for _ in range(2)]
    unused = rows.clone().requires_grad_()
    ours = RowAdam([tables[0], unused], lr=0.1)
    theirs = torch.optim.SparseAdam(tables[1:], lr=0.1)
    for count in (30, 1, 0, 50, 5):
        lookups = torch.randint(40, (2, count))
        for table, optimizer in zip(tables, (ours, theirs), strict=True):
            optimizer.zero_grad()
            first, second = (
                torch.nn.functional.embedding(index, table, sparse=True)
                for index in lookups
            )
            (first.sin() * second).sum().backward()
            optimizer.step()
    assert_close(*tables)
    assert_close(ours.state[tables[0]], theirs.state[tables[1]])
    assert torch.equal(unused, rows)


@pytest.mark.parametrize(
    'changes',
    [
        {'model': 'complex'},
        SOFTMAX
        | {'model': 'scone', 'hard_negatives': True, 'num_positives': 1},
    ],
)
def test_a_negatives_chance_is_how_often_it_is_drawn(changes):
    hub = [(0, 0, tail) for tail in range(1, 60)]
    chain = [(head, 2, head + 1) for head in range(59)]
    names = [str(i) for i in range(60)]
    graph = KnowledgeGraph(names, ['a', 'b'], {'train': hub + chain})
    settings = preset(
        'default', graph, batch_size=8, num_negatives=10, **changes
    )
    loader, estimates = TrainLoader(graph, settings), torch.zeros(60)
    for step in range(300):
        batch = loader[step]
        drawn = batch.negative if 'loss' in changes else batch.candidates
        estimates[drawn] += (-batch.log_chance).exp() / 300
    assert (estimates - 1).abs().max() < 0.4
    assert estimates.mean() == pytest.approx(1, abs=0.05)
