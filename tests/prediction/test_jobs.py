import json

import numpy as np
import pandas as pd
import pytest
import torch
from company import company_triples
from helpers import AWKWARD_NAMES, TINY, fact_set

from torch_geometric_scone import KnowledgeGraph, SConE
from torch_geometric_scone.cli import main
from torch_geometric_scone.prediction import _search
from torch_geometric_scone.prediction._impossible import misplaced_ends
from torch_geometric_scone.query import one_hop
from torch_geometric_scone.runs._export import export_embeddings
from torch_geometric_scone.training import load_run, train

NAMES = ['head', 'relation', 'tail']


@pytest.fixture
def scone(capsys):
    def call(*arguments, status=0):
        capsys.readouterr()
        assert main(list(map(str, arguments))) == status
        return capsys.readouterr()

    return call


@pytest.fixture(scope='module')
def every_fact(run):
    """All unstated facts, likeliest first, from the reasoner itself."""
    graph, tables = run.graph, []
    source = torch.arange(graph.num_nodes)
    for number, relation in enumerate(graph.relations):
        scores = run.reasoner()(one_hop(source, source * 0 + 2 * number))
        head, tail = (scores < 1).nonzero().T
        names = np.array(graph.entities)
        columns = names[head], relation, names[tail], scores[head, tail]
        rows = dict(zip([*NAMES, 'probability'], columns, strict=True))
        tables.append(pd.DataFrame(rows))
    return pd.concat(tables).sort_values('probability', ascending=False)


@pytest.mark.parametrize(
    ('options', 'condition', 'count'),
    [
        ({}, 'probability > 0', 20),
        ({'top': 500}, 'probability > 0', 500),
        ({'top': 0}, 'probability > 0', 0),
        ({'min_probability': 0.3}, 'probability >= 0.3', None),
        ({'relation': 'likes'}, 'relation == "likes"', 20),
        ({'entity': 'Ada', 'top': 9}, 'head == "p0" or tail == "p0"', 9),
    ],
)
def test_completing_equals_scoring_every_pair(
    run, every_fact, options, condition, count
):
    expected, found = (
        every_fact.query(condition)[:count],
        run.complete(**options),
    )
    assert not found.duplicated(NAMES).any()
    assert list(found['probability']) == pytest.approx(
        list(expected['probability']), rel=1e-3
    )
    assert len(found.merge(expected, on=NAMES)) >= len(expected) - 1


