"""Processes and consoles unlike the developer's."""

import importlib
import os
import subprocess
import sys
from unittest.mock import Mock

import pytest
from helpers import TINY, write_triples

from torch_geometric_scone import _encoders
from torch_geometric_scone._progress import ProgressBar
from torch_geometric_scone.functional import _pairwise
from torch_geometric_scone.qa.text import _encoder
from torch_geometric_scone.training import train

SCONE = [sys.executable, '-m', 'torch_geometric_scone']

UNWRITABLE = """
import tempfile

def refuse(*args, **kwargs):
    raise PermissionError('read-only')

tempfile.TemporaryFile = refuse  # How numba tries each place for its cache.
from torch_geometric_scone import Query
print((Query.anchor(1).project(0) & Query.anchor(2).project(0)).shape_name)
"""

FORK = """
import os, signal, torch
from torch_geometric_scone import Query, SConE

torch.set_num_threads(2)
model, query = SConE(5000, 2, 32), Query.anchor(1).project(0)
expected = model(query)
if (child := os.fork()) == 0:
    signal.alarm(120)
    scores = model(query)
    scores.sum().backward()
    os._exit(0 if torch.allclose(scores, expected, atol=1e-4) else 1)
print(os.waitpid(child, 0)[1])
"""


def printed_by(script):
    done = subprocess.run([sys.executable, '-c', script], capture_output=True)
    assert done.returncode == 0, done.stderr
    return done.stdout.decode().strip()


def test_kernels_need_no_writable_cache():
    assert printed_by(UNWRITABLE) == '2i'


@pytest.mark.skipif(not hasattr(os, 'fork'), reason='needs fork')
def test_a_child_of_a_process_that_has_answered_answers_too():
    assert printed_by(FORK) == '0'


@pytest.fixture(scope='module')
def run(tmp_path_factory):
    folder = tmp_path_factory.mktemp('cities')
    facts = [('Łódź', 'in', 'Polska'), ('東京', 'in', '日本')]
    data = write_triples(folder / 'facts.tsv', facts)
    return train(data, folder / 'run', preset='small', **TINY | {'steps': 0})


def test_pipes_carry_utf8_whatever_the_code_page(run):
    done = subprocess.run(
        [*SCONE, 'query', run.folder, '-', '--reasoner=exact'],
        input='SELECT ?x { ?x :in :日本 }'.encode('utf-8-sig'),
        capture_output=True,
        env=os.environ | {'PYTHONIOENCODING': 'cp1252'},
    )
    assert '東京' in done.stdout.decode(), done.stderr


@pytest.mark.skipif(os.name != 'posix', reason='needs POSIX')
def test_a_closed_pipe_ends_a_command_quietly():
    reader, writer = os.pipe()
    os.close(reader)
    done = subprocess.run(
        [*SCONE, 'inspect', 'geography'], stdout=writer, stderr=subprocess.PIPE
    )
    os.close(writer)
    assert (done.returncode, done.stderr) == (141, b'')


def test_progress_needs_no_time_to_have_passed(capsys):
    bar = ProgressBar(0.0, 0, 0.0, batch_size=8)
    bar.logged = -60.0
    bar.show(0.5, 1, 0.0, loss=2.0)
    assert 'update 1, loss 2.000' in capsys.readouterr().err


def test_gpu_kernels_are_tried_on_the_device_in_use(monkeypatch):
    kernels = Mock()
    monkeypatch.setattr(_pairwise, 'import_module', lambda *_: kernels)
    assert _pairwise._kernels.__wrapped__('cuda:1') is kernels
    kernels.try_out.assert_called_once_with('cuda:1')


def test_the_text_encoder_fetches_no_kernels(monkeypatch):
    hub = Mock(**{'SentenceTransformer.side_effect': OSError})
    monkeypatch.setattr(_encoders, 'import_extra', lambda *_: hub)
    with pytest.raises(OSError, match='could not be loaded'):
        _encoder.TextEncoder.download('some/model')
    options = hub.SentenceTransformer.call_args.kwargs
    assert (
        options['model_kwargs']['use_kernels']
        is options['trust_remote_code']
        is False
    )


KERNEL = """
from typing import NamedTuple
from torch_geometric_scone._compiled import compiled
class {name}(NamedTuple):
    value: int
@compiled()
def double(box: {name}) -> int:
    return 2 * box.value
"""


def test_an_upgrade_survives_the_cache_of_older_kernels(tmp_path, monkeypatch):
    monkeypatch.syspath_prepend(tmp_path)
    for name in ('Old', 'Renamed'):
        (tmp_path / 'cached.py').write_text(KERNEL.format(name=name))
        monkeypatch.delitem(sys.modules, 'cached', raising=False)
        kernels = importlib.import_module('cached')
        assert kernels.double(getattr(kernels, name)(4)) == 8
    assert list(tmp_path.rglob('*.nbi'))


CHANGED_INTERNALS = """
import sys, warnings
import torch
from torch_geometric_scone import _internals

warnings.showwarning = lambda text, *_: print(str(text).split(' cannot')[0])
sys.modules['torch_geometric_scone.functional._lanes'] = None
torch.ops.mkldnn._linear_pointwise = torch.Tensor._values = None
_internals._SHOWS_HOOKS = False

from torch_geometric_scone import SConE, _products
from torch_geometric_scone.functional import Cone, distance, pairwise_distance
from torch_geometric_scone.learning._adam import _shows_raw_rows

entities, axis, aperture = torch.rand(3, 70, 8)
torch.testing.assert_close(
    pairwise_distance(entities, Cone(axis, aperture)),
    distance(entities, Cone(axis[:, None], aperture[:, None])),
)
assert torch.equal(_products.product(axis, entities.T), axis @ entities.T)
assert not (_shows_raw_rows() or SConE(5, 2, 4)._has_plain_table)
"""


def test_changed_internals_leave_a_plain_path():
    reported = printed_by(CHANGED_INTERNALS).splitlines()
    assert 'The tiled distance' in reported
