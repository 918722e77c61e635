"""Binned predictors, and the rules that send their rows left or right."""

from typing import Any, NamedTuple

import numpy as np
from jaxtyping import Array, Bool, Int32

from fitfit_jax.runtime.bitsets import pack

_LEAST_BITS = 7


class Predictors(NamedTuple):
    """Bin numbers stored a bit at a time, so that one operation compares 32 rows."""

    planes: Int32[Array, "variables bits words"]  # lowest bit first; the last marks missing values
    num_cuts: Int32[Array, " variables"]  # for a factor, its levels; 0 where nothing can split
    is_factor: Bool[Array, " variables"]
    has_missing: Bool[Array, " variables"]


class Rule(NamedTuple):
    """Rows go right if their bin is above `cut` or, for a factor, if their level is `cut`."""

    variable: Int32[Array, "*batch"]
    cut: Int32[Array, "*batch"]
    missing_right: Bool[Array, "*batch"]

    def code(self) -> Int32[Array, "*batch"]:
        """The rule as one number of 30 bits."""
        return self.variable << 14 | self.cut << 1 | self.missing_right

    @classmethod
    def from_code(cls, code: Any) -> "Rule":
        return cls(code >> 14, code >> 1 & 0x1FFF, code & 1 == 1)


def bit_planes(bins: np.ndarray, missing: np.ndarray, most_cuts: int, num_words: int) -> np.ndarray:
    """The planes of variables x rows of bin numbers, none of which is above `most_cuts`."""
    num_bits = max(_LEAST_BITS, most_cuts.bit_length())
    planes = [pack(bins & (1 << bit) != 0, num_words) for bit in range(num_bits)]
    return np.stack([*planes, pack(missing, num_words)], axis=-2)


def rows_going_right(predictors: Predictors, rule: Rule) -> Int32[Array, "*batch words"]:
    """Apply rules to every row, comparing bin numbers from their lowest bit up. Takes NumPy too."""
    planes, cut = predictors.planes[rule.variable], rule.cut[..., None]
    above = differs = planes[..., 0, :] & 0
    for bit in range(planes.shape[-2] - 1):
        plane, cut_bit = planes[..., bit, :], -(cut >> bit & 1)
        above = (plane & ~cut_bit) | (above & (plane | ~cut_bit))
        differs = differs | (plane ^ cut_bit)
    factor, missing = _all_bits(predictors.is_factor[rule.variable]), planes[..., -1, :]
    observed = (factor & ~differs) | (~factor & above)
    return (observed & ~missing) | (missing & _all_bits(rule.missing_right))


def _all_bits(flag: Array) -> Array:
    return -flag[..., None].astype("int32")
