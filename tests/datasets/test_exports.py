"""Small graphs as other programs export them."""

import json
import shutil

import networkx
import pandas as pd
import pytest
import torch
from helpers import GRAPHS, named_facts, rows_of, write_files
from torch_geometric.data import HeteroData

from torch_geometric_scone.cli import main
from torch_geometric_scone.datasets import NeedsSchema, load_graph
from torch_geometric_scone.query import RDF

pytestmark = pytest.mark.filterwarnings('ignore:(Did not read|Left out)')

POND = (
    'heron eats perch, otter eats perch, otter eats crayfish, perch eats '
    'mayfly, heron lives_in reeds, otter lives_in bank'
)
FIRMS = 'Ash Mill {0} Bay Bakery, Ash Mill {0} Cove Cafe'


def told(graph):
    """The edges by their labels, and each class's number of nodes."""
    facts = [[graph.labels.get(n, n) for n in f] for f in named_facts(graph)]
    classes = [tail for _, kind, tail in facts if kind == RDF + 'type']
    edges = sorted(' '.join(f) for f in facts if f[1] != RDF + 'type')
    return edges, {name: classes.count(name) for name in classes}


@pytest.mark.parametrize(
    ('name', 'edges', 'classes'),
    [
        (
            'composite_ids',
            'Ann Lee KNOWS Cy Fox, Cy Fox OWES Bob Lee',
            {'Person': 3},
        ),
        ('two_id_spaces', 'A LIKES X, B LIKES X', {'Person': 2, 'Film': 1}),
        ('label_in_header', 'Ann KNOWS Bob, Bob KNOWS Cy', {'Person': 3}),
        (
            'header_once',
            FIRMS.format('SUPPLIES')
            + ', Dale Farm SUPPLIES Ash Mill, Dale Farm SUPPLIES Cove Cafe',
            {'Firm': 4},
        ),
        ('apoc_typed.csv', 'Adam KNOWS Jim, Jim KNOWS Al', {'User': 3}),
        (
            'apoc_no_label.json',
            'Adam KNOWS Jim, Jim KNOWS Al, Al KNOWS Zed',
            {'User': 3},
        ),
        ('list_values.csv', FIRMS.format('SUPPLIES'), {'Firm': 3, 'Mill': 1}),
        (
            'bar_classes',
            'heron x:eats perch, otter x:eats perch, heron x:lives_in reeds',
            {'x:Thing': 3, 'x:Animal': 3, 'x:Bird': 1, 'x:Place': 1},
        ),
        (
            'negated_edges',
            'heron x:eats perch, otter x:eats perch, perch x:eats mayfly',
            {'x:Animal': 4},
        ),
        ('kept_quotes', 'heron Eats perch, otter Eats perch', {'Animal': 3}),
        ('gephi_kind.csv', POND, {}),
        ('graphml.graphml', POND, {}),
        ('sheet.xlsx', POND, {}),
        ('pykeen', POND, {}),
        ('sparql_rows.tsv', POND.replace('heron', 'grey heron'), {}),
        ('subfolders', FIRMS.format('supplies'), {'firms': 3}),
    ],
)
def test_standard_layouts(name, edges, classes):
    assert told(load_graph(GRAPHS / name)) == (
        sorted(edges.split(', ')),
        classes,
    )


@pytest.mark.parametrize(
    ('name', 'edges', 'classes'),
    [
        (
            'reused_ids.csv',
            'heron eats perch, perch eats mayfly, grebe eats roach',
            {},
        ),
        (
            'edges_by_name',
            POND.upper().replace('EATS', 'edge').replace('LIVES_IN', 'edge'),
            {'ANIMAL': 5, 'PLACE': 2},
        ),
        (
            'kuzu',
            'otter Eats perch, heron Eats perch, otter LivesIn bank, heron '
            'LivesIn reeds',
            {'Animal': 3, 'Place': 2},
        ),
        (
            'table_ids',
            'heron eats perch, grebe eats roach, heron eats roach',
            {'birds': 2, 'fish': 2},
        ),
    ],
)
def test_a_refusal_offers_a_schema_that_works(
    tmp_path, capsys, name, edges, classes
):
    data, expected = str(GRAPHS / name), (sorted(edges.split(', ')), classes)
    with pytest.raises(NeedsSchema):
        load_graph(data)
    assert main(['load', data, '--out', str(tmp_path / 'run')]) == 1
    offered = capsys.readouterr().err.partition('\n\n')[2]
    assert told(load_graph(data, schema=offered)) == expected
    assert main(['inspect', data]) == 0
    (tmp_path / 'schema.toml').write_text(capsys.readouterr().out)
    assert told(load_graph(data, schema=tmp_path / 'schema.toml')) == expected


