import time

from .._jobs import current_job, out_of_time

SECONDS, MAX_ROWS = 60.0, 1_000_000


class Limits:
    r"""What is left to one query, over all of its steps."""

    def __init__(
        self, seconds: float = SECONDS, max_rows: int = MAX_ROWS
    ) -> None:
        if not 0 < seconds < 1e7 or max_rows < 1:
            raise ValueError(
                f"'timeout' and 'max_rows' must be positive, and the first "
                f'below 1e7 (got {seconds} and {max_rows})'
            )
        self.seconds, self.max_rows = seconds, max_rows
        self.end = time.monotonic() + seconds
        self.job = current_job()

    def left(self) -> float:
        r"""Returns the seconds left, or raises that there are none."""
        self.job.check()
        left = self.end - time.monotonic()
        if left <= 0:
            raise out_of_time(self.seconds)
        return left
