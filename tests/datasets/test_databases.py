"""Databases, against what SQL says of them."""

import os
import shutil
import socket
import sqlite3
import subprocess
import tempfile
import traceback
from collections import Counter
from contextlib import closing, suppress
from pathlib import Path

import pandas as pd
import psycopg
import pytest
from helpers import SHARED, named_facts, needs_shared, rows_of
from shop import ANSWERS, SQL, write_shop

from torch_geometric_scone.cli import main
from torch_geometric_scone.datasets import (
    load_graph,
    propose_schema,
    write_rdf,
)
from torch_geometric_scone.datasets.readers._database import open_database
from torch_geometric_scone.query import RDF, unit_of
from torch_geometric_scone.training import load_run

PASSWORD = 'sEcr3t-word'


def assert_is_shop(graph):
    for sparql, rows in ANSWERS.items():
        assert rows_of(graph, sparql) == rows, sparql


@pytest.mark.filterwarnings('error')
def test_sqlite_is_only_read(tmp_path):
    path = write_shop(tmp_path / 'a shop?#%41.db')
    before = path.read_bytes()
    graph = load_graph(path)
    assert_is_shop(graph)
    assert_is_shop(load_graph(path, schema=propose_schema(path)))
    assert path.read_bytes() == before and len([*tmp_path.iterdir()]) == 1
    with pytest.raises(OSError, match='readonly'), open_database(path) as base:
        base.connection.exec_driver_sql('DELETE FROM paid')
    write_rdf(graph, tmp_path / 'shop.ttl')
    assert_is_shop(load_graph(tmp_path / 'shop.ttl'))
    assert_is_shop(load_graph(f'sqlite:///{path.rename(tmp_path / "a.db")}'))
    with pytest.raises(OSError, match='unable to open'):
        load_graph(f'sqlite:///{path.with_name("none.db")}')


def test_what_only_sqlite_allows(tmp_path):
    sql = """
    CREATE TABLE "a ""b" (K TEXT PRIMARY KEY, v, day TEXT);
    CREATE TABLE c (id INTEGER PRIMARY KEY,
      k REFERENCES "A ""B" (k), x REFERENCES gone (id));
    INSERT INTO "a ""b" VALUES ('p', 5, '01/02/2024'),
      ('p ', 'null', NULL), (NULL, x'00ff', NULL), ('q', 6, NULL);
    INSERT INTO c VALUES (1, 'q', 8), (2, 'r', 9);
    """
    with pytest.warns(UserWarning) as caught:
        graph = load_graph(write_shop(tmp_path / 'a.db', sql))
    said = ' '.join(str(warning.message) for warning in caught)
    assert 'in no table of nodes' in said and 'kept as text' in said
    assert rows_of(graph, 'SELECT ?v { ?x :v ?v } ORDER BY STR(?v)') == [
        (5,),
        (6,),
        ('\\x00ff',),
        ('null',),
    ]
    assert rows_of(graph, 'SELECT ?x ?v { [] :x ?x ; :k/:v ?v }') == [(8, 6)]
    assert rows_of(graph, 'SELECT ?d { [] :day ?d }') == [('01/02/2024',)]


@pytest.fixture(scope='module')
def postgres():
    """The URL of a server of our own, which asks for a password."""
    places = [
        shutil.which('initdb'),
        *Path('/usr/lib/postgresql').glob('*/bin/initdb'),
    ]
    if (initdb := next(filter(None, places), None)) is None:
        pytest.skip('PostgreSQL is not installed')
    user = 'nobody' if os.name == 'posix' and os.getuid() == 0 else None
    with socket.create_server(('127.0.0.1', 0)) as probe:
        port = probe.getsockname()[1]
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, 'password').write_text(PASSWORD)
        if user:  # The server refuses to run as root.
            shutil.chown(folder, user)

        def call(name, *arguments):
            command = [
                Path(initdb).resolve().with_name(name),
                '-D',
                'data',
                *arguments,
            ]
            subprocess.run(
                command,
                cwd=folder,
                user=user,
                check=True,
                stdout=subprocess.DEVNULL,
            )

        call(
            'initdb',
            '-Uowner',
            '-Ascram-sha-256',
            '--pwfile=password',
            '-EUTF8',
            '--no-sync',
            '--no-locale',
        )
        call('pg_ctl', 'start', '-llog', '-o', f'-h 127.0.0.1 -p {port} -k ""')
        try:
            url = f'postgresql://owner:{PASSWORD}@127.0.0.1:{port}/postgres'
            with psycopg.connect(url) as connection:
                connection.execute(SQL + OF_POSTGRES)
            yield url.replace('://', '+psycopg://')
        finally:
            call('pg_ctl', 'stop', '-mimmediate')


OF_POSTGRES = """
CREATE SCHEMA web;
CREATE TABLE web.visit (
  token UUID, day DATE, customer_id INTEGER REFERENCES customer,
  tags TEXT[], extra JSONB,
  is_new BOOLEAN, seen TIMESTAMPTZ, PRIMARY KEY (token, day))
  PARTITION BY RANGE (day);
CREATE TABLE web.early PARTITION OF web.visit DEFAULT;
CREATE VIEW names AS SELECT name FROM customer;
INSERT INTO web.visit VALUES (gen_random_uuid(), '2020-01-01', 2,
  '{x,y}', '{"a": 1}', true, '2020-01-01 12:00Z');
"""


