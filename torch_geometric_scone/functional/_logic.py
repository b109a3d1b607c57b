import math
from enum import IntEnum
from itertools import chain

import torch
from torch import Tensor

from ._circular import circular_overlap
from ._cone import Cone

RULES = ('all', 'partial', 'complete', 'none', 'circular')


class IntersectionCase(IntEnum):
    r"""How two sectors meet."""

    NONE = 0
    PARTIAL = 1
    COMPLETE = 2


def intersection(
    a: Cone, b: Cone, *others: Cone, delta: float = 0.5, rule: str = 'all'
) -> Cone:
    r"""The conjunction of cones, folded from the left.

    With :math:`l = \max(l_a, l_b)` and :math:`u = \min(u_a, u_b)`,

    .. math::
        (\alpha, \beta) = \begin{cases}
            ((l + u) / 2, \; u - l) & u \geq l \\
            (\delta l + (1 - \delta) u, \; 0) & \text{otherwise.}
        \end{cases}

    As in the paper, axes are compared as numbers in :math:`[-\pi, \pi]`:
    sectors that overlap only across :math:`\pm\pi` count as disjoint. The rule
    :obj:`"circular"` intersects them on the circle instead, all at once and in
    any order. It gives the widest piece of the overlap. If there is none, it
    gives the narrowest gap that widening all sectors alike would close.

    Args:
        a (Cone): The first cone.
        b (Cone): The second cone.
        *others (Cone): Further cones.
        delta (float, optional): Where the result lies in the gap between
            disjoint sectors, from the gap's lower end (:obj:`0`) to its upper
            end (:obj:`1`). (default: :obj:`0.5`)
        rule (str, optional): :obj:`"all"` treats each dimension by its case.
            The ablations :obj:`"partial"`, :obj:`"complete"` and :obj:`"none"`
            apply that case's formula everywhere and ignore :obj:`delta`. Like
            the authors' program, they neither wrap the axes nor keep them in
            range.
            :obj:`"circular"` is described above. (default: :obj:`"all"`)

    Examples:
        >>> a = Cone(torch.tensor([0.0]), torch.tensor([2.0]))
        >>> b = Cone(torch.tensor([1.0]), torch.tensor([2.0]))
        >>> intersection(a, b)
        Cone(axis=tensor([0.5000]), aperture=tensor([1.]))
    """
    check_conjunction(delta, rule)
    if rule == 'circular':
        parts = torch.broadcast_tensors(*chain(a, b, *others))
        stacked = Cone(torch.stack(parts[::2]), torch.stack(parts[1::2]))
        return circular_overlap(stacked, delta)
    for cone in (b, *others):
        a = (
            _overlap(a.wrapped(), cone.wrapped(), delta)
            if rule == 'all'
            else _ablate(a, cone, rule)
        )
    return a


def intersection_case(a: Cone, b: Cone) -> Tensor:
    r"""Returns each dimension's :class:`IntersectionCase`, as integers.

    Sectors that only touch meet partially; equal sectors meet completely.

    Examples:
        >>> a = Cone(torch.zeros(3), torch.full((3,), 2.0))
        >>> b = Cone(torch.tensor([3.0, 1.0, 0.0]), torch.ones(3))
        >>> intersection_case(a, b)
        tensor([0, 1, 2])
    """
    a, b = a.wrapped(), b.wrapped()
    meet = (a.lower <= b.upper) & (b.lower <= a.upper)
    a_holds_b = (a.lower <= b.lower) & (b.upper <= a.upper)
    b_holds_a = (b.lower <= a.lower) & (a.upper <= b.upper)
    return meet.long() + (a_holds_b | b_holds_a).long()


def negation(a: Cone) -> Cone:
    r"""The complement: the opposite axis, and aperture :math:`2\pi - \beta`.

    Examples:
        >>> negation(Cone(torch.tensor([1.0]), torch.tensor([0.0])))
        Cone(axis=tensor([-2.1416]), aperture=tensor([6.2832]))
    """
    axis = torch.where(a.axis >= 0, a.axis - math.pi, a.axis + math.pi)
    return Cone(axis, 2 * math.pi - a.aperture)


def union(
    a: Cone, b: Cone, *others: Cone, delta: float = 0.5, rule: str = 'all'
) -> Cone:
    r"""De Morgan's union :math:`\neg(\neg a \wedge \neg b)`, a single cone.

    Takes the arguments of :func:`intersection`. One sector cannot hold two
    separate ones exactly, so :class:`~torch_geometric_scone.SConE` scores the
    operands of a union apart instead.

    Examples:
        >>> a = Cone(torch.tensor([1.0]), torch.tensor([2.0]))
        >>> b = Cone(torch.tensor([2.0]), torch.tensor([2.0]))
        >>> union(a, b)
        Cone(axis=tensor([1.5000]), aperture=tensor([3.]))
    """
    negated = [negation(cone) for cone in (a, b, *others)]
    return negation(intersection(*negated, delta=delta, rule=rule))


def check_conjunction(delta: float, rule: str) -> None:
    if rule not in RULES:
        raise ValueError(f"'rule' must be one of {RULES} (got {rule!r})")
    if not 0 <= delta <= 1:
        raise ValueError(f"'delta' must lie in [0, 1] (got {delta})")


def _overlap(a: Cone, b: Cone, delta: float) -> Cone:
    lower = torch.maximum(a.lower, b.lower)
    upper = torch.minimum(a.upper, b.upper)
    width = upper - lower
    aperture = width.relu()
    gap = aperture - width
    return Cone(upper - aperture / 2 + delta * gap, aperture)


def _ablate(a: Cone, b: Cone, rule: str) -> Cone:
    a_is_high = a.upper > b.upper
    high, low = choose(a_is_high, a, b), choose(a_is_high, b, a)
    if rule == 'complete':
        return low
    width = (low.upper - high.lower).abs()
    if rule == 'partial':
        return Cone(low.upper - width / 2, width)
    return Cone(high.lower - width / 2, torch.zeros_like(width))


def choose(condition: Tensor, a: Cone, b: Cone) -> Cone:
    return Cone(
        torch.where(condition, a.axis, b.axis),
        torch.where(condition, a.aperture, b.aperture),
    )
