"""Tables of values, as people and spreadsheets write them."""

from contextlib import nullcontext
from datetime import date

import pandas as pd
import pytest
from helpers import named_values, write_files

from torch_geometric_scone.datasets import (
    load_graph,
    write_benchmark,
)
from torch_geometric_scone.query import unit_of
from torch_geometric_scone.reasoning import ExactReasoner

FACTS = 'k2\tfires\tvase\nk1\tfires\tjug\n'


def with_attributes(folder, text, **options):
    write_files(folder, {'facts.tsv': FACTS, 'attributes.csv': text})
    return load_graph(folder, **options)


WIDE = (
    'Kiln,zip,heat,built,wood,note\n'
    'k1,02134,1200,6/23/1912 3:00 PM,TRUE,NA\nk2,10115,NA,,false,=old\n'
)
WIDE_VALUES = {
    ('k1', 'zip', '02134', 'string'),
    ('k2', 'zip', '10115', 'string'),
    ('k1', 'heat', '1200', 'integer'),
    ('k1', 'built', '1912-06-23T15:00:00', 'dateTime'),
    ('k1', 'wood', 'true', 'boolean'),
    ('k2', 'wood', 'false', 'boolean'),
    ('k1', 'note', 'NA', 'string'),
    ('k2', 'note', '=old', 'string'),
}


def test_attributes_of_every_kind_survive_sampling(tmp_path):
    graph = with_attributes(tmp_path / 'wide', WIDE)
    assert named_values(graph) == WIDE_VALUES
    write_benchmark(graph, tmp_path / 'out')
    assert named_values(load_graph(tmp_path / 'out')) == WIDE_VALUES
    assert graph.answer(graph.having('wood', equal=True)).tolist() == [1]


def test_typed_columns_keep_their_types(tmp_path):
    columns = {'id': ['k1', 'k2'], 'code': ['7', '8'], 'heat': [6.371, None]}
    columns |= {'built': [date(1912, 6, 23), None], 'tags': [['a', 'b'], []]}
    pd.DataFrame(columns).to_parquet(tmp_path / 'attributes.parquet')
    graph = load_graph(write_files(tmp_path, {'facts.tsv': FACTS}))
    assert named_values(graph) == {
        ('k1', 'code', '7', 'string'),
        ('k2', 'code', '8', 'string'),
        ('k1', 'heat', '6.371', 'decimal'),
        ('k1', 'built', '1912-06-23', 'date'),
        ('k1', 'tags', 'a', 'string'),
        ('k1', 'tags', 'b', 'string'),
    }


def test_options_settle_values(tmp_path):
    text = 'k1\tv\t6.371\nk2\tv\t696.340\n'
    with pytest.warns(UserWarning, match='pass --decimal ,'):
        assert with_attributes(tmp_path, text).attributes[0][2] == 6.371
    assert (
        with_attributes(tmp_path, text, decimal=',').attributes[0][2] == 6371
    )
    graph = with_attributes(tmp_path, 'k1,v,01/02/2024', dates='month-first')
    assert graph.attributes == (('k1', 'v', '2024-01-02'),)
    with pytest.warns(UserWarning, match='36925 stands among the dates'):
        with_attributes(tmp_path, 'k1,v,2001-02-03\nk2,v,36925')
    with pytest.raises(ValueError, match='a column for each attribute'):
        with_attributes(tmp_path, 'kiln,what,much\nk1,heat,5\nk2,heat,6')


@pytest.mark.parametrize(
    ('column', 'warning'),
    [
        ('firingDate 36925 36926.5', 'a spreadsheet made them from dates'),
        ('opened_on 36925 40000', 'a spreadsheet made them from dates'),
        ('founded 1850 1912', None),
        ('created 1700000000 1700000060', None),
        ('candidates 36925 40000', None),
        ('seat 12A 14C', None),
    ],
)
@pytest.mark.filterwarnings('error')
def test_values_that_lost_their_kind_are_named(tmp_path, column, warning):
    text = 'entity,{}\nk1,{}\nk2,{}\n'.format(*column.split())
    with pytest.warns(match=warning) if warning else nullcontext():
        assert len(with_attributes(tmp_path, text).values) == 2


def test_numbers_stay_exact_and_keep_their_kind(tmp_path):
    text = f'k1,v,3.5\nk2,v,1912-06-23\nk1,n,{2**60 + 1}\nk2,n,{2**60}\n'
    reasoner = ExactReasoner(with_attributes(tmp_path, text))
    answers = reasoner.query('SELECT ?n { ?x :n ?n } ORDER BY DESC(?n)')
    assert list(answers['n']) == [2**60 + 1, 2**60]
    with pytest.warns(UserWarning, match='no common order'):
        answers = reasoner.query('SELECT ?v { ?x :v ?v } ORDER BY ?v')
    assert set(answers['v']) == {3.5, pd.Timestamp('1912-06-23')}


def test_padded_years_are_numbers_and_years_can_be_columns(tmp_path):
    graph = with_attributes(
        tmp_path, 'kiln,born,2020,2021\nk1,0800,1,2\nk2,1912,3,4'
    )
    assert {('k1', 'born', 800), ('k2', '2021', 4)} <= set(graph.attributes)


def test_attributes_that_look_alike_get_a_warning(tmp_path):
    with pytest.warns(UserWarning, match="'heat' and 'Heat' look alike"):
        with_attributes(tmp_path, 'k1,heat,5\nk2,Heat,6\n')


@pytest.mark.parametrize(
    ('cells', 'numbers', 'unit'),
    [
        ('900°C|1200 °C', [900, 1200], '°C'),
        ('$12.50|$8', [12.5, 8], '$'),
        ('-$1,200|$900', [-1200, 900], '$'),
        ('1.200,50 €|7 €', [1200.5, 7], '€'),
        ('USD 5|USD 40', [5, 40], 'USD'),
        ('100%|−9.5 %', [100, -9.5], '%'),
        ('1 day|10 days', [1, 10], 'day'),
        ('80 km/h|NULL', [80], 'km/h'),
        ('5 m²|1 000 m²', [5, 1000], 'm²'),
        ('$4|($3.00)', [4, -3], '$'),
        ('5kg|70kg', [5, 70], 'kg'),
        ('2XL|3XL', [], ''),
        ('1980s|1990s', [], ''),
        ('4th|5th', [], ''),
        ('7 Samurai|7 Samurai', [], ''),
    ],
)
@pytest.mark.filterwarnings('error')
def test_a_column_with_one_unit_is_numbers(tmp_path, cells, numbers, unit):
    text = 'entity\tv\nk1\t{}\nk2\t{}\n'.format(*cells.split('|'))
    graph = with_attributes(tmp_path / 'read', text)
    assert [value for *_, value in graph.attributes] == numbers
    assert set(map(unit_of, graph.values['datatype'])) == {unit}
    write_benchmark(graph, tmp_path / 'out')
    assert named_values(load_graph(tmp_path / 'out')) == named_values(graph)


@pytest.mark.parametrize('null', ['NULL', r'\N'])
def test_the_null_of_an_export_is_no_text(tmp_path, null):
    for text in ('entity,v\nk1,{}\nk2,old', 'k1,v,{}\nk2,v,old'):
        graph = with_attributes(tmp_path, text.format(null))
        assert set(graph.values['entity']) == {'k2'}


def test_several_units_stay_text_with_a_warning(tmp_path):
    with pytest.warns(UserWarning, match="'postage' has several units"):
        graph = with_attributes(tmp_path, 'entity,postage\nk1,2 kg\nk2,500 g')
    assert graph.values['value'].tolist() == ['2 kg', '500 g']
