from typing import Any

import pandas as pd


def records(table: pd.DataFrame) -> list[Any]:
    r"""A table's rows for JSON, which has null and no NaN."""
    return table.astype(object).where(table.notna(), None).to_dict('records')
