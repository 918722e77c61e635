"""The stated limits on input. They lie above real use, and refuse the hopeless at once."""

MAX_ROWS = 20_000_000
MAX_COLUMNS = 50_000
MAX_CELLS = 1_000_000_000
MAX_LEVELS = 5_000
MAX_CLASSES = 32


def check_table_size(num_rows: int, num_columns: int) -> None:
    """Refuse a table past a limit, before anything is copied."""
    for count, limit, unit in (
        (num_rows, MAX_ROWS, "rows"),
        (num_columns, MAX_COLUMNS, "columns"),
        (num_rows * num_columns, MAX_CELLS, "cells"),
    ):
        if count > limit:
            raise ValueError(
                f"The table has {count:,} {unit}, and the limit is {limit:,}. "
                "Use a sample of the rows, or fewer columns."
            )


def check_draws_size(num_draws: int, num_rows: int) -> None:
    """Refuse an array of draws x rows past the limit, before it is computed."""
    if num_draws * num_rows > MAX_CELLS:
        raise ValueError(
            f"{num_draws:,} draws at {num_rows:,} points would take "
            f"{8 * num_draws * num_rows / 1e9:,.1f} GB, and the limit is {MAX_CELLS:,} values. "
            "Ask for the points in blocks; `predict` and `posterior_loss` need no such array."
        )
