"""A design's bins as the bits that rules read."""

from typing import Any

import numpy as np

from fitfit_jax.data.design import Design
from fitfit_jax.data.variable import MISSING_BIN
from fitfit_jax.runtime.batching import in_pieces, spread
from fitfit_jax.runtime.compilation import padded_size
from fitfit_jax.terms.forest.rules import Predictors, bit_planes

_CELLS_A_TASK = 1 << 17


def bin_predictors(design: Design, num_words: int, num_variables: int | None = None) -> Predictors:
    """The design's bins as bits, padded with empty rows and with variables that have no cuts."""
    variables = design.encoder.variables
    num_variables = num_variables or padded_size(len(variables), least=32)
    is_factor = np.array([variable.is_nominal for variable in variables], bool)
    # A factor's missing values are one of its levels; a number's get a last cut to themselves.
    has_missing = np.array([v.has_missing and not v.is_factor for v in variables], bool)
    num_cuts = np.array([len(v.levels) - v.is_ordered or len(v.cuts) for v in variables], np.int32)
    num_cuts += has_missing
    num_cuts *= np.array([not variable.is_constant for variable in variables], bool)

    def planes_of(part: range) -> np.ndarray:
        bins = design.bins(slice(part.start, part.stop))
        return bit_planes(bins, bins == MISSING_BIN, int(num_cuts.max(initial=0)), num_words)

    width = -(-_CELLS_A_TASK // max(design.num_rows, 1))
    planes = np.concatenate(spread(planes_of, in_pieces(range(len(variables)), width)))
    padded: Any = (
        np.pad(field, [(0, num_variables - len(variables))] + [(0, 0)] * (field.ndim - 1))
        for field in (planes, num_cuts, is_factor, has_missing)
    )
    return Predictors(*padded)
