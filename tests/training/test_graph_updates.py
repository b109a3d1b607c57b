import json

import numpy as np
import pandas as pd
import pytest
import torch
from helpers import (
    TINY,
    named_facts,
    named_values,
    rdf_triples,
    write_files,
)
from updated import COMPLEX, HOMES, NEW, OLD, files, update

from torch_geometric_scone.cli import main
from torch_geometric_scone.datasets import write_rdf
from torch_geometric_scone.graph import pair_keys
from torch_geometric_scone.prediction import with_single_gaps
from torch_geometric_scone.runs import read_metrics
from torch_geometric_scone.training import load_run, train


def test_new_entities_are_fitted_in_and_old_ones_stay(old, folder):
    run = update(
        folder, add=[t for t in NEW if t not in HOMES], remove=OLD[:2]
    )
    assert named_facts(run.graph) == {*OLD[2:], *NEW} - {*HOMES}
    size = old.graph.num_nodes
    assert run.graph.entities[:size] == old.graph.entities
    assert torch.equal(
        run.model.node_emb.weight[:size], old.model.node_emb.weight
    )
    assert read_metrics(folder) == read_metrics(old.folder) != []
    for reasoner in ('graph', 'embedding'):
        best = [
            run.query(run.graph.objects(h, r), 1, reasoner=reasoner)['entity'][
                0
            ]
            for h, r, _ in HOMES
        ]
        assert (
            np.mean([a == t[2] for a, t in zip(best, HOMES, strict=True)])
            > 0.8
        )


def test_a_run_in_memory_follows_its_update(folder):
    run, query = load_run(folder), 'SELECT ?x { :p0 :likes ?x }'
    assert run.query(query)['known'].sum() == 1
    changes = run.update([('p0', 'likes', 'chess')])
    assert changes.to_numpy().tolist() == [
        ['new entities', 1],
        ['added facts', 1],
    ]
    assert run.query(query)['known'].sum() == 2


def test_repeating_an_update_changes_nothing(folder, tmp_path, capsys):
    text = '<p0> <knows> [ <age> 7 ; <likes> <hobby1> ] .'
    write_files(tmp_path, {'a.ttl': text, 'b.csv': ','.join(OLD[0])})
    command = (
        f'update {folder} --add {tmp_path}/a.ttl --remove {tmp_path}/b.csv '
        '--json --minutes 0.002'
    )
    assert main(command.split()) == 0
    counts = {
        'new entities': 1,
        'added facts': 2,
        'added values': 1,
        'removed facts': 1,
    }
    assert json.loads(capsys.readouterr().out) == counts
    before = files(folder)
    assert main(command.split()) == 0
    assert (
        json.loads(capsys.readouterr().out) == {} and files(folder) == before
    )


def test_a_new_relation_gets_rules(folder):
    homes = {h: t for h, r, t in OLD if r == 'lives_in'}
    votes = [(h, 'votes_in', t) for h, t in homes.items()]
    run = update(folder, add=votes[5:])
    scored = run.score(votes[:5] + [(votes[0][0], 'votes_in', 'hobby1')])
    assert scored['rule'][:5].notna().all()
    assert scored['probability'][:5].min() > 10 * scored['probability'][5]


def test_values_and_labels(folder, tmp_path, capsys):
    def table(*rows):
        return pd.DataFrame(rows, columns=['entity', 'attribute', 'value'])

    labels = pd.DataFrame({'entity': ['p0', 'knows'], 'label': ['Eve', 'met']})
    added = table(('p0', 'age', 37), ('p1', 'town', 'Lyon'))
    run = update(
        folder, add=[added, labels], remove=table(('p0', 'age', '36.0'))
    )
    assert named_values(run.graph) == {
        ('p0', 'age', '37', 'integer'),
        ('p1', 'town', 'Lyon', 'string'),
    }
    assert (run.graph.labels, run.graph.relation_labels) == (
        {'p0': 'Eve'},
        {'knows': 'met'},
    )
    assert list(run.query('SELECT ?x { ?x :town "Lyon" }')['x']) == ['p1']

    update(folder, add=table(('p0', 'age', 38)))
    assert "'p0' now has several values of 'age'" in capsys.readouterr().err
    write_files(tmp_path, {'a.csv': 'p0,age,39'})
    assert list(
        update(folder, attributes=tmp_path / 'a.csv').graph.attributes
    ) == [('p0', 'age', 39)]
    with pytest.raises(ValueError, match="'age' is an attribute"):
        update(folder, add=tmp_path / 'a.csv')


