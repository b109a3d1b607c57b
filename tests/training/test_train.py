import json
import os
import shutil
import signal
import subprocess
import sys

import pytest
import torch
from helpers import SOFTMAX, TINY, assert_same_run, devices, read_log
from safetensors.torch import load_file

from torch_geometric_scone import KnowledgeGraph
from torch_geometric_scone.training import (
    Updater,
    _trainer,
    evaluate,
    load_run,
    train,
)

OPTIONS = {**TINY, 'steps': 12, 'valid_every': 4, 'device': 'cpu'}
posix_only = pytest.mark.skipif(os.name != 'posix', reason='needs POSIX')


@pytest.fixture(scope='module')
def finished(benchmark_folder, tmp_path_factory):
    out = tmp_path_factory.mktemp('finished')
    train(benchmark_folder, out, **OPTIONS)
    return out


@pytest.fixture
def run(finished, tmp_path):
    return shutil.copytree(finished, tmp_path / 'run')


def at_step(monkeypatch, step, action):
    update = Updater.__call__

    def hooked(self, *args):
        if self.step == step:
            action(self)
        return update(self, *args)

    monkeypatch.setattr(Updater, '__call__', hooked)


def files(folder):
    return {path.name: path.read_bytes() for path in folder.iterdir()}


@pytest.mark.parametrize('device', devices())
@pytest.mark.parametrize('changes', [{}, SOFTMAX, SOFTMAX | {'sparse': True}])
def test_learns_held_out_facts(ring_file, tmp_path, device, changes):
    options = TINY | {
        'hidden_channels': 16,
        'batch_size': 64,
        'lr': 0.01,
        'embedding_lr': 0.05,
    }
    run = train(
        ring_file, tmp_path, **options, **changes, steps=200, device=device
    )
    metrics = evaluate(run.model, run.dataset('test'))
    assert metrics['1p']['mrr'] > 0.7  # Chance is about 0.11.
    assert metrics['1p']['origin'] == 'sampled'


@pytest.mark.parametrize(
    'options',
    [
        {},
        SOFTMAX,
        {'preset': 'paper'},
        {'sparse': True},
        {'precision': 'bf16'},
        {'hidden_channels': 256},
    ],
)
def test_ctrl_c_saves_and_resuming_is_exact(
    benchmark_folder, tmp_path, monkeypatch, options
):
    whole, cut = tmp_path / 'whole', tmp_path / 'cut'
    train(benchmark_folder, whole, **OPTIONS | options)
    at_step(monkeypatch, 6, lambda _: signal.raise_signal(signal.SIGINT))
    with pytest.raises(KeyboardInterrupt):
        train(benchmark_folder, cut, **OPTIONS | options)
    assert load_file(cut / 'state.safetensors')['schedule'][0] == 7
    train(benchmark_folder, cut, resume=True, device='cpu')
    assert_same_run(whole, cut)


KILLER = """
import json, os, signal, sys
from torch_geometric_scone.runs import _tensor_files
from torch_geometric_scone.training import train

save_file, left = _tensor_files.save_file, int(sys.argv[1])

def save_half_and_die(tensors, path, metadata):
    global left
    save_file(tensors, path, metadata)
    left -= 1
    if left == 0:
        os.truncate(path, os.path.getsize(path) // 2)
        os.kill(os.getpid(), signal.SIGKILL)

_tensor_files.save_file = save_half_and_die
train(*sys.argv[2:4], **json.loads(sys.argv[4]))
"""


@posix_only
@pytest.mark.parametrize('save', [1, 3, 4, 6])
def test_sigkill_during_a_save(benchmark_folder, finished, tmp_path, save):
    arguments = [str(save), benchmark_folder, tmp_path, json.dumps(OPTIONS)]
    result = subprocess.run([sys.executable, '-c', KILLER, *arguments])
    assert result.returncode == -signal.SIGKILL
    train(benchmark_folder, tmp_path, resume=True, **OPTIONS)
    assert_same_run(finished, tmp_path)
    assert files(tmp_path).keys() == files(finished).keys()


def test_keeps_the_best_weights(benchmark_folder, tmp_path, monkeypatch):
    scores, seen = iter([0.1, 0.3, 0.2]), []

    def scripted(model, _, progress):
        seen.append(model.scale.item())
        return []

    monkeypatch.setattr(_trainer, 'ranked_batches', scripted)
    monkeypatch.setattr(
        _trainer, 'metrics_of', lambda _: {'1p': {'mrr': next(scores)}}
    )
    run = train(benchmark_folder, tmp_path, **OPTIONS)
    assert run.model.scale.item() == seen[1] != seen[2]
    log = [(entry['step'], entry['best']) for entry in read_log(tmp_path)]
    assert log == [(4, True), (8, True), (12, False)]


