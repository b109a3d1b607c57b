import itertools
import math
import subprocess
import sys

import pytest
import torch
from helpers import random_cone
from torch.testing import assert_close

from torch_geometric_scone import Cone
from torch_geometric_scone.functional import (
    IntersectionCase,
    distance,
    intersection,
    intersection_case,
    negation,
    pairwise_distance,
    union,
)
from torch_geometric_scone.nn import ConeIntersection

RULES = ['all', 'partial', 'complete', 'none']


def cones(count):
    return [random_cone(400, dtype=torch.double) for _ in range(count)]


def naive_intersection(first, second, rule, delta):
    """One dimension, case by case, on (lower, upper) bounds."""
    high, low = (first, second) if first[1] > second[1] else (second, first)
    if low[1] < high[0]:
        case = 'none'
    elif low[0] >= high[0] or low[1] == high[1]:
        case = 'complete'
    else:
        case = 'partial'
    formula, width = case if rule == 'all' else rule, abs(low[1] - high[0])
    if formula == 'partial':
        return case, low[1] - width / 2, width
    if formula == 'complete':
        return case, sum(low) / 2, low[1] - low[0]
    if rule == 'none':
        return case, high[0] - width / 2, 0
    return case, delta * high[0] + (1 - delta) * low[1], 0


@pytest.mark.parametrize('rule', RULES)
def test_intersection_follows_the_cases(rule):
    a, b = cones(2)
    out, cases = (
        intersection(a, b, delta=0.2, rule=rule),
        intersection_case(a, b),
    )
    assert set(cases.tolist()) == set(IntersectionCase)
    for i in range(400):
        bounds = [(c.lower[i].item(), c.upper[i].item()) for c in (a, b)]
        case, axis, aperture = naive_intersection(*bounds, rule, 0.2)
        assert cases[i] == IntersectionCase[case.upper()]
        assert (out.axis[i], out.aperture[i]) == pytest.approx(
            (axis, aperture)
        )


def test_equal_bounds_are_complete_and_touching_ones_partial():
    a = Cone(torch.zeros(3), torch.full((3,), 2.0))
    b = Cone(torch.tensor([0, 0.5, 2]), torch.tensor([2.0, 1, 2]))
    assert intersection_case(a, b).tolist() == [2, 2, 1]


def test_laws():
    a, b, c = cones(3)
    assert_close(intersection(a, a), a)
    assert_close(intersection(a, b), intersection(b, a))
    assert_close(intersection(a, b, c), intersection(intersection(a, b), c))
    assert_close(negation(negation(a)), a)
    assert_close(
        negation(union(a, b)).aperture,
        intersection(negation(a), negation(b)).aperture,
    )
    assert_close(union(a, a), a)

    both = intersection(a, b)
    assert (
        both.aperture <= torch.minimum(a.aperture, b.aperture) + 1e-12
    ).all()
    assert (both.aperture >= 0).all() and (both.axis.abs() <= math.pi).all()

    left, right = intersection(a, b, c), intersection(a, intersection(b, c))
    meet = left.aperture > 0
    assert meet.any()
    assert_close(left.pack()[meet.repeat(2)], right.pack()[meet.repeat(2)])


def test_a_point_is_in_a_cone_or_in_its_negation():
    (cone,), points = cones(1), random_cone(50, 1).axis

    def holds(cone):
        return torch.cos(points - cone.axis) > torch.cos(cone.aperture / 2)

    assert (holds(cone) != holds(negation(cone))).all()


def everything(entity, a, b, rule='all'):
    cone = union(intersection(a, negation(b), rule=rule), b, rule=rule)
    return distance(entity, cone) + distance(entity, intersection(a, b))


def test_broadcasts_and_leaves_inputs_alone():
    a, b, entity = (
        random_cone(3, 1, 8),
        random_cone(4, 8),
        torch.rand(5, 1, 1, 8),
    )
    before = [x.clone() for x in (*a, *b, entity)]
    out = everything(entity, a, b)
    assert_close([*a, *b, entity], before, atol=0, rtol=0)
    assert out.shape == (5, 3, 4)
    a1, b2 = Cone(a.axis[1], a.aperture[1]), Cone(b.axis[2], b.aperture[2])
    assert_close(out[:, 1, 2], everything(entity, a1, b2).flatten())


@pytest.mark.parametrize('rule', RULES)
def test_gradients_are_finite_at_the_edges(rule):
    axes, apertures = [-math.pi, 0, 1, math.pi], [0, 2, 2 * math.pi]
    grid = itertools.product(axes, axes, apertures, axes, apertures)
    values = torch.tensor(list(grid)).t().contiguous().requires_grad_()
    a, b = Cone(*values[1:3]), Cone(*values[3:])
    fused = pairwise_distance(values[:1], Cone(*values[1:3, None]))
    (everything(values[0], a, b, rule) + fused).sum().backward()
    assert values.grad.isfinite().all() and values.grad.any()


def test_gradients_match_finite_differences():
    def function(entity, *parts):
        return everything(entity, Cone(*parts[:2]), Cone(*parts[2:]))

    a, b, c = (random_cone(20, dtype=torch.double) for _ in range(3))
    inputs = [x.requires_grad_() for x in (c.axis, *a, *b)]
    assert torch.autograd.gradcheck(function, inputs)


def test_compiles_as_one_graph_and_ignores_autocast():
    inputs = torch.rand(5, 1, 8), random_cone(3, 8), random_cone(3, 8)
    expected = everything(*inputs)
    compiled = torch.compile(everything, fullgraph=True, backend='aot_eager')
    assert_close(compiled(*inputs), expected)
    with torch.autocast('cpu', torch.bfloat16):
        assert_close(everything(*inputs), expected, atol=0, rtol=0)


@pytest.mark.parametrize('options', [{'rule': 'some'}, {'delta': 1.5}])
def test_bad_options(options):
    with pytest.raises(ValueError, match=next(iter(options))):
        intersection(*cones(2), **options)


def test_needs_nothing_but_torch():
    code = (
        'import sys, torch_geometric_scone.functional\n'
        'print({"torch_geometric", "numba"} & sys.modules.keys())'
    )
    assert (
        subprocess.check_output([sys.executable, '-c', code]).strip()
        == b'set()'
    )


@pytest.mark.parametrize('rule', ['all', 'circular'])
def test_whole_turns_of_an_axis_change_nothing(rule):
    def turned(angle):
        return angle + math.tau * torch.randint(-3, 4, angle.shape).double()

    cones = [random_cone(50, 4, dtype=torch.float64) for _ in range(3)]
    raw = [cone._replace(axis=turned(cone.axis)) for cone in cones]
    for operation in (
        lambda *c: intersection(*c, rule=rule),
        lambda *c: union(*c, rule=rule),
        lambda a, b, _: intersection_case(a, b),
        lambda a, *_: negation(a).wrapped(),
        lambda a, b, _: distance(a.axis, b),
        lambda a, b, _: pairwise_distance(a.axis, b),
        lambda *c: ConeIntersection(rule=rule)(
            torch.cat([cone.pack() for cone in c]), torch.arange(150) % 50
        ),
    ):
        torch.testing.assert_close(operation(*raw), operation(*cones))


def test_a_cone_moves_like_a_tensor():
    cone = random_cone(3).to('meta', torch.float64)
    assert {(x.device.type, x.dtype) for x in cone} == {
        ('meta', torch.float64)
    }
