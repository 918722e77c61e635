"""The experiment of the ABC slides: Friedman's function, 500 rows and 100 variables."""

import pandas as pd

import fitfit_jax as ff
from experiments.outputs import Outputs, command

AS_IN_THE_SLIDES = {"adaptive": False, "sigma": 1, "max_split_share": 1}


def run(out: Outputs) -> None:
    X, y, _, truth = ff.simulate.friedman(500, 100)
    slides = ff.abc_forest(X, y, **AS_IN_THE_SLIDES)
    results = {
        "ABC as in the slides": slides,
        "plain ABC with the cap": ff.abc_forest(X, y, adaptive=False),
        "traditional ABC": ff.abc_forest(X, y, **AS_IN_THE_SLIDES, train_share=0),
        "linear spike-and-slab": ff.linear_spike_and_slab(X, y),
        "spike-and-forest": ff.spike_and_forest(X, y),
    }
    inclusion = {name: result.inclusion for name, result in results.items()}
    inclusion["the slides, counting membership"] = slides.membership
    by_method = pd.DataFrame(inclusion).T.rename_axis(index="method", columns=None)
    summary = by_method[list(truth)].assign(
        highest_noise=by_method.drop(columns=list(truth)).max(axis=1),
        selected=(by_method >= 0.5).sum(axis=1),
    )
    out.table("methods", summary.reset_index())
    out.table("inclusion", slides)
    models = slides.models(5)
    out.table("models", models.assign(variables=models["variables"].str.join(", ")))
    out.figure("inclusion", slides.plot())
    out.figure("paths", slides.plot_paths())
    out.figure("discrepancies", slides.plot_discrepancies())


if __name__ == "__main__":
    run(**vars(command("abc_slides", __doc__).parse_args()))
