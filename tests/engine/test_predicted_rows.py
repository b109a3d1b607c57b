"""Rows, counts and probabilities, against every fact's own probability."""

import itertools

import numpy as np
import pandas as pd
import pytest
from company import NUM_CITIES, NUM_PEOPLE, NUM_TEAMS, with_a_tenth_hidden
from helpers import named_facts

from torch_geometric_scone.cli import main
from torch_geometric_scone.engine._predictions import Predictions
from torch_geometric_scone.graph import attribute_values
from torch_geometric_scone.training import train

PEOPLE = [f'p{i}' for i in range(NUM_PEOPLE)]
GRAPH, HIDDEN = with_a_tenth_hidden()
STATED = named_facts(GRAPH)


@pytest.fixture(scope='module')
def run(tmp_path_factory):
    GRAPH.values = attribute_values(
        [(name, 'age', i % 60) for i, name in enumerate(PEOPLE)]
    )
    GRAPH.labels = {name: name.upper() for name in PEOPLE[::2]}
    folder = tmp_path_factory.mktemp('company')
    return train(
        GRAPH,
        folder,
        model='complex',
        hidden_channels=16,
        steps=200,
        device='cpu',
    )


@pytest.fixture(scope='module')
def chances(run):
    """A relation's probabilities, with heads as rows and tails as columns."""
    names, own = run.graph.entities, run.probabilities()

    def table(relation):
        ids = (
            range(len(names)),
            [run.graph.relation_id(relation)],
            range(len(names)),
        )
        found = own.of(np.array(list(itertools.product(*ids))))
        return pd.DataFrame(found.reshape(len(names), -1), names, names)

    return {name: table(name) for name in run.graph.relations}


def predicted(run, query, count=10):
    frame = run.sparql(query, predicted=count).to_frame()
    assert (
        frame.attrs['mode'] == 'ranked'
        and frame['known'].is_monotonic_decreasing
    )
    return frame[~frame['known']]


def assert_best(rows, products):
    """``products`` has every row's probability, by its two entities."""
    own = [products[x, y] for x, y in rows[['x', 'y']].to_numpy()]
    best = products[products < 1].nlargest(len(rows))
    assert len(rows) == 10
    assert list(rows['probability']) == pytest.approx(own, rel=1e-3)
    assert own == pytest.approx(list(best), rel=1e-3)


@pytest.mark.parametrize('team', ['team0', 'team7'])
def test_whole_rows_are_ranked_by_the_product_of_their_facts(
    run, chances, team
):
    rows = predicted(
        run, f'SELECT ?x ?y {{ ?x :works_in :{team} ; :knows ?y }}'
    )
    assert_best(
        rows, chances['knows'].mul(chances['works_in'][team], axis=0).stack()
    )
    for x, y, facts in rows[['x', 'y', 'predicted_facts']].to_numpy():
        needed = {(x, 'works_in', team), (x, 'knows', y)} - STATED
        assert {(f['head'], f['relation'], f['tail']) for f in facts} == needed


def test_a_pattern_without_an_entity(run, chances):
    assert_best(
        predicted(run, 'SELECT * { ?y ^:based_in ?x }'),
        chances['based_in'].stack(),
    )


def test_filters_negations_and_optional_parts_hold_for_predicted_rows(
    run, chances
):
    rows = predicted(
        run,
        """SELECT ?x ?y ?label (?age + 1 AS ?next) {
          ?x :lives_in ?y ; :age ?age FILTER(?age > 55)
          FILTER NOT EXISTS { ?x :likes :hobby1 }
          OPTIONAL { ?x rdfs:label ?label }
        }""",
    )
    old = [
        p
        for i, p in enumerate(PEOPLE)
        if i % 60 > 55 and (p, 'likes', 'hobby1') not in STATED
    ]
    assert_best(rows, chances['lives_in'].loc[old].stack())
    assert list(rows['next']) == [int(x[1:]) % 60 + 1 for x in rows['x']]
    assert list(rows['label'].fillna('')) == [
        GRAPH.labels.get(x, '') for x in rows['x']
    ]


@pytest.mark.parametrize(
    'condition',
    [
        'FILTER(?x = :p7 && ?y != :p8)',
        'FILTER(STRENDS(STR(?x), ":p7")) FILTER(?x != ?y)',
        '?x :age ?a . ?y :age ?b FILTER((?a = 7 && ?b >= 0) && ?x IN (:p7))',
        'VALUES (?x ?n) { (:p7 1) } BIND(?n + 1 AS ?m)',
    ],
)
def test_the_search_looks_where_the_conditions_hold(run, chances, condition):
    rows = predicted(
        run,
        f'SELECT ?x ?y {{ ?x :knows ?y {"." * (condition[0] == "?")} '
        f'{condition} }}',
        3,
    )
    own = chances['knows'].loc['p7']
    assert list(rows['probability']) == pytest.approx(
        list(own[own < 1].nlargest(3)), rel=1e-3
    )
    best = rows['y'].iloc[0]
    asked = run.query(
        f'ASK {{ VALUES (?x ?y) {{ (:p7 :{best}) }} ?x :knows ?y }}'
    )
    assert asked['probability'][0] == pytest.approx(own[best], rel=1e-3)


