import io
import sys

import pytest
from helpers import random_graph

from torch_geometric_scone import _progress
from torch_geometric_scone.training import train


@pytest.mark.parametrize('is_terminal', [True, False])
def test_only_a_terminal_gets_a_bar_for_each_stage(
    is_terminal, tmp_path, monkeypatch
):
    stream = io.StringIO()
    stream.isatty = lambda: is_terminal
    monkeypatch.setattr(sys, 'stderr', stream)
    monkeypatch.setattr(_progress, '_QUIET_SECONDS', 0)
    monkeypatch.setenv('SCONE_CACHE_DIR', str(tmp_path / 'cache'))
    graph = random_graph(num_facts=500)
    train(
        graph, tmp_path / 'run', model='complex', hidden_channels=4, steps=20
    )
    for title in (
        'Sampling',
        'Ranking',
        'Mining rules',
        'Drawing examples',
        'Fitting',
        'Calibrating',
    ):
        assert (f'\r{title}:' in stream.getvalue()) == is_terminal
