import dataclasses
import json
import shutil
from collections.abc import Mapping, Sequence
from contextlib import ExitStack
from pathlib import Path
from typing import Any

import torch

from .. import learning
from .._budgets import now
from .._device import choose_device, fastest_precision
from .._encoders import load_encoder
from .._files import PathLike, is_vacant, remove_partial
from .._log import logger
from .._processes import first_rank_first, process_group, rank
from ..datasets import (
    DEFAULT_ROOT,
    Declarations,
    GraphLike,
    Options,
    Source,
    annotations_digest,
    open_source,
)
from ..learning import CUSTOM, CustomParts, stage_budgets
from ..models import graph_inputs, model_name
from ..prediction import has_text
from ..runs import (
    NAMES,
    PREDICTOR,
    PRETRAINING,
    RECORD,
    STATE,
    WEIGHTS,
    Record,
    Run,
    Settings,
    claimed,
    current,
    load_run,
    read_graph,
    read_notes,
    read_tensors,
    reopened_source,
    share_graph,
    write_annotations,
    write_graph,
    write_tensors,
)
from ._callbacks import Callback, TensorBoardLog
from ._stages import (
    calibrate_run,
    keep_predictor,
    kept_guesses,
    pretrain,
)
from ._trainer import Trainer

# What may change when a run is resumed.
_ADJUSTABLE = (
    'steps',
    'minutes',
    'precision',
    'valid_every',
    'cuda_graphs',
    'calibration_share',
    'predictor_share',
    'missing',
    'use_links',
    'use_values',
    'text',
    'encoder',
    'sharded',
)


def train(
    data: GraphLike,
    out: PathLike,
    *,
    preset: str | None = None,
    resume: bool = False,
    device: torch.device | str | None = None,
    root: PathLike = DEFAULT_ROOT,
    labels: PathLike | None = None,
    attributes: PathLike | None = None,
    columns: str | Sequence[str] | None = None,
    separator: str | None = None,
    encoding: str | None = None,
    decimal: str | None = None,
    dates: str | None = None,
    schema: PathLike | Mapping[str, Any] | None = None,
    declare: Declarations | None = None,
    callbacks: Sequence[Callback] = (),
    tensorboard: bool = False,
    **changes: Any,
) -> Run:
    r"""Trains a model into a run folder, as :obj:`scone train` does.

    The run keeps the weights with the best validation MRR. Ctrl-C saves, and
    then raises :class:`KeyboardInterrupt`. Under :obj:`torchrun`, every
    process calls this.

    Args:
        data (str or KnowledgeGraph): A graph, or anything else that
            :func:`~torch_geometric_scone.datasets.load_graph` reads. The run
            itself stands for the graph that it holds.
        out (str): A new or empty folder, or a run from :func:`load`.
        preset (str, optional): A :func:`preset`'s name.
            (default: :obj:`"default"`)
        resume (bool, optional): Whether to continue the run in :obj:`out`,
            with its own settings. A new budget counts from the run's start.
            (default: :obj:`False`)
        device (torch.device or str, optional): The device. (default: a GPU if
            there is one)
        root, labels, attributes (optional): As in :func:`load_graph`.
        columns, separator, encoding, decimal, dates, schema (optional):
            Likewise.
        declare (dict, optional): Likewise.
        callbacks ([callable], optional): Each is called with a
            :class:`Validation` after the run is saved, in the first process.
            One that returns :obj:`True` ends training as if the budget were
            spent, and an exception passes through. (default: none)
        tensorboard (bool, optional): Whether to log the validations to the
            run's folder :obj:`tensorboard`. (default: :obj:`False`)
        **changes (optional): :class:`Settings` or model arguments, such as
            :obj:`minutes=5` or :obj:`hidden_channels=64`. Three may also be
            your own code, which is needed again to resume. :obj:`model` is as
            in :func:`~torch_geometric_scone.models.register_model`.
            :obj:`loss` has the arguments of :func:`sigmoid_loss`.
            :obj:`optimizer` makes one from the model's parameters, and the
            schedule then scales its rates.
    """
    out, device = Path(out), choose_device(device)
    if tensorboard:
        callbacks = [*callbacks, TensorBoardLog(out)]
    options = Options(
        columns, separator, encoding, decimal, dates, schema, declare
    )
    given = changes
    changes, custom = split_custom(changes)
    with process_group(device), ExitStack() as cleanup:
        with first_rank_first():
            old = None
            if (out / RECORD).exists():
                model = given.get('model')
                old = Record.read(out, model if callable(model) else None)
            if rank() == 0 and (old is None or (old.has_model and not resume)):
                check_is_new(out, resume)
            beside = {'labels': labels, 'attributes': attributes}
            source = _source(data, out, old, root, changes, beside, options)
            if old is not None and old.has_model:
                # A class may have another name by now.
                if callable(given.get('model')):
                    changes['model'] = old.settings.model
                settings = _resumed(old.settings, preset, changes)
            else:
                settings = learning.preset(
                    preset or 'default', source.graph, device=device, **changes
                )
                if settings.predictor_share > 0:  # It needs no calibration.
                    settings = settings.replace(calibration_share=0.0)
                if (
                    old is not None
                    and old.settings.seed != settings.seed_of_split
                ):
                    settings = settings.replace(split_seed=old.settings.seed)
            if settings.text:  # A wrong name fails before the training.
                load_encoder(settings.encoder)
            started = now()
            precision = settings.precision or fastest_precision(device)
            settings = settings.replace(precision=precision)
            is_predictor = (
                settings.model == 'complex' and settings.predictor_share > 0
            )
            files = current(out)
            trainer = Trainer(
                source,
                settings,
                device,
                files,
                is_predictor,
                custom,
                callbacks,
            )

            if rank() == 0:
                cleanup.enter_context(claimed(out))
                if current(out) != files:
                    raise OSError(f'{out} has just been updated: try again')
                _prepare(files, source, settings, old)
            share_graph(files, source.graph)
        if (settings.preset, settings.model) == ('default', 'scone'):
            logger.info("This run trains the paper's SConE, and not ArConE.")
        if (
            settings.predictor_share > 0
            and not settings.text
            and has_text(source.graph)
        ):
            logger.info(
                'The graph has labels or descriptions. With --text, they '
                'inform the predictions.'
            )
        reads_x = settings.predictor_share > 0 or graph_inputs(trainer.model)
        if source.graph.x is not None and not reads_x:
            logger.warning("This model does not read the node features 'x'.")
        if stage_budgets(settings).complex is not None:
            pretrain(trainer.model, source, files)
        with first_rank_first():
            guesses = kept_guesses(files, source.graph, device)
        if guesses is not None:
            trainer.loader.learn_from(guesses)
        trainer.run(now() - started)
        is_sharded = trainer.shard is not None
        del trainer  # Its memory is needed for the best weights.
        with first_rank_first():
            if rank() == 0:
                keep_predictor(files, source.graph, device)
                shutil.rmtree(files / PRETRAINING, ignore_errors=True)
                calibrate_run(files, source, device)
            return load_run(out, 'cpu' if is_sharded else device)


