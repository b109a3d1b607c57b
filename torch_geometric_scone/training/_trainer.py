import math
import threading
from collections.abc import Sequence
from contextlib import closing
from pathlib import Path

import numpy as np
import torch
from torch import Tensor

from .._budgets import now
from .._log import logger
from .._processes import rank, reduce, world_size
from .._progress import ProgressBar
from ..batches import TrainLoader
from ..datasets import QueryDataset, Source, UncachedQueries
from ..evaluation import (
    AVERAGES,
    answerable,
    mean_mrr,
    metrics_of,
    rank_table,
    ranked_batches,
)
from ..graph import one_hop_queries
from ..learning import (
    CustomParts,
    ShardedUpdater,
    Updater,
    model_and_shard,
    sharded_ranks,
    stage_budgets,
)
from ..prediction import with_single_gaps
from ..runs import (
    STATE,
    WEIGHTS,
    Settings,
    log_metrics,
    read_metrics,
    read_notes,
    read_state,
    reading,
    write_tensors,
)
from ._callbacks import Callback, Validation
from ._signals import deferred_signals

_REPORT_SECONDS = 1.0
_SAVE_SECONDS = 300.0
_NO_PARTS = CustomParts()


class Trainer:
    r"""Runs updates until the budget is spent, validating and saving.

    The weights never depend on when a run was saved or interrupted: batches,
    validations and the schedule follow the step alone, unless the budget is in
    minutes.
    """

    def __init__(
        self,
        source: Source,
        settings: Settings,
        device: torch.device,
        folder: Path,
        is_for_predictor: bool = False,
        custom: CustomParts = _NO_PARTS,
        callbacks: Sequence[Callback] = (),
    ) -> None:
        custom.check(settings)
        self.custom, self.callbacks = custom, callbacks
        self.settings, self.device, self.folder = settings, device, folder
        graph = source.graph
        if is_for_predictor:
            graph = with_single_gaps(graph, settings.seed)
        model, self.shard = model_and_shard(settings, graph)
        self.model = model.to(device)
        valid = _valid_queries(source, settings)
        self.valid = answerable(
            self.model, valid.select(per_shape=settings.valid_queries)
        )
        stored = None
        if settings.queries == 'stored':
            stored = QueryDataset(source, 'train')
        self.origin = 'sampled' if stored is None else stored.origin
        data = graph if stored is None else stored
        self.loader = TrainLoader(data, settings, device, model=self.model)
        self.loader.compact()

        self.seconds = 0.0
        self.seconds_before: float | None = None
        self.validated_at = 0
        self.best = -math.inf
        self.loss_sum = torch.zeros((), device=device)
        self.loss_count = 0

    def run(self, elapsed: float | None = None) -> None:
        r"""``elapsed`` is the time that the run has taken so far. The model
        gets what the earlier stages left of their budgets, and pays for what
        they overran."""
        self.updater = self._make_updater()
        if (self.folder / STATE).exists():
            self._restore()
        else:  # So that weights never lack a state to resume.
            if elapsed is not None:
                self.seconds_before = _before_model(self.settings, elapsed)
            self._write_state()
        is_predictor = self.settings.queries == 'facts'
        examples = 'facts' if is_predictor else f'{self.origin} queries'
        logger.info(
            f'Training {_title(self.model)} on {self.device} in '
            f'{self.updater.precision}, with {examples}.'
        )
        if self.shard is not None:
            logger.info(
                f'Each of the {world_size()} ranks holds such a part of the '
                f'{self.shard.num_nodes:,} entities.'
            )
        if self.valid.notice and not is_predictor:
            logger.info(self.valid.notice)
        if len(self.valid.dataset) == 0:
            logger.info(
                'Nothing is held out, so the last weights will be kept.'
            )
        with deferred_signals() as signalled, torch.random.fork_rng([]):
            finished = self._update_until_done(signalled)
            is_new = self.updater.step > self.validated_at
            if finished and (is_new or self.best == -math.inf):
                self._validate()
            else:
                self._save()
        # A signal in the last moments must also stop the stages that follow.
        if reduce(torch.tensor(int(signalled.is_set())), 'MAX'):
            logger.info(
                f'Saved update {self.updater.step:,}. Continue with --resume.'
            )
            raise KeyboardInterrupt

    def _make_updater(self) -> Updater:
        loss, optimizer = self.custom
        if self.shard is not None:
            return ShardedUpdater(self.shard, self.settings, loss)
        return Updater(
            self.model, self.settings, loss=loss, optimizer=optimizer
        )

    def _update_until_done(self, signalled: threading.Event) -> bool:
        updater, settings = self.updater, self.settings
        self.loader.start = updater.step
        progress = self._progress()
        if progress >= 1 and updater.step > 0:
            logger.info(
                'The budget is spent. For more, raise --minutes or --steps.'
            )
        batches = iter(self.loader)
        # On a GPU, the first update also builds kernels, and is not counted.
        origin = now() - self.seconds if self.device.type == 'cpu' else None
        saved = reported = self.seconds
        size = settings.batch_size * world_size()
        bar = ProgressBar(progress, updater.step, self.seconds, size)
        with closing(bar), closing(batches):
            while progress < 1:
                # So that dropout on a CPU follows the step alone.
                key = settings.seed, updater.step, rank()
                torch.default_generator.manual_seed(hash(key) % 2**63)
                self.loss_sum += updater(next(batches), progress)
                self.loss_count += 1
                if origin is None:
                    origin = now() - self.seconds
                # Ranks must agree on the time and on stopping.
                local = [now() - origin, signalled.is_set()]
                shared = reduce(
                    torch.tensor(local, dtype=torch.float64), 'MAX'
                )
                self.seconds, must_stop = shared.tolist()
                progress = self._progress()

                if self.seconds - reported >= _REPORT_SECONDS:
                    reported = self.seconds
                    bar.show(progress, updater.step, reported, self._loss())
                gap = max(settings.valid_every, self.validated_at // 5)
                if updater.step - self.validated_at >= gap:
                    if self._validate():
                        logger.info('A callback has ended training.')
                        return True
                    saved = self.seconds
                elif self.seconds - saved >= _SAVE_SECONDS:
                    self._save()
                    saved = self.seconds
                if must_stop:
                    return progress >= 1
        return True

    def _progress(self) -> float:
        return self.settings.progress(
            self.updater.step, self.seconds, self.seconds_before
        )

    def _loss(self) -> float:
        r"""The mean loss since the last validation."""
        total = float(reduce(self.loss_sum.clone(), 'SUM')) / world_size()
        if not math.isfinite(total):
            raise self._diverged('The loss')
        return total / max(1, self.loss_count)

    def _check_finite(self) -> None:
        self._loss()
        for parameter in self.model.parameters():
            if (
                parameter.numel()
                and not torch.stack(parameter.detach().aminmax())
                .isfinite()
                .all()
            ):
                raise self._diverged('A weight')

    def _diverged(self, what: str) -> FloatingPointError:
        return FloatingPointError(
            f'{what} is NaN or infinite by update {self.updater.step:,}, so '
            f'training has stopped. {self.folder} keeps its last good save. '
            f'Try a lower learning rate'
        )

    def _validate(self) -> bool:
        r"""Returns whether a callback asks to stop."""
        self._check_finite()
        step, loss = self.updater.step, self._loss()
        self.model.zero_grad()  # Ranking needs their memory.
        if self.shard is None:
            ranks = ranked_batches(self.model, self.valid, progress=True)
        else:
            ranks = sharded_ranks(self.shard, self.valid)
        metrics = metrics_of(rank_table(ranks, self.valid))
        mrr = mean_mrr(metrics)
        is_best = mrr >= self.best
        if is_best:
            self.best = mrr
        if rank() == 0:
            entry = {
                'step': step,
                'seconds': round(self.seconds, 1),
                'loss': loss if self.loss_count else None,
                'train_origin': self.origin,
                'best': is_best,
                'valid': metrics,
            }
            log_metrics(self.folder, entry, after=self.validated_at)
        if is_best:  # Before the state, which is what commits a save.
            self._write_weights(valid_mrr=mrr)
        self.validated_at, self.loss_count = step, 0
        self.loss_sum.zero_()
        self._save()
        if metrics:
            names = [name for name in AVERAGES if name in metrics] or metrics
            figures = ', '.join(
                f'{name} {100 * metrics[name]["mrr"]:.1f}' for name in names
            )
            mark = ' (best)' if is_best else ''
            logger.info(f'Update {step:,}: valid MRR {figures}{mark}')
        must_stop = False
        if rank() == 0 and self.callbacks:
            history = read_metrics(self.folder)
            validation = Validation(
                step, self.seconds, loss, mrr, metrics, history, self.model
            )
            replies = [callback(validation) for callback in self.callbacks]
            must_stop = any(r is True or r is np.True_ for r in replies)
        return bool(reduce(torch.tensor(int(must_stop)), 'MAX'))

    def _save(self) -> None:
        self._check_finite()
        if self.best == -math.inf:  # Not validated yet, but usable already.
            self._write_weights()
        self._write_state()

    def _write_weights(self, **notes: float) -> None:
        notes['step'] = self.updater.step
        self._write(WEIGHTS, self.model.state_dict(), notes)

    def _write_state(self) -> None:
        notes = {'seconds': self.seconds, 'validated_at': self.validated_at}
        if self.seconds_before is not None:
            notes['seconds_before'] = self.seconds_before
        self._write(STATE, self.updater.state_dict(), notes)

    def _write(
        self, name: str, tensors: dict[str, Tensor], notes: dict[str, float]
    ) -> None:
        if self.shard is not None:
            tensors = self.shard.joined(tensors, self.folder)
        if rank() == 0:
            write_tensors(self.folder / name, tensors, notes)

    def _restore(self) -> None:
        if (self.folder / WEIGHTS).exists():
            notes = read_notes(self.folder / WEIGHTS)
            self.best = notes.get('valid_mrr', -math.inf)
        state = read_state(self.folder)
        notes = read_notes(self.folder / STATE)
        with reading(self.folder / STATE):
            self.updater.load_state_dict(state)
            self.seconds = notes['seconds']
            self.seconds_before = notes.get('seconds_before')
            self.validated_at = notes['validated_at']
        logger.info(f'Resuming at update {self.updater.step:,}.')


def _before_model(settings: Settings, elapsed: float) -> float:
    r"""The fit is done anew for a new budget, so only what it overran or left
    is counted. The first rank fits, and the others' clocks include waiting."""
    stages = stage_budgets(settings)
    if stages.fit is not None and stages.guessing is not None:
        elapsed -= stages.fit.seconds or 0
    return float(reduce(torch.tensor(elapsed if rank() == 0 else 0.0), 'SUM'))


def _valid_queries(source: Source, settings: Settings) -> QueryDataset:
    r"""ComplEx answers one hop only, so no other shape is sampled for it."""
    if settings.queries != 'facts' or source.has_queries('val'):
        return QueryDataset(source, 'val')
    logger.info('Sampling val queries...')
    answered = one_hop_queries(source.graph, 'val')
    return UncachedQueries(source.graph, 'val', answered, 'sampled')


def _title(model: torch.nn.Module) -> str:
    return type(model).__name__ if '\n' in repr(model) else repr(model)
