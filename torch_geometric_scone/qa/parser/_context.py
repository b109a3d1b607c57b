r"""A small network that lets the weight of a feature depend on the words
around the one that it belongs to."""

import json
from collections.abc import Sequence
from functools import cache
from importlib.resources import as_file, files
from pathlib import Path
from typing import NamedTuple

import numpy as np
import torch
from safetensors import safe_open
from safetensors.torch import save_file
from torch import Tensor

NUM_MATCHES = 8
_SYMBOLS_PER_WORD = 4
_CHANNELS, _DROPOUT = 64, 0.25


class WordInputs(NamedTuple):
    r"""For each word: its ``symbols``, such as its text and its tag, and how
    well it ``matches`` the graph's classes, labels and names."""

    symbols: Sequence[tuple[str, ...]]
    matches: np.ndarray


class ContextNetwork(torch.nn.Module):
    r"""A bidirectional LSTM gives each word :math:`i` a state :math:`h_i`.
    There, a feature :math:`f` has the weight :math:`w_f + u_f^\top h_i`.

    Args:
        symbols: Those that have an embedding. Others count as unknown.
        features: Those that have a vector :math:`u_f`.
    """

    def __init__(
        self,
        symbols: Sequence[str] = (),
        features: Sequence[str] = (),
    ) -> None:
        super().__init__()
        self.symbols = {name: at for at, name in enumerate(symbols, 1)}
        self.columns = {name: at for at, name in enumerate(features)}
        self.symbol_emb = torch.nn.Embedding(len(symbols) + 1, _CHANNELS)
        self.match_lin = torch.nn.Linear(NUM_MATCHES, _CHANNELS)
        self.lstm = torch.nn.LSTM(
            _CHANNELS, _CHANNELS // 2, 2, batch_first=True, bidirectional=True
        )
        self.dropout = torch.nn.Dropout(_DROPOUT)
        self.vectors = torch.nn.Parameter(
            torch.zeros(len(features), _CHANNELS)
        )
        torch.nn.init.normal_(self.symbol_emb.weight, std=0.2)
        self.eval()

    def tensors(self, words: WordInputs) -> tuple[Tensor, Tensor]:
        ids = [self.symbols.get(s, 0) for row in words.symbols for s in row]
        return (
            torch.tensor(ids).long().view(-1, _SYMBOLS_PER_WORD),
            torch.from_numpy(words.matches).float(),
        )

    def forward(self, ids: Tensor, matches: Tensor) -> Tensor:
        r"""Takes the stacked :meth:`tensors` of questions of one length, and
        returns :math:`u_f^\top h_i` for each word and feature."""
        x = self.symbol_emb(ids).sum(dim=2) + self.match_lin(matches)
        out, _ = self.lstm(self.dropout(x))
        return self.dropout(out + torch.tanh(x)) @ self.vectors.T

    @torch.no_grad()
    def shifts(self, words: WordInputs) -> list[list[float]]:
        if not words.symbols:
            return []
        return self(*(x[None] for x in self.tensors(words)))[0].tolist()

    def save(self, path: Path) -> None:
        names = json.dumps([[*self.symbols], [*self.columns]])
        tensors = {k: v.half() for k, v in self.state_dict().items()}
        save_file(tensors, path, {'names': names})

    @staticmethod
    def load(path: Path) -> 'ContextNetwork':
        with safe_open(path, 'pt') as file, torch.random.fork_rng([]):
            symbols, features = json.loads(file.metadata()['names'])
            keys = file.keys()
            tensors = {key: file.get_tensor(key) for key in keys}
            network = ContextNetwork(symbols, features)
        network.load_state_dict(tensors)
        return network


@cache
def general_network() -> ContextNetwork:
    r"""Returns the network that ships beside the general weights."""
    with as_file(files(__package__) / 'context.safetensors') as path:
        return ContextNetwork.load(path)
