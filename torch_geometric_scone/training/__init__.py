r"""Trains runs and compares them. The names of other packages that a training
script needs are here too."""

from ..batches import (
    FactBatch,
    Guesses,
    TrainBatch,
    TrainLoader,
    sigmoid_loss,
    softmax_loss,
)
from ..evaluation import evaluate, evaluate_ogb, format_metrics
from ..learning import Settings, Updater, preset
from ..runs import Run, load_run, update_folder as update_folder
from ._authors import import_checkpoint
from ._calibrate import calibrate
from ._callbacks import EarlyStopping, Validation
from ._compare import compare, format_comparison
from ._guess_facts import guess_facts
from ._load import load
from ._loop import train

__all__ = [
    'EarlyStopping',
    'FactBatch',
    'Guesses',
    'Run',
    'Settings',
    'TrainBatch',
    'TrainLoader',
    'Updater',
    'Validation',
    'calibrate',
    'compare',
    'evaluate',
    'evaluate_ogb',
    'format_comparison',
    'format_metrics',
    'guess_facts',
    'import_checkpoint',
    'load',
    'load_run',
    'preset',
    'sigmoid_loss',
    'softmax_loss',
    'train',
]
