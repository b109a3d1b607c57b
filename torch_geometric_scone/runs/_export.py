r"""Embeddings with their names, in files that need no torch."""

from pathlib import Path

import numpy as np
import pandas as pd
import torch
from torch import Tensor

from .._files import atomic_write, is_vacant
from ..graph import KnowledgeGraph
from ..models import EncodedEntities
from ..nn import ConeEmbedding, RelationResidual


def export_embeddings(
    model: torch.nn.Module, graph: KnowledgeGraph, out: Path
) -> pd.DataFrame:
    r"""Parquet, unlike CSV, keeps a name such as ``007`` or ``=1+1`` text."""
    if not is_vacant(out):
        raise FileExistsError(f'{out} is not empty: choose another folder')
    tables = {'node_emb': 'entities', 'rel_emb': 'relations'}
    found = {
        stem: module
        for path, module in model.named_modules()
        if (stem := tables.pop(path.rpartition('.')[2], None))
    }
    for module in model.modules():
        if isinstance(module, RelationResidual):
            found.setdefault('relations', module.diagonal)
    if not found:
        raise ValueError("The model has no 'node_emb' or 'rel_emb' to export")
    out.mkdir(parents=True, exist_ok=True)
    labels = [graph.labels.get(name, name) for name in graph.entities]
    entities = pd.DataFrame({'name': graph.entities, 'label': labels})
    relations = pd.DataFrame(
        {
            'name': [name for name in graph.relations for _ in range(2)],
            'inverse': [False, True] * len(graph.relations),
        }
    )
    frames = {'entities': entities, 'relations': relations}
    for stem, table in found.items():
        rows = _rows(table).float().cpu().numpy()
        frames[stem]['embedding'] = list(rows)
        with atomic_write(out / f'{stem}.npy') as file:
            np.save(file, rows)
    for stem, frame in frames.items():
        with atomic_write(out / f'{stem}.parquet') as file:
            frame.to_parquet(file, index=False)
    return entities


@torch.no_grad()
def _rows(table: torch.nn.Module) -> Tensor:
    if isinstance(table, EncodedEntities):
        return table.axis()
    if not isinstance(table, ConeEmbedding):
        return table.get_parameter('weight').detach()
    if table.aperture_weight is None:
        return table.axis()
    return torch.cat(table(), dim=1)
