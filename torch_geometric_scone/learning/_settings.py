import inspect
from typing import Annotated, Any, Literal, NamedTuple, Self

import torch
from pydantic import (
    Field,
    PositiveFloat,
    field_validator,
    model_validator,
)
from torch.nn import Module
from torch.nn.parameter import is_lazy

from .._budgets import Budget
from .._encoders import ENCODER
from .._settings import Count, CountOrZero, check_type, unknown_setting
from ..batches import BatchSettings
from ..graph import KnowledgeGraph
from ..models import (
    ArConE,
    Builder,
    ComplEx,
    graph_inputs,
    model_builder,
    model_name,
    model_parameters,
    set_graph,
    spectral_start,
)
from ..prediction import check_missing
from ..query import Query, as_batch, to_arrays

# Stands for a loss or an optimiser that is given as a function.
CUSTOM = 'own'

BudgetShare = Annotated[float, Field(ge=0, lt=1)]

# Fitting a predictor gains nothing from more time than this.
_MAX_FIT_SECONDS = 150.0
# Guessing takes this many seconds for each second of the predictor's fit.
_GUESS_RATIO = 0.6
_NOT_FOR_COMPLEX = (
    'negation_ratio',
    'num_positives',
    'shared_negatives',
    'filter_negatives',
    'hard_negatives',
    'loss',
    'weigh_queries',
    'shapes',
    'guess_share',
    'anchorless_share',
)


