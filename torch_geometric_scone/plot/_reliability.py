from matplotlib.figure import Figure

from .. import prediction
from ..runs import Run


def reliability(run: Run) -> Figure:
    r"""Draws how often completions are true against their probabilities.

    The run's test facts are hidden. One line is the share of the completions
    that are found among them, which is right if the graph lacks nothing else.
    The other is scaled up to all that the graph is assumed to lack. A bar
    spans two standard errors each way, and a number counts the completions.
    """
    predictor = run.require_predictor()
    table = prediction.reliability(predictor, run.graph)
    figure = Figure((4.8, 4.4), layout='constrained')
    axes = figure.subplots()
    axes.plot([0, 1], [0, 1], c='grey', ls=':')
    x, y = table['probability'], table['true']
    assumed = f'If the graph lacks {100 * predictor.missing:.2g}% of its facts'
    axes.errorbar(x, y, 2 * table['error'], fmt='o-', capsize=2, label=assumed)
    axes.plot(
        x, table['found'], 's--', ms=4, label='If it lacks only the test facts'
    )
    for place, row in enumerate(table.itertuples()):
        axes.annotate(
            f'{row.facts:,}',
            (x[place], y[place]),
            (3, 8),
            textcoords='offset points',
            size=8,
            rotation=90,
        )
    axes.set(xlabel='Probability', ylabel='Share that is true')
    axes.set(xlim=(0, 1.05), ylim=(0, 1.15))
    axes.set_title('Completions, with the test facts hidden', size='medium')
    axes.legend(loc='lower right', fontsize='small', frameon=False)
    axes.spines[['top', 'right']].set_visible(False)
    return figure
