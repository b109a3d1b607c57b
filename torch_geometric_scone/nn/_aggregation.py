import math

import torch
from torch import Tensor
from torch_geometric.nn.aggr import Aggregation

from ..functional import (
    Cone,
    check_conjunction,
    choose,
    circular_overlap,
    intersection,
)
from ._groups import by_position


class ConeIntersection(Aggregation):
    r"""The conjunction of each group of cones, as an aggregation.

    Features are packed cones (:meth:`Cone.pack`). A group goes, in the order
    of its elements, through
    :func:`~torch_geometric_scone.functional.intersection`. An empty group
    gives the full cone. The index need not be sorted.

    Args:
        delta (float, optional): As in :func:`intersection`.
            (default: :obj:`0.5`)
        rule (str, optional): As in :func:`intersection`.
            (default: :obj:`"all"`)

    Shapes:
        - **input:** packed cones :math:`(*, |\mathcal{E}|, 2d)`, and an index
          :math:`(|\mathcal{E}|)` or pointers :math:`(|\mathcal{V}| + 1)`
        - **output:** packed cones :math:`(*, |\mathcal{V}|, 2d)`
    """

    def __init__(self, delta: float = 0.5, rule: str = 'all') -> None:
        super().__init__()
        check_conjunction(delta, rule)
        self.delta = delta
        self.rule = rule

    def forward(
        self,
        x: Tensor,
        index: Tensor | None = None,
        ptr: Tensor | None = None,
        dim_size: int | None = None,
        dim: int = -2,
        max_num_elements: int | None = None,
    ) -> Tensor:
        r"""Passing :obj:`ptr` and :obj:`max_num_elements`, the size of the
        largest group, avoids all synchronisation with the device."""
        if dim % x.dim() == x.dim() - 1:
            raise ValueError('The last dimension holds the cones themselves')
        x = x.movedim(dim, 0)
        if ptr is None:
            assert index is not None and dim_size is not None
            index, order = index.sort(stable=True)
            groups = torch.arange(dim_size + 1, device=x.device)
            x, ptr = x[order], torch.searchsorted(index, groups)
            if ptr[-1] != len(x):
                raise IndexError("'index' is out of range")
        if max_num_elements is None:
            max_num_elements = int(ptr.diff().max()) if len(ptr) > 1 else 0

        full = x.new_zeros(1, *x.shape[1:])
        Cone.unpack(full).aperture.fill_(2 * math.pi)
        padded, filled = by_position(x, ptr, max_num_elements, full)
        if self.rule == 'circular':
            out = circular_overlap(Cone.unpack(padded), self.delta)
            return out.pack().movedim(0, dim)

        out, *others = map(Cone.unpack, padded.unbind())
        for cone, present in zip(others, filled[1:], strict=True):
            both = intersection(out, cone, delta=self.delta, rule=self.rule)
            out = choose(present, both, out)
        return out.pack().movedim(0, dim)

    def __repr__(self) -> str:
        name = self.__class__.__name__
        return f'{name}(delta={self.delta}, rule={self.rule!r})'
