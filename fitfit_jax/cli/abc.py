"""`fitfit abc`."""

import warnings
from dataclasses import dataclass
from typing import Annotated

import fitfit_jax as ff
from fitfit_jax.cli.cache import use_compilation_cache
from fitfit_jax.cli.options import Columns, DataFile, FileFormat, Outputs, Seed, given, option_group

_abc = option_group("Method (by default, as ff.abc_forest)")
Count = int | None
Number = float | None


@dataclass(frozen=True)
class Simulations:
    """The arguments of `abc_forest`."""

    adaptive: Annotated[
        bool | None, _abc("Build on the best subsets so far, or not.", flag="--adaptive/--plain")
    ] = None
    num_simulations: Annotated[Count, _abc("How many to run.", "COUNT", min=1)] = None
    share: Annotated[Number, _abc("Accept this share of them, the best.", "SHARE")] = None
    epsilon: Annotated[Number, _abc("Or accept up to this discrepancy.", "NUMBER")] = None
    threshold: Annotated[Number, _abc("Select from this inclusion.", "SHARE")] = None
    train_share: Annotated[Number, _abc("The rows that each forest sees.", "SHARE")] = None
    num_trees: Annotated[Count, _abc("Trees in each forest.", "COUNT", min=1)] = None
    num_warmup: Annotated[Count, _abc("Sweeps before each draw.", "COUNT", min=0)] = None
    sigma: Annotated[Number, _abc("Fix the size of the simulated noise.", "NUMBER")] = None


def abc(
    file: DataFile,
    columns: Columns,
    simulations: Simulations,
    form: FileFormat,
    outputs: Outputs,
    seed: Seed = 0,
) -> None:
    """Select variables with ABC Bayesian forests: how often the best forests use each."""
    from fitfit_jax.cli.dataset import read_dataset
    from fitfit_jax.cli.output import announce, check_outputs, deliver

    check_outputs(outputs, file)
    dataset = read_dataset(file, form, columns)
    announce(dataset, outputs)
    use_compilation_cache()
    with warnings.catch_warnings():
        # The result prints this itself.
        warnings.filterwarnings("ignore", "No simulation is accepted")
        result = ff.abc_forest(
            dataset.design,
            dataset.target.y,
            seed=seed,
            **dataset.target.options,
            **given(vars(simulations)),
        )
    deliver(
        result,
        dataset,
        outputs,
        inclusion=result.inclusion.to_dict(),
        models=result.models().to_dict("records"),
        epsilon=result.epsilon,
        num_accepted=len(result.accepted),
    )
