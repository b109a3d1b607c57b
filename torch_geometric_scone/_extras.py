from importlib import import_module
from importlib.util import find_spec
from typing import Any


def import_extra(module: str, extra: str, packages: str = '') -> Any:
    r"""Imports a library that only one feature needs."""
    if find_spec(module) is None:
        raise ModuleNotFoundError(
            f'This needs the extra "{extra}": pip install '
            f'{packages or module}',
            name=module,
        )
    return import_module(module)