@pytest.mark.parametrize(
    ('name', 'sparql', 'rows'),
    [
        (
            'parallel_edges',
            'SELECT (COUNT(*) AS ?n) (SUM(?v) AS ?s) { ?a :PAID ?b {| '
            ':amount ?v |} }',
            [(4, 55)],
        ),
        (
            'annotated.ttl',
            'SELECT ?y ?s { :a :k :b {| :since ?y ; :src ?s |} }',
            [(1990, 'w')],
        ),
        ('annotated.ttl', 'SELECT ?x { :a :k ?x }', [('b',)]),
        (
            'annotated.ttl',
            'SELECT ?x ?z { << :a :k ?x >> :says ?z }',
            [('c', 'z')],
        ),
        ('list_values.csv', 'SELECT ?x { ?x :tags "flour" }', [('0',)]),
        (
            'no_relation.csv',
            'SELECT (COUNT(*) AS ?n) (SUM(?w) AS ?s) { ?a :edge ?b {| '
            ':weight ?w |} }',
            [(6, 9)],
        ),
        (
            'sparql_rows.tsv',
            'SELECT * { ?x :mass ?m }',
            [('heron', 2), ('otter', 9)],
        ),
        (
            'units',
            'SELECT * { ?x :length ?v } ORDER BY DESC(?v) LIMIT 1',
            [('Nile', 6650)],
        ),
        (
            'units',
            'SELECT * { ?x :dammed ?v } ORDER BY DESC(?v) LIMIT 1',
            [('Nile', 100)],
        ),
        (
            'units',
            'SELECT * { ?x :toll ?v } ORDER BY DESC(?v)',
            [('Nile', 1200), ('Seine', 900)],
        ),
        ('units', 'SELECT ?x { ?x :length 777 }', [('Seine',)]),
        (
            'units',
            'SELECT (SUM(?l * ?d / 100) AS ?s) { ?x :length ?l ; :dammed ?d '
            'FILTER(?l > 1000) }',
            [(6896.6,)],
        ),
    ],
)
def test_answers(name, sparql, rows):
    assert rows_of(load_graph(GRAPHS / name), sparql) == rows


def test_an_edge_list_without_a_header(tmp_path):
    with pytest.raises(ValueError, match='--columns head,tail,weight'):
        load_graph(GRAPHS / 'third_is_weight.txt')
    graph = load_graph(
        GRAPHS / 'third_is_weight.txt', columns='head,tail,weight'
    )
    assert graph.relations == ['edge'] and len(named_facts(graph)) == 30
    assert rows_of(
        graph, 'SELECT ?w { :well10 :edge :well11 {| :weight ?w |} }'
    ) == [(0.514,)]
    for text in ('1\t2\n2\t3\n', '# FromNodeId\tToNodeId\n1\t2\n2\t3\n'):
        graph = load_graph(write_files(tmp_path, {'a.txt': text}) / 'a.txt')
        assert told(graph)[0] == ['1 edge 2', '2 edge 3']


def test_the_variables_of_a_query_are_no_fact():
    with pytest.raises(ValueError, match="--columns 'n,r,m'"):
        load_graph(GRAPHS / 'cypher_header.csv')
    assert (
        len(
            named_facts(
                load_graph(GRAPHS / 'cypher_header.csv', columns='n,r,m')
            )
        )
        == 6
    )


def test_a_separator_within_single_quotes(tmp_path):
    folder = shutil.copytree(GRAPHS / 'kept_quotes', tmp_path / 'graph')
    write_files(
        folder, {'Animal-part001.csv': "p:4;'a;b''s';'p:4';Animal|Thing\n"}
    )
    graph = load_graph(folder)
    assert graph.labels['p:4'] == "a;b's" and told(graph)[1]['Thing'] == 1


@pytest.mark.parametrize('is_directed', [True, False])
def test_networkx_and_its_graphml(tmp_path, is_directed):
    network = networkx.MultiDiGraph() if is_directed else networkx.MultiGraph()
    network.add_node('ann', type='Person', age=31)
    network.add_node('lone')
    network.add_edge('ann', 'bob', relation='PAID', amount=1.5, source='bank')
    network.add_edge('ann', 'bob', relation='PAID', amount=4)
    networkx.write_graphml(network, tmp_path / 'a.graphml')
    for graph in map(load_graph, (network, tmp_path / 'a.graphml')):
        assert graph.entities == ['Person', 'ann', 'bob', 'lone']
        assert rows_of(graph, 'SELECT ?n { ?x a :Person ; :age ?n }') == [
            (31,)
        ]
        sums = (
            'SELECT ?x (SUM(?v) AS ?s) { ?x :PAID [] {| :amount ?v |} } '
            'GROUP BY ?x'
        )
        assert (
            rows_of(graph, sums)
            == [('ann', 5.5), ('bob', 5.5)][: 2 - is_directed]
        )


