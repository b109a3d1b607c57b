"""What people declare of relations, and their verdicts on facts."""

import shutil

import networkx
import pandas as pd
import pytest
from helpers import named_facts, rows_of, write_files
from shop import write_shop

from torch_geometric_scone.cli import main
from torch_geometric_scone.datasets import load_graph
from torch_geometric_scone.training import load, load_run

NAMES = ['head', 'relation', 'tail']
LIKE = 'source,type,target,score\na,like,b,1\nb,like,c,2\nc,in,d,'


@pytest.fixture
def own(run, tmp_path):
    return load_run(shutil.copytree(run.folder, tmp_path / 'run'))


def test_a_symmetric_relation_is_known_from_both_ends(tmp_path):
    data, out = (
        write_files(tmp_path, {'g.csv': LIKE}) / 'g.csv',
        tmp_path / 'r',
    )
    assert (
        main(
            [
                'load',
                str(data),
                '--out',
                str(out),
                '--declare',
                'like=symmetric',
            ]
        )
        == 0
    )
    run = load_run(out)
    asked = 'SELECT ?x ?n { :b :like ?x {| :score ?n |} } ORDER BY ?x'
    assert rows_of(run.graph, asked) == [('a', 1), ('c', 2)]
    run.update([('d', 'like', 'a')], [('c', 'like', 'b')])
    assert rows_of(run.graph, asked) == [('a', 1)]
    pairs = {h + t for h, r, t in named_facts(run.graph) if r == 'like'}
    assert pairs == {'ab', 'ba', 'ad', 'da'}
    run.update(declare={'like': 'none', 'in': 'symmetric'})
    assert load_run(out).graph.traits == {'in': ['symmetric']}
    assert ('d', 'in', 'c') in named_facts(run.graph)
    for wrong, cause in (
        ({'in': 'odd'}, 'can be declared'),
        ({'on': 'complete'}, 'no relation'),
    ):
        with pytest.raises(ValueError, match=cause):
            run.update(declare=wrong)


def test_what_files_declare(tmp_path):
    text = """PREFIX : <http://x.org/> PREFIX owl: <http://www.w3.org/2002/07/owl#>
    :wed a owl:SymmetricProperty, owl:FunctionalProperty . :a :wed :b ."""
    graph = load_graph(write_files(tmp_path, {'g.ttl': text}) / 'g.ttl')
    assert graph.traits == {'wed': ['single-valued', 'symmetric']}
    assert rows_of(graph, 'SELECT ?x { :b :wed ?x }') == [('a',)]
    run = load(tmp_path / 'g.ttl', tmp_path / 'owl', declare={'wed': 'none'})
    assert run.update(tmp_path / 'g.ttl').empty
    traits = load_graph(write_shop(tmp_path / 'shop.db')).traits
    assert traits['customer'] == ['single-valued'] and 'line' not in traits

    run = load(networkx.path_graph('abc'), tmp_path / 'run')
    run.update(remove=[('b', 'edge', 'a')])
    assert named_facts(run.graph) == {('b', 'edge', 'c'), ('c', 'edge', 'b')}


def test_declarations_change_the_predictions(own):
    own.update(
        declare={
            'knows': 'symmetric',
            'likes': 'complete',
            'lives_in': 'single-valued',
        }
    )
    assert own.complete(relation='likes').empty
    found = own.complete(relation='knows', top=50)
    assert (
        len({frozenset(pair) for pair in found[['head', 'tail']].to_numpy()})
        == 50
    )
    back = own.score(found[NAMES[::-1]].set_axis(NAMES, axis=1))
    assert list(back['probability']) == pytest.approx(
        list(found['probability']), rel=1e-3
    )
    settled = {h for h, r, _ in named_facts(own.graph) if r == 'lives_in'}
    assert settled.isdisjoint(
        own.complete(relation='lives_in', top=5000)['head']
    )


