"""Predicted rows of cyclic patterns, against scoring every binding."""

import numpy as np
import pytest


def tables(run, *names):
    graph, found = run.graph, []
    for relation in map(graph.relation_id, names):
        slots = np.column_stack(
            [range(graph.num_nodes), [relation] * graph.num_nodes]
        )
        table = run.probabilities().rows(slots).numpy()
        table[graph.adjacency('test').edges(relation)] = 1
        found.append(table)
    return found


@pytest.mark.parametrize('more', ['', '?t :is_a :team FILTER(?c != :city0)'])
def test_a_triangle_has_the_product_of_its_facts(run, more):
    works, based, lives, is_a = tables(
        run, 'works_in', 'based_in', 'lives_in', 'is_a'
    )
    chance = np.einsum('pt,tc,pc->ptc', works, based, lives)
    if more:
        chance *= is_a[:, run.graph.entity_id('team'), None]
        chance[:, :, run.graph.entity_id('city0')] = 0
    found = run.query(
        f'SELECT ?p ?t ?c {{ ?p :works_in ?t ; :lives_in ?c . ?t :based_in '
        f'?c . {more} }}',
        predicted=40,
    )
    assert found['known'].sum() == (chance == 1).sum()
    found = found.query('not known')
    ids = found[['p', 't', 'c']].map(run.graph.entity_id).to_numpy()
    said = list(found['probability'])
    assert said == pytest.approx(chance[tuple(ids.T)].clip(max=0.99), rel=1e-3)
    best = np.sort(chance[(chance < 1) & (chance > 0.01)])[::-1][:40]
    assert said == pytest.approx(best.clip(max=0.99), abs=0.02)


def test_two_facts_between_two_variables(run):
    (knows,) = tables(run, 'knows')
    found = run.query('SELECT * { ?x :knows ?y . ?y :knows ?x }', predicted=10)
    for row in found.query('not known').itertuples():
        x, y = map(run.graph.entity_id, (row.x, row.y))
        assert row.probability == pytest.approx(
            knows[x, y] * knows[y, x], rel=1e-3
        )
    assert (~found['known']).sum() == 10
