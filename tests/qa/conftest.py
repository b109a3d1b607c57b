import pytest

from torch_geometric_scone import qa
from torch_geometric_scone.training import train


@pytest.fixture(scope='session')
def parsing(tmp_path_factory):
    """Gives a graph a barely trained run, and that an answerer."""

    def build(graph, *questions, **options):
        run = train(
            graph,
            tmp_path_factory.mktemp('run'),
            model='complex',
            hidden_channels=8,
            steps=5,
            valid_queries=2,
            precision='fp32',
        )
        return qa.train(run, *questions, **options)

    return build
