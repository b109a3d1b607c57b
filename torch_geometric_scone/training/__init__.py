r"""Losses, presets, the training loop and comparisons. The names of
:mod:`~torch_geometric_scone.runs` and :mod:`~torch_geometric_scone.evaluation`
that a training script needs are here too."""

from ..evaluation import evaluate, evaluate_ogb, format_metrics
from ..runs import Run, Settings, load_run
from ._authors import import_checkpoint
from ._batches import TrainBatch, TrainLoader
from ._calibrate import calibrate
from ._callbacks import EarlyStopping, Validation
from ._fact_batches import FactBatch
from ._grid import compare
from ._guess_facts import guess_facts
from ._guesses import Guesses
from ._loop import train
from ._losses import sigmoid_loss, softmax_loss
from ._presets import preset
from ._quick_model import quick_complex as quick_complex
from ._tables import format_comparison
from ._update import update_folder as update_folder
from ._updater import Updater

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
    'load_run',
    'preset',
    'sigmoid_loss',
    'softmax_loss',
    'train',
]
