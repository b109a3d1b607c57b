r"""The graph that a model may read."""

from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np
import torch
from torch import Tensor
from torch.nn import Module

from ..query import QueryArrays
from ._adjacency import Adjacency
from ._asked import asked_edges
from ._graph import KnowledgeGraph


class GraphInput(Module):
    r"""Gives the model that holds it the graph to read.

    Training and :func:`~torch_geometric_scone.runs.load_run` fill it with the
    train facts, and :func:`set_graph` with any others. It has
    :obj:`edge_index` and :obj:`edge_type`, inverses included, the node
    features :obj:`x` or :obj:`None`, and :obj:`num_nodes`. None of them is
    saved with the weights.

    While a training batch is scored, the edges lack the facts that it asks
    for: those by which a query's last hops reach its drawn answers. Otherwise
    a model would learn to read the answers off the graph.

    Args:
        hidden_share (float, optional): The chance that such a fact is hidden.
            Below 1, a model also learns to trust stated facts.
            (default: :obj:`1.0`)
    """

    edge_index: Tensor
    edge_type: Tensor
    x: Tensor | None

    def __init__(self, hidden_share: float = 1.0) -> None:
        super().__init__()
        if not 0 <= hidden_share <= 1:
            raise ValueError(
                f"'hidden_share' must lie in [0, 1] (got {hidden_share})"
            )
        self.hidden_share = hidden_share
        self.num_nodes = 0
        self.split: str | None = None
        self.adjacency: Adjacency | None = None
        for name in ('edge_index', 'edge_type', 'x'):
            self.register_buffer(name, None, persistent=False)

    def forward(self) -> tuple[Tensor, Tensor]:
        r"""Returns :obj:`edge_index` and :obj:`edge_type`."""
        if self.adjacency is None:
            raise ValueError(
                'The model has no graph to read: call set_graph(model, graph)'
            )
        return self.edge_index, self.edge_type

    def _fill(
        self, graph: KnowledgeGraph, split: str, device: torch.device
    ) -> None:
        self.adjacency = facts = graph.adjacency(split)
        self.num_nodes, self.split = graph.num_nodes, split
        head, relation, tail = facts.leaving()
        self.edge_index = torch.tensor(np.stack([head, tail]), device=device)
        self.edge_type = torch.tensor(relation, device=device).long()
        self.x = None if graph.x is None else graph.x.to(device)

    def _hide(self, queries: QueryArrays, answers: Tensor) -> None:
        edge_index, edge_type = self()
        assert self.adjacency is not None
        asked = asked_edges(self.adjacency, queries, answers.cpu().numpy())
        is_hidden = torch.rand(len(asked), device='cpu') < self.hidden_share
        is_kept = np.ones(len(edge_type), bool)
        is_kept[asked[is_hidden.numpy()]] = False
        kept = torch.tensor(np.flatnonzero(is_kept), device=edge_type.device)
        self.edge_index, self.edge_type = edge_index[:, kept], edge_type[kept]

    def __repr__(self) -> str:
        return f'{self.__class__.__name__}(hidden_share={self.hidden_share})'


def graph_inputs(model: object) -> list[GraphInput]:
    modules = model.modules() if isinstance(model, Module) else ()
    return [module for module in modules if isinstance(module, GraphInput)]


def set_graph(
    model: Module, graph: KnowledgeGraph, split: str = 'train'
) -> None:
    r"""Gives a graph to each :class:`GraphInput` of a model.

    The ids must mean what they meant in training.
    :meth:`Run.with_graph <torch_geometric_scone.runs.Run.with_graph>` matches
    another graph's relations by name.

    Args:
        model (torch.nn.Module): The model.
        graph (KnowledgeGraph): The graph.
        split (str, optional): The last split whose facts the model may read.
            (default: :obj:`"train"`)
    """
    if not (inputs := graph_inputs(model)):
        raise ValueError(f'{type(model).__name__} reads no graph')
    if hasattr(model, 'takes_candidates'):  # Only query embeddings have it.
        if model.num_relations != graph.num_relations:
            raise ValueError(f'{model} has other relations than {graph}')
        vars(model)['num_nodes'] = graph.num_nodes
    device = next(model.parameters(), torch.empty(0)).device
    for graph_input in inputs:
        graph_input._fill(graph, split, device)


@contextmanager
def asked_facts_hidden(
    model: Module, queries: QueryArrays, answers: Tensor
) -> Iterator[None]:
    whole = {graph_input: graph_input() for graph_input in graph_inputs(model)}
    try:
        for graph_input in whole:
            graph_input._hide(queries, answers)
        yield
    finally:
        for graph_input, edges in whole.items():
            graph_input.edge_index, graph_input.edge_type = edges