def test_hetero_data_keeps_classes_keys_and_features():
    data = HeteroData()
    data['reader'].node_names, data['book'].node_names = [1, 2, 7], [1, 5]
    data['reader'].x, data['book'].x = torch.rand(3, 2), torch.rand(2, 1)
    data['reader', 'borrows', 'book'].edge_index = torch.tensor(
        [[0, 1, 2], [0, 1, 1]]
    )
    graph = load_graph(data)
    assert told(graph) == (
        [
            'reader:1 borrows book:1',
            'reader:2 borrows book:5',
            'reader:7 borrows book:5',
        ],
        {'reader': 3, 'book': 2},
    )
    assert torch.equal(graph.x[:3, :2], data['reader'].x)
    assert torch.equal(graph.x[3:5, 2:], data['book'].x)
    assert graph.x.count_nonzero() == 8


def test_a_workbook_keeps_its_types(tmp_path):
    frames = {
        'nodes': pd.DataFrame(
            {
                'id': [1, 2],
                'zip': ['02134', 10115],
                'mass': [6.371, None],
                'born': pd.to_datetime(['2001-02-03', None]),
            }
        ),
        'edges': pd.DataFrame(
            {'source': [1], 'type': ['eats'], 'target': [2]}
        ),
    }
    with pd.ExcelWriter(tmp_path / 'a.xlsx') as book:
        for name, frame in frames.items():
            frame.to_excel(book, sheet_name=name, index=False, startrow=2)
    for graph in map(load_graph, (tmp_path / 'a.xlsx', frames)):
        assert told(graph)[0] == ['02134 eats 10115']
        assert rows_of(graph, 'SELECT ?m ?b { ?x :mass ?m ; :born ?b }') == [
            (6.371, '2001-02-03')
        ]


@pytest.mark.parametrize(
    'files',
    [
        {'train-2.txt': 'c\tr\td\n'},
        {'more.csv': 'source,type,target\nc,r,d\n'},
        {'nodes.csv': 'id,name\na,Ann\n'},
        {'ontology.ttl': '<a> <b> <c> .'},
        {'old/edges.csv': 'x,y\nc,d\n'},
    ],
)
def test_an_unread_file_that_could_change_the_graph_stops(tmp_path, files):
    (tmp_path / 'old').mkdir()
    write_files(
        tmp_path, {'train.txt': 'a\tr\tb\n', 'README.txt': 'From a to b.'}
    )
    assert len(named_facts(load_graph(tmp_path))) == 1
    with pytest.raises(ValueError, match='could change the graph'):
        load_graph(write_files(tmp_path, files))


def test_questions_beside_the_facts_are_no_split(tmp_path):
    question = json.dumps({'question': 'What?', 'answers': ['b']})
    write_files(
        tmp_path, {'triples.tsv': 'a\tr\tb\n', 'train.jsonl': question}
    )
    assert named_facts(load_graph(tmp_path)) == {('a', 'r', 'b')}


def test_apoc_repeats_a_name_that_nodes_and_edges_share(tmp_path):
    text = '_id,_labels,since,_start,_end,_type,since\n0,:A,1,,,,\n,,,0,0,R,2'
    graph = load_graph(write_files(tmp_path, {'a.csv': text}) / 'a.csv')
    sparql = 'SELECT ?a ?b { ?x :since ?a ; :R ?x {| :since ?b |} }'
    assert rows_of(graph, sparql) == [(1, 2)]


def test_headers_of_small_tables_are_no_facts(tmp_path):
    rows = 'who,unit,town\nAnn,IT,Rome\nBo,IT,Ulm\nCy,HR,Rome\nDi,HR,Ulm'
    write_files(
        tmp_path, {'a.csv': rows, 'b.txt': 'p1 p2 score\na b 900\nb c 5'}
    )
    with pytest.raises(ValueError, match='header or a fact.*column id'):
        load_graph(tmp_path / 'a.csv')
    graph = load_graph(tmp_path / 'b.txt', columns='head,tail,score')
    assert told(graph)[0] == ['a edge b', 'b edge c']


def test_a_workbook_whose_formulas_have_no_results(tmp_path):
    frame = pd.DataFrame({'from': ['a', 'b'], 'to': 'c', 'sum': '=1+1'})
    frame.to_excel(tmp_path / 'a.xlsx', index=False)
    with pytest.raises(ValueError, match='formulas without their results'):
        load_graph(tmp_path / 'a.xlsx')
    frame.assign(sum=None).to_excel(tmp_path / 'a.xlsx', index=False)
    assert told(load_graph(tmp_path / 'a.xlsx'))[0] == ['a edge c', 'b edge c']
