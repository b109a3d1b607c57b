"""Balanced queries, against a listing of every proof of every answer."""

import itertools
from collections import Counter, defaultdict

import pytest
from helpers import fact_set, naive_answers, random_graph, to_tree

from torch_geometric_scone.cli import main
from torch_geometric_scone.datasets import (
    QueryDataset,
    sample_queries,
    write_benchmark,
)
from torch_geometric_scone.evaluation import rank_answers
from torch_geometric_scone.reasoning import ExactReasoner

# What is left of a shape, by which of its hops are missing, in reading order.
LEFT = {
    'ip': {'110': '2i', '101': '2p', '011': '2p', '111': 'ip'},
    'pi': {'110': '2p', '101': '2i', '011': '2i', '111': 'pi'},
    '2u': {'11': '2u'},
    'up': {'101': '1p', '011': '1p', '110': '2u', '111': 'up'},
}
CLASSES = {
    '2p': '1p 2p',
    '3p': '1p 2p 3p',
    '4p': '1p 2p 3p 4p',
    '2i': '1p 2i',
    '3i': '1p 2i 3i',
    '4i': '1p 2i 3i 4i',
    'ip': '1p 2i 2p ip',
    'pi': '1p 2i 2p pi',
    '2u': '2u',
    'up': '1p 2u up',
    '3in': '1p 2i',
}


@pytest.fixture(scope='module')
def graph():
    graph = random_graph(num_nodes=150, num_relations=40, num_facts=4000)
    return graph.split(0.2)


def proofs(tree, entity, sources, known):
    """Yields a 0 or a 1 for each hop. Every branch of a union must hold."""
    kind, *rest = tree
    if kind == 'e':
        yield from [''] if entity == rest[0] else []
    elif kind == 'not':
        yield ''
    elif kind == 'p':
        for source in sources[rest[0], entity]:
            digit = '0' if (source, rest[0], entity) in known else '1'
            for proof in proofs(rest[1], source, sources, known):
                yield proof + digit
    else:
        parts = [set(proofs(part, entity, sources, known)) for part in rest]
        yield from map(''.join, itertools.product(*parts))


def naive_class(shape, found):
    def left(proof):
        return LEFT.get(shape, {}).get(proof) or (
            '1p' if proof.count('1') == 1 else f'{proof.count("1")}{shape[1]}'
        )

    return min(map(left, found), key=CLASSES[shape].split().index)


@pytest.mark.parametrize('shape', CLASSES)
@pytest.mark.parametrize('split', ['val', 'test'])
def test_every_class_has_as_many_pairs(graph, shape, split):
    earlier = ['train', 'val'] if split == 'test' else ['train']
    known, facts = fact_set(graph, *earlier), fact_set(graph, *earlier, split)
    sources = defaultdict(list)
    for h, r, t in facts:
        sources[r, t].append(h)

    queries = sample_queries(graph, shape, 20, split, balanced=True)
    classes, uses = [], Counter()
    for query in queries:
        tree, answers = to_tree(query), sorted(query.answer.tolist())
        true, easy = (naive_answers(tree, f, 150) for f in (facts, known))
        assert set(answers) <= true - easy
        assert sorted(query.easy_answer.tolist()) == sorted(
            (true | easy) - set(answers)
        )
        classes += [
            naive_class(shape, proofs(tree, answer, sources, known))
            for answer in answers
        ]
        ids = query.node_arg // (1 + query.node_type)  # Without direction.
        pairs = zip(query.node_type.tolist(), ids.tolist(), strict=True)
        uses.update({pair: len(answers) for pair in pairs if pair[0] < 2})
    # On this graph, a held-out fact seldom changes what a negation excludes.
    count = len(classes) // 2 if shape == '3in' else 20
    assert Counter(classes) == dict.fromkeys(CLASSES[shape].split(), count)
    assert max(uses.values()) <= len(classes) / 5
    assert len(set(map(repr, queries))) == len(queries)

    reasoner = ExactReasoner(graph, 'train')
    ranks = rank_answers(reasoner, queries, by_missing_facts=True)
    assert ranks['reduced_shape'].tolist() == classes


def test_a_rare_class_sets_the_size_of_all():
    graph = random_graph(num_nodes=60, num_facts=400)
    queries = sample_queries(graph, '2i', 1000, 'test', balanced=True)
    ranks = rank_answers(
        ExactReasoner(graph, 'val'), queries, by_missing_facts=True
    )
    first, second = ranks['reduced_shape'].value_counts()
    assert 0 < first == second < 1000


def test_the_folder_holds_what_was_sampled(graph, tmp_path, capsys):
    write_benchmark(graph, tmp_path / 'a', num_train=0, num_held_out=0)
    shapes = ['4p', '4i', 'p(or(p(e), p(p(e))))']
    command = ['sample', tmp_path / 'a', '--out', tmp_path / 'b', '--balanced']
    command += [
        '--train-queries=0',
        '--held-out-queries=9',
        '--shapes',
        *shapes,
    ]
    assert main(list(map(str, command))) == 0
    assert '4i' in capsys.readouterr().out

    def content(queries):
        return {
            (repr(q), frozenset(q.answer.tolist()), len(q.easy_answer))
            for q in queries
        }

    expected = sample_queries(graph, shapes, 9, 'test', balanced=True)
    assert content(QueryDataset(tmp_path / 'b', 'test')) == content(expected)
    assert {query.shape_name for query in expected} == set(shapes)


def test_bad_arguments(graph, tmp_path):
    with pytest.raises(ValueError, match='held-out'):
        sample_queries(graph, '2p', 5, balanced=True)
    for shape, message in (('2x', 'not a shape'), ('and(e, p(e))', 'a hop')):
        with pytest.raises(ValueError, match=message):
            write_benchmark(graph, tmp_path / 'out', shapes=[shape])
    assert not (tmp_path / 'out').exists()
