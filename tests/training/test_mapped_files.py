"""Which files of a run stay mapped into memory."""

import json
import sys
from pathlib import Path

import numpy as np
import pytest
from company import with_a_tenth_hidden
from safetensors.numpy import load_file, save_file

from torch_geometric_scone.graph import Adjacency
from torch_geometric_scone.runs import _graph_files, read_notes
from torch_geometric_scone.training import load_run, train

pytestmark = pytest.mark.skipif(sys.platform != 'linux', reason='reads /proc')

FEW = {'hidden_channels': 8, 'valid_queries': 2, 'device': 'cpu'}


def mappings():
    for line in Path('/proc/self/maps').read_text().splitlines():
        span, *_, path = line.split(maxsplit=5)
        yield range(*(int(end, 16) for end in span.split('-'))), path


def file_of(array):
    return next(Path(p) for span, p in mappings() if array.ctypes.data in span)


@pytest.fixture(params=[False, True], ids=['small', 'large'])
def is_small(request, monkeypatch):
    if request.param:
        monkeypatch.setattr(_graph_files, '_SHARED_FROM', 1)
    return not request.param


@pytest.mark.parametrize('model', ['arcone', 'complex'])
def test_resuming_replaces_no_mapped_file(
    model, is_small, tmp_path, monkeypatch
):
    def as_on_windows(draft, target):
        if str(target) in (path for _, path in mappings()):
            raise PermissionError(f'{target} is mapped')
        return replace(draft, target)

    replace, (graph, _) = Path.replace, with_a_tenth_hidden()
    monkeypatch.setattr(Path, 'replace', as_on_windows)
    first = train(graph, tmp_path, model=model, steps=4, **FEW)
    graph.labels = {'p0': 'Ada'}
    graph.rejected = np.array([[0, 0, 0]]) if is_small else graph.rejected
    second = train(graph, tmp_path, resume=True, steps=8, missing=0.3)
    assert second.predictor.missing == 0.3 != first.predictor.missing
    assert second.graph.labels == {'p0': 'Ada'}
    assert len(second.graph.rejected) == is_small


def test_a_large_graph_reads_its_arrays_from_its_run(tmp_path, monkeypatch):
    monkeypatch.setattr(_graph_files, '_SHARED_FROM', 1)
    graph, _ = with_a_tenth_hidden()
    run = train(graph, tmp_path, model='complex', steps=4, **FEW)
    run.update([('p1', 'knows', 'newcomer')])
    for each in (graph, load_run(tmp_path).graph):
        for split, facts in each.facts.items():
            assert 'facts.safetensors' in file_of(facts).name
            sizes = each.num_nodes, each.num_relations
            fresh = Adjacency.of(each.facts_up_to(split), *sizes)
            for ours, own in zip(each.adjacency(split), fresh, strict=True):
                assert 'index.safetensors' in file_of(ours).name
                assert np.array_equal(ours, own)

    path = tmp_path / 'revision-1/index.safetensors'
    arrays, notes = load_file(path), read_notes(path)
    arrays['test.tail'][0] = 10**6
    path.unlink()
    save_file(arrays, path, {'notes': json.dumps(notes)})
    with pytest.raises(
        ValueError, match=r'index\.safetensors is cut short or'
    ):
        load_run(tmp_path)
    path.unlink()
    assert load_run(tmp_path).graph.fingerprint == run.graph.fingerprint
