"""What is read about numbers without an encoder."""

import json

import films
import pytest
import towns
from towns import FOUNDED, LANDS, POPULATION, towns_in

from torch_geometric_scone import qa
from torch_geometric_scone.cli import main
from torch_geometric_scone.datasets import load_graph
from torch_geometric_scone.qa.retrieval import MentionFinder
from torch_geometric_scone.qa.retrieval._linked import resolve
from torch_geometric_scone.qa.supervision._generate import ordinal_questions
from torch_geometric_scone.qa.supervision._labels import weak_labels
from torch_geometric_scone.qa.text import lexicon

GRAPH = towns.graph()
FINDER = MentionFinder(GRAPH, ['town', 'towns'])


def amount_of(words):
    return resolve(FINDER, qa.Question(f'towns in Dravia {words}')).amount


@pytest.mark.parametrize(
    ('words', 'bounds'),
    [
        ('with over 2 million people', [('>', 2e6)]),
        ('with more people than 1,234.5', [('>', 1234.5)]),
        ('with at least half a million', [('>=', 5e5)]),
        ('with no more than 10k', [('<=', 1e4)]),
        ('below -5', [('<', -5)]),
        ('higher than 500 m', [('>', 500)]),
        ('with between 1 and 2.5 million', [('>=', 1e6), ('<=', 2.5e6)]),
        ('with between 500 and 2 thousand', [('>=', 500), ('<=', 2000)]),
        ('founded before 1912-06-23', [('<', '1912-06-23')]),
        ('larger than Ashwick', [('>', None)]),
        ('richer than Ashwick', [('>', None)]),
        ('after 3rd of June 1912', [('>', '1912-06-03')]),
        ('no larger than Ashwick', [('<=', None)]),
        ('not over 2 M', [('<=', 2e6)]),
        ('greater than or equal to 2e6', [('>=', 2e6)]),
        ('over five hundred thousand', [('>', 5e5)]),
        ('over two million three hundred thousand', [('>', 2.3e6)]),
        ('over one and a half million', [('>', 1.5e6)]),
        ('over twenty-five millions', [('>', 2.5e7)]),
        ('under 1.5million', [('<', 1.5e6)]),
        ('under $1B', [('<', 1e9)]),
        ('before 23 June 1912', [('<', '1912-06-23')]),
        ('after June 3, 1912', [('>', '1912-06-03')]),
        ('after 1912/6/23', [('>', '1912-06-23')]),
        ('with 2 million people or more', [('>=', 2e6)]),
        ('from 1 million to 2 million', [('>=', 1e6), ('<=', 2e6)]),
        ('with population > 200', [('>', 200)]),
        ('with over 5m people', [('>', 5e6)]),
        ('less populous than Ashwick', [('<', None)]),
    ],
)
def test_bounds(words, bounds):
    assert list(amount_of(words).bounds) == bounds


@pytest.mark.parametrize(
    'wordings',
    [lexicon.BOUNDED_COUNTS, lexicon.BOUNDED_AMOUNTS, lexicon.BOUNDED_DATES],
)
def test_generated_bounds_are_read_as_they_were_meant(wordings):
    for sign, own in zip('<>', wordings, strict=True):
        for words in own:
            words = words.replace('between N', 'between N and 1950')
            symbol, value = amount_of(words.replace('N', '1900')).bounds[0]
            assert symbol[0] == sign or 'between' in words
            assert value == 1900


@pytest.mark.parametrize(
    ('words', 'places', 'is_rank'),
    [
        ('top 5 by size', 5, False),
        ('three largest', 3, False),
        ('largest three', 3, False),
        ('2nd oldest', 2, True),
    ],
)
def test_places(words, places, is_rank):
    amount = amount_of(words)
    assert (amount.places, amount.is_rank) == (places, is_rank)


@pytest.mark.parametrize(
    ('words', 'message'),
    [
        ('over 5 and founded before 1500', 'more than one condition'),
        ('largest under 5000', 'more than one condition'),
        ('larger than Ashwick with over 5', 'more than one condition'),
        ('over 1.000.000', 'could not be read'),
        ('with population != 200', 'could not be read'),
        ('near two rivers with the largest area', 'could not be read'),
        ('thinner than 5', 'could not be read'),
        ('twenty-first largest', 'more than one condition'),
        ('after 1/2/1940', 'could not be read'),
        ('after 1940-13-01', 'could not be read'),
        ('after 1940-02-30', 'could not be read'),
        ('before 500 BC', 'could not be read'),
        ('larger than Xyzzy', 'could not be read'),
        ('older than 30', 'Give a year'),
        ('that do not trade with Ashwick', 'negation or a union'),
        ('that don’t trade with Ashwick', 'negation or a union'),
        ('without over 2 million people', 'negation or a union'),
        ('except Ashwick', 'negation or a union'),
        ('or Ashwick', 'negation or a union'),
    ],
)
def test_what_would_be_misread_is_refused(words, message):
    with pytest.raises(ValueError, match=message):
        amount_of(words)


