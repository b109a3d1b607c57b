import torch
from torch import Tensor
from torch.nn import Dropout, Linear, ReLU, Sequential
from torch_geometric.utils import scatter, softmax

from ...functional import complex_product
from ...models import ComplEx
from ._common import answer_divergence, mean_token, reset_children


def check_predictor(model: torch.nn.Module) -> ComplEx:
    if not isinstance(model, ComplEx):
        raise ValueError(
            f'EmbedKGQA needs a ComplEx (scone train --model complex), not '
            f'{type(model).__name__}'
        )
    return model


class EmbedKGQA(torch.nn.Module):
    r"""The model from the `"Improving Multi-hop Question Answering over
    Knowledge Graphs using Knowledge Base Embeddings"
    <https://aclanthology.org/2020.acl-main.412>`_ paper.

    An MLP turns the question into a relation :math:`\mathbf{q}` of a trained
    :class:`~torch_geometric_scone.models.ComplEx`. An entity scores

    .. math::
        \sum_{t \in \text{topics}} \mathrm{Re} \langle \mathbf{t}, \mathbf{q},
        \bar{\mathbf{a}} \rangle.

    Args:
        in_channels (int): The width of the token states.
        predictor (ComplEx): The model whose entities it reads. They stay
            fixed, and are not part of this module's state.
        hidden_channels (int, optional): The width of the MLP.
            (default: :obj:`512`)
        dropout (float, optional): The dropout. (default: :obj:`0.1`)
    """

    entities: Tensor

    def __init__(
        self,
        in_channels: int,
        predictor: ComplEx,
        hidden_channels: int = 512,
        dropout: float = 0.1,
    ) -> None:
        super().__init__()
        check_predictor(predictor)
        self.in_channels, self.hidden_channels = in_channels, hidden_channels
        table = predictor.node_emb.weight.detach()
        self.register_buffer('entities', table, persistent=False)
        self.mlp = Sequential(
            Linear(in_channels, hidden_channels),
            ReLU(),
            Dropout(dropout),
            Linear(hidden_channels, table.size(1)),
        )

    def reset_parameters(self) -> None:
        r"""Resets all learnable parameters of the module."""
        reset_children(self)

    def forward(
        self,
        tokens: Tensor,
        token_mask: Tensor,
        topics: Tensor,
        topic_batch: Tensor,
        candidates: Tensor | None = None,
    ) -> Tensor:
        r"""Returns logits of shape :math:`(B, N)`.

        Args:
            tokens, token_mask: As in :meth:`NSM.forward`.
            topics (torch.Tensor): The topics' entity ids, :math:`(T)`.
            topic_batch (torch.Tensor): Each one's question, :math:`(T)`.
            candidates (torch.Tensor, optional): The :math:`N` entities to
                score. (default: all)
        """
        table = self.entities
        start = scatter(table[topics], topic_batch, 0, len(tokens))
        relation = self.mlp(mean_token(tokens, token_mask))
        rivals = table if candidates is None else table[candidates]
        return complex_product(start, relation) @ rivals.t()

    def probability(self, logits: Tensor, batch: Tensor) -> Tensor:
        r"""Each question's softmax, for logits that are gathered by node."""
        return softmax(logits, batch)

    def loss(self, logits: Tensor, is_answer: Tensor, batch: Tensor) -> Tensor:
        r"""The KL divergence from a uniform choice among the answers, for
        logits that are gathered by node."""
        return answer_divergence(logits, is_answer, batch)

    def __repr__(self) -> str:
        return (
            f'{self.__class__.__name__}({self.in_channels}, '
            f'hidden_channels={self.hidden_channels})'
        )
