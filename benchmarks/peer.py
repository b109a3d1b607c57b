"""Times a checkout of the authors' program, github.com/nlp-tlp/scone.

Its own `train_step` and `test_step` get batches that are already made, so its
data loader is left out of the timings, in its favour.
"""

import importlib.util
import itertools
from collections.abc import Iterator
from pathlib import Path
from types import SimpleNamespace
from typing import Any

import torch
from common import seconds

from torch_geometric_scone import KnowledgeGraph, Query
from torch_geometric_scone.datasets import QueryDataset
from torch_geometric_scone.query._query import to_arrays
from torch_geometric_scone.query._shapes import PATH_SHAPES, SHAPES, to_tuples

BATCH_SIZE, NUM_NEGATIVES = 512, 128


class Peer:
    def __init__(
        self, checkout: Path, graph: KnowledgeGraph, device: str = 'cpu'
    ) -> None:
        spec = importlib.util.spec_from_file_location(
            'peer_model', checkout / 'model.py'
        )
        assert spec is not None and spec.loader is not None
        module = importlib.util.module_from_spec(spec)
        spec.loader.exec_module(module)

        self.num_nodes = graph.num_nodes
        self.args = SimpleNamespace(
            cuda=device == 'cuda',
            test_batch_size=1,
            print_on_screen=False,
            test_log_steps=10**9,
        )
        self.names = {
            shape: name + '-DNF' * (name in ('2u', 'up'))
            for name, shape in SHAPES.items()
        }
        self.model = module.KGReasoning(
            nentity=graph.num_nodes,
            nrelation=graph.num_relations,
            emb_dim=400,
            gamma=20.0,
            geo='scone',
            use_cuda=self.args.cuda,
            proj_mode=(1600, 2),
            query_name_dict=self.names,
            center_reg=0.02,
            logic_mode='geometry',
            psi_axis_distance=0.9,
            distance_type='cosine',
            proj_net='rtrans_mlp',
            conj_mode='all',
            att_mode='stack',
            delta_none=0.5,
        ).to(device)

    def update_seconds(self, train: QueryDataset, repeat: int) -> float:
        """The time of an update, averaged over its cycle of three."""
        weights = [p for p in self.model.parameters() if p.requires_grad]
        optimizer = torch.optim.Adam(weights, lr=5e-5)
        paths, others = (self._batch(train, kind) for kind in (True, False))
        batches = itertools.cycle([paths, others, paths])

        def update(count: int) -> None:
            for step in range(count):
                self.model.train_step(
                    self.model, optimizer, batches, self.args, step
                )

        update(1)
        return seconds(lambda: update(3), repeat) / 3

    def ranking_seconds(self, test: QueryDataset) -> float:
        """The time to rank all entities for one query."""
        everyone = torch.arange(self.num_nodes).unsqueeze(0)
        batches, easy, hard = [], {}, {}
        for query in test:
            key, shape = _as_tuple(query), SHAPES[query.shape_name]
            easy[key] = set(query.easy_answer.tolist())
            hard[key] = set(query.answer.tolist())
            batches.append((everyone, [list(_flat(key))], [key], [shape]))

        def rank(some: list[Any]) -> None:
            self.model.test_step(
                self.model, easy, hard, self.args, some, self.names
            )

        rank(batches[:1])
        return seconds(lambda: rank(batches)) / len(batches)

    def _batch(self, train: QueryDataset, of_paths: bool) -> tuple[Any, ...]:
        shuffled = (train[i] for i in torch.randperm(len(train)).tolist())
        chosen: list[Query] = list(
            itertools.islice(
                (
                    query
                    for query in shuffled
                    if (query.shape_name in PATH_SHAPES) == of_paths
                ),
                BATCH_SIZE,
            )
        )
        return (
            torch.stack([query.answer[0] for query in chosen]).long(),
            torch.randint(self.num_nodes, (len(chosen), NUM_NEGATIVES)),
            torch.tensor([(4 + len(q.answer)) ** -0.5 for q in chosen]),
            [list(_flat(_as_tuple(query))) for query in chosen],
            [SHAPES[query.shape_name] for query in chosen],
        )


def _as_tuple(query: Query) -> Any:
    return to_tuples(SHAPES[query.shape_name], to_arrays(query))[0]


def _flat(nested: Any) -> Iterator[int]:
    for part in nested:
        yield from _flat(part) if isinstance(part, tuple) else [part]
