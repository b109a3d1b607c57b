r"""The folders of OpenKE, LibKGE and PyKEEN: facts as ids, and lists of
names."""

import csv
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from ._notes import Notes
from ._options import Options
from ._statements import Facts, Statements
from ._text import read_table_lines

STEMS = {'train': 'train', 'val': 'valid', 'test': 'test'}


class Layout(NamedTuple):
    r"""OpenKE starts a file with its number of rows, writes a name before its
    id, and a fact's relation last. PyKEEN writes headers and quotes."""

    name: str
    facts: str
    entities: str
    relations: str

    def files(self, folder: Path) -> dict[str, Path]:
        paths = {s: folder / self.facts.format(n) for s, n in STEMS.items()}
        splits = paths if '{}' in self.facts else ['train']
        return {
            split: paths[split] for split in splits if paths[split].exists()
        }


_OPENKE = Layout('OpenKE', '{}2id.txt', 'entity2id.txt', 'relation2id.txt')
_LIBKGE = Layout('LibKGE', '{}.del', 'entity_ids.del', 'relation_ids.del')
_PYKEEN = Layout(
    'PyKEEN',
    'numeric_triples.tsv.gz',
    'entity_to_id.tsv.gz',
    'relation_to_id.tsv.gz',
)


def numbered_layout(folder: Path) -> Layout | None:
    return next(
        (x for x in (_OPENKE, _LIBKGE, _PYKEEN) if 'train' in x.files(folder)),
        None,
    )


def read_numbered(
    folder: Path, layout: Layout, options: Options, notes: Notes
) -> Statements:
    entities, relations = (
        _read_names(folder / name, layout, options, notes)
        for name in (layout.entities, layout.relations)
    )
    facts = []
    for split, path in layout.files(folder).items():
        facts.append(Facts(split, [], [], []))
        _, heads, kinds, tails = facts[-1]
        for line, text in _rows(path, layout, options, notes):
            try:
                head, relation, tail = text.split()
                if layout is _OPENKE:
                    relation, tail = tail, relation
                heads.append(entities[head])
                kinds.append(relations[relation])
                tails.append(entities[tail])
            except (KeyError, ValueError) as error:
                raise ValueError(
                    f'{path}, line {line}: expected three ids that '
                    f'{layout.entities} and {layout.relations} name (got '
                    f'{text[:60]!r})'
                ) from error
    return Statements.of(facts, [list(entities.values())])


def _read_names(
    path: Path, layout: Layout, options: Options, notes: Notes
) -> dict[str, str]:
    names: dict[str, str] = {}
    seen = set()
    for line, text in _rows(path, layout, options, notes):
        is_id_last = layout is _OPENKE
        cells = (
            text.rsplit(None, 1)[::-1] if is_id_last else text.split(None, 1)
        )
        if layout is _PYKEEN:
            cells = next(csv.reader([text], 'excel-tab'))
        if len(cells) != 2 or not cells[0].isdecimal():
            raise ValueError(
                f'{path}, line {line}: expected a name and its id (got '
                f'{text[:60]!r})'
            )
        if cells[0] in names or cells[1] in seen:
            raise ValueError(
                f'{path}, line {line}: its name or id is repeated'
            )
        names[cells[0]] = cells[1]
        seen.add(cells[1])
    return names


def _rows(
    path: Path, layout: Layout, options: Options, notes: Notes
) -> Iterator[tuple[int, str]]:
    notes.read[path.name] = f"{layout.name}'s layout"
    stated, count = None, 0
    for line, text in enumerate(read_table_lines(path, options.encoding), 1):
        text = text.strip()
        if (
            layout is _OPENKE
            and stated is None
            and text.isdecimal()
            and not count
        ):
            stated = int(text)
        elif text and not (layout is _PYKEEN and line == 1):
            count += 1
            yield line, text
    if stated not in (None, count):
        raise ValueError(
            f'{path} has {count:,} rows, and its first line says {stated:,}. '
            f'Is it cut short?'
        )
