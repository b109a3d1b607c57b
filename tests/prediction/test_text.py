"""Descriptions and node features as evidence."""

import numpy as np
import pandas as pd
import pytest
import torch
from encoders import tiny_encoder

from torch_geometric_scone import KnowledgeGraph, _encoders
from torch_geometric_scone.prediction import _entity_text
from torch_geometric_scone.training import load_run, train

OPTIONS = {'model': 'complex', 'hidden_channels': 16, 'steps': 200}
TOPICS = {
    'kitchen': 'soup bread onions cheese pastry rice',
    'garage': 'engines tyres brakes gearboxes petrol clutches',
    'clinic': 'fever vaccines surgery asthma fractures migraines',
    'stadium': 'football tennis rugby sprinting hockey cricket',
}


def library(says):
    """Each book has one shelf, which nothing but its text or features tells,
    and an author, who keeps it in the training facts."""
    rng = np.random.default_rng(0)
    shelves = rng.choice(list(TOPICS), 600)
    triples = [(f'b{i}', 'on', s) for i, s in enumerate(shelves)]
    triples += [(f'b{i}', 'by', f'a{rng.integers(9)}') for i in range(600)]
    graph = KnowledgeGraph.from_triples(triples).split(0.1)
    rows = [(f'b{i}', 'about', says(s, i, rng)) for i, s in enumerate(shelves)]
    graph.values = pd.DataFrame(
        rows, columns=['entity', 'attribute', 'value']
    ).assign(datatype='http://www.w3.org/2001/XMLSchema#string', language='')
    return graph


def on_topic(shelf, number, rng):
    return f'Volume {number} is about ' + ' and '.join(
        rng.choice(TOPICS[shelf].split(), 2)
    )


def share_of_right_shelves(run):
    graph = run.graph
    facts = graph.facts['test'][
        graph.facts['test'][:, 1] == graph.relation_id('on')
    ]
    scores = run.reasoner('graph', 'train').probabilities.rows(facts[:, :2])
    return (scores.argmax(dim=1).numpy() == facts[:, 2]).mean()


def test_a_description_that_names_an_entity_is_quoted(tmp_path):
    graph = library(
        lambda s, i, _: f'Volume {i} is for all large {s.title()}s, they say'
    )
    run = train(graph, tmp_path, **OPTIONS)
    assert share_of_right_shelves(run) > 0.95
    run.update(
        pd.DataFrame({'entity': ['new'], 'about': ['Keep it in\nthe garage.']})
    )
    row = run.complete(entity='new', relation='on').iloc[0]
    assert (row['tail'], row['rule']) == ('garage', 'mentions')
    assert row['reason'].endswith('The text says "Keep it in the garage".')


def test_text_informs_old_and_new_entities(tmp_path, monkeypatch, capsys):
    monkeypatch.setattr(_entity_text, 'user_cache_path', lambda _: tmp_path)
    graph = library(on_topic)
    assert (
        share_of_right_shelves(train(graph, tmp_path / 'run', **OPTIONS)) < 0.5
    )
    assert 'With --text' in capsys.readouterr().err
    run = train(graph, tmp_path / 'run', resume=True, text=True)
    assert share_of_right_shelves(run) > 0.9

    about = {
        'entity': ['new'],
        'about': ['A cookbook on baking cakes and stews'],
    }
    run.update(pd.DataFrame(about))
    run.update([('b1', 'cites', 'b2')])
    found = load_run(run.folder).query('SELECT ?x { :new :on ?x }')
    assert found['x'][0] == 'kitchen'
    monkeypatch.setattr(_entity_text, 'load_encoder', pytest.fail)
    train(graph, tmp_path / 'cached', text=True, **OPTIONS | {'steps': 2})


def test_node_features_need_no_encoder(tmp_path):
    graph = library(lambda *_: '')
    facts = graph.facts_up_to('test')
    book, _, shelf = facts[facts[:, 1] == graph.relation_id('on')].T
    x = torch.randn(
        graph.num_nodes, 8, generator=torch.Generator().manual_seed(0)
    )
    x[book] = x[book] / 4 + x[shelf]
    x[shelf] = 0  # As for a type of node without features.
    graph.x = x
    assert share_of_right_shelves(train(graph, tmp_path, **OPTIONS)) > 0.9


def test_e5_gets_its_prefix(tmp_path):
    for name, prompt in (('e5-small-v2', 'query: '), ('other', '')):
        assert (
            _encoders.load_encoder(tiny_encoder(tmp_path / name))[1] == prompt
        )


def test_text_needs_a_predictor(tmp_path):
    with pytest.raises(ValueError, match='has none'):
        train(library(on_topic), tmp_path, preset='small', text=True)
