"""The circular conjunction and the mean distance, against points of the
circle."""

import itertools
import math

import pytest
import torch
from helpers import random_cone
from torch.testing import assert_close

from torch_geometric_scone import Cone
from torch_geometric_scone.functional import intersection, mean_distance
from torch_geometric_scone.nn import ConeIntersection

STEP = 2 * math.pi / 2000
POINTS = torch.arange(2000, dtype=torch.double) * STEP


def cones(count):
    return [random_cone(200, dtype=torch.double) for _ in range(count)]


def depth(cone, points):
    """How far inside each dimension's sector each point lies."""
    apart = (points - cone.axis[:, None]).cos().acos()
    return cone.aperture[:, None] / 2 - apart


def least_depth(operands, points):
    return torch.stack([depth(cone, points) for cone in operands]).amin(0)


def longest_run(flags):
    runs = itertools.groupby(flags * 2)
    return max((len(list(run)) for inside, run in runs if inside), default=0)


@pytest.mark.parametrize('count', [2, 3, 5])
def test_gives_the_widest_piece_or_the_narrowest_gap(count):
    operands = cones(count)
    result = intersection(*operands, rule='circular')
    depths = least_depth(operands, POINTS)
    widest = torch.tensor([longest_run(row) for row in (depths >= 0).tolist()])
    assert 0 < widest.count_nonzero() < len(widest)
    assert_close(result.aperture, widest.double() * STEP, atol=STEP, rtol=0)
    assert (depths[depth(result, POINTS) > 0] >= 0).all()
    at_axis = least_depth(operands, result.axis[:, None])[:, 0]
    assert_close(at_axis, depths.amax(1), atol=STEP, rtol=0)


def test_depends_neither_on_order_nor_on_where_zero_is():
    operands = cones(3)
    result = intersection(*operands, rule='circular')
    for order in itertools.permutations(operands):
        assert_close(intersection(*order, rule='circular'), result)
    turned = [Cone(cone.axis + 2, cone.aperture) for cone in operands]
    axis, aperture = intersection(*turned, rule='circular')
    assert_close(aperture, result.aperture)
    assert_close((axis - 2 - result.axis).cos(), torch.ones_like(axis))


def test_sees_an_overlap_across_pi_that_the_paper_misses():
    a, b = (Cone(torch.tensor([x]), torch.ones(1)) for x in (3.0, -3.0))
    assert intersection(a, b).aperture == 0
    overlap = intersection(a, b, rule='circular').aperture
    assert overlap.item() == pytest.approx(7 - 2 * math.pi, abs=1e-5)


def test_gradient_and_aggregation():
    def join(x):
        return intersection(*map(Cone.unpack, x), rule='circular').pack()

    x = random_cone(5, 6, dtype=torch.double).pack().requires_grad_()
    assert torch.autograd.gradcheck(join, x)
    out = ConeIntersection(rule='circular')(x, torch.tensor([0, 0, 2, 2, 2]))
    assert_close(out[::2], torch.stack([join(x[:2]), join(x[2:])]))
    assert (Cone.unpack(out[1]).aperture == 2 * math.pi).all()


def test_mean_distance_of_many_has_the_gradients_of_double_precision():
    # Near zero, the gradient of torch's sinc loses digits in single precision.
    aperture = 0.1 + 6 * torch.rand(64, 256)
    inputs = torch.rand(1024, 256), torch.rand(64, 256), aperture
    weights, results = torch.randn(64, 1024), []
    for dtype in (torch.float32, torch.float64):
        entity, *cone = [x.to(dtype).detach().requires_grad_() for x in inputs]
        out = mean_distance(entity, Cone(*cone))
        grads = torch.autograd.grad(out, [entity, *cone], weights.to(dtype))
        results.append([x.float() for x in (out, *grads)])
    assert_close(*results, atol=1e-3, rtol=1e-4)


def test_mean_distance_averages_over_a_sectors_points():
    cone, entities = random_cone(4, 6), random_cone(4, 5, 6).axis
    shares = (torch.arange(1000) + 0.5).view(-1, 1, 1) / 1000
    points = (cone.lower + shares * cone.aperture).unsqueeze(2)
    for some in (entities, entities[0]):
        expected = (1 - (points - some).cos()).mean(0).sum(2)
        assert_close(mean_distance(some, cone), expected, atol=1e-4, rtol=0)
