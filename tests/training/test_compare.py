import json
import signal
import statistics

import pandas as pd
import pytest
from helpers import REPOSITORY, assert_same_run

from torch_geometric_scone.cli import main
from torch_geometric_scone.reasoning import ExactReasoner
from torch_geometric_scone.training import (
    Updater,
    compare,
    evaluate,
    format_comparison,
    load_run,
)

OPTIONS = {
    'steps': 3,
    'hidden_channels': 8,
    'batch_size': 16,
    'valid_queries': 1,
    'max_queries': 3,
    'precision': 'fp32',
    'device': 'cpu',
}


def test_every_row_is_the_run_that_it_names(benchmark_folder, tmp_path):
    result = compare(benchmark_folder, tmp_path, seeds=[0], **OPTIONS)
    assert [len(rows) for rows in result.values()] == [5, 4, 5, 5, 5, 5]
    # Five tables share the unchanged SConE.
    assert len(list(tmp_path.glob('*-seed-0'))) == 29 - 4
    for table, row, name, arguments in [
        ('models', 'ConE', 'cone', {'hidden_channels': 8}),
        ('psi', '0.1', 'scone-psi-0.1', {'psi': 0.1}),
        ('conjunction', 'none', 'scone-rule-none', {'rule': 'none'}),
        (
            'projection',
            'MLP, 2d',
            'scone-branches-mlp-hidden_channels-16',
            {'branches': ['mlp'], 'hidden_channels': 16},
        ),
    ]:
        run = load_run(tmp_path / f'{name}-seed-0')
        assert arguments.items() <= run.settings.model_args.items()
        metrics = evaluate(run.model, run.dataset().select(per_shape=3))
        assert result[table][row][0]['metrics'] == metrics
    lines = format_comparison(result).splitlines()
    assert lines[2].split()[:3:2] == ['GQE', '-']


def test_continues_where_it_stopped(benchmark_folder, tmp_path, monkeypatch):
    def grid(name, seeds):
        options = OPTIONS | {'tables': ['projection'], 'seeds': seeds}
        return compare(benchmark_folder, tmp_path / name, **options)

    def counted(self, *args):
        steps.append(self.step)
        if len(steps) == 5:
            signal.raise_signal(signal.SIGINT)
        return update(self, *args)

    expected, update, steps = grid('whole', [0, 1]), Updater.__call__, []
    monkeypatch.setattr(Updater, '__call__', counted)
    with pytest.raises(KeyboardInterrupt):
        grid('cut', [0])
    assert grid('cut', [0, 1]) == expected
    assert steps == [0, 1, 2] * 8
    for run in (tmp_path / 'whole').glob('*-seed-*'):
        assert_same_run(run, tmp_path / 'cut' / run.name)

    both = expected['projection']['both']
    a, b = (100 * result['metrics']['avg_p']['mrr'] for result in both)
    spread = f'{(a + b) / 2:.1f}±{statistics.stdev([a, b]):.1f}'
    row = format_comparison(expected).splitlines()[5]
    assert a != b and row.split()[:2] == ['both', spread]


def test_the_command_and_bad_input(benchmark_folder, tmp_path, capsys):
    def scone(*options, out=tmp_path / 'grid', status=1):
        fixed = '--tables models --seeds 4 --steps 1 --max-queries 1'
        words = ['compare', benchmark_folder, '--out', out, *fixed.split()]
        assert main([*map(str, words), *options]) == status
        return capsys.readouterr()

    assert 'varied by the comparison' in scone('--set=psi=0').err
    assert "'num_bases' for the model 'gqe'" in scone('--set=num_bases=2').err
    assert 'positive' in scone('--set=hidden_channels=0').err
    assert 'twice' in scone('--set=steps=2').err
    assert not (tmp_path / 'grid').exists()
    result = json.loads(scone('--json', status=0).out)
    assert result['models']['GQE'][0]['seed'] == 4
    assert 'Table 1' in scone(status=0).out
    assert 'has the steps 1, not 2' in scone('--steps=2').err
    assert 'not empty' in scone(out=tmp_path).err


