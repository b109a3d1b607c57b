r"""Files of tensors with notes, and the message for a damaged file."""

import json
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import torch
from safetensors import SafetensorError, safe_open
from safetensors.torch import load_file, save_file
from torch import Tensor

from .._files import atomic_path
from ..models import (
    UnknownModelError,
)


def write_tensors(
    path: Path, tensors: dict[str, Tensor], notes: dict[str, Any]
) -> None:
    tensors = {key: value.cpu().contiguous() for key, value in tensors.items()}
    # Tied weights share their memory, which the format does not allow.
    memory = {k: v.untyped_storage().data_ptr() for k, v in tensors.items()}
    users = Counter(memory.values())
    tensors |= {k: tensors[k].clone() for k in memory if users[memory[k]] > 1}
    with atomic_path(path) as draft:
        try:
            save_file(tensors, draft, {'notes': json.dumps(notes)})
        except SafetensorError as error:
            raise OSError(str(error)) from error


def read_tensors(path: Path) -> dict[str, Tensor]:
    r"""Returns copies, since Windows cannot replace a file that is mapped."""
    return {name: x.clone() for name, x in mapped_tensors(path).items()}


def mapped_tensors(path: Path) -> dict[str, Tensor]:
    r"""Reads a file as its tensors are used, and shares it among processes.
    They must be gone before the file is written again."""
    with reading(path):
        return load_file(path)


def read_notes(path: Path) -> dict[str, Any]:
    with reading(path), safe_open(path, 'pt') as file:
        return json.loads(file.metadata()['notes'])


@contextmanager
def reading(path: Path, other_cause: str = '') -> Iterator[None]:
    r"""Turns whatever a damaged file causes into one message."""
    try:
        yield
    except (UnknownModelError, torch.AcceleratorError, torch.OutOfMemoryError):
        raise
    except (
        AttributeError,
        KeyError,
        RuntimeError,
        SafetensorError,
        TypeError,
        ValueError,
    ) as error:
        reason = ' '.join(str(error).split())[:300]
        if "can't allocate memory" in reason:  # As torch words it on a CPU.
            raise MemoryError(f'{path} does not fit in memory') from error
        raise ValueError(
            f'{path} is cut short or damaged{other_cause}: {reason}'
        ) from error
