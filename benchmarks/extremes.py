"""Trains the numerical modules on groups of 2 to 20 values, and has them pick
the largest and the smallest of 50 values that they have not seen.

python benchmarks/extremes.py
"""

import argparse
from datetime import date, timedelta

import numpy as np
import torch
from torch import Tensor

from torch_geometric_scone.qa import Settings, models
from torch_geometric_scone.qa.text._encoder import TextEncoder

POOL, TEST_SIZE, TEST_GROUPS = 300, 50, 500
DETERMINERS = 'smallest', 'largest'

Tensors = tuple[Tensor, ...]


class Groups:
    """Values of four kinds, each with the encoder's vector for its text."""

    def __init__(
        self, encoder: TextEncoder, rng: np.random.Generator, parity: int
    ) -> None:
        """Groups of another ``parity`` share no value with these."""

        def own(numbers: np.ndarray) -> np.ndarray:
            return numbers.astype(int) * 2 + parity

        days = own(rng.integers(500, size=POOL)).tolist()
        amounts = own(10 ** rng.uniform(1, 9, POOL))
        kinds = {
            'amounts': amounts,
            'negative': own(rng.normal(-25_000, 15_000, POOL)) / 8 + 1 / 16,
            'dates': [date(1950, 1, 1) + timedelta(day) for day in days],
            'ties': rng.choice(amounts[:15], POOL),
        }
        self.kinds, self.rng = list(kinds), rng
        texts = [str(value) for own in kinds.values() for value in own]
        self.x = models.number_vectors(*encoder.states(texts))
        numbers = [float(t[0] + t[1:].replace('-', '')) for t in texts]
        self.value = torch.tensor(numbers, dtype=torch.float64)
        self.tokens = encoder.states(DETERMINERS)

    def batch(
        self, kinds: list[int], sizes: list[int], is_high: list[int]
    ) -> tuple[Tensors, Tensor, Tensor]:
        rows = [
            POOL * kind + self.rng.choice(POOL, size, replace=False)
            for kind, size in zip(kinds, sizes, strict=True)
        ]
        pick = torch.min, torch.max
        best = [
            pick[high](self.value[own])
            for own, high in zip(rows, is_high, strict=True)
        ]
        group = torch.arange(len(rows)).repeat_interleave(torch.tensor(sizes))
        rows, is_high = np.concatenate(rows), torch.tensor(is_high)
        numbers = self.x[rows], self.value[rows], group
        return numbers, is_high, numbers[1] == torch.stack(best)[group]


class GNNPicker(torch.nn.Module):
    """NumGNN reads no question, so each direction has a linear scorer."""

    def __init__(self, width: int, reverse: bool) -> None:
        super().__init__()
        self.lin, self.score = (
            torch.nn.Linear(width, 50),
            torch.nn.Linear(50, 2),
        )
        self.gnn = models.NumGNN(50, reverse=reverse)

    def forward(
        self,
        tokens: Tensors,
        is_high: Tensor,
        x: Tensor,
        value: Tensor,
        group: Tensor,
    ) -> Tensors:
        states = self.gnn(self.lin(x), value, group)
        return states, self.score(states)[range(len(x)), is_high[group]]


class TransformerPicker(torch.nn.Module):
    def __init__(self, transformer: models.NumTransformer) -> None:
        super().__init__()
        self.transformer = transformer

    def forward(
        self, tokens: Tensors, is_high: Tensor, *numbers: Tensor
    ) -> Tensors:
        states = self.transformer(*(t[is_high] for t in tokens), *numbers)
        return states, self.transformer.score(states)


def train(picker: torch.nn.Module, groups: Groups, steps: int) -> None:
    optimizer = torch.optim.Adam(picker.parameters(), 2e-3)
    schedule = torch.optim.lr_scheduler.LinearLR(optimizer, 1, 0, steps)
    for _ in range(steps):
        draws = groups.rng.integers([0, 2, 0], [4, 21, 2], (32, 3))
        numbers, is_high, is_answer = groups.batch(*draws.T.tolist())
        states, logits = picker(groups.tokens, is_high, *numbers)
        loss = models.number_prediction_loss(logits, is_answer, numbers[2])
        (loss + models.number_triplet_loss(states, *numbers[1:])).backward()
        optimizer.step()
        optimizer.zero_grad()
        schedule.step()


@torch.no_grad()
def accuracy(
    picker: torch.nn.Module, groups: Groups, kind: int, is_high: int
) -> Tensor:
    options = ([each] * TEST_GROUPS for each in (kind, TEST_SIZE, is_high))
    numbers, is_high, is_answer = groups.batch(*options)
    logits = picker.eval()(groups.tokens, is_high, *numbers)[1]
    picked = logits.view(TEST_GROUPS, -1).argmax(dim=1, keepdim=True)
    return is_answer.view(TEST_GROUPS, -1).gather(1, picked).float().mean()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument('--steps', type=int, default=400)
    parser.add_argument('--seed', type=int, default=0)
    args = parser.parse_args()

    torch.manual_seed(args.seed)
    rng = np.random.default_rng(args.seed)
    encoder = TextEncoder.download(Settings().encoder)
    seen, unseen = (Groups(encoder, rng, parity) for parity in (0, 1))
    width, transformer = encoder.channels, models.NumTransformer
    print('Smallest / largest, in percent:', *unseen.kinds)
    for reverse in (True, False):
        for name, picker in {
            'NumGNN': GNNPicker(width, reverse),
            'Version 1': TransformerPicker(
                transformer.version_1(width, reverse)
            ),
            'Version 2': TransformerPicker(
                transformer(width, reverse=reverse)
            ),
        }.items():
            train(picker, seen, args.steps)
            cells = [
                ' / '.join(
                    f'{100 * accuracy(picker, unseen, kind, high):5.1f}'
                    for high in (0, 1)
                )
                for kind in range(len(unseen.kinds))
            ]
            print(f'{name:9} {reverse=!s:5}', *cells, sep=' | ', flush=True)


if __name__ == '__main__':
    main()
