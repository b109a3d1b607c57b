import math
from collections.abc import Iterable, Sequence

import torch
import torch.nn.functional as F
from torch import Tensor
from torch.nn import Module, ModuleList
from torch_geometric.nn.inits import reset

from ..functional import Cone, widen
from ._branches import (
    Perceptron,
    RelationDiagonal,
    RelationMLP,
    RelationResidual,
    RelationTransform,
)


class RelationProjection(Module):
    r"""The relation projection from the `"SConE: Simplified Cone Embeddings
    with Symbolic Operators for Complex Logical Queries"
    <https://aclanthology.org/2023.findings-acl.755>`_ paper.

    Each branch :math:`g_i` sees :math:`\mathbf{x} = [\alpha; \beta / 2]` and
    the relation. One network :math:`f` entangles their outputs, coordinate by
    coordinate:

    .. math::
        \mathbf{z}_i &= \mathrm{LayerNorm}(g_i(\mathbf{x}, r)) \\
        [\mathbf{y}_1; \mathbf{y}_2] &= \sum_i
            \mathrm{softmax}_i(f(\mathbf{z}_i)) \odot \mathbf{z}_i \\
        \alpha' &= \pi \tanh(\lambda_1 \mathbf{y}_1), \qquad
        \beta' = \pi \tanh(\lambda_2 \mathbf{y}_2) + \pi

    Args:
        channels (int): The number of dimensions :math:`d`.
        num_relations (int): The number of relations, inverses included.
        branches ([str or torch.nn.Module], optional): Any of
            :obj:`"transform"` (the relation transformation), :obj:`"mlp"`,
            :obj:`"diagonal"` (ComplEx's product, not in the paper),
            :obj:`"residual"` (that product, corrected by one hidden layer),
            and modules that map :obj:`x` of shape :math:`(B, 2d)` and
            :obj:`rel_type` of shape :math:`(B)` to shape :math:`(B, 2d)`.
            (default: :obj:`("transform", "mlp")`)
        num_bases (int, optional): The number of bases of the relation
            transformation. (default: :obj:`30`)
        mlp_channels (int, optional): The width of the MLP's hidden layers.
            (default: :obj:`1600`)
        num_layers (int, optional): The number of the MLP's hidden layers.
            (default: :obj:`2`)
        margin (float, optional): Sets the range of the relations' rows, as in
            :class:`ConeEmbedding`. (default: :obj:`20.0`)
        axis_scale (float, optional): :math:`\lambda_1`. (default: :obj:`1.0`)
        aperture_scale (float, optional): :math:`\lambda_2`.
            (default: :obj:`2.0`)

    Shapes:
        - **input:** cones or entity axes :math:`(*, d)`, relations :math:`(*)`
        - **output:** cones :math:`(*, d)`
    """

    def __init__(
        self,
        channels: int,
        num_relations: int,
        *,
        branches: Sequence[str | Module] = ('transform', 'mlp'),
        num_bases: int = 30,
        mlp_channels: int = 1600,
        num_layers: int = 2,
        margin: float = 20.0,
        axis_scale: float = 1.0,
        aperture_scale: float = 2.0,
    ) -> None:
        super().__init__()
        self.channels = channels
        self.num_relations = num_relations
        self.axis_scale = axis_scale
        self.aperture_scale = aperture_scale

        self.branches = ModuleList()
        if isinstance(branches, str) or not isinstance(branches, Iterable):
            branches = [branches]
        for branch in branches:
            if branch == 'transform':
                branch = RelationTransform(
                    channels, num_relations, num_bases, margin
                )
            elif branch == 'mlp':
                branch = RelationMLP(
                    channels, num_relations, mlp_channels, num_layers, margin
                )
            elif branch == 'diagonal':
                branch = RelationDiagonal(channels, num_relations)
            elif branch == 'residual':
                branch = RelationResidual(
                    channels, num_relations, mlp_channels
                )
            elif not isinstance(branch, Module):
                raise ValueError(
                    f"A branch is 'transform', 'mlp', 'diagonal', 'residual' "
                    f'or a module (got {branch!r})'
                )
            self.branches.append(branch)
        if len(self.branches) == 0:
            raise ValueError('A projection needs at least one branch')

        self.gate = None
        if len(self.branches) > 1:
            self.gate = Perceptron(2 * channels, channels, 2 * channels)
        self.reset_parameters()

    def reset_parameters(self) -> None:
        r"""Resets all learnable parameters of the module."""
        reset(self.branches)
        reset(self.gate)

    def forward(self, source: Cone | Tensor, rel_type: Tensor) -> Cone:
        r"""Follows a relation from each cone.

        Args:
            source (Cone or torch.Tensor): The cones. A tensor holds the axes
                of entities, whose zero apertures then cost nothing.
            rel_type (torch.Tensor): The relations, broadcast against them.
        """
        is_entity = isinstance(source, Tensor)
        if isinstance(source, Tensor):
            x = F.pad(source, (0, source.size(-1)))
        else:
            x = Cone(source.axis, source.aperture / 2).pack()
        if x.size(-1) != 2 * self.channels:
            raise ValueError(
                f'Expected cones of {self.channels} dimensions '
                f'(got {x.size(-1) // 2})'
            )
        shape = torch.broadcast_shapes(x.shape[:-1], rel_type.shape)
        x = x.expand(*shape, -1).reshape(-1, x.size(-1))
        rel_type = rel_type.expand(shape).flatten()

        outputs = []
        for branch in self.branches:
            # On a GPU, slicing the bases costs more than it saves.
            skip_zeros = (
                is_entity
                and x.is_cpu
                and isinstance(branch, RelationTransform)
            )
            out = branch(x[:, : self.channels] if skip_zeros else x, rel_type)
            outputs.append(F.layer_norm(widen(out), x.shape[1:]))

        y = self._entangle(outputs).view(*shape, x.size(-1))
        axis, aperture = y.chunk(2, dim=-1)
        return Cone(
            math.pi * (self.axis_scale * axis).tanh(),
            math.pi * (self.aperture_scale * aperture).tanh() + math.pi,
        )

    def _entangle(self, outputs: list[Tensor]) -> Tensor:
        if self.gate is None:
            return outputs[0]
        stacked = torch.stack(outputs)
        scores = widen(self.gate(stacked))
        if len(outputs) == 2:  # A softmax over two is a cheaper sigmoid.
            first, second = scores.unbind()
            return outputs[1].lerp(outputs[0], (first - second).sigmoid())
        return (scores.softmax(dim=0) * stacked).sum(dim=0)

    def __repr__(self) -> str:
        return (
            f'{self.__class__.__name__}({self.channels}, '
            f'num_relations={self.num_relations})'
        )
