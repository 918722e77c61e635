"""The `fitfit` command."""

from fitfit_jax.cli.app import main, run

__all__ = ["main", "run"]