class Settings(BatchSettings):
    r"""How a model is built and trained. Start from a :func:`preset`.

    Args:
        preset (str): The name of the preset that these started from.
        model (str): The name of a built-in model, or of one that
            :func:`~torch_geometric_scone.models.register_model` was given.
        model_args (Dict[str, Any]): Its keyword arguments.
        queries (str): :obj:`"online"` samples fresh queries for every batch.
            :obj:`"stored"` shuffles a fixed training set, and takes a batch of
            paths, one of the other shapes, and another of paths.
            :obj:`"facts"` shuffles the facts, for ComplEx and its own loss.
        negation_ratio (float): Online queries of each shape with a negation,
            per query of each other shape.
        batch_size (int): Queries per update and process.
        num_positives (int): Answers drawn per query.
        num_negatives (int): Other entities drawn to contrast them with.
        shared_negatives (bool): Whether a batch shares its negatives.
        filter_negatives (bool): Whether answers are kept out of the negatives.
        hard_negatives (bool): Whether a batch's positives join its shared
            negatives. The softmax corrects for how often each is drawn.
        loss (str): :obj:`"softmax"`, or the paper's :obj:`"sigmoid"`. It is
            :obj:`"own"` if training is given a function.
        weigh_queries (bool): Whether a query with :math:`n` answers has the
            weight :math:`1 / \sqrt{4 + n}` in the loss, rather than 1.
        optimizer (str): :obj:`"adam"`, :obj:`"adagrad"`, or :obj:`"own"`.
        lr (float): The learning rate.
        embedding_lr (float, optional): That of the tables (:obj:`node_emb`,
            :obj:`rel_emb`), if it differs.
        schedule (str): :obj:`"linear"` warms up, then falls to zero over the
            budget. :obj:`"paper"` divides the rate by 5 and resets Adam at 50%
            and at 75% of it. :obj:`"constant"` leaves the rate alone.
        steps (int, optional): The budget in updates.
        minutes (float, optional): The budget in time. Of two budgets, the
            first to run out ends training.
        pretraining_share (float): The share of the budget that first trains a
            ComplEx, from which ArConE starts.
        pretraining_passes (float, optional): That ComplEx also stops after so
            many passes over the facts, though not before 5,000 updates. The
            model gets the time that it leaves.
        spectral_start (bool): Whether a ComplEx that is the run's model starts
            from the graph's leading eigenvectors, and not from noise. It has
            no effect where several ranks share out the entities.
        freeze_entities (bool): Whether the entities then stay where ComplEx
            put them.
        calibration_share (float): The most of the budget that finally
            calibrates the graph reasoner. A run that starts with a predictor
            stores 0. Both shares come out of :obj:`minutes`, but on top of
            :obj:`steps`.
        predictor_share (float): The share of the remaining budget that goes
            to a predictor, or 0 for none. It is fitted, in at most 150
            seconds, over the run's ComplEx. In a run without one, the fit gets
            a third of the share, and a ComplEx is trained for the rest.
        missing (float, optional): The share of the true facts that the graph
            lacks. By default, the predictor estimates it.
        use_links (bool): Whether it may count for or against a fact that
            another one links the same two entities.
        use_values (bool): Whether its rules may lead through values that
            entities share, and through the entities that a description names.
        text (bool): Whether the entities' labels and descriptions inform it.
            Encoding them and learning from them come on top of the budget.
        encoder (str): The model of sentence-transformers that reads them, by
            its name on the hub or as a folder.
        valid_every (int): The least number of updates between validations.
            They are also a fifth of the updates so far apart.
        valid_queries (int): The most queries per shape that they rank.
        precision (str, optional): :obj:`"fp32"` or :obj:`"bf16"` matrix
            products. By default, whichever is faster on the device.
        cuda_graphs (bool): Whether a GPU replays its updates from CUDA graphs.
            Turn it off for a module of your own that waits for the device.
        seed (int): Decides the initial weights and every batch.
        shapes ([str] or Dict[str, float], optional): The shapes to train on,
            in equal or in the given shares. Stored queries are only selected
            by it. By default, they are the benchmarks' ten.
        max_grad_norm (float, optional): The norm that the whole gradient is
            clipped to.
        sharded (bool): Whether several ranks share out the entity table and
            its moments, where each would otherwise hold a copy. It needs
            SConE, ArConE or ComplEx with :obj:`sparse=True`.
        guess_share (float): The most of each batch whose positives need a
            fact that the predictor guesses. Above 0, the predictor is fitted
            first, and no answer that its guesses give counts as false. It has
            no effect without a predictor, or on stored queries.
        anchorless_share (float): The most of each batch whose queries have a
            leaf that names no entity. It has no effect on stored queries, on a
            model without :meth:`everything`, or if :obj:`shapes` are given.
        split_seed (int, optional): Decides the split of a graph that comes
            without one. By default, :obj:`seed` does.
    """

    preset: str = 'default'
    model: str = 'scone'
    model_args: dict[str, Any] = Field(default_factory=dict)
    loss: Literal['softmax', 'sigmoid', 'own'] = 'softmax'
    optimizer: Literal['adam', 'adagrad', 'own'] = 'adam'
    lr: PositiveFloat = 2e-3
    embedding_lr: PositiveFloat | None = 1e-2
    schedule: Literal['linear', 'paper', 'constant'] = 'linear'
    steps: CountOrZero | None = None
    minutes: PositiveFloat | None = None
    pretraining_share: BudgetShare = 0.0
    pretraining_passes: PositiveFloat | None = None
    spectral_start: bool = False
    freeze_entities: bool = False
    calibration_share: BudgetShare = 0.0
    valid_every: Count = 500
    valid_queries: Count = 200
    precision: Literal['fp32', 'bf16'] | None = None
    cuda_graphs: bool = True
    predictor_share: BudgetShare = 0.0
    missing: float | None = None
    use_links: bool = True
    use_values: bool = True
    text: bool = False
    encoder: str = ENCODER
    max_grad_norm: PositiveFloat | None = None
    sharded: bool = False
    split_seed: CountOrZero | None = None

    @field_validator('model', mode='before')
    @classmethod
    def _name_model(cls, model: Any) -> str:
        return model_name(model)

    @model_validator(mode='after')
    def _check(self) -> Self:
        if self.steps is None and self.minutes is None:
            raise ValueError("Training needs a budget: 'steps' or 'minutes'")
        check_missing(self.missing)
        self._check_combination()
        self._check_model_args()
        return self

    def _check_model_args(self) -> None:
        if (known := model_parameters(self.model)) is None:
            return
        for name, value in self.model_args.items():
            if name not in known:
                names = [*Settings.model_fields, *known]
                where = f' for the model {self.model!r}'
                raise unknown_setting(name, names, where)
            if known[name].annotation in (bool, float, int, str):
                check_type(name, value, known[name].annotation)

    def _check_combination(self) -> None:
        if self.pretraining_share + self.calibration_share >= 1:
            raise ValueError(
                'pretraining_share and calibration_share must leave some '
                'budget'
            )
        if (self.model == 'complex') != (self.queries == 'facts'):
            raise ValueError(
                "ComplEx, and no other, trains on queries='facts'"
            )
        if self.spectral_start and self.model != 'complex':
            raise ValueError("'spectral_start' has no effect but on ComplEx")
        for name in _NOT_FOR_COMPLEX if self.queries == 'facts' else ():
            if getattr(self, name) != Settings.model_fields[name].default:
                raise ValueError(f'{name!r} has no effect on ComplEx')
        if self.model_args.get('distance') == 'mean':
            for name in self.model_args.keys() & {'psi', 'inside_weight'}:
                raise ValueError(
                    f"{name!r} has no effect on distance='mean': start from "
                    f"the preset 'small'"
                )
        branches = str(self.model_args.get('branches'))
        can_start = 'diagonal' in branches or 'residual' in branches
        can_start |= self.model == 'arcone'
        if self.pretraining_share > 0 and not can_start:
            raise ValueError(
                'Pretraining needs ArConE, or a SConE with the branch '
                "'diagonal' or 'residual': set pretraining_share=0"
            )
        if self.freeze_entities and self.pretraining_share == 0:
            raise ValueError(
                'Without pretraining, the entities must be trained: set '
                'freeze_entities=false'
            )
        if self.text and self.predictor_share == 0:
            raise ValueError(
                "'text' informs the predictor, and this run has none: set "
                'predictor_share=0.35'
            )
        if self.hard_negatives and self.loss == 'sigmoid':
            raise ValueError("'hard_negatives' needs the softmax loss")

    @property
    def seed_of_split(self) -> int:
        return self.seed if self.split_seed is None else self.split_seed

    @property
    def builder(self) -> Builder:
        return model_builder(self.model)

    def replace(self, **changes: Any) -> Self:
        r"""Returns a copy with settings or model arguments changed. A budget
        given here replaces both of the old ones."""
        model_args = changes.pop('model_args', self.model_args)
        check_type('model_args', model_args, dict)
        for name in [n for n in changes if n not in Settings.model_fields]:
            model_args = model_args | {name: changes.pop(name)}
        if changes.keys() & {'steps', 'minutes'}:
            changes = {'steps': None, 'minutes': None} | changes
        return super().replace(model_args=model_args, **changes)

    def agrees_with(self, name: str, value: Any) -> bool:
        r"""Whether a setting or a model argument has this value. ArConE is a
        SConE with some arguments fixed, and may be described as one."""
        known = dict(self) | self.model_args
        if self.model == 'arcone':
            if (name, value) == ('model', 'scone'):
                return True
            known |= ArConE.fixed_arguments
        return value == known.get(name)

    def progress(
        self, step: int, seconds: float, seconds_before: float | None = None
    ) -> float:
        r"""The share of the model's part of the budget that has been spent.

        If pretraining and guessing took :obj:`seconds_before`, the model gets
        what they left of their parts, or pays for what they overran with up
        to half of its own.
        """
        stages = stage_budgets(self)
        budget = stages.model
        if budget.seconds is not None and seconds_before is not None:
            earlier = stages.complex, stages.guessing
            planned = sum(stage.seconds or 0 for stage in earlier if stage)
            left = max(planned - seconds_before, -budget.seconds / 2)
            budget = Budget(budget.seconds + left, budget.steps)
        return budget.progress(step, seconds)

    def build_model(self, graph: KnowledgeGraph) -> Module:
        r"""Returns an untrained model for :obj:`graph`. One that reads a graph
        is given the train facts."""
        model = self.bare_model(graph, graph.num_nodes)
        if graph_inputs(model):
            set_graph(model, graph)
        if self.spectral_start and isinstance(model, ComplEx):
            spectral_start(model, graph.adjacency('train'))
        if any(map(is_lazy, model.parameters())):
            _size_lazy_weights(model)
        return model

    def seeded_model(self, graph: KnowledgeGraph) -> Module:
        with torch.random.fork_rng(devices=[]):
            torch.default_generator.manual_seed(self.seed)
            return self.build_model(graph)

    def bare_model(self, graph: KnowledgeGraph, num_nodes: int) -> Module:
        builder, arguments = self.builder, dict(self.model_args)
        signature = inspect.signature(builder)
        features = signature.parameters.get('in_channels')
        if features is not None and features.default is features.empty:
            if graph.x is None:
                raise ValueError(
                    f'The model {self.model!r} needs node features, and the '
                    f"graph has no 'x'"
                )
            arguments.setdefault('in_channels', graph.x.size(1))
        try:
            signature.bind(num_nodes, graph.num_relations, **arguments)
        except TypeError as error:
            raise ValueError(
                f'The model {self.model!r} cannot be made from num_nodes, '
                f'num_relations and its settings: {error}'
            ) from error
        return builder(num_nodes, graph.num_relations, **arguments)