def test_the_limit_on_rows_is_for_the_result(run):
    query = 'SELECT * { :p0 :knows ?x OPTIONAL { ?x :is_a ?k . ?y :is_a ?k } }'
    known = run.sparql(query).rows
    rows = run.sparql(query, predicted=5, max_rows=len(known) + 5).rows
    assert len(rows) == len(known) + 5


def test_known_rows_outlast_a_search_that_is_too_slow(run, monkeypatch):
    def slow(*_):
        raise TimeoutError

    monkeypatch.setattr(Predictions, '_proofs', slow)
    frame = run.query('SELECT * { :p0 :knows ?x . ?x :likes ?y }')
    assert len(frame) > 0 and 'the time ran out' in frame.attrs['note']


def test_three_variables_find_hidden_facts(run):
    rows = predicted(
        run, 'SELECT * { ?x :works_in ?t ; :lives_in ?c . ?t :is_a :team }', 30
    )
    people = [int(x[1:]) for x in rows['x']]
    is_right = rows['t'].eq([f'team{p % NUM_TEAMS}' for p in people])
    is_right &= rows['c'].eq([f'city{p % NUM_CITIES}' for p in people])
    assert is_right.mean() > 0.85


def test_a_union_and_a_limit(run):
    either = '{ { ?x :works_in ?y } UNION { ?x :lives_in ?y } }'
    rows = predicted(run, f'SELECT ?x ?y {either}', 60)
    assert {facts[0]['relation'] for facts in rows['predicted_facts']} == {
        'works_in',
        'lives_in',
    }
    limited = 'SELECT ?x ?y { :p0 :knows ?x . ?x :likes ?y } LIMIT 9'
    assert len(run.query(limited, predicted=100)) == 9


@pytest.mark.parametrize(
    'query',
    [
        'SELECT ?x { ?x :lives_in :city0 }',
        'SELECT ?x ?y { ?x :lives_in :city0 ; :likes ?y }',
    ],
)
def test_all_known_rows_come_and_unlikely_ones_only_if_asked(run, query):
    usual, asked = run.query(query), run.query(query, predicted=300)
    known = run.query(query, reasoner='exact')
    assert len(known) > 10 and usual[: len(known)].equals(known)
    assert 0 < len(usual) - len(known) <= 10
    assert usual['probability'].min() >= 0.01 > asked['probability'].min()
    assert len(run.query(query, top=3)) == 3


@pytest.mark.parametrize(
    'pattern',
    [
        '?x :lives_in :city0 MINUS { ?x :likes :hobby1 }',
        '?x :lives_in :city0 FILTER NOT EXISTS { ?x :works_in :team3 }',
        '?x :lives_in|:likes :city0',
        '?x :knows?/:lives_in :city0',
        '?x :lives_in :city0 ; :age ?a FILTER(?a > 5)',
        '{ SELECT ?y { ?y :age ?a ; :works_in :team1 } ORDER BY ?a LIMIT 1 } '
        '?y :knows ?x',
    ],
)
def test_a_tree_gets_the_reasoners_probabilities(run, pattern):
    query = f'SELECT DISTINCT ?x {{ {pattern} }}'
    degrees = run.reasoner()(run.graph.parse(query))[0]
    rows = predicted(run, query, 5)
    ids = list(map(run.graph.entity_id, rows['x']))
    assert rows.equals(predicted(run, f'{query} ORDER BY DESC(?x)', 5))
    assert len(ids) == 5 and all(rows['predicted_facts'])
    assert list(rows['probability']) == pytest.approx(degrees[ids].tolist())


def test_predicted_rows_have_their_values_and_may_beat_an_extreme(run):
    query = 'SELECT ?x ?a { ?x :works_in :team0 ; :age ?a } '
    query += 'ORDER BY DESC(?a) LIMIT 1'
    (stated,) = run.query(query)['a']
    rows = predicted(run, query, 3)
    assert list(rows['a']) == [int(x[1:]) % 60 for x in rows['x']]
    assert len(rows) == 3 and min(rows['a']) >= stated


