from collections.abc import Callable, Hashable
from typing import NamedTuple

import torch
from torch import Tensor

from ._batches import TrainBatch

_MAX_GRAPHS = 128


class _Recording(NamedTuple):
    graph: torch.cuda.CUDAGraph
    batch: TrainBatch
    loss: Tensor


class GraphedUpdates:
    r"""Replays whole updates from CUDA graphs, one per layout of batch.

    An update is hundreds of small kernels, which take longer to launch than to
    run. A layout runs eagerly when first seen, which also builds its kernels
    and the optimiser's state, and is recorded when seen again.
    """

    def __init__(
        self, update: Callable[[TrainBatch], Tensor], device: torch.device
    ) -> None:
        self.update = update
        self.device = device
        self.seen: set[Hashable] = set()
        self.recordings: dict[Hashable, _Recording] = {}
        # No graph reads what another leaves behind, so they share memory.
        self.pool = torch.cuda.graph_pool_handle()
        self.stream = torch.cuda.Stream(device)

    def __call__(self, batch: TrainBatch) -> Tensor:
        layout = (batch.plan.stages, *(x.shape for x in batch._tensors()))
        with torch.cuda.device(self.device):
            if layout not in self.recordings:
                is_full = len(self.recordings) >= _MAX_GRAPHS
                if is_full or layout not in self.seen:
                    self.seen.add(layout)
                    return self.update(batch)
                self.recordings[layout] = self._record(batch)

            graph, inputs, loss = self.recordings[layout]
            pairs = zip(inputs._tensors(), batch._tensors(), strict=True)
            for target, source in pairs:
                target.copy_(source, non_blocking=True)
            graph.replay()
            return loss.clone()

    def _record(self, batch: TrainBatch) -> _Recording:
        inputs = batch._apply(lambda x: x.to(self.device, copy=True))
        graph = torch.cuda.CUDAGraph()
        # Thread-local, since the loader's threads pin memory meanwhile.
        with torch.cuda.graph(
            graph, self.pool, self.stream, capture_error_mode='thread_local'
        ):
            loss = self.update(inputs)
        return _Recording(graph, inputs, loss)
