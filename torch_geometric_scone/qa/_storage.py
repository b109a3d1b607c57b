r"""An answerer on disk: one file in its run, which needs no download."""

import json
import re
import shutil
from pathlib import Path

import torch

from .._files import PathLike, atomic_path
from .._log import logger
from ..runs import (
    Record,
    Run,
    load_run,
    read_notes,
    read_tensors,
    reading,
    upgraded_answerer,
    write_tensors,
)
from ._answerer import Answerer
from ._parsing import ParsingAnswerer
from ._retrieving import RetrievingAnswerer
from ._settings import Settings
from .parser import Knowledge, Parser
from .text import TextEncoder

FORMAT_VERSION = 3

# JSON, kept as bytes among the tensors since a file's header is limited.
_DESCRIPTION = 'description'


def path_of(folder: Path, name: str) -> Path:
    if not re.fullmatch(r'\w[\w.-]{0,99}', name):
        raise ValueError(
            f"A name has up to 100 letters, digits, '.', '-' and '_' (got "
            f'{name[:120]!r})'
        )
    return folder / 'qa' / f'{name}.safetensors'


def as_run(run: Run | PathLike, device: torch.device | str | None) -> Run:
    return run if isinstance(run, Run) else load_run(run, device)


def save(answerer: Answerer, name: str) -> None:
    run, (parts, tensors) = answerer.run, answerer._saved()
    description = parts | {
        'settings': dict(answerer.settings),
        'encoder': answerer._encoder.description(),
        'shortfall': answerer._shortfall,
    }
    text = bytearray(json.dumps(description).encode())
    tensors = {key: value.cpu().clone() for key, value in tensors.items()}
    tensors[_DESCRIPTION] = torch.frombuffer(text, dtype=torch.uint8)

    path = path_of(run.folder, name)
    if path.exists():
        earlier = f'{name}.previous'
        with atomic_path(path.with_stem(earlier)) as draft:
            shutil.copyfile(path, draft)
        logger.info(f'The answerer that this replaces is now named {earlier}.')
    notes = {'format': FORMAT_VERSION, 'graph': run.graph.fingerprint}
    write_tensors(path, tensors, notes)


def load(
    run: Run | PathLike,
    name: str = 'default',
    *,
    device: torch.device | str | None = 'cpu',
) -> Answerer:
    r"""Opens a run's answerer. Nothing in it is executed. A run that was
    only loaded, and has none, gets a parser that has seen no examples.

    Args:
        run (Run or str): The run, or its folder.
        name (str, optional): The answerer's name. (default: :obj:`"default"`)
        device (torch.device or str, optional): As in :func:`load_run`, if
            :obj:`run` is a folder. (default: :obj:`"cpu"`)
    """
    run = as_run(run, device)
    path = path_of(run.folder, name)
    if run.model is None and name == 'default' and not path.exists():
        settings = Settings.of()
        encoder = TextEncoder.download(settings.encoder)
        return ParsingAnswerer(
            run, settings, Parser(run.graph, encoder, Knowledge({}))
        )
    num_nodes = _check(path, run)
    tensors = read_tensors(path)
    with reading(path):
        text = tensors.pop(_DESCRIPTION).numpy().tobytes()
        saved = upgraded_answerer(json.loads(text))
        encoder = TextEncoder.described(**saved['encoder'])
        encoder.to(run.device)
        settings = Settings(**saved['settings'])
        parts = run, settings, encoder, saved, tensors
        answerer: Answerer = (
            ParsingAnswerer.restored(*parts)
            if settings.retriever is None
            else RetrievingAnswerer.restored(*parts, num_nodes)
        )
        answerer._shortfall = saved['shortfall']
    return answerer


def _check(path: Path, run: Run) -> int:
    r"""Returns the number of entities that the answerer was trained with."""
    if not path.exists():
        others = sorted(p.stem for p in path.parent.glob('*.safetensors'))
        raise FileNotFoundError(
            f'{run.folder} has no answerer named {path.stem!r}, only '
            f'{", ".join(others)}'
            if others
            else f'{run.folder} cannot answer questions yet: train it for '
            f'them (scone qa train)'
        )
    notes = read_notes(path)
    with reading(path):
        is_newer, graph = notes['format'] > FORMAT_VERSION, notes['graph']
    if is_newer:
        raise ValueError(
            f'{path} has format {notes["format"]}, and this version reads up '
            f'to {FORMAT_VERSION}: upgrade torch_geometric_scone'
        )
    if graph == run.graph.fingerprint:
        return run.graph.num_nodes
    record = Record.read(run.folder)
    lineage = [*record.earlier, record.graph]
    if graph not in record.earlier or run.graph.fingerprint not in lineage:
        raise ValueError(f'{path} was trained on another graph')
    if record.earlier[graph] > run.graph.num_nodes:
        raise ValueError(f'{run.folder} has been updated: load it again')
    return record.earlier[graph]
