r"""The rows of a comparison, and the folders of their runs."""

import inspect
from collections.abc import Callable, Mapping, Sequence
from hashlib import sha256
from pathlib import Path
from typing import Any, NamedTuple
from urllib.parse import quote

from ...models import BUILT_IN, Builder, model_builder, model_name
from ...runs import REASONERS, Record, Run
from .._loop import split_custom
from ._paper import rows_of

Row = dict[str, Any]

_MAY_DIFFER = {'model_args', 'seed', 'split_seed', 'precision', 'sparse'}


class Cell(NamedTuple):
    r"""A row of a table. ``is_named`` if the user chose its settings.
    ``reasoner`` is the name of a run's reasoner, or makes one from the run."""

    table: str
    row: str
    changes: Row
    is_named: bool = False
    reasoner: str | Callable[[Run], Any] = 'embedding'

    @property
    def reasoner_key(self) -> str:
        if isinstance(self.reasoner, str):
            return self.reasoner
        return 'row-' + quote(self.row, safe='')

    @property
    def stored(self) -> Row:
        extras = ('callbacks', 'tensorboard')
        changes = {k: v for k, v in self.changes.items() if k not in extras}
        return split_custom(changes)[0]

    def folder(self, seed: int) -> str:
        parts = [self.stored.get('model', 'scone')]
        if self.is_named and self.changes.keys() - {'model'}:
            parts += ['row', quote(self.row, safe='')]
        else:
            for name, value in self.changes.items():
                if name != 'model':
                    parts += [
                        name,
                        *(value if name == 'branches' else [value]),
                    ]
        return '-'.join(map(str, [*parts, 'seed', seed]))


def cells_of(
    tables: Sequence[str],
    models: Sequence[str | Builder] | Mapping[str, Row] | None,
    arguments: Row,
) -> list[Cell]:
    cells = []
    for table in dict.fromkeys(tables):
        if table == 'models' and models is not None:
            cells += _named_cells(models)
            continue
        for row, changes in rows_of(table, arguments).items():
            differing = {k: v for k, v in changes.items() if arguments[k] != v}
            cells.append(Cell(table, row, differing))
    return cells


def _named_cells(
    models: Sequence[str | Builder] | Mapping[str, Row],
) -> list[Cell]:
    if isinstance(models, Mapping):
        rows = list(models.items())
    else:
        rows = list(map(_listed_row, models))
    cells = [_named_cell(row, dict(changes)) for row, changes in rows]
    if not cells or any('seed' in cell.changes for cell in cells):
        raise ValueError("'models' needs a row, and 'seeds' gives the seeds")
    builders = {changes.get('model', 'scone') for _, changes in rows}
    names = {cell.stored.get('model', 'scone').lower() for cell in cells}
    functions = {
        model_builder(b) if isinstance(b, str) else b for b in builders
    }
    if len(names) < len(functions) or len(dict(rows)) < len(rows):
        raise ValueError('Two of the models have the same name')
    return cells


def _listed_row(model: str | Builder) -> tuple[str, Row]:
    r"""A name may end in a reasoner's, as in ``arcone:graph``."""
    chosen = None
    if isinstance(model, str) and ':' in model:
        model, chosen = model.split(':', 1)
    name = model_name(model)
    title = BUILT_IN[name].__name__ if name in BUILT_IN else name
    reasoner = chosen or _default_reasoner(name)
    if reasoner != 'embedding':
        title += f', {reasoner} reasoner'
    return title, {'model': model, 'reasoner': reasoner}


def _named_cell(row: str, changes: Row) -> Cell:
    model = model_name(changes.get('model', 'scone'))
    reasoner = changes.pop('reasoner', _default_reasoner(model))
    if not callable(reasoner) and reasoner not in REASONERS:
        raise ValueError(
            f'The reasoners are {", ".join(REASONERS)} (got {reasoner!r})'
        )
    return Cell('models', row, changes, True, reasoner)


def _default_reasoner(model: str) -> str:
    return 'graph' if model == 'complex' else 'embedding'


def check_is_same(
    folder: Path, cell: Cell, asked: Row, is_whole: bool
) -> None:
    r"""Refuses the stored result of a row that has been edited since. Unless
    ``asked`` is the whole of its settings, the others may differ."""
    stored = Record.read(folder).settings
    kept = dict(stored) | stored.model_args
    names = asked.keys() | kept.keys() if is_whole else asked.keys()
    for name in sorted(names - _MAY_DIFFER):
        if not stored.agrees_with(name, asked.get(name)):
            raise ValueError(
                f'The row {cell.row!r} was trained with the {name} '
                f'{kept.get(name)!r}, not {asked.get(name)!r}: give it '
                f'another name, or delete {folder}'
            )


def code_digests(changes: Row) -> dict[str, str]:
    r"""Hashes the source of a row's own model, loss and optimiser."""
    parts = {name: changes.get(name) for name in ('loss', 'optimizer')}
    if (model := model_name(changes.get('model', 'scone'))) not in BUILT_IN:
        parts['model'] = model_builder(model)
    return {
        name: _digest(part) for name, part in parts.items() if callable(part)
    }


def _digest(code: Callable[..., Any]) -> str:
    try:
        source = inspect.getsource(code)
    except (OSError, TypeError):  # An object, or typed at a prompt.
        source = getattr(code, '__qualname__', type(code).__name__)
    return sha256(source.encode()).hexdigest()
