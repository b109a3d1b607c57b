"""Calls that once gave a figure far from the true one, with no word."""

import copy
import pickle
import re
import shutil

import pytest
import torch
from helpers import (
    REPOSITORY,
    TINY,
    fact_set,
    naive_answers,
    random_graph,
    to_tree,
)
from torch_geometric.data import Data, HeteroData
from torch_geometric.transforms import ToUndirected

from torch_geometric_scone import SConE
from torch_geometric_scone.cli import main
from torch_geometric_scone.datasets import (
    QueryDataset,
    load_graph,
    sample_queries,
)
from torch_geometric_scone.evaluation import (
    evaluate,
    format_metrics,
    rank_answers,
)
from torch_geometric_scone.models import GNNQE, set_graph
from torch_geometric_scone.query import RDF
from torch_geometric_scone.reasoning import (
    EmbeddingReasoner,
    ExactReasoner,
    GraphReasoner,
)
from torch_geometric_scone.training import train

FIGURES = REPOSITORY / 'tests/fixtures/figures'
UNTRAINED = TINY | {'preset': 'small', 'steps': 0}


@pytest.fixture
def model(graph):
    return SConE(graph.num_nodes, graph.num_relations, 4, mlp_channels=4)


def test_a_split_of_another_seed_is_refused(ring_file, tmp_path):
    run = train(ring_file, tmp_path, seed=1, **UNTRAINED)
    same, other = (QueryDataset(ring_file, 'test', seed=s) for s in (1, 0))
    assert fact_set(same.graph, 'test') == fact_set(run.graph, 'test')
    for scorer in (
        run.model,
        copy.deepcopy(run.model),
        run.reasoner('embedding', 'train'),
        run.reasoner('exact', 'train'),
    ):
        for queries in (other, list(other[:50])):
            with pytest.raises(ValueError, match='its own split'):
                evaluate(scorer, queries)
        assert evaluate(scorer, same)['1p']['split'] == 'test'


def test_a_loop_of_ones_own_is_remembered_too(graph, model):
    size = len(pickle.dumps(model))
    model.loader(graph)
    with pytest.raises(ValueError, match='its own split'):
        model.test(QueryDataset(graph.split(0.1, seed=1), 'test'))
    renamed = graph.with_facts(graph.facts, graph.entities[::-1])
    with pytest.raises(ValueError, match='another graph'):
        model.test(QueryDataset(renamed, 'test'))
    renamed = graph.with_facts(graph.facts, relations=graph.relations[::-1])
    with pytest.raises(ValueError, match='another graph'):
        model.test(QueryDataset(renamed, 'test'))
    held_out = sample_queries(graph, '2p', 5, 'test')
    model.loader(held_out)
    with pytest.raises(ValueError, match='was given test queries'):
        model.test(held_out)
    assert pickle.loads(pickle.dumps(model)).test(held_out)
    assert len(pickle.dumps(model)) < size + 200  # The graph stays behind.


@pytest.mark.parametrize(
    'make',
    [
        QueryDataset,
        lambda graph: sample_queries(graph, '2p', 5),
        lambda graph: QueryDataset.from_queries(
            graph, ['SELECT ?x {?x :r0 ?y}']
        ),
    ],
)
def test_train_queries_are_refused_unless_they_are_meant(graph, model, make):
    queries = make(graph)
    for rank in (evaluate, rank_answers):
        with pytest.raises(ValueError, match="split='test'"):
            rank(model, queries)
    metrics = evaluate(model, queries, allow_leak=True)
    assert {(r['split'], r['leak']) for r in metrics.values()} == {
        ('train',) * 2
    }
    assert 'train split' in format_metrics(metrics)
    model.loader(graph)
    with pytest.raises(ValueError, match='trained on'):
        evaluate(model, list(queries[:5]))


def test_reading_the_answers_is_refused(graph, model, benchmark_folder):
    test, gnn = QueryDataset(benchmark_folder, 'test'), GNNQE(30, 6, 4)
    set_graph(gnn, graph, 'test')
    exact = ExactReasoner(graph)
    wrapped = torch.nn.Sequential(exact), lambda query: 2 * exact(query)
    for leaky in (exact, GraphReasoner(model, graph), gnn, *wrapped):
        for queries in (test, list(test[:20]), test.select('2in')):
            with pytest.raises(ValueError, match='reads the test facts'):
                evaluate(leaky, queries)
            metrics = evaluate(leaky, queries, allow_leak=True)
            assert 'LEAK: the reasoner learned or read the test' in (
                format_metrics(metrics)
            )
    assert rank_answers(gnn, test, allow_leak=True).attrs['leak'] == 'test'


