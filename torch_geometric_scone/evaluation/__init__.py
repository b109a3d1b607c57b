r"""Ranks, metrics and their tables.

Any callable that scores queries can be ranked, and this package imports no
model. It asks for these attributes, where a scorer has them:

* ``refusals(queries)`` marks the queries that it cannot answer, and says why.
* ``reads_facts`` says that it reads its ``graph`` up to its ``split``.
* ``scores_are_degrees`` says that its scores lie between 0 and 1.
* ``min_ranking_batch`` asks for batches of at least that size.
"""

from ._answerable import Answerable as Answerable, answerable as answerable
from ._baselines import BASELINES as BASELINES
from ._fact_metrics import (
    TRIPLES as TRIPLES,
    evaluate_triples as evaluate_triples,
    rank_triples as rank_triples,
)
from ._format import footnotes as footnotes, format_metrics
from ._metrics import (
    AVERAGES as AVERAGES,
    METRICS as METRICS,
    Metrics as Metrics,
    evaluate,
    mean_mrr,
    metrics_of as metrics_of,
    with_averages as with_averages,
)
from ._ogb_metrics import evaluate_ogb
from ._paired import paired_test
from ._ranks import (
    RankedBatch as RankedBatch,
    check_answers as check_answers,
    evaluation_mode as evaluation_mode,
    rank_answers,
    rank_table as rank_table,
    ranked_batches as ranked_batches,
    ranking_size as ranking_size,
)

__all__ = [
    'evaluate',
    'evaluate_ogb',
    'format_metrics',
    'mean_mrr',
    'paired_test',
    'rank_answers',
]
