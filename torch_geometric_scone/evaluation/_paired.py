r"""Whether one model ranks the same queries better than another."""

import numpy as np
import pandas as pd

from ._metrics import averaged_shapes

_KEYS = ['query', 'shape', 'notation', 'answer']


def paired_test(first: pd.DataFrame, second: pd.DataFrame) -> pd.DataFrame:
    r"""Tests two models' difference in MRR, query by query.

    This is a two-sided paired t-test on each query's mean reciprocal rank. An
    average weighs its shapes equally, and has Welch's degrees of freedom. The
    test covers the choice of queries, and not the seed of training.

    Args:
        first (pandas.DataFrame): A result of :func:`rank_answers`.
        second (pandas.DataFrame): Another, of the same queries. Shapes that
            only one of them has are left out.

    Returns:
        A row for each shape and average, with the :obj:`difference` of the
        first MRR from the second, its 95% interval from :obj:`low` to
        :obj:`high`, the :obj:`p_value`, and the number of :obj:`queries`.
    """
    shapes = set(first['shape']), set(second['shape'])
    shared = shapes[0] & shapes[1]
    a, b = (
        table[table['shape'].isin(shared)]
        .sort_values(_KEYS)
        .reset_index(drop=True)
        for table in (first, second)
    )
    if len(a) == 0 or not np.array_equal(a[_KEYS], b[_KEYS]):
        raise ValueError('A paired test needs ranks of the same answers')
    gains = a.assign(gain=1 / a['rank'] - 1 / b['rank'])
    by_query = gains.groupby(['shape', 'query'], sort=False)['gain'].mean()
    by_shape = by_query.groupby('shape', sort=False)
    moments = by_shape.agg(['mean', 'var', 'size'])

    groups = {name: [name] for name in moments.index}
    groups |= averaged_shapes(list(groups), shapes[0] ^ shapes[1])
    rows = {
        name: _t_test(moments.loc[shapes]) for name, shapes in groups.items()
    }
    return pd.DataFrame.from_dict(rows, 'index').rename_axis('shape')


def _t_test(moments: pd.DataFrame) -> dict[str, float]:
    from scipy import stats  # Late, since it is slow to import.

    size = moments['size'].to_numpy()
    variances = moments['var'].to_numpy() / size / len(size) ** 2
    mean, error = moments['mean'].mean(), np.sqrt(variances.sum())
    if error > 0:
        law = stats.t(error**4 / (variances**2 / (size - 1)).sum())
        reach, p_value = law.isf(0.025) * error, 2 * law.sf(abs(mean) / error)
    else:  # All differences are equal, or one query cannot show a spread.
        reach, p_value = error, error + (mean == 0)
    return {
        'difference': mean,
        'low': mean - reach,
        'high': mean + reach,
        'p_value': p_value,
        'queries': size.sum(),
    }
