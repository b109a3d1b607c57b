from typing import Any, ClassVar

from ._scone import SConE


class ArConE(SConE):
    r"""This library's variant of :class:`SConE`, and not the paper's model.

    Its cones are arcs of a circle, which a conjunction intersects exactly, and
    an entity's distance is the
    :func:`~torch_geometric_scone.functional.mean_distance` to an arc's points.
    A relation multiplies the axes as :class:`ComplEx` does, and one hidden
    layer corrects that product. A union adds up its disjuncts' softmaxes.

    It is made to start from a trained ComplEx, through :func:`warm_start`.
    :func:`~torch_geometric_scone.training.train` does that, and then trains it
    on a predictor's guesses too.

    Args:
        num_nodes (int): The number of entities.
        num_relations (int): The number of relations, inverses included.
        hidden_channels (int, optional): The number of dimensions, which is
            twice that of the ComplEx. (default: :obj:`512`)
        mlp_channels (int, optional): The width of the hidden layer.
            (default: :obj:`1024`)
        axis_scale (float, optional): As in :class:`SConE`. A small one keeps
            the axes in the narrow band where cosines act like ComplEx's
            products. (default: :obj:`0.2`)
        margin, delta, sparse (optional): As in :class:`SConE`.

    Examples:
        >>> ArConE(100, num_relations=8, hidden_channels=16)
        ArConE(100, num_relations=8, hidden_channels=16)
    """

    # The arguments of SConE that make it this model.
    fixed_arguments: ClassVar[dict[str, Any]] = {
        'branches': ['residual'],
        'num_layers': 1,
        'rule': 'circular',
        'distance': 'mean',
        'union': 'softmax',
    }

    def __init__(
        self,
        num_nodes: int,
        num_relations: int,
        hidden_channels: int = 512,
        *,
        mlp_channels: int = 1024,
        axis_scale: float = 0.2,
        margin: float = 20.0,
        delta: float = 0.5,
        sparse: bool = False,
    ) -> None:
        super().__init__(
            num_nodes,
            num_relations,
            hidden_channels,
            margin=margin,
            mlp_channels=mlp_channels,
            axis_scale=axis_scale,
            delta=delta,
            sparse=sparse,
            **self.fixed_arguments,
        )
