from fitfit_jax.cli import run

run()
