r"""Runs queries in Oxigraph, in a process of its own, since only ending a
process stops one. It is started by its path, and imports none of the library.
"""

import faulthandler
import os
import pickle
import re
import runpy
import secrets
import signal
import sys
import zlib
from pathlib import Path
from typing import Any

import pyoxigraph as ox

if sys.platform != 'win32':
    import resource

_FUNCTIONS = runpy.run_path(str(Path(__file__).with_name('_functions.py')))[
    'FUNCTIONS'
]
_LIKELY = ox.NamedNode('urn:scone:likely')
_MAX_MEMORY = 4 * 2**30
_BYTES_PER_ROW, _BYTES = 200, 2**26
# A process that has grown by more than this is replaced, which frees it.
_MAX_GROWTH = 2**25


class Refusal(Exception):
    pass


def _quads(text: bytes) -> Any:
    return ox.parse(text, ox.RdfFormat.N_TRIPLES, lenient=True)


def _check_service(text: str) -> None:
    r"""Asks the real parser whether the word is a keyword: with any other word
    in its place, only a query without ``SERVICE`` is still valid."""
    other = 'x' + secrets.token_hex(3)
    changed = re.sub('(?i)service', lambda m: other + m[0][::-1], text)
    if changed != text:
        ox.Store().query(changed, **_FUNCTIONS)


def _text(term: Any) -> str:
    if type(term) is ox.Triple:
        return f'<<( {term} )>>'
    return '' if term is None else str(term)


def _answer(store: ox.Store, text: str, max_rows: int, is_mixed: bool) -> Any:
    _check_service(text)
    graphs: dict[str, Any] = {}
    if is_mixed:
        graphs = {
            'default_graph': [ox.DefaultGraph(), _LIKELY],
            'named_graphs': [],
        }
    found: Any = store.query(text, **graphs, **_FUNCTIONS)
    if isinstance(found, ox.QueryBoolean):
        return bool(found)
    is_graph = isinstance(found, ox.QueryTriples)
    names = (
        None if is_graph else [variable.value for variable in found.variables]
    )
    rows, room = [], _BYTES + _BYTES_PER_ROW * max_rows
    for solution in found:
        rows.append(tuple(map(_text, solution)))
        room -= sum(map(len, rows[-1]))
        if len(rows) > max_rows or room < 0:
            raise Refusal(
                f'The result is larger than the limit of {max_rows:,} rows. '
                f'Add DISTINCT or a LIMIT, or raise the limit on rows'
            )
    return names, list(dict.fromkeys(rows)) if is_graph else rows


def _resident_bytes() -> int:
    if sys.platform != 'linux':
        return 0
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024


class _Confinement:
    r"""Leaves the process no way to open a file or a socket, and on Linux a
    limited memory beside the triples that it has loaded."""

    def __init__(self) -> None:
        if sys.platform == 'linux':
            self._sizes = os.open('/proc/self/statm', os.O_RDONLY)
        if sys.platform != 'win32':
            resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
            resource.setrlimit(resource.RLIMIT_NOFILE, (0, 0))

    def allow(self, extra: int | None) -> None:
        if sys.platform == 'linux':
            _, hard = resource.getrlimit(resource.RLIMIT_DATA)
            most = hard
            if extra is not None:
                pages = int(os.pread(self._sizes, 256, 0).split()[5])
                most = pages * resource.getpagesize() + extra
            if hard != resource.RLIM_INFINITY:
                most = min(most, hard)
            resource.setrlimit(resource.RLIMIT_DATA, (most, hard))


def _reply(
    store: ox.Store,
    text: str,
    seconds: float,
    max_rows: int,
    is_mixed: bool,
    likely: bytes | None,
) -> tuple[str, Any]:
    # Its watchdog needs no interpreter, and outlives a killed parent.
    faulthandler.dump_traceback_later(seconds, exit=True)
    try:
        if likely is not None:
            store.remove_graph(_LIKELY)
            store.extend(
                ox.Quad(q.subject, q.predicate, q.object, _LIKELY)
                for q in _quads(likely)
            )
        return 'answer', _answer(store, text, max_rows, is_mixed)
    except SyntaxError as error:
        return 'syntax', str(error)
    except (Refusal, OSError, RuntimeError, ValueError) as error:
        return 'refusal', str(error)
    finally:
        faulthandler.cancel_dump_traceback_later()


def main() -> None:
    r"""Serves requests. Compressed N-Triples are loaded without a reply,
    ``None`` ends such a series, and anything else is a query."""
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # The parent decides.
    requests, replies, store = sys.stdin.buffer, sys.stdout.buffer, ox.Store()
    confinement, loaded = _Confinement(), 0
    while True:
        request = pickle.load(requests)
        if isinstance(request, bytes):
            confinement.allow(None)
            store.extend(_quads(zlib.decompress(request)))
            continue
        if request is None:
            confinement.allow(_MAX_MEMORY)
            loaded, reply = _resident_bytes(), ('ready', None)
        else:
            reply = _reply(store, *request)
        has_grown = _resident_bytes() > loaded + _MAX_GROWTH
        pickle.dump((*reply, has_grown), replies)
        replies.flush()
        del reply


if __name__ == '__main__':
    try:
        main()
    finally:
        os._exit(0)  # Taking a large store apart is slow.
