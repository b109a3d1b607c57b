import itertools
import math
import re
import textwrap
from collections.abc import Sequence
from typing import Any

import torch
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.patches import Circle, Patch, Wedge

from .._text import printable
from ..functional import Cone
from ..graph import KnowledgeGraph
from ..models import SConE
from ..query import NO_LIMIT, Operator, Query, Tree, measured, to_tree
from ..runs import Run
from ..sparql import Writer

# Names are text: matplotlib would typeset what stands between dollar signs.
_PLAIN: dict[str, Any] = {'parse_math': False, 'usetex': False}
_NODES = {
    Operator.PROJECTION: ('?', 'white'),
    Operator.NEGATION: ('not', '#fbd5c5'),
    Operator.CONJUNCTION: ('and', '#e4e4e4'),
    Operator.DISJUNCTION: ('or', '#e4e4e4'),
    Operator.EVERYTHING: ('anything', '#cfe3f5'),
}
_MAX_LEAVES = 64
_MAX_CONES = 8
_PER_ROW = 4


def query_tree(graph: KnowledgeGraph, query: str | Query) -> Figure:
    r"""Draws a query, given as SPARQL or not, from its anchors on the left to
    its answers on the right. :obj:`^` marks an inverse relation."""
    tree = to_tree(graph.parse(query) if isinstance(query, str) else query)
    if (num_leaves := _count_leaves(tree)) > _MAX_LEAVES:
        raise ValueError(f'A picture has room for {_MAX_LEAVES} anchors')
    figure = Figure((2.3 * _depth(tree) + 2.4, 0.9 * num_leaves + 0.5))
    axes = figure.add_axes((0, 0, 1, 1))
    rows = itertools.count()

    def draw(tree: Tree, x: int) -> tuple[Any, float]:
        below = [draw(operand, x - 1) for operand in _drawn(tree)]
        y = sum(y for _, y in below) / len(below) if below else -next(rows)
        if tree.op == Operator.ANCHOR:
            text = _wrapped(graph.entity_names.label(tree.arg), 18)
            colour = '#cfe3f5'
        elif tree.op in _NODES:
            text, colour = _NODES[tree.op]
        else:
            text, colour = _wrapped(_about_values(graph, tree), 22), '#fdf0c2'
        if x == 0 and below:
            text, colour = f'{text.strip("?")} ?x'.strip(), '#d3ecd0'
        box = {'boxstyle': 'round,pad=0.45', 'facecolor': colour}
        label = axes.text(
            x, y, text, ha='center', va='center', bbox=box, **_PLAIN
        )
        for operand, operand_y in below:
            arrow = {
                'arrowstyle': '->',
                'patchA': operand.get_bbox_patch(),
                'patchB': label.get_bbox_patch(),
            }
            axes.annotate('', (x, y), (x - 1, operand_y), arrowprops=arrow)
        if tree.op == Operator.PROJECTION:
            name = ('^' if tree.arg % 2 else '') + graph.relations[
                tree.arg // 2
            ]
            middle = x - (0.5 if _drawn(tree.operands[0]) else 0.38)
            style = {'ha': 'center', 'va': 'bottom', 'size': 8, **_PLAIN}
            axes.text(middle, y + 0.05, _wrapped(name, 20), **style)
        return label, y

    draw(tree, 0)
    axes.set(xlim=(-_depth(tree) - 0.55, 0.5), ylim=(0.45 - num_leaves, 0.75))
    axes.set_axis_off()
    return figure


