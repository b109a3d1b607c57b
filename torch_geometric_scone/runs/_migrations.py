r"""Turns what earlier releases stored into what this one reads. The files stay
as they are."""

from typing import Any

import pandas as pd
from torch import Tensor

from ..graph import KnowledgeGraph
from ..models import ArConE
from ..query import with_edge_names


def upgraded_settings(settings: dict[str, Any]) -> dict[str, Any]:
    r"""Up to format 2, ArConE is a SConE with other arguments. The weights of
    the two have the same names."""
    arguments, fixed = settings['model_args'], ArConE.fixed_arguments
    is_arcone = (
        settings['model'] == 'scone'
        and all(arguments.get(name) == fixed[name] for name in fixed)
        and {'hidden_channels', 'mlp_channels', 'axis_scale'} <= set(arguments)
    )
    if not is_arcone:
        return settings
    unused = {*fixed, 'num_bases'}
    kept = {k: v for k, v in arguments.items() if k not in unused}
    return settings | {'model': 'arcone', 'model_args': kept}


def upgraded_names(names: dict[str, Any]) -> dict[str, Any]:
    r"""The ``names.json`` of format 1 lists the numeric attributes itself, and
    does not say how IRIs and values were spelled. Up to format 2, it does not
    say how the graph was read, and declares nothing of its relations."""
    names = {'reading': {}, 'traits': {}} | names
    if 'tables' in names:
        return names
    return names | {
        'attributes': [tuple(row) for row in names.get('attributes', ())],
        'tables': [],
        'relation_labels': {},
        'prefixes': {},
        '_iris': [{}, {}],
        '_lacks_spellings': True,
    }


def upgraded_table(values: pd.DataFrame) -> pd.DataFrame:
    r"""Format 2 keeps the values of all parallel edges with their one fact."""
    return with_edge_names(values) if 'head' in values else values


def upgraded_split_notes(
    notes: dict[str, Any], graph: KnowledgeGraph, seed: int, is_benchmark: bool
) -> dict[str, Any]:
    r"""Format 1 does not say whether the library split the facts by pairs of
    entities. If it did, the run's seed repeats that split."""
    if 'by_pair' in notes:
        return notes
    by_pair = (
        not is_benchmark
        and graph.split(seed=seed).fingerprint == graph.fingerprint
    )
    return notes | {'by_pair': by_pair}


def upgraded_predictor(
    tensors: dict[str, Tensor], notes: dict[str, Any]
) -> tuple[dict[str, Tensor], dict[str, Any]]:
    r"""A predictor of format 2 keeps the share of missing facts that it was
    fitted for, and reads no text."""
    no_text = {'_text_weights': tensors['_bias'][:, None][:, :0]}
    return no_text | tensors, {'_is_estimated': False, 'encoder': None} | notes


def upgraded_state(state: dict[str, Tensor]) -> dict[str, Tensor]:
    r"""Format 1 does not mark sparse Adam's step as a Python number. Only that
    optimiser's step is an integer."""

    def is_unmarked(key: str) -> bool:
        return (
            key.startswith('adam/')
            and key.endswith('/step')
            and not state[key].is_floating_point()
        )

    return {
        f'{key}.number' if is_unmarked(key) else key: value
        for key, value in state.items()
    }


def upgraded_grid(
    grid: dict[str, Any], features: str | None
) -> dict[str, Any]:
    r"""The first release's ``grid.json`` names neither the version of its
    sampler nor the node features, which its models did not read. In format 1,
    each row's seed also draws the split, and the rows to come must match."""
    if grid['format'] == 1:
        grid = grid | {'format': 2, 'split_seed': None}
    return {'sampler': 1, 'features': features} | grid


_GAP_SHIFT = 3.87


def upgraded_answerer(description: dict[str, Any]) -> dict[str, Any]:
    r"""Brings a stored answerer's description to the current format.

    Format 1 has only retrievers, and no ``shortfall``. Format 2 marks the
    parser by the setting ``parser``, beside a ``retriever`` that is not used.
    It marks an incomplete graph by a fixed shift of the weight of no answer.
    """
    if knowledge := description.get('knowledge'):
        shifts = dict(knowledge['shifts'])
        if shifts.pop('no answer False', 0) == _GAP_SHIFT:
            shifts.pop('entity lacks step', 0)
            knowledge = knowledge | {'shifts': shifts, 'is_incomplete': True}
        description = description | {'knowledge': knowledge}
    settings = dict(description['settings'])
    if settings.pop('parser', False):
        settings['retriever'] = None
    return {'shortfall': ''} | description | {'settings': settings}
