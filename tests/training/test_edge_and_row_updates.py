"""Updates of edges, rows and labels."""

import shutil

import pandas as pd
import pytest
import torch
from helpers import (
    GRAPHS,
    REPOSITORY,
    named_facts,
    rows_of,
    write_files,
)
from shop import write_shop
from torch_geometric.data import HeteroData

from torch_geometric_scone.training import load, load_run

PAID = (
    'SELECT ?a ?b ?v { ?a :PAID ?b ~ ?e OPTIONAL { ?e :amount ?v } } ORDER '
    'BY ?a ?v'
)


def table(header, *rows):
    return pd.DataFrame(rows, columns=header.split())


def payments(*amounts):
    return table(
        'source type target amount',
        *(('ann', 'PAID', 'bob', v) for v in amounts),
    )


def amounts(run):
    return [
        v
        for a, _, v in rows_of(load_run(run.folder).graph, PAID)
        if a == 'ann'
    ]


@pytest.fixture
def paid(tmp_path):
    return load(GRAPHS / 'parallel_edges', tmp_path / 'run')


def test_one_of_several_edges_changes(paid):
    for _ in range(2):  # A repeated update changes nothing.
        paid.update(remove=payments(10.0))
        assert amounts(paid) == [10, 30]
    for _ in range(2):
        paid.update(remove=payments(30), add=payments(7, 7, 10))
        assert amounts(paid) == [7, 7, 10]
    paid.update(remove=payments(99, 7, 7))
    assert amounts(paid) == [10]
    paid.update(remove=payments(10), add=[('cy', 'PAID', 'ann')])
    assert ('ann', 'PAID', 'bob') not in named_facts(paid.graph)
    assert rows_of(paid.graph, PAID) == [('bob', 'cy', 5), ('cy', 'ann', None)]


def test_a_bare_fact_takes_all_its_edges(paid):
    counts = dict(paid.update(remove=[('ann', 'PAID', 'bob')]).to_numpy())
    assert counts == {
        'removed facts': 1,
        'removed edges': 3,
        'removed values': 3,
    }


def test_an_edge_with_an_id_or_in_rdf(paid, tmp_path):
    paid.update(add=payments(1, 2).assign(id=['p1', 'p2'], day='2020-01-02'))
    paid.update(add=payments(3).assign(id='p2'))
    assert amounts(paid) == [1, 3, 10, 10, 30]
    with pytest.raises(ValueError, match='2 different edges fit'):
        paid.update(remove=payments(None).assign(day='2020-01-02'))
    paid.update(remove=payments(None).assign(id='p1'))
    text = '@prefix : <urn:graph:> . :ann :PAID :bob {| :amount 4 |} .'
    path = write_files(tmp_path, {'a.ttl': text}) / 'a.ttl'
    paid.update(add=path)
    assert amounts(paid) == [3, 4, 10, 10, 30]
    paid.update(remove=path)
    assert amounts(paid) == [3, 10, 10, 30]


def test_an_update_reads_rows_as_the_database_was_read(tmp_path):
    run = load(write_shop(tmp_path / 'shop.db'), tmp_path / 'run')
    assert run.update(add=tmp_path / 'shop.db').empty
    files = {
        'new_customers.csv': 'id,name,boss\n2,Bobby,3\n4,Dee,NULL\n',
        'line.csv': 'sale_id,product_code,quantity\n1,007,5\n',
    }
    run.update(add=[write_files(tmp_path, files) / name for name in files])
    assert rows_of(
        run.graph, 'SELECT ?b ?z { :Bobby :boss ?b ; :zip ?z }'
    ) == [('customer:3', '10115')]
    assert rows_of(run.graph, 'SELECT ?c { :Dee a ?c }') == [('customer',)]
    sparql = (
        'SELECT ?p ?q { :sale:1 :line :Jug {| :price ?p ; :quantity ?q |} }'
    )
    assert rows_of(run.graph, sparql) == [(4, 5)]
    run.update(remove={'line': table('sale_id product_code', (1, '007'))})
    assert rows_of(run.graph, 'SELECT ?x { :sale:1 :line ?x }') == [
        ('product:7',)
    ]
    with pytest.raises(ValueError, match='fits the tables'):
        run.update(add=table('id', (9,)))


