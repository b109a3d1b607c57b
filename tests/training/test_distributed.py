import json
import os

import pytest
import torch
from helpers import (
    SOFTMAX,
    TINY,
    assert_same_run,
    random_graph,
    read_log,
    run_ranks,
)

from torch_geometric_scone.training import (
    evaluate,
    load_run,
    preset,
    softmax_loss,
)

pytestmark = pytest.mark.skipif(os.name != 'posix', reason='needs POSIX')

RANK = """
import json, signal, sys
from pathlib import Path
import torch, torch.distributed as dist
from torch_geometric_scone.datasets import load_graph
from torch_geometric_scone.training import *

data, out, tiny = sys.argv[1], Path(sys.argv[2]), json.loads(sys.argv[3])
dist.init_process_group('gloo')
rank, graph = dist.get_rank(), load_graph(data)

for sparse in (False, True):
    settings = preset(
        'default', graph, **tiny, sparse=sparse, weigh_queries=True
    )
    torch.manual_seed(0)
    model, batch = settings.build_model(graph), TrainLoader(graph, settings)[0]
    Updater(model, settings)(batch)
    grads = [p.grad.to_dense() for p in model.parameters()]
    torch.save((batch, grads), out / f'{sparse}-{rank}.pt')

options = {**tiny, 'steps': 12, 'valid_every': 4, 'device': 'cpu'}
run = train(data, out / 'whole', **options)
metrics = evaluate(run.model, run.dataset())
(out / f'metrics-{rank}.json').write_text(json.dumps(metrics))

few = {'steps': 4, 'hidden_channels': 8, 'valid_queries': 1, 'device': 'cpu'}
train(data, out / 'gqe', model='gqe', preset='paper', **few)
train(data, out / 'warm', branches=['diagonal'], pretraining_share=0.5, **few)

update = Updater.__call__
def interrupted(self, *args):
    if self.step == 6 and rank == 1:
        signal.raise_signal(signal.SIGTERM)
    return update(self, *args)
Updater.__call__ = interrupted
try:
    train(data, out / 'cut', **options)
except KeyboardInterrupt:
    (out / f'stopped-{rank}').touch()
train(data, out / 'cut', resume=True, device='cpu')
dist.destroy_process_group()
"""


@pytest.fixture(scope='module')
def out(benchmark_folder, tmp_path_factory):
    out = tmp_path_factory.mktemp('ranks')
    run_ranks(RANK, 2, out, benchmark_folder, out, json.dumps(TINY | SOFTMAX))
    return out


@pytest.mark.parametrize('sparse', [False, True])
def test_gradient_is_that_of_the_joined_batch(out, sparse):
    saved = [
        torch.load(out / f'{sparse}-{rank}.pt', weights_only=False)
        for rank in (0, 1)
    ]
    batches, grads = zip(*saved, strict=True)
    assert not torch.equal(batches[0].positive, batches[1].positive)

    graph = random_graph()
    torch.manual_seed(0)
    model = preset('default', graph, **TINY).build_model(graph)
    parts = [(*b.scores(model), b.weight, b.ignore) for b in batches]
    softmax_loss(*map(torch.cat, zip(*parts, strict=True))).backward()
    for own in grads:
        torch.testing.assert_close(own, [p.grad for p in model.parameters()])


def test_shared_evaluation_equals_one_process(out):
    run = load_run(out / 'whole')
    expected = evaluate(run.model, run.dataset())
    for rank in (0, 1):
        metrics = json.loads((out / f'metrics-{rank}.json').read_text())
        assert metrics == {k: pytest.approx(v) for k, v in expected.items()}


def test_a_signal_to_one_rank_stops_both_and_resumes(out):
    assert (out / 'stopped-0').exists() and (out / 'stopped-1').exists()
    assert_same_run(out / 'whole', out / 'cut')


@pytest.mark.parametrize('name', ['gqe', 'warm'])
def test_skipped_operators_and_pretraining_keep_ranks_in_step(out, name):
    assert read_log(out / name)[-1]['step'] == 4
