from collections import Counter
from dataclasses import dataclass, field


@dataclass
class Notes:
    r"""How each file was read, and how much was left out for each reason."""

    read: dict[str, str] = field(default_factory=dict)
    dropped: Counter[str] = field(default_factory=Counter)
    has_typed_names: bool = False
