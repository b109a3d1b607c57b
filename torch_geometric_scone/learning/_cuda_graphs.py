from collections.abc import Callable, Hashable
from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn import Module

from .._internals import is_intercepted
from ..batches import FactBatch, TrainBatch
from ..models import ComplEx, GraphInput, QueryEmbedding

_MAX_GRAPHS = 128

Batch = TrainBatch | FactBatch
Update = Callable[[Batch], Tensor]


def can_be_replayed(model: Module) -> bool:
    r"""A replay runs no Python, so all that varies between updates must lie in
    the batch's tensors, and no hook may wait to be called."""
    return (
        isinstance(model, QueryEmbedding)
        and (model.takes_padding or type(model) is ComplEx)
        and type(model).forward is QueryEmbedding.forward
        and not any(
            isinstance(module, GraphInput) or is_intercepted(module)
            for module in model.modules()
        )
    )


class _Recording(NamedTuple):
    graph: torch.cuda.CUDAGraph
    batch: Batch
    loss: Tensor


class GraphedUpdates:
    r"""Replays whole updates from CUDA graphs, one per layout of batch.

    An update is hundreds of small kernels, which take longer to launch than to
    run. A layout runs eagerly when first seen, which also builds its kernels
    and the optimiser's state, and is recorded when seen again.
    """

    def __init__(self, device: torch.device) -> None:
        self.device = device
        self.seen: set[Hashable] = set()
        self.recordings: dict[Hashable, _Recording] = {}
        # No graph reads what another leaves behind, so they share memory.
        self.pool = torch.cuda.graph_pool_handle()
        self.stream = torch.cuda.Stream(device)

    def __call__(self, update: Update, batch: Batch) -> Tensor:
        r"""Keeping ``update`` would tie a cycle with its owner, and so leave
        the graphs to a collection, which may fall within a later capture."""
        stages = batch.plan.stages if isinstance(batch, TrainBatch) else ()
        layout = (stages, *(x.shape for x in batch.tensors()))
        with torch.cuda.device(self.device):
            if layout not in self.recordings:
                is_full = len(self.recordings) >= _MAX_GRAPHS
                if is_full or layout not in self.seen:
                    self.seen.add(layout)
                    return update(batch)
                self.recordings[layout] = self._record(update, batch)

            graph, inputs, loss = self.recordings[layout]
            pairs = zip(inputs.tensors(), batch.tensors(), strict=True)
            for target, source in pairs:
                target.copy_(source, non_blocking=True)
            graph.replay()
            return loss.clone()

    def _record(self, update: Update, batch: Batch) -> _Recording:
        inputs = batch.apply(lambda x: x.to(self.device, copy=True))
        graph = torch.cuda.CUDAGraph()
        # Thread-local, since other threads may pin memory meanwhile.
        with torch.cuda.graph(
            graph, self.pool, self.stream, capture_error_mode='thread_local'
        ):
            loss = update(inputs)
        return _Recording(graph, inputs, loss)