def test_an_update_has_the_options_of_its_run(tmp_path):
    def write(name, text, encoding='cp1252'):
        (tmp_path / name).write_bytes(text.encode(encoding))
        return tmp_path / name

    data = write('a.csv', 'von#nach#wie#am\nKöln#Bonn#Bahn#24/08/2017\n')
    options = {
        'columns': 'head=von,relation=wie,tail=nach',
        'separator': '#',
        'encoding': 'cp1252',
    }
    run = load(data, tmp_path / 'run', **options)
    run.update(
        add=write('b.csv', 'von#nach#wie#am\nKöln#Ulm#Bahn#01/02/2024\n')
    )
    run.update(add=write('c.csv', 'Köln,Bahn,Fürth\n', 'utf-8'))
    sparql = 'SELECT ?x ?d { :Köln :Bahn ?x ~ ?e OPTIONAL { ?e :am ?d } }'
    assert rows_of(run.graph, sparql) == [
        ('Bonn', '2017-08-24'),
        ('Fürth', None),
        ('Ulm', '2024-02-01'),
    ]


def test_an_update_takes_labels(tmp_path):
    nodes = table(
        'id type code note',
        ('1', 'Port', 'ATL', 'Big'),
        ('2', 'Port', 'ANC', 'Cold'),
        ('3', 'Land', 'ANC', 'x'),
    )
    run = load(
        {
            'nodes': nodes,
            'edges': table('source type target', ('1', 'route', '2')),
        },
        tmp_path,
    )
    new = table(
        'id type name code',
        ('4', 'Port', 'Bern Belp', 'BRN'),
        ('ATL', 'Port', '', 'X'),
    )
    run.update(add=[('3', 'route', 'ATL')])
    assert ('3', 'route', '1') in named_facts(
        run.graph
    ) and run.graph.num_nodes == 5
    with pytest.raises(ValueError, match="'ANC' is ambiguous"):
        run.update(add=[('ANC', 'route', '1')])
    run.update(remove=[('3', 'route', 'ATL')], add=new)
    assert ('3', 'route', '1') not in named_facts(run.graph)
    assert run.graph.labels == {
        '1': 'ATL',
        '2': 'ANC',
        '3': 'ANC',
        '4': 'BRN',
        'ATL': 'X',
    }


def test_labels_replace_those_of_rdf(tmp_path):
    text = (
        '<a> <r> <b> ; <http://www.w3.org/2000/01/rdf-schema#label> '
        '"Ann"@en, "Anna"@de .'
    )
    write_files(
        tmp_path, {'a.ttl': text, 'labels.csv': 'entity,label\nAnn,Annie\n'}
    )
    run = load(tmp_path / 'a.ttl', tmp_path / 'run')
    run.update(labels=tmp_path / 'labels.csv')
    assert run.graph.labels == {'a': 'Annie'}
    assert rows_of(run.graph, 'SELECT ?t { :a rdfs:label ?t }') == [
        ('Anna',),
        ('Annie',),
    ]


def test_an_update_deletes_nothing_of_the_users(paid):
    paid.update(add=payments(1))
    shutil.copytree(paid.folder / 'revision-1', paid.folder / 'revision-2')
    kept = [
        'revision-2024/notes.txt',
        'revision-1/notes.txt',
        'values.parquet',
    ]
    (paid.folder / 'revision-2024').mkdir()
    write_files(paid.folder, dict.fromkeys(kept, 'mine'))
    for amount in (2, 3):
        paid.update(add=payments(amount))
    assert (
        amounts(paid)[:3] == [1, 2, 3]
        and not (paid.folder / 'revision-3').exists()
    )
    assert all(
        (paid.folder / name).exists()
        for name in [*kept, 'revision-2/names.json']
    )


def test_the_edges_of_format_2(tmp_path):
    stored = REPOSITORY / 'tests/fixtures/format-2/edges'
    run = load_run(shutil.copytree(stored, tmp_path / 'run'))
    assert rows_of(run.graph, PAID) == [
        ('ann', 'bob', 10),
        ('ann', 'bob', 30),
        ('bob', 'cy', 5),
    ]
    run.update(add=GRAPHS / 'parallel_edges')
    run.update(add=payments(7))
    assert amounts(run) == [7, 10, 10, 30]


def database(path, sql):
    return write_shop(path, sql), load(path, path.with_name('run'))


