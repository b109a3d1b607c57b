"""Trains models, losses and optimisers that the library does not know."""

import json

import pytest
import torch
from helpers import REPOSITORY, TINY, assert_same_run, random_graph, read_log
from tensorboard.backend.event_processing.event_accumulator import (
    EventAccumulator,
)
from torch.nn import Embedding, Linear, Module
from torch.testing import assert_close
from torch_geometric.data import Data
from torch_geometric.nn import (
    RGCNConv,
    SAGEConv,
    SumAggregation,
    global_add_pool,
)
from torch_geometric.utils import softmax

from torch_geometric_scone import Query, SConE
from torch_geometric_scone.cli import main
from torch_geometric_scone.models import (
    QueryEmbedding,
    _registry,
)
from torch_geometric_scone.query import shape_names
from torch_geometric_scone.training import (
    EarlyStopping,
    TrainLoader,
    compare,
    evaluate,
    format_comparison,
    load_run,
    preset,
    softmax_loss,
    train,
)

FEW = {'steps': 6, 'batch_size': 16, 'valid_queries': 2, 'device': 'cpu'}
FEW |= {'precision': 'fp32'}
NARROW = {'mlp_channels': 8, 'num_bases': 2}


@pytest.fixture(autouse=True)
def nothing_registered(monkeypatch):
    monkeypatch.setattr(_registry, '_registered', dict(_registry.BUILT_IN))
    monkeypatch.setattr(_registry, '_stand_ins', {})


class Points(QueryEmbedding):
    def __init__(self, num_nodes, num_relations, hidden_channels: int = 6):
        super().__init__(num_nodes, num_relations)
        self.node_emb = Embedding(num_nodes, hidden_channels)
        self.rel_emb = Embedding(num_relations, hidden_channels)
        self.dropout, self.add = torch.nn.Dropout(0.2), SumAggregation()
        self.register_buffer('noise', torch.rand(hidden_channels), False)

    def anchor(self, node_index):
        return self.node_emb(node_index)

    def project(self, x, rel_type):
        return self.dropout(x) * self.rel_emb(rel_type) + self.noise

    def intersect(self, x, ptr, max_arity):
        assert ptr[-1] == len(x) and ptr.diff().min() >= 2
        return self.add(softmax(x, ptr=ptr) * x, ptr=ptr)

    def score(self, x, candidates):
        scores = x @ self.node_emb.weight.T
        if candidates is None:
            return scores
        return scores.gather(1, candidates.expand(len(x), -1))


class Bag(Module):
    """A plain module, with tied weights, that reads a batch as PyG's do."""

    def __init__(self, num_nodes, num_relations):
        super().__init__()
        self.table = Embedding(num_nodes, 6)
        self.out = Linear(6, num_nodes, bias=False)
        self.out.weight = self.table.weight

    def forward(self, batch):
        x = self.table(batch.node_arg)
        return self.out(global_add_pool(x, batch.batch, batch.num_graphs))


def own_branches(num_nodes, num_relations):
    class Shift(Module):
        def __init__(self):
            super().__init__()
            self.rel_emb = Embedding(num_relations, 8)

        def forward(self, x, rel_type):
            return x + self.rel_emb(rel_type)

    return SConE(num_nodes, num_relations, 4, branches=[Shift()])


def with_gnn(num_nodes, num_relations):
    encoder = RGCNConv(num_nodes, 4, num_relations)
    return SConE(num_nodes, num_relations, 4, encoder=encoder, **NARROW)


def with_features(num_nodes, num_relations, in_channels):
    encoder = Linear(in_channels, 4)
    return SConE(num_nodes, num_relations, 4, encoder=encoder, **NARROW)


def hinge(positive, negative, weight, ignore):
    return (1 + negative.mean(dim=1) - positive.mean(dim=1)).relu().mean()


def nadam(parameters):
    return torch.optim.NAdam(parameters, lr=0.05)


@pytest.mark.parametrize('model', [Points, Bag, own_branches, with_gnn])
def test_a_model_trains_loads_and_answers(benchmark_folder, tmp_path, model):
    seen = []
    run = train(
        benchmark_folder, tmp_path, model=model, callbacks=[seen.append], **FEW
    )
    _registry._registered.pop(model.__name__)
    with pytest.raises(ValueError, match=f"got '{model.__name__}'.*model="):
        load_run(tmp_path)
    loaded = load_run(tmp_path, model=model)
    queries = run.dataset('val').select(per_shape=2)
    assert evaluate(loaded.model, queries) == seen[-1].metrics
    assert ('2in' in seen[-1].metrics) == (model is not Points)
    for reasoner in ('graph', 'embedding'):
        query = Query.anchor(0).project(0)
        assert len(loaded.query(query, top=3, reasoner=reasoner)) == 3


def test_a_changed_class_is_not_called_damage_alone(ring_file, tmp_path):
    train(ring_file, tmp_path, model=Bag, **FEW)
    with pytest.raises(ValueError, match="'Bag' is registered"):
        load_run(tmp_path, model=Points)
    _registry._registered.pop('Bag')
    with pytest.raises(ValueError, match="or the model 'Bag' has changed"):
        load_run(tmp_path, model=Points)
    assert _registry.model_name(Points) == 'Points'