def test_honest_reasoners_are_not(graph, model, benchmark_folder):
    test = QueryDataset(benchmark_folder, 'test')
    for honest in (
        ExactReasoner(graph, 'val'),
        GraphReasoner(model, graph, 'train'),
        EmbeddingReasoner(model, graph),
    ):
        for queries in (test, test.select('2in', 'pni')):
            assert 'LEAK' not in format_metrics(evaluate(honest, queries))


def test_another_graph_of_the_same_size_is_no_leak(graph):
    gnn, other = GNNQE(30, 6, 4), random_graph(seed=1)
    gnn.loader(graph)
    set_graph(gnn, other)
    assert (
        'leak' not in gnn.test(QueryDataset(other, 'test').select('1p'))['1p']
    )


def masked(store):
    draw = torch.rand(store.num_edges)
    store.val_mask, store.test_mask = draw < 0.1, draw > 0.9
    return {*map(tuple, store.edge_index[:, store.test_mask].T.tolist())}


def linked_pairs(graph, split):
    return {frozenset(fact[::2]) for fact in graph.facts[split].tolist()}


@pytest.mark.parametrize('name', ['borrows', 'to'])
def test_a_rev_edge_is_its_twins_inverse(name):
    data = HeteroData()
    data['reader'].num_nodes, data['book'].num_nodes = 60, 40
    edges = (torch.rand(60, 40) < 0.15).nonzero().T
    data['reader', name, 'book'].edge_index = edges
    data = ToUndirected()(data)
    test = masked(data['reader', name, 'book'])
    graph = load_graph(data)
    assert graph.relations[1:] == [RDF + 'type']
    assert {(h, t - 60) for h, _, t in graph.facts['test'].tolist()} == test
    assert sum(map(len, graph.facts.values())) == edges.size(1) + 100


def test_copies_of_copies_and_of_mirrors():
    data = HeteroData(a={'num_nodes': 30}, b={'num_nodes': 30})
    edges = (torch.rand(30, 30) < 0.15).nonzero().T
    data['a', 'likes', 'b'].edge_index = edges
    data['b', 'liked_by', 'a'].edge_index = edges.flip(0)
    data = ToUndirected()(ToUndirected()(data))
    test = masked(data['a', 'likes', 'b'])
    graph = load_graph(data)
    assert graph.relations == ['likes', 'liked_by', RDF + 'type']
    assert sum(map(len, graph.facts.values())) == 2 * edges.size(1) + 60
    assert len(graph.facts['test']) == 2 * len(test) > 0


@pytest.mark.parametrize('kind', ['plain', 'hetero', 'inverse types'])
def test_an_undirected_edge_is_held_out_whole(kind):
    edges = (torch.rand(40, 40) < 0.15).triu(1).nonzero().T
    data = ToUndirected()(Data(edge_index=edges, num_nodes=40))
    if kind == 'inverse types':
        data.edge_type = (data.edge_index[0] > data.edge_index[1]).long()
    store = data
    if kind == 'hetero':
        data = HeteroData(a={'num_nodes': 40})
        data['a', 'knows', 'a'].edge_index = store.edge_index
        store = data['a', 'knows', 'a']
    test = masked(store)
    graph = load_graph(data)
    assert linked_pairs(graph, 'test') == set(map(frozenset, test))
    held_out = linked_pairs(graph, 'val') | linked_pairs(graph, 'test')
    assert not held_out & linked_pairs(graph, 'train')
    assert sum(map(len, graph.facts.values())) == 2 * edges.size(1)


