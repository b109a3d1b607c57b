from types import SimpleNamespace

import pytest
from helpers import random_graph

from torch_geometric_scone import _budgets
from torch_geometric_scone.runs import read_notes
from torch_geometric_scone.training import Updater, _stages, preset, train


@pytest.fixture(scope='module')
def thin():
    return random_graph(num_nodes=10_000, num_facts=50)


def test_the_default_is_one_model(graph, thin):
    dense = random_graph(num_nodes=10_000, num_facts=120_000)
    expected = preset('default', graph)
    assert expected.model == 'arcone'
    for other in (thin, dense):
        assert preset('default', other).replace(sparse=False) == expected


def test_scone_is_the_papers_architecture(graph, thin):
    for data in (graph, thin):
        small = preset('small', data)
        assert small.model == 'scone'
        default = preset('default', data, model='scone')
        assert default.model_args == small.model_args
        assert default.guess_share == default.pretraining_share == 0
        assert preset('default', data, psi=0.5).model == 'scone'


def test_more_minutes_go_to_the_cones(graph, tmp_path, monkeypatch):
    def enough(validation):
        return True

    def counted(self, *args):
        kinds.append(type(self.model).__name__)
        return update(self, *args)

    update, kinds = Updater.__call__, []
    monkeypatch.setattr(Updater, '__call__', counted)
    monkeypatch.setattr(_stages, '_LEAST_PRETRAINING_STEPS', 1)
    few = {'hidden_channels': 8, 'valid_every': 1, 'predictor_share': 0}
    run = train(graph, tmp_path, minutes=60, callbacks=[enough], **few)
    assert kinds.count('ComplEx') == 40 * len(graph.facts['train']) // 500
    notes = read_notes(run.folder / 'state.safetensors')
    before = notes['seconds_before']
    # The cones get the 21 minutes that pretraining left, also of a new budget.
    for minutes in (60, 120):
        progress = run.settings.replace(minutes=minutes).progress
        ratio = progress(0, 1) / progress(0, 1, before)
        assert ratio == pytest.approx(0.95 / 0.6, rel=0.05)


def test_some_work_comes_on_top_of_a_budget(monkeypatch):
    monkeypatch.setattr(_budgets, '_uncounted_seconds', 0.0)
    clock = SimpleNamespace(monotonic=lambda: seconds)
    monkeypatch.setattr(_budgets, 'time', clock)
    seconds = 0
    budget = _budgets.Budget(10)
    seconds = 3
    with _budgets.beyond_budget():
        seconds = 100
    assert budget.seconds_left == pytest.approx(7)


def test_a_long_budget_leaves_given_settings_alone(thin):
    given = {'pretraining_share': 0.5, 'embedding_lr': 0.1, 'valid_queries': 7}
    settings = preset('default', thin, minutes=60, **given)
    assert {name: getattr(settings, name) for name in given} == given
    assert settings.pretraining_passes is None
    cold = preset('default', thin, minutes=60, pretraining_share=0)
    assert cold.pretraining_share == 0 and cold.embedding_lr is None


def test_a_long_budget_changes_no_other_preset(thin):
    for name in ('small', 'paper'):
        hour = preset(name, thin, minutes=60)
        assert hour == preset(name, thin).replace(minutes=60)
