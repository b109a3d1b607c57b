"""A reasoner of your own: a relational GNN places the entities on circles, a
small network follows relations, and the cone ops do the logic.
"""

import argparse
import math

import torch
from torch import Tensor
from torch.nn import Embedding, Linear
from torch_geometric.nn import MLP, RGCNConv

from torch_geometric_scone import Cone, Query
from torch_geometric_scone.datasets import QueryDataset
from torch_geometric_scone.evaluation import format_metrics
from torch_geometric_scone.functional import negation, pairwise_distance
from torch_geometric_scone.models import GraphInput, QueryEmbedding
from torch_geometric_scone.nn import ConeIntersection

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument('--dataset', default='geography', help='a name or a path')
parser.add_argument('--epochs', type=int, default=20, help='of 20 updates')
args = parser.parse_args()

device = 'cuda' if torch.cuda.is_available() else 'cpu'
test_data = QueryDataset(args.dataset, split='test').select(per_shape=200)
graph = test_data.graph


class GNNReasoner(QueryEmbedding):
    """The base class runs any mix of shapes through these operators, and
    answers a union by the best of its branches."""

    def __init__(self, num_nodes: int, num_relations: int, channels: int = 32):
        super().__init__(num_nodes, num_relations)
        self.graph = GraphInput()  # In training, it hides the asked facts.
        self.node_emb = Embedding(num_nodes, channels)
        self.conv = RGCNConv(channels, channels, num_relations)
        self.lin = Linear(channels, channels)
        self.rel_emb = Embedding(num_relations, 2 * channels)
        self.move = MLP([2 * channels, 4 * channels, 2 * channels], norm=None)
        self.intersection = ConeIntersection()

    def forward(self, query: Query, candidates: Tensor | None = None):
        x = self.conv(self.node_emb.weight, *self.graph())
        self.entity_axis = math.pi * self.lin(x.relu()).tanh()
        return super().forward(query, candidates)

    def anchor(self, node_index: Tensor) -> Tensor:
        axis = self.entity_axis[node_index]
        return Cone(axis, torch.zeros_like(axis)).pack()

    def project(self, x: Tensor, rel_type: Tensor) -> Tensor:
        x = math.pi * self.move(x + self.rel_emb(rel_type)).tanh()
        axis, aperture = Cone.unpack(x)
        return Cone(axis, aperture + math.pi).pack()

    def intersect(self, x: Tensor, ptr: Tensor, max_arity: int) -> Tensor:
        return self.intersection(x, ptr=ptr)

    def negate(self, x: Tensor) -> Tensor:
        return negation(Cone.unpack(x)).pack()

    def score(self, x: Tensor, candidates: Tensor | None) -> Tensor:
        index = None if candidates is None else candidates.expand(len(x), -1)
        return -pairwise_distance(self.entity_axis, Cone.unpack(x), index)


torch.manual_seed(0)
model = GNNReasoner(graph.num_nodes, graph.num_relations).to(device)
loader = model.loader(graph, num_steps=20)  # This also fills the GraphInput.
optimizer = torch.optim.Adam(model.parameters(), lr=0.005)


def train() -> float:
    model.train()
    total = 0.0
    for batch in loader:
        optimizer.zero_grad()
        loss = model.loss(batch)
        loss.backward()
        optimizer.step()
        total += loss.item()
    return total / len(loader)


for epoch in range(1, args.epochs + 1):
    print(f'Epoch: {epoch:02d}, Loss: {train():.4f}')
print(format_metrics(model.test(test_data)))
