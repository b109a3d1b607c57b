"""Trains and evaluates SConE.

With no arguments, this takes under three minutes on the built-in geography
graph. `--dataset FB15k-237` follows the paper's recipe, which wants a GPU.
For a run that is saved and can be resumed, use `scone train`.
"""

import argparse
import copy
import time

import torch

from torch_geometric_scone import SConE
from torch_geometric_scone.datasets import QueryDataset
from torch_geometric_scone.training import (
    TrainLoader,
    Updater,
    evaluate,
    format_metrics,
    guess_facts,
    preset,
)

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument('--dataset', default='geography', help='a name or a path')
parser.add_argument('--preset', choices=['small', 'paper'])
parser.add_argument('--minutes', type=float, help='the budget in time')
parser.add_argument('--steps', type=int, help='the budget in updates')
parser.add_argument('--epochs', type=int, default=5, help='validations')
args = parser.parse_args()

device = 'cuda' if torch.cuda.is_available() else 'cpu'
is_published = args.dataset in ('FB15k', 'FB15k-237', 'NELL995')

val_data = QueryDataset(args.dataset, split='val')
test_data = QueryDataset(args.dataset, split='test')
graph = val_data.graph

recipe = args.preset or ('paper' if is_published else 'small')
settings = preset(recipe, graph, device=device)
if args.minutes or args.steps:
    settings = settings.replace(minutes=args.minutes, steps=args.steps)
elif recipe == 'small':
    settings = settings.replace(minutes=0.7)

# A model that sees only the stated answers learns the missing ones as false.
guesses, share = None, preset('default', graph).guess_share
if args.preset is None and not is_published and share > 0:
    settings = settings.replace(guess_share=share, union='softmax')
    guesses = guess_facts(graph, (settings.minutes or 1) / 2, device=device)

torch.manual_seed(settings.seed)
model = SConE(graph.num_nodes, graph.num_relations, **settings.model_args)
model = model.to(device)
updater = Updater(model, settings)  # The loss, Adam and its schedule.

is_stored = settings.queries == 'stored'
train_data = QueryDataset(args.dataset, split='train') if is_stored else graph
batches = iter(TrainLoader(train_data, settings, device, guesses=guesses))
updater(next(batches))  # Compiles the kernels, before the clock starts.
start = time.monotonic()


def progress() -> float:
    return settings.progress(updater.step, time.monotonic() - start)


def train(until: float) -> float:
    total_loss, count = torch.zeros((), device=device), 0
    while progress() < until:
        total_loss += updater(next(batches), progress())
        count += 1
    return float(total_loss / count)


def validate() -> float:
    some = val_data.select(per_shape=settings.valid_queries)
    return evaluate(model, some)['avg_p']['mrr']


best_mrr, best_state = -1.0, model.state_dict()
for epoch in range(1, args.epochs + 1):
    loss, mrr = train(until=epoch / args.epochs), validate()
    print(
        f'Epoch: {epoch:02d}, Updates: {updater.step}, Loss: {loss:.4f}, '
        f'Val MRR: {mrr:.4f}'
    )
    if mrr > best_mrr:
        best_mrr, best_state = mrr, copy.deepcopy(model.state_dict())

model.load_state_dict(best_state)
print(format_metrics(evaluate(model, test_data, progress=True)))
