import csv

import pytest
from helpers import (
    SHARED,
    named_facts,
    named_values,
    needs_shared,
    write_files,
)

from torch_geometric_scone.datasets import load_graph
from torch_geometric_scone.query import RDF
from torch_geometric_scone.reasoning import ExactReasoner
from torch_geometric_scone.training import load

TYPE = RDF + 'type'
LAYOUTS = {
    'neo4j': {
        'n.csv': ':ID,name,heat:int,:LABEL\n0,Big,1200,Kiln\n1,Jug,,Pot\n',
        'r.csv': ':START_ID,:END_ID,:TYPE,hours:int\n0,1,FIRES,9\n',
    },
    'neo4j with header files': {
        'nodes_header.csv': ':ID;name;heat:long;:LABEL\n',
        'nodes-part1.csv': '0;Big;1200;Kiln\n',
        'nodes-part2.csv': '1;Jug;;Pot\n',
        'FIRES_header.csv': ':START_ID,:END_ID,hours\n',
        'FIRES.csv': '0,1,9\n',
    },
    'gremlin': {
        'v.csv': '~id,~label,name:String,heat:Int(single)\n'
        '0,Kiln,Big,1200\n1,Pot,Jug,\n',
        'e.csv': '~from,~to,~label,hours:Int\n0,1,FIRES,9\n',
    },
    'apoc': {
        'all.csv': '_id,_labels,name,heat,_start,_end,_type,hours\n'
        '0,:Kiln,Big,1200,,,,\n1,:Pot,Jug,,,,,\n,,,,0,1,FIRES,9\n'
    },
    'apoc as json': {
        'all.jsonl': '{"type": "node", "id": 0, "labels": ["Kiln"], '
        '"properties": {"name": "Big", "heat": 1200}}\n'
        '{"type": "node", "id": 1, "labels": ["Pot"], '
        '"properties": {"name": "Jug"}}\n'
        '{"type": "relationship", "label": "FIRES", "start": {"id": 0}, '
        '"end": {"id": 1}, "properties": {"hours": 9}}\n'
    },
    'plain': {
        'nodes.csv': 'Id,Type,name,heat\n0,Kiln,Big,1200\n1,Pot,Jug,\n',
        'edges.csv': 'Source,Target,Type,hours\n0,1,FIRES,9\n',
    },
    'a file for each kind': {
        'Kiln.tsv': 'kiln_id\tname\theat\n0\tBig\t1200\n',
        'Pot.jsonl': '{"id": 1, "name": "Jug"}\n',
        'FIRES.csv': 'from,to,hours\n0,1,9\n',
    },
}


@pytest.mark.parametrize('layout', LAYOUTS)
def test_every_layout_gives_the_same_graph(tmp_path, layout, recwarn):
    graph = load_graph(write_files(tmp_path, LAYOUTS[layout]))
    assert named_facts(graph) == {
        ('0', 'FIRES', '1'),
        ('0', TYPE, 'Kiln'),
        ('1', TYPE, 'Pot'),
    }
    assert named_values(graph) == {
        ('0', 'name', 'Big', 'string'),
        ('0', 'heat', '1200', 'integer'),
        ('1', 'name', 'Jug', 'string'),
    }
    assert graph.labels == {'0': 'Big', '1': 'Jug'}
    assert graph.fact_values.iloc[:, :5].to_numpy().tolist() == [
        ['0', 'FIRES', '1', 'hours', '9']
    ]
    answers = ExactReasoner(graph).query(
        'SELECT ?x { ?x a :Kiln ; :FIRES [ :name "Jug" ] }'
    )
    assert list(answers['x_label']) == ['Big']
    assert len(recwarn) == 0


def test_id_spaces_lists_and_lone_nodes(tmp_path):
    files = {
        'kilns.csv': 'no:ID(K),tags:string[],x:IGNORE,:LABEL\n'
        '1,old;hot,a,Kiln;Oven\n2,,,\n',
        'pots.csv': ':ID(P),code:string\n1,007\n',
        'r.csv': ':START_ID(K),:END_ID(P),:TYPE\n1,1,FIRES\n1,9,FIRES\n',
    }
    with pytest.warns(UserWarning) as caught:
        graph = load_graph(write_files(tmp_path, files))
    unread, loose, lone = (str(warning.message) for warning in caught)
    assert "'K:2' has neither a label nor an edge" in lone
    assert "'x:IGNORE'" in unread and "'P:9', are in no table" in loose
    assert graph.entities == ['K:1', 'K:2', 'Kiln', 'Oven', 'P:1', 'P:9']
    assert {row[:3] for row in named_values(graph)} == {
        ('K:1', 'no', '1'),
        ('K:2', 'no', '2'),
        ('K:1', 'tags', 'old'),
        ('K:1', 'tags', 'hot'),
        ('P:1', 'code', '007'),
    }


@pytest.mark.parametrize(
    ('files', 'message'),
    [
        ({'Pot.csv': 'id,name\n0,Jug\n'}, "both have a node '0'"),
        (
            {'edges.csv': 'source,target\n0,\n'},
            "line 2: its 'target' is empty",
        ),
        ({'edges.csv': 'source,target\n0,1,2\n'}, 'line 2: .* no name for'),
        ({'edges.csv': 'source,target\n0.0,1.0\n'}, 'No edge starts or ends'),
        ({'edges.csv': 'from,to,is_false\n0,1,true\n'}, 'edges as false'),
        ({'edges.csv': 'a,b\n0,1\n'}, 'no table of edges'),
    ],
)
def test_refusals(tmp_path, files, message):
    with pytest.raises((ValueError, FileNotFoundError), match=message):
        load_graph(write_files(tmp_path, LAYOUTS['plain'] | files))


