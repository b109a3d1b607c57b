import importlib.util
import math
import os
import subprocess
import sys

import pytest
import torch
from helpers import REPOSITORY, devices, naive_distance, random_cone
from torch.testing import assert_close

from torch_geometric_scone import Cone
from torch_geometric_scone.functional import (
    _pairwise,
    distance,
    distance_parts,
    pairwise_distance,
)
from torch_geometric_scone.functional._cpu_kernels import (
    _has_tiles,
    _suits_tiles,
)


def test_distance_matches_the_equations():
    entity = random_cone(30, 1, 16, dtype=torch.double).axis
    axis, aperture = random_cone(20, 16, dtype=torch.double)
    # The 'partial' rule, and negating its result, leave [0, 2 pi].
    cone = Cone(axis, 2 * aperture - math.pi)
    assert_close(distance(entity, cone), naive_distance(entity, cone))
    parts = distance_parts(entity, cone)
    assert_close(parts.axis, naive_distance(entity, cone, 1, 0))
    assert_close(parts.outside, naive_distance(entity, cone, 0, 0))
    assert_close(
        parts.outside + parts.inside, naive_distance(entity, cone, 0, 1)
    )


def test_half_precision_is_widened():
    entity, cone = (
        torch.rand(4, 8).bfloat16(),
        random_cone(4, 8, dtype=torch.bfloat16),
    )
    exact = naive_distance(entity.float(), Cone(*(x.float() for x in cone)))
    assert_close(distance(entity, cone), exact)
    assert_close(pairwise_distance(entity, cone).diagonal(), exact)


def check_pairwise(function, device, sizes, indexed, atol=1e-4):
    num_cones, num_entities, channels = sizes
    entity = random_cone(num_entities, channels).axis
    axis, aperture = random_cone(num_cones, channels)
    inputs = [entity, axis, 2 * aperture - math.pi]
    index = torch.randint(num_entities, (num_cones, 70)) if indexed else None

    entity, axis, aperture = exact = [
        x.double().requires_grad_() for x in inputs
    ]
    others = entity[index] if indexed else entity
    cone = Cone(axis[:, None], aperture[:, None])
    expected = naive_distance(others, cone, 0.3, 0.4)
    grad = torch.randn_like(expected)

    ours = [x.to(device).requires_grad_() for x in inputs]
    index = index.to(device) if indexed else None
    out = function(ours[0], Cone(*ours[1:]), index, psi=0.3, inside_weight=0.4)
    assert_close(
        [out, *torch.autograd.grad(out, ours, grad.to(out))],
        [expected, *torch.autograd.grad(expected, exact, grad)],
        atol=atol,
        rtol=1e-5,
        check_dtype=False,
        check_device=False,
    )


@pytest.mark.parametrize('device', devices())
@pytest.mark.parametrize('sizes', [(1, 1, 1), (19, 90, 37), (3, 70, 400)])
@pytest.mark.parametrize('indexed', [False, True])
def test_fused_values_and_gradients(device, sizes, indexed):
    assert _pairwise._has_kernels(device)
    check_pairwise(pairwise_distance, device, sizes, indexed)


@pytest.mark.parametrize('sizes', [(32, 64, 32), (520, 135, 37), (40, 70, 1)])
def test_many_cones_are_compared_in_tiles(sizes):
    num_cones, num_entities, channels = sizes
    out = torch.empty(num_cones, num_entities)
    assert _has_tiles() and _suits_tiles(out, [0.7, 0.28, 0.3])
    entity = random_cone(num_entities, channels).axis
    axis, aperture = random_cone(num_cones, channels)
    aperture = 2 * aperture - math.pi
    entity[3, 0] = axis[5, -1] = aperture[7, 0] = math.nan
    exact = Cone(axis[:, None].double(), aperture[:, None].double())
    assert_close(
        pairwise_distance(
            entity, Cone(axis, aperture), psi=0.3, inside_weight=0.4
        ),
        naive_distance(entity.double(), exact, 0.3, 0.4).float(),
        atol=1e-4,
        rtol=1e-5,
        equal_nan=True,
    )


@pytest.mark.parametrize('indexed', [False, True])
def test_unfused_fallback(indexed, monkeypatch):
    monkeypatch.setattr(_pairwise, '_has_kernels', lambda _: False)
    monkeypatch.setattr(_pairwise, '_REFERENCE_CHUNK', 10_000)
    # Clamping to zero flattens the last 3e-4 radians before a sector's edge.
    check_pairwise(pairwise_distance, 'cpu', (19, 90, 37), indexed, 1e-3)


@pytest.mark.parametrize('device', devices())
@pytest.mark.parametrize('indexed', [False, True])
def test_fused_compiles_as_one_graph(device, indexed):
    compiled = torch.compile(
        pairwise_distance, fullgraph=True, backend='aot_eager'
    )
    check_pairwise(compiled, device, (5, 9, 8), indexed)


needs_triton = pytest.mark.skipif(
    not importlib.util.find_spec('triton'), reason='needs Triton'
)


