import re
import runpy
import sys

import pytest
from helpers import REPOSITORY


@pytest.fixture
def run_example(monkeypatch, capsys):
    def call(name, *arguments):
        monkeypatch.setattr(sys, 'argv', [name, *map(str, arguments)])
        runpy.run_path(str(REPOSITORY / 'examples' / name))
        out = capsys.readouterr().out
        return out, [float(x) for x in re.findall(r'Loss: ([\d.]+)', out)]

    return call


def test_train_scone(run_example, ring_file):
    out, losses = run_example(
        'train_scone.py', '--dataset', ring_file, '--steps', 60, '--epochs', 2
    )
    assert losses[1] < losses[0]
    assert 'Updates: 60' in out and 'avg_p' in out


def test_gnn_reasoner(run_example, benchmark_folder):
    out, losses = run_example(
        'gnn_reasoner.py', '--dataset', benchmark_folder, '--epochs', 4
    )
    assert losses[-1] < 0.8 * losses[0]
    assert re.search(r'^2u +\d.*^avg_n', out, re.DOTALL | re.MULTILINE)