def test_slips_are_refused_or_named(folder, tmp_path, capsys):
    write_files(tmp_path, {'a.csv': 'p1,p2,knows'})
    with pytest.raises(ValueError, match='--columns head,tail,relation'):
        update(folder, add=tmp_path / 'a.csv')
    run = update(folder, add=[('Ada', 'Knows', 'P1')])
    assert ('p0', 'Knows', 'P1') in named_facts(run.graph)
    said = capsys.readouterr().err
    assert all(f"may be meant for '{n}'" in said for n in ('knows', 'p1'))


def test_rdf_is_matched_by_iri(tmp_path):
    start = (
        '@prefix : <http://e.org/> . @prefix o: <http://o.org/> . '
        '@prefix s: <http://www.w3.org/2000/01/rdf-schema#> .\n'
    )
    kept, gone = ':a :r :b, :c . :b :r :c .', ':a s:label "A" ; :r o:a .'
    new = (
        'o:a o:r o:b, o:c, <http://e.org/%61> . '
        ':a s:label "Z" . :r s:label "R" .'
    )
    texts = {'old': kept + gone, 'gone': gone, 'new': new, 'later': kept + new}
    write_files(tmp_path, {f'{n}.ttl': start + t for n, t in texts.items()})
    train(tmp_path / 'old.ttl', tmp_path / 'run', steps=2, **COMPLEX)
    run = update(
        tmp_path / 'run',
        add=tmp_path / 'new.ttl',
        remove=tmp_path / 'gone.ttl',
    )
    write_rdf(run.graph, tmp_path / 'out.ttl')
    assert rdf_triples(tmp_path / 'out.ttl') == rdf_triples(
        tmp_path / 'later.ttl'
    )
    assert (run.graph.labels, run.graph.relation_labels) == (
        {'a': 'Z'},
        {'r': 'R'},
    )


def test_held_out_facts_stay_unseen(old, folder):
    held_out = named_facts(old.graph) - named_facts(old.graph, 'train')
    twins = [(t, 'twin', h) for h, _, t in held_out]
    graph = update(
        folder, add=[*held_out, *twins, *NEW, ('p0', 'twin', 'x')]
    ).graph
    train_pairs, *others = (
        pair_keys(f, graph.num_nodes) for f in graph.facts.values()
    )
    assert not np.isin(np.concatenate(others), train_pairs).any()
    assert named_facts(graph, 'train') == named_facts(old.graph, 'train') | {
        *NEW,
        ('p0', 'twin', 'x'),
    }
    seen = named_facts(with_single_gaps(old.graph, 0), 'train')
    assert named_facts(with_single_gaps(graph, 0), 'train') == seen | {
        *NEW,
        ('p0', 'twin', 'x'),
    }


def test_a_relation_without_train_facts(old, folder):
    (head, _, tail), *_ = sorted(
        named_facts(old.graph) - named_facts(old.graph, 'val')
    )
    gone = [fact for fact in OLD if fact[1] == 'works_in']
    run = update(folder, add=[(head, 'twin', tail)], remove=gone)
    assert run.complete()['probability'].between(0, 1).all()
    assert run.evaluate_triples()['mrr'].between(0, 1).all()
    assert run.score(gone)['probability'].between(0, 0.99).all()


def test_a_benchmarks_queries_are_sampled_afterwards(
    benchmark_folder, tmp_path
):
    run = train(
        benchmark_folder, tmp_path, steps=2, predictor_share=0, **COMPLEX
    )
    assert run.dataset().origin == 'read'
    run.update(add=[('new', run.graph.relations[0], run.graph.entities[0])])
    assert run.dataset().origin == 'sampled'
    with pytest.raises(ValueError, match='another graph'):
        run.dataset(data=benchmark_folder)


