r"""Entities whose axes a module computes."""

import inspect
import math
from collections.abc import Iterator
from contextlib import contextmanager

import torch
from torch import Tensor
from torch.nn import Module
from torch_geometric.nn.inits import reset

from ..functional import Cone
from ..graph import GraphInput


class EncodedEntities(Module):
    r"""Stands in for a :class:`ConeEmbedding`."""

    sparse = False

    def __init__(self, encoder: Module, channels: int) -> None:
        super().__init__()
        self.encoder, self.channels = encoder, channels
        self.graph = GraphInput()
        self._axes: Tensor | None = None

    def reset_parameters(self) -> None:
        reset(self.encoder)

    def forward(self, index: Tensor | None = None) -> Cone:
        axis = self.axis(index)
        return Cone(axis, torch.zeros_like(axis))

    def axis(self, index: Tensor | None = None) -> Tensor:
        axes = self._encode() if self._axes is None else self._axes
        return axes if index is None else axes[index]

    @contextmanager
    def encoded_once(self) -> Iterator[None]:
        self._axes = self._encode()
        try:
            yield
        finally:
            self._axes = None

    def _encode(self) -> Tensor:
        edges = zip(('edge_index', 'edge_type'), self.graph(), strict=True)
        taken = inspect.signature(self.encoder.forward).parameters
        rows = self.encoder(
            self.graph.x, **{name: x for name, x in edges if name in taken}
        )
        if rows.shape != (self.graph.num_nodes, self.channels):
            raise ValueError(
                f'Expected the encoder to give the shape '
                f'[{self.graph.num_nodes}, {self.channels}] (got '
                f'{list(rows.shape)})'
            )
        exact = torch.promote_types(rows.dtype, torch.float32)
        return math.pi * rows.to(exact).tanh()
