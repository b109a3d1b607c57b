"""What training on a GPU needs beside the device, checked without one."""

import itertools
import json
import multiprocessing
import os
import sys
import weakref
from contextlib import closing

import pytest
import torch
from helpers import TINY, run_ranks
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves

from torch_geometric_scone.batches import _loader
from torch_geometric_scone.batches._prefetch import prefetched
from torch_geometric_scone.cli import main
from torch_geometric_scone.models import GNNQE
from torch_geometric_scone.nn import _messages, relational_sum
from torch_geometric_scone.training import TrainLoader, Updater, preset


@pytest.mark.skipif(sys.platform != 'linux', reason='needs fork')
@pytest.mark.parametrize('model', ['arcone', 'complex'])
def test_other_processes_prepare_the_same_batches(graph, model, monkeypatch):
    monkeypatch.setattr(torch.Tensor, 'pin_memory', lambda tensor: tensor)
    monkeypatch.setattr(_loader, 'spare_cores', lambda: 2)
    settings = preset('default', graph, model=model, batch_size=8)
    loader = TrainLoader(graph, settings, 'cuda', start=3)
    others = set(multiprocessing.active_children())
    with closing(iter(loader)) as batches:
        for step, batch in enumerate(itertools.islice(batches, 10), 3):
            torch.testing.assert_close(batch.tensors(), loader[step].tensors())
        assert len({*multiprocessing.active_children()} - others) == 2
    assert set(multiprocessing.active_children()) <= others


@pytest.mark.skipif(sys.platform != 'linux', reason='needs fork')
def test_a_killed_worker_ends_the_batches(graph):
    make = TrainLoader(
        graph, preset('default', graph, model='complex')
    ).unpinned
    others, batches = (
        set(multiprocessing.active_children()),
        prefetched(make, 0, 3),
    )
    next(batches), next(batches)
    ({*multiprocessing.active_children()} - others).pop().kill()
    with pytest.raises(OSError, match='prepares batches'):
        list(itertools.islice(batches, 10_000))
    assert set(multiprocessing.active_children()) <= others


ONLY_FOR_GPUS = """
import json, sys
import torch.distributed as dist
from torch_geometric_scone.training import train

# Like one of NCCL, this group refuses tensors on the CPU.
dist.init_process_group('cuda:gloo')
options = json.loads(sys.argv[3]) | {'sparse': True, 'sharded': True}
train(sys.argv[1], sys.argv[2], **options | {'steps': 2, 'device': 'cpu'})
"""


@pytest.mark.skipif(os.name != 'posix', reason='needs POSIX')
def test_the_callers_group_need_not_take_cpu_tensors(
    benchmark_folder, tmp_path
):
    run = tmp_path / 'run'
    run_ranks(
        ONLY_FOR_GPUS, 2, tmp_path, benchmark_folder, run, json.dumps(TINY)
    )
    assert (run / 'model.safetensors').exists()


def test_messages_in_parts_equal_those_of_all_edges(monkeypatch):
    monkeypatch.setattr(_messages, '_VALUES_AT_ONCE', 12)
    # The kernel takes no half precision. Small integers are exact in it.
    x, factors = (
        torch.randint(-2, 3, (size, 4)).half().requires_grad_()
        for size in (6, 3)
    )
    edges, kind = torch.randint(6, (2, 20)), torch.randint(3, (20,))
    naive = torch.zeros_like(x).index_add(
        0, edges[1], x[edges[0]] * factors[kind]
    )
    ours, grad = relational_sum(x, factors, edges, kind), x.detach()
    assert torch.equal(ours, naive)
    torch.testing.assert_close(
        *(torch.autograd.grad(y, [x, factors], grad) for y in (ours, naive))
    )


class PeakBytes(TorchDispatchMode):
    """Follows the storages that operations make."""

    def __init__(self):
        super().__init__()
        self.sizes, self.peak = weakref.WeakKeyDictionary(), 0

    def __torch_dispatch__(self, op, _, args=(), kwargs=None):
        result = op(*args, **kwargs or {})
        for tensor in filter(torch.is_tensor, tree_leaves(result)):
            storage = tensor.untyped_storage()
            self.sizes[storage] = storage.nbytes()
        self.peak = max(self.peak, sum(self.sizes.values()))
        return result


def test_gnn_qe_keeps_no_message_for_each_edge():
    """The sizes are those of FB15k-237, and 48 hops are more than the queries
    of a default batch have."""
    with torch.device('meta'):
        model, x = GNNQE(14_505, 474), torch.empty(48, 14_505)
        edges = torch.empty(3, 544_230, dtype=torch.long)
    model.graph.forward = lambda: (edges[:2], edges[2])
    with PeakBytes() as memory:
        model.project(x, edges[2, :48]).sum().backward()
    assert 1e9 < memory.peak < 8e9


def test_a_full_gpu_ends_a_command_with_advice(
    benchmark_folder, tmp_path, monkeypatch, capsys
):
    def full(*_):
        raise torch.OutOfMemoryError(
            'CUDA out of memory. Tried to allocate 2.00 GiB. GPU 0 has a total'
        )

    monkeypatch.setattr(Updater, '__call__', full)
    out = ['--out', str(tmp_path), '--preset=small']
    assert main(['train', str(benchmark_folder), *out]) == 1
    last = capsys.readouterr().err.splitlines()[-1]
    assert '2.00 GiB' in last and 'batch_size' in last