def test_a_name_or_a_relation_may_hold_a_negation_or_a_union(tmp_path):
    (facts := tmp_path / 'facts.tsv').write_text(
        'Dr. No\twritten_or_directed_by\tYoung\n'
    )
    finder = MentionFinder(load_graph(facts))
    asked = resolve(finder, qa.Question('Who wrote or directed Dr. No?'))
    assert asked.entities == [finder.graph.entity_id('Dr. No')]
    with pytest.raises(ValueError, match='negation or a union'):
        resolve(finder, qa.Question('Who wrote Dr. No or Young?'))


@pytest.mark.parametrize(
    ('text', 'wording'),
    [
        ('towns in Dravia with over $2 million', 'towns in X with over $N'),
        ('In Dravia, which lie below -5 m?', 'In X, which lie below N m?'),
        ('towns in Dravia between 1 and 2k', 'towns in X between N'),
        ('towns in Dravia older than Ashwick', 'towns in X older than N'),
        ('the top 3 largest towns in Dravia', 'the largest towns in X'),
    ],
)
def test_the_retriever_does_not_see_the_number(text, wording):
    assert resolve(FINDER, qa.Question(text)).wording == wording


def test_other_numbers_pass():
    assert amount_of('highest above sea level') is None
    assert amount_of('in 1999') is amount_of('other than this one') is None


def test_weak_labels_find_attribute_and_direction():
    retrieval = films.retrieval(GRAPH)
    asked = [resolve(FINDER, q) for q in towns.questions(LANDS) if q.marks]
    names = retrieval.retriever.names
    assert {
        (label.wording.split()[3], *(names[step] for step in path))
        for label in weak_labels(retrieval.index, asked, retrieval.settings)
        for path in label.paths
    } == {
        ('largest', 'inverse of located in', 'highest population'),
        ('smallest', 'inverse of located in', 'lowest population'),
        ('oldest', 'inverse of located in', 'earliest founded'),
    }


def test_generated_questions_are_answered_exactly():
    retrieval, checked = films.retrieval(GRAPH), set()
    expected = {
        'highest population': lambda land: towns_in(land, POPULATION)[-1],
        'earliest founded': lambda land: towns_in(land, FOUNDED)[0],
    }
    for question, (label,) in ordinal_questions(retrieval, FINDER):
        (path,) = label.paths
        hop, *rest = (retrieval.retriever.names[step] for step in path)
        if hop == 'inverse of located in' and question.entities:
            for name in {*expected} & {' '.join(rest)}:
                land = GRAPH.entities[label.topic[0]]
                answers = [GRAPH.entities[e] for e in question.answers]
                assert answers == [expected[name](land)]
                checked.add(name)
    assert checked == {*expected}


@pytest.fixture
def sidecar(tmp_path):
    names = ['m.a', 'm.b', '-12.5', '"1969-07:00"^^xsd:gYear', 'tall']
    (tmp_path / 'entities_expanded.txt').write_text('\n'.join(names))
    (tmp_path / 'relations_expanded.txt').write_text('height\nbuilt\n')

    def write(*tuples):
        records = [
            {
                'id': id_,
                'question_type': kind,
                'num_subgraphs': {'tuples': tuples},
            }
            for id_, kind in (('q1', 'superlative'), ('q2', 'conjunction'))
        ]
        path = tmp_path / 'dev.num_new'
        path.write_text('\n'.join(map(json.dumps, records)))
        return path

    return write


def test_a_sidecar_gives_attributes_and_marks(sidecar, tmp_path):
    path, table = sidecar([0, 0, 2], [1, 1, 3]), tmp_path / 'numbers.tsv'
    rows = [('m.a', 'height', -12.5), ('m.b', 'built', 1969)]
    assert qa.read_numbers(path) == rows
    assert main(['qa', 'numbers', str(path), '--out', str(table)]) == 0
    (facts := tmp_path / 'facts.tsv').write_text('m.a\tnear\tm.b\n')
    assert load_graph(facts, attributes=table).attributes == tuple(rows)

    questions = tmp_path / 'dev_simple.json'
    records = [{'id': i, 'question': '?', 'answers': []} for i in ('q1', 'q2')]
    questions.write_text('\n'.join(map(json.dumps, records)))
    marks = [question.marks for question in qa.read_questions(questions)]
    assert marks == [('ordinal',), ()]


@pytest.mark.parametrize(
    ('row', 'message'),
    [([0, 0, 4], 'neither a number'), ([0, 2, 2], 'no line'), ([0], 'triple')],
)
def test_a_bad_sidecar_line_is_named(sidecar, row, message):
    with pytest.raises(ValueError, match=f'line 1: .*{message}'):
        qa.read_numbers(sidecar(row))
