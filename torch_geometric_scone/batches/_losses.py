from collections.abc import Callable

import torch
import torch.nn.functional as F
from torch import Tensor

Loss = Callable[[Tensor, Tensor, Tensor, Tensor | None], Tensor]


def sigmoid_loss(
    positive: Tensor,
    negative: Tensor,
    weight: Tensor | None = None,
    ignore: Tensor | None = None,
) -> Tensor:
    r"""The paper's loss, a weighted mean over queries of

    .. math::
        -\frac{1}{2} \left( \mathrm{mean}_i \log \sigma(p_i)
        + \mathrm{mean}_j \log \sigma(-n_j) \right)

    Args:
        positive (torch.Tensor): Scores of answers, of shape :math:`(B, P)` or
            :math:`(B)`.
        negative (torch.Tensor): Scores of other entities, :math:`(B, K)`.
        weight (torch.Tensor, optional): A weight per query, :math:`(B)`.
        ignore (torch.Tensor, optional): Marks the negatives to leave out,
            :math:`(B, K)`.
    """
    pull = F.logsigmoid(positive.reshape(len(negative), -1)).mean(dim=1)
    push = F.logsigmoid(-negative)
    if ignore is None:
        push = push.mean(dim=1)
    else:
        count = (~ignore).sum(dim=1).clamp(min=1)
        push = push.masked_fill(ignore, 0).sum(dim=1) / count
    return _weighted_mean(-(pull + push) / 2, weight)


def softmax_loss(
    positive: Tensor,
    negative: Tensor,
    weight: Tensor | None = None,
    ignore: Tensor | None = None,
) -> Tensor:
    r"""The cross-entropy of each answer against the negatives, a weighted mean
    over queries of

    .. math::
        -\mathrm{mean}_i \log \frac{e^{p_i}}{e^{p_i} + \sum_j e^{n_j}}

    Takes the arguments of :func:`sigmoid_loss`.
    """
    if ignore is not None:
        # Not -inf: a query whose negatives are all ignored would give NaN.
        negative = negative.masked_fill(ignore, -1e4)
    rivals = negative.logsumexp(dim=1, keepdim=True)
    losses = F.softplus(rivals - positive.reshape(len(negative), -1))
    return _weighted_mean(losses.mean(dim=1), weight)


def _weighted_mean(losses: Tensor, weight: Tensor | None) -> Tensor:
    if weight is None:
        return losses.mean()
    return torch.sum(losses * weight) / weight.sum()


LOSSES = {'sigmoid': sigmoid_loss, 'softmax': softmax_loss}
