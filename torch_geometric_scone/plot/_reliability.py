from matplotlib.figure import Figure

from .. import prediction
from ..runs import Run


def reliability(run: Run) -> Figure:
    r"""Draws how often completions are true against their probabilities.

    The run's test facts are hidden, and stand for all that the graph lacks.
    So the share that is true is an estimate, which can exceed 1. A bar spans
    two standard errors each way.
    """
    predictor = run._own_predictor()
    table = prediction.reliability(predictor, run.graph)
    figure = Figure((4.8, 4.4), layout='constrained')
    axes = figure.subplots()
    axes.plot([0, 1], [0, 1], c='grey', ls=':')
    x, y = table['probability'], table['true']
    axes.errorbar(x, y, 2 * table['error'], fmt='o-', capsize=2)
    for point, count in zip(
        zip(x, y, strict=True), table['facts'], strict=True
    ):
        axes.annotate(
            f'{count:,}', point, (5, -10), textcoords='offset points', size=8
        )
    axes.set(xlabel='Probability', ylabel='Estimated share that is true')
    axes.set(xlim=(0, 1.05), ylim=(0, max([1.0, *y]) + 0.1))
    axes.set_title(
        f'Completions, if the graph lacks {100 * predictor.missing:g}% of '
        f'its facts',
        fontsize='medium',
    )
    axes.spines[['top', 'right']].set_visible(False)
    return figure
