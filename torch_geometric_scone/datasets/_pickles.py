r"""Reads the benchmarks' pickles without running code from them."""

import pickle
from collections import defaultdict
from pathlib import Path
from typing import Any

import numpy as np


def _compact_set(items: Any = ()) -> Any:
    r"""Stands in for ``set``. As Python sets, the published answers would take
    gigabytes."""
    if isinstance(items, list) and set(map(type, items)) == {int}:
        ids = np.array(items, dtype=np.int32)
        items.clear()  # The unpickler's memo keeps the list alive.
        return ids
    return set(items)


_ADMITTED = {
    ('collections', 'defaultdict'): defaultdict,
    ('builtins', 'set'): _compact_set,
    ('builtins', 'frozenset'): _compact_set,
    ('__builtin__', 'set'): _compact_set,
}


class _Unpickler(pickle.Unpickler):
    def find_class(self, module: str, name: str) -> Any:
        if (module, name) not in _ADMITTED:
            raise pickle.UnpicklingError(
                f'it names {f"{module}.{name}"!r}, and only dicts, sets, '
                f'tuples, numbers and text are admitted'
            )
        return _ADMITTED[module, name]


def read_dict(path: Path) -> dict[Any, Any]:
    r"""Reads a pickled dict. Its sets of ids may come back as arrays."""
    with path.open('rb') as file:
        try:
            content = _Unpickler(file).load()
        except Exception as error:  # Damaged pickles raise almost anything.
            reason = str(error) or type(error).__name__
            raise ValueError(f'Cannot read {path}: {reason}') from error
    if not isinstance(content, dict):
        raise ValueError(f'Cannot read {path}: it does not hold a dict')
    return content
