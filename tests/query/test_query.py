import functools
import operator

import pytest
import torch
from helpers import to_tree
from torch_geometric.loader import DataLoader

from torch_geometric_scone import Query, SConE
from torch_geometric_scone.query import MAX_DEPTH, MAX_OPERATORS
from torch_geometric_scone.query._shapes import SHAPES

A, B, C = (Query.anchor(i).project(i + 3) for i in range(3))
TUPLE_A, TUPLE_B, TUPLE_C = (0, (3,)), (1, (4,)), (2, (5,))


@pytest.mark.parametrize(
    ('name', 'composed', 'nested'),
    [
        ('2p', A.project(7), (0, (3, 7))),
        ('3i', A & B & C, (TUPLE_A, TUPLE_B, TUPLE_C)),
        ('pni', ~A.project(7) & B, ((0, (3, 7, -2)), TUPLE_B)),
        ('up', (A | B).project(7), ((TUPLE_A, TUPLE_B, (-1,)), (7,))),
        ('2u-DM', ~(~A & ~B), (((0, (3, -2)), (1, (4, -2))), (-2,))),
        ('4p', A.project(1).project(1).project(1), (0, (3, 1, 1, 1))),
        ('4i', A & B & C & A, (TUPLE_A, TUPLE_B, TUPLE_C, TUPLE_A)),
        (
            'and(p(e), or(p(e), p(e)))',
            A & (B | C),
            (TUPLE_A, (TUPLE_B, TUPLE_C, (-1,))),
        ),
    ],
)
def test_composing_equals_reading_tuples(name, composed, nested):
    assert to_tree(composed) == to_tree(Query.from_tuple(nested))
    assert composed.shape_name == name
    assert composed.validate()


def test_every_benchmark_shape_is_recognised():
    def fill(shape):
        if isinstance(shape, tuple):
            return tuple(map(fill, shape))
        return {'e': 1, 'r': 0, 'n': -2, 'u': -1}[shape]

    found = [Query.from_tuple(fill(s)).shape_name for s in SHAPES.values()]
    assert found == list(SHAPES)


def test_pyg_batches_keep_ids_and_shift_edges(tmp_path):
    (batch,) = DataLoader([A & ~B, C], batch_size=2)
    assert batch.node_arg.tolist() == [0, 3, 1, 4, 1, 2, 2, 5]
    assert batch.edge_index.tolist() == [
        [0, 1, 2, 3, 4, 6],
        [1, 5, 3, 4, 5, 7],
    ]
    assert batch.ptr.tolist() == [0, 6, 8]
    assert repr(batch[1]) == 'Query(p5(e2))'
    assert repr(batch).startswith('QueryBatch(')
    with pytest.raises(ValueError, match='not a batch'):
        batch & A

    torch.save(A, tmp_path / 'query.pt')
    assert to_tree(
        torch.load(tmp_path / 'query.pt', weights_only=True)
    ) == to_tree(A)


@pytest.mark.parametrize(
    'nested',
    [
        (),
        3,
        (3,),
        (3, ()),
        (3, 4),
        (-5, (1,)),
        (3, (-1,)),
        ('a', (1,)),
        (3, (1.5,)),
        (3, 4, (1,)),
        (TUPLE_A, (-1,)),
        (2**70, (1,)),
    ],
)
def test_malformed_tuples(nested):
    with pytest.raises(ValueError, match='Malformed'):
        Query.from_tuple(nested)


@pytest.mark.parametrize(
    ('ops', 'args'),
    [
        ([], []),
        ([1], [0]),
        ([0, 0], [1, 1]),
        ([0, 3], [1, 2]),
        ([0, 3], [1, 1]),
        ([0, 9], [1, 1]),
        ([0, 1], [1]),
        ([0, 2], [1, -1]),
    ],
)
def test_malformed_arrays(ops, args, graph):
    query = Query(
        node_type=torch.tensor(ops).long(), node_arg=torch.tensor(args).long()
    )
    for use in (graph.answer, SConE(30, 6, 4, mlp_channels=4)):
        with pytest.raises(ValueError, match='Malformed'):
            use(query)


def test_limits():
    deepest = Query.from_tuple((0, (1,) * MAX_DEPTH))
    with pytest.raises(ValueError, match='too deep'):
        deepest.project(1)
    nested = functools.reduce(lambda q, _: (q, (1,)), range(5000), TUPLE_A)
    with pytest.raises(ValueError, match='too deep'):
        Query.from_tuple(nested)
    with pytest.raises(ValueError, match='too large'):
        functools.reduce(operator.and_, [A] * MAX_OPERATORS)
    doubled = functools.reduce(lambda q, _: (q, q), range(60), TUPLE_A)
    with pytest.raises(ValueError, match='too large'):
        Query.from_tuple(doubled)
