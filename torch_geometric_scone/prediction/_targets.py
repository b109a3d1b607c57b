r"""Says which entities the columns of some rows stand for."""

from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from .._products import product


@dataclass(frozen=True)
class Targets:
    r"""``ids`` has a sorted row of entities for each slot, or else one row of
    all ``num_nodes`` entities."""

    ids: np.ndarray
    num_nodes: int

    @staticmethod
    def everything(num_nodes: int) -> 'Targets':
        return Targets(np.arange(num_nodes)[None], num_nodes)

    @property
    def width(self) -> int:
        return self.ids.shape[1]

    @property
    def is_everything(self) -> bool:
        return self.width == self.num_nodes

    def take(self, rows: np.ndarray) -> 'Targets':
        if self.is_everything:
            return self
        return Targets(self.ids[rows], self.num_nodes)

    def at(self, cells: np.ndarray) -> np.ndarray:
        r"""The entities in some cells."""
        return self.ids.ravel()[cells % self.ids.size]

    def locate(
        self, cells: np.ndarray
    ) -> tuple[np.ndarray | slice, np.ndarray]:
        r"""Takes cells in rows of all entities. Returns which of them these
        rows have, and where."""
        if self.is_everything:
            return slice(None), cells
        starts = self.num_nodes * np.arange(len(self.ids))[:, None]
        return places_of(cells, (starts + self.ids).ravel())

    def spread(self, values: Tensor) -> Tensor:
        r"""Widens rows to all entities, with zeros for the others."""
        if self.is_everything:
            return values
        ids = torch.from_numpy(self.ids).to(values.device)
        rows = values.new_zeros(len(values), self.num_nodes)
        return rows.scatter_(1, ids, values)


def places_of(
    values: np.ndarray, among: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    r"""Returns which values a sorted array has, and where."""
    places = np.searchsorted(among, values)
    found = np.flatnonzero(np.append(among, -1)[places] == values)
    return found, places[found]


def scores_of(queries: Tensor, table: Tensor, targets: Targets) -> Tensor:
    r"""Multiplies each query with the table's rows for its targets."""
    if targets.is_everything:
        return product(queries, table.T)
    rows = table[torch.from_numpy(targets.ids).to(table.device)]
    return torch.bmm(rows, queries.unsqueeze(2)).squeeze(2)
