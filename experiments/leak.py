"""On pure noise, selecting before cross-validating shows a gain. `validate` shows none."""

import warnings

import numpy as np
import pandas as pd
from sklearn.linear_model import Ridge
from sklearn.model_selection import KFold

import fitfit_jax as ff
from experiments.outputs import Outputs, command
from fitfit_jax.losses import as_loss
from fitfit_jax.selection.validation.scores import Scores

STAGES = {
    "bart": {"model": ff.Bart.for_selection(num_chains=1)},
    "ridge": {"model": Ridge(), "surrogate": ff.Linear(), "method": "forward"},
}


def gains(stage: str, seed: int) -> pd.DataFrame:
    """By size, what a refit gains over a constant, selected inside the folds and before them."""
    X, y, *_ = ff.simulate.pure_noise(100, 200, seed=seed)
    splits = list(KFold(5).split(X))
    options = STAGES[stage] | {"check_signal": False, "max_size": 6}
    inside = ff.validate(X, y, folds=splits, refit=True, **options)

    path = ff.select(X, y, **options).path
    fits = [
        ff.refit(X.iloc[train], y[train], path, model=options["model"]).predict(X.iloc[test])
        for train, test in splits
    ]
    errors = (np.hstack(fits) - y) ** 2
    before = Scores.of(as_loss("rmse"), errors, errors[0], np.ones(len(y)))
    tables = {
        "inside": inside.refits.table().set_axis(inside.sizes),
        "before": before.table().set_axis(path.sizes),
    }
    columns = [table.filter(like="gain").add_prefix(f"{name}_") for name, table in tables.items()]
    return pd.concat(columns, axis=1).reset_index(names="size")


def run(seed: int, out: Outputs) -> None:
    warnings.simplefilter("ignore", ff.SelectionWarning)
    for stage in STAGES:
        out.table(stage, gains(stage, seed))


if __name__ == "__main__":
    parser = command("leak", __doc__)
    parser.add_argument("--seed", type=int, default=0)
    run(**vars(parser.parse_args()))
