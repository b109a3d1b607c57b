"""Tables with keys, and the schemas that say how to read them."""

import sqlite3
import tomllib
from collections import Counter
from contextlib import closing
from string import Template

import pandas as pd
import pytest
from helpers import (
    AWKWARD_NAMES,
    SHARED,
    named_facts,
    needs_shared,
    rows_of,
    write_files,
)

from torch_geometric_scone.datasets import (
    NeedsSchema,
    load_graph,
    propose_schema,
    write_rdf,
)

FILES = {
    'firms.csv': 'firmID,name,town,photo\n1,Ash,York,a\n2,Bay,NULL,b\n',
    'staff.csv': 'no,name,firmID,tags\n1,Ann,2,a/b\n2,Bob,NULL,\n',
}
SCHEMA = """
[[nodes]]
table = "firms.csv"
space = "firm"
class = "Firm"
key = "firmID"
skip = "photo"
types = { firmID = "text" }
references.based_in = "town"

[[nodes]]
table = "staff"
key = "no"
label = ["name", "no"]
rename = { tags = "tag" }
lists = { tags = "/" }
references.works_at = { column = "firmID", to = "firm" }
"""


@pytest.mark.filterwarnings('error')
def test_every_setting(tmp_path):
    write_files(tmp_path, FILES | {'schema.toml': SCHEMA})
    for schema in (tmp_path / 'schema.toml', SCHEMA, tomllib.loads(SCHEMA)):
        graph = load_graph(tmp_path, schema=schema)
        assert {f for f in named_facts(graph) if ':/' not in f[1]} == {
            ('firm:1', 'based_in', 'York'),
            ('staff:1', 'works_at', 'firm:2'),
        }
        assert graph.labels['staff:1'] == 'Ann 1' and 'photo' not in {
            *graph.values['attribute']
        }
    sparql = (
        'SELECT ?t ?n { ?x a :staff ; :tag ?t ; :works_at [ a :Firm ; '
        ':firmID ?n ] }'
    )
    assert rows_of(graph, sparql) == [('a', '2'), ('b', '2')]


@pytest.mark.parametrize(
    ('old', 'new', 'message'),
    [
        ('key = "no"', 'key = "nr"', "staff.csv has no column 'nr'"),
        ('key = "no"', 'keys = "no"', 'nodes 2 keys: No such setting'),
        ('key = "no"', 'key = no', 'not valid TOML.*line 13'),
        ('key = "no"', 'key = "tags"', "line 3: its 'tags' is empty"),
        ('"text"', '"txt"', "types firmID: .*'text'"),
        ('to = "firm"', 'to = "firms"', "refers to 'firms'"),
        ('table = "staff"', 'table = "stuff"', "nothing of the table 'staff'"),
        (
            'table = "staff"',
            'table = "staff"\nspace = "firm"',
            "both have a node 'firm:1'",
        ),
    ],
)
def test_mistakes_in_a_schema(tmp_path, old, new, message):
    with pytest.raises(ValueError, match=message):
        load_graph(
            write_files(tmp_path, FILES), schema=SCHEMA.replace(old, new)
        )


def test_no_table_stays_unread_unless_it_is_skipped(tmp_path):
    write_files(tmp_path, FILES | {'broken.csv': 'a,"b'})
    with pytest.raises(ValueError, match="nothing of the table 'broken'"):
        load_graph(tmp_path, schema=SCHEMA)
    assert load_graph(tmp_path, schema=f'skip = ["broken"]\n{SCHEMA}').labels


def test_a_proposal_quotes_any_name():
    names = [name for name in AWKWARD_NAMES if name.strip()] + ['\x7f\x1b']
    frames = {name: pd.DataFrame({name: [name, 'x']}) for name in names}
    with pytest.raises(NeedsSchema):
        load_graph(frames)
    text = propose_schema(frames)
    assert text.replace('\n', '').isprintable()
    assert [entry['table'] for entry in tomllib.loads(text)['nodes']] == names
    assert len(load_graph(frames, schema=text).reading['headers']) == len(
        names
    )


