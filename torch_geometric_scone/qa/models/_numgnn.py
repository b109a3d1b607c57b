import torch
from torch import Tensor
from torch.nn import Linear
from torch_geometric.nn import MessagePassing
from torch_geometric.utils import to_dense_batch

from ...models import check_positive
from ._common import check_numbers, reset_children


class NumGNN(MessagePassing):
    r"""The number encoder from the `"A Pretraining Numerical Reasoning Model
    for Ordinal Constrained Question Answering on Knowledge Base"
    <https://aclanthology.org/2021.findings-emnlp.159>`_ paper.

    Within a group, each number hears from those that are strictly larger:

    .. math::
        \mathbf{v}'_i = \mathrm{ReLU} \Big( \mathbf{W}_0 \mathbf{v}_i +
        \operatorname{mean}_{j : n_j > n_i} \sigma(\mathbf{w}^\top
        \mathbf{v}_j) \, \mathbf{W}_1 \mathbf{v}_j \Big)

    So order arrives through the edges, and the inputs need not hold it.

    Args:
        channels (int): The width of the inputs and outputs.
        num_layers (int, optional): The number of rounds, which share their
            weights. (default: :obj:`2`)
        reverse (bool, optional): Whether the smaller numbers speak too, with
            weights of their own. Without them, only the largest stands out.
            (default: :obj:`True`)

    Shapes:
        - **input:** a vector for each number :math:`(N, F)`, the numbers
          :math:`(N)`, best in float64, and their sorted groups :math:`(N)`
        - **output:** states :math:`(N, F)`
    """

    def __init__(
        self, channels: int, num_layers: int = 2, reverse: bool = True
    ) -> None:
        super().__init__(aggr='mean')
        check_positive(channels=channels, num_layers=num_layers)
        self.channels, self.num_layers = channels, num_layers
        self.lin_self = Linear(channels, channels)
        self.lin_gate = Linear(channels, 1)
        self.lin_larger = Linear(channels, channels, bias=False)
        self.lin_smaller = (
            Linear(channels, channels, bias=False) if reverse else None
        )

    def reset_parameters(self) -> None:
        r"""Resets all learnable parameters of the module."""
        reset_children(self)

    def forward(self, x: Tensor, value: Tensor, group: Tensor) -> Tensor:
        check_numbers(x, value, group)
        downwards = _larger_to_smaller(value, group)
        for _ in range(self.num_layers):
            gated = self.lin_gate(x).sigmoid() * x
            # propagate_type: (x: Tensor)
            heard = self.lin_larger(self.propagate(downwards, x=gated))
            if self.lin_smaller is not None:
                below = self.propagate(downwards.flip(0), x=gated)
                heard = heard + self.lin_smaller(below)
            x = (self.lin_self(x) + heard).relu()
        return x

    def __repr__(self) -> str:
        return (
            f'{self.__class__.__name__}({self.channels}, '
            f'num_layers={self.num_layers})'
        )


def _larger_to_smaller(value: Tensor, group: Tensor) -> Tensor:
    dense, is_real = to_dense_batch(value, group)
    is_edge = dense.unsqueeze(2) > dense.unsqueeze(1)
    is_edge &= is_real.unsqueeze(2) & is_real.unsqueeze(1)
    row, larger, smaller = is_edge.nonzero().t()
    counts = is_real.sum(dim=1)
    return (counts.cumsum(0) - counts)[row] + torch.stack([larger, smaller])
