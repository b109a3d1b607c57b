r"""What is written about each entity, and its encoding as a vector."""

from collections import defaultdict
from hashlib import sha256

import numpy as np
import pandas as pd
import torch
from platformdirs import user_cache_path
from safetensors.torch import load_file, save_file
from torch import Tensor

from .._device import fastest_precision
from .._encoders import load_encoder
from .._files import atomic_path
from .._log import logger
from .._progress import tracked
from ..graph import KnowledgeGraph
from ..query import STRING, TAGGED

# An attribute describes its entities if its values have so many words on
# average, and this share of them differ.
_MIN_WORDS, _MIN_DISTINCT, _SAMPLE = 5, 0.5, 1000
_MAX_CHARACTERS = 4000
# So many texts share a file of the cache, and a step of the progress bar.
_TEXTS_AT_ONCE = 1024


def descriptions(graph: KnowledgeGraph) -> dict[int, str]:
    r"""By entity, its values of the attributes that hold sentences."""
    if descriptions in graph.cache:
        return graph.cache[descriptions]
    values = graph.entity_values
    values = values[values['datatype'].isin([STRING, TAGGED])]
    samples = values.groupby('attribute', observed=True).head(_SAMPLE)
    names = [
        name
        for name, texts in samples.groupby('attribute', observed=True)['value']
        if 1 + texts.str.count(r'\s+').mean() >= _MIN_WORDS
        and texts.nunique() >= _MIN_DISTINCT * len(texts)
    ]
    rows = values[values['attribute'].isin(names)].sort_values(
        ['attribute', 'value']
    )
    ids = pd.Index(graph.entities).get_indexer(pd.Index(rows['entity']))
    parts = defaultdict(list)
    for entity, text in zip(ids.tolist(), rows['value'].tolist(), strict=True):
        parts[entity].append(text)
    found = {i: ' '.join(texts) for i, texts in parts.items() if i >= 0}
    return graph.cache.setdefault(descriptions, found)


def has_text(graph: KnowledgeGraph) -> bool:
    return (
        2 * len(graph.labels) > graph.num_nodes or len(descriptions(graph)) > 0
    )


def titles(graph: KnowledgeGraph) -> list[str]:
    r"""Each entity's label, or else its value ``name``, or else its name."""
    values = graph.entity_values
    rows = values[values['attribute'].isin(['name', 'title'])]
    found = (
        dict(zip(rows['entity'], rows['value'], strict=True)) | graph.labels
    )
    return [found.get(name, name).replace('_', ' ') for name in graph.entities]


def entity_texts(graph: KnowledgeGraph) -> list[str]:
    texts = titles(graph)
    for entity, said in descriptions(graph).items():
        texts[entity] += f': {said}'
    return [text[:_MAX_CHARACTERS] for text in texts]


def encoded(texts: list[str], name: str, device: torch.device) -> Tensor:
    r"""A unit vector for each text. They are cached on disk, so that a stopped
    encoding goes on, and the same texts are not encoded twice."""
    folder = user_cache_path('torch_geometric_scone') / 'vectors'
    folder.mkdir(parents=True, exist_ok=True)
    # Texts of like lengths are read together, which saves padding.
    order = np.argsort([len(text) for text in texts], kind='stable')
    blocks = np.split(order, range(_TEXTS_AT_ONCE, len(order), _TEXTS_AT_ONCE))
    encoder, parts = None, []
    for number, rows in enumerate(tracked(blocks, 'Encoding texts'), 1):
        block = [texts[row] for row in rows]
        path = folder / sha256(repr((name, block)).encode()).hexdigest()
        if not path.exists():
            if encoder is None:
                encoder, prompt = load_encoder(name)
                is_half = fastest_precision(device) == 'bf16'
                encoder.to(
                    device, torch.bfloat16 if is_half else torch.float32
                )
            if number % 10 == 0:
                logger.info(
                    f'Encoding {len(texts):,} texts: '
                    f'{100 * number // len(blocks)}%.'
                )
            vectors = encoder.encode(
                block,
                prompt=prompt,
                batch_size=64,
                convert_to_tensor=True,
                normalize_embeddings=True,
                show_progress_bar=False,
            )
            with atomic_path(path) as draft:
                save_file({'vectors': vectors.cpu().half()}, draft)
        parts.append(load_file(path)['vectors'])
    return torch.cat(parts)[np.argsort(order)].float()
