"""Timing, floors and the report that the benchmarks share."""

import os
import resource
import statistics
import subprocess
import sys
import time
from collections.abc import Callable
from unittest import mock

import torch
from torch.utils.flop_counter import FlopCounterMode

from torch_geometric_scone import SConE, _products
from torch_geometric_scone.training import TrainBatch, Updater

SCONE = ['-m', 'torch_geometric_scone']
UNTIL_FIRST_UPDATE = """
import os, sys
from torch_geometric_scone.cli import main
from torch_geometric_scone.training import Updater

update = Updater.__call__
Updater.__call__ = lambda *args: (update(*args), os._exit(0))
sys.exit(main(sys.argv[1:]))
"""
DTYPES = {'fp32': torch.float32, 'bf16': torch.bfloat16}
PRODUCTS = (
    'aten::mm',
    'aten::addmm',
    'aten::bmm',
    'mkldnn::_linear_pointwise',
)


def report(
    name: str, value: float, unit: str, floor: float | None = None
) -> None:
    line = f'{name:52}{value:10.2f} {unit:3}'
    if floor is not None:
        line += f'  floor {floor:8.2f}  ratio {value / floor:6.2f}'
    print(line, flush=True)


def seconds(function: Callable[[], object], repeat: int = 1) -> float:
    """The median time of a call, waiting for the GPU if one is in use."""
    times = []
    for _ in range(repeat):
        start = _now()
        function()
        times.append(_now() - start)
    return statistics.median(times)


def _now() -> float:
    if torch.cuda.is_initialized():
        torch.cuda.synchronize()
    return time.perf_counter()


def peak_gigabytes(usage: resource.struct_rusage | None = None) -> float:
    """The most memory that a process has held; by default, this one."""
    usage = usage or resource.getrusage(resource.RUSAGE_SELF)
    return usage.ru_maxrss * (1 if sys.platform == 'darwin' else 1024) / 1e9


def run_python(*arguments: str) -> float:
    """Returns the peak memory of a new process, in gigabytes."""
    process = subprocess.Popen(
        [sys.executable, *arguments], stdout=subprocess.DEVNULL
    )
    _, status, usage = os.wait4(process.pid, 0)
    if status != 0:
        sys.exit(f'This failed: {arguments}')
    return peak_gigabytes(usage)


def product_seconds(function: Callable[[], object]) -> float:
    """The time that a call spends inside matrix products on the CPU."""
    with torch.profiler.profile() as profile:
        function()
    return 1e-6 * sum(
        event.self_cpu_time_total
        for event in profile.key_averages()
        if event.key in PRODUCTS
    )


def product_floor(updater: Updater, batches: list[TrainBatch]) -> float:
    """The seconds that an update's matrix products would take at the rate of
    one large square product."""
    device = updater.device
    only_torch_mm = mock.patch.object(_products, '_USE_ONEDNN', False)
    with FlopCounterMode(display=False) as counter, only_torch_mm:
        for batch in batches:
            scores = batch.to(device).scores(updater.model)
            sum(part.sum() for part in scores).backward()
    updater.model.zero_grad()

    size = 2048 if device.type == 'cpu' else 8192
    dtype = DTYPES[updater.precision]
    a, b, out = torch.randn(3, size, size, dtype=dtype, device=device)
    best = seconds(lambda: torch.mm(a, b, out=out), 9)
    if a.is_cpu and dtype == torch.float32:
        best = min(best, seconds(lambda: _products.product(a, b), 9))
    rate = 2 * size**3 / best
    return counter.get_total_flops() / len(batches) / rate


@torch.no_grad()
def ranking_floor(model: SConE) -> float:
    """The seconds per query of scoring all entities by a plain dot product."""
    entities = model.node_emb.weight
    queries = entities[:512].clone()
    return seconds(lambda: queries @ entities.T, 5) / len(queries)