# In the graph's layout, most of the relations have other names and directions.
NEO4J = {
    'line': ':ORDERS',
    'customer': '^:PURCHASED',
    'employee': '^:SOLD',
    'shipper': '^:SHIPS',
    'supplier': '^:SUPPLIES',
    'category': ':PART_OF',
    'boss': ':REPORTS_TO',
    'territory': ':IN_TERRITORY',
    'region': ':IN_REGION',
}
OF_TABLES = {name: f':{name}' for name in NEO4J} | {
    'line': ':order_details',
    'shipper': ':shipVia',
    'boss': ':reportsTo',
    'territory': ':employee_territories',
}
LINE = '?o $line ?p {| :unitPrice ?u ; :quantity ?q ; :discount ?d |} .'
LINES = (
    'FROM order_details l JOIN orders o USING (orderID) JOIN products p '
    'USING (productID)'
)
REVENUE, SQL_REVENUE = (
    '(SUM(?u * ?q * (1 - ?d)) AS ?s)',
    'SUM(l.unitPrice * quantity * (1 - discount))',
)
QUERIES = [
    (f'{REVENUE} {{ {LINE} ?o :orderID 10248 }}', '440'),
    (f'{REVENUE} {{ {LINE} }}', f'{SQL_REVENUE} {LINES}'),
    (
        f'(COUNT(*) AS ?n) (AVG(?q) AS ?a) (MAX(?u) AS ?m) {{ {LINE} }}',
        f'COUNT(*), AVG(quantity), MAX(l.unitPrice) {LINES}',
    ),
    ('(AVG(?u) AS ?a) { ?p :unitPrice ?u }', 'AVG(unitPrice) FROM products'),
    (
        f'(COUNT(*) AS ?n) {{ {LINE} ?p :unitPrice ?list FILTER(?u < ?list) '
        f'}}',
        f'COUNT(*) {LINES} WHERE l.unitPrice < p.unitPrice',
    ),
    (
        f'?n {REVENUE} {{ {LINE} ?p $category/:categoryName ?n }} GROUP BY ?n',
        f'categoryName, {SQL_REVENUE} {LINES} JOIN categories USING '
        f'(categoryID) GROUP BY 1',
    ),
    (
        f'?n {REVENUE} {{ {LINE} ?o $employee/:lastName ?n }} GROUP BY ?n',
        f'lastName, {SQL_REVENUE} {LINES} JOIN employees USING (employeeID) '
        f'GROUP BY 1',
    ),
    (
        f'?n {REVENUE} {{ {LINE} ?o $customer/:companyName ?n }} GROUP BY ?n '
        f'ORDER BY DESC(?s) LIMIT 5',
        f'companyName, {SQL_REVENUE} {LINES} JOIN customers USING '
        f'(customerID) GROUP BY 1 ORDER BY 2 DESC LIMIT 5',
    ),
    (
        f'?y {REVENUE} {{ {LINE} ?o :orderDate ?t }} GROUP BY (YEAR(?t) AS '
        f'?y)',
        f"0 + strftime('%Y', orderDate), {SQL_REVENUE} {LINES} GROUP BY 1",
    ),
    (
        f'?n (SUM(?q) AS ?s) {{ {LINE} ?p :productName ?n }} GROUP BY ?n '
        f'HAVING(SUM(?q) > 1000)',
        f'productName, SUM(quantity) {LINES} GROUP BY 1 HAVING SUM(quantity) '
        f'> 1000',
    ),
    (
        f'?i ?n ?q {{ {LINE} ?o :orderID ?i . ?p :productName ?n FILTER(?q '
        f'>= 120) }}',
        f'orderID, productName, quantity {LINES} WHERE quantity >= 120',
    ),
    (
        f'?d (COUNT(*) AS ?n) {{ {LINE} }} GROUP BY ?d',
        f'discount, COUNT(*) {LINES} GROUP BY 1',
    ),
    (
        f'(SUM(?d / ?u) AS ?s) {{ {LINE} }}',
        f'SUM(discount / l.unitPrice) {LINES}',
    ),
    (
        f'?c (COUNT(DISTINCT ?o) AS ?n) {{ {LINE} ?p $supplier/:country ?c '
        f'FILTER(?d > 0) }} GROUP BY ?c',
        f'country, COUNT(DISTINCT orderID) {LINES} JOIN suppliers USING '
        f'(supplierID) WHERE discount > 0 GROUP BY 1',
    ),
    (
        '?n (AVG(?f) AS ?a) { ?o $shipper/:companyName ?n ; :freight ?f } '
        'GROUP BY ?n',
        'companyName, AVG(freight) FROM orders JOIN shippers ON shipVia = '
        'shipperID GROUP BY 1',
    ),
    (
        '?a ?b { ?e :lastName ?a OPTIONAL { ?e $boss/:lastName ?b } }',
        'a.lastName, b.lastName FROM employees a LEFT JOIN employees b ON '
        'a.reportsTo = b.employeeID',
    ),
    (
        '?r (COUNT(DISTINCT ?e) AS ?n) { ?e '
        '$territory/$region/:regionDescription ?r } GROUP BY ?r',
        'regionDescription, COUNT(DISTINCT employeeID) FROM '
        'employee_territories JOIN territories USING (territoryID) JOIN '
        'regions USING (regionID) GROUP BY 1',
    ),
    (
        '?n { ?c :customerID [] ; :companyName ?n FILTER NOT EXISTS { ?o '
        '$customer ?c } }',
        'companyName FROM customers WHERE customerID NOT IN (SELECT '
        'customerID FROM orders)',
    ),
    (
        '(COUNT(?r) AS ?n) (COUNT(?s) AS ?m) { ?o :orderID [] OPTIONAL { ?o '
        ':shipRegion ?r } OPTIONAL { ?o :shippedDate ?s } }',
        'COUNT(shipRegion), COUNT(shippedDate) FROM orders',
    ),
    (
        '?i { ?o :orderID ?i ; :shippedDate ?s ; :requiredDate ?r FILTER(?s '
        '> ?r) }',
        'orderID FROM orders WHERE shippedDate > requiredDate',
    ),
    (
        '?z (COUNT(*) AS ?n) { ?c :postalCode ?z } GROUP BY ?z',
        'postalCode, COUNT(*) FROM (SELECT postalCode FROM customers UNION '
        'ALL SELECT postalCode FROM suppliers UNION ALL SELECT postalCode '
        'FROM employees) WHERE postalCode NOT NULL GROUP BY 1',
    ),
    (
        f'?n (COUNT(*) AS ?c) {{ ?o $line :Chai {{| :quantity ?a |}} . '
        f'{LINE} ?p :productName ?n FILTER(?q > ?a) }} GROUP BY ?n',
        f'productName, COUNT(*) {LINES} JOIN order_details c ON c.orderID = '
        f'l.orderID AND c.productID = 1 WHERE l.quantity > c.quantity GROUP '
        f'BY 1',
    ),
]