def test_a_file_of_other_things_overwrites_nothing(tmp_path, capsys):
    run = load(write_shop(tmp_path / 'shop.db'), tmp_path / 'run')
    with pytest.raises(ValueError, match="'suppliers' fits the tables"):
        run.update(add={'suppliers': table('id name', (1, 'Acme'))})
    write_files(tmp_path, {'sale.csv': 'id,customer_id,At\n8,1.0,\n9,99.0,x'})
    run.update(add=tmp_path / 'sale.csv')
    said = capsys.readouterr().err
    assert (
        "'customer:99', are in no table" in said and "meant for 'at'" in said
    )
    assert rows_of(run.graph, 'SELECT ?c { :sale:8 :customer ?c }') == [
        ('customer:1',)
    ]
    write_files(tmp_path, {'customer.csv': 'id,zip\n1,12345'})
    run.update(
        add=tmp_path / 'customer.csv', remove={'sale': table('id', (2,))}
    )
    assert rows_of(run.graph, 'SELECT ?z { :Ann :zip ?z }') == [('12345',)]
    assert rows_of(run.graph, 'SELECT DISTINCT ?r { :sale:2 ?r [] }') == [
        ('line',)
    ]


def test_a_database_that_has_changed(tmp_path, capsys):
    sql = """CREATE TABLE phone (id INTEGER PRIMARY KEY, name TEXT, stock INT);
    CREATE TABLE log (said TEXT);
    INSERT INTO phone VALUES (1, 'Fone 12', 12), (2, 'Old', 0);
    INSERT INTO log VALUES ('[3,3,1]');"""
    path, run = database(tmp_path / 'a.db', sql)
    write_shop(
        path,
        """UPDATE phone SET stock = 11; DELETE FROM phone WHERE id = 2;
    CREATE TABLE maker (id INTEGER PRIMARY KEY); INSERT INTO maker VALUES (7);
    ALTER TABLE phone ADD maker_id REFERENCES maker; ALTER TABLE log ADD more;
    UPDATE phone SET maker_id = 7;""",
    )
    run.update(add=path)

    assert rows_of(run.graph, 'SELECT ?x { ?x a :phone }') == [('phone:1',)]
    assert rows_of(run.graph, 'SELECT ?n { [] :name ?n }') == [('Fone 12',)]
    assert run.graph.labels['phone:1'] == 'Fone 12'
    assert rows_of(
        run.graph, 'SELECT ?n { [] :stock ?n ; :maker [ a :maker ] }'
    ) == [(11,)]
    assert rows_of(run.graph, 'SELECT ?t { [] :said ?t }') == [('[3,3,1]',)]
    assert run.update(add={'maker': table('id', (7,))}).empty
    write_shop(path, "UPDATE log SET said = 'other'")
    run.update(add=path)
    assert rows_of(run.graph, 'SELECT ?t { [] :said ?t }') == [('other',)]
    assert run.update(add=path).empty

    # What came from elsewhere is not the database's to delete.
    run.update(add={'phone': table('id name', (5, 'Mine'))})
    run.update(add=path)
    assert "1 rows of 'phone' that this database" in capsys.readouterr().err
    assert run.graph.labels['phone:5'] == 'Mine'
    other = write_shop(
        shutil.copy(path, tmp_path / 'b.db'), "UPDATE log SET said = 'third'"
    )
    with pytest.raises(ValueError, match='has no key'):
        run.update(add=other)


@pytest.mark.parametrize('key', ['', ', PRIMARY KEY (a, b)'])
def test_edges_that_a_database_has_lost(tmp_path, key):
    sql = f"""CREATE TABLE u (id INTEGER PRIMARY KEY);
    CREATE TABLE m (a REFERENCES u, b REFERENCES u, n INT{key});
    INSERT INTO u VALUES (1), (2), (3);
    INSERT INTO m VALUES (1, 2, 5), (1, 3, 6), (2, 3, 7);"""
    path, run = database(tmp_path / 'a.db', sql)
    changes = 'DELETE FROM m WHERE n = 7; UPDATE m SET n = 8 WHERE n = 6'
    run.update(add=write_shop(path, changes))
    asked = 'SELECT ?b ?n { [] :m ?b ~ ?e OPTIONAL { ?e :n ?n } } ORDER BY ?n'
    assert rows_of(run.graph, asked) == [('u:2', 5), ('u:3', 8)]
    assert ('u:2', 'm', 'u:3') not in named_facts(run.graph)
    assert run.update(add=path).empty


