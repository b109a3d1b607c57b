import os
import shutil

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
from safetensors.torch import load_file

from torch_geometric_scone import KnowledgeGraph
from torch_geometric_scone.learning import _presets
from torch_geometric_scone.training import (
    evaluate,
    load_run,
    preset,
    softmax_loss,
    train,
)

pytestmark = pytest.mark.skipif(os.name != 'posix', reason='needs POSIX')

# Neither two nor three ranks get equal parts of 61 entities.
GRAPH = random_graph(num_nodes=61, num_facts=500)
SHARDED = {'sparse': True, 'sharded': True, 'calibration_share': 0.0}
SCONE = TINY | SOFTMAX | SHARDED | {'weigh_queries': True, 'batch_size': 8}
COMPLEX = SHARDED | {
    'model': 'complex',
    'hidden_channels': 4,
    'batch_size': 8,
    'num_negatives': 8,
    'spectral_start': False,
    'predictor_share': 0.0,
    'precision': 'fp32',
}
CASES = {
    'scone': SCONE,
    'own negatives': SCONE | {'shared_negatives': False},
    'hard negatives': SCONE | {'hard_negatives': True, 'num_positives': 2},
    'clipped': SCONE | {'max_grad_norm': 1e-3},
    'complex': COMPLEX,
    'all candidates': COMPLEX | {'num_negatives': 61},
}

START = """
import signal, sys
from pathlib import Path
import torch, torch.distributed as dist
from torch_geometric_scone.training import *
from torch_geometric_scone.learning._distributed._shard import Shard
from torch_geometric_scone.learning._distributed._sharded import ShardedUpdater

out = Path(sys.argv[1])
graph, cases = torch.load(out / 'given.pt', weights_only=False)
dist.init_process_group('gloo')
rank = dist.get_rank()
"""
TWO_RANKS = """
for name, options in cases.items():
    settings = preset('default', graph, **options)
    shard = Shard(settings, graph)
    whole = settings.seeded_model(graph).state_dict()
    shard.model.load_state_dict(shard.part_of(whole))
    updater = ShardedUpdater(shard, settings)
    batch = TrainLoader(graph, settings)[0]
    updater(batch)
    grads = {n: p.grad.to_dense() for n, p in shard.model.named_parameters()}
    torch.save((batch, grads, updater.state_dict()), out / f'{name}-{rank}.pt')

budget = {'steps': 12, 'valid_every': 4, 'device': 'cpu'}
for name in ('scone', 'complex'):
    run = train(graph, out / name, **cases[name], **budget)
    assert run.model.node_emb.weight.size(0) == 61
warm = {'branches': ['diagonal'], 'pretraining_share': 0.5}
warm |= {'predictor_share': 0.1, 'guess_share': 0.5}
train(
    graph, out / 'warm', **cases['scone'] | warm, **budget,
    freeze_entities=True, union='softmax',
)

update = Updater.__call__
def interrupted(self, *args):
    if self.step == 6 and rank == 1:
        signal.raise_signal(signal.SIGTERM)
    return update(self, *args)
Updater.__call__ = interrupted
try:
    train(graph, out / 'cut', **cases['scone'], **budget)
except KeyboardInterrupt:
    train(graph, out / 'cut', resume=True, device='cpu')
else:
    sys.exit('The signal did not stop training')
dist.destroy_process_group()
"""
THREE_RANKS = """
train(graph, out / 'same', resume=True, device='cpu')
train(graph, out / 'further', resume=True, steps=16, device='cpu')
dist.destroy_process_group()
"""


@pytest.fixture(scope='module')
def out(tmp_path_factory):
    out = tmp_path_factory.mktemp('shards')
    graph = KnowledgeGraph(GRAPH.entities, GRAPH.relations, GRAPH.facts)
    torch.save((graph, CASES), out / 'given.pt')
    run_ranks(START + TWO_RANKS, 2, out, out)
    return out