def test_ask(run, chances):
    head, _, tail = min(fact for fact in HIDDEN if fact[1] == 'lives_in')
    (row,) = run.query(f'ASK {{ :{head} :lives_in :{tail} }}').itertuples()
    assert (row.answer, row.known) == (False, False)
    assert row.probability == pytest.approx(
        chances['lives_in'][tail][head], rel=1e-3
    )
    anywhere = run.query(f'ASK {{ :{head} :lives_in [] }}')['probability'][0]
    expected = 1 - (1 - chances['lives_in'].loc[head]).prod()
    assert anywhere == pytest.approx(expected, rel=1e-2)
    stated = run.query('ASK { ?x :knows ?y }')
    assert (stated['answer'][0], stated['probability'][0]) == (True, 1)


def test_expected_counts(run, chances):
    def counts(what, pattern):
        frame = run.query(f'SELECT (COUNT({what}) AS ?n) {{ {pattern} }}')
        assert frame.attrs['mode'] == 'expected'
        return frame['n'][0], frame['expected'][0]

    lives, likes = chances['lives_in']['city0'], chances['likes']
    assert counts('?x', '?x :lives_in :city0') == pytest.approx(
        ((lives == 1).sum(), lives.sum()), rel=1e-3
    )
    pairs, pattern = (
        likes.mul(lives, axis=0),
        '?x :lives_in :city0 ; :likes ?y',
    )
    known, expected = counts('*', pattern)
    assert known == (pairs == 1).sum().sum()
    assert expected - known == pytest.approx(
        pairs.sum().sum() - known, rel=0.05
    )
    distinct = (1 - (1 - pairs).prod()).sum()
    assert counts('DISTINCT ?y', pattern)[1] == pytest.approx(
        distinct, rel=0.02
    )
    young = lives[[p for i, p in enumerate(PEOPLE) if i % 60 < 20]].sum()
    found = counts('*', '?x :lives_in :city0 ; :age ?a FILTER(?a < 20)')[1]
    assert found == pytest.approx(young, rel=1e-3)


def test_any_query_runs_on_the_likely_facts(run, chances):
    query = (
        'SELECT ?x (COUNT(*) AS ?n) { ?x :knows ?y . ?y :knows ?x } GROUP BY '
        '?x'
    )
    stated = dict(run.query(query)[['x', 'n']].to_numpy())
    for floor in (0.5, 0.9, 0.3):
        frame = run.query(query, min_probability=floor)
        likely = chances['knows'] >= floor
        expected = (likely & likely.T).sum()
        assert dict(frame[['x', 'n']].to_numpy()) == dict(
            expected[expected > 0]
        )
        assert list(frame['known']) == [
            stated.get(x) == n for x, n in frame[['x', 'n']].to_numpy()
        ]
        assert frame.attrs['mode'] == 'threshold'
    assert dict(run.query(query)[['x', 'n']].to_numpy()) == stated

    (head, _, city), *_ = sorted(f for f in HIDDEN if f[1] == 'lives_in')
    path = f'ASK {{ :{head} (:lives_in|:likes)+ :{city} }}'
    assert [
        run.query(path, min_probability=p)['answer'][0] for p in (1, 0.3)
    ] == [False, True]


@pytest.mark.parametrize(
    ('query', 'cause'),
    [
        ('SELECT (COUNT(*) AS ?n) { ?x :knows ?y . ?y :knows ?x }', 'a cycle'),
        ('SELECT * { :p0 :knows ?x . :p1 :knows ?y }', 'not all connected'),
        (
            'SELECT * { :p0 :knows+ ?x . ?x :age ?a }',
            'no triple of one relation',
        ),
        ('SELECT (MAX(?x) AS ?m) { :p0 :knows ?x }', 'an aggregate'),
        ('SELECT * { ?x :knows ?y } ORDER BY ?x LIMIT 9999', 'of an order'),
        ('SELECT (COUNT(DISTINCT ?a) AS ?n) { :p0 :knows/:age ?a }', 'values'),
    ],
)
def test_a_result_says_when_nothing_is_predicted(run, query, cause):
    frame = run.query(query)
    assert frame.attrs['mode'] == 'stated' and cause in frame.attrs['note']
    assert frame['known'].all()


def test_explanations_on_the_command_line(run, capsys):
    query = 'SELECT ?x ?c { ?x :works_in :team0 ; :lives_in ?c ; :age 0 }'
    frame = run.query(query, explain=True)
    for x, city, steps in frame[['x', 'c', 'explanation']].to_numpy():
        facts = {
            (s['head'], s['relation'], s['tail']): s['status'] for s in steps
        }
        for fact in ((x, 'works_in', 'team0'), (x, 'lives_in', city)):
            assert facts[fact] == ('stated' if fact in STATED else 'predicted')
    assert (
        main(
            [
                'query',
                str(run.folder),
                query.replace('; :age 0', ''),
                '--explain',
            ]
        )
        == 0
    )
    out, err = capsys.readouterr()
    assert '1.000  known' in out and 'predicted' in out and 'The rule' in out
    assert 'Known rows come first' in err
