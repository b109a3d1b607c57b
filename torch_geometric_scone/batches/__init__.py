r"""Training batches and their losses. A model is only called here, so that
each can offer its own loader. Users take these names from
:mod:`~torch_geometric_scone.training`."""

from ._batch import TrainBatch as TrainBatch, call_on as call_on
from ._epochs import EpochLoader as EpochLoader
from ._fact_batches import FactBatch as FactBatch
from ._guesses import (
    GUESS_SHARE as GUESS_SHARE,
    Guesses as Guesses,
    checked_guesses as checked_guesses,
)
from ._loader import TrainLoader as TrainLoader
from ._losses import (
    LOSSES as LOSSES,
    Loss as Loss,
    sigmoid_loss as sigmoid_loss,
    softmax_loss as softmax_loss,
)
from ._settings import BatchSettings as BatchSettings