def test_reasoners_as_rows_and_the_files(benchmark_folder, tmp_path):
    def stated(run):
        return ExactReasoner(run.graph, 'train')

    rows = {
        '=50% & a_b': {'model': 'gqe'},
        'stated': {'model': 'gqe', 'reasoner': stated},
        'walked': {'model': 'gqe', 'reasoner': 'graph'},
        'ComplEx': {'model': 'complex'},
    }
    options = OPTIONS | {'models': rows, 'seeds': [0, 1]}
    result = compare(
        benchmark_folder, tmp_path, by_missing_facts=True, **options
    )
    assert len(list(tmp_path.glob('*-seed-0'))) == 2
    run = load_run(tmp_path / 'complex-seed-1')
    expected = evaluate(
        run.reasoner('graph', 'train'),
        run.dataset().select(per_shape=3),
        by_missing_facts=True,
    )
    assert result['models']['ComplEx'][1]['metrics'] == expected

    table = pd.read_csv(tmp_path / 'results.csv')
    assert '\t=50% & a_b' in set(table['row'])  # No spreadsheet runs it.
    part = table.query('row == "ComplEx" and seed == 1 and shape == "2p"')
    assert part.set_index('answers')['mrr'].to_dict() == pytest.approx(
        {'all': expected['2p']['mrr']}
        | {
            f'missing facts: {count}': row['mrr']
            for count, row in expected['2p']['by_missing_facts'].items()
        }
    )
    latex = (tmp_path / 'tables.tex').read_text()
    values = [
        100 * r['metrics']['avg_p']['mrr'] for r in result['models']['ComplEx']
    ]
    mean, spread = statistics.mean(values), statistics.stdev(values)
    assert rf'ComplEx & ${mean:.1f}_{{\pm {spread:.1f}}}$ &' in latex
    assert r'=50\% \& a\_b &' in latex and 'missing facts' in latex
    assert 'test split' in latex

    weights = (run.folder / 'model.safetensors').stat().st_mtime_ns
    options['max_queries'] = None
    facts = compare(benchmark_folder, tmp_path, triples=True, **options)
    found = facts['models']['ComplEx'][1]['metrics']['triples']
    assert found['mrr'] == pytest.approx(run.evaluate_triples().attrs['mrr'])
    assert 'Hits@10' in format_comparison(facts)
    assert (run.folder / 'model.safetensors').stat().st_mtime_ns == weights


def test_all_seeds_rank_the_same_queries(ring_file, tmp_path):
    compare(ring_file, tmp_path, models=['gqe'], seeds=[0, 1], **OPTIONS)
    a, b = (pd.read_parquet(path) for path in tmp_path.glob('*/ranks.parquet'))
    assert a.drop(columns='rank').equals(b.drop(columns='rank'))
    assert not a.equals(b)
    run = load_run(tmp_path / 'gqe-seed-1')
    assert run.dataset('test', ring_file).graph.fingerprint == (
        load_run(tmp_path / 'gqe-seed-0').graph.fingerprint
    )


def test_rows_on_another_graph(tmp_path):
    data = REPOSITORY / 'tests/fixtures/figures/inductive'
    options = {'graph': data, 'triples': True, 'seeds': [0], 'steps': 1}
    with pytest.raises(ValueError, match='cannot answer on another'):
        compare(data, tmp_path / 'grid', models=['gnnqe', 'gqe'], **options)
    assert not (tmp_path / 'grid').exists()
    result = compare(data, tmp_path / 'grid', models=['gnnqe'], **options)
    assert result['models']['GNNQE'][0]['metrics']['triples']['queries'] == 4
    latex = (tmp_path / 'grid/tables.tex').read_text()
    assert 'ranked on the other graph of inductive' in latex


def test_a_function_is_asked_again(benchmark_folder, tmp_path):
    def figure(sign, split='train'):
        def scorer(run):
            return lambda query: sign * run.reasoner('exact', split)(query)

        rows = {'mine': {'model': 'gqe', 'reasoner': scorer}}
        options = OPTIONS | {'models': rows, 'seeds': [0], 'max_queries': 10}
        result = compare(benchmark_folder, tmp_path, **options)
        return result['models']['mine'][0]['metrics']['avg_n']['mrr']

    assert figure(1) != figure(-1)
    with pytest.raises(ValueError, match='reads the test facts'):
        figure(1, 'test')
