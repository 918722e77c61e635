"""What the Gibbs step asks of a term."""

from typing import Any, NamedTuple, Protocol

from jaxtyping import Array, Float, UInt32

from fitfit_jax.runtime.bitsets import Rows, RowValues
from fitfit_jax.terms.forest.boxes import Snapshot
from fitfit_jax.terms.forest.soft.draws import SoftSnapshot

Shapes = list[tuple[int, ...]]


class Precision(NamedTuple):
    """Only `rows` count. Each has error variance `variance / weights`."""

    rows: Rows
    variance: Float[Array, ""]
    weights: RowValues | None  # None if all are one, which saves a third of a sweep


class Turn(NamedTuple):
    """What a step gives each part of a model. All the bits of a step are drawn at once."""

    key: Array
    bits: list[UInt32[Array, "..."]]  # in the part's `random_shapes`
    gamma_bits: UInt32[Array, " words"]  # for one gamma variate, as most parts have a variance
    progress: Float[Array, ""]  # the share of the warm-up that is done: one or more after it


class Record(NamedTuple):
    """What is stored of a term's state."""

    trees: Snapshot | SoftSnapshot | None
    values: Any


class Term(Protocol):
    """A pytree of a prior and of what it reads of the rows, with pure functions of a state."""

    def init(self, num_slots: int) -> Any:
        """A state whose value is zero at every row. Any trees have room for `num_slots` leaves."""

    def random_shapes(self, state: Any) -> Shapes: ...

    def update(
        self, turn: Turn, state: Any, residual: RowValues, precision: Precision
    ) -> tuple[Any, RowValues]:
        """Draw the term given the others. `residual` is the target less all terms, this one too."""

    def record(self, state: Any) -> Record: ...
