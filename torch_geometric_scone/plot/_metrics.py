from typing import Any

from matplotlib.figure import Figure

from ..evaluation import AVERAGES, Metrics, with_averages
from ..query import NEGATION_SHAPES
from ..runs import Run, read_metrics

# By the last letter of an average's name.
_COLOURS = {'p': 'tab:blue', 'n': 'tab:orange'}
_MEANINGS = {'p': 'without negation', 'n': 'with negation'}


def training_curves(run: Run) -> Figure:
    r"""Draws the loss and the valid MRR at each of a run's validations."""
    log = _validations(run)
    steps = [entry['step'] for entry in log]
    figure = Figure((9, 3.4), layout='constrained')
    loss, mrr = figure.subplots(1, 2, sharex=True)
    loss.plot(steps, [entry['loss'] for entry in log], 'k.-')
    loss.set(xlabel='Updates', ylabel='Training loss')
    mrr.set(xlabel='Updates', ylabel='Valid MRR (%)')
    results = [with_averages(entry['valid']) for entry in log]
    ranked = results[-1]
    for name in [name for name in AVERAGES if name in ranked] or ranked:
        values = [100 * result[name]['mrr'] for result in results]
        label, colour = name, None
        if name in AVERAGES:
            label = f'{name}: {_MEANINGS[name[-1]]}'
            colour = _COLOURS[name[-1]]
        mrr.plot(steps, values, '.-', color=colour, label=label)
    mrr.axvline(_best(log)['step'], c='grey', ls=':', label='weights kept')
    mrr.set_ylim(bottom=0)
    mrr.legend(frameon=False)
    for axes in (loss, mrr):
        axes.spines[['top', 'right']].set_visible(False)
    return figure


def mrr_by_shape(metrics: Run | Metrics) -> Figure:
    r"""Draws a bar for each query shape.

    Args:
        metrics (Run or dict): A result of
            :func:`~torch_geometric_scone.training.evaluate`, or a run for its
            best validation.
    """
    title = 'MRR (%)'
    if isinstance(metrics, Run):
        metrics, title = (
            _best(_validations(metrics))['valid'],
            f'Valid {title}',
        )
    metrics = with_averages(metrics)
    shapes = [name for name in metrics if name not in AVERAGES]
    if not shapes:
        raise ValueError('No queries were ranked, so there is no MRR to draw')
    figure = Figure((max(4, 0.6 * len(shapes)), 3.4), layout='constrained')
    axes = figure.subplots()
    bars = axes.bar(
        shapes,
        [100 * metrics[shape]['mrr'] for shape in shapes],
        color=[
            _COLOURS['n' if shape in NEGATION_SHAPES else 'p']
            for shape in shapes
        ],
    )
    axes.bar_label(bars, fmt='%.1f', fontsize='small')
    axes.set(xlabel='Query shape', ylabel=title)
    axes.set_title(
        ',   '.join(
            f'{name} {100 * metrics[name]["mrr"]:.1f} ({_MEANINGS[name[-1]]})'
            for name in AVERAGES
            if name in metrics
        ),
        fontsize='medium',
    )
    axes.spines[['top', 'right']].set_visible(False)
    return figure


def _validations(run: Run) -> list[dict[str, Any]]:
    log = read_metrics(run.folder)
    if not log:
        raise ValueError(f'{run.folder} has not been validated in training')
    return log


def _best(log: list[dict[str, Any]]) -> dict[str, Any]:
    return max(log, key=lambda entry: (entry['best'], entry['step']))
