r"""Sets a SConE so that it ranks one hop much as a trained ComplEx does.

Among small angles, :math:`\sum \cos(e - \alpha)` orders rows of equal length
as their inner product does. So ComplEx's rows, brought to one length, become a
narrow band of axes, and its relations become the diagonal branch.
"""

import math

import torch
import torch.nn.functional as F
from torch import Tensor

from ..functional import complex_product
from ..nn import RelationDiagonal, RelationMLP, RelationResidual
from ._complex import ComplEx
from ._scone import SConE

# Layer normalisation centres axes and apertures together. For sectors to start
# narrow, the axes must therefore lie this many of their spreads above zero.
_OFFSET = 1.4
# The logit of an entity that lies exactly on a query's axes.
_SHARPNESS = 25.0
_ROWS_AT_ONCE = 2**15


@torch.no_grad()
def warm_start(model: SConE, predictor: ComplEx) -> None:
    r"""Initialises SConE from a trained one-hop predictor.

    Args:
        model (SConE): A model with the branch :obj:`"diagonal"` or
            :obj:`"residual"`. It works best with :obj:`distance="mean"` and an
            :obj:`axis_scale` near 0.2.
        predictor (ComplEx): A model of the same graph, with half as many
            :obj:`hidden_channels`.
    """
    projection, width = model.projection, model.hidden_channels
    if not any(isinstance(b, RelationDiagonal) for b in projection.modules()):
        raise ValueError(
            "To start from ComplEx, SConE needs the branch 'diagonal' or "
            "'residual'"
        )
    if (
        predictor.node_emb.weight.shape != model.node_emb.weight.shape
        or predictor.num_relations != model.num_relations
    ):
        raise ValueError(
            f'Expected a ComplEx of the same graph with {width // 2} hidden '
            f'channels (got {predictor})'
        )
    # What the projection makes of values of unit spread around the offset.
    spread = projection.axis_scale / math.sqrt(0.5 + _OFFSET**2)
    # In parts, since a large table has no room for copies of itself.
    weight, sums = model.node_emb.weight, model.scale.new_zeros(2).double()
    for ids in torch.arange(len(weight), device=weight.device).split(
        _ROWS_AT_ONCE
    ):
        rows = _unit_spread(predictor.node_emb.weight[ids])
        weight[ids] = (_OFFSET + rows) * spread * model.node_emb.range
        axis = model.node_emb.axis(ids).double()
        sums += torch.stack([axis.sum(), axis.square().sum()])
    mean, square = sums / weight.numel()
    centre, deviation = mean.to(weight), (square - mean**2).sqrt().to(weight)
    model.scale.fill_(_SHARPNESS / (width * deviation**2))

    offset = weight.new_tensor([_OFFSET, -_OFFSET]).repeat_interleave(width)
    for branch in projection.branches:
        if isinstance(branch, RelationResidual):
            branch.reset_parameters()
            branch = branch.diagonal
        if isinstance(branch, RelationDiagonal):
            factors = _unit_spread(predictor.rel_emb.weight) / deviation
            factors /= math.sqrt(2)
            shift = complex_product(centre.expand_as(factors), factors)
            branch.weight.copy_(F.pad(factors, (0, width)))
            branch.bias.copy_(offset - F.pad(shift, (0, width)))
        elif isinstance(branch, RelationMLP):
            branch.mlp.last.weight.zero_()
            branch.mlp.last.bias.copy_(offset)
    if projection.gate is not None:
        projection.gate.last.weight.zero_()


def _unit_spread(rows: Tensor) -> Tensor:
    return F.normalize(rows) * math.sqrt(rows.size(1))
