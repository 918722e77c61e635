"""The problems that a study simulates."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Literal, get_args

import numpy as np

from fitfit_jax.data import simulate
from fitfit_jax.data.checks import check_choice
from fitfit_jax.data.simulate import Simulation

Version = Literal["plain", "low signal", "probit", "categorical", "ordinal", "counts", "survival"]

_LOW_SIGNAL_NOISE = 1.5


@dataclass(frozen=True)
class Scenario:
    """`simulator(n, p, seed=...)` at one size.

    In the "low signal" version the noise has 1.5 times the standard deviation of f, so that R2 is
    0.31. The other versions have other outcomes, made by the function of that name in `simulate`.

    Example:
        >>> import fitfit_jax as ff
        >>> wide = ff.Scenario("wide", ff.simulate.friedman, num_rows=250, num_columns=100)
        >>> wide.simulate(seed=0).X.shape
        (250, 100)
    """

    name: str
    simulator: Callable[..., Simulation]
    num_rows: int = 500
    num_columns: int = 30
    version: Version = "plain"

    def __post_init__(self) -> None:
        check_choice("version", self.version, get_args(Version))

    @property
    def options(self) -> dict[str, str]:
        """What a method must be told of y, where that cannot be seen."""
        return {"outcome": "count"} if self.version == "counts" else {}

    def simulate(self, seed: int, extra_rows: int = 0) -> Simulation:
        """One data set, with `extra_rows` more at its end to hold out."""
        simulation = self.simulator(self.num_rows + extra_rows, self.num_columns, seed=seed)
        if self.version == "low signal":
            noise = np.random.default_rng([seed, 2]).standard_normal(len(simulation.f))
            y = simulation.f + _LOW_SIGNAL_NOISE * simulation.f.std() * noise
            return simulation._replace(y=y)
        if self.version == "plain":
            return simulation
        return getattr(simulate, self.version)(simulation, seed)


_PLAIN = (
    Scenario("friedman", simulate.friedman),
    Scenario("mixed", simulate.binary_signals),
    Scenario("interactions", simulate.interactions),
    Scenario("linear", simulate.linear),
    Scenario("tree", simulate.tree_shaped),
)

SCENARIOS = {
    scenario.name: scenario
    for plain in _PLAIN
    for scenario in (
        plain,
        replace(plain, name=f"{plain.name}-probit", version="probit"),
        replace(plain, name=f"{plain.name}-low-signal", version="low signal"),
    )
}