@needs_shared
@pytest.mark.filterwarnings('error')
@pytest.mark.parametrize('is_exported', [False, True])
@pytest.mark.parametrize('form', ['northwind.sqlite', 'tables', 'graph'])
def test_northwind_answers_as_sqlite_does(tmp_path, form, is_exported):
    def rounded(rows):
        cells = (
            [round(c, 5) if isinstance(c, float) else c for c in r]
            for r in rows
        )
        return Counter(map(tuple, cells))

    folder, schema = SHARED / 'data/Northwind', None
    if form == 'tables':  # One line is edited.
        schema = propose_schema(folder / form).replace(
            '# references.reportsTo', 'references.reportsTo'
        )
    graph = load_graph(folder / form, schema=schema)
    if is_exported:
        write_rdf(graph, tmp_path / 'a.ttl')
        graph = load_graph(tmp_path / 'a.ttl')
    names = NEO4J if form == 'graph' else OF_TABLES
    with closing(
        sqlite3.connect(f'file:{folder}/northwind.sqlite?mode=ro', uri=True)
    ) as base:
        for sparql, sql in QUERIES:
            found = rows_of(
                graph, 'SELECT ' + Template(sparql).substitute(names)
            )
            assert rounded(found) == rounded(base.execute(f'SELECT {sql}')), (
                sql
            )


def test_keys_that_pandas_wrote_as_floats(tmp_path):
    files = FILES | {'staff.csv': '```csv\nno,firmID\n1,2.0\n2,\n```\n'}
    schema = propose_schema(write_files(tmp_path, files))
    graph = load_graph(tmp_path, schema=schema)
    sparql = 'SELECT * { ?x a :staff OPTIONAL { ?x :firm ?y } }'
    assert rows_of(graph, sparql) == [
        ('staff:1', 'firms:2'),
        ('staff:2', None),
    ]


@pytest.mark.parametrize(
    ('files', 'facts'),
    [
        (
            {
                'links.csv': 'movieId,imdb\n1,77',
                'movies.csv': 'movieId,title\n1,Up',
            },
            {('links:1', 'movie', 'movies:1')},
        ),
        (
            {
                'person_0.csv': 'id|firstName\n1|A\n2|B',
                'person_knows_person.csv': 'Person.id|Person.id\n1|2',
            },
            {('person_0:1', 'knows', 'person_0:2')},
        ),
        (
            {
                'stops.txt': 'stop_id,x\nS,1',
                'times.txt': 'no,stop_id,y\n1,S,2',
            },
            {('times:1', 'stop', 'stops:S')},
        ),
        (
            {
                'table1.csv': 'key,title\n1,A\n2,B',
                'table2.csv': 'from,to\n1,2',
            },
            {('1', 'table2', '2')},
        ),
    ],
)
def test_proposals(tmp_path, files, facts):
    try:
        graph = load_graph(write_files(tmp_path, files))
    except NeedsSchema as refusal:
        graph = load_graph(tmp_path, schema=refusal.schema.toml())
    assert {f for f in named_facts(graph) if ':/' not in f[1]} == facts


def test_a_link_table_in_any_order_or_with_a_total():
    frames = {
        'orders': pd.DataFrame({'orderID': [1, 2], 'day': ['a', 'b']}),
        'goods': pd.DataFrame({'goodID': [7, 8], 'name': ['c', 'd']}),
        'order_lines': pd.DataFrame({'goodID': [7, 7], 'orderID': [1, 2]}),
    }
    (lines,) = tomllib.loads(propose_schema(frames))['edges']
    assert (lines['head']['to'], lines['tail']['to']) == ('orders', 'goods')
    frames['order_lines'].loc[2] = [8, None]
    assert 'order_lines, row 2 lacks an end' in propose_schema(frames)


def test_an_export_of_apoc_that_pandas_saved_again(tmp_path):
    text = '_id,_labels,_start,_end,_type\n0.0,:A,,,\n1.0,:A,,,\n,,0.0,1.0,R'
    graph = load_graph(write_files(tmp_path, {'all.csv': text}) / 'all.csv')
    assert ('0', 'R', '1') in named_facts(graph)
