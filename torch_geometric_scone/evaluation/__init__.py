r"""Ranks, metrics and their tables."""

from ._answerable import (
    Answerable as Answerable,
    answerable as answerable,
    listed as listed,
)
from ._fact_metrics import evaluate_triples as evaluate_triples
from ._metrics import (
    AVERAGES as AVERAGES,
    Metrics as Metrics,
    RankedBatch as RankedBatch,
    check_answers as check_answers,
    evaluate,
    evaluation_mode as evaluation_mode,
    format_metrics,
    metrics_of as metrics_of,
    rank_answers,
    rank_queries as rank_queries,
    ranking_size as ranking_size,
)
from ._ogb_metrics import evaluate_ogb
from ._paired import paired_test

__all__ = [
    'evaluate',
    'evaluate_ogb',
    'format_metrics',
    'paired_test',
    'rank_answers',
]
