"""Runs the commands on a stand-in for a GPU, and compares with the CPU."""

import json
import shutil
import subprocess
import sys
from pathlib import Path

import films
import pytest
import torch
from helpers import REPOSITORY, TINY, write_triples
from safetensors.torch import load_file

from torch_geometric_scone.cli import main

STAND_IN = Path(__file__).with_name('stand_in')
QUERY = 'SELECT ?x { :Amber_Tide :directed_by/^:directed_by ?x }'

pytestmark = pytest.mark.skipif(
    sys.platform != 'linux' or torch.version.cuda or not shutil.which('g++'),
    reason='needs Linux, g++ and a CPU build of torch',
)


@pytest.fixture(scope='module')
def backend(tmp_path_factory):
    library = tmp_path_factory.mktemp('stand-in') / 'backend.so'
    home = Path(torch.__file__).parent
    build = ['g++', '-std=c++20', '-shared', '-fPIC', '-o', library]
    build += [STAND_IN / 'backend.cpp', f'-I{home}/include', f'-L{home}/lib']
    build += [f'-Wl,-rpath,{home}/lib', '-lc10', '-ltorch_cpu']
    subprocess.run(build, check=True)
    return library


def on_stand_in(backend, commands):
    lines = [[*map(str, c)] for c in commands.values()]
    script = [sys.executable, STAND_IN / 'commands.py', backend]
    done = subprocess.run(
        [*script, json.dumps(lines)], capture_output=True, text=True
    )
    assert done.returncode == 0, done.stderr
    results = dict(
        zip(commands, map(json.loads, done.stdout.splitlines()), strict=True)
    )
    for name, result in results.items():
        assert result['status'] == 0, (name, done.stderr)
        assert result['operations'] > 0, name
    return results


def leaves(value):
    if isinstance(value, dict | list):
        parts = value.values() if isinstance(value, dict) else value
        return [leaf for part in parts for leaf in leaves(part)]
    return [value]


def assert_cpu_prints_the_same(command, result, capsys):
    capsys.readouterr()
    assert main([*map(str, command), '--device', 'cpu']) == 0
    expected = leaves(json.loads(capsys.readouterr().out))
    assert len(expected) > 0
    found = leaves(json.loads(result['out']))
    assert found == pytest.approx(expected, abs=5e-3)


def test_training_and_its_replays(backend, benchmark_folder, tmp_path):
    sizes = ('hidden_channels', 'mlp_channels', 'num_bases', 'valid_queries')
    tiny = [f'--set={name}={TINY.get(name, 4)}' for name in sizes]

    def command(name, steps, *more):
        out = ['--out', tmp_path / name, '--steps', steps]
        return ['train', benchmark_folder, *out, *more]

    small = ['--preset=small', '--precision=fp32', '--set=batch_size=8', *tiny]
    small += ['--set=calibration_share=0', '--set=schedule=constant']
    few = ['--set=valid_queries=2', '--set=calibration_share=0']
    facts = ['--model=complex', '--precision=fp32', '--set=predictor_share=0']
    facts += ['--set=hidden_channels=4', '--set=batch_size=16', *few]
    betae = ['--import', REPOSITORY / 'examples/betae.py', '--model=BetaE']
    results = on_stand_in(
        backend,
        {
            'replayed': command('a', 12, *small, '--set=max_grad_norm=0.1'),
            'cut': command('b', 6, *small, '--set=max_grad_norm=0.1'),
            'resumed': command('b', 12, '--resume', '--set=cuda_graphs=false'),
            'complex': command('c', 12, *facts),
            'eager': command('d', 12, *facts, '--set=cuda_graphs=false'),
            'gnn': command('gnn', 2, '--model=gnnqe', *few),
            'own': command('own', 2, *betae, *few),
        },
    )
    for replayed, eager, folders in (
        ('replayed', 'resumed', 'ab'),
        ('complex', 'eager', 'cd'),
    ):
        assert results[replayed]['replays'] > 0
        assert 'replays' not in results[eager]
        a, b = (load_file(tmp_path / n / 'state.safetensors') for n in folders)
        torch.testing.assert_close(a, b)


def test_a_default_run_answers_as_on_the_cpu(backend, tmp_path, capsys):
    graph, run = films.graph(), tmp_path / 'run'
    names = [
        (graph.entities[h], graph.relations[r // 2], graph.entities[t])
        for rows in graph.facts.values()
        for h, r, t in rows
    ]
    data = write_triples(tmp_path / 'films.tsv', names)
    small = ['--set=hidden_channels=8', '--set=valid_queries=2']
    few = ['--max-queries=3', '--json']
    asked = {
        'embedding': ['evaluate', run, *few],
        'graph': ['evaluate', run, '--reasoner=graph', *few],
        'triples': ['evaluate', run, '--triples', '--json'],
        'query': ['query', run, QUERY, '--explain', '--top=3', '--json'],
        'complete': ['complete', run, '--top=3', '--json'],
        'ask': ['ask', run, 'Who directed Iron Comet?', '--top=1', '--json'],
    }
    trained = {
        'train': ['train', data, '--out', run, '--steps=20', *small],
        'qa': ['qa', 'train', run, '--steps=4'],
    }
    results = on_stand_in(backend, trained | asked)
    for name, command in asked.items():
        assert_cpu_prints_the_same(command, results[name], capsys)


def test_the_examples(backend, benchmark_folder):
    def example(name, *flags):
        return [
            REPOSITORY / 'examples' / name,
            '--dataset',
            benchmark_folder,
            *flags,
        ]

    scripts = {
        'scone': example('train_scone.py', '--steps=4', '--epochs=2'),
        'gnn': example('gnn_reasoner.py', '--epochs=1'),
    }
    for result in on_stand_in(backend, scripts).values():
        assert 'avg_p' in result['out']
