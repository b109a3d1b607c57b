"""The properties of edges, against Oxigraph on the file and against pandas."""

import random

import pandas as pd
import pyoxigraph as ox
import pytest
from helpers import SHARED, needs_shared, rows_of, write_files

from torch_geometric_scone.datasets import load_graph, write_rdf
from torch_geometric_scone.engine import SparqlEngine
from torch_geometric_scone.training import train

TURTLE = """@prefix : <http://e/> .
:a :k :b {| :n 1 |} {| :n 2 ; :by :w |} ,
  :c ~ :first {| :n 3 |} ; :age 5 {| :by :c |} .
:b :k :c ~ ; :name "Bo" .
:w :name "Wu" ; :doubts << :c :k :a ~ :second >> .
:second :n 4 .
"""
PATTERNS = [
    '?x ?y ?n { ?x :k ?y {| :n ?n |} }',
    '?y ?n { :a :k ?y{|:n ?n|};:age 5 }',
    '?x ?y { ?x :k ?y ~ [] }',
    '?y ?n { ?x :k ?y ~ ?e . ?e :n ?n FILTER(?n > 1) }',
    '?x ?y ?n { <<?x :k ?y>> :n ?n }',
    '?x ?n { ?e rdf:reifies <<( ?x :k :a )>> ; :n ?n }',
    '?r ?w { :a ?r ?v {| :by ?w |} }',
    '?name { ?x :k ?y {| :by/:name ?name |} }',
    '?y ?n { :b :k ?y OPTIONAL { :b :k ?y {| :n ?n |} } }',
    '?y (SUM(?n) AS ?s) { ?x :k ?y {| :n ?n |} } GROUP BY ?y',
    '?n { :first :n ?n }',
    '?n { :w :doubts ?e . ?e :n ?n }',
    '?n { ?e :n ?n }',
    '?y { ?x :k ?y FILTER NOT EXISTS { ?x :k ?y {| :n 1 |} } }',
    '(COUNT(*) AS ?c) { ?s ?p ?o FILTER(?p != rdfs:label) }',
    '(COUNT(*) AS ?c) { ?x :k ?y ~ ?e FILTER(isBlank(?e)) }',
]


@pytest.mark.filterwarnings('error')
@pytest.mark.parametrize('suffix', [None, '.nt', '.rdf'])
def test_edges_answer_as_in_a_triple_store(tmp_path, suffix):
    graph = load_graph(write_files(tmp_path, {'a.ttl': TURTLE}) / 'a.ttl')
    assert graph.entities == ['a', 'b', 'c', 'second', 'w']
    if suffix:
        write_rdf(graph, tmp_path / f'b{suffix}')
        graph = load_graph(tmp_path / f'b{suffix}')
    store = ox.Store()
    store.load(TURTLE, ox.RdfFormat.TURTLE)
    prefixes = {
        '': 'http://e/',
        'rdf': 'http://www.w3.org/1999/02/22-rdf-syntax-ns#',
        'rdfs': 'urn:r:',
    }
    for pattern in PATTERNS:
        expected = [
            [
                str(term and term.value.removeprefix('http://e/'))
                for term in row
            ]
            for row in store.query(f'SELECT {pattern}', prefixes=prefixes)
        ]
        found = [
            [*map(str, row)] for row in rows_of(graph, f'SELECT {pattern}')
        ]
        assert sorted(found) == sorted(expected) != [], pattern

    result = SparqlEngine(graph).query(
        'SELECT ?t { :first rdf:reifies ?t }', explain=True
    )
    assert result.to_frame()['t'].tolist() == ['<<( a k c )>>']
    assert b'"type":"triple"' in result.serialize('sparql-json')
    with pytest.raises(ValueError, match='JSON-LD cannot hold'):
        write_rdf(graph, tmp_path / 'a.jsonld')


