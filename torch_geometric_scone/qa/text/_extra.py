from importlib import import_module
from importlib.util import find_spec
from typing import Any

_PACKAGES = 'transformers babel lemminflect text2num'


def extra(module: str) -> Any:
    r"""Imports a library that comes with the extra ``qa``."""
    if find_spec(module) is None:
        raise ModuleNotFoundError(
            f'Questions need the extra "qa": pip install {_PACKAGES}',
            name=module,
        )
    return import_module(module)
