import ast
import io
import os
import subprocess
import sys
from pathlib import Path

import pytest
from helpers import random_graph, ring_triples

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
    options = {'model': 'complex', 'hidden_channels': 4, 'steps': 20}
    train(graph, tmp_path / 'run', **options)
    train(graph, tmp_path / 'calibrated', predictor_share=0, **options)
    for title in (
        'Sampling',
        'Ranking',
        'Mining rules',
        'Drawing examples',
        'Fitting',
        'Calibrating',
    ):
        assert (f'\r{title}:' in stream.getvalue()) == is_terminal


PROGRAM = """
import logging, sys
from torch_geometric_scone import _progress
from torch_geometric_scone.training import train

sys.stderr.isatty = lambda: True
_progress._QUIET_SECONDS = 0
{setup}
train(sys.argv[1], sys.argv[2], model='complex', hidden_channels=4, steps=5,
      columns='head,relation,tail,_')
"""


def stderr_of(setup, folder):
    """Trains on a table with a column that is not read."""
    rows = [f'{",".join(triple)},x' for triple in ring_triples()]
    rows = ['head,relation,tail,remark', *rows, rows[0]]
    (table := folder / 'facts.csv').write_text('\n'.join(rows))
    result = subprocess.run(
        [
            sys.executable,
            '-c',
            PROGRAM.format(setup=setup),
            table,
            folder / 'run',
        ],
        env=os.environ | {'SCONE_CACHE_DIR': str(folder / 'cache')},
        capture_output=True,
        text=True,
        check=True,
    )
    assert result.stdout == ''
    return result.stderr


def test_the_loggers_level_silences_notices_and_bars(tmp_path):
    setup = "logging.getLogger('torch_geometric_scone').setLevel('ERROR')"
    assert stderr_of(setup, tmp_path) == ''


def test_a_program_that_sets_up_logging_gets_each_record_once(tmp_path):
    setup = "logging.basicConfig(format='%(levelname)s %(message)s')"
    text = stderr_of(setup, tmp_path)
    for level, message in (
        ('INFO', 'Sampling val queries'),
        ('INFO', 'Left out 1 repeated facts'),
        ('WARNING', "Did not read the column 'remark'"),
    ):
        assert text.count(message) == 1 and f'{level} {message}' in text


def test_only_the_commands_print():
    source = Path(_progress.__file__).parent
    printing = {
        path.relative_to(source).parts[0]
        for path in source.rglob('*.py')
        for node in ast.walk(ast.parse(path.read_text('utf-8')))
        if isinstance(node, ast.Name) and node.id == 'print'
    }
    assert printing == {'cli'}
