"""Kinds of misreading, on a small property graph whose relations are verbs."""

import warnings

import pandas as pd
import pytest

from torch_geometric_scone import qa
from torch_geometric_scone.datasets import load_graph
from torch_geometric_scone.qa.linking import with_numeric_texts
from torch_geometric_scone.qa.parser._sparql import sparql_of
from torch_geometric_scone.qa.parser._tables import Column, Table, Variable
from torch_geometric_scone.query import Operator, Tree, local_name

NODES = {
    'Drug': ['Alvex', 'Borinol', 'Cardex', 'Dormil'],
    'Disease': ['Red Fever', 'Grey Cough', 'Marsh Rash'],
    'Enzyme': ['KL1', 'KL2', 'Drug'],
}
EDGES = [
    ('Alvex', 'treats', 'Red Fever', None),
    ('Alvex', 'treats', 'Grey Cough', None),
    ('Borinol', 'treats', 'Grey Cough', None),
    ('Cardex', 'prevents', 'Red Fever', None),
    ('Dormil', 'prevents', 'Marsh Rash', None),
    ('Alvex', 'resembles', 'Borinol', None),
    ('Cardex', 'resembles', 'Dormil', None),
    ('Marsh Rash', 'resembles', 'Red Fever', None),
    ('Alvex', 'inhibits', 'KL1', 5),
    ('Alvex', 'inhibits', 'KL2', 40),
    ('Borinol', 'inhibits', 'KL1', 70),
    ('Cardex', 'inhibits', 'KL2', 2),
    ('Dormil', 'inhibits', 'Drug', 9),
]


@pytest.fixture(scope='module')
def answerer(parsing):
    nodes = [(name, kind) for kind, names in NODES.items() for name in names]
    columns = ['source', 'type', 'target', 'potency_nM']
    tables = {
        'nodes': pd.DataFrame(nodes, columns=['id', 'type']),
        'edges': pd.DataFrame(EDGES, columns=columns),
    }
    tables['nodes']['name'] = tables['nodes']['id']
    ids = {name: f'n{at}' for at, (name, _) in enumerate(nodes)}
    tables['nodes']['id'] = tables['nodes']['id'].map(ids)
    for end in ('source', 'target'):
        tables['edges'][end] = tables['edges'][end].map(ids)
    return parsing(load_graph(tables))


@pytest.mark.parametrize(
    ('question', 'rows'),
    [
        ('List the drugs that treat Grey Cough', [['Alvex'], ['Borinol']]),
        ('Drugs that treat or prevent Red Fever', [['Alvex'], ['Cardex']]),
        (
            "Which diseases does Alvex treat that Borinol doesn't?",
            [['Red Fever']],
        ),
        (
            'List the enzymes that Alvex inhibits, with the potency.',
            [['KL1', 5], ['KL2', 40]],
        ),
        ('Which drugs inhibit KL1 with a potency under 10 nM?', [['Alvex']]),
        ('Which drugs inhibit 2 or more enzymes?', [['Alvex']]),
        (
            'Of the drugs that treat Grey Cough, which inhibits the most '
            'enzymes?',
            [['Alvex']],
        ),
        (
            'How many diseases does each of Alvex and Borinol treat?',
            [['Alvex', 2], ['Borinol', 1]],
        ),
    ],
)
def test_the_best_reading_has_the_rows(answerer, question, rows):
    metrics = qa.evaluate(answerer, [qa.Question(question, rows=rows)])
    reading = answerer.ask(question, reading=1).attrs['reading']
    assert metrics['exact'] + metrics['doubted'] == 1, reading


def test_an_empty_answer_is_the_answer(answerer):
    table = answerer.ask('Which drugs treat Marsh Rash?', reasoner='exact')
    assert table.empty and not table.attrs['declined']
    assert table.attrs['reading'] == 'every drug that treats Marsh Rash'


def test_a_relation_keeps_to_the_kinds_that_it_joins(answerer):
    schema = answerer._parser.schema
    kinds = {schema.class_label(at): 1 << at for at in range(3)}
    step = 2 * schema.names.index('resembles')
    assert schema.reached(kinds['drug'], (step,)) == kinds['drug']
    assert schema.reached(kinds['disease'], (step,)) == kinds['disease']


@pytest.mark.parametrize(
    'question',
    [
        'Which drugs were returned?',
        'Which drugs with a pleasant taste treat Red Fever?',
        'How many drugs with a pleasant taste treat Red Fever?',
        'Total potency by drug with a pleasant taste',
    ],
)
def test_a_declined_table_has_the_columns_of_its_reading(answerer, question):
    with warnings.catch_warnings():
        warnings.simplefilter('ignore')
        declined = answerer.ask(question, explain=True)
    assert declined.attrs['declined'] and declined.empty
    chosen = answerer.ask(question, reading=1, explain=True)
    assert list(declined.columns) == list(chosen.columns)


def test_a_group_is_joined_with_its_rows_only_once(answerer):
    schema = answerer._parser.schema
    treats, anything = (
        2 * schema.names.index('treats'),
        Tree(Operator.EVERYTHING, 0, (), 1, 0),
    )
    treated = Tree(Operator.PROJECTION, treats, (anything,), 2, 1)
    drugs = Variable(anything, 0, treats + 1, is_optional=True)
    table = Table((Variable(treated), drugs), (Column(0), Column(1, 'count')))
    query = sparql_of(table, schema).replace('COUNT(DISTINCT ', 'COUNT(')
    assert sorted(answerer.run.query(query)['count']) == [1, 2]


def test_only_texts_that_are_amounts_become_numbers(tmp_path):
    path = tmp_path / 'rooms.ttl'
    path.write_text("""
        @prefix : <urn:graph:> .
        :a :seats "9" ; :version "1.1" ; :phoneNumber "5550" ; :room "12" .
        :b :seats "10" ; :version "1.10" ; :phoneNumber "5551" ; :pin "007" .
        :c :room :a ; :fee "0.5" .
    """)
    _, casts = with_numeric_texts(load_graph(path))
    assert {local_name(name): cast for name, cast in casts.items()} == {
        'seats': 'integer',
        'fee': 'decimal',
    }
