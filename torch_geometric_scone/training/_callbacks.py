r"""What a user can do after each validation."""

from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple

from torch.nn import Module

from ..evaluation import Metrics, mean_mrr


class Validation(NamedTuple):
    r"""What a callback is given. The run has just been saved.

    Args:
        step (int): The number of updates so far.
        seconds (float): The time that they took.
        loss (float): The mean loss since the last validation.
        mrr (float): The mean valid MRR over the shapes, which decides the
            weights that are kept.
        metrics (Dict[str, Dict]): As :func:`evaluate` returns them.
        history ([Dict]): The lines of :obj:`metrics.jsonl`, this one included.
            They reach back past a resume.
        model (torch.nn.Module): The model, with its latest weights.
    """

    step: int
    seconds: float
    loss: float
    mrr: float
    metrics: Metrics
    history: list[dict[str, Any]]
    model: Module


Callback = Callable[[Validation], object]


class EarlyStopping:
    r"""A callback that ends training once the valid MRR has stopped rising.

    Args:
        patience (int, optional): The number of validations in a row that
            fail to beat the best. (default: :obj:`3`)
    """

    def __init__(self, patience: int = 3) -> None:
        if patience < 1:
            raise ValueError(f"'patience' must be positive (got {patience})")
        self.patience = patience

    def __call__(self, validation: Validation) -> bool:
        if not validation.metrics:  # Nothing is held out.
            return False
        figures = [mean_mrr(line['valid']) for line in validation.history]
        return len(figures) - 1 - figures.index(max(figures)) >= self.patience

    def __repr__(self) -> str:
        return f'{self.__class__.__name__}(patience={self.patience})'


class TensorBoardLog:
    def __init__(self, folder: Path) -> None:
        try:
            from torch.utils.tensorboard import SummaryWriter
        except ImportError as error:
            raise ModuleNotFoundError(
                'TensorBoard is an extra: pip install tensorboard',
                name='tensorboard',
            ) from error
        self.open = lambda: SummaryWriter(folder / 'tensorboard')

    def __call__(self, validation: Validation) -> None:
        step = validation.step
        with self.open() as writer:
            writer.add_scalar('train/loss', validation.loss, step)
            for shape, row in validation.metrics.items():
                writer.add_scalar(f'valid_mrr/{shape}', row['mrr'], step)