def test_postgres(postgres, tmp_path, capsys):
    assert main(['load', postgres, '--out', str(tmp_path)]) == 0
    assert main(['update', str(tmp_path), '--add', postgres]) == 0
    assert main(['inspect', postgres, '--json']) == 0
    said = ''.join(capsys.readouterr())
    assert 'already has these changes' in said and PASSWORD not in said
    for path in tmp_path.iterdir():
        assert PASSWORD.encode() not in path.read_bytes()
    graph = load_run(tmp_path).graph
    assert_is_shop(graph)
    sparql = """SELECT ?n ?t ?e ?b { ?v :customer/:name ?n ; :tags ?t ;
    :extra ?e ; :is_new ?b ;
    :seen ?s FILTER(?s = "2020-01-01T12:00:00Z"^^xsd:dateTime) }"""
    assert rows_of(graph, sparql) == [
        ('Bob', tag, '{"a": 1}', True) for tag in 'xy'
    ]
    with (
        pytest.raises(OSError, match='read-only'),
        open_database(postgres) as base,
    ):
        base.connection.exec_driver_sql('DELETE FROM paid')


@pytest.mark.parametrize(
    ('old', 'new'),
    [
        ('owner', 'nobody'),
        (PASSWORD, f'x@{PASSWORD}'),
        (f':{PASSWORD}@', '@'),
        ('/postgres', f'/none?password={PASSWORD}'),
        ('postgresql+psycopg', 'unheard'),
        ('127.0.0.1:', '127.0.0.1:x'),
        ('@', ''),
    ],
)
def test_no_error_shows_the_password(postgres, old, new):
    url = postgres.replace(old, new)
    with pytest.raises((OSError, ValueError)) as caught:
        load_graph(url)
    assert PASSWORD not in ''.join(traceback.format_exception(caught.value))


def plain(value):
    """What stays of a value, however it is spelled."""
    text = str(value).strip()
    with suppress(ValueError):
        return float(text)
    with suppress(ValueError):
        return (
            pd.to_datetime(text, dayfirst=text[2:3] == '.')
            if text[:1].isdigit() or ',' in text
            else text
        )
    return text


@needs_shared
@pytest.mark.filterwarnings('ignore')
def test_spider_loses_no_row_and_no_value():
    paths = sorted((SHARED / 'data/Spider').glob('*/*.sqlite'))
    assert len(paths) == 130
    for path in paths:
        graph = load_graph(path)
        facts, edges = named_facts(graph), graph.fact_values
        tails = {(head, kind): tail for head, kind, tail in facts}
        with closing(
            sqlite3.connect(f'file:{path}?mode=ro', uri=True)
        ) as base:
            for entry in graph.reading['schema'].get(
                'nodes', []
            ) + graph.reading['schema'].get('edges', []):
                cursor = base.execute(f'SELECT * FROM "{entry["table"]}"')
                rows, header = (
                    cursor.fetchall(),
                    [d[0] for d in cursor.description],
                )
                if 'head' in entry:
                    kept = edges[edges['relation'] == entry['relation']]
                    count = kept['edge'].nunique() or sum(
                        kind == entry['relation'] for _, kind, _ in facts
                    )
                    linking = entry['head']['column'] + entry['tail']['column']
                else:
                    nodes = [
                        h
                        for h, *rest in facts
                        if rest == [RDF + 'type', entry['table']]
                    ]
                    kept, count, linking = (
                        graph.values[graph.values['entity'].isin(nodes)],
                        len(nodes),
                        [],
                    )
                    for kind, link in entry.get('references', {}).items():
                        places = [*map(header.index, link['column'])]
                        given = sum(
                            all(row[i] not in (None, '') for i in places)
                            for row in rows
                        )
                        assert (
                            sum((node, kind) in tails for node in nodes)
                            == given
                        )
                        linking += link['column'] * (len(places) == 1)
                assert count == len(rows), (path, entry)
                for place, name in enumerate(header):
                    own = kept[kept['attribute'] == name]
                    cells = [
                        r[place]
                        for r in rows
                        if r[place] is not None and str(r[place]).strip()
                    ]
                    if name in linking:
                        continue
                    assert len(own) == len(cells), (path, name)
                    if not any(map(unit_of, own['datatype'])):
                        assert Counter(map(plain, own['value'])) == Counter(
                            map(plain, cells)
                        ), (path, name)
            names = base.execute(
                "SELECT name FROM sqlite_master WHERE type = 'table'"
            )
            assert {n for (n,) in names} - {
                'sqlite_sequence'
            } == graph.reading['headers'].keys()


@pytest.mark.parametrize(
    'text',
    [
        'jdbc:postgresql://127.0.0.1/d?password={}',
        'host=127.0.0.1 password={}',
        ' sqlite://me:{}@/d',
        'sqlite:///none;password={}',
    ],
)
def test_nor_does_one_about_something_that_is_no_url(capsys, text):
    for command in (
        ['inspect'],
        ['complete'],
        ['inspect', 'geography', '--labels'],
    ):
        assert main([*command, text.format(PASSWORD)]) == 1
        assert PASSWORD not in capsys.readouterr().err
