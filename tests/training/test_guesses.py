"""Training on what a predictor guesses."""

import signal

import numpy as np
import pytest
import torch
from helpers import SOFTMAX, TINY, assert_same_run, random_graph
from safetensors.torch import load_file, save_file

from torch_geometric_scone import KnowledgeGraph
from torch_geometric_scone.query import from_arrays
from torch_geometric_scone.reasoning import ExactReasoner
from torch_geometric_scone.training import (
    Guesses,
    TrainLoader,
    Updater,
    guess_facts,
    preset,
    train,
)

GUESSING = TINY | SOFTMAX | {'predictor_share': 0.5, 'guess_share': 0.5}
GUESSING |= {'steps': 20, 'device': 'cpu', 'calibration_share': 0.0}


def answers(graph, batch, split):
    reasoner, queries = ExactReasoner(graph, split), batch.plan.queries
    rows = [queries.take(np.array([row])) for row in range(queries.size)]
    return torch.cat([reasoner(from_arrays(row)) for row in rows]).bool()


@pytest.mark.parametrize('hard_negatives', [False, True])
def test_positives_need_a_guess_and_no_answer_counts_as_false(hard_negatives):
    graph = random_graph()
    sure, hopeless = graph.facts['val'], graph.facts['test']
    guesses = Guesses(
        np.concatenate([sure, hopeless]),
        np.repeat([1.0, 0.0], [len(sure), len(hopeless)]),
    )
    options = TINY | SOFTMAX | {'hard_negatives': hard_negatives}
    settings = preset('default', graph, **options, guess_share=0.25)
    batch = TrainLoader(graph, settings, guesses=guesses)[3]

    stated, guessed = (answers(graph, batch, s) for s in ('train', 'val'))
    assert len(batch.positive) == 32
    assert guessed.gather(1, batch.positive).all()
    is_stated = stated.gather(1, batch.positive)
    assert not is_stated[:8].any() and is_stated[8:].float().mean() > 0.5
    assert torch.equal(batch.ignore, guessed[:, batch.negative])


def test_a_loader_refuses_guesses_that_it_cannot_use():
    graph = random_graph()
    settings, facts = preset('small', graph), graph.facts['val']
    guesses = Guesses(facts, np.ones(len(facts)))
    with pytest.raises(ValueError, match='sampled afresh'):
        TrainLoader(graph, preset('paper', graph), guesses=guesses)
    with pytest.raises(ValueError, match='not those of this graph'):
        TrainLoader(
            graph, settings, guesses=guesses._replace(facts=facts + 999)
        )


def test_guessed_facts_are_the_held_out_halves_of_mutual_ones():
    rng = np.random.default_rng(0)
    pairs = np.unique(np.sort(rng.integers(200, size=(900, 2))), axis=0)
    pairs = rng.permutation(pairs[pairs[:, 0] != pairs[:, 1]])
    there = np.insert(pairs, 1, 0, axis=1)
    val, test, back = np.split(there[:, ::-1], [60, 120])
    facts = {'train': np.concatenate([there, back]), 'val': val, 'test': test}
    graph = KnowledgeGraph([f'e{i}' for i in range(200)], ['knows'], facts)
    guesses = guess_facts(graph, 0.02, device='cpu')
    likeliest = guesses.facts[:120].tolist()
    assert np.mean([fact in likeliest for fact in test.tolist()]) > 0.8


@pytest.fixture(scope='module')
def run(ring_file, tmp_path_factory):
    return train(ring_file, tmp_path_factory.mktemp('run'), **GUESSING)


def test_the_guesses_are_unstated_facts_and_change_the_model(
    run, ring_file, tmp_path
):
    facts = load_file(run.folder / 'guesses.safetensors')['facts'].tolist()
    stated = run.graph.facts['train'].tolist()
    assert facts and not any(fact in stated for fact in facts)
    plain = train(ring_file, tmp_path, **GUESSING | {'guess_share': 0.0})
    assert not (tmp_path / 'guesses.safetensors').exists()
    assert not torch.equal(plain.model.scale, run.model.scale)
    torch.testing.assert_close(
        plain.predictor.state_dict(), run.predictor.state_dict()
    )


def test_the_test_facts_have_no_say_in_the_guesses(tmp_path):
    graph, found = random_graph(), []
    for name, test in enumerate(np.array_split(graph.facts['test'][:30], 2)):
        facts = graph.facts | {'test': test}
        own = KnowledgeGraph(graph.entities, graph.relations, facts)
        train(own, tmp_path / str(name), **GUESSING)
        found.append(load_file(tmp_path / f'{name}/guesses.safetensors'))
    assert len(found[0]['facts']) > 0
    torch.testing.assert_close(*found, atol=0, rtol=0)


def test_a_resumed_run_keeps_its_guesses(
    run, ring_file, tmp_path, monkeypatch
):
    def interrupted(self, *args):
        if type(self.model).__name__ == 'SConE' and self.step == 7:
            signal.raise_signal(signal.SIGINT)
        return update(self, *args)

    update = Updater.__call__
    monkeypatch.setattr(Updater, '__call__', interrupted)
    with pytest.raises(KeyboardInterrupt):
        train(ring_file, tmp_path, **GUESSING)
    train(ring_file, tmp_path, resume=True, device='cpu')
    assert_same_run(run.folder, tmp_path)

    path = tmp_path / 'guesses.safetensors'
    stored = {key: x.clone() for key, x in load_file(path).items()}
    stored['facts'][0, 0] = 10**6
    save_file(stored, path)
    with pytest.raises(ValueError, match='guesses.safetensors is cut short'):
        train(ring_file, tmp_path, resume=True, steps=30, device='cpu')
