r"""Trained runs: their settings and files, and what they can be asked."""

from ..learning import Settings
from ._graph_files import (
    features_digest as features_digest,
    read_graph as read_graph,
    share_graph as share_graph,
    write_annotations as write_annotations,
    write_graph as write_graph,
)
from ._migrations import (
    upgraded_answerer as upgraded_answerer,
    upgraded_grid as upgraded_grid,
)
from ._run import REASONERS as REASONERS, Run, load_run
from ._sources import reopened_source as reopened_source
from ._storage import (
    GUESSES as GUESSES,
    METRICS as METRICS,
    NAMES as NAMES,
    PREDICTOR as PREDICTOR,
    PRETRAINING as PRETRAINING,
    RECORD as RECORD,
    STATE as STATE,
    WEIGHTS as WEIGHTS,
    Record as Record,
    claimed as claimed,
    complex_from as complex_from,
    current as current,
    empty_model as empty_model,
    log_metrics as log_metrics,
    read_metrics as read_metrics,
    read_predictor as read_predictor,
    read_state as read_state,
    write_predictor as write_predictor,
)
from ._tensor_files import (
    mapped_tensors as mapped_tensors,
    read_notes as read_notes,
    read_tensors as read_tensors,
    reading as reading,
    write_tensors as write_tensors,
)
from ._update import update_folder as update_folder

__all__ = ['Run', 'Settings', 'load_run']