def test_a_spreadsheet_has_saved_the_numbers(tmp_path):
    nodes = ':ID;heat:int;size:float\n0;1.200;2,5\n1;900;3\n'
    graph = load_graph(
        write_files(tmp_path, LAYOUTS['neo4j'] | {'n.csv': nodes})
    )
    assert sorted(value for *_, value in graph.attributes) == [
        2.5,
        3,
        900,
        1200,
    ]


def test_headers_that_could_mislead(tmp_path):
    a, b = 2**53 + 1, 2**53
    files = {
        'nodes.jsonl': f'{{"id": {a}, "start": {a}, "end": 2}}\n{{"id": {b}}}',
        'edges.csv': f'Id,Type,Label,Weight,Source,Target\n'
        f'0,Directed,knows,1,{a},{b}',
    }
    graph = load_graph(write_files(tmp_path, files))
    assert named_facts(graph) == {(str(a), 'knows', str(b))}
    assert (str(a), 'start', a) in graph.attributes


@needs_shared
def test_pole_keeps_every_node_edge_and_property():
    cells, facts = set(), set()
    for path in (SHARED / 'data/POLE/graph').iterdir():
        with path.open(encoding='utf-8', newline='') as file:
            for row in csv.DictReader(file):
                if ':ID' in row:
                    owner = (row.pop(':ID'),)
                    facts.add((*owner, TYPE, row.pop(':LABEL')))
                else:
                    owner = tuple(
                        map(row.pop, (':START_ID', ':TYPE', ':END_ID'))
                    )
                    facts.add(owner)
                cells |= {
                    (*owner, k.split(':')[0]) for k, v in row.items() if v
                }
    graph = load_graph(SHARED / 'data/POLE/graph')
    assert named_facts(graph) == facts and len(facts) == 61_521 + 105_840
    kept = graph.values.iloc[:, :2], graph.fact_values.iloc[:, :4]
    assert {tuple(row) for own in kept for row in own.to_numpy()} == cells


def test_numbers_in_a_column_of_dates_get_a_warning(tmp_path):
    nodes = ':ID,built:date,sold:date,lost:date\n0,20030,1954,NA\n1,,1991,\n'
    write_files(tmp_path, LAYOUTS['neo4j'] | {'n.csv': nodes})
    with pytest.warns(UserWarning, match="'built' has numbers such") as seen:
        load_graph(tmp_path)
    assert len(seen) == 1


def test_a_total_below_the_nodes_gets_a_warning(tmp_path):
    nodes = 'id,type,heat\n0,Kiln,1200\n1,,5\n2,Pot,5\nTotal,,1210\n'
    write_files(tmp_path, LAYOUTS['plain'] | {'nodes.csv': nodes})
    with pytest.warns(UserWarning, match="line 5: 'Total' has .* a node$"):
        load_graph(tmp_path)


def edge_values(graph, name):
    rows = graph.fact_values[graph.fact_values['attribute'] == name]
    return sorted(zip(rows['tail'], rows['value'], strict=True))


def test_cells_with_bars_are_lists_if_their_items_also_stand_alone(tmp_path):
    files = {
        'nodes.csv': 'id,type,name\n0,Drug,A|B\n1,Gene,A\n2,Gene,A|C\n',
        'edges.csv': 'source,type,target,action,kept:string\n'
        '0,binds,0,a|b,a|b\n0,binds,1,b,a\n0,binds,2,b | c,a|c\n',
    }
    run = load(write_files(tmp_path / 'graph', files), tmp_path / 'run')
    later = 'source,type,target,action,kept\n1,binds,1,x|y,a|d\n'
    run.update(write_files(tmp_path / 'later', {'edges.csv': later}))
    found = [''.join(row) for row in edge_values(run.graph, 'action')]
    assert found == ['0a', '0b', '1b', '1x', '1y', '2b', '2c']
    kept = {value for _, value in edge_values(run.graph, 'kept')}
    assert kept == {'a|b', 'a', 'a|c', 'a|d'}
    assert run.graph.labels['0'] == 'A|B'


@pytest.mark.parametrize(
    'cells',
    [
        ['love', 'love|hate', 'x'],
        ['ls', 'ls||cd', 'ls||rm'],
        ['x', '1', '0|1', '1|0'],
        ['a', 'a|b', 'a|c', 'u|v', 'w|k'],
    ],
)
def test_other_cells_with_bars_stay_whole_in_updates_too(tmp_path, cells):
    def table(name, some):
        rows = [f'e,r,e{at},{cell}\n' for at, cell in enumerate(some)]
        (path := tmp_path / name).write_text(
            'head,relation,tail,note\n' + ''.join(rows)
        )
        return path

    run = load(table('facts.csv', cells), tmp_path / 'run')
    run.update(table('again.csv', cells[:3]))
    assert [value for _, value in edge_values(run.graph, 'note')] == cells