def test_no_answer_rests_on_a_rejected_fact(own):
    best = own.complete(relation='lives_in', top=1)[NAMES]
    person, _, city = best.iloc[0]
    stated = next(
        f for f in sorted(named_facts(own.graph)) if f[1] == 'based_in'
    )
    for edit in (best, [stated]):
        own.update(reject=edit)
        assert own.update(reject=edit).empty
    again = load_run(own.folder)
    assert list(again.score([tuple(best.iloc[0]), stated])['probability']) == [
        0,
        0,
    ]
    for asked in ('?x :lives_in :{}', '?x :lives_in :{} ; :is_a ?y'):
        found = again.query(
            f'SELECT * {{ {asked.format(city)} }}', predicted=500
        )
        assert person not in set(found['x'])
    with pytest.raises(ValueError, match='both added and rejected'):
        own.update(best, reject=best)
    with pytest.raises(ValueError, match="no entity 'nobody'"):
        own.update(reject=[('nobody', 'knows', 'p1')])
    own.update(best)
    assert len(own.graph.rejected) == 1


def test_false_rows_are_rejected(tmp_path):
    def table(*rows):
        return pd.DataFrame(map(tuple, rows), columns=[*NAMES, 'negated'])

    run = load(table('arb0', 'brc0', 'arc1', 'arz1'), tmp_path / 'run')
    assert load_run(run.folder).graph.rejected.tolist() == [[0, 0, 2]]
    run.update(table('cra0', 'cra1', 'arz1'), reject=table('brc1', 'arb0'))
    assert run.graph.rejected.tolist() == [[0, 0, 2], [1, 0, 2]]
    assert named_facts(run.graph) == {tuple('arb'), tuple('cra')}
    splits = {'train': table('arb0', 'brc0'), 'test': table('arc1', 'cra0')}
    assert len(load_graph(splits).rejected) == 0


def test_verdicts_teach_which_facts_to_trust(own):
    mutual = own.complete(relation='knows', top=60)[NAMES]
    homes = own.complete(relation='lives_in', top=20)[NAMES]
    assert own.score(mutual[30:])['probability'].mean() > 0.7
    own.update(homes[:10], reject=mutual[:30])
    for each in (own, load_run(own.folder)):
        assert each.score(mutual[30:])['probability'].mean() < 0.3
        assert each.score(homes[10:])['probability'].mean() > 0.7
    own.update(mutual[:30])
    assert own.score(mutual[30:])['probability'].mean() > 0.7


@pytest.mark.parametrize(
    'traits', ['single-valued', 'single-valued,symmetric']
)
def test_a_declared_single_value_holds_in_any_direction(own, traits):
    own.update(declare={'knows': traits, 'likes': 'complete'})
    filled = {h for h, r, _ in named_facts(own.graph) if r == 'knows'}
    assert filled.isdisjoint(own.complete(relation='knows', top=500)['head'])
    for asked in (':knows :p1', ':likes :hobby1'):
        found = own.query(f'SELECT ?x {{ ?x {asked} }}', predicted=300)
        assert filled.isdisjoint(found.query('not known')['x'])


def test_a_symmetric_fact_counts_once(own):
    own.update(declare={'knows': 'symmetric'})
    found = own.query('SELECT * { ?x :knows ?y . ?y :knows ?x }', predicted=1)
    x, y, chance = found[['x', 'y', 'probability']].iloc[-1]
    assert chance == pytest.approx(
        own.score([(x, 'knows', y)])['probability'][0], rel=1e-3
    )


def test_a_symmetric_foreign_key_is_replaced_whole(tmp_path):
    sql = """CREATE TABLE u (id INTEGER PRIMARY KEY, wed REFERENCES u);
    INSERT INTO u VALUES (1, 2), (2, NULL), (3, NULL);"""
    run = load(
        write_shop(tmp_path / 'a.db', sql),
        tmp_path / 'run',
        declare={'wed': 'symmetric'},
    )
    run.update({'u': pd.DataFrame({'id': [1], 'wed': [3]})})
    asked = 'SELECT * { ?a :wed ?b } ORDER BY ?a'
    assert rows_of(run.graph, asked) == [('u:1', 'u:3'), ('u:3', 'u:1')]
