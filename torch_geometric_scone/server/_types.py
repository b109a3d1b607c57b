from typing import Annotated, Any

from pydantic import Field

Json = dict[str, Any]
Name = Annotated[str, Field(max_length=2000)]
