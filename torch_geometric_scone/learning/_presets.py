from collections.abc import Callable
from typing import Any

import torch

from .._processes import world_size
from ..batches import GUESS_SHARE
from ..graph import KnowledgeGraph
from ..models import (
    BUILT_IN,
    GNNQE,
    graph_inputs,
    inherited_arguments,
    model_builder,
    model_name,
)
from ._settings import CUSTOM, Settings, can_be_sharded

_FB15K_SIZE = (14_951, 2_690)
# Past this many entities, touching every row in each update costs the most.
# A GPU waits longer, since sparse updates cannot be replayed from a graph.
_SPARSE_FROM_ON_CPU, _SPARSE_FROM_ON_GPU = 10_000, 1_000_000
_LARGE_FROM, _HUGE_FROM = 10_000, 1_000_000
# Scores per shape in a validation, so that large graphs rank fewer queries.
_VALID_SCORES = 5_000_000
_FACTS_PER_QUERY = 20
_ANCHORLESS_SHARE = 1 / 32
# ComplEx gains nothing after so many passes over the facts.
_ENOUGH_PASSES = 40
# ComplEx's settings when it starts from random weights.
FROM_NOISE: dict[str, Any] = {
    'spectral_start': False,
    'lr': 0.2,
    'n3_weight': 0.05,
}
_PRETRAINING = 'pretraining_share', 'pretraining_passes'


def preset(
    name: str,
    graph: KnowledgeGraph,
    *,
    device: torch.device | str = 'cpu',
    **changes: Any,
) -> Settings:
    r"""Returns named settings for a graph.

    Args:
        name (str): :obj:`"default"` gives a useful model in minutes on a
            laptop, and keeps a predictor. That model is ArConE, unless
            :obj:`changes` has an argument that only SConE takes.
            :obj:`"small"` has nothing but SConE's published
            architecture, and :obj:`"paper"` is the recipe of its authors'
            program. ComplEx has :obj:`"default"`, and :obj:`"full"` for a GPU.
        graph (KnowledgeGraph): The graph to train on.
        device (torch.device or str, optional): The device that will train.
            (default: :obj:`"cpu"`)
        **changes (optional): As in :meth:`Settings.replace`. :obj:`model`
            selects whose preset it is.
    """
    model = model_name(changes.get('model') or _model_for(name, changes))
    presets = presets_of(model)
    if name not in presets:
        raise ValueError(
            f'The presets of {model!r} are {", ".join(map(repr, presets))} '
            f'(got {name!r})'
        )
    on_cpu = torch.device(device).type == 'cpu'
    settings = presets[name](model, graph, on_cpu)
    is_pretrained = settings.pretraining_share > 0
    if changes.get('optimizer') == CUSTOM and 'sparse' in settings.model_args:
        # Few optimisers take sparse gradients.
        settings = settings.replace(sparse=False)
    if is_pretrained and changes.get('pretraining_share') == 0:
        settings = settings.replace(embedding_lr=None)
    if changes.get('loss', 'softmax') != 'softmax' or not changes.get(
        'shared_negatives', True
    ):
        settings = settings.replace(hard_negatives=False)
    settings = settings.replace(**{'preset': name} | changes)
    if graph.num_nodes >= _HUGE_FROM and 'sharded' not in changes:
        settings = settings.replace(sharded=can_be_sharded(settings))
    if settings.spectral_start and settings.sharded and world_size() > 1:
        # No rank has room for the eigenvectors.
        settings = settings.replace(**FROM_NOISE | changes)
    if is_pretrained and changes.keys().isdisjoint(_PRETRAINING):
        return settings.replace(pretraining_passes=_ENOUGH_PASSES)
    if model not in BUILT_IN and name != 'paper':
        return _with_small_batches(settings, graph, changes)
    return settings


def _model_for(name: str, changes: dict[str, Any]) -> str:
    only_scone = inherited_arguments('scone') - inherited_arguments('arcone')
    if name != 'default':
        return 'scone'
    given = {*changes, *changes.get('model_args', ())}
    return 'scone' if only_scone & given else 'arcone'


