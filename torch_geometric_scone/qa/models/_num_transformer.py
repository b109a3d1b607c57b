import torch
import torch.nn.functional as F
from torch import Tensor
from torch.nn import Linear, ModuleList, Parameter, TransformerEncoderLayer
from torch_geometric.utils import to_dense_batch

from ...models import check_positive
from ._common import check_numbers, reset_children
from ._numgnn import NumGNN


def number_vectors(
    tokens: Tensor, token_mask: Tensor, use_end: bool = True
) -> Tensor:
    r"""The number embedding: the mean of the states of a text's start and end
    tokens, or the start alone.

    Args:
        tokens (torch.Tensor): A frozen encoder's states for each number's
            text, of shape :math:`(N, L, F)`.
        token_mask (torch.Tensor): Which are no padding, :math:`(N, L)`.
        use_end (bool, optional): Whether the end counts.
            (default: :obj:`True`)
    """
    last = (token_mask.sum(dim=1) - 1) * use_end
    return (tokens[:, 0] + tokens[torch.arange(len(tokens)), last]) / 2


class NumTransformer(torch.nn.Module):
    r"""Reads a question and a group of numbers together, so that a number's
    state tells whether it is the one asked for.

    The sequence is the question's tokens, a separator, and the numbers, which
    have no positions. The defaults are version 2 (Feng et al. 2021,
    `arXiv:2112.06109 <https://arxiv.org/abs/2112.06109>`_), in which order
    comes from a mask: a number attends to the question, to itself and to the
    smaller numbers. In :meth:`version_1` it comes from a :class:`NumGNN`.

    Args:
        in_channels (int): The width of the token states and number vectors.
        hidden_channels (int, optional): The width of all states.
            (default: :obj:`64`)
        num_layers (int, optional): The number of layers. (default: :obj:`2`)
        heads (int, optional): The number of heads. (default: :obj:`4`)
        feedforward_channels (int, optional): The width of the layers' MLPs.
            (default: :obj:`256`)
        dropout (float, optional): The dropout. (default: :obj:`0.1`)
        order_mask (bool, optional): Whether to mask. (default: :obj:`True`)
        reverse (bool, optional): Whether half of the heads attend to the
            larger numbers instead. (default: :obj:`True`)
        gnn (NumGNN, optional): What the numbers pass through first.
    """

    def __init__(
        self,
        in_channels: int,
        hidden_channels: int = 64,
        num_layers: int = 2,
        heads: int = 4,
        *,
        feedforward_channels: int = 256,
        dropout: float = 0.1,
        order_mask: bool = True,
        reverse: bool = True,
        gnn: NumGNN | None = None,
    ) -> None:
        super().__init__()
        check_positive(num_layers=num_layers, heads=heads)
        if hidden_channels < 1 or hidden_channels % heads:
            raise ValueError(
                f"'hidden_channels' must be a multiple of 'heads' (got "
                f'{hidden_channels} and {heads})'
            )
        self.in_channels, self.hidden_channels = in_channels, hidden_channels
        self.heads, self.order_mask, self.reverse = heads, order_mask, reverse
        self.lin_token = Linear(in_channels, hidden_channels)
        self.lin_number = Linear(in_channels, hidden_channels)
        self.gnn = gnn
        self.separator = Parameter(torch.randn(1, 1, hidden_channels))
        sizes = hidden_channels, heads, feedforward_channels
        self.layers = ModuleList(
            TransformerEncoderLayer(*sizes, dropout, batch_first=True)
            for _ in range(num_layers)
        )
        self.lin_score = Linear(hidden_channels, 1)

    @staticmethod
    def version_1(in_channels: int, reverse: bool = True) -> 'NumTransformer':
        r"""The model over a :class:`NumGNN`, at its published size."""
        return NumTransformer(
            in_channels,
            hidden_channels=50,
            heads=5,
            feedforward_channels=2048,
            order_mask=False,
            gnn=NumGNN(50, reverse=reverse),
        )

    def reset_parameters(self) -> None:
        r"""Resets all learnable parameters of the module."""
        reset_children(self)
        torch.nn.init.normal_(self.separator)
        for module in self.modules():
            if isinstance(module, torch.nn.MultiheadAttention):
                module._reset_parameters()

    def embed(self, x: Tensor, value: Tensor, group: Tensor) -> Tensor:
        r"""The numbers' states before they meet the question."""
        check_numbers(x, value, group)
        x = self.lin_number(x)
        return x if self.gnn is None else self.gnn(x, value, group)

    def forward(
        self,
        tokens: Tensor,
        token_mask: Tensor,
        x: Tensor,
        value: Tensor,
        group: Tensor,
    ) -> Tensor:
        r"""Returns a state for each number, of shape :math:`(N, F)`.

        Args:
            tokens (torch.Tensor): The token states of each group's question,
                :math:`(G, L, F_{in})`.
            token_mask (torch.Tensor): Which are no padding, :math:`(G, L)`.
            x (torch.Tensor): A vector for each number, :math:`(N, F_{in})`.
            value (torch.Tensor): The numbers, :math:`(N)`. Dates need float64.
            group (torch.Tensor): Their sorted groups, :math:`(N)`.
        """
        size, length = len(tokens), tokens.size(1) + 1
        x = self.embed(x, value, group)
        numbers, is_number = to_dense_batch(x, group, batch_size=size)
        separator = self.separator.expand(size, -1, -1)
        states = torch.cat([self.lin_token(tokens), separator, numbers], dim=1)

        is_text = F.pad(token_mask, (0, 1), value=True)
        is_real = torch.cat([is_text, is_number], dim=1)
        shape = size, self.heads, states.size(1), -1
        is_hidden = (~is_real)[:, None, None].expand(shape).clone()
        if self.order_mask:
            values = to_dense_batch(value, group, batch_size=size)[0]
            is_hidden[:, :, length:, length:] |= ~self._may_attend(values)
        for layer in self.layers:
            states = layer(states, is_hidden.flatten(0, 1))
        return states[:, length:][is_number]

    def _may_attend(self, values: Tensor) -> Tensor:
        is_smaller = values.unsqueeze(1) < values.unsqueeze(2)
        is_smaller |= torch.eye(values.size(1), device=values.device).bool()
        views = [is_smaller, is_smaller.mT if self.reverse else is_smaller]
        return torch.stack([views[h % 2] for h in range(self.heads)], dim=1)

    def score(self, states: Tensor) -> Tensor:
        r"""A logit for each number, to be compared within its group."""
        return self.lin_score(states).squeeze(1)

    def __repr__(self) -> str:
        return (
            f'{self.__class__.__name__}({self.in_channels}, '
            f'hidden_channels={self.hidden_channels}, '
            f'num_layers={len(self.layers)})'
        )
