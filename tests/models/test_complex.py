import numpy as np
import pytest
import torch
from torch.testing import assert_close
from torch_geometric.data import Batch

from torch_geometric_scone import Query, SConE
from torch_geometric_scone.models import ComplEx, warm_start
from torch_geometric_scone.training import TrainLoader, preset


def random_model(num_nodes=20, channels=4, **options):
    model = ComplEx(num_nodes, 6, channels, **options)
    for weight in model.parameters():
        torch.nn.init.normal_(weight)
    return model


def as_complex(table):
    return torch.complex(*table.weight.chunk(2, dim=1))


def all_scores(model):
    """By head, relation and tail."""
    nodes, relations = as_complex(model.node_emb), as_complex(model.rel_emb)
    return torch.einsum('hd,rd,td->hrt', nodes, relations, nodes.conj()).real


def one_hops(count=20):
    hops = [Query.anchor(h).project(r) for h in range(count) for r in range(6)]
    return Batch.from_data_list(hops)


def test_scores_equal_complex_arithmetic():
    model = random_model()
    assert_close(model(one_hops()), all_scores(model).flatten(0, 1))
    with pytest.raises(ValueError, match="one hop only. The 'graph'"):
        model(Query.anchor(0).project(0).project(1))


def test_a_sparse_table_against_all_entities_has_the_same_gradient():
    dense, sparse = random_model(), random_model(sparse=True)
    sparse.load_state_dict(dense.state_dict())
    for model in (dense, sparse):
        model.loss(*torch.tensor([[0, 4], [0, 2], [4, 9]])).backward()
    gradient = sparse.node_emb.weight.grad
    assert gradient.is_sparse
    assert_close(gradient.to_dense(), dense.node_emb.weight.grad)


@pytest.mark.parametrize('is_sampled', [False, True])
def test_loss_and_gradient_equal_naive_ones(is_sampled):
    model = random_model(n3_weight=0.1, relation_weight=0.5).double()
    facts = [(0, 0, 4), (4, 2, 4), (9, 4, 2)]
    candidates = [0, 2, 4, 5, 9, 17] if is_sampled else list(range(20))
    log_chance = -torch.rand(len(candidates)).double() * is_sampled

    scores, losses = all_scores(model), []
    nodes, relations = as_complex(model.node_emb), as_complex(model.rel_emb)
    for h, r, t in facts + [(t, r + 1, h) for h, r, t in facts]:
        rivals = sum(
            (scores[h, r, e] - (0 if e in (h, t) else chance)).exp()
            for e, chance in zip(candidates, log_chance, strict=True)
        )
        cubes = torch.cat([nodes[h], relations[r], nodes[t]]).abs() ** 3
        of_relation = -scores[h, :, t].log_softmax(0)[r]
        of_tail = rivals.log() - scores[h, r, t]
        losses.append(of_tail + 0.5 * of_relation + 0.1 * cubes.sum())
    expected = torch.stack(losses).mean()

    sample = [torch.tensor(candidates), log_chance] if is_sampled else []
    loss = model.loss(*torch.tensor(facts).t(), *sample)
    assert_close(loss, expected)
    weights = list(model.parameters())
    assert_close(*(torch.autograd.grad(x, weights) for x in (loss, expected)))


def test_an_epoch_holds_each_fact_once(graph):
    settings = preset('default', graph, model='complex', batch_size=50)
    loader, facts = TrainLoader(graph, settings), graph.facts['train']
    batches = [loader[step] for step in range(-(-len(facts) // 50))]
    seen = torch.cat([torch.stack(batch[:3], dim=1) for batch in batches])
    assert sorted(seen.tolist()) == sorted(facts.tolist())


@pytest.mark.parametrize('branches', [['diagonal', 'mlp'], ['residual']])
def test_a_warm_start_ranks_like_its_predictor(branches):
    predictor = random_model(200, 32)
    model = SConE(
        200, 6, 64, branches=branches, axis_scale=0.2,
        distance='mean', mlp_channels=16,
    )  # fmt: skip

    @torch.no_grad()
    def correlation():
        scores = (m(one_hops()).log_softmax(1) for m in (model, predictor))
        pairs = zip(*scores, strict=True)
        return np.mean([np.corrcoef(a, b)[0, 1] for a, b in pairs])

    assert abs(correlation()) < 0.1
    warm_start(model, predictor)
    assert correlation() > 0.8

    with pytest.raises(ValueError, match='32 hidden channels'):
        warm_start(model, random_model(200))
    with pytest.raises(ValueError, match="branch 'diagonal'"):
        warm_start(SConE(200, 6, 64, branches=['mlp']), predictor)
