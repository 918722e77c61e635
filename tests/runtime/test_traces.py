import jax
import numpy as np
import pytest

import fitfit_jax as ff
from fitfit_jax.losses import as_loss
from fitfit_jax.runtime import traces
from fitfit_jax.selection.loss.kernels import _each_distance


def test_a_trace_is_named_by_all_that_it_depends_on(monkeypatch):
    def name(*details):
        return traces._file_for(_each_distance, *details)

    rmse, mae = (as_loss(loss, "continuous") for loss in ("rmse", "mae"))
    names = [name(rmse), name(mae), name(rmse, ff.SoftTrees()), name(rmse, ff.SoftTrees(depth=2))]
    with jax.enable_x64():
        names.append(name(rmse))
    assert name(as_loss("rmse", "continuous")) == names[0]
    monkeypatch.setattr(traces, "_source_digest", lambda: "another release")
    assert len({*names, name(rmse)} - {None}) == 6


def own_loss(target, prediction):
    return abs(target - prediction)


@pytest.mark.parametrize("loss", [own_loss, lambda target, prediction: target - prediction])
def test_what_a_user_may_edit_is_not_kept(loss):
    assert traces._file_for(_each_distance, as_loss(loss, "continuous")) is None


def test_a_kept_trace_runs_without_its_function_and_a_damaged_one_is_made_anew(
    tmp_path, monkeypatch
):
    calls, file = [], tmp_path / "trace"
    monkeypatch.setattr(traces, "_file_for", lambda *_: file)

    def run():
        def function(x, power):
            calls.append(power)
            return {"y": x**power}

        return jax.jit(traces.remembering(function), static_argnums=1)(np.float32(3), 2)

    assert (run(), run(), calls) == ({"y": 9}, {"y": 9}, [2])
    file.write_bytes(file.read_bytes()[:-9])
    assert (run(), run(), calls) == ({"y": 9}, {"y": 9}, [2, 2])
