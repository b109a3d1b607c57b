"""A made-up graph whose regularities are known."""

import random

from torch_geometric_scone import KnowledgeGraph

NUM_PEOPLE, NUM_TEAMS, NUM_CITIES = 300, 30, 6


def company_triples():
    """People live where their team is based, and know some of its members,
    who know them too. Their hobbies are random."""
    rng, triples = random.Random(0), set()
    for team in range(NUM_TEAMS):
        triples.add((f'team{team}', 'based_in', f'city{team % NUM_CITIES}'))
        triples.add((f'team{team}', 'is_a', 'team'))
    for person in range(NUM_PEOPLE):
        name, team = f'p{person}', person % NUM_TEAMS
        triples.add((name, 'is_a', 'person'))
        triples.add((name, 'works_in', f'team{team}'))
        triples.add((name, 'lives_in', f'city{team % NUM_CITIES}'))
        triples.add((name, 'likes', f'hobby{rng.randrange(20)}'))
        for other in rng.sample(range(team, NUM_PEOPLE, NUM_TEAMS), 2):
            if other != person:
                triples.add((name, 'knows', f'p{other}'))
                triples.add((f'p{other}', 'knows', name))
    return sorted(triples)


def with_a_tenth_hidden():
    """Returns the graph, split as a file's would be, and what it lacks."""
    rng, triples = random.Random(1), company_triples()
    hidden = set(rng.sample(triples, len(triples) // 10))
    stated = [triple for triple in triples if triple not in hidden]
    return KnowledgeGraph.from_triples(stated).split(), hidden