def saved(out, name):
    return [
        torch.load(out / f'{name}-{rank}.pt', weights_only=False)
        for rank in (0, 1)
    ]


@pytest.mark.parametrize('name', CASES)
def test_gradient_is_that_of_one_process(out, name):
    batches, grads, _ = zip(*saved(out, name), strict=True)
    settings = preset('default', GRAPH, **CASES[name] | {'sparse': False})
    model = settings.seeded_model(GRAPH)
    total = sum(batch.weight.sum() for batch in batches)
    for batch in batches:
        if settings.model == 'complex':
            loss = model.loss(*batch)
        else:
            scores = batch.scores(model)
            loss = softmax_loss(*scores, batch.weight, batch.ignore)
        (loss * batch.weight.sum() / total).backward()
    if limit := settings.max_grad_norm:
        norm = torch.nn.utils.clip_grad_norm_(model.parameters(), limit)
        assert norm > 10 * limit

    for key, parameter in model.named_parameters():
        found = [own[key] for own in grads]
        for grad in [torch.cat(found)] if key == 'node_emb.weight' else found:
            noise = 1e-5 * max(p.grad.abs().max() for p in model.parameters())
            torch.testing.assert_close(
                grad, parameter.grad, rtol=1e-4, atol=noise
            )


@pytest.mark.parametrize(('name', 'tables'), [('scone', 3), ('complex', 2)])
def test_a_rank_holds_half_of_the_table_and_its_moments(out, name, tables):
    for (*_, state), rows in zip(saved(out, name), (30, 31), strict=True):
        own = [x for k, x in state.items() if 'node_emb' in k and x.dim() > 0]
        assert [len(x) for x in own] == [rows] * tables


def assert_validated_as_by_one_process(folder):
    run = load_run(folder)
    valid = run.dataset('val').select(per_shape=run.settings.valid_queries)
    best = [entry for entry in read_log(folder) if entry['best']][-1]
    expected = evaluate(run.model, valid)
    assert best['valid'] == {k: pytest.approx(v) for k, v in expected.items()}


@pytest.mark.parametrize('name', ['scone', 'complex', 'warm'])
def test_the_run_opens_on_one_process_and_ranks_the_same(out, name):
    assert_validated_as_by_one_process(out / name)


def test_an_interrupted_run_ends_the_same(out):
    assert_same_run(out / 'scone', out / 'cut')


def test_another_number_of_ranks_resumes(out):
    for name in ('same', 'further', 'alone'):
        shutil.copytree(out / 'scone', out / name)
    run_ranks(START + THREE_RANKS, 3, out, out)
    train(GRAPH, out / 'alone', resume=True, steps=16, device='cpu')

    assert_same_run(out / 'scone', out / 'same')
    before = load_file(out / 'scone/state.safetensors')[
        'model/node_emb.weight'
    ]
    for name in ('further', 'alone'):
        assert read_log(out / name)[-1]['step'] == 16
        state = load_file(out / name / 'state.safetensors')
        change = (state['model/node_emb.weight'] - before).abs()
        assert 0 < change.max() < 0.1 * before.abs().mean()
        assert_validated_as_by_one_process(out / name)


def test_a_huge_graph_is_sharded_where_it_can_be(monkeypatch):
    assert not preset('default', GRAPH, sparse=True).sharded
    monkeypatch.setattr(_presets, '_HUGE_FROM', 50)
    assert preset('default', GRAPH, sparse=True).sharded
    assert preset('default', GRAPH, sparse=True, model='complex').sharded
    assert not preset('default', GRAPH, sparse=False).sharded
    assert not preset('default', GRAPH, sparse=True, sharded=False).sharded
    assert not preset('default', GRAPH, model='gqe').sharded


def test_a_dense_table_is_refused(tmp_path):
    with pytest.raises(ValueError, match="'sharded' needs"):
        train(GRAPH, tmp_path / 'run', **SCONE | {'sparse': False})
