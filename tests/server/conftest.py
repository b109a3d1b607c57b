import pytest
from company import with_a_tenth_hidden
from serving import serving

from torch_geometric_scone import qa
from torch_geometric_scone.graph import attribute_values
from torch_geometric_scone.training import train


@pytest.fixture(scope='session')
def served_run(tmp_path_factory):
    graph, _ = with_a_tenth_hidden()
    graph.labels = {
        'p0': 'Ada',
        'p30': '<img src=x onerror=alert(1)>',
        'p60': '=1+1',
        'city0': 'London Heathrow',
        'city1': 'Zürich-Kloten Airport',
        'city2': 'Heho Airport',
        'city3': 'Herat Airport',
    }
    graph.values = attribute_values([('p0', 'age', 36)])
    folder = tmp_path_factory.mktemp('company')
    run = train(
        graph,
        folder,
        model='complex',
        hidden_channels=16,
        steps=200,
        device='cpu',
    )
    qa.train(run, steps=10)
    return run


@pytest.fixture(scope='session')
def url(served_run):
    with serving(served_run.folder, '--mcp', '--timeout', 20) as own:
        yield own


@pytest.fixture(scope='session')
def guarded_url(served_run):
    options = (
        '--token sesame --mcp --timeout 1 --workers 1 --max-rows 500 '
        '--allow-host kg.test --allow-origin https://Editor.test/page'
    )
    with serving(served_run.folder, *options.split()) as own:
        yield own
