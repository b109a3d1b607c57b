import pytest
from company import with_a_tenth_hidden

from torch_geometric_scone.training import train


@pytest.fixture(scope='session')
def hidden():
    return with_a_tenth_hidden()[1]


@pytest.fixture(scope='session')
def run(tmp_path_factory):
    graph, _ = with_a_tenth_hidden()
    graph.labels = {'p0': 'Ada'}
    return train(
        graph,
        tmp_path_factory.mktemp('company'),
        model='complex',
        hidden_channels=16,
        steps=200,
        device='cpu',
    )