@pytest.mark.parametrize(
    'model', ['scone', 'gqe', 'query2box', 'cone', 'query2particles', 'gnnqe']
)
def test_every_model_grows_and_trains_on(ring_file, tmp_path, model):
    settings = (
        TINY
        if model == 'scone'
        else {'hidden_channels': 8, 'batch_size': 16, 'valid_queries': 2}
    )
    settings = settings | {
        'predictor_share': 0.5 * (model == 'scone'),
        'calibration_share': 0,
    }
    train(ring_file, tmp_path, model=model, steps=4, device='cpu', **settings)
    grown = update(tmp_path, add=[('new', 'next', 'n0'), ('n1', 'odd', 'new')])
    further = update(tmp_path, minutes=0.002)
    assert any(
        not torch.equal(a, b)
        for a, b in zip(
            grown.model.parameters(), further.model.parameters(), strict=True
        )
    )
    resumed = train(ring_file, tmp_path, resume=True, steps=6, device='cpu')
    answers = resumed.query('SELECT ?x { ?x :odd :new }', 3)
    assert answers['x'][0] == 'n1' and answers.notna().all(axis=None)
    assert read_metrics(tmp_path)[-1]['step'] == 6


def test_a_run_whose_files_read_differently_now_resumes(tmp_path):
    text = '<a> <r> <b>, <c> . <b> <r> <c> .'
    path = write_files(tmp_path, {'a.ttl': text}) / 'a.ttl'
    run = train(path, tmp_path / 'run', steps=2, **COMPLEX)
    path.write_text(text + '<lone> <note> "It was left out" .')
    assert train(path, run.folder, resume=True, steps=3).graph.entities == [
        *'abc'
    ]
    path.write_text(text + '<c> <r> <a> .')
    with pytest.raises(ValueError, match='another graph'):
        train(path, run.folder, resume=True, steps=4)


@pytest.mark.parametrize('film', ['1', '9'])
def test_nodes_are_named_and_typed_as_in_the_run(tmp_path, film, capsys):
    edges = ':START_ID(P),:END_ID(F),:TYPE\n'
    graph = {
        'p.csv': ':ID(P),name,:LABEL\n1,Ann,Person\n',
        'f.csv': f':ID(F),name,:LABEL\n'
        f'{film},1984,Film\n8,Up,Film\n7,It,Film\n',
        'e.csv': f'{edges}1,{film},IN\n',
    }
    run = train(
        write_files(tmp_path / 'g', graph),
        tmp_path / 'run',
        steps=2,
        **COMPLEX,
    )
    p, f = ('P:', 'F:') if film == '1' else ('', '')
    changes = {
        'node.csv': ':ID(P),name,:LABEL\n5,Bo,Person\n',
        'edge.csv': f'{edges}5,8,IN\n',
        'plain.csv': f'id,type,name\n{p}6,Person,Cy\n',
        'class.csv': f'head,relation,tail\n{p}4,rdf:type,Person\n',
    }
    for name in changes:
        run.update(write_files(tmp_path, changes) / name)
    people = run.query('SELECT ?x { ?x a :Person }', reasoner='exact')
    assert set(people['x']) == {p + n for n in '1456'}
    assert (f'{p}5', 'IN', f'{f}8') in named_facts(run.graph)

    old, new = (
        pd.DataFrame({'entity': [f + film], 'name': [t], 'x': None})
        for t in ('1984', '2001')
    )
    run.update(new, old)
    assert (f + film, 'name', '2001', 'string') in named_values(run.graph)
    assert run.graph.labels[f + film] == '2001'
    run.update([(f'{f}8', 'rdf:type', 'Person')])
    assert 'they need two ids' in capsys.readouterr().err
    write_files(tmp_path, {'odd.csv': f'who,what,whom\n{p}1,IN,{f}8'})
    with pytest.raises(ValueError, match='a header or a fact'):
        run.update(tmp_path / 'odd.csv')


def test_the_file_that_was_trained_on_changes_nothing(tmp_path):
    text = '<a> <r> <b>, [ <r> <b> ; <zip> "1" ] ; <n> 1, 1.0 .'
    write_files(tmp_path, {'a.ttl': text, 'gone.ttl': '<a> <n> 1.0 .'})
    run = train(tmp_path / 'a.ttl', tmp_path / 'run', steps=2, **COMPLEX)
    assert len(run.update(tmp_path / 'a.ttl')) == 0
    changes = run.update(remove=tmp_path / 'gone.ttl')
    assert changes.to_numpy().tolist() == [['removed values', 1]]
