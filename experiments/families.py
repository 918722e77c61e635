"""Each family of surrogates on the default first stage, for four shapes of function."""

import pandas as pd
from matplotlib import pyplot

import fitfit_jax as ff
from experiments.outputs import Outputs, command

PROBLEMS = {
    "linear": ff.simulate.linear,
    "friedman": ff.simulate.friedman,
    "tree": ff.simulate.tree_shaped,
    "interactions": ff.simulate.interactions,
}


def run(out: Outputs) -> None:
    _, axes = pyplot.subplots(2, 2, figsize=(11, 8), layout="constrained")
    tables = []
    for (name, simulator), ax in zip(PROBLEMS.items(), axes.flat, strict=True):
        X, y, _, truth = simulator(1000, 10)
        comparison = ff.compare_surrogates(X, ff.fit_soft_bart(X, y, likelihood="auto"))
        comparison.plot(ax).set_title(name)
        table = comparison.table()
        is_true = [set(names.split(", ")) == set(truth) for names in table["variables"]]
        tables.append(pd.DataFrame({"problem": name, **table, "is_true_set": is_true}))
    out.table("families", pd.concat(tables))
    out.figure("families", axes)


if __name__ == "__main__":
    run(**vars(command("families", __doc__).parse_args()))
