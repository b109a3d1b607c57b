import math
from collections import defaultdict

import numpy as np
import pytest
from company import company_triples
from helpers import fact_set, random_graph

from torch_geometric_scone import KnowledgeGraph
from torch_geometric_scone.graph import Adjacency
from torch_geometric_scone.prediction._kinds import EntityKinds
from torch_geometric_scone.prediction._mining import (
    count_rule,
    functional_directions,
    mine_rules,
)
from torch_geometric_scone.prediction._paths import (
    HUB_SIZE,
    WeightedFacts,
    best_path,
    follow,
    inverse_bodies,
    workspace,
)
from torch_geometric_scone.prediction._rules import NUM_LEVELS, level_of
from torch_geometric_scone.prediction._slot_tables import slots_of
from torch_geometric_scone.prediction._slots import slot_features
from torch_geometric_scone.prediction._type_constraints import TypeConstraints

GRAPH = random_graph(num_nodes=12, num_relations=2, num_facts=60)
FACTS = fact_set(GRAPH, 'train', 'val', 'test')
PATHS = WeightedFacts.of(GRAPH.adjacency('test'))
BODIES = [[0], [1], [0, 1], [2, 0], [0, 0, 0], [0, 1, 0], [1, 2, 3], [0, 3, 2]]


def naive_paths(source, body):
    """The paths that visit no entity twice, with their weights."""

    def tails(head, relation):
        return [t for h, r, t in FACTS if (h, r) == (head, relation)]

    paths = [[source]]
    for hop in body:
        paths = [
            [*p, t] for p in paths for t in tails(p[-1], hop) if t not in p
        ]
    return {
        tuple(path): math.prod(
            (len(tails(node, before ^ 1)) * len(tails(node, after))) ** -0.5
            for node, before, after in zip(
                path[1:], body, body[1:], strict=False
            )
        )
        for path in paths
    }


def naive_strengths(source, body):
    strengths = defaultdict(float)
    for path, weight in naive_paths(source, body).items():
        strengths[path[-1]] += weight
    return strengths


def padded(body):
    return np.array(body + [-1] * (3 - len(body)))


@pytest.mark.parametrize('body', BODIES, ids=str)
def test_strengths_equal_naive_ones_from_both_ends(body):

    def table(hops):
        rows = []
        for source in range(12):
            weights, nodes = workspace(PATHS.facts)
            follow(PATHS, source, hops, weights, nodes)
            assert not weights[1:].any()
            rows.append(weights[0, :12])
        return np.array(rows)

    naive = [naive_strengths(source, body) for source in range(12)]
    expected = np.array([[row[t] for t in range(12)] for row in naive])
    assert expected.any()
    assert table(padded(body)) == pytest.approx(expected, rel=1e-5)
    backwards = table(inverse_bodies(padded(body)[None])[0])
    assert pytest.approx(expected, rel=1e-5) == backwards.T
    for source, target in np.argwhere(expected).tolist():
        path = best_path(PATHS.facts, source, body, target)
        assert tuple(path) in naive_paths(source, body)


@pytest.mark.parametrize('body', BODIES[1:], ids=str)
def test_rules_are_counted_without_the_fact_itself(body):
    hits, cases = np.zeros((2, NUM_LEVELS), int)
    for source in range(12):
        for target, strength in naive_strengths(source, body).items():
            level = round(level_of(strength))
            cases[level] += 1
            hits[level] += (source, 0, target) in FACTS
    counted = count_rule(PATHS, tuple(padded(body)), 0)
    assert np.array_equal(counted[:2], [hits, cases])


@pytest.mark.parametrize('use_links', [True, False])
def test_mining_finds_what_the_graph_was_built_from(use_links):
    graph = KnowledgeGraph.from_triples(company_triples())
    index, ids = graph.adjacency('test'), graph.relation_id
    directions = functional_directions(index, graph.num_relations)
    assert ids('lives_in') in directions
    rules = mine_rules(
        WeightedFacts.of(index), directions, 0, use_links=use_links
    )

    def sure(relation):
        mined = rules.of_relation(ids(relation))
        is_sure = rules._confidence[mined].max(axis=1) > 0.95
        return rules.bodies[mined][is_sure].tolist()

    assert [ids('works_in'), ids('based_in'), -1] in sure('lives_in')
    assert ([ids('knows', True), -1, -1] in sure('knows')) == use_links
    assert sure('likes') == []


def test_only_people_are_in_the_domain_of_knowing():
    lonely = [t for t in company_triples() if t[1] != 'knows' or 'p0' not in t]
    graph = KnowledgeGraph.from_triples(lonely)
    index = graph.adjacency('test')
    slots = slots_of(np.arange(graph.num_nodes), [graph.relation_id('knows')])
    kinds = EntityKinds.of(index, graph.num_relations)
    _, is_outside = slot_features(index, kinds, slots)
    inside = {graph.entities[i] for i in np.flatnonzero(~is_outside)}
    assert inside == {f'p{i}' for i in range(300)}


def test_an_entity_unlike_all_members_does_not_fit_a_class():
    odd = [('licence', 'covers', 'p1'), ('newcomer', 'works_in', 'team0')]
    graph = KnowledgeGraph.from_triples(company_triples() + odd)
    index, is_a = graph.adjacency('test'), graph.relation_id('is_a')
    types = TypeConstraints(
        index,
        EntityKinds.of(index, graph.num_relations),
        functional_directions(index, graph.num_relations),
    )
    everyone, person = np.arange(graph.num_nodes), graph.entity_id('person')
    misfits = types.violations(np.array([[person, is_a ^ 1]]), everyone[None])
    names = {graph.entities[i] for i in misfits}
    assert {'licence', 'team0'} <= names and not {'newcomer', 'p1'} & names
    cells = types.violations(slots_of(everyone, [is_a]), everyone[None])
    assert list(cells) == list(misfits * graph.num_nodes + person)


def test_no_path_goes_through_a_hub():
    size = HUB_SIZE + 1
    facts = [(i, 0, size) for i in range(size)] + [(size, 2, 0), (1, 0, 2)]
    facts += [(3, 0, 2), (2, 2, 4)]
    index = Adjacency.of(np.array(facts), size + 1, 4)
    paths = WeightedFacts.of(index)

    def reached(source, body):
        weights, nodes = workspace(index)
        follow(paths, source, padded(body), weights, nodes)
        return np.flatnonzero(weights[0]).tolist()

    assert reached(1, [0]) == [2, size] and len(reached(size, [1])) == size
    assert reached(1, [0, 1]) == [3]
    assert reached(1, [0, 2]) == [4] and reached(0, [3, 1]) == []
