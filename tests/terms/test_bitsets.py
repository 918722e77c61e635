import jax
import numpy as np
import pytest

from fitfit_jax.runtime import bitsets


@pytest.mark.parametrize("num_rows", [1, 1500, 20_000, 114_688, 114_689, 300_000])
def test_rows_keep_their_places_in_every_layout(num_rows):
    rng, num_words = np.random.default_rng(num_rows), bitsets.padded_words(num_rows)
    values, flags = rng.integers(8, size=num_rows).astype(float), rng.random(num_rows) < 0.5
    laid_out, rows = bitsets.to_row_values(values, num_words), bitsets.pack(flags, num_words)
    kept, total = jax.jit(lambda v, r: (bitsets.keep(r, v), bitsets.masked_sum(v, r)))(
        laid_out, rows
    )
    np.testing.assert_array_equal(bitsets.from_row_values(kept)[:num_rows], values * flags)
    assert total == values @ flags