def test_a_row_of_neo4j_replaces_its_filled_cells(tmp_path):
    files = {
        'g/nodes.csv': ':ID,:LABEL,age:int,town\na,Person,30,Bern\nb,Cat,4,',
        'g/edges.csv': ':START_ID,:TYPE,:END_ID\na,KNOWS,b',
        'older.csv': ':ID,:LABEL,age:int,town\na,Person;Chef,31,\nb,Cat,4,X',
        'film.csv': ':ID,:LABEL,age:int\na,Film,99',
    }
    (tmp_path / 'g').mkdir()
    run = load(write_files(tmp_path, files) / 'g', tmp_path / 'run')
    run.update(tmp_path / 'older.csv')
    with pytest.raises(ValueError, match='they need two ids'):
        run.update(tmp_path / 'film.csv')
    asked = 'SELECT ?n ?t { :a :age ?n ; :town ?t }'
    assert rows_of(run.graph, asked) == [(31, 'Bern')]


def test_an_edge_is_not_taken_for_an_entity(tmp_path):
    start = 'PREFIX : <http://x.org/>\n'
    files = {
        'g.ttl': start + ':a :r :b ~ :e {| :n 1 |} .',
        'bare.ttl': start + ':e :m 2 .',
        'whole.ttl': start + ':a :r :b ~ :e {| :m 2 |} .',
    }
    run = load(write_files(tmp_path, files) / 'g.ttl', tmp_path / 'run')
    with pytest.raises(ValueError, match='is an edge'):
        run.update(tmp_path / 'bare.ttl')
    run.update(tmp_path / 'whole.ttl')
    assert rows_of(run.graph, 'SELECT ?n ?m { :e :n ?n ; :m ?m }') == [(1, 2)]


def test_a_key_that_is_part_of_both_ends(tmp_path):
    sql = """CREATE TABLE u (t, id, PRIMARY KEY (t, id));
    CREATE TABLE m (t, id, a, b, PRIMARY KEY (t, id),
      FOREIGN KEY (t, a) REFERENCES u, FOREIGN KEY (t, b) REFERENCES u);
    INSERT INTO u VALUES (1, 1), (2, 1); INSERT INTO m VALUES (1, 5, 1, 1);"""
    path, run = database(tmp_path / 'a.db', sql)
    run.update(add=write_shop(path, 'INSERT INTO m VALUES (2, 5, 1, 1)'))
    assert rows_of(run.graph, 'SELECT ?x ?i { ?x :m [] {| :id ?i |} }') == [
        ('u:1:1', 5),
        ('u:2:1', 5),
    ]


def test_a_database_of_the_same_name_deletes_nothing(tmp_path, monkeypatch):
    for number in (1, 2):
        (tmp_path / str(number)).mkdir()
        sql = (
            f'CREATE TABLE p (id INTEGER PRIMARY KEY); INSERT INTO p VALUES '
            f'({number})'
        )
        write_shop(tmp_path / str(number) / 'a.db', sql)
    monkeypatch.chdir(tmp_path / '1')
    run = load('sqlite:///a.db', tmp_path / 'run')
    monkeypatch.chdir(tmp_path / '2')
    run.update('sqlite:///a.db')
    assert len(rows_of(run.graph, 'SELECT ?x { ?x a :p }')) == 2


def test_dropped_tables_and_columns_go(tmp_path):
    sql = """CREATE TABLE u (id INTEGER PRIMARY KEY, pay INT);
    CREATE TABLE old (id INTEGER PRIMARY KEY); INSERT INTO old VALUES (1);
    CREATE TABLE m (a REFERENCES u, b REFERENCES u, n INT);
    INSERT INTO u VALUES (1, 5); INSERT INTO m VALUES (1, 1, 3);"""
    path, run = database(tmp_path / 'a.db', sql)
    changes = 'DROP TABLE m; DROP TABLE old; ALTER TABLE u RENAME pay TO wage'
    run.update(write_shop(path, changes))
    assert {fact[::2] for fact in named_facts(run.graph)} == {('u:1', 'u')}
    assert set(run.graph.values['attribute']) == {'id', 'wage'}
    assert run.graph.fact_values.empty and run.update(path).empty


def test_removing_heterodata_keeps_the_classes(tmp_path):
    def buys(*edges):
        data = HeteroData()
        data['u'].num_nodes = data['i'].num_nodes = 2
        data['u', 'buys', 'i'].edge_index = torch.tensor(edges).T
        return data

    run = load(buys((0, 0), (1, 1)), tmp_path / 'run')
    assert run.update(remove=buys((0, 0))).to_numpy().tolist() == [
        ['removed facts', 1]
    ]
    lone = HeteroData()
    lone['u'].node_names = ['new']
    run.update(lone)
    assert 'new' in run.graph.entities
