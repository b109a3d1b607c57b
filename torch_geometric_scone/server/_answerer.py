r"""A run's answerer of questions, which is loaded when it is first asked."""

import threading
from importlib.util import find_spec
from typing import TYPE_CHECKING

from .._jobs import current_job
from .._log import logger
from ..runs import Run

if TYPE_CHECKING:
    from ..qa import Answerer

ANSWERER = 'qa/default.safetensors'
_QA_MODULES = ('babel', 'lemminflect', 'text_to_num', 'transformers')


class LazyAnswerer:
    def __init__(self, run: Run) -> None:
        self._run, self._lock = run, threading.Lock()
        self._answerer: Answerer | None = None

    def is_available(self) -> bool:
        return self._is_set_up() and all(map(find_spec, _QA_MODULES))

    def _is_set_up(self) -> bool:
        return (
            self._run.model is None or (self._run.folder / ANSWERER).exists()
        )

    def load(self) -> 'Answerer':
        if not self._is_set_up():
            raise FileNotFoundError(
                'This run has not been set up for questions in English. Ask '
                'in SPARQL'
            )
        with current_job().loading_alone(self._lock):
            from .. import qa  # Late, since it needs another extra.

            try:
                self._answerer = self._answerer or qa.load(self._run)
            except (OSError, ValueError) as error:
                logger.warning(f'{error}.')
                raise FileNotFoundError(
                    "The run's answerer cannot be loaded, and the server's "
                    'log has the cause. Ask in SPARQL'
                ) from error
            return self._answerer
