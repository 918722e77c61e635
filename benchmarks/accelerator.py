"""The accelerator beside this machine's cores and bartz: `python -m benchmarks.accelerator`."""

import functools
import sys
from concurrent.futures import ThreadPoolExecutor

import jax

import fitfit_jax as ff
from benchmarks.bart import fit_bartz, fit_ours, friedman
from benchmarks.harness import seconds

HEADER = "| Work | Default | CPU | Accelerator | bartz, accelerator |\n|---" + "|--:" * 4 + "|"


def on(device, work):
    with jax.default_device(device):
        work()


def replicate(fit, seed, **settings):
    return fit(*friedman(250, 10, seed), seed=seed, **settings)


REPLICATED = {
    "256 fits of 50 trees, 250 x 10": functools.partial(
        replicate, ff.fit_bart, num_trees=50, num_chains=1
    ),
    "256 fits of soft trees, 250 x 10": functools.partial(
        replicate, ff.fit_soft_bart, num_chains=1
    ),
}


def jobs():
    """For each row, its work on each device, and then the peer's."""
    rows = {}
    for num_rows, draws in ((1_000, 500), (50_000, 500), (200_000, 200), (1_000_000, 200)):
        run = (*friedman(num_rows, 26), draws, draws)
        name = f"BART, {num_rows:,} x 26, {2 * draws:,} sweeps"
        rows[name] = functools.partial(fit_ours, *run), functools.partial(fit_bartz, *run)
    for shape in ((500, 100), (1000, 1000), (10_000, 100)):
        name = "ABC, {:,} x {:,}, 1,000 simulations".format(*shape)
        rows[name] = (functools.partial(ff.abc_forest, *friedman(*shape), adaptive=False),)
    for name, fit in REPLICATED.items():
        rows[name] = (functools.partial(ff.map_replicates, fit, range(256)),)
    devices = None, "cpu", jax.default_backend()
    return {
        name: [*(functools.partial(on, device, ours) for device in devices), *peer]
        for name, (ours, *peer) in rows.items()
    }


def main() -> None:
    if jax.default_backend() == "cpu":
        sys.exit("JAX finds no accelerator.")
    rows = jobs()
    with ThreadPoolExecutor() as threads:  # compiling takes far longer than the runs
        list(threads.map(seconds, [job for row in rows.values() for job in row[1:]]))
    print(f"Warm seconds on {jax.devices()[0].device_kind}, JAX {jax.__version__}\n\n{HEADER}")
    for name, row in rows.items():
        cells = [f"{seconds(job):.3g}" for job in row] + [""] * (4 - len(row))
        print(f"| {name} | {' | '.join(cells)} |", flush=True)


if __name__ == "__main__":
    main()
