"""Runs without a model, and the data that training goes on with."""

import json

import pandas as pd
import pytest
from helpers import (
    GRAPHS,
    ring_triples,
    write_files,
    write_triples,
)
from shop import write_shop

from torch_geometric_scone import qa
from torch_geometric_scone.cli import main
from torch_geometric_scone.datasets import load_graph
from torch_geometric_scone.training import load, load_run, train

QUICK = {
    'model': 'gqe',
    'steps': 2,
    'hidden_channels': 4,
    'predictor_share': 0,
}


@pytest.mark.parametrize(
    ('name', 'text'),
    [
        ('people.csv', 'name,city,age\nAnn,Rome,31\nBob,Rome,5\n'),
        (
            'people.csv',
            'Staff\nid;name;city;age\n1;Ann;Rome;31\n2;Bob;Rome;5\n',
        ),
        (
            'people.csv',
            'who,name,age,job\na,Ann,31 years,x\nb,Bob,5 years,x\n',
        ),
        ('a.ttl', '<Ann> <age> 31 ; <name> "Ann" . <Bob> <age> 5 .'),
    ],
)
def test_a_graph_that_links_nothing(tmp_path, capsys, name, text):
    data, out = (
        str(write_files(tmp_path, {name: text}) / name),
        str(tmp_path / 'run'),
    )
    assert main(['load', data, '--out', out]) == 0
    sparql = 'SELECT ?n { ?x :name ?n ; :age ?a FILTER(?a > 9) }'
    assert main(['query', out, sparql, '--json']) == 0
    assert [row['n'] for row in json.loads(capsys.readouterr().out)] == ['Ann']
    for command in (
        ['complete'],
        ['evaluate'],
        ['query', sparql, '--predicted', '3'],
    ):
        assert main([command[0], out, *command[1:]]) == 1
        assert 'is only loaded' in capsys.readouterr().err
    if name == 'a.ttl':
        with pytest.raises(ValueError, match='nothing to learn'):
            train(data, out)
        assert (
            load_run(out).update(add=[('Ann', 'knows', 'Bob')])['count'].sum()
            == 2
        )


def test_questions_need_no_training(tmp_path):
    load(GRAPHS / 'units', tmp_path)
    assert qa.load(tmp_path).ask('Which river is the longest?')[
        'x'
    ].tolist() == ['Nile']


@pytest.mark.parametrize('is_updated', [False, True])
@pytest.mark.parametrize('is_gone', [False, True])
def test_training_follows(tmp_path, is_updated, is_gone):
    data = write_triples(
        tmp_path / 'a.tsv', [(h, t, r) for h, r, t in ring_triples()]
    )
    loaded = load(data, tmp_path / 'run', seed=3, columns='head,tail,relation')
    if is_updated:
        loaded.update(add=[('n0', 'next', 'new')])
    run = train(loaded.folder if is_gone else data, loaded.folder, **QUICK)
    assert (
        run.graph.fingerprint == loaded.graph.fingerprint
        and run.settings.seed_of_split == 3
    )
    assert not run.query('SELECT ?x { :n0 :next ?x }', predicted=2)[
        'known'
    ].all()
    with pytest.raises(FileExistsError):
        train(data, run.folder, **QUICK)
    assert (
        train(data, run.folder, resume=True, steps=3).graph.fingerprint
        == run.graph.fingerprint
    )


@pytest.mark.parametrize('name', ['data/attributes.csv', 'beside.csv'])
def test_a_resumed_run_takes_changed_values(tmp_path, name):
    (tmp_path / 'data').mkdir()
    data, out = (
        write_triples(tmp_path / 'data/facts.tsv', ring_triples()).parent,
        tmp_path / 'run',
    )
    write_files(tmp_path, {name: 'n0,size,1\nn1,size,2\n'})
    train(
        data,
        out,
        attributes=tmp_path / name if name == 'beside.csv' else None,
        **QUICK,
    )
    write_files(tmp_path, {name: 'n0,size,5\n'})
    run = train(data, out, resume=True, steps=3)
    assert run.graph.attributes == (('n0', 'size', 5),)
    run.update(add=pd.DataFrame({'entity': ['n2'], 'size': [7]}))
    assert len(train(data, out, resume=True, steps=4).graph.attributes) == 2
    write_files(tmp_path, {name: 'n0,size,6\n'})
    with pytest.raises(
        ValueError, match='Change its values with scone update'
    ):
        train(data, out, resume=True, steps=5)


def test_a_url_trains_and_a_failed_training_still_answers(tmp_path):
    url = f'sqlite:///{write_shop(tmp_path / "a.db")}'
    run = load(url, tmp_path / 'run')

    def loss(*_):
        raise KeyError

    with pytest.raises(KeyError):
        train(url, run.folder, loss=loss, **QUICK)
    assert len(load_run(run.folder).query('SELECT ?x { ?x a :sale }')) == 3
    assert train(url, tmp_path / 'other', **QUICK).model is not None


def test_a_graph_with_attributes_resumes(tmp_path):
    write_files(tmp_path, {'a.csv': 'n0,size,1'})
    data = write_triples(tmp_path / 'facts.tsv', ring_triples())
    graph = load_graph(data, attributes=tmp_path / 'a.csv')
    train(graph, tmp_path / 'run', **QUICK)
    assert train(
        graph, tmp_path / 'run', resume=True, steps=3
    ).graph.attributes
