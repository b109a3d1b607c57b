r"""The base of all settings, which pydantic validates."""

import re
from collections.abc import Iterable, Mapping
from typing import Annotated, Any, Self

from pydantic import BaseModel, ConfigDict, Field, TypeAdapter, ValidationError

Count = Annotated[int, Field(gt=0, lt=2**63)]
CountOrZero = Annotated[int, Field(ge=0, lt=2**63)]

_STRICT = ConfigDict(strict=True, allow_inf_nan=False)
_SHORTER = {
    'greater than 0$': 'positive',
    'greater than or equal to': 'at least',
    'less than or equal to': 'at most',
}


class BaseSettings(BaseModel):
    r"""Frozen settings that report a mistake as one :class:`ValueError`.

    A subclass gives ranges and choices in its annotations. A validator of its
    own raises a :class:`ValueError`, which reaches the user as it is.
    No value is converted, except a whole number to a float.
    """

    model_config = ConfigDict(
        **_STRICT, frozen=True, extra='forbid', protected_namespaces=()
    )

    def __init__(self, **values: Any) -> None:
        names = type(self).model_fields
        for name in sorted(values.keys() - names):
            raise unknown_setting(name, names)
        try:
            super().__init__(**values)
        except ValidationError as error:
            raise _plain_error(error.errors()[0]) from None

    def replace(self, **changes: Any) -> Self:
        r"""Returns a validated copy with some settings changed."""
        return type(self)(**dict(self) | changes)


def check_type(name: str, value: Any, annotation: Any) -> None:
    r"""Validates a value that is no field, such as a model's argument."""
    try:
        TypeAdapter(annotation, config=_STRICT).validate_python(value)
    except ValidationError as error:
        problem = {**error.errors()[0], 'loc': (name,)}
        raise _plain_error(problem) from None


def unknown_setting(
    name: str, known: Iterable[str], where: str = ''
) -> ValueError:
    return ValueError(
        f'There is no setting {name!r}{where}. The settings are: '
        f'{", ".join(sorted(known))}'
    )


def _plain_error(problem: Mapping[str, Any]) -> Exception:
    if problem['type'] == 'value_error':
        return problem['ctx']['error']
    demand = problem['msg'].partition(' should ')[2]
    for long, short in _SHORTER.items():
        demand = re.sub(long, short, demand)
    fault = f'must {demand}' if demand else f'is not valid: {problem["msg"]}'
    return ValueError(
        f'{problem["loc"][0]!r} {fault} (got {problem["input"]!r})'
    )