def test_a_time_budget_and_a_graph_with_nothing_held_out(tmp_path):
    graph = KnowledgeGraph.from_triples([('a', 'r', 'b'), ('b', 'r', 'c')])
    run = train(graph, tmp_path, **TINY, minutes=0.002)
    assert run.graph.entities == ['a', 'b', 'c']
    assert read_log(tmp_path)[-1]['seconds'] >= 0.1


def test_nan_stops_and_keeps_the_last_save(
    benchmark_folder, tmp_path, monkeypatch
):
    at_step(
        monkeypatch,
        5,
        lambda updater: updater.model.scale.data.fill_(torch.nan),
    )
    with pytest.raises(FloatingPointError, match='last good save'):
        train(benchmark_folder, tmp_path, **OPTIONS)
    state = load_file(tmp_path / 'state.safetensors')
    assert state['schedule'][0] == 4
    assert all(tensor.isfinite().all() for tensor in state.values())
    assert load_run(tmp_path).model.scale.isfinite()


@posix_only
def test_a_full_disk_loses_nothing(benchmark_folder, run, monkeypatch):
    import resource

    before, limits = files(run), resource.getrlimit(resource.RLIMIT_FSIZE)
    at_step(
        monkeypatch,
        12,
        lambda _: resource.setrlimit(resource.RLIMIT_FSIZE, (1000, limits[1])),
    )
    monkeypatch.setattr(_trainer, '_SAVE_SECONDS', 0)
    try:
        with pytest.raises(
            OSError, match='Could not write .*state.safetensors'
        ):
            train(benchmark_folder, run, resume=True, steps=20)
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert files(run) | {'run.json': b''} == before | {'run.json': b''}


def test_nothing_is_overwritten(benchmark_folder, ring_file, run, tmp_path):
    before = files(run)
    with pytest.raises(FileExistsError, match='--resume'):
        train(benchmark_folder, run, **OPTIONS)
    with pytest.raises(FileExistsError, match='not empty'):
        train(benchmark_folder, tmp_path, resume=True)
    with pytest.raises(FileNotFoundError, match='no run to resume'):
        train(benchmark_folder, tmp_path / 'typo', resume=True)
    with pytest.raises(ValueError, match='another graph'):
        train(ring_file, run, resume=True)
    for change in ({'lr': 0.5}, {'preset': 'paper'}, {'seed': 1}):
        with pytest.raises(ValueError, match=f'its .{next(iter(change))}. is'):
            train(benchmark_folder, run, resume=True, **change)
    assert files(run) == before


def test_one_trainer_at_a_time(benchmark_folder, run, monkeypatch):
    at_step(
        monkeypatch, 12, lambda _: train(benchmark_folder, run, resume=True)
    )
    with pytest.raises(OSError, match='Another process'):
        train(benchmark_folder, run, resume=True, steps=14)


def test_a_larger_budget_continues(benchmark_folder, run):
    assert (
        train(benchmark_folder, run, resume=True, steps=14).settings.steps
        == 14
    )
    assert [entry['step'] for entry in read_log(run)] == [4, 8, 12, 14]


def test_a_run_needs_only_its_folder(ring_file, tmp_path):
    data, labels = shutil.copy(ring_file, tmp_path), tmp_path / 'labels.tsv'
    labels.write_text('n1\tone')
    train(data, tmp_path / 'a', **OPTIONS, labels=labels, seed=3)
    os.remove(data)
    run = load_run((tmp_path / 'a').rename(tmp_path / 'b'))
    assert run.graph.labels == {'n1': 'one'}
    assert len(run.dataset()) == len(run.dataset(data=ring_file)) > 0


@pytest.mark.parametrize(
    'name',
    ['run.json', 'names.json', 'facts.safetensors', 'model.safetensors'],
)
def test_truncated_files(run, name):
    os.truncate(run / name, (run / name).stat().st_size - 20)
    with pytest.raises(ValueError, match=f'{name} is cut short'):
        load_run(run)


def test_a_truncated_state_is_not_replaced(benchmark_folder, run):
    os.truncate(run / 'state.safetensors', 500)
    before = files(run)
    with pytest.raises(ValueError, match='state.safetensors is cut short'):
        train(benchmark_folder, run, resume=True)
    assert files(run) == before


def test_a_newer_format_and_another_graph(run, ring_file):
    with pytest.raises(ValueError, match='another graph'):
        load_run(run).dataset(data=ring_file)
    (run / 'run.json').write_text('{"format": 4, "all": "new"}')
    with pytest.raises(ValueError, match='format 4.*upgrade'):
        load_run(run)
