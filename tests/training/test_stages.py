"""ComplEx, and what a run does before and after training its model."""

import signal

import pytest
import torch
from helpers import SOFTMAX, TINY, assert_same_run, devices

from torch_geometric_scone import KnowledgeGraph
from torch_geometric_scone.datasets import QueryDataset
from torch_geometric_scone.models import ComplEx
from torch_geometric_scone.reasoning import GraphReasoner
from torch_geometric_scone.training import (
    Updater,
    _trainer,
    calibrate,
    evaluate,
    load_run,
    train,
)

WARM = TINY | SOFTMAX
WARM |= {'branches': ['diagonal', 'mlp'], 'pretraining_share': 0.5}
WARM |= {'distance': 'mean', 'axis_scale': 0.2, 'hard_negatives': True}
WARM |= {'freeze_entities': True, 'sparse': True}
COMPLEX = {'model': 'complex', 'hidden_channels': 8, 'batch_size': 64}
COMPLEX |= {'predictor_share': 0.0}


@pytest.mark.parametrize('device', devices())
def test_complex_learns_and_is_calibrated(ring_file, tmp_path, device):
    run = train(ring_file, tmp_path, **COMPLEX, steps=200, device=device)
    assert run.calibration is not None
    reasoner = load_run(tmp_path, device).reasoner('graph', 'train')
    assert reasoner.calibration == run.calibration
    queries = run.dataset('test').select(per_shape=20)
    assert evaluate(reasoner, queries)['mean_p']['mrr'] > 0.8
    assert list(evaluate(run.model, queries)) == ['1p']


@pytest.mark.parametrize(
    ('options', 'at_update'),
    [
        (WARM, 4),
        (WARM, 15),
        (COMPLEX | {'sparse': True, 'num_negatives': 4, 'batch_size': 4}, 4),
    ],
)
def test_resuming_any_stage_is_exact(
    benchmark_folder, tmp_path, monkeypatch, options, at_update
):
    def counted(self, *args):
        kinds.append(type(self.model).__name__)
        if len(kinds) == at_update:
            signal.raise_signal(signal.SIGINT)
        return update(self, *args)

    options = options | {'steps': 20, 'device': 'cpu'}
    whole = train(benchmark_folder, tmp_path / 'whole', **options)
    update, kinds = Updater.__call__, []
    monkeypatch.setattr(Updater, '__call__', counted)
    with pytest.raises(KeyboardInterrupt):
        train(benchmark_folder, tmp_path / 'cut', **options)
    cut = train(benchmark_folder, tmp_path / 'cut', resume=True, device='cpu')
    assert_same_run(whole.folder, cut.folder)
    assert cut.calibration == whole.calibration is not None
    stages = ['ComplEx'] * 10 + ['SConE'] * 20
    assert kinds == (['ComplEx'] * 20 if 'model' in options else stages)
    assert not (cut.folder / 'pretraining').exists()


@pytest.mark.parametrize('freeze', [True, False])
def test_frozen_entities_stay_where_complex_put_them(
    benchmark_folder, tmp_path, freeze
):
    options = WARM | {'freeze_entities': freeze, 'steps': 10, 'device': 'cpu'}
    slow, fast = (
        train(benchmark_folder, tmp_path / str(lr), **options, lr=lr).model
        for lr in (0.001, 0.01)
    )
    assert torch.equal(slow.node_emb.weight, fast.node_emb.weight) == freeze
    assert slow.scale != fast.scale


