r"""Losses, metrics, presets, the training loop, and saved runs."""

from ._authors import import_checkpoint
from ._batches import TrainBatch, TrainLoader
from ._calibrate import calibrate
from ._fact_batches import FactBatch
from ._grid import compare
from ._loop import train
from ._losses import sigmoid_loss, softmax_loss
from ._metrics import evaluate, format_metrics
from ._ogb_metrics import evaluate_ogb
from ._presets import preset
from ._settings import Settings
from ._tables import format_comparison
from ._trained import Run, load_run
from ._updater import Updater

__all__ = [
    'FactBatch',
    'Run',
    'Settings',
    'TrainBatch',
    'TrainLoader',
    'Updater',
    'calibrate',
    'compare',
    'evaluate',
    'evaluate_ogb',
    'format_comparison',
    'format_metrics',
    'import_checkpoint',
    'load_run',
    'preset',
    'sigmoid_loss',
    'softmax_loss',
    'train',
]
