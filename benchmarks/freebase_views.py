"""Cuts small property graphs out of FB15k-237, to ask questions about.

python benchmarks/freebase_views.py FB15k-237-betae VIEW.json --out FOLDER

Spider's databases name their links by nouns, and have few that are many to
many. A view gives Freebase's relations the verbs and classes of a property
graph. Its "edges" are lists of a class, a name, a class, and the relation in
Freebase. Its "attributes" are lists of a class, a name, and the attribute.
"""

import argparse
import json
from functools import cache
from pathlib import Path

import pandas as pd

from torch_geometric_scone.datasets._pickles import read_dict

# Dates are given as years with a fraction. A view has the year alone.
DATES = 'date', 'founded', '_start', '_end'


@cache
def freebase(folder: Path) -> tuple[pd.DataFrame, pd.DataFrame, pd.Series]:
    """Returns the train facts, the attributes, and the unique names."""

    def table(name: str, *columns: str) -> pd.DataFrame:
        return pd.read_table(folder / name, names=list(columns), quoting=3)

    facts = table('train.txt', 'source', 'relation', 'target')
    for column in facts:
        file = 'id2rel.pkl' if column == 'relation' else 'id2ent.pkl'
        facts[column] = facts[column].map(read_dict(folder / file))
    names = table('labels.tsv', 'id', 'name').drop_duplicates('name')
    values = table('attributes.tsv', 'id', 'attribute', 'value')
    return facts, values, names.set_index('id')['name']


def tables_of(view: Path, folder: Path) -> dict[str, pd.DataFrame]:
    """An entity has the class under which the view first lists it. Its facts
    as a member of another class are left out."""
    facts, values, names = freebase(folder)
    facts = facts[facts.source.isin(names.index)]
    facts = facts[facts.target.isin(names.index)]
    spec, classes, edges = json.loads(view.read_text()), {}, []
    for head, name, tail, relation in spec['edges']:
        found = facts[facts.relation == relation]
        for column, wanted in (('source', head), ('target', tail)):
            kept = [classes.setdefault(e, wanted) for e in found[column]]
            found = found[[each == wanted for each in kept]]
        edges.append(found[['source', 'target']].assign(type=name))
    ids = pd.Series([f'n{at}' for at in range(len(classes))], list(classes))
    nodes = pd.DataFrame(
        {'id': ids, 'type': classes, 'name': names[ids.index]}
    )
    for owner, name, attribute in spec['attributes']:
        found = values[values.attribute == attribute].drop_duplicates('id')
        cells = found.set_index('id')['value']
        is_date = any(word in attribute for word in DATES)
        cells = (cells // 1 if is_date else cells).round(2)
        nodes.loc[nodes.type == owner, name] = cells
    edges = pd.concat(edges).drop_duplicates()
    for column in ('source', 'target'):
        edges[column] = edges[column].map(ids)
    return {'nodes': nodes.convert_dtypes(), 'edges': edges}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument('freebase', type=Path)
    parser.add_argument('view', type=Path)
    parser.add_argument('--out', type=Path, required=True)
    args = parser.parse_args()
    args.out.mkdir(parents=True, exist_ok=True)
    for name, table in tables_of(args.view, args.freebase).items():
        table.to_csv(args.out / f'{name}.csv', index=False)


if __name__ == '__main__':
    main()