def test_own_parts_resume_bit_for_bit(benchmark_folder, tmp_path):
    class Pruned(Exception):
        pass

    def prune(validation):
        raise Pruned

    whole, cut = tmp_path / 'whole', tmp_path / 'cut'
    own = {'model': Points, 'loss': hinge, 'optimizer': nadam}
    options = FEW | own | {'valid_every': 2, 'max_grad_norm': 0.5}
    train(benchmark_folder, whole, **options)
    with pytest.raises(Pruned):
        train(benchmark_folder, cut, callbacks=[prune], **options)
    assert [line['step'] for line in read_log(cut)] == [2]
    with pytest.raises(ValueError, match='its own loss'):
        train(benchmark_folder, cut, resume=True)
    train(benchmark_folder, cut, resume=True, **own)
    assert_same_run(whole, cut)


def test_early_stopping_and_tensorboard(benchmark_folder, tmp_path):
    def frozen(parameters):
        return torch.optim.SGD(parameters, lr=0.0)

    train(
        benchmark_folder,
        tmp_path,
        model=Bag,
        optimizer=frozen,
        callbacks=[EarlyStopping(patience=2)],
        tensorboard=True,
        **FEW | {'steps': 50, 'valid_every': 2},
    )
    log = read_log(tmp_path)
    assert [line['step'] for line in log] == [2, 4, 6]
    events = EventAccumulator(str(tmp_path / 'tensorboard')).Reload()
    logged = [event.value for event in events.Scalars('train/loss')]
    assert logged == pytest.approx([line['loss'] for line in log])


def test_a_pyg_aggregation_can_be_scones_conjunction(graph):
    settings = preset('small', graph, **TINY, shapes=['2i'])
    model, batch = settings.build_model(graph), TrainLoader(graph, settings)[0]
    model.intersection, sizes = SumAggregation(), []
    model.intersection.register_forward_hook(
        lambda _, args, out: sizes.append((len(args[0]), len(out)))
    )
    batch.scores(model)
    assert sizes == [(2 * settings.batch_size, settings.batch_size)]


@pytest.mark.parametrize('queries', ['online', 'stored'])
def test_chosen_shapes_and_no_negations(graph, queries):
    def shapes_of(**changes):
        settings = preset('small', graph, queries=queries, **changes)
        plans = [TrainLoader(graph, settings)[step].plan for step in range(3)]
        return {name for plan in plans for name in shape_names(plan.queries)}

    assert shapes_of(shapes=['2p', '2in']) == {'2p', '2in'}
    assert shapes_of(shapes=['2p', '2in'], model=Points) == {'2p'}
    with pytest.raises(ValueError, match='cannot negate'):
        shapes_of(shapes=['2in'], model=Points)
    if queries == 'online':
        odd = 'p(or(p(p(e)), p(e)))'
        assert shapes_of(shapes={'4p': 1, odd: 2}) == {'4p', odd}


def test_node_features_are_kept_or_reported(graph, tmp_path, capsys):
    edge_index, edge_type = graph.edges()
    x = torch.randn(graph.num_nodes, 5)
    data = Data(x, edge_index, edge_type=edge_type)
    run = train(data, tmp_path / 'read', model=with_features, **FEW)
    assert 'node features' not in capsys.readouterr().err
    axes = torch.pi * run.model.node_emb.encoder(x).tanh()
    assert_close(run.model.anchor(torch.tensor([3]))[0, :4], axes[3])
    assert_close(
        torch.tensor(run.export(tmp_path / 'out')['embedding'][3]), axes[3]
    )
    train(data, tmp_path / 'unread', model=Bag, **FEW)
    assert 'does not read the node features' in capsys.readouterr().err
    with pytest.raises(ValueError, match="has no 'x'"):
        train(graph, tmp_path / 'none', model=with_features, **FEW)


@pytest.mark.parametrize(
    ('changes', 'message'),
    [
        ({'model': Bag(3, 2)}, 'a class or a function'),
        ({'model': lambda *sizes: Bag(*sizes)}, 'cannot be named'),
        ({'model': type('SConE', (SConE,), {})}, 'belongs to a built-in'),
        ({'branches': [Linear(2, 2)]}, "cannot hold this 'branches'"),
        ({'model': Points, 'depth': 2}, "no setting 'depth'"),
        ({'optimizer': nadam, 'lr': 0.1}, 'brings its learning rates'),
        ({'loss': Linear(2, 2)}, 'neither trained nor saved'),
        ({'shapes': ['2x']}, "'2x' is not a shape"),
    ],
)
def test_mistakes_leave_no_folder(graph, tmp_path, changes, message):
    with pytest.raises((TypeError, ValueError), match=message):
        train(graph, tmp_path / 'run', **FEW | changes)
    assert not (tmp_path / 'run').exists()


