r"""A user's list of facts to look up, which keeps its order."""

import os
from collections.abc import Iterable, Sequence
from pathlib import Path

import pandas as pd

from .._files import PathLike
from .readers import (
    TRIPLES,
    Options,
    check_format,
    frame_sheet,
    listed_facts,
    rdf_syntax,
    read_sheet,
)


def read_triples(
    data: PathLike | pd.DataFrame | Iterable[Sequence[str]], options: Options
) -> list[tuple[str, ...]]:
    if isinstance(data, pd.DataFrame | str | os.PathLike):
        if isinstance(data, pd.DataFrame):
            sheet = frame_sheet(data)
        else:
            check_format(path := Path(data).expanduser())
            if rdf_syntax(path):
                raise ValueError(
                    f'{path}: a list of facts is not read from RDF. Save it '
                    f'as CSV or TSV, with the columns {TRIPLES.expected}'
                )
            sheet = read_sheet(path, options)
        return listed_facts(sheet, options)
    rows = list(data)
    for row in rows:
        is_text = all(isinstance(name, str) for name in row)
        if isinstance(row, str) or len(row) != 3 or not is_text:
            raise ValueError(
                f'Expected rows of three names as text: {TRIPLES.expected} '
                f'(got {row!r})'
            )
    return list(map(tuple, rows))
