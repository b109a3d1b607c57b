r"""A graph's triples in Oxigraph, in processes that a time limit can end."""

import itertools
import pickle
import re
import subprocess
import sys
import threading
import weakref
import zlib
from collections.abc import Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple

from .._jobs import Limits
from ..graph import NTriples
from ..sparql import Outline, text_of

# Terms as N-Triples writes them, or nothing for an unbound variable.
Row = tuple[str, ...]

_WORKER = Path(__file__).with_name('_worker.py')
_LINES_AT_ONCE = 2**15
# By SIGKILL and SIGTERM.
_ENDED_FROM_OUTSIDE = (-9, -15)


class Rows(NamedTuple):
    r"""Triples have no ``variables``."""

    variables: list[str] | None
    rows: list[Row]


class _Worker:
    r"""``loaded`` has the properties whose triples it holds."""

    def __init__(self) -> None:
        self.likely = b''
        self.loaded: set[str] = set()
        self.has_whole_graph = False
        self.process = subprocess.Popen(
            [sys.executable, '-P', _WORKER],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.DEVNULL,
        )
        self.close = weakref.finalize(self, _end, self.process)

    def load(self, parts: Iterable[bytes]) -> None:
        if self.exchange(itertools.chain(parts, [None])) is None:
            raise ChildProcessError(
                'The SPARQL engine could not load the graph'
            )

    def exchange(self, messages: Iterable[Any]) -> Any:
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
    and keeps it for later ones. A process loads a property's triples when a
    query first needs them."""

    def __init__(self, triples: NTriples, split: str) -> None:
        self._triples, self._split = triples, split
        self._idle: list[_Worker] = []
        self._lock = threading.Lock()

    def ask(
        self,
        query: Outline | str,
        properties: set[str] | None,
        limits: Limits,
        likely: bytes = b'',
    ) -> bool | Rows:
        r"""``properties`` are those that the query reads, or ``None`` for all.
        ``likely`` holds further triples, for this query only."""
        outline = None if isinstance(query, str) else query
        text = query if outline is None else text_of(outline.tokens)
        limits.job.check()
        with limits.job.loading():
            worker = self._take(properties)
        if limits.job.is_stopped:  # The next query needs what it has loaded.
            self._keep(worker)
            limits.job.check()
        is_new = likely and likely != worker.likely
        try:
            request = text, limits.left(), limits.max_rows, bool(likely)
            with limits.job.interrupted_by(worker.process.kill):
                reply = worker.exchange(
                    [(*request, likely if is_new else None)]
                )
        except BaseException:
            worker.close()
            raise
        if reply is None:
            worker.close()
            limits.left()
            raise _cause_of_end(worker.process.returncode)
        kind, answer, has_grown = reply
        worker.likely = likely or worker.likely
        if has_grown:
            worker.close()
        else:
            self._keep(worker)
        if kind == 'syntax':
            raise _invalid(answer, outline)
        if kind != 'answer':
            raise ValueError(answer)
        return answer if isinstance(answer, bool) else Rows(*answer)

    def _keep(self, worker: _Worker) -> None:
        with self._lock:
            self._idle.append(worker)

    def _take(self, properties: set[str] | None) -> _Worker:
        with self._lock:
            # After a fork, the parent's processes count as ended here.
            self._idle = [w for w in self._idle if w.process.poll() is None]
            worker = self._idle.pop() if self._idle else _Worker()
        if worker.has_whole_graph:
            return worker
        try:
            if properties is None:
                if worker.loaded:  # The order of rows follows that of loading.
                    worker.close()
                    worker = _Worker()
                worker.load(self._whole)
                worker.has_whole_graph = True
            elif not worker.loaded or properties - worker.loaded:
                new = sorted(properties - worker.loaded)
                worker.load(_packed(self._triples.lines(self._split, new)))
                worker.loaded |= properties
        except BaseException:
            worker.close()
            raise
        return worker

    @cached_property
    def _whole(self) -> list[bytes]:
        return list(_packed(self._triples.lines(self._split)))

    def start(self, count: int) -> None:
        r"""Has so many processes ready, each with the whole graph."""
        first = self._take(None)
        with ThreadPoolExecutor() as pool:
            workers = [first, *pool.map(self._take, [None] * (count - 1))]
        with self._lock:
            self._idle += workers

    def close(self) -> None:
        with self._lock:
            while self._idle:
                self._idle.pop().close()


def _packed(lines: Iterator[str]) -> Iterator[bytes]:
    while text := ''.join(itertools.islice(lines, _LINES_AT_ONCE)):
        yield zlib.compress(text.encode(errors='replace'), 1)


def _cause_of_end(status: int) -> Exception:
    r"""A process ends by itself where a query exhausts its memory or stack."""
    if status in _ENDED_FROM_OUTSIDE:
        return ChildProcessError(
            'The SPARQL engine was ended from outside, as when the machine '
            'runs out of memory. Try again'
        )
    return ValueError(
        'The query was stopped, since it needs too much memory or nests too '
        'deeply'
    )


def _invalid(cause: str, outline: Outline | None) -> ValueError:
    found = re.match(r'error at (\d+):(\d+): expected (.*)', cause, re.DOTALL)
    if found is None or outline is None:
        return ValueError(f'This is not valid SPARQL: {cause[:300]}')
    # The parser lists all it would have taken, and then its own objections.
    objection = re.search(
        r'(?:^|, )([A-Z][a-z]+(?: [\w*]+){3,}[^,]*)', found[3]
    )
    if objection is not None:
        return ValueError(f'This is not valid SPARQL. {objection[1]}')
    near = outline.tokens_near(int(found[1]), int(found[2]))
    return outline.fault(
        f'This is not valid SPARQL at or before line {found[1]}, near '
        f'{outline.typed(near)!r}. A query looks like '
        f'SELECT ?x WHERE {{ ?x :relation :name }}',
        near,
    )