@pytest.mark.parametrize('sign', [1, -1])
def test_calibration_learns_what_another_link_means(sign):
    """Held-out facts of one relation copy the other's, or avoid them."""
    pairs = (torch.rand(30, 30) < 0.5).logical_xor(torch.eye(30)).nonzero()
    linked, free = pairs[::2].tolist(), pairs[1::2].tolist()
    held_out = (linked if sign > 0 else free)[::3]
    facts = {
        'train': [(h, 0, t) for h, t in linked],
        'val': [(h, 2, t) for h, t in held_out],
    }
    graph = KnowledgeGraph([f'e{i}' for i in range(30)], ['a', 'b'], facts)
    queries = QueryDataset(graph, 'val').select('1p')
    reasoner = GraphReasoner(
        lambda batch: torch.zeros(len(batch.node_arg) // 2, 30), graph, 'train'
    )
    before = evaluate(reasoner, queries)['1p']['mrr']
    assert sign * calibrate(reasoner, queries, 40).linked > 0.25
    assert evaluate(reasoner, queries)['1p']['mrr'] > before

    with pytest.raises(ValueError, match='none to predict'):
        calibrate(GraphReasoner(reasoner.model, graph), queries)


def test_our_own_split_does_not_hide_that_facts_come_together(tmp_path):
    pairs = (torch.rand(40, 40) < 0.2).nonzero().tolist()
    facts = [(f'e{h}', 'wrote', f'f{t}') for h, t in pairs]
    facts += [(h, 'directed', t) for h, _, t in facts[::2]]
    graph = KnowledgeGraph.from_triples(facts).split(0.2)
    run = train(graph, tmp_path, **COMPLEX, steps=100, calibration_share=0.3)
    assert run.calibration.linked > 0 and run.calibration.implied > 0


def test_a_run_with_a_predictor_is_not_calibrated(ring_file, tmp_path):
    options = COMPLEX | {'predictor_share': 0.2, 'calibration_share': 0.1}
    run = train(ring_file, tmp_path, **options, steps=20)
    assert run.predictor is not None and run.calibration is None
    # Only the predictor's fifth of a minute is kept from the model.
    timed = run.settings.replace(minutes=1)
    assert timed.progress(0, 24) == pytest.approx(0.5)
    # A run that was stored with both shares keeps its division of the time.
    stored = timed.replace(calibration_share=0.1)
    assert stored.progress(0, 21.6) == pytest.approx(0.5)
    resumed = train(ring_file, tmp_path, resume=True, predictor_share=0)
    assert resumed.predictor is not None and resumed.calibration is None


def test_a_signal_at_the_end_of_pretraining_stops_the_run(
    benchmark_folder, tmp_path, monkeypatch
):
    def signalled(*args, **options):
        signal.raise_signal(signal.SIGINT)
        return ranked_batches(*args, **options)

    ranked_batches = _trainer.ranked_batches
    monkeypatch.setattr(_trainer, 'ranked_batches', signalled)
    with pytest.raises(KeyboardInterrupt):
        train(benchmark_folder, tmp_path, **WARM, steps=4)
    assert not (tmp_path / 'state.safetensors').exists()


def test_a_new_budget_calibrates_again_and_warns_of_pretraining(
    benchmark_folder, tmp_path, capsys
):
    def resume(**changes):
        return train(benchmark_folder, tmp_path, resume=True, **changes)

    assert (
        train(benchmark_folder, tmp_path, **WARM, steps=4).calibration is None
    )
    short, longer = (resume(calibration_share=share) for share in (0.25, 0.49))
    assert short.calibration == longer.calibration is not None  # One step.
    assert capsys.readouterr().err.count('Calibrating') == 1
    assert resume(steps=5).calibration != short.calibration
    assert 'Pretraining is over' in capsys.readouterr().err


@pytest.mark.parametrize(
    'options', [COMPLEX | {'loss': 'sigmoid'}, WARM | {'psi': 0.5}]
)
def test_a_setting_without_effect_is_refused(ring_file, tmp_path, options):
    with pytest.raises(ValueError, match='no effect'):
        train(ring_file, tmp_path, **options, steps=1)


def test_de_morgan_unions_have_no_count_of_missing_facts(benchmark_folder):
    queries = QueryDataset(benchmark_folder, 'test', de_morgan=True)
    metrics = evaluate(
        GraphReasoner(
            ComplEx(30, queries.graph.num_relations, 4), queries.graph, 'train'
        ),
        queries.select('2u', '2u-DM'),
        by_missing_facts=True,
    )
    assert list(metrics['2u']['by_missing_facts']) == ['1']
    assert 'by_missing_facts' not in metrics['2u-DM']
