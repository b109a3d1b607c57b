import math

import pytest
import torch
import torch.nn.functional as F
from helpers import random_cone
from torch.testing import assert_close
from torch_geometric.nn import MessagePassing

from torch_geometric_scone import Cone, _products
from torch_geometric_scone.functional import intersection
from torch_geometric_scone.nn import (
    ConeEmbedding,
    ConeIntersection,
    RelationProjection,
    _bases,
)
from torch_geometric_scone.nn._branches import (
    RelationResidual,
    RelationTransform,
    WideLinear,
)


@pytest.mark.parametrize('sparse', [False, True])
def test_embedding(sparse):
    table = ConeEmbedding(10, 4, margin=6, learn_aperture=True, sparse=sparse)
    assert str(table) == 'ConeEmbedding(10, 4)'
    assert 1.5 < table.weight.abs().max() <= 2
    index = torch.tensor([[1, 3], [3, 9]])
    cone = table(index)
    assert_close(cone.axis, math.pi * (table.weight[index] / 2).tanh())
    assert_close(
        cone.aperture, math.pi * (table.aperture_weight[index].tanh() + 1)
    )
    assert_close(table().pack()[index], cone.pack())
    cone.axis.sum().backward()
    assert table.weight.grad.is_sparse == sparse
    assert not ConeEmbedding(10, 4)(index).aperture.any()


@pytest.mark.parametrize('form', ['whole', 'composed', 'sliced', 'sliced-mm'])
@pytest.mark.parametrize('width', [4, 8])
def test_transform_equals_a_matrix_per_row(form, width, monkeypatch):
    layer = RelationTransform(4, num_relations=5, num_bases=3, margin=6)
    layer._composing_is_cheaper = lambda *_: form == 'composed'
    layer._slicing_is_cheaper = lambda _: form.startswith('sliced')
    monkeypatch.setattr(_bases, '_CHANNELS', 3)
    if form == 'sliced-mm':
        monkeypatch.setattr(_products, '_USE_ONEDNN', False)
    x = torch.randn(20, width, requires_grad=True)
    rel_type = torch.randint(5, (20,))
    bases = layer.bases.view(8, 3, 8).transpose(0, 1)
    assert_close(bases.flatten(1) @ bases.flatten(1).t(), torch.eye(3))

    mix = math.pi * (layer.rel_emb[rel_type] / 2).tanh()
    padded = F.pad(x, (0, 8 - width))
    expected = (
        torch.einsum('bk,bi,kio->bo', mix, padded, bases) + mix @ layer.bias
    )
    out, parameters = layer(x, rel_type), [x, *layer.parameters()]
    assert_close(out, expected)
    assert_close(
        torch.autograd.grad(out.square().sum(), parameters),
        torch.autograd.grad(expected.square().sum(), parameters),
        atol=1e-3,
        rtol=1e-4,
    )


@pytest.mark.parametrize('width', [4, 8])
def test_slicing_in_half_precision(width):
    layer = RelationTransform(4, num_relations=5, num_bases=3, margin=6)
    layer._composing_is_cheaper = lambda *_: False
    layer._slicing_is_cheaper = lambda _: True
    x = torch.randn(20, width, requires_grad=True)
    rel_type, found = torch.randint(5, (20,)), []
    for is_half in (False, True):
        with torch.autocast('cpu', torch.bfloat16, is_half):
            out = layer(x, rel_type).float()
        inputs = [x, *layer.parameters()]
        found.append([out, *torch.autograd.grad(out.square().sum(), inputs)])
    for exact, rounded in zip(*found, strict=True):
        assert 0 < (rounded - exact).norm() < 0.02 * exact.norm()


def test_a_wide_layer_equals_a_plain_one_to_the_second_derivative():
    layer = WideLinear(512, 520)
    x = torch.randn(2, 40, 512, requires_grad=True)
    inputs = [x, layer.weight, layer.bias]
    assert 'AffineMap' in layer(x).grad_fn.next_functions[0][0].name()

    def derivatives(out):
        loss = out.sin().mean(dim=2).sum()
        first = torch.autograd.grad(loss, inputs, retain_graph=True)
        (slope,) = torch.autograd.grad(loss, x, create_graph=True)
        return out, first, torch.autograd.grad(slope.square().sum(), inputs)

    assert_close(derivatives(layer(x)), derivatives(F.linear(*inputs)))
    assert_close(
        torch.func.grad(lambda x: layer(x).sum())(x),
        layer.weight.sum(dim=0).expand_as(x),
    )


def test_the_residual_branch_starts_as_the_diagonal_and_follows_its_formula():
    branch = RelationResidual(6, num_relations=3, hidden_channels=5)
    x, rel_type = torch.randn(4, 12), torch.tensor([2, 0, 2, 1])
    assert_close(branch(x, rel_type), branch.diagonal(x, rel_type))

    for weight in branch.parameters():
        torch.nn.init.normal_(weight)
    for row, r, found in zip(x, rel_type, branch(x, rel_type), strict=True):
        moved = branch.diagonal(row[None], r[None])[0]
        axes = [(a - a.mean()) / a.std(False) for a in (row[:6], moved[:6])]
        gain, shift = 4 * branch.modulation.weight[r].view(2, 5)
        hidden = (1 + gain) * branch.lin_in(torch.cat(axes)) + shift
        expected = moved + branch.lin_out(hidden.clamp(min=0))
        assert_close(found, expected, atol=1e-3, rtol=1e-3)