def split_custom(
    changes: dict[str, Any],
) -> tuple[dict[str, Any], CustomParts]:
    r"""Separates the settings, as a run stores them, from the user's code."""
    functions = {
        name: changes[name]
        for name in ('loss', 'optimizer')
        if callable(changes.get(name))
    }
    if 'optimizer' in functions and changes.keys() & {'lr', 'embedding_lr'}:
        raise ValueError('An optimiser of your own brings its learning rates')
    stored = changes | dict.fromkeys(functions, CUSTOM)
    if 'model' in stored:
        stored['model'] = model_name(stored['model'])
    for name, value in stored.items():
        try:
            stored[name] = json.loads(json.dumps(value))
        except TypeError as error:
            raise ValueError(
                f'A run stores its settings as JSON, which cannot hold this '
                f'{name!r}. Make the model in a class or a function, and pass '
                f'that as model='
            ) from error
    return stored, CustomParts(**functions)


def check_is_new(out: Path, resume: bool) -> None:
    if (out / RECORD).exists():
        raise FileExistsError(
            f'{out} already holds a run: continue it (--resume), or choose '
            f'another folder'
        )
    if not is_vacant(out):
        raise FileExistsError(f'{out} is not empty: choose another folder')
    if resume and not out.exists():
        raise FileNotFoundError(f'There is no run to resume in {out}')


def _source(
    data: GraphLike,
    out: Path,
    old: Record | None,
    root: PathLike,
    changes: dict[str, Any],
    files: dict[str, Any],
    options: Options,
) -> Source:
    seed = changes.get('split_seed')
    if old is None:
        seed = changes.get('seed', 0) if seed is None else seed
        source = open_source(data, root, seed, options=options, **files)
    elif not old.has_model and seed not in (None, old.settings.seed):
        raise ValueError(
            f'{out} was split when it was loaded, with the seed '
            f'{old.settings.seed}'
        )
    else:
        source = reopened_source(data, out, old, root, files, options)
    if len(source.graph.facts['train']) == 0:
        raise ValueError(
            f'{source.name} links no entities, so there is nothing to learn. '
            f'scone load makes a run that answers on it'
        )
    return source


def _resumed(
    old: Settings, preset: str | None, changes: dict[str, Any]
) -> Settings:
    r"""Returns a run's settings with its new budget, and refuses the rest."""
    asked = changes | {'preset': preset or old.preset}
    if isinstance(asked.get('shapes'), str):
        asked['shapes'] = [asked['shapes']]
    kept = dict(old) | old.model_args
    for name, value in asked.items():
        if name not in _ADJUSTABLE and not old.agrees_with(name, value):
            raise ValueError(
                f'A resumed run keeps its settings, and its {name!r} is '
                f'{kept.get(name, "the default")!r}, not {value!r}'
            )
    return old.replace(**{n: changes[n] for n in _ADJUSTABLE if n in changes})


def _prepare(
    out: Path,
    source: Source,
    settings: Settings,
    old: Record | None,
) -> None:
    if old is None:
        check_is_new(out, resume=False)
    elif (out / WEIGHTS).exists() and not (out / STATE).exists():
        raise ValueError(
            f'{out} has weights but no {STATE}, so it cannot be resumed'
        )
    remove_partial(out)
    record = Record.of(settings, source)
    if old is not None:
        record = dataclasses.replace(
            record, earlier=old.earlier, was_loaded=old.was_loaded
        )
    record.write(out)
    if old is None or not (out / NAMES).exists():
        write_graph(out, source.graph)
    elif annotations_digest(read_graph(out, old)) != annotations_digest(
        source.graph
    ):
        logger.info(
            'The labels or values have changed, and the run takes the new '
            'ones.'
        )
        write_annotations(out, source.graph)
        if (path := out / PREDICTOR).exists():  # It will be fitted anew.
            write_tensors(
                path, read_tensors(path), read_notes(path) | {'choices': None}
            )
    source.report()
    if old and (out / STATE).exists() and stage_budgets(old.settings).complex:
        before = (old.settings.steps, old.settings.minutes)
        if (settings.steps, settings.minutes) != before:
            logger.info(
                'Pretraining is over, so the model gets its share of the new '
                'budget. A new run would get a better ComplEx.'
            )
