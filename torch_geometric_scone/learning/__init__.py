r"""Settings, presets and a model's updates. Nothing here reads or writes a
run. Users take these names from :mod:`~torch_geometric_scone.training`."""

from ._distributed import (
    ShardedUpdater as ShardedUpdater,
    model_and_shard as model_and_shard,
    sharded_ranks as sharded_ranks,
)
from ._optimizers import OptimizerFactory as OptimizerFactory
from ._predictors import (
    fitted_predictor as fitted_predictor,
    likely_facts as likely_facts,
    quick_complex as quick_complex,
)
from ._presets import preset as preset, presets_of as presets_of
from ._settings import (
    CUSTOM as CUSTOM,
    Settings as Settings,
    stage_budgets as stage_budgets,
)
from ._updater import CustomParts as CustomParts, Updater as Updater