@pytest.mark.parametrize(
    ('pattern', 'values'),
    [
        ('?x :price ?v', [1]),
        (
            '{ ?a :P ?b ~ ?x . ?x :price ?v } UNION { ?x a [] ; :price ?v }',
            [1, 2],
        ),
        ('?a :P ?b ~ ?e . ?v ^:price ?e', [2]),
        ('?a :P ?b ~ ?e BIND(?e AS ?f) ?f :price ?v', [2]),
        ('{ SELECT (?e AS ?f) { ?a :P ?b ~ ?e } } ?f :price ?v', [2]),
        ('?a :P ?b {| ?p ?v |} FILTER(?p = :price)', [2]),
    ],
)
def test_a_name_that_nodes_and_edges_share(pattern, values):
    nodes = pd.DataFrame({'id': ['a'], 'type': 'T', 'price': 1})
    edges = pd.DataFrame(
        {'from': 'a', 'type': ['P', 'Q'], 'to': 'a', 'price': [2, None]}
    )
    graph = load_graph({'nodes': nodes, 'edges': edges})
    assert rows_of(graph, f'SELECT ?v {{ {pattern} }}') == [
        (v,) for v in values
    ]
    with pytest.raises(ValueError, match='ask for the plain triple'):
        rows_of(graph, 'SELECT (COUNT(?e) AS ?n) { ?a :Q ?b ~ ?e }')


def test_a_property_that_no_edge_has_gets_a_hint(tmp_path):
    engine = SparqlEngine(
        load_graph(write_files(tmp_path, {'a.ttl': TURTLE}) / 'a.ttl')
    )
    hints = engine.query('SELECT * { ?x :k ?y {| :name ?n |} }').hints
    assert hints == ["No edge has the property 'name'"]


@pytest.mark.parametrize(
    ('expression', 'value'),
    [
        ('0 / 1.5', 0),
        ('1 / 3 * 1.5', 0.5),
        ('1.5 / 0', None),
        ('(1 + ' * 20 + '0' + ' / 2.0) * 1.0' * 20, 2),
        ('"2" * 1.5', None),
    ],
)
def test_products_have_a_value(graph, expression, value):
    ((found,),) = rows_of(graph, f'SELECT ({expression} AS ?x) {{}}')
    assert found == pytest.approx(value)


def test_edges_stand_beside_predicted_rows(tmp_path):
    draw, rows = random.Random(0), []
    for i in range(150):
        rows += [
            (f'p{i}', 'bought', f't{i % 5}', draw.randrange(99))
            for _ in range(2)
        ]
        rows += [(f'p{i}', 'lives_in', f'c{i % 5}', None)] * (i >= 5)
    frame = pd.DataFrame(rows, columns=['head', 'relation', 'tail', 'price'])
    run = train(frame, tmp_path, model='complex', steps=60, hidden_channels=16)
    sparql = (
        'SELECT ?p ?t ?v { ?p :lives_in :c0 ; :bought ?t {| :price ?v |} '
        'FILTER(?v > 9) }'
    )
    table = run.query(sparql, predicted=4)
    predicted = table[~table['known']]
    assert predicted['p'].iloc[0] == 'p0'
    assert all(
        (p, 'bought', t, v) in rows and v > 9
        for p, t, v in table[['p', 't', 'v']].to_numpy()
    )
    assert {
        f['relation'] for facts in predicted['predicted_facts'] for f in facts
    } == {'lives_in'}

    table = run.query(
        'SELECT ?p ?v { ?p :bought :t0 {| :price ?v |} }', predicted=3
    )
    assert (
        table['known'].tolist() == [True] * 60
        and 'OPTIONAL' in table.attrs['note']
    )
    sparql = (
        'SELECT ?p ?v { ?p :bought :t0 OPTIONAL { ?p :bought :t0 {| :price '
        '?v |} } }'
    )
    assert (
        run.query(sparql, predicted=3, missing=0.1)['v'].isna().tolist()
        == [False] * 60 + [True] * 3
    )

    held_out = {
        run.graph.entities[h] for h, r, _ in run.graph.facts['test'] if r == 0
    }
    known = SparqlEngine(run.graph, 'train').query(
        'SELECT ?p { << ?p :bought ?t >> }'
    )
    assert held_out and held_out.isdisjoint(known.to_frame()['p'])


@needs_shared
@pytest.mark.filterwarnings('ignore:.*held-out facts')
def test_icews_keeps_its_events():
    events = pd.concat(
        map(pd.read_csv, (SHARED / 'data/ICEWS14').glob('*.csv'))
    )
    counts = pd.to_datetime(events['date']).dt.month.value_counts()
    sparql = (
        'SELECT ?m (COUNT(*) AS ?n) { ?a ?r ?b {| :date ?d |} } GROUP BY '
        '(MONTH(?d) AS ?m)'
    )
    found = dict(rows_of(load_graph(SHARED / 'data/ICEWS14'), sparql))
    assert found == counts.to_dict() and sum(found.values()) == 90_730
