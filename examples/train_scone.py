"""Trains and evaluates SConE in a plain PyG loop.

With no arguments, this takes under three minutes on the built-in geography
graph. `--dataset FB15k-237` follows the paper's recipe, which wants a GPU.
For a run that is saved and can be resumed, use `scone train`.
"""

import argparse
import copy

import torch

from torch_geometric_scone import SConE
from torch_geometric_scone.datasets import QueryDataset
from torch_geometric_scone.evaluation import format_metrics, mean_mrr
from torch_geometric_scone.training import (
    guess_facts,
    sigmoid_loss,
    softmax_loss,
)

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument('--dataset', default='geography', help='a name or a path')
parser.add_argument('--preset', choices=['small', 'paper'], help='the recipe')
parser.add_argument('--epochs', type=int, default=8)
parser.add_argument('--steps', type=int, help='the updates of all epochs')
args = parser.parse_args()

device = 'cuda' if torch.cuda.is_available() else 'cpu'
torch.manual_seed(0)

train_data = QueryDataset(args.dataset, split='train')
val_data = QueryDataset(args.dataset, split='val').select(per_shape=200)
test_data = QueryDataset(args.dataset, split='test')
graph = train_data.graph

is_published = args.dataset in ('FB15k', 'FB15k-237', 'NELL995')
is_paper = args.preset == 'paper' or (is_published and not args.preset)
if is_paper:
    is_fb15k = args.dataset == 'FB15k'
    steps = args.steps or (1_350_000 if is_fb15k else 1_050_000)
    model = SConE(
        graph.num_nodes,
        graph.num_relations,
        margin=30.0 if is_fb15k else 20.0,
    ).to(device)
    loader = model.loader(
        train_data,
        batch_size=512,
        num_steps=max(1, steps // args.epochs),
        queries='stored',
        num_positives=1,
        num_negatives=128,
        shared_negatives=False,
        filter_negatives=False,
        weigh_queries=True,
    )
    loss_function, lr = sigmoid_loss, 0.00005
else:
    model = SConE(
        graph.num_nodes,
        graph.num_relations,
        hidden_channels=64,
        margin=9.0,
        num_bases=8,
        mlp_channels=256,
        union='softmax',
    ).to(device)
    loader = model.loader(
        train_data,
        batch_size=256,
        num_steps=max(1, (args.steps or 1600) // args.epochs),
        # A model that sees only stated answers learns missing ones as false.
        guesses=guess_facts(graph, device=device),
    )
    loss_function, lr = softmax_loss, 0.005

optimizer = torch.optim.Adam(model.parameters(), lr=lr)


def train():
    model.train()
    total_loss = torch.zeros((), device=device)
    for batch in loader:
        optimizer.zero_grad()
        loss = model.loss(batch, loss_function)
        loss.backward()
        optimizer.step()
        total_loss += loss.detach()
    return float(total_loss) / len(loader)


@torch.no_grad()
def test(data):
    model.eval()
    return model.test(data)


best_mrr, best_state = 0.0, model.state_dict()
for epoch in range(1, args.epochs + 1):
    loss, mrr = train(), mean_mrr(test(val_data))
    print(f'Epoch: {epoch:02d}, Loss: {loss:.4f}, Val MRR: {mrr:.4f}')
    if mrr > best_mrr:
        best_mrr, best_state = mrr, copy.deepcopy(model.state_dict())
    if epoch in (args.epochs // 2, args.epochs * 3 // 4):
        lr /= 5  # The paper also starts Adam afresh.
        optimizer = torch.optim.Adam(model.parameters(), lr=lr)

model.load_state_dict(best_state)
print(format_metrics(test(test_data)))
