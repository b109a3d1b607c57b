import re
import runpy
import sys
from functools import partial

import pytest
import torch
from helpers import REPOSITORY

from torch_geometric_scone import Query, SConE, training
from torch_geometric_scone.models import GQE, GraphInput


@pytest.fixture
def run_example(monkeypatch, capsys):
    def call(name, *arguments):
        monkeypatch.setattr(sys, 'argv', [name, *map(str, arguments)])
        runpy.run_path(str(REPOSITORY / 'examples' / name))
        out = capsys.readouterr().out
        return out, [float(x) for x in re.findall(r'Loss: ([\d.]+)', out)]

    return call


def test_train_scone(run_example, ring_file, monkeypatch):
    monkeypatch.setattr(
        training, 'guess_facts', partial(training.guess_facts, minutes=0.02)
    )
    out, losses = run_example(
        'train_scone.py', '--dataset', ring_file, '--steps', 60, '--epochs', 2
    )
    assert losses[1] < losses[0]
    assert len(losses) == 2 and 'mean_p' in out and 'test split' in out


def test_gnn_reasoner(run_example, benchmark_folder):
    out, losses = run_example(
        'gnn_reasoner.py', '--dataset', benchmark_folder, '--epochs', 4
    )
    assert losses[-1] < 0.8 * losses[0]
    assert re.search(r'^2u +\d.*^avg_n', out, re.DOTALL | re.MULTILINE)


def test_train_scone_has_the_papers_recipe(
    benchmark_folder, graph, monkeypatch
):
    flags = f'--dataset {benchmark_folder} --preset paper --steps 4 --epochs 4'
    monkeypatch.setattr(sys, 'argv', ['train_scone.py', *flags.split()])
    monkeypatch.setattr(SConE, 'test', lambda *_: {})  # Ranking takes longest.
    rates, step = [], torch.optim.Adam.step

    def recorded(self):
        rates.append((self.param_groups[0]['lr'], len(self.state) == 0))
        step(self)

    monkeypatch.setattr(torch.optim.Adam, 'step', recorded)
    names = runpy.run_path(str(REPOSITORY / 'examples/train_scone.py'))
    paper = training.preset('paper', graph)
    batches = dict(names['loader'].stream.settings.replace(seed=paper.seed))
    assert batches.items() <= dict(paper).items()
    assert names['loss_function'] is training.sigmoid_loss
    names['model'].load_state_dict(paper.build_model(graph).state_dict())
    assert names['model'].margin == paper.model_args['margin']
    lr = paper.lr
    assert rates == [
        (lr, True),
        (lr, False),
        (lr / 5, True),
        (lr / 5 / 5, True),
    ]


def test_a_run_answers_after_a_pass_with_gradients(benchmark_folder, tmp_path):
    class Keeping(GQE):
        """Keeps its GNN's output, as examples/gnn_reasoner.py does."""

        def __init__(self, num_nodes, num_relations):
            super().__init__(num_nodes, num_relations, 4)
            self.graph = GraphInput()

        def forward(self, query, candidates=None):
            self.kept = [2 * weight for weight in self.parameters()]
            return super().forward(query, candidates)

    run = training.train(benchmark_folder, tmp_path, model=Keeping, steps=1)
    query = Query.anchor(0).project(0)
    run.model(query).sum().backward()
    assert len(run.query(query, top=3)) > 0
    assert run.model.graph.split == 'train'