class StageBudgets(NamedTuple):
    r"""The budgets of a run's stages, in their order. A stage that does not
    take place has none. ``complex`` trains a ComplEx that is not the model,
    and ``fit`` is the predictor's."""

    complex: Budget | None
    fit: Budget | None
    guessing: Budget | None
    model: Budget
    calibration: Budget | None


def stage_budgets(settings: Settings) -> StageBudgets:
    r"""The stages share the time, but the model gets all of the updates."""
    whole = Budget(settings.minutes and 60 * settings.minutes, settings.steps)
    complex_ = settings.pretraining_share
    calibration = settings.calibration_share
    predictor = settings.predictor_share * (1 - complex_ - calibration)
    has_complex = settings.model == 'complex' or complex_ > 0
    fit = predictor if has_complex else predictor / 3
    if whole.seconds is not None:
        fit = min(fit, _MAX_FIT_SECONDS / whole.seconds)
    if not has_complex:
        complex_ = predictor - fit
    rest, guessing = 1 - complex_ - fit - calibration, 0.0
    if settings.guess_share > 0 and settings.queries == 'online':
        guessing = min(_GUESS_RATIO * fit, rest / 2)

    def part(share: float) -> Budget | None:
        return whole.part(share) if share > 0 else None

    model = Budget(whole.part(rest - guessing).seconds, whole.steps)
    return StageBudgets(
        part(complex_), part(fit), part(guessing), model, part(calibration)
    )


def can_be_sharded(settings: Settings) -> bool:
    return (
        settings.model in ('scone', 'arcone', 'complex')
        and settings.model_args.get('sparse', False)
        and settings.optimizer != CUSTOM
    )


@torch.no_grad()
def _size_lazy_weights(model: Module) -> None:
    model.eval()(as_batch(to_arrays(Query.anchor(0).project(0))))
    model.train()
    for name, weight in model.named_parameters():
        if is_lazy(weight):
            raise ValueError(f'{name!r} is lazy, and one hop does not size it')
