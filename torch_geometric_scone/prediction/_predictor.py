r"""The predictor's weights, its features, and the formula that joins them."""

from typing import Any

import numpy as np
import pandas as pd
import torch
from torch import Tensor
from torch.nn import Parameter

from ..models import ComplEx
from ._missing import ASSUMED
from ._networks import Correction
from ._rules import BEST, LINKED, NUM_RULE_FEATURES, TOTAL, Rules
from ._slots import LOG_PRIOR_MISSING, NUM_SLOT_FEATURES
from ._text_model import TextModel
from ._verdict_model import VerdictModel

UNFITTED = (
    'the graph has too few held-out facts to learn probabilities from, so '
    'they are rough guesses that nothing has checked'
)
# The features of one end of a fact. The first is the ComplEx's log-softmax of
# the other end. The rest describe this end's slot: the log of the softmax's
# denominator, the share of it that goes to stated facts, and the logs of the
# expected missing facts, of the stated facts, and of the entity's degree.
LOG_SOFTMAX, LOG_NORM, STATED_SHARE, LOG_MISSING, LOG_STATED, LOG_DEGREE = (
    range(6)
)
NUM_END_FEATURES = 6
# The linear model reads this many of the `pair_features`, of which two
# describe a fact that links an entity to itself.
NUM_PAIR_FEATURES = 6
SELF_LOOP_FEATURES = slice(1, 3)
# The network leaves facts with lower linear log-odds as they are.
REFINE_THRESHOLD = -8.5
_NUM_FEATURES = (
    2 * NUM_END_FEATURES + NUM_PAIR_FEATURES + NUM_RULE_FEATURES - 1
)
# Stored runs hold these attributes, and all tensors, under their names.
_NOTES = (
    'missing',
    '_use_links',
    '_fitted_gap',
    '_is_split_by_pair',
    '_checks',
    '_attributes',
    '_is_estimated',
)


