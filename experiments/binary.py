"""Section 7 of the tutorial: a binary outcome, the KL loss, and held-out deviance by subset.

It takes the hockey penalty data or any other table. With none, it simulates one of that size.
"""

import numpy as np
import pandas as pd

import fitfit_jax as ff
from experiments.outputs import Outputs, command

HOCKEY_ROWS, HOCKEY_HELD_OUT = 57_883, 10_000


def run(source: str | None, target: str | None, num_rows: int, out: Outputs) -> None:
    if source is None:
        X, y, _, truth = ff.simulate.weak_binary(num_rows)
        prefix = "simulated-"
        print(f"SIMULATED data, not the hockey penalties. The true variables: {', '.join(truth)}.")
    else:
        X = pd.read_csv(source)
        y, prefix = X.pop(target).to_numpy(), ""
    order = np.random.default_rng(0).permutation(len(y))
    test, train = np.split(order, [len(y) * HOCKEY_HELD_OUT // HOCKEY_ROWS])
    training, held_out = (X.iloc[train], y[train]), (X.iloc[test], y[test])

    result = ff.select(*training, outcome="binary", at=held_out[0], held_out=held_out)
    stage = ff.SoftBart.for_selection().for_rows(len(train))
    refits = ff.refit(*training, result, model=stage.brief())
    deviance = ff.held_out_loss(*held_out, result, refits)
    for name, shown in {"excess-kl": result, "deviance": deviance}.items():
        ax = shown.plot()
        ax.figure.suptitle("Simulated data" if source is None else "")
        out.table(prefix + name, shown)
        out.figure(prefix + name, ax)


if __name__ == "__main__":
    parser = command("binary", __doc__)
    parser.add_argument("source", nargs="?", help="a CSV file (default: simulate)")
    parser.add_argument("--target", help="its binary column")
    parser.add_argument("--num-rows", type=int, default=HOCKEY_ROWS, help="rows to simulate")
    arguments = parser.parse_args()
    if (arguments.source is None) != (arguments.target is None):
        parser.error("a file and its --target go together")
    run(**vars(arguments))
