"""`fitfit select` and `fitfit demo`."""

import warnings
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

import fitfit_jax as ff
from fitfit_jax.cli.cache import use_compilation_cache
from fitfit_jax.cli.options import (
    Columns,
    DataFile,
    FileFormat,
    Forest,
    Seed,
    SelectionOutputs,
    given,
    method_option,
)

if TYPE_CHECKING:
    from fitfit_jax.cli.dataset import Dataset


def select(
    file: DataFile,
    columns: Columns,
    keep: Annotated[
        list[str] | None, method_option("Force this column into every subset.", "COLUMN")
    ] = None,
    at: Annotated[
        Path | None,
        method_option("The points that matter, if not the training rows.", "FILE", exists=True),
    ] = None,
    tolerance: Annotated[
        float | None,
        method_option("The loss to accept; by default 5 % of the gain.", "NUMBER", min=0),
    ] = None,
    method: Annotated[
        Literal["auto", "forward", "backward", "exhaustive"],
        method_option("The search: auto, forward, backward or exhaustive.", "NAME"),
    ] = "auto",
    max_size: Annotated[int | None, method_option("The largest subset.", "COUNT", min=1)] = None,
    surrogate: Annotated[
        Literal["soft-trees", "big-tree", "additive", "linear"],
        method_option("The family: soft-trees, big-tree, additive or linear.", "NAME"),
    ] = "soft-trees",
    skip_signal_check: Annotated[
        bool,
        method_option("Select even if there is no sign of a signal.", flag="--no-check-signal"),
    ] = False,
    seed: Seed = 0,
    *,
    forest: Forest,
    form: FileFormat,
    outputs: SelectionOutputs,
) -> None:
    """Select variables by fitting the fit of a BART model."""
    from fitfit_jax.cli.cell_types import read_points
    from fitfit_jax.cli.dataset import read_dataset
    from fitfit_jax.cli.output import check_outputs

    check_outputs(outputs, file, at)
    dataset = read_dataset(file, form, columns)
    encoder = dataset.design.encoder
    encoder.positions(keep or ())
    _select(
        dataset,
        outputs,
        seed,
        at=None if at is None else encoder.encode(read_points(at, form, encoder)),
        keep=tuple(keep or ()),
        tolerance=tolerance,
        method=method,
        max_size=max_size,
        model=_first_stage(forest),
        surrogate=getattr(ff, surrogate.title().replace("-", ""))(),
        check_signal=not skip_signal_check,
    )


def demo(outputs: SelectionOutputs, seed: Seed = 0) -> None:
    """Select variables in simulated data whose answer is known. Needs no file or network."""
    from fitfit_jax.cli.dataset import Dataset
    from fitfit_jax.cli.output import check_outputs
    from fitfit_jax.cli.target import Target
    from fitfit_jax.data.response import encode_data

    check_outputs(outputs)
    data = ff.simulate.friedman(500, 10, seed=seed)
    notes = (
        "Simulated 500 rows of y = 10 sin(pi x1 x2) + 20 (x3 - 1/2)^2 + 10 x4 + 5 x5 + noise.",
        "The right answer is x1 to x5: the other five columns are noise.",
    )
    _select(Dataset(*encode_data(data.X, data.y), notes, Target(data.y, {})), outputs, seed)


def _first_stage(forest: Forest) -> Any:
    settings = given(vars(forest))
    kind = ff.Bart if settings.pop("hard_trees") else ff.SoftBart
    if not settings.pop("xbart"):
        return kind.for_selection(**settings)
    if settings.pop("sparse", False):
        raise ValueError("--xbart has no sparsity prior: leave out --sparse.")
    return ff.XBart(likelihood="auto", pool_factors=True, **settings)


def _select(dataset: "Dataset", outputs: SelectionOutputs, seed: int, **options: Any) -> None:
    from fitfit_jax.cli.output import announce, deliver

    announce(dataset, outputs)
    use_compilation_cache()
    # The result prints its own warnings.
    with warnings.catch_warnings(action="ignore", category=ff.SelectionWarning):
        result = ff.select(
            dataset.design, dataset.target.y, seed=seed, **dataset.target.options, **options
        )
    deliver(
        result,
        dataset,
        outputs,
        outcome=result.outcome,
        substitutes=result.substitutes,
        alternatives=result.alternatives,
        variance_drivers=result.variance_drivers,
    )