def _with_small_batches(
    settings: Settings, graph: KnowledgeGraph, changes: dict[str, Any]
) -> Settings:
    r"""A model that reads the graph is denied the facts that a batch asks
    for, so a batch must ask for few of them."""
    with torch.random.fork_rng(devices=[]):
        if not graph_inputs(settings.bare_model(graph, graph.num_nodes)):
            return settings
    fitting = max(2, len(graph.facts['train']) // _FACTS_PER_QUERY)
    sizes = {
        'batch_size': min(settings.batch_size, fitting),
        'num_positives': 1,
    }
    return settings.replace(**{k: sizes[k] for k in sizes.keys() - changes})


def _laptop(graph: KnowledgeGraph, on_cpu: bool, **fields: Any) -> Settings:
    size = graph.num_nodes
    sparse_from = _SPARSE_FROM_ON_CPU if on_cpu else _SPARSE_FROM_ON_GPU
    is_taken = 'sparse' in inherited_arguments(fields.get('model', 'scone'))
    return Settings(
        model_args={'sparse': size >= sparse_from} if is_taken else {},
        minutes=5.0,
        calibration_share=0.05 if size < _HUGE_FROM else 0.0,
        valid_queries=min(200, max(10, _VALID_SCORES // size)),
        **fields,
    )


def _small(model: str, graph: KnowledgeGraph, on_cpu: bool) -> Settings:
    builder = model_builder(model)
    if isinstance(builder, type) and issubclass(builder, GNNQE):
        return _message_passing(model, graph, on_cpu)
    is_large = graph.num_nodes >= _LARGE_FROM
    sizes = {
        'hidden_channels': 128 if is_large else 64,
        'margin': 20.0 if is_large else 9.0,
        'mlp_channels': 384 if is_large else 256,
        'num_bases': 8,
    }
    taken = inherited_arguments(model)
    settings = _laptop(graph, on_cpu, model=model).replace(
        **{name: size for name, size in sizes.items() if name in taken}
    )
    if graph.num_nodes <= settings.num_negatives:
        # Every missing answer is a negative in every batch, which a filtered
        # softmax learns as false.
        return settings.replace(
            loss='sigmoid',
            filter_negatives=False,
            weigh_queries=True,
            negation_ratio=3.0,
        )
    return settings


def _message_passing(
    model: str, graph: KnowledgeGraph, on_cpu: bool
) -> Settings:
    r"""Each hop scores every entity, and costs a pass over the graph."""
    others = ('2p', '2i', '3p', '3i', '2in', 'inp', 'pin', 'pni')
    shares = (0.06, 0.03, *[0.01] * 6)
    return _laptop(graph, on_cpu, model=model).replace(
        shapes={'1p': 0.85, **dict(zip(others, shares, strict=True))},
        batch_size=32,
        num_positives=1,
        num_negatives=graph.num_nodes,
        lr=5e-3,
        embedding_lr=None,
        calibration_share=0.0,
        valid_queries=min(
            100, max(10, _VALID_SCORES // 25 // graph.num_nodes)
        ),
        precision='fp32',
    )


def _default(model: str, graph: KnowledgeGraph, on_cpu: bool) -> Settings:
    settings = _small(model, graph, on_cpu)
    if model == 'scone':
        return settings.replace(predictor_share=0.5)
    return settings


def _arcone(model: str, graph: KnowledgeGraph, on_cpu: bool) -> Settings:
    is_huge = graph.num_nodes >= _HUGE_FROM
    return _laptop(graph, on_cpu, model=model).replace(
        hidden_channels=128 if is_huge else 512,
        guess_share=GUESS_SHARE,
        anchorless_share=_ANCHORLESS_SHARE,
        hard_negatives=True,
        num_positives=4,
        num_negatives=256,
        negation_ratio=0.5,
        # Pretrained entities that move faster soon overfit their facts.
        embedding_lr=2e-5,
        pretraining_share=0.35,
        predictor_share=0.35,
    )


def _paper(model: str, graph: KnowledgeGraph, on_cpu: bool) -> Settings:
    is_fb15k = (graph.num_nodes, graph.num_relations) == _FB15K_SIZE
    margin = 30.0 if is_fb15k else 20.0
    return Settings(
        model=model,
        model_args={'margin': margin} if model == 'scone' else {},
        queries='stored',
        batch_size=512,
        num_positives=1,
        num_negatives=128,
        shared_negatives=False,
        filter_negatives=False,
        loss='sigmoid',
        weigh_queries=True,
        lr=5e-5,
        embedding_lr=None,
        schedule='paper',
        steps=3 * (450_000 if is_fb15k else 350_000),
        valid_every=10_000,
        valid_queries=1000,
    )


def _predictor(model: str, graph: KnowledgeGraph, on_cpu: bool) -> Settings:
    settings = _laptop(graph, on_cpu, model=model, queries='facts')
    return settings.replace(
        hidden_channels=256 if graph.num_nodes < _HUGE_FROM else 64,
        batch_size=500,
        num_negatives=256,
        optimizer='adagrad',
        lr=0.4,
        n3_weight=0.03,
        spectral_start=True,
        embedding_lr=None,
        predictor_share=0.22,
        valid_every=1000,
        # One shape is ranked, not fourteen.
        valid_queries=10 * settings.valid_queries,
    )


def _full_predictor(
    model: str, graph: KnowledgeGraph, on_cpu: bool
) -> Settings:
    return _predictor(model, graph, on_cpu).replace(
        hidden_channels=1000,
        relation_weight=0.1,
        n3_weight=0.05,
        spectral_start=False,
        sparse=False,
        num_negatives=graph.num_nodes,
        lr=0.1,
        steps=len(graph.facts['train']),  # With 500 facts each, 500 epochs.
    )


def presets_of(
    model: str,
) -> dict[str, Callable[[str, KnowledgeGraph, bool], Settings]]:
    if model == 'complex':
        return {'default': _predictor, 'full': _full_predictor}
    if model == 'arcone':
        return {'default': _arcone}
    return {'default': _default, 'small': _small, 'paper': _paper}