class Predictor(torch.nn.Module):
    r"""Gives every fact that a graph does not state a probability.

    :func:`~torch_geometric_scone.training.train` keeps one as
    :obj:`run.predictor`, and :func:`fit_predictor` makes one from a ComplEx.
    A :class:`~torch_geometric_scone.reasoning.GraphReasoner` walks on its
    probabilities. :obj:`missing` is the share of the true facts that the
    graph was estimated, or said, to lack when the predictor was fitted.

    A fact :math:`(h, r, t)` has the log-odds :math:`z` of a linear model,
    which a small network refines unless they are very low:

    .. math::
        z_0 &= \mathbf{u}_r^\top \phi(h, r, t)
        + \mathbf{v}_r^\top \phi(t, r^{-1}, h)
        + \mathbf{w}_r^\top \psi(h, r, t) + b_r - 8 \, \tau(h, r, t)

        z &= z_0 + \mathrm{clip} \left( \frac{z_0 + 8.5}{2}, 0, 1 \right)
        \mathrm{MLP}_r(z_0, \phi, \psi)

    :math:`\phi` describes one end: the ComplEx's log-softmax of the other
    end, and how many such facts this one has and is expected to lack.
    :math:`\tau` counts violated type constraints. :math:`\psi` describes the
    pair, above all by the confidences of the path rules that join it:

    .. math::
        \mathrm{confidence} = \frac{\mathrm{hits}}{\mathrm{cases} + 5}

    Rules come from sampled paths and have a smoothed confidence, as in
    "Anytime Bottom-Up Rule Learning for Knowledge Graph Completion" (Meilicke
    et al., IJCAI 2019). Only entities with some fact of the relation give
    cases, which is the PCA confidence of "AMIE: Association Rule Mining under
    Incomplete Evidence in Ontological Knowledge Bases" (Galárraga et al., WWW
    2013).

    No fact is known to be false, so :math:`q = \sigma(z)` is fitted as in
    "Learning Classifiers from Only Positive and Unlabeled Data" (Elkan and
    Noto, KDD 2008). If a share :math:`c` of the true unstated facts is held
    out, an unstated fact is a held-out one with the probability :math:`c q`.
    Here :math:`c` follows from :obj:`missing`. The reported probability is

    .. math::
        p = \frac{q}{s g + (1 - s g) / k_r + \epsilon_r q}

    :math:`k_r` is the share of the relation's true facts that are unstated
    now, over that share during the fit. Mostly :math:`g = q`, so that
    :math:`k_r` multiplies the odds, and :math:`s` is just below 1, since
    held-out facts cannot show very high odds. If an entity has no value of a
    relation, :math:`g` is at least the probability that it lacks one. The
    candidates for a single value are then scaled to sum to that probability.
    For a relation with :math:`n_r`
    held-out facts, :math:`\epsilon_r = \mathrm{clip}(4 / n_r, 0.01, 0.5)`
    caps :math:`p` at :math:`1 / (1 + \epsilon_r)`.
    """

    # For each relation: its functional direction, whether the network refines
    # its facts, and how many held-out facts it was fitted to.
    _narrow: Tensor
    _is_refined: Tensor
    _num_held_out: Tensor

    def __init__(
        self,
        model: ComplEx,
        rules: Rules,
        directions: np.ndarray,
        missing: float = ASSUMED,
        use_links: bool = True,
        text: TextModel | None = None,
    ) -> None:
        super().__init__()
        self.model, self.missing = model, missing
        self._rules, self._use_links = rules, use_links
        # The share of the true facts that were unstated during the fit.
        self._fitted_gap = missing
        self._is_split_by_pair = self._is_estimated = False
        # The attributes whose shared values the rules may lead through.
        self._attributes: list[str] = []
        self.verdicts: VerdictModel | None = None
        self._checks: list[dict[str, Any]] = []
        count = len(directions)
        self.register_buffer('_num_held_out', torch.zeros(count))
        self.register_buffer('_narrow', torch.tensor(directions))
        self.register_buffer(
            '_is_refined', torch.ones(count, dtype=torch.bool)
        )

        # These starting weights are all that a graph gets if it has too few
        # held-out facts for a fit.
        ends = torch.zeros(count, 2, NUM_END_FEATURES)
        ends[:, 0, LOG_SOFTMAX], ends[:, 1, LOG_SOFTMAX] = 0.6, 0.4
        ends[:, :, LOG_MISSING] = 0.6
        pairs = torch.tensor([0.0, 0.0, 1.0, 0.4, 0.2, 0.5]).repeat(count, 1)
        self._end_weights = Parameter(ends)
        self._pair_weights = Parameter(pairs)
        self._bias = Parameter(torch.full((count,), -1.0))
        self._slot_network = Correction(NUM_SLOT_FEATURES, 2 * count, 32)
        self.text, width = text, int(text is not None)
        self._text_weights = Parameter(torch.full((count, width), 0.2))
        self._fact_network = Correction(_NUM_FEATURES + width, count, 48)

    @property
    def checks(self) -> pd.DataFrame:
        r"""For each :obj:`relation`, the number of held-out :obj:`facts`
        that it was checked on, their :obj:`mrr`, the :obj:`model_mrr` of the
        ComplEx alone, and whether the predictor therefore
        :obj:`follows_model`. It is empty if nothing could be fitted."""
        columns = ['relation', 'facts', 'mrr', 'model_mrr', 'follows_model']
        return pd.DataFrame(self._checks, columns=columns)

    @property
    def functional_direction(self) -> np.ndarray:
        r"""For each relation, its id or its inverse's, whichever has fewer
        targets for each source."""
        return self._narrow.cpu().numpy()

    def _side(self, relation: Tensor) -> Tensor:
        r"""Returns 0 for a functional direction, and 1 for the other."""
        return (self._narrow[relation // 2] != relation).long()

    def _log_expected_missing(
        self, features: Tensor, relation: Tensor
    ) -> Tensor:
        r"""The log of how many true facts each slot is expected to lack."""
        change = self._slot_network(features, relation)
        return (
            features[:, LOG_PRIOR_MISSING] + change + np.log(self._fitted_gap)
        )

    def _refined(self, x: Tensor, relation: Tensor) -> Tensor:
        r"""Returns :math:`z`. The columns of ``x`` are :math:`z_0`, the
        ComplEx's weighted scores, the features of the two slots, functional
        direction first, the score of the text if there is any, and the
        :func:`pair_features`."""
        linear = x[:, 0]
        return linear + fading(linear) * self._fact_network(x, relation // 2)

    def state(self) -> tuple[dict[str, Tensor], dict[str, Any]]:
        r"""Returns what :meth:`from_state` needs beside the ComplEx."""
        tensors = {
            name: value
            for name, value in self.state_dict().items()
            if not name.startswith('model.')
        }
        for name, array in self._rules.arrays().items():
            tensors[f'rules.{name}'] = torch.from_numpy(array)
        for name, value in (
            self.verdicts.tensors.items() if self.verdicts else ()
        ):
            tensors[f'verdicts.{name}'] = value
        notes = {name: getattr(self, name) for name in _NOTES}
        return tensors, notes | {'encoder': self.text and self.text.encoder}

    @staticmethod
    def from_state(
        model: ComplEx, tensors: dict[str, Tensor], notes: dict[str, Any]
    ) -> 'Predictor':
        arrays, verdicts = (
            {
                name.removeprefix(prefix): tensors.pop(name)
                for name in list(tensors)
                if name.startswith(prefix)
            }
            for prefix in ('rules.', 'verdicts.')
        )
        rules = Rules(
            **{name: array.numpy() for name, array in arrays.items()}
        )
        directions = tensors['_narrow'].numpy()
        rules.check(model.num_relations)
        if not np.array_equal(directions // 2, np.arange(len(rules.ptr) - 1)):
            raise ValueError('its directions are not those of the relations')
        with torch.random.fork_rng(devices=[]):
            text = None
            if notes['encoder'] is not None:
                sizes = len(tensors['text.centre']), len(tensors['text.table'])
                text = TextModel(notes['encoder'], *sizes, model.num_relations)
            predictor = Predictor(model, rules, directions, text=text)
        predictor.verdicts = VerdictModel(verdicts) if verdicts else None
        for name in _NOTES:
            setattr(predictor, name, notes[name])
        unloaded = predictor.load_state_dict(
            tensors, strict=False
        ).missing_keys
        if any(not name.startswith('model.') for name in unloaded):
            raise ValueError('it lacks some weights')
        return predictor

    def __repr__(self) -> str:
        return (
            f'{self.__class__.__name__}({self.model}, '
            f'num_rules={len(self._rules.bodies)}, missing={self.missing})'
        )


def check_missing(missing: float | None) -> None:
    if missing is not None and not 0 < missing < 1:
        raise ValueError(
            f"'missing' is the share of the true facts that the graph lacks, "
            f'and must lie between 0 and 1, such as 0.1 (got {missing})'
        )


def fading(linear: Tensor) -> Tensor:
    r"""A correction fades in, so that nothing jumps at the threshold."""
    return ((linear - REFINE_THRESHOLD) / 2).clamp(0, 1)


def pair_features(
    rule_features: Tensor, is_loop: Tensor, log_loop_rate: Tensor
) -> Tensor:
    r"""Returns :math:`\psi`, which is zero for two entities that nothing
    joins. Only the network reads past the first ``NUM_PAIR_FEATURES``."""
    confidences, best = (
        log_confidence(rule_features[:, :LINKED]),
        rule_features[:, BEST],
    )
    columns = [
        rule_features[:, LINKED],
        is_loop,
        is_loop * log_loop_rate,
        confidences[:, BEST],
        confidences[:, TOTAL],
        -(1 - 0.98 * best).log(),
    ]
    return torch.cat([torch.stack(columns, dim=1), confidences], dim=1)


def log_confidence(confidence: Tensor) -> Tensor:
    r"""Puts confidences on a logarithmic scale that maps zero to zero."""
    return (200 * confidence).log1p()