@torch.no_grad()
def query_cones(
    run: Run,
    query: str | Query,
    *,
    top: int = 5,
    dimensions: Sequence[int] | None = None,
) -> Figure:
    r"""Draws a query's cone as a sector per dimension, with the axes of its
    best answers. A union has a sector for each disjunct.

    Args:
        run (Run): A run of :class:`~torch_geometric_scone.SConE`.
        query (str or Query): SPARQL, or one query.
        top (int, optional): The number of answers, by the graph reasoner.
            (default: :obj:`5`)
        dimensions ([int], optional): Those to draw. (default: the first 8)
    """
    model, graph = run.require_model(), run.graph
    if not isinstance(model, SConE):
        raise ValueError(
            f"Only SConE's cones can be drawn, and this run has a "
            f'{type(model).__name__}'
        )
    query = graph.parse(query) if isinstance(query, str) else query
    cones = Cone.unpack(model.embed(query)[0].cpu())
    if len(cones.axis) > _MAX_CONES:
        raise ValueError(f'A picture has room for {_MAX_CONES} disjuncts')
    every = range(model.hidden_channels)
    dimensions = every[:8] if dimensions is None else dimensions
    if len(dimensions) == 0 or not set(dimensions) <= set(every):
        raise ValueError(f"'dimensions' must lie from 0 to {every[-1]}")
    answers = run.query(query, top)
    ids = [graph.entity_id(name) for name in answers['entity']]
    index = torch.tensor(ids, dtype=torch.long, device=model.scale.device)
    angles = model.entity_axis(index).cpu()
    styles: list[dict[str, Any]] = [
        {'color': f'C{1 + i % 9}', 'marker': 'o', 'ls': '-' if known else ':'}
        for i, known in enumerate(answers['known'])
    ]

    num_rows = math.ceil(len(dimensions) / _PER_ROW)
    figure = Figure((11, 2.2 * num_rows), layout='constrained')
    for place, dimension in enumerate(dimensions, 1):
        axes = figure.add_subplot(num_rows, _PER_ROW, place)
        _draw_sectors(axes, Cone(*(x[:, dimension] for x in cones)))
        for i, angle in enumerate(angles[:, dimension].tolist()):
            radius = 1.15 - 0.6 * i / len(ids)  # So that none hides another.
            x, y = radius * math.cos(angle), radius * math.sin(angle)
            axes.plot([0, x], [0, y], markevery=[1], lw=1.2, **styles[i])
        axes.set_title(f'Dimension {dimension}', fontsize='medium')

    legend = figure.legend(
        [Patch(alpha=0.3), *(Line2D([], [], **style) for style in styles)],
        ['Query'] * (1 + len(styles)),
        loc='outside right center',
        frameon=False,
    )
    rows = zip(
        map(graph.entity_names.label, ids), answers['known'], strict=True
    )
    for text, (label, known) in zip(legend.texts[1:], rows, strict=True):
        status = 'known' if known else 'predicted'
        text.set(text=f'{_wrapped(label, 22)} ({status})', **_PLAIN)
    return figure


def _draw_sectors(axes: Axes, cones: Cone) -> None:
    axes.add_patch(Circle((0, 0), 1, fill=False, color='grey'))
    bounds = (cones.lower.rad2deg().tolist(), cones.upper.rad2deg().tolist())
    for lower, upper in zip(*bounds, strict=True):
        upper = min(upper, lower + 359.99)  # A full turn would draw nothing.
        colours: dict[str, Any] = {'facecolor': ('C0', 0.3), 'edgecolor': 'C0'}
        axes.add_patch(Wedge((0, 0), 1, lower, upper, **colours))
    axes.set(xlim=(-1.25, 1.25), ylim=(-1.25, 1.25), aspect='equal')
    axes.set_axis_off()


def _drawn(tree: Tree) -> tuple[Tree, ...]:
    r"""The operands that are sets of entities. Values are put into words."""
    if tree.op < Operator.ATTRIBUTE:
        return tree.operands
    return tree.operands[:-1]


def _about_values(graph: KnowledgeGraph, tree: Tree) -> str:
    _, attribute, (condition,), *_ = measured(tree)
    text = graph.value_index.names[attribute]
    if condition.op != Operator.EVERYTHING:
        writer = Writer(graph.terms)
        test = writer.test(condition, attribute, '?')[1:-1]
        text += ' ' + re.sub(r'\? |"|\^\^xsd:\w+', '', test)
    if tree.op == Operator.ATTRIBUTE:
        return text
    count = f'{tree.arg} ' if tree.arg not in (1, NO_LIMIT) else ''
    first = ' first' if tree.arg == NO_LIMIT else ''
    return f'{count}{tree.op.name.lower()} {text}{first}'


def _count_leaves(tree: Tree) -> int:
    return sum(map(_count_leaves, _drawn(tree))) or 1


def _depth(tree: Tree) -> int:
    return max((1 + _depth(operand) for operand in _drawn(tree)), default=0)


def _wrapped(name: str, width: int) -> str:
    text = printable(name)
    if len(text) > 3 * width:  # The ends tell long names apart.
        text = f'{text[:width]}…{text[1 - 2 * width :]}'
    return textwrap.fill(text, width)
