import dataclasses
import inspect
import math
from dataclasses import dataclass, field
from typing import Any

import torch

from ..graph import KnowledgeGraph
from ..graph._sampler import NEGATION_RATIO
from ..models import QueryEmbedding, SConE

MODELS: dict[str, type[QueryEmbedding]] = {'scone': SConE}

_CHOICES: dict[str, tuple[Any, ...]] = {
    'model': tuple(MODELS),
    'queries': ('online', 'stored'),
    'loss': ('softmax', 'sigmoid'),
    'schedule': ('linear', 'paper'),
    'precision': ('fp32', 'bf16', None),
}
_MAY_BE_ZERO = ('seed', 'steps', 'negation_ratio')
_FB15K_SIZE = (14_951, 2_690)
# Past this many entities, touching every row in each update costs the most.
# A GPU waits longer, since sparse updates cannot be replayed from a graph.
_SPARSE_FROM_ON_CPU, _SPARSE_FROM_ON_GPU = 10_000, 1_000_000
_WIDE_FROM = 10_000
# Scores per shape in a validation, so that large graphs rank fewer queries.
_VALID_SCORES = 5_000_000


@dataclass(frozen=True)
class Settings:
    r"""How a model is built and trained. Start from a :func:`preset`.

    Args:
        preset (str): The name of the preset that these started from.
        model (str): The kind of model.
        model_args (Dict[str, Any]): Its keyword arguments.
        queries (str): :obj:`"online"` samples fresh queries for every batch.
            :obj:`"stored"` shuffles a fixed training set, and takes a batch of
            paths, one of the other shapes, and another of paths.
        negation_ratio (float): Online queries of each shape with a negation,
            per query of each other shape.
        batch_size (int): Queries per update and process.
        num_positives (int): Answers drawn per query.
        num_negatives (int): Other entities drawn to contrast them with.
        shared_negatives (bool): Whether a batch shares its negatives.
        filter_negatives (bool): Whether answers are kept out of the negatives.
        loss (str): :obj:`"softmax"`, or the paper's :obj:`"sigmoid"`.
        weigh_queries (bool): Whether a query with :math:`n` answers has the
            weight :math:`1 / \sqrt{4 + n}` in the loss, rather than 1.
        lr (float): Adam's learning rate.
        embedding_lr (float, optional): That of the tables (:obj:`node_emb`,
            :obj:`rel_emb`), if it differs.
        schedule (str): :obj:`"linear"` warms up, then falls to zero over the
            budget. :obj:`"paper"` divides the rate by 5 and resets Adam at 50%
            and at 75% of it.
        steps (int, optional): The budget in updates.
        minutes (float, optional): The budget in time. Of two budgets, the
            first to run out ends training.
        valid_every (int): The least number of updates between validations.
            They are also a fifth of the updates so far apart.
        valid_queries (int): The most queries per shape that they rank.
        precision (str, optional): :obj:`"fp32"` or :obj:`"bf16"` matrix
            products. By default, whichever is faster on the device.
        cuda_graphs (bool): Whether a GPU replays its updates from CUDA graphs.
            Turn it off for a module of your own that waits for the device.
        seed (int): Decides the initial weights and every batch.
    """

    preset: str = 'default'
    model: str = 'scone'
    model_args: dict[str, Any] = field(default_factory=dict)
    queries: str = 'online'
    negation_ratio: float = NEGATION_RATIO
    batch_size: int = 256
    num_positives: int = 8
    num_negatives: int = 512
    shared_negatives: bool = True
    filter_negatives: bool = True
    loss: str = 'softmax'
    weigh_queries: bool = False
    lr: float = 2e-3
    embedding_lr: float | None = 1e-2
    schedule: str = 'linear'
    steps: int | None = None
    minutes: float | None = None
    valid_every: int = 500
    valid_queries: int = 200
    precision: str | None = None
    cuda_graphs: bool = True
    seed: int = 0

    def __post_init__(self) -> None:
        for item in dataclasses.fields(self):
            name, value = item.name, getattr(self, item.name)
            if name in _CHOICES and value not in _CHOICES[name]:
                choices = ', '.join(filter(None, _CHOICES[name]))
                raise ValueError(
                    f'{name!r} must be one of: {choices} (got {value!r})'
                )
            _check_type(name, value, item.type)
            if type(value) in (int, float) and not (
                0 < value < 2**63 or (value == 0 and name in _MAY_BE_ZERO)
            ):
                raise ValueError(f'{name!r} must be positive (got {value})')
        if self.steps is None and self.minutes is None:
            raise ValueError("Training needs a budget: 'steps' or 'minutes'")

        parameters = inspect.signature(MODELS[self.model]).parameters
        known = {
            n: p for n, p in parameters.items() if p.default is not p.empty
        }
        for name, value in self.model_args.items():
            if name not in known:
                fields = [item.name for item in dataclasses.fields(self)]
                raise ValueError(
                    f'There is no setting {name!r}. The settings are: '
                    f'{", ".join(sorted([*fields, *known]))}'
                )
            if known[name].annotation in (bool, float, int, str):
                _check_type(name, value, known[name].annotation)

    def replace(self, **changes: Any) -> 'Settings':
        r"""Returns a copy with settings or model arguments changed. A budget
        given here replaces both of the old ones."""
        names = {item.name for item in dataclasses.fields(self)}
        own = {k: v for k, v in changes.items() if k in names}
        if own.keys() & {'steps', 'minutes'}:
            own = {'steps': None, 'minutes': None} | own
        model_args = own.pop('model_args', self.model_args) | {
            k: v for k, v in changes.items() if k not in names
        }
        return dataclasses.replace(self, model_args=model_args, **own)

    def progress(self, step: int, seconds: float) -> float:
        r"""The share of the budget that has been spent."""
        by_time = seconds / (60 * self.minutes) if self.minutes else 0.0
        if self.steps is None:
            return min(1.0, by_time)
        return min(1.0, max(by_time, step / self.steps if self.steps else 1.0))

    def build_model(self, graph: KnowledgeGraph) -> QueryEmbedding:
        r"""Returns an untrained model for :obj:`graph`."""
        model = MODELS[self.model]
        return model(graph.num_nodes, graph.num_relations, **self.model_args)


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
            laptop, and follows the graph's size. :obj:`"paper"` is the recipe
            of the authors' program.
        graph (KnowledgeGraph): The graph to train on.
        device (torch.device or str, optional): The device that will train.
            (default: :obj:`"cpu"`)
        **changes (optional): As in :meth:`Settings.replace`.
    """
    if name == 'default':
        settings = _default(graph.num_nodes, torch.device(device))
    elif name == 'paper':
        is_fb15k = (graph.num_nodes, graph.num_relations) == _FB15K_SIZE
        settings = Settings(
            preset=name,
            model_args={'margin': 30.0 if is_fb15k else 20.0},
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
    else:
        raise ValueError(
            f"The presets are 'default' and 'paper' (got {name!r})"
        )
    return settings.replace(**changes)


def _default(num_nodes: int, device: torch.device) -> Settings:
    on_cpu = device.type == 'cpu'
    sparse_from = _SPARSE_FROM_ON_CPU if on_cpu else _SPARSE_FROM_ON_GPU
    settings = Settings(
        model_args={
            'hidden_channels': 64,
            'margin': 9.0,
            'num_bases': 8,
            'mlp_channels': 256,
            'sparse': num_nodes >= sparse_from,
        },
        minutes=5.0,
        valid_queries=min(200, max(10, _VALID_SCORES // num_nodes)),
    )
    if num_nodes >= _WIDE_FROM:
        return settings.replace(
            hidden_channels=128, margin=20.0, mlp_channels=384
        )
    if num_nodes <= settings.num_negatives:
        # Every missing answer is a negative in every batch, which a filtered
        # softmax learns by heart.
        return settings.replace(
            loss='sigmoid',
            filter_negatives=False,
            weigh_queries=True,
            negation_ratio=3.0,
        )
    return settings


def _check_type(name: str, value: Any, kind: Any) -> None:
    if kind == dict[str, Any]:
        kind = dict
    is_whole = type(value) is int and isinstance(0.0, kind)
    is_flag = isinstance(value, bool) and kind is not bool
    is_odd = isinstance(value, float) and not math.isfinite(value)
    if is_flag or is_odd or not (is_whole or isinstance(value, kind)):
        expected = getattr(kind, '__name__', kind)
        raise ValueError(
            f'{name!r} must be of type {expected} (got {value!r})'
        )
