"""An update changes a run whole or not at all."""

import os
import shutil

import pytest
from updated import NEW, files, update

from torch_geometric_scone.runs import _loading
from torch_geometric_scone.training import load_run


def test_every_moment_of_an_update_holds_the_old_run_or_the_new(
    old, folder, tmp_path, monkeypatch
):
    def copying(function):
        def call(*args, **kwargs):
            if not is_copying:
                is_copying.append(True)
                copies.append(
                    shutil.copytree(folder, tmp_path / str(len(copies)))
                )
                is_copying.clear()
            return function(*args, **kwargs)

        return call

    copies, is_copying = [], []
    with monkeypatch.context() as patch:
        for name in ('replace', 'unlink', 'fsync'):
            patch.setattr(os, name, copying(getattr(os, name)))
        new = update(folder, add=NEW)
    found = [load_run(copy) for copy in copies]
    assert {run.graph.fingerprint for run in found} == {
        old.graph.fingerprint,
        new.graph.fingerprint,
    }
    assert all(run.predictor is not None for run in found)
    for copy in (copies[3], copies[-2]):
        assert update(copy, add=NEW).graph.fingerprint == new.graph.fingerprint
        assert sorted(os.listdir(copy)) == sorted(os.listdir(folder))


@pytest.mark.parametrize('num_writes', [0, 3, 8])
def test_a_full_disk_leaves_the_old_run(folder, monkeypatch, num_writes):
    def fsync(_):
        if next(writes, None) is None:
            raise OSError(28, 'No space left on device')

    before, writes = files(folder), iter(range(num_writes))
    monkeypatch.setattr(os, 'fsync', fsync)
    with pytest.raises(OSError, match='No space left'):
        update(folder, add=NEW)
    assert files(folder) == before


@pytest.mark.parametrize('step', ['read_graph', 'read_predictor'])
def test_a_reader_that_an_update_overtakes(folder, monkeypatch, step):
    def overtaken(*args):
        monkeypatch.undo()
        update(folder, add=NEW)
        return getattr(_loading, step)(*args)

    monkeypatch.setattr(_loading, step, overtaken)
    run = load_run(folder)
    assert 'p299' in run.graph.entities and run.predictor is not None
