r"""What people's verdicts on some facts say about similar ones."""

import torch
import torch.nn.functional as F
from torch import Tensor

_RANDOM_FEATURES, _MAX_DEVIATION = 128, 3
_OF_VERDICTS = {'fact', 'x', 'target', 'log_odds', 'fading', 'chosen'}


class VerdictModel:
    r"""A logistic regression from the predictor's features :math:`\mathbf{x}`
    to a change of a fact's log-odds:

    .. math::
        \delta = (\mathbf{w} + \mathbf{w}_r)^\top \mathbf{x}
        + \mathbf{v}^\top \max(0, \mathbf{U} \mathbf{x} + \mathbf{c})
        + b + b_r + b_{r,t}

    :math:`\mathbf{U}` and :math:`\mathbf{c}` are random and fixed. ``tensors``
    holds the weights and all :attr:`verdicts` so far. Those that are
    ``chosen`` for being true, and not for being predicted, get a bias of their
    own that is not applied, as in a case-control study.
    """

    def __init__(self, tensors: dict[str, Tensor]) -> None:
        self.tensors = tensors

    @property
    def verdicts(self) -> dict[str, Tensor]:
        r"""Each ``fact`` with its features ``x``, its functional direction's
        ``target``, its earlier ``log_odds``, and its change's ``fading``."""
        return {name: self.tensors[name] for name in _OF_VERDICTS}

    def __call__(self, x: Tensor, relation: Tensor, target: Tensor) -> Tensor:
        r"""Takes relations without their inverses, and the targets of their
        functional directions."""
        w = self.tensors
        for name in w.keys() - _OF_VERDICTS:
            w[name] = w[name].to(x.device)
        return _change(w, *_features(w, x, relation, target))

    @staticmethod
    def fitted(
        verdicts: dict[str, Tensor], label: Tensor, spread: Tensor
    ) -> 'VerdictModel':
        x, relation, target = (
            verdicts['x'],
            verdicts['fact'][:, 1] // 2,
            verdicts['target'],
        )
        width, generator = x.size(1), torch.Generator().manual_seed(0)
        random = torch.randn(width + 1, _RANDOM_FEATURES, generator=generator)
        w = verdicts | {
            'centre': x.mean(dim=0),
            'spread': spread,
            'mixing': 1.5 * random[1:] / width**0.5,
            'shift': 0.5 * random[0],
            'random_centre': torch.zeros(_RANDOM_FEATURES),
            'relations': relation.unique(),
            'targets': _keys(relation, target).unique(),
        }
        w['random_centre'] = _features(w, x, relation, target)[1].mean(dim=0)
        features = _features(w, x, relation, target)
        # A last row, which stays zero, is for those that have no verdict.
        rows = 1 + len(w['relations'])
        # The weights' shapes, and the standard deviations of their priors.
        priors: dict[str, tuple[list[int], float]] = {
            'shared': ([width], 0.4),
            'by_relation': ([rows, width], 0.2),
            'of_random': ([_RANDOM_FEATURES], 0.1),
            'bias': ([], 0.5),
            'relation_bias': ([rows], 1.0),
            'target_bias': ([1 + len(w['targets'])], 1.0),
            'of_chosen': ([], 5.0),
        }
        free = {
            name: torch.zeros(shape, requires_grad=True)
            for name, (shape, _) in priors.items()
        }
        optimizer = torch.optim.LBFGS(
            free.values(), max_iter=150, line_search_fn='strong_wolfe'
        )

        def weights() -> dict[str, Tensor]:
            return {
                name: std * free[name] for name, (_, std) in priors.items()
            }

        def loss() -> Tensor:
            optimizer.zero_grad()
            now = weights()
            odds = (
                w['log_odds']
                + w['fading'] * _change(now, *features)
                + now['of_chosen'] * w['chosen']
            )
            total = F.binary_cross_entropy_with_logits(
                odds, label, reduction='sum'
            )
            total = (
                total
                + sum(value.square().sum() for value in free.values()) / 2
            )
            total.backward()
            return total.detach()

        optimizer.step(loss)
        return VerdictModel(
            w | {name: value.detach() for name, value in weights().items()}
        )


def _keys(relation: Tensor, target: Tensor) -> Tensor:
    return relation * 2**32 + target


def _places(known: Tensor, keys: Tensor) -> Tensor:
    places = torch.searchsorted(known, keys).clamp(max=len(known) - 1)
    return places.where(known[places] == keys, len(known))


def _features(
    w: dict[str, Tensor], x: Tensor, relation: Tensor, target: Tensor
) -> tuple[Tensor, ...]:
    x = ((x - w['centre']) / w['spread']).clamp(
        -_MAX_DEVIATION, _MAX_DEVIATION
    )
    random = (x @ w['mixing'] + w['shift']).relu() - w['random_centre']
    return (
        x,
        random,
        _places(w['relations'], relation),
        _places(w['targets'], _keys(relation, target)),
    )


def _change(w: dict[str, Tensor], *features: Tensor) -> Tensor:
    x, random, relation, target = features
    slopes = w['shared'] + w['by_relation'].index_select(0, relation)
    biases = (
        w['bias'] + w['relation_bias'][relation] + w['target_bias'][target]
    )
    return (x * slopes).sum(dim=1) + random @ w['of_random'] + biases
