from typing import Annotated, Any, Literal, Self

from pydantic import (
    Field,
    NonNegativeFloat,
    PositiveFloat,
    field_validator,
    model_validator,
)

from .._settings import BaseSettings, Count, CountOrZero, check_type
from ..graph import NEGATION_RATIO
from ..query import named_template

BatchShare = Annotated[float, Field(ge=0, le=1)]


class BatchSettings(BaseSettings):
    r"""The part of :class:`~torch_geometric_scone.training.Settings` that
    decides the training batches. It is documented there."""

    queries: Literal['online', 'stored', 'facts'] = 'online'
    negation_ratio: NonNegativeFloat = NEGATION_RATIO
    batch_size: Count = 256
    num_positives: Count = 8
    num_negatives: Count = 512
    shared_negatives: bool = True
    filter_negatives: bool = True
    hard_negatives: bool = False
    weigh_queries: bool = False
    seed: CountOrZero = 0
    shapes: list[str] | dict[str, float] | None = None
    guess_share: BatchShare = 0.0
    anchorless_share: BatchShare = 0.0

    @field_validator('shapes', mode='before')
    @classmethod
    def _check_shapes(cls, shapes: Any) -> Any:
        if shapes is None:
            return None
        listed = [shapes] if isinstance(shapes, str) else shapes
        if not isinstance(listed, list | tuple | dict) or not listed:
            raise ValueError(f"'shapes' must name shapes (got {shapes!r})")
        for name in listed:
            named_template(str(name))
        if not isinstance(listed, dict):
            return list(listed)
        for name, share in listed.items():
            check_type(name, share, PositiveFloat)
        return listed

    @model_validator(mode='after')
    def _check_negatives(self) -> Self:
        if self.hard_negatives and not self.shared_negatives:
            raise ValueError("'hard_negatives' needs shared negatives")
        return self

    @property
    def builder(self) -> object:
        r"""What makes the model, if the settings name one."""
        return None
