r"""Makes a run without training."""

import dataclasses
from pathlib import Path
from typing import Any

from .._files import PathLike, remove_partial
from ..datasets import (
    DEFAULT_ROOT,
    GraphLike,
    NeedsSchema,
    Options,
    open_source,
)
from ..runs import Record, Run, Settings, claimed, write_graph
from ._loop import check_is_new


def load(
    data: GraphLike,
    out: PathLike,
    *,
    root: PathLike = DEFAULT_ROOT,
    seed: int = 0,
    labels: PathLike | None = None,
    attributes: PathLike | None = None,
    **reading: Any,
) -> Run:
    r"""Reads a graph into a run folder, as :obj:`scone load` does.

    The run has no model, so it gives the stated answers only. It can be
    updated, and :func:`train` can give it a model later. A single table of
    things needs no schema here.

    Args:
        data: Anything that :func:`~torch_geometric_scone.datasets.load_graph`
            reads.
        out (str): A new or empty folder.
        root, seed, labels, attributes (optional): As in :func:`load_graph`.
        **reading (optional): Its other options, such as :obj:`schema`.
    """
    out, options = Path(out), Options(**reading)
    check_is_new(out, resume=False)
    try:
        source = open_source(data, root, seed, labels, attributes, options)
    except NeedsSchema as refusal:
        entry, *others = refusal.schema.entries
        if others or entry.links:
            raise
        options.schema = refusal.schema
        source = open_source(data, root, seed, labels, attributes, options)
    settings = Settings(seed=seed, steps=0)
    record = dataclasses.replace(
        Record.of(settings, source), has_model=False, was_loaded=True
    )
    with claimed(out):
        check_is_new(out, resume=False)
        remove_partial(out)
        write_graph(out, source.graph)
        record.write(out)
    source.report()
    return Run(out, None, source.graph, settings)
