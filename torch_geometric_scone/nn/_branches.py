r"""The projection networks. Each maps :math:`[\alpha; \beta / 2]` and a
relation to :math:`2d` values."""

import math
from itertools import pairwise

import torch
import torch.nn.functional as F
from torch import Tensor
from torch.nn import Embedding, Linear, Parameter, ReLU, Sequential

from .._products import is_eager_single, linear
from ..functional import complex_product
from ._bases import MixedBases
from ._embedding import ConeEmbedding, embedding_range

# What composing one relation's matrix costs beyond its arithmetic, in products
# of a row with one basis: the memory traffic, and the calls from Python.
_MATRIX_TRAFFIC = 150
_CALL_MULTIPLIES = 2**21
# Composed matrices are kept for the backward pass: at most this many values.
_MAX_COMPOSED = 2**24
# A CPU takes the bases in slices once each has this many rows.
_SLICED_FROM = 512
# A relation is in few rows of a batch, so its gains and shifts learn faster.
_MODULATION = 4.0


class WideLinear(Linear):
    r"""Leaves large products on a CPU to the faster library."""

    def forward(self, x: Tensor) -> Tensor:
        return linear(x, self.weight, self.bias)


class Perceptron(Sequential):
    r"""Linear layers with ReLUs between them, and Xavier uniform weights."""

    def __init__(self, *channels: int) -> None:
        layers = [(WideLinear(*sizes), ReLU()) for sizes in pairwise(channels)]
        super().__init__(*[module for pair in layers for module in pair][:-1])
        self.reset_parameters()

    def reset_parameters(self) -> None:
        for layer in self:
            if isinstance(layer, Linear):
                layer.reset_parameters()
                torch.nn.init.xavier_uniform_(layer.weight)

    @property
    def last(self) -> Linear:
        return [layer for layer in self if isinstance(layer, Linear)][-1]


class RelationMLP(torch.nn.Module):
    r"""Adds the relation's own cone, then applies a perceptron."""

    def __init__(
        self,
        channels: int,
        num_relations: int,
        hidden_channels: int,
        num_layers: int,
        margin: float,
    ) -> None:
        super().__init__()
        self.rel_emb = ConeEmbedding(
            num_relations, channels, margin=margin, learn_aperture=True
        )
        hidden = [hidden_channels] * num_layers
        self.mlp = Perceptron(2 * channels, *hidden, 2 * channels)

    def reset_parameters(self) -> None:
        self.rel_emb.reset_parameters()
        self.mlp.reset_parameters()

    def forward(self, x: Tensor, rel_type: Tensor) -> Tensor:
        axis, aperture = self.rel_emb(rel_type)
        return self.mlp(x + torch.cat([axis, aperture / 2], dim=-1))


class RelationDiagonal(torch.nn.Module):
    r"""An affine map per relation that multiplies pairs of axes as complex
    numbers, and each aperture by a real one."""

    def __init__(self, channels: int, num_relations: int) -> None:
        super().__init__()
        if channels % 2 != 0:
            raise ValueError(
                f"The branch 'diagonal' needs an even number of channels "
                f'(got {channels})'
            )
        self.weight = Parameter(torch.empty(num_relations, 2 * channels))
        self.bias = Parameter(torch.empty(num_relations, 2 * channels))
        self.reset_parameters()

    def reset_parameters(self) -> None:
        torch.nn.init.normal_(self.weight, std=0.1)
        torch.nn.init.zeros_(self.bias)

    def forward(self, x: Tensor, rel_type: Tensor) -> Tensor:
        axis, half = x.chunk(2, dim=1)
        turn, stretch = self.weight.index_select(0, rel_type).chunk(2, dim=1)
        out = torch.cat([complex_product(axis, turn), half * stretch], dim=1)
        return out + self.bias.index_select(0, rel_type)