def test_a_figure_stands_beside_that_without_reverses(tmp_path, capsys):
    run = train(FIGURES / 'reverse_leak', tmp_path, model='complex', steps=60)
    graph = run.graph
    train_pairs = {(h, t) for h, _, t in graph.facts['train'].tolist()}
    honest = [(t, h) not in train_pairs for h, _, t in graph.facts['test']]
    overall = run.evaluate_triples().attrs
    assert overall['without_reverse']['queries'] == sum(honest) > 0
    assert overall['without_reverse']['mrr'] < 0.3 < 0.7 < overall['mrr']
    one_hop = evaluate(run.reasoner('graph', 'train'), run.dataset())['1p']
    assert one_hop['without_reverse']['mrr'] < 0.3 < 0.7 < one_hop['mrr']
    for flags in (['--triples'], ['--max-queries=3']):
        assert main(['evaluate', str(tmp_path), *flags]) == 0
        assert 'no reverse' in capsys.readouterr().out


@pytest.mark.parametrize(
    'names',
    [
        'train inference_graph inference_valid inference_test',
        'transductive_train inference_graph inf_valid inf_test',
        'train train_ind valid_ind test_ind',
        'train inference inference_validation inference_test',
        'train msg valid test',
    ],
)
def test_an_inductive_benchmark_has_two_graphs(names, tmp_path, capsys):
    (data := tmp_path / 'data').mkdir()
    files = 'train inference_graph inference_valid inference_test'
    for old, new in zip(files.split(), names.split(), strict=True):
        shutil.copy(FIGURES / f'inductive/{old}.txt', data / f'{new}.txt')
    run = train(
        data, tmp_path / 'run', model='gnnqe', steps=1, valid_queries=1
    )
    assert all(name.startswith('old') for name in run.graph.entities)
    graph = run.with_graph(data).graph
    assert graph.num_nodes == 12
    assert [len(facts) for facts in graph.facts.values()] == [40, 4, 4]

    (data / 'extra.txt').write_text('a\tfeeds\tb\n')
    flags = ['--graph', str(data), '--triples']
    assert main(['evaluate', str(run.folder), *flags]) == 0
    out, err = capsys.readouterr()
    assert (
        re.search(r'\(all\).* 4 +[\d.]+ +[\d.]+\n', out) and 'extra.txt' in err
    )


def test_own_answers_are_filtered_by_the_graph(graph, model):
    facts = fact_set(graph, 'train', 'val', 'test')
    sampled = sample_queries(graph, ['1p', '2p', '2i'], 10, 'test')
    bare = []
    for query in sampled:
        bare.append(query.clone())
        del bare[-1].easy_answer, bare[-1].num_easy_answers
        bare[-1].answer = query.answer[:1]
        bare[-1].num_answers = torch.tensor([1])
    expected = []
    for query in bare:
        scores = model(query)[0].tolist()
        true = naive_answers(to_tree(query), facts, graph.num_nodes)
        rivals = [s for i, s in enumerate(scores) if i not in true]
        expected.append(1 + sum(s > scores[query.answer] for s in rivals))

    own = QueryDataset.from_queries(graph, bare)
    assert rank_answers(model, own)['rank'].tolist() == expected
    assert own.split == 'test'
    with pytest.raises(ValueError, match='cannot be filtered'):
        rank_answers(model, bare)
    model.loader(graph)
    ranks = rank_answers(model, bare)
    assert ranks['rank'].tolist() == expected
    assert ranks.attrs['split'] == 'test' and 'easy_answer' not in bare[0]


def test_the_log_of_a_mirrored_graph_is_like_its_test(tmp_path, capsys):
    data = FIGURES / 'mirrored_one_file.tsv'
    run = train(data, tmp_path, model='complex', steps=200)
    log = capsys.readouterr().err
    found = re.search(r'On (\d+) of those facts, its MRR is (\d+)', log)
    assert int(found[1]) == len(run.graph.facts['val']) == 38
    assert abs(int(found[2]) - 100 * run.evaluate_triples().attrs['mrr']) < 10


def test_valid_facts_are_known_and_queries_may_lie_apart(tmp_path):
    data = FIGURES / 'missing_links'
    run = train(data, tmp_path / 'run', **UNTRAINED)
    for folder in (None, data / 'test-query-reduction/2p/1p'):
        queries = run.dataset('test', folder)
        ranks = rank_answers(run.model, queries, by_missing_facts=True)
        columns = ranks[['missing_facts', 'reduced_shape']]
        assert columns.values.tolist() == [[1, '1p']]
    other = train(FIGURES / 'reverse_leak', tmp_path / 'other', **UNTRAINED)
    with pytest.raises(ValueError, match='out of range|another graph'):
        other.dataset('test', folder)
