import random

import pandas as pd

from torch_geometric_scone import KnowledgeGraph
from torch_geometric_scone.query import STRING
from torch_geometric_scone.training import train


def test_a_shared_value_gives_a_fact_and_its_reason(tmp_path):
    """Nothing but its town tells a shop's depot."""
    rng = random.Random(0)
    towns = {f'shop{i}': rng.randrange(25) for i in range(600)}
    served = [(shop, 'served_by', f'depot{t}') for shop, t in towns.items()]
    sold = [
        (s, 'sells', f'ware{rng.randrange(9)}') for s in towns for _ in 'ab'
    ]
    graph = KnowledgeGraph.from_triples(served[20:] + sold).split()
    graph.values = pd.DataFrame(
        {'entity': list(towns), 'value': [f'T{t}' for t in towns.values()]}
    ).assign(attribute='town', datatype=STRING, language='')
    options = {'model': 'complex', 'hidden_channels': 8, 'steps': 200}
    without = train(graph, tmp_path, use_values=False, **options)
    assert without.score(served[:20])['probability'].mean() < 0.2

    run = train(graph, tmp_path, resume=True, use_values=True)
    for added in ([], [('shop0', 'owns', 'shop1')]):
        run.update(added)
        scored = run.score(served[:20])
        assert scored['probability'].mean() > 0.6
        assert set(scored['rule']) == {':town/^:town/:served_by'}
        fact = {
            'head': 'shop0',
            'relation': 'town',
            'tail': f'"T{towns["shop0"]}"',
        }
        assert scored['support'][0][0] == fact
        best = run.complete(relation='served_by')[['head', 'relation', 'tail']]
        assert len({*map(tuple, best.to_numpy())} & {*served}) >= 18
