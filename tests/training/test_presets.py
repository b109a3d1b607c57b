import pytest
from helpers import random_graph

from torch_geometric_scone.training import preset


@pytest.fixture(scope='module')
def thin():
    return random_graph(num_nodes=10_000, num_facts=50)


def test_more_minutes_on_a_thin_graph_go_to_the_projection(thin):
    short, hour = (preset('default', thin, minutes=m) for m in (5, 60))
    assert short == preset('default', thin)
    assert short.pretraining_share == 0.35
    assert 60 * hour.pretraining_share == pytest.approx(2)
    assert hour.embedding_lr == pytest.approx(short.embedding_lr / 4)
    assert hour.valid_queries == 4 * short.valid_queries


def test_a_long_budget_leaves_given_settings_alone(thin):
    given = {'pretraining_share': 0.5, 'embedding_lr': 0.1, 'valid_queries': 7}
    settings = preset('default', thin, minutes=60, **given)
    assert {name: getattr(settings, name) for name in given} == given
    cold = preset('default', thin, minutes=60, pretraining_share=0)
    assert cold.pretraining_share == 0 and cold.embedding_lr is None


def test_a_long_budget_changes_no_other_preset(thin):
    dense = random_graph(num_nodes=10_000, num_facts=120_000)
    for name, graph in [('small', thin), ('paper', thin), ('default', dense)]:
        hour = preset(name, graph, minutes=60)
        assert hour == preset(name, graph).replace(minutes=60)
