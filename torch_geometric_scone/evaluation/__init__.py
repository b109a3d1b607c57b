r"""Ranks, metrics and their tables."""

from ._answerable import answerable as answerable, listed as listed
from ._fact_metrics import evaluate_triples as evaluate_triples
from ._metrics import (
    AVERAGES as AVERAGES,
    Metrics as Metrics,
    check_answers as check_answers,
    evaluate,
    evaluation_mode as evaluation_mode,
    format_metrics,
    rank_answers,
    rank_queries as rank_queries,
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
