import math
import random

import pytest
import torch
from helpers import (
    fact_set,
    naive_answers,
    random_graph,
    random_tree,
    to_query,
)
from torch.testing import assert_close
from torch_geometric.data import Batch

from torch_geometric_scone import KnowledgeGraph, SConE
from torch_geometric_scone.reasoning import (
    EmbeddingReasoner,
    ExactReasoner,
    GraphReasoner,
)

SIZE = 12


@pytest.fixture(scope='module')
def graph():
    return random_graph(num_nodes=SIZE, num_facts=40)


@pytest.fixture(scope='module')
def table(graph):
    """One-hop scores by relation, source and target."""
    generator = torch.Generator().manual_seed(0)
    return 3 * torch.randn(
        graph.num_relations, SIZE, SIZE, generator=generator
    )


@pytest.fixture
def scorer(table):
    def score(batch):
        source, relation = batch.node_arg.view(-1, 2).t()
        score.sources.append(source.tolist())
        return table[relation, source]

    score.sources = []
    return score


def trees(graph, count):
    rng = random.Random(0)
    return [random_tree(rng, SIZE, graph.num_relations) for _ in range(count)]


def naive_degrees(tree, facts, table):
    kind, *rest = tree
    if kind in ('e', 'all'):
        return [float(kind == 'all' or e == rest[0]) for e in range(SIZE)]
    if kind != 'p':
        sets = [naive_degrees(operand, facts, table) for operand in rest]
        join = {'not': lambda x: 1 - x[0], 'and': math.prod, 'or': max}[kind]
        return [join(column) for column in zip(*sets, strict=True)]

    relation, start = rest[0], naive_degrees(rest[1], facts, table)
    chains = []
    for source, degree in enumerate(start):
        stated = {t for h, r, t in facts if (h, r) == (source, relation)}
        odds = table[relation, source].softmax(0) * max(1, len(stated))
        chains.append(
            [
                degree * (1 if target in stated else p / (1 + p))
                for target, p in enumerate(odds.tolist())
            ]
        )
    return [max(column) for column in zip(*chains, strict=True)]


@pytest.mark.parametrize('splits', [['train'], ['train', 'val', 'test']])
def test_scores_equal_naive_ones(graph, table, scorer, splits):
    facts, some = fact_set(graph, *splits), trees(graph, 60)
    batch = Batch.from_data_list([to_query(tree) for tree in some])
    fuzzy = GraphReasoner(scorer, graph, splits[-1], beam=SIZE)(batch)
    crisp = ExactReasoner(graph, splits[-1])(batch)
    for tree, degrees, marks in zip(some, fuzzy, crisp, strict=True):
        assert_close(degrees, torch.tensor(naive_degrees(tree, facts, table)))
        answers = set(marks.nonzero().flatten().tolist())
        assert answers == naive_answers(tree, facts, SIZE)


def test_the_beam_holds_the_likeliest_sources(graph, scorer):
    reasoner = GraphReasoner(scorer, graph, beam=3)
    first = graph.objects('e0', 'r0')
    degrees = reasoner(first)[0]
    reasoner(graph.objects(first, 'r1'))
    assert scorer.sources[:2] == [[0], [0]]
    assert_close(degrees[scorer.sources[2]], degrees.topk(3).values)


@pytest.mark.parametrize('predicts', [False, True])
def test_answers_and_their_explanations(graph, scorer, predicts):
    reasoner = ExactReasoner(graph)
    if predicts:
        reasoner = GraphReasoner(scorer, graph, beam=2)
    facts, statuses = fact_set(graph, 'train', 'val', 'test'), set()
    for tree in trees(graph, 60):
        answers = reasoner.query(to_query(tree), SIZE, explain=True)
        known = naive_answers(tree, facts, SIZE)
        ids = [graph.entity_id(name) for name in answers['entity']]
        assert set(ids[: len(known)]) == known
        assert list(answers['known']) == [i in known for i in ids]
        assert answers['score'].is_monotonic_decreasing
        assert predicts or len(ids) == len(known)

        for answer in answers.itertuples():
            steps = answer.explanation
            statuses |= {step['status'] for step in steps}
            if answer.known:
                assert all(step['status'] != 'predicted' for step in steps)
            else:
                product = math.prod(step['score'] for step in steps)
                assert answer.score == pytest.approx(product, rel=1e-4)
            for step in steps:
                if step['status'] != 'absent':
                    fact = (
                        graph.entity_id(step['head']),
                        graph.relation_id(step['relation']),
                        graph.entity_id(step['tail']),
                    )
                    assert (fact in facts) == (step['status'] == 'stated')
                elif answer.known:
                    found = reasoner.query(
                        f'SELECT ?x {{{step["pattern"]}}}', SIZE
                    )
                    assert step['entity'] not in set(found[found.known].entity)
    assert len(statuses) == 2 + predicts


def test_a_chain_runs_from_the_anchor_to_the_answer(graph, scorer):
    sparql = 'SELECT ?x { :e0 :r0/^:r1/:r2 ?x }'
    answers = GraphReasoner(scorer, graph).query(sparql, explain=True)
    assert len(answers) == 10
    for answer in answers.itertuples():
        a, b, c = answer.explanation
        assert [step['relation'] for step in (a, b, c)] == ['r0', 'r1', 'r2']
        starts = [a['head'], b['tail'], c['head'], answer.entity]
        assert starts == ['e0', a['tail'], b['head'], c['tail']]


def test_the_embedding_reasoner_follows_the_model(graph):
    model = SConE(SIZE, graph.num_relations, 8, num_bases=2, mlp_channels=8)
    reasoner, query = EmbeddingReasoner(model, graph), graph.subjects('r0')
    answers = reasoner.query(query, 5)
    best = model(query)[0].topk(5)
    assert list(answers['entity']) == [graph.entities[i] for i in best.indices]
    assert list(answers['score']) == pytest.approx(best.values.tolist())
    known = graph.answer(query).tolist()
    assert list(answers['known']) == [i in known for i in best.indices]
    with pytest.raises(ValueError, match='only they can explain'):
        reasoner.query(query, explain=True)


def test_bad_input(graph, scorer):
    query = graph.objects('e0', 'r0')
    with pytest.raises(ValueError, match='out of range'):
        GraphReasoner(scorer, graph).query(query.project(99))
    with pytest.raises(ValueError, match='not a batch'):
        ExactReasoner(graph).query(Batch.from_data_list([query, query]))
    with pytest.raises(ValueError, match='another graph'):
        GraphReasoner(lambda _: torch.zeros(1, 3), graph).query(query)
    with pytest.raises(FloatingPointError, match='NaN'):
        GraphReasoner(lambda _: torch.full((1, SIZE), math.nan), graph)(query)


@pytest.mark.parametrize(
    ('pattern', 'hints'),
    [
        ('?x :in :Italy', []),
        (
            ':Italy :in ?x',
            ['No fact matches { :Italy :in ?x }; { ?x :in :Italy } matches 2'],
        ),
        ('?x :in :Italy ; :on :Rome', ['No fact matches { ?x :on :Rome }']),
    ],
)
def test_hops_without_facts_get_hints(pattern, hints):
    graph = KnowledgeGraph.from_triples(
        [
            ('Rome', 'in', 'Italy'),
            ('Pisa', 'in', 'Italy'),
            ('Pisa', 'on', 'Arno'),
        ]
    )
    answers = ExactReasoner(graph).query(f'SELECT ?x {{ {pattern} }}')
    assert answers.attrs['hints'] == hints
