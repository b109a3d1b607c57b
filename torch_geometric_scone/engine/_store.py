r"""A graph's triples in Oxigraph, in processes that a time limit can end."""

import itertools
import pickle
import re
import subprocess
import sys
import threading
import time
import weakref
import zlib
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple

from ..sparql import Outline, text_of
from ._limits import Limits

# Terms as N-Triples writes them, or nothing for an unbound variable.
Row = tuple[str, ...]

_WORKER = Path(__file__).parents[1] / '_sparql_worker.py'
_LINES_AT_ONCE = 2**15


class Rows(NamedTuple):
    r"""Triples have no ``variables``."""

    variables: list[str] | None
    rows: list[Row]


class _Worker:
    def __init__(self, parts: list[bytes]) -> None:
        self.likely = b''
        self.process = subprocess.Popen(
            [sys.executable, '-P', _WORKER],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.DEVNULL,
        )
        self.close = weakref.finalize(self, _end, self.process)
        if self.exchange(*parts, None) is None:
            self.close()
            raise OSError('The SPARQL engine could not load the graph')

    def exchange(self, *messages: Any) -> Any:
        r"""Returns the reply, or nothing if the process has ended."""
        requests, replies = self.process.stdin, self.process.stdout
        assert requests is not None and replies is not None
        try:
            for message in messages:
                pickle.dump(message, requests)
            requests.flush()
            return pickle.load(replies)
        except (EOFError, OSError, pickle.UnpicklingError):
            return None


def _end(process: subprocess.Popen[bytes]) -> None:
    with suppress(OSError), process:
        process.kill()


class Store:
    r"""Starts a process for each query that runs at the same time as others,
    and keeps it for later ones."""

    def __init__(self, lines: Iterator[str]) -> None:
        self._parts = []
        while text := ''.join(itertools.islice(lines, _LINES_AT_ONCE)):
            self._parts.append(zlib.compress(text.encode(errors='replace'), 1))
        self._idle: list[_Worker] = []
        self._lock = threading.Lock()

    def ask(
        self, query: Outline | str, limits: Limits, likely: bytes = b''
    ) -> bool | Rows:
        r"""``likely`` holds further triples, for this query only."""
        outline = None if isinstance(query, str) else query
        text = query if outline is None else text_of(outline.tokens)
        worker = self._take(limits)
        is_new = likely and likely != worker.likely
        try:
            request = text, limits.left(), limits.max_rows, bool(likely)
            reply = worker.exchange((*request, likely if is_new else None))
        except BaseException:
            worker.close()
            raise
        if reply is None:
            worker.close()
            limits.left()
            raise ValueError(
                'The query was stopped, since it needs too much memory or '
                'nests too deeply'
            )
        kind, answer, has_grown = reply
        worker.likely = likely or worker.likely
        if has_grown:
            worker.close()
        else:
            with self._lock:
                self._idle.append(worker)
        if kind != 'answer':
            raise ValueError(
                _invalid(answer, outline) if kind == 'syntax' else answer
            )
        return answer if isinstance(answer, bool) else Rows(*answer)

    def select(self, text: str, limits: Limits) -> list[Row]:
        answer = self.ask(text, limits)
        assert isinstance(answer, Rows)
        return answer.rows

    def _take(self, limits: Limits) -> _Worker:
        with self._lock:
            while self._idle:
                if (worker := self._idle.pop()).process.poll() is None:
                    return worker
        start, worker = time.monotonic(), _Worker(self._parts)
        limits.end += time.monotonic() - start  # Loading is not the query's.
        return worker

    def start(self, count: int) -> None:
        r"""Has so many processes ready."""
        with self._lock, ThreadPoolExecutor() as pool:
            self._idle += pool.map(
                _Worker, [self._parts] * (count - len(self._idle))
            )

    def close(self) -> None:
        with self._lock:
            while self._idle:
                self._idle.pop().close()


def _invalid(cause: str, outline: Outline | None) -> str:
    place = re.match(r'error at (\d+):(\d+): expected (.*)', cause, re.DOTALL)
    if place is None or outline is None:
        return f'This is not valid SPARQL: {cause[:300]}'
    # The parser lists all it would have taken, and then its own objections.
    objection = re.search(
        r'(?:^|, )([A-Z][a-z]+(?: [\w*]+){3,}[^,]*)', place[3]
    )
    if objection is not None:
        return f'This is not valid SPARQL. {objection[1]}'
    near = outline.typed_near(int(place[1]), int(place[2]))
    return (
        f'This is not valid SPARQL at or before line {place[1]}, near '
        f'{near!r}. '
        f'A query looks like SELECT ?x WHERE {{ ?x :relation :name }}'
    )