class RelationResidual(torch.nn.Module):
    r"""Corrects :class:`RelationDiagonal` by a perceptron that sees the axes
    before and after it. The relation scales and shifts its hidden units."""

    def __init__(
        self, channels: int, num_relations: int, hidden_channels: int
    ) -> None:
        super().__init__()
        self.diagonal = RelationDiagonal(channels, num_relations)
        self.modulation = Embedding(num_relations, 2 * hidden_channels)
        self.lin_in = Linear(2 * channels, hidden_channels)
        self.lin_out = Linear(hidden_channels, 2 * channels)
        self.reset_parameters()

    def reset_parameters(self) -> None:
        self.diagonal.reset_parameters()
        self.lin_in.reset_parameters()
        torch.nn.init.xavier_uniform_(self.lin_in.weight)
        for weight in (self.modulation.weight, *self.lin_out.parameters()):
            torch.nn.init.zeros_(weight)

    def forward(self, x: Tensor, rel_type: Tensor) -> Tensor:
        out, size = self.diagonal(x, rel_type), x.size(1) // 2
        axes = [F.layer_norm(rows[:, :size], [size]) for rows in (x, out)]
        modulation = _MODULATION * self.modulation.weight.index_select(
            0, rel_type
        )
        gain, shift = modulation.chunk(2, dim=1)
        hidden = self.lin_in(torch.cat(axes, dim=1))
        return out + self.lin_out(shift.addcmul(hidden, 1 + gain).relu())


class RelationTransform(torch.nn.Module):
    r"""An affine map per relation, mixed from shared bases:
    :math:`\sum_k c_{rk} (\mathbf{x} \mathbf{V}_k + \mathbf{b}_k)`."""

    def __init__(
        self, channels: int, num_relations: int, num_bases: int, margin: float
    ) -> None:
        super().__init__()
        self.range = embedding_range(margin, channels)
        width = 2 * channels
        # The bases side by side, so that one product applies them all.
        self.bases = Parameter(torch.empty(width, num_bases * width))
        self.bias = Parameter(torch.empty(num_bases, width))
        self.rel_emb = Parameter(torch.empty(num_relations, num_bases))
        self.reset_parameters()

    def reset_parameters(self) -> None:
        num_bases, width = self.bias.shape
        stacked = self.bases.new_empty(num_bases, width, width)
        torch.nn.init.orthogonal_(stacked)
        self.bases.data.copy_(side_by_side(stacked))
        torch.nn.init.xavier_normal_(self.bias)
        torch.nn.init.xavier_normal_(self.rel_emb)

    def forward(self, x: Tensor, rel_type: Tensor) -> Tensor:
        r"""``x`` may leave out trailing channels that are zero."""
        bases: Tensor = self.bases
        if x.size(1) < len(bases):
            bases = bases[: x.size(1)]
        mix = self._mix(rel_type)
        if self._composing_is_cheaper(x, rel_type):
            out = self._by_relation(x, rel_type, bases)
        elif self._slicing_is_cheaper(x):
            dtype = x.dtype
            if torch.is_autocast_enabled('cpu'):
                dtype = torch.get_autocast_dtype('cpu')
            out = MixedBases.apply(x.contiguous(), mix, self.bases, dtype)
        else:
            by_basis = (x @ bases).unflatten(1, self.bias.shape)
            out = torch.bmm(mix.unsqueeze(1), by_basis).squeeze(1)
        return torch.addmm(out, mix, self.bias)

    def _mix(self, rel_type: Tensor) -> Tensor:
        rows = self.rel_emb.index_select(0, rel_type)
        return math.pi * (rows / self.range).tanh()

    def _composing_is_cheaper(self, x: Tensor, rel_type: Tensor) -> bool:
        # Counting relations would stall a GPU, and break a compiled graph.
        if not x.is_cpu or torch.compiler.is_compiling():
            return False
        num_bases, width = self.bias.shape
        count, size = len(rel_type.unique()), x.size(1) * width
        per_matrix = num_bases + _MATRIX_TRAFFIC + _CALL_MULTIPLIES / size
        return (
            count * per_matrix + len(x) < len(x) * num_bases
            and count * size <= _MAX_COMPOSED
        )

    def _slicing_is_cheaper(self, x: Tensor) -> bool:
        is_large = len(self.bases) >= _SLICED_FROM
        return is_large and is_eager_single(x, self.bases)

    def _by_relation(
        self, x: Tensor, rel_type: Tensor, bases: Tensor
    ) -> Tensor:
        rel_type, order = rel_type.sort(stable=True)
        relations, counts = rel_type.unique_consecutive(return_counts=True)
        mix = self._mix(relations).expand(len(bases), -1, -1)
        matrices = torch.bmm(mix, bases.unflatten(1, self.bias.shape))
        groups = x.index_select(0, order).split(counts.tolist())
        pairs = zip(groups, matrices.unbind(1), strict=True)
        out = torch.cat([rows @ matrix for rows, matrix in pairs])
        return out.index_select(0, order.argsort())


def side_by_side(stacked: Tensor) -> Tensor:
    r"""Turns :math:`K` square matrices into one that is :math:`K` as wide."""
    return stacked.transpose(0, 1).flatten(1)
