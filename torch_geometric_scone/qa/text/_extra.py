from typing import Any

from ..._extras import import_extra

_PACKAGES = 'sentence-transformers babel lemminflect text2num'


def extra(module: str) -> Any:
    r"""Imports a library that comes with the extra ``qa``."""
    return import_extra(module, 'qa', _PACKAGES)
