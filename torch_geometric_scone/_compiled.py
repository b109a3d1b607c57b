r"""Compiles loops with numba, on whatever machine and in whatever process."""

import functools
import os
import time
import zlib
from collections.abc import Callable
from types import FunctionType
from typing import Any

import numba
import numpy as np
import torch
from llvmlite import ir
from numba.core import event
from numba.extending import intrinsic

from ._internals import works

_WIDE_VECTORS = '"prefer-vector-width"="512"'

_is_forked = False


class _CompileClock(event.Listener):
    def __init__(self) -> None:
        self.seconds, self._depth, self._start = 0.0, 0, 0.0

    def on_start(self, _: Any) -> None:
        if self._depth == 0:
            self._start = time.monotonic()
        self._depth += 1

    def on_end(self, _: Any) -> None:
        self._depth -= 1
        if self._depth == 0:
            self.seconds += time.monotonic() - self._start


_clock = _CompileClock()
event.register('numba:compile', _clock)


def compiling_seconds() -> float:
    r"""The time that this process has spent on compiling kernels."""
    return _clock.seconds


@works('Compiling without reference counts')
def _can_skip_counting() -> None:
    if not hasattr(numba.core.cpu.CPUTargetOptions, '_nrt'):
        raise AttributeError("numba has no option '_nrt'")


@works('A preference for AVX-512')
def _can_add_attributes() -> None:
    attributes = ir.FunctionAttributes()
    set.add(attributes, _WIDE_VECTORS)


def compiled(
    allocates: bool = True, **options: Any
) -> Callable[[Callable[..., Any]], Any]:
    r"""Is :func:`numba.njit`, with a cache where one can be written. A loop
    that neither ``allocates`` nor returns arrays is spared the counting of
    references, which can take half of its time."""
    if not allocates and _can_skip_counting():
        options['_nrt'] = False

    def decorate(function: Callable[..., Any]) -> Any:
        # The cache goes by this name. numba fails on an older version's cache
        # if that names a class which is gone.
        types = repr(function.__annotations__).encode()
        function.__qualname__ += f'_{zlib.crc32(types):x}'
        try:
            return numba.njit(cache=True, **options)(function)
        except RuntimeError:  # Neither the install nor the home is writable.
            return numba.njit(**options)(function)

    return decorate


def compiled_in_parallel(**options: Any) -> Callable[[Any], Any]:
    r"""Like :func:`compiled`, on threads. A forked process gets a twin without
    them, since numba ends one that enters OpenMP again."""

    def decorate(function: FunctionType) -> Callable[..., Any]:
        twin = FunctionType(function.__code__, function.__globals__)
        twin.__qualname__ += '_serial'
        serial = compiled(**options)(twin)
        parallel = compiled(parallel=True, **options)(function)
        return lambda *args: (serial if _is_forked else parallel)(*args)

    return decorate


@compiled(nogil=True)
def reserve(buffer: np.ndarray, used: int, needed: int) -> np.ndarray:
    r"""Returns the buffer, or a copy with room for ``needed`` more values.
    Only the pages that are written to take up memory."""
    if used + needed <= len(buffer):
        return buffer
    larger = np.empty(2 * (used + needed), buffer.dtype)
    for i in range(used):
        larger[i] = buffer[i]
    return larger


@intrinsic
def prefer_wide_vectors(typing_context: Any) -> Any:
    r"""Lets the calling kernel use AVX-512, where LLVM would keep to half of
    its width on Intel's processors. Others are not affected."""

    def generate(context: Any, builder: Any, *_: Any) -> Any:
        # llvmlite's own `add` knows no attributes with a value.
        if _can_add_attributes():
            set.add(builder.function.attributes, _WIDE_VECTORS)
        return context.get_dummy_value()

    return numba.void(), generate


@functools.cache
def prepare_for_forks() -> None:
    r"""OpenMP's threads do not survive a fork, and a child would wait for them
    for ever. So it gets one thread, as a data loader's worker does."""
    if hasattr(os, 'register_at_fork'):
        os.register_at_fork(after_in_child=_use_one_thread)


def _use_one_thread() -> None:
    global _is_forked
    _is_forked = True
    torch.set_num_threads(1)
