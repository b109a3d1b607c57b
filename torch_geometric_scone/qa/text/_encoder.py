r"""A pretrained text encoder from Hugging Face."""

import json
from collections.abc import Callable, Iterable, Sequence
from functools import cached_property
from pathlib import Path
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor
from torch.nn.utils.rnn import pad_sequence

from ..._encoders import load_encoder
from ._extra import extra

_BATCH_SIZE = 64
_MIN_PART = 16
_MAX_REMEMBERED = 40_000
_MAX_TOKENS = 256
_POOLINGS = ('mean', 'cls', 'max', 'lasttoken')
_ACTIVATIONS = ('Identity', 'Tanh', 'ReLU', 'GELU', 'Sigmoid', 'SiLU')


class TextEncoder(torch.nn.Module):
    r"""Gives a state for each token, and pools them into a unit vector.
    ``revision`` is the model's commit on the hub. Each text starts with the
    ``prompt``, and ``layers`` has the sizes, bias and activation of each dense
    layer after the pooling."""

    def __init__(
        self,
        model: Any,
        tokenizer: Any,
        pooling: str = 'mean',
        revision: str = '',
        prompt: str = '',
        layers: Sequence[tuple[int, int, bool, str]] = (),
    ) -> None:
        super().__init__()
        self.pooling, self.revision = pooling, revision
        self.model, self.tokenizer = model, tokenizer
        self.prompt, self.layers = prompt, list(layers)
        # As a part of the model, these layers are saved with it.
        self.dense = model.after_pooling = torch.nn.Sequential()
        for *sizes, bias, activation in layers:
            if activation not in _ACTIVATIONS:
                raise ValueError(f'The activation {activation!r} is not known')
            self.dense.append(torch.nn.Linear(sizes[0], sizes[1], bias))
            self.dense.append(getattr(torch.nn, activation)())
        self.channels: int = (
            layers[-1][1] if layers else model.config.hidden_size
        )
        tokenizer.no_padding()
        # Truncating from the left keeps a path's relations, which come last.
        tokenizer.enable_truncation(_MAX_TOKENS, direction='left')
        # The token embeddings are half of a small encoder's weights. Freezing
        # them also preserves the meaning of rare words.
        model.get_input_embeddings().requires_grad_(False)
        self._vectors: dict[str, Tensor] = {}
        self._states: dict[str, Tensor] = {}
        self.eval()

    @staticmethod
    def download(name: str) -> 'TextEncoder':
        r"""Takes a model's name on the hub, or a folder."""
        loaded, prompt = load_encoder(name)
        first, pooling, *rest = loaded
        mode = pooling.get_config_dict().get('pooling_mode')
        dense = [x for x in rest if type(x).__name__ != 'Normalize']
        if mode not in _POOLINGS or any(
            type(x).__name__ != 'Dense' for x in dense
        ):
            raise ValueError(
                f'The text encoder {name!r} cannot read questions: it must be '
                f'a transformer, a pooling, and perhaps dense layers'
            )
        layers = [
            (
                x.in_features,
                x.out_features,
                x.linear.bias is not None,
                type(x.activation_function).__name__,
            )
            for x in dense
        ]
        first.auto_model.set_attn_implementation('eager')
        encoder = TextEncoder(
            first.auto_model,
            first.tokenizer.backend_tokenizer,
            mode,
            _revision_of(name),
            prompt,
            layers,
        )
        for ours, theirs in zip(list(encoder.dense)[::2], dense, strict=True):
            ours.load_state_dict(theirs.linear.state_dict())
        return encoder

    def description(self) -> dict[str, Any]:
        r"""Returns all but the weights, so that loading needs no download."""
        config = self.model.config.to_json_string(use_diff=False)
        return {
            'config': config,
            'tokenizer': self.tokenizer.to_str(),
            'pooling': self.pooling,
            'revision': self.revision,
            'prompt': self.prompt,
            'layers': self.layers,
        }

    @staticmethod
    def described(config: str, tokenizer: str, **rest: Any) -> 'TextEncoder':
        hub = extra('transformers')
        from tokenizers import Tokenizer

        options = {  # These keys could name code to fetch.
            key: value
            for key, value in json.loads(config).items()
            if key != 'auto_map' and not key.endswith('implementation')
        }
        model = hub.AutoModel.from_config(
            hub.AutoConfig.for_model(**options), **_MODEL_OPTIONS
        )
        try:
            return TextEncoder(model, Tokenizer.from_str(tokenizer), **rest)
        except Exception as error:  # The library has no narrower type.
            raise ValueError(str(error)) from error

    @property
    def device(self) -> torch.device:
        return self.model.device

    @cached_property
    def dictionary(self) -> set[str]:
        r"""The words that are frequent enough to be one token."""
        return {t.lstrip('Ġ▁').lower() for t in self.tokenizer.get_vocab()}

    def tokens(self, texts: Sequence[str]) -> tuple[Tensor, Tensor]:
        r"""Returns states of shape :math:`(B, L, F)`, and a mask that is false
        for padding."""
        rows = [
            torch.tensor(self.tokenizer.encode(self.prompt + t).ids)
            for t in texts
        ]
        ids, mask = self._padded(rows, self.model.config.pad_token_id or 0)
        states = self.model(input_ids=ids, attention_mask=mask.long())[0]
        return states.float(), mask

    def forward(self, texts: Sequence[str]) -> Tensor:
        r"""Texts of like lengths are read together, which saves padding."""
        order, sums = torch.tensor(list(map(len, texts))).argsort(), []
        for rows in order.chunk(min(3, len(texts) // _MIN_PART) or 1):
            states, mask = self.tokens([texts[row] for row in rows])
            sums.append(_pooled(states, mask, self.pooling))
        return F.normalize(self.dense(torch.cat(sums)[order.argsort()]), dim=1)

    def vectors(self, texts: Sequence[str]) -> Tensor:
        r"""Like :meth:`forward`, but caches its results on the CPU."""
        return torch.stack(
            _remembered(self._vectors, texts, lambda new: self(new).cpu())
        )

    def remembered(self) -> dict[str, Tensor]:
        r"""Returns the cache of :meth:`vectors`, to save or to fill."""
        return self._vectors

    def states(self, texts: Sequence[str]) -> tuple[Tensor, Tensor]:
        r"""Like :meth:`tokens`, but normalised and remembered."""

        def encode(new: list[str]) -> list[Tensor]:
            states, mask = self.tokens(new)
            states = F.layer_norm(self.dense(states), [self.channels])[mask]
            return list(states.cpu().split(mask.sum(dim=1).tolist()))

        return self._padded(_remembered(self._states, texts, encode), 0)

    def _padded(
        self, rows: list[Tensor], padding: int
    ) -> tuple[Tensor, Tensor]:
        padded = pad_sequence(rows, True, padding).to(self.device)
        lengths = torch.tensor(list(map(len, rows)), device=self.device)
        places = torch.arange(padded.size(1), device=self.device)
        return padded, places < lengths.unsqueeze(1)

    def train(self, mode: bool = True) -> 'TextEncoder':
        self._vectors.clear()
        self._states.clear()
        return super().train(mode)


@torch.no_grad()
def _remembered(
    memory: dict[str, Tensor],
    texts: Sequence[str],
    encode: Callable[[list[str]], Iterable[Tensor]],
) -> list[Tensor]:
    # Cached results are copied first, since another thread may clear the
    # cache.
    found = {t: known for t in texts if (known := memory.get(t)) is not None}
    new = sorted((t for t in dict.fromkeys(texts) if t not in found), key=len)
    for at in range(0, len(new), _BATCH_SIZE):
        chunk = new[at : at + _BATCH_SIZE]
        found.update(zip(chunk, encode(chunk), strict=True))
    if len(memory) > _MAX_REMEMBERED:
        memory.clear()
    memory.update(found)
    return [found[text] for text in texts]


_MODEL_OPTIONS = {
    'trust_remote_code': False,
    'attn_implementation': 'eager',
    'dtype': torch.float32,
}


def _revision_of(name: str) -> str:
    r"""The hub's cache keeps a model in a folder named by its commit."""
    path = Path(extra('transformers').utils.cached_file(name, 'config.json'))
    return path.parent.name if path.parent.parent.name == 'snapshots' else ''


def _pooled(states: Tensor, mask: Tensor, pooling: str) -> Tensor:
    if pooling == 'cls':
        return states[:, 0]
    if pooling == 'lasttoken':
        return states[torch.arange(len(states)), mask.sum(dim=1) - 1]
    if pooling == 'max':
        return states.masked_fill(~mask.unsqueeze(2), -torch.inf).amax(dim=1)
    return (states * mask.unsqueeze(2)).sum(dim=1) / mask.sum(
        dim=1, keepdim=True
    )