def test_completing_leaves_most_slots_unscored(run, monkeypatch):
    probabilities, scored = run.probabilities(), []
    rows = probabilities.scored
    monkeypatch.setattr(
        probabilities,
        'scored',
        lambda slots: scored.extend(slots) or rows(slots),
    )
    monkeypatch.setattr(
        _search,
        'chunks',
        lambda n, _: np.array_split(np.arange(n), 1 + n // 16)[:n],
    )
    assert len(run.complete()) == 20
    assert 0 < len(scored) < run.graph.num_nodes * len(run.graph.relations) / 3


def test_a_list_keeps_its_order_and_its_unknown_names(run, scone, tmp_path):
    head, _, tail = run.graph.facts['test'][0]
    relation = run.graph.relations[run.graph.facts['test'][0, 1] // 2]
    rows = [
        ('Ada', 'knows', 'city0'),
        ('NA', 'knows', 'p1'),
        (run.graph.entities[head], relation, run.graph.entities[tail]),
        ('p1', 'livesin', '=1+1'),
        ('Ada', 'knows', 'city0'),
    ]
    path = tmp_path / 'list.csv'
    frame = pd.DataFrame(rows, columns=NAMES)
    frame[['tail', 'head', 'relation']].to_csv(path, sep=';', index=False)
    out, err = scone('score', run.folder, path, '--json')
    found = json.loads(out, parse_constant=pytest.fail)
    assert [row['head'] for row in found] == [
        'p0',
        'NA',
        rows[2][0],
        'p1',
        'p0',
    ]
    assert [row['known'] for row in found] == [
        False,
        False,
        True,
        False,
        False,
    ]
    low, *chances = (row['probability'] for row in found)
    assert chances == [None, 1, None, low] and 0 < low < 0.01
    assert (
        "'lives_in'" in found[3]['problem'] and '=1+1' in found[3]['problem']
    )
    assert (
        '2 of 5 rows' in err and "Row 2: The graph has no entity 'NA'" in err
    )
    assert len(scone('score', run.folder, path).out.splitlines()) == 5

    with pytest.warns(UserWarning, match='2 of 5 rows'):
        pd.testing.assert_frame_equal(run.score(frame), run.score(rows))
    assert run.score([]).empty
    with pytest.raises(ValueError, match='rows of three names'):
        run.score(('p0', 'knows', 'p1'))


def test_relations_with_few_examples_are_doubted(run, recwarn, monkeypatch):
    counts = torch.full_like(run.predictor._num_held_out, 30)
    monkeypatch.setitem(run.predictor._buffers, '_num_held_out', counts)
    run.complete(relation='knows')
    assert not recwarn.list
    counts[run.graph.relation_id('knows') // 2] = 29
    with pytest.warns(UserWarning, match="fewer than 30 held-out.*'knows'"):
        run.complete(relation='knows')


def test_the_audit_finds_facts_that_the_model_learned_by_heart(
    scone, tmp_path
):
    wrong = {f'p{i}': f'city{(i + 1) % 6}' for i in (3, 50, 121)}
    triples = [
        (h, r, wrong.get(h, t) if r == 'lives_in' else t)
        for h, r, t in company_triples(scale=8)
    ]
    graph = KnowledgeGraph.from_triples([*triples, ('p0', 'knows', 'p1')])
    run = train(graph, tmp_path, steps=0, **TINY)
    first = run.audit(relation='lives_in', top=4)
    assert dict(zip(first['head'][:3], first['tail'], strict=False)) == wrong
    assert first['probability'][2] < 0.5 and first['probability'][3] > 0.9
    for row in first[:3].itertuples():
        assert row.expected['tail'] == f'city{int(row.head[1:]) % 6}'
    stranger = run.audit(relation='knows', top=1).iloc[0]
    assert (stranger['head'], stranger['tail']) == ('p0', 'p1')
    assert run.audit(top=10_000)['probability'].median() > 0.98
    assert 'expected p' in scone('audit', tmp_path, '--top', 4).out


@pytest.mark.parametrize('reasoner', ['graph', 'embedding'])
def test_metrics_of_facts_equal_naive_ones(run, scone, reasoner):
    graph, score = run.graph, run.reasoner(reasoner, 'train')
    true, rows = fact_set(graph, 'train', 'val', 'test'), []
    for s, r, t in sorted(fact_set(graph, 'test')):
        scores = score(one_hop(torch.tensor([s]), torch.tensor([r])))[
            0
        ].tolist()
        rivals = [x for e, x in enumerate(scores) if (s, r, e) not in true]
        rank = 1 + sum((x > scores[t]) + (x == scores[t]) / 2 for x in rivals)
        rows.append((graph.relations[r // 2], 1 / rank, rank <= 3))
    naive = pd.DataFrame(rows, columns=['relation', 'mrr', 'hits@3'])

    options = ['--triples', '--reasoner', reasoner]
    found = json.loads(scone('evaluate', run.folder, *options, '--json').out)
    for metric in ('mrr', 'hits@3'):
        assert found[metric] == pytest.approx(naive[metric].mean(), abs=0.005)
        by_relation = {
            name: row[metric] for name, row in found['by_relation'].items()
        }
        means = naive.groupby('relation')[metric].mean().to_dict()
        assert by_relation == pytest.approx(means, abs=0.02)
    assert 'lives_in' in scone('evaluate', run.folder, *options).out


def test_awkward_names_stay_text(scone, tmp_path):
    names = [*AWKWARD_NAMES, '007', 'NA']
    triples = [(a, '=r\n', b) for a, b in zip(names, names[1:], strict=False)]
    graph = KnowledgeGraph.from_triples(triples)
    run = train(
        graph, tmp_path / 'run', steps=2, **TINY | {'predictor_share': 0.5}
    )

    out, err = scone('complete', run.folder)
    assert all(map(str.isprintable, out.splitlines()))
    assert 'rough guesses' in err and 'assume 10%' in err
    found = json.loads(scone('complete', run.folder, '--json').out)
    assert len(found) == 20 and {row['head'] for row in found} <= set(names)

    scone('export', run.folder, '--out', tmp_path / 'cones')
    scone('export', run.folder, '--out', tmp_path / 'complex', '--predictor')
    for folder, rows in (
        ('cones', run.model.node_emb.axis()),
        ('complex', run.predictor.model.node_emb.weight),
    ):
        table = pd.read_parquet(tmp_path / folder / 'entities.parquet')
        assert list(table['name']) == graph.entities
        matrix = np.load(tmp_path / folder / 'entities.npy')
        assert np.array_equal(matrix, rows.detach())
        assert np.array_equal(matrix, np.stack(table['embedding']))
        relations = pd.read_parquet(tmp_path / folder / 'relations.parquet')
        assert list(relations['inverse']) == [False, True]
    err = scone('export', run.folder, '--out', tmp_path, status=1).err
    assert 'not empty' in err


def test_the_residual_branch_exports_its_relations(run, tmp_path):
    graph = run.graph
    sizes = graph.num_nodes, graph.num_relations, 4
    model = SConE(*sizes, branches=['residual'], mlp_channels=4)
    export_embeddings(model, graph, tmp_path / 'out')
    assert np.array_equal(
        np.load(tmp_path / 'out/relations.npy'),
        model.projection.branches[0].diagonal.weight.detach(),
    )


@pytest.mark.parametrize(
    ('arguments', 'message'),
    [
        ('complete RUN --relation livesin', "Nearest: 'lives_in'"),
        ('complete RUN --entity nobody', 'no entity'),
        ('complete RUN --min-probability 50', 'between 0 and 1'),
        ('complete RUN --top 2000000', 'between 0 and 1,000,000'),
        ('audit RUN --relation nothing', 'no relation'),
        ('score RUN nowhere.csv', 'No such file'),
        ('score RUN list.ttl', 'Save it as CSV'),
        ('evaluate RUN --triples --ogb', 'takes no --ogb'),
    ],
)
def test_mistakes_get_one_line(run, scone, arguments, message):
    words = [run.folder if w == 'RUN' else w for w in arguments.split()]
    (line,) = scone(*words, status=1).err.splitlines()
    assert line.startswith('scone: error: ') and message in line


def test_the_reliability_plot(run, scone, tmp_path):
    scone('plot', run.folder, 'reliability', '--out', tmp_path / 'plot.svg')
    assert (
        f'lacks {100 * run.predictor.missing:.2g}%'
        in (tmp_path / 'plot.svg').read_text()
    )
    assert load_run(run.folder).predictor.checks.equals(run.predictor.checks)


@pytest.mark.parametrize('has_classes', [True, False])
def test_the_audit_sees_impossible_facts(tmp_path, has_classes):
    wrong = {
        ('team1', 'works_in', 'p1'): 'It seems reversed',
        ('p2', 'knows', 'city1'): 'It is out of place: its tail',
        ('p3', 'lives_in', 'city4'): 'values where one belongs',
    }
    triples = [t for t in company_triples() if t[1] != 'is_a']
    names = {name for triple in triples for name in triple[::2]}
    if has_classes:
        triples += [(n, 'is_a', n.rstrip('0123456789')) for n in names]
    graph = KnowledgeGraph.from_triples([*triples, *wrong])
    run = train(graph, tmp_path, model='complex', steps=0, predictor_share=0)
    found = run.audit(top=5).set_index(NAMES)['reason']
    for fact, reason in wrong.items():
        assert reason in found[fact]


def test_baselines_stand_beside_each_relation(run):
    graph, ranks = run.graph, []
    train_facts, true = (
        fact_set(graph, 'train'),
        fact_set(graph, 'train', 'val', 'test'),
    )
    likes, ids = graph.relation_id('likes'), range(graph.num_nodes)
    for fact in graph.facts['test'][graph.facts['test'][:, 1] == likes]:
        for end in (0, 2):
            counts = np.bincount(
                [f[end] for f in train_facts if f[1] == likes],
                minlength=len(ids),
            )
            rivals = [
                e
                for e in ids
                if (*fact[:end], e, *fact[end + 1 :]) not in true
            ]
            ranks.append(
                1
                + (counts[rivals] > counts[fact[end]]).sum()
                + (counts[rivals] == counts[fact[end]]).sum() / 2
            )
    table = run.evaluate_triples().set_index('relation')
    assert table['popularity']['likes'] == pytest.approx(
        np.mean(1 / np.array(ranks))
    )
    assert (
        table['common_neighbours']['knows'] > 3 * table['popularity']['knows']
    )


def test_many_small_classes_are_not_out_of_place():
    pairs = np.random.default_rng(0).integers(1200, size=(6000, 2))
    triples = [(f'p{a}', 'knows', f'p{b}') for a, b in pairs]
    triples += [(f'p{i}', 'is_a', f'c{i % 120}') for i in range(1200)]
    graph = KnowledgeGraph.from_triples(triples)
    found = misplaced_ends(
        graph, graph.adjacency('test'), graph.facts['train']
    )
    assert not found.reasons
