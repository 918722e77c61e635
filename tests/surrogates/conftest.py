import functools
from types import SimpleNamespace

import jax
import numpy as np
import pytest

import fitfit_jax as ff
from fitfit_jax.data.columns import ColumnMap
from fitfit_jax.losses import as_loss
from fitfit_jax.runtime.batching import spread
from fitfit_jax.runtime.compilation import compiled, padded_size


@functools.partial(compiled, num_static=2)
def _fit_and_predict(family, loss, columns, mask, target, weights, quick):
    options = {"quick": quick} if getattr(family, "has_quick_fit", False) else {}
    parameters = family.fit(jax.random.key(0), columns, mask, target, weights, loss, **options)
    return parameters, family.predict(parameters, columns)


def _padded(values, *shape, fill=0.0):
    result = np.full(shape, fill, np.float32)
    result[tuple(map(slice, np.shape(values)))] = values
    return result


def _fit(family, X, target, weights=None, *, loss=None, outcome="continuous", quick=False, fill=0):
    """Fit to the first `len(target)` rows of X. The rest are held out, and padded with `fill`."""
    design = ff.encode(X)
    column_map = ColumnMap.learn(design, getattr(family, "scale", "rank"))
    columns = column_map.transform(design)
    num_rows = padded_size(len(columns), least=2048)
    width = padded_size(columns.shape[1], least=16)
    arguments = (
        family,
        as_loss(loss, outcome),
        _padded(columns, num_rows, width, fill=fill),
        np.arange(width) < columns.shape[1],
        _padded(target, num_rows, fill=fill),
        _padded(np.ones(len(target)) if weights is None else weights, num_rows),
        quick,
    )
    ((parameters, values),) = spread(lambda task: _fit_and_predict(*task), [arguments])
    values = np.asarray(values, float)[: len(columns)]
    return SimpleNamespace(
        parameters=parameters,
        column_map=column_map,
        fitted=values[: len(target)],
        held_out=values[len(target) :],
    )


@pytest.fixture(scope="session")
def fit():
    return _fit
