"""Times to an event, some of which are known only to be longer."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from fitfit_jax.data.cells import level_name, read_levels
from fitfit_jax.data.table import quoted

_EVENTS = {"true", "t", "yes", "y", "event", "observed", "uncensored", "dead", "died", "death"}
_EVENTS |= {"deceased", "failed", "failure", "relapse", "relapsed", "recurred", "recurrence"}
_CENSORED = {"false", "f", "no", "n", "censored", "censor", "no event", "alive", "living"}
_CODES = {("0", "1"): "1", ("1", "2"): "2", ("0",): None, ("1",): "1", ("2",): "2"}


@dataclass(frozen=True, eq=False)
class Censored:
    """An outcome of right-censored times: `ff.select(X, ff.Censored(time, event))`.

    Attributes:
        time: How long each row was followed.
        event: Whether the event ended that time: booleans, 0 and 1, R's 1 and 2, or two words.
        event_value: The value of `event` that means the event, where the values do not say.

    Example:
        >>> import fitfit_jax as ff
        >>> X, y, _, _ = ff.simulate.survival(ff.simulate.linear(200, 5))
        >>> posterior = ff.fit_bart(X, ff.Censored(y.time, y.event), num_trees=20, num_chains=1)
        >>> posterior.survival(X[:3], [1, 5]).shape
        (3, 2)
    """

    time: Any
    event: Any
    event_value: Any = None

    def __len__(self) -> int:
        return len(self.time)

    def __getitem__(self, rows: Any) -> "Censored":
        """Some rows, by position."""
        time, event = (
            part.iloc[rows] if isinstance(part, pd.Series) else np.asarray(part)[rows]
            for part in (self.time, self.event)
        )
        return Censored(time, event, self.event_value)


def as_censored(y: Any) -> Censored | None:
    """scikit-survival's arrays, which have a boolean field and then a number, count too."""
    if isinstance(y, np.ndarray) and len(y.dtype.names or ()) == 2 and y.dtype[0].kind == "b":
        event, time = (pd.Series(y[name], name=name) for name in y.dtype.names or ())
        return Censored(time.to_numpy(), event.to_numpy())
    return y if isinstance(y, Censored) else None


def labelled(y: Any) -> Any:
    """The part of an outcome that may carry the labels of its rows."""
    return y.time if isinstance(y, Censored) else y


def read_events(column: pd.Series, event_value: Any) -> tuple[np.ndarray, str]:
    """Flags for the rows whose event was seen, and the value that means so."""
    cells = read_levels(column, "The event")
    if count := np.isnan(cells.values).sum():
        raise ValueError(f"The event is missing in {count:,} rows. Leave them out of X and y.")
    if len(cells.levels) > 2 and (event_value is None or len(cells.levels) > len(column) / 2):
        raise ValueError(
            f"The event has {len(cells.levels):,} values ({quoted(cells.levels[:4])}), and should "
            "have two. Are time and event swapped? If not, give event_value (--event-value), and "
            "all other values count as censored."
        )
    meant = _meaning_event(cells.levels) if event_value is None else level_name(event_value)
    if meant not in cells.levels:
        raise ValueError(
            f"No row has an event: its values are {quoted(cells.levels)}. With every time "
            "censored, there is nothing to predict."
        )
    return cells.values == cells.levels.index(meant), meant


def positive_times(times: np.ndarray, subject: str) -> np.ndarray:
    """A time of zero was shorter than the clock could show, so it counts as half the shortest."""
    if count := (times < 0).sum():
        raise ValueError(f"{subject} is negative in {count:,} rows, but is a length of time.")
    if not times.any():
        raise ValueError(f"{subject} is zero in every row. Are time and event swapped?")
    return np.where(times > 0, times, times[times > 0].min() / 2)


def _meaning_event(levels: tuple[str, ...]) -> str | None:
    if levels in _CODES:
        return _CODES[levels]
    events = [level for level in levels if level.casefold() in _EVENTS]
    others = [level for level in levels if level.casefold() not in _CENSORED]
    if len(events) == 1:
        return events[0]
    if not events and len(others) < len(levels):
        return next(iter(others), None)
    raise ValueError(
        f"The event is {quoted(levels)}, and it is unclear which means that it happened. "
        "Name that one as event_value (--event-value)."
    )
