r"""Checks the parts of torch and numba that are no public interface.

They make the library faster, and a new version may change them. So each is
tried once through :func:`works`, and has a plain path for when that fails.
"""

import functools
import warnings
from collections.abc import Callable

from torch.nn import Module

_INTERCEPTORS = (
    '_forward_hooks',
    '_forward_pre_hooks',
    '_backward_hooks',
    '_compiled_call_impl',
)


def works(
    feature: str,
) -> Callable[[Callable[[], object]], Callable[[], bool]]:
    r"""Turns a trial, which raises if the feature is broken, into a function
    that runs it once and says whether it passed."""

    def decorate(trial: Callable[[], object]) -> Callable[[], bool]:
        @functools.cache
        def check() -> bool:
            try:
                trial()
            except Exception as error:  # A compiler raises many kinds.
                warnings.warn(
                    f'{feature} cannot be used with these versions of torch '
                    f'and numba, so a slower way is taken '
                    f'({type(error).__name__}: {str(error)[:200]})',
                    stacklevel=2,
                )
                return False
            return True

        return check

    return decorate


def is_intercepted(module: Module) -> bool:
    r"""Whether a hook or a compiled version may run in a call of a module."""
    return not _SHOWS_HOOKS or any(getattr(module, n) for n in _INTERCEPTORS)


@works("A module's list of hooks")
def _shows_hooks() -> None:
    for name in _INTERCEPTORS:
        getattr(Module(), name)


# A constant, since torch.compile cannot follow the check.
_SHOWS_HOOKS = _shows_hooks()