def test_presets_leave_a_users_defaults_alone(graph):
    class Inherits(SConE):
        pass

    class Decides(SConE):
        def __init__(self, *sizes, hidden_channels=5, **kwargs):
            super().__init__(*sizes, hidden_channels, **kwargs)

    def arguments(model):
        return preset('small', graph, model=model).model_args

    assert arguments(Inherits) == arguments('scone')
    assert arguments(Decides) == {}
    assert arguments(Points) == {}


def test_the_command_line_imports_a_model(benchmark_folder, tmp_path, capsys):
    def scone(*words):
        _registry._registered.pop('BetaE', None)
        return main([*map(str, words)])

    file = ['--import', REPOSITORY / 'examples/betae.py']
    words = ['train', benchmark_folder, '--out', tmp_path, '--steps=2']
    assert scone(*words, '--model=BetaE', '--shapes', '1p', *file) == 0
    assert scone('evaluate', tmp_path) == 1
    assert "(got 'BetaE')" in capsys.readouterr().err
    assert scone('evaluate', tmp_path, '--json', *file) == 0
    assert json.loads(capsys.readouterr().out)['2in']['queries'] == 10


def test_own_rows_in_a_comparison(benchmark_folder, tmp_path):
    rows = {
        'Hinge': {'model': Points, 'loss': hinge},
        'Plain': {'model': Points},
        'SConE': NARROW,
    }
    options = FEW | {'seeds': [0], 'hidden_channels': 4}
    result = compare(benchmark_folder, tmp_path, models=rows, **options)
    hinged, plain, scone = (own[0] for own in result['models'].values())
    assert hinged['metrics'] != plain['metrics'] and 'paired' not in scone
    gain = plain['metrics']['avg_p']['mrr'] - scone['metrics']['avg_p']['mrr']
    assert plain['paired'].keys() == {'avg_p'}
    assert plain['paired']['avg_p']['difference'] == pytest.approx(
        gain, abs=1e-8
    )
    assert (
        f'{100 * gain:+.1f}'
        in format_comparison(result).split('Differences')[1]
    )

    assert (
        compare(benchmark_folder, tmp_path, models=rows, **options) == result
    )
    rows['Hinge']['loss'] = softmax_loss
    with pytest.warns(UserWarning, match="row 'Hinge' has changed"):
        compare(benchmark_folder, tmp_path, models=rows, **options)
    with pytest.raises(ValueError, match='give it another name'):
        edited = {'SConE': {'num_bases': 2, 'preset': 'small'}}
        compare(benchmark_folder, tmp_path, models=edited, **options)


def test_other_features_are_refused(graph, tmp_path):
    def data(x):
        edge_index, edge_type = graph.edges()
        return Data(x, edge_index, edge_type=edge_type)

    x, rows = torch.randn(graph.num_nodes, 5), [with_features]
    options = FEW | {'seeds': [0], 'max_queries': 2}
    compare(data(x), tmp_path, models=rows, **options)
    with pytest.raises(ValueError, match='has the features'):
        compare(data(0 * x), tmp_path, models=rows, **options)
    with pytest.raises(ValueError, match='other node features'):
        train(data(0 * x), tmp_path / 'with_features-seed-0', resume=True)


def test_an_encoder_may_be_lazy_or_pretrained(graph, tmp_path):
    class Encoder(Module):
        def __init__(self):
            super().__init__()
            self.table = Embedding.from_pretrained(torch.eye(30))
            self.conv = SAGEConv(-1, 4)

        def forward(self, x, edge_index):
            shares.append(edge_index.size(1) / 2 / len(graph.facts['train']))
            return self.conv(self.table.weight, edge_index)

    def lazy(*sizes):
        return SConE(*sizes, 4, encoder=Encoder(), **NARROW)

    shares = []
    run = train(graph, tmp_path, model=lazy, steps=3, valid_queries=1)
    assert_close(run.model.node_emb.encoder.table.weight, torch.eye(30))
    assert 0.8 < min(shares) < 1


def test_an_own_optimiser_gets_dense_gradients():
    large = random_graph(num_nodes=10_000, num_facts=50)
    assert preset('small', large).model_args['sparse']
    assert not preset('small', large, optimizer='own').model_args['sparse']


def test_a_model_of_paths_needs_no_conjunction(graph, tmp_path):
    paths = type('Paths', (Points,), {'intersect': QueryEmbedding.intersect})
    for resume in (False, True):
        train(graph, tmp_path, model=paths, shapes='2p', resume=resume, **FEW)
    assert {'3p', '2i'} & read_log(tmp_path)[0]['valid'].keys() == {'3p'}


def test_an_imported_file_may_define_message_passing(ring_file, tmp_path):
    file = tmp_path / 'my_layers.py'
    file.write_text(
        'from torch_geometric.nn import MessagePassing\n'
        'class Layer(MessagePassing):\n'
        '    def message(self, x_j):\n'
        '        return x_j\n'
        'def layered(*sizes):\n'
        '    model = models.GQE(*sizes, 4)\n'
        '    model.layer = Layer()\n'
        '    return model\n'
        'from torch_geometric_scone import models\n'
        'models.register_model(layered)\n'
    )
    words = ['train', ring_file, '--out', tmp_path / 'run', '--steps=1']
    assert main([*map(str, words), f'--import={file}', '--model=layered']) == 0
