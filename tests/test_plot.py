import math
from xml.etree import ElementTree

import pytest
from helpers import TINY, read_log, ring_triples
from matplotlib import rc_context
from matplotlib.patches import Wedge

from torch_geometric_scone import Cone, KnowledgeGraph, plot
from torch_geometric_scone.training import train

# Neither valid TeX nor valid XML.
NAME, SHOWN = '$\\x$<\x1b', r'$\x$<\x1b'


@pytest.fixture(scope='module')
def run(tmp_path_factory):
    triples = [*ring_triples(), (NAME, NAME, NAME)]
    graph = KnowledgeGraph.from_triples(triples).split()
    folder = tmp_path_factory.mktemp('run')
    return train(graph, folder, steps=4, valid_every=2, **TINY)


def test_curves_and_bars_show_the_log(run):
    log = read_log(run.folder)
    loss, mrr = (axes.lines[0] for axes in plot.training_curves(run).axes)
    assert loss.get_xydata().tolist() == [[e['step'], e['loss']] for e in log]
    assert list(mrr.get_ydata()) == [
        100 * e['valid']['mean_p']['mrr'] for e in log
    ]
    kept = [entry for entry in log if entry['best']][-1]['valid']
    bars = plot.mrr_by_shape(run).axes[0].patches
    assert [bar.get_height() for bar in bars] == [
        100 * row['mrr'] for name, row in kept.items() if '_' not in name
    ]


def test_sectors_and_axes_are_the_models(run):
    query = run.graph.objects('n0', 'next') | run.graph.objects('n0', 'far')
    (axes,) = plot.query_cones(run, query, top=1, dimensions=[3]).axes
    cones = Cone.unpack(run.model.embed(query)[0])
    sectors = [patch for patch in axes.patches if isinstance(patch, Wedge)]
    assert [s.theta2 - s.theta1 for s in sectors] == pytest.approx(
        cones.aperture[:, 3].rad2deg().tolist(), abs=0.02
    )
    best = run.graph.entity_id(run.query(query)['entity'][0])
    x, y = axes.lines[0].get_xydata()[1]
    assert math.atan2(y, x) == pytest.approx(
        run.model.node_emb.axis()[best, 3].item()
    )


def test_names_stay_text(run, tmp_path):
    query = run.graph.objects(NAME, NAME)
    figures = plot.query_tree(run.graph, query), plot.query_cones(run, query)
    expected = [SHOWN, SHOWN], [f'{SHOWN} (known)']
    for figure, names in zip(figures, expected, strict=True):
        with rc_context({'svg.fonttype': 'none'}):
            figure.savefig(tmp_path / 'picture.svg')
        texts = (
            ElementTree.parse(tmp_path / 'picture.svg').getroot().itertext()
        )
        assert [text for text in texts if '$' in text] == names
