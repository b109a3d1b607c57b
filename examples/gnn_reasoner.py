"""A reasoner of your own: a relational GNN places the entities on circles, a
small network follows relations, and the cone ops do the logic.
"""

import argparse
import math

import torch
from torch import Tensor
from torch.nn import Embedding, Linear, Module
from torch_geometric.nn import RGCNConv
from torch_geometric.utils import dropout_edge

from torch_geometric_scone import Cone, Query
from torch_geometric_scone.datasets import QueryDataset
from torch_geometric_scone.functional import (
    intersection,
    negation,
    pairwise_distance,
)
from torch_geometric_scone.loader import QueryLoader
from torch_geometric_scone.query import Operator
from torch_geometric_scone.training import evaluate, softmax_loss

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument('--dataset', default='geography', help='a name or a path')
parser.add_argument('--epochs', type=int, default=20)
args = parser.parse_args()

device = 'cuda' if torch.cuda.is_available() else 'cpu'
shapes = ['1p', '2p', '2i', '2in']
train_data = QueryDataset(args.dataset, split='train')
test_data = QueryDataset(args.dataset, split='test')
graph = train_data.graph
edge_index, edge_type = (x.to(device) for x in graph.edges('train'))

# A batch holds one shape, so that its queries run side by side.
loaders = [
    QueryLoader(train_data.select(shape), batch_size=128, shuffle=True)
    for shape in shapes
]


class GNNReasoner(Module):
    def __init__(self, num_nodes: int, num_relations: int, channels: int):
        super().__init__()
        self.node_emb = Embedding(num_nodes, channels)
        self.conv = RGCNConv(channels, channels, num_relations)
        self.lin = Linear(channels, channels)
        self.rel_emb = Embedding(num_relations, 2 * channels)
        self.move = torch.nn.Sequential(
            Linear(2 * channels, 4 * channels),
            torch.nn.ReLU(),
            Linear(4 * channels, 2 * channels),
        )

    def encode(self, edge_index: Tensor, edge_type: Tensor) -> Tensor:
        # Without dropout, it would learn to read answers off the edges.
        edge_index, kept = dropout_edge(edge_index, training=self.training)
        x = self.conv(self.node_emb.weight, edge_index, edge_type[kept])
        return math.pi * self.lin(x.relu()).tanh()

    def project(self, cone: Cone, rel_type: Tensor) -> Cone:
        x = self.move(cone.pack() + self.rel_emb(rel_type))
        axis, aperture = Cone.unpack(math.pi * x.tanh())
        return Cone(axis, aperture + math.pi)

    def forward(self, entity_axis: Tensor, batch: Query) -> Cone:
        # A query lists its operators in postfix order.
        operators = batch.node_type.view(batch.num_graphs, -1)[0].tolist()
        arguments = batch.node_arg.view(batch.num_graphs, -1).t().to(device)
        stack: list[Cone] = []
        for operator, ids in zip(operators, arguments, strict=True):
            if operator == Operator.ANCHOR:
                axis = entity_axis[ids]
                stack.append(Cone(axis, torch.zeros_like(axis)))
            elif operator == Operator.PROJECTION:
                stack.append(self.project(stack.pop(), ids))
            elif operator == Operator.NEGATION:
                stack.append(negation(stack.pop()))
            else:
                stack[-2:] = [intersection(*stack[-2:])]
        return stack.pop()


torch.manual_seed(0)
model = GNNReasoner(graph.num_nodes, graph.num_relations, 32).to(device)
optimizer = torch.optim.Adam(model.parameters(), lr=0.005)


def train() -> float:
    model.train()
    losses = []
    for batches in zip(*loaders, strict=False):
        optimizer.zero_grad()
        entity_axis = model.encode(edge_index, edge_type)
        negatives = entity_axis[torch.randint(graph.num_nodes, (256,))]
        loss = torch.zeros((), device=device)
        for batch in batches:
            cone, count = model(entity_axis, batch), batch.num_answers
            first = count.cumsum(0) - count
            pick = first + (torch.rand(len(count)) * count).long()
            answer = batch.answer[pick, None].to(device)
            loss = loss + softmax_loss(
                -pairwise_distance(entity_axis, cone, answer),
                -pairwise_distance(negatives, cone),
            )
        loss.backward()
        optimizer.step()
        losses.append(loss.item() / len(batches))
    return sum(losses) / len(losses)


@torch.no_grad()
def test(shape: str) -> float:
    model.eval()
    entity_axis = model.encode(edge_index, edge_type)

    def score(batch: Query) -> Tensor:
        return -pairwise_distance(entity_axis, model(entity_axis, batch))

    return evaluate(score, test_data.select(shape))[shape]['mrr']


for epoch in range(1, args.epochs + 1):
    print(f'Epoch: {epoch:02d}, Loss: {train():.4f}')
print('Test MRR:', ', '.join(f'{s} {test(s):.4f}' for s in shapes))
