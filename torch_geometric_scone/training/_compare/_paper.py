r"""The rows and columns of the paper's tables."""

from collections.abc import Sequence
from typing import Any, NamedTuple


class PaperTable(NamedTuple):
    title: str
    shapes: Sequence[str] = ()
    counts_parameters: bool = False


PAPER_TABLES = {
    'models': PaperTable('Table 1: models'),
    'projection': PaperTable(
        'Table 2: projection networks', ['1p', '2i', 'ip', '2u'], True
    ),
    'conjunction': PaperTable(
        'Table 3: conjunction rules', ['2i', '3i', 'ip', 'pi']
    ),
    'psi': PaperTable('Table 4, left: the weight of the axis distance'),
    'dimension': PaperTable(
        'Table 4, right: dimensions', counts_parameters=True
    ),
    'delta': PaperTable('Table 10: the axis between disjoint sectors'),
}

_MODELS = ('GQE', 'Query2Box', 'Query2Particles', 'ConE', 'SConE')
_SHARES = (0.0, 0.1, 0.5, 0.9, 1.0)
_SWEEPS: dict[str, tuple[str, Sequence[Any]]] = {
    'conjunction': (
        'rule',
        ('none', 'complete', 'partial', 'all', 'circular'),
    ),
    'psi': ('psi', _SHARES),
    'dimension': ('hidden_channels', (64, 128, 256, 400, 512)),
    'delta': ('delta', _SHARES),
}


def rows_of(table: str, base: dict[str, Any]) -> dict[str, dict[str, Any]]:
    r"""What each row changes in a SConE with the arguments ``base``."""
    if table == 'models':
        return {name: {'model': name.lower()} for name in _MODELS}
    if table == 'projection':
        doubled = 2 * base['hidden_channels']
        return {
            'MLP': {'branches': ['mlp']},
            'MLP, 2d': {'branches': ['mlp'], 'hidden_channels': doubled},
            'transform': {'branches': ['transform']},
            'both': {},
        }
    name, values = _SWEEPS[table]
    return {str(value): {name: value} for value in values}
