r"""Graphs of NetworkX, which also reads GraphML."""

import sys
from pathlib import Path
from typing import Any

import pandas as pd

from ._layouts import class_column, edges_entry, first_of
from ._notes import Notes
from ._options import Options
from ._roles import TRIPLES, without_letters
from ._schema import Nodes, Part
from ._sheet import frame_sheet
from ._statements import Statements
from ._tables import read_parts
from ._text import opened


def is_network(data: object) -> bool:
    networkx = sys.modules.get('networkx')
    return networkx is not None and isinstance(data, networkx.Graph)


def read_graphml(path: Path, options: Options, notes: Notes) -> Statements:
    import networkx

    try:
        with opened(path) as file:
            graph = networkx.read_graphml(file, force_multigraph=True)
    except (
        KeyError,
        SyntaxError,
        ValueError,
        networkx.NetworkXError,
    ) as error:
        raise ValueError(f'{path} is not valid GraphML: {error}') from error
    return read_network(graph, options, notes, str(path))


def read_network(
    graph: Any, options: Options, notes: Notes, name: str = 'The graph'
) -> Statements:
    r"""An undirected edge holds in both directions."""
    if len(set(map(str, graph))) < len(graph):
        raise ValueError(f'{name} has two nodes whose names are equal as text')
    of_nodes, of_edges = (
        graph.graph.get(f'{kind}_default', {}) for kind in ('node', 'edge')
    )
    rows = (
        [
            {':ID': str(node)} | of_nodes | data
            for node, data in graph.nodes(data=True)
        ],
        [
            {':START_ID': str(a), ':END_ID': str(b)} | of_edges | data
            for a, b, data in graph.edges(data=True)
        ],
    )
    nodes, edges = (
        frame_sheet(pd.DataFrame(r, dtype=object), name) for r in rows
    )

    of_rows = Nodes.bare(':ID', class_column=class_column(nodes))
    if not first_of('label name title', nodes.names):  # A node's id names it.
        of_rows.label = []
    parts = [Part(of_rows, nodes)] if rows[0] else []
    if rows[1]:
        roles = {'head': [':START_ID'], 'tail': [':END_ID']}
        names = without_letters(edges.names)
        if (place := TRIPLES.find(names).get('relation')) is not None:
            roles['relation'] = [names[place]]
            edges.cells[place] = edges.cells[place].replace('', 'edge')
        entry = edges_entry('', edges, roles, options.relation or 'edge')
        entry.undirected = not graph.is_directed()
        parts.append(Part(entry, edges))
    return read_parts(parts, options, notes)