@needs_triton
@pytest.mark.parametrize('name', ['forward', 'backward'])
@pytest.mark.parametrize(
    ('indexed', 'number'), [(True, 0), *((False, n) for n in range(4))]
)
def test_gpu_kernels_compile_for_an_h100(name, indexed, number):
    import triton
    from triton.backends.compiler import GPUTarget

    from torch_geometric_scone.functional import _triton_kernels as kernels

    kernel = getattr(kernels, f'_{name}')
    *tile, warps = getattr(kernels, f'{name.upper()}_TILES')[indexed][number]
    known = dict(zip(['TILE_Q', 'TILE_K', 'TILE_D'], tile, strict=True))
    known |= {'CHANNELS': 400, 'SPAN': kernels._SPAN}
    if not indexed:
        known['index'] = None
    known = {k: v for k, v in known.items() if k in kernel.arg_names}
    types = (
        dict.fromkeys(kernel.arg_names, '*fp32')
        | dict.fromkeys(['w_out', 'w_in', 'w_axis'], 'fp32')
        | dict.fromkeys(['num_cones', 'width', 'num_entities'], 'i32')
        | {'index': '*i64'}
        | dict.fromkeys(known, 'constexpr')
    )
    source = triton.compiler.ASTSource(kernel, types, known)
    compiled = triton.compile(
        source, GPUTarget('cuda', 90, 32), {'num_warps': warps}
    )
    assert compiled.asm['cubin'].startswith(b'\x7fELF')


@needs_triton
def test_gpu_kernels_in_the_interpreter():
    code = """
import torch
from functional.test_distance import _pairwise, check_pairwise
from torch_geometric_scone.functional import _triton_kernels
torch.manual_seed(0)
def run_once(launch, quantiles):  # The last tile wins, after all have run.
    launch()
    trials.append(launch)
    return [-len(trials)] * 3
trials = []
for is_backward in (False, True):
    _triton_kernels._tuned(is_backward, False).do_bench = run_once
_triton_kernels.try_out('cpu')
assert len(trials) == 8
_pairwise._kernels = lambda _: _triton_kernels
for indexed in (False, True):
    check_pairwise(_pairwise.pairwise_distance, 'cpu', (19, 70, 37), indexed)
"""
    path = os.pathsep.join([str(REPOSITORY / 'tests'), *sys.path])
    env = os.environ | {'TRITON_INTERPRET': '1', 'PYTHONPATH': path}
    result = subprocess.run(
        [sys.executable, '-c', code], env=env, capture_output=True, text=True
    )
    assert result.returncode == 0, result.stderr


def test_a_kernel_that_fails_to_build_is_reported(monkeypatch):
    monkeypatch.setitem(
        sys.modules, f'{_pairwise.__package__}._triton_kernels', None
    )
    with pytest.warns(UserWarning, match='could not be built'):
        assert _pairwise._kernels.__wrapped__('cuda') is None


def test_meta_and_empty_inputs():
    cone = Cone(*(x.to('meta') for x in random_cone(3, 8)))
    assert pairwise_distance(torch.empty(5, 8, device='meta'), cone).shape == (
        3,
        5,
    )
    assert pairwise_distance(torch.empty(0, 8), random_cone(3, 8)).shape == (
        3,
        0,
    )


def test_nan_propagates():
    entity = torch.tensor([[0.0, math.nan], [0.0, 0.0]])
    out = pairwise_distance(entity, random_cone(1, 2))
    assert out.isnan().tolist() == [[True, False]]


@pytest.mark.parametrize(
    ('psi', 'inside_weight'), [(0.9, 0.02), (0, 1), (0.5, 0), (1, 0.02)]
)
@pytest.mark.parametrize('size', [256, 600])
def test_many_cones_against_many_entities(size, psi, inside_weight):
    entity = random_cone(size, 13).axis
    axis, aperture = random_cone(37, 13)
    aperture = 2 * aperture - math.pi
    aperture[0], aperture[1], axis[2] = 0, 2 * math.pi, entity[0]
    found = pairwise_distance(
        entity, Cone(axis, aperture), psi=psi, inside_weight=inside_weight
    )
    exact = Cone(axis[:, None].double(), aperture[:, None].double())
    expected = naive_distance(entity.double(), exact, psi, inside_weight)
    assert_close(found, expected.float())


def test_nan_stays_in_its_row_or_column_among_many():
    entity, cone = random_cone(300, 4).axis, random_cone(40, 4)
    entity[299, 0] = cone.axis[3, 1] = cone.aperture[39, 2] = math.nan
    expected = torch.zeros(40, 300, dtype=torch.bool)
    expected[:, 299] = expected[3] = expected[39] = True
    assert torch.equal(pairwise_distance(entity, cone).isnan(), expected)


def test_bad_arguments():
    entity, cone = torch.rand(5, 8), random_cone(2, 8)
    for bad in (5, -1):
        with pytest.raises(IndexError, match=r'\[0, 5\)'):
            pairwise_distance(entity, cone, torch.tensor([[0], [bad]]))
    with pytest.raises(ValueError, match=r'\[5, 7\] and \[2, 8\]'):
        pairwise_distance(entity[:, :7], cone)
    with pytest.raises(ValueError, match=r'\[2, K\]'):
        pairwise_distance(entity, cone, torch.tensor([0, 1]))


def test_a_fresh_kernel_rounds_like_its_cached_copy(tmp_path):
    program = """if True:
        import torch
        from torch_geometric_scone.functional import Cone, pairwise_distance
        torch.manual_seed(0)
        x = torch.rand(3, 20, 100, requires_grad=True)
        out = pairwise_distance(x[0], Cone(x[1], x[2]))
        print(out.tolist(), torch.autograd.grad(out.sum(), x)[0].tolist())
    """
    fresh, cached = (
        subprocess.check_output(
            [sys.executable, '-c', program],
            cwd=REPOSITORY,
            env=os.environ | {'NUMBA_CACHE_DIR': str(tmp_path)},
        )
        for _ in range(2)
    )
    assert any(tmp_path.rglob('*.nbc')) and fresh == cached