def test_a_kept_gradient_is_not_recycled():
    layer = RelationTransform(4, num_relations=5, num_bases=3, margin=6)
    layer._slicing_is_cheaper = lambda _: True

    def gradient():
        out = layer(torch.randn(9, 8), torch.randint(5, (9,)))
        return torch.autograd.grad(out.sum(), layer.bases)[0]

    kept = gradient()[2:].detach()
    expected = kept.clone()
    addresses = {gradient().data_ptr() for _ in range(5)}
    assert len(addresses) == 1
    assert torch.equal(kept, expected)


def test_transform_composes_only_for_few_relations():
    layer = RelationTransform(64, num_relations=500, num_bases=30, margin=6)
    x = torch.empty(500, 128)
    assert layer._composing_is_cheaper(x, torch.arange(500) % 4)
    assert not layer._composing_is_cheaper(x, torch.arange(500))


class Shift(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.rel_emb = torch.nn.Embedding(5, 8)

    def forward(self, x, rel_type):
        return x + self.rel_emb(rel_type)


@pytest.mark.parametrize('count', [1, 2, 3])
def test_projection_with_a_users_branches(count):
    branches = [Shift() for _ in range(count)]
    layer = RelationProjection(4, 5, branches=branches, aperture_scale=3)
    assert str(layer) == 'RelationProjection(4, num_relations=5)'
    cone, rel_type = random_cone(6, 4), torch.randint(5, (6,))
    x = torch.cat([cone.axis, cone.aperture / 2], dim=1)
    z = torch.stack([F.layer_norm(b(x, rel_type), (8,)) for b in branches])
    y = z[0] if count == 1 else (layer.gate(z).softmax(0) * z).sum(0)
    out = layer(cone, rel_type)
    assert_close(out.axis, math.pi * y[:, :4].tanh())
    assert_close(out.aperture, math.pi * (3 * y[:, 4:]).tanh() + math.pi)

    before = [parameter.clone() for parameter in layer.parameters()]
    layer.reset_parameters()
    assert not any(map(torch.equal, before, layer.parameters()))


@pytest.mark.parametrize(
    'branches', ['mlp', 'transform', ['transform', 'mlp']]
)
def test_projection_broadcasts_and_takes_entities(branches):
    layer = RelationProjection(4, 5, branches=branches, mlp_channels=8)
    axis, rel_type = random_cone(3, 1, 4).axis, torch.arange(5)
    out = layer(Cone(axis, torch.zeros_like(axis)), rel_type)
    assert out.axis.shape == (3, 5, 4)
    assert_close(layer(axis, rel_type), out, atol=1e-4, rtol=0)
    assert_close(
        layer(axis[2, 0], rel_type[3]).axis, out.axis[2, 3], atol=1e-4, rtol=0
    )
    with torch.autocast('cpu', torch.bfloat16):
        assert layer(axis, rel_type).axis.dtype == torch.float32
    torch.compiler.reset()
    compiled = torch.compile(layer, fullgraph=True, backend='aot_eager')
    assert_close(compiled(axis, rel_type), out, atol=1e-4, rtol=0)


@pytest.mark.parametrize('branches', [[], ['rnn']])
def test_bad_branches(branches):
    with pytest.raises(ValueError, match='branch'):
        RelationProjection(4, 5, branches=branches)


@pytest.mark.parametrize('rule', ['all', 'partial', 'complete', 'none'])
def test_aggregation_folds_each_group(rule):
    aggr = ConeIntersection(delta=0.3, rule=rule)
    assert str(aggr) == f"ConeIntersection(delta=0.3, rule='{rule}')"
    x = random_cone(2, 6, 4).pack()
    cones = [Cone.unpack(row) for row in x.unbind(1)]
    expected = [
        intersection(*cones[:3], delta=0.3, rule=rule),
        Cone(torch.zeros(2, 4), torch.full((2, 4), 2 * math.pi)),
        cones[3],
        intersection(*cones[4:], delta=0.3, rule=rule),
    ]
    expected = torch.stack([cone.pack() for cone in expected], dim=1)
    index, mixed = torch.tensor([0, 0, 0, 2, 3, 3]), [4, 0, 3, 1, 5, 2]
    assert_close(aggr(x, index), expected)
    assert_close(aggr(x, ptr=torch.tensor([0, 3, 3, 4, 6])), expected)
    assert_close(aggr(x[:, mixed], index[mixed]), expected)
    with pytest.raises(ValueError, match='dim_size'):
        aggr(x, index, dim_size=2)


def test_aggregation_in_message_passing():
    class Meet(MessagePassing):
        def forward(self, x, edge_index):
            return self.propagate(edge_index, x=x)

    x = random_cone(3, 4).pack()
    out = Meet(ConeIntersection())(x, torch.tensor([[0, 1], [2, 2]]))
    assert_close(
        out[2], intersection(Cone.unpack(x[0]), Cone.unpack(x[1])).pack()
    )
