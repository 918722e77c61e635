import numpy as np
import pytest

from fitfit_jax.losses import as_loss
from fitfit_jax.selection.validation.scores import Scores


@pytest.mark.parametrize("name", ["rmse", "mae"])
def test_standard_errors_match_the_spread_over_fresh_samples(name):
    rng, loss = np.random.default_rng(0), as_loss(name)
    weights = np.resize([1.0, 5.0], 300)
    tables = []
    for _ in range(1000):
        x = rng.standard_normal(300)
        y = x + 3 * rng.standard_normal(300)
        tables.append(vars(Scores.of(loss, loss(y, x)[None], loss(y, 0), weights)))
    for column in ("loss", "gain"):
        spread = np.std([table[column] for table in tables])
        assert np.mean([t[f"{column}_se"] for t in tables]) == pytest.approx(spread, rel=0.08)
