"""The commands, and what a user sees when one fails."""

import atexit
import gc
import io
import sys
import warnings
from collections.abc import Sequence
from typing import Annotated, Any

import typer

from fitfit_jax.cli.abc import abc
from fitfit_jax.cli.cache import repairs_cache
from fitfit_jax.cli.options import with_option_groups
from fitfit_jax.cli.predict import predict
from fitfit_jax.cli.read import read
from fitfit_jax.cli.select import demo, select
from fitfit_jax.cli.terminal import say

app = typer.Typer(no_args_is_help=True, add_completion=False, pretty_exceptions_enable=False)
for command in (demo, select, abc, predict, read):
    app.command()(with_option_groups(command))


def run() -> None:
    """The `fitfit` process. Searching JAX's many objects for garbage would add a sixth to it."""
    gc.set_threshold(100_000)
    atexit.register(gc.freeze)
    main()


def main(arguments: Sequence[str] | None = None) -> None:
    """Run a command. Bad input ends it with one message and exit status 1."""
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    with warnings.catch_warnings():
        warnings.showwarning = _show_warning
        try:
            app(arguments, prog_name="fitfit")
        except (ValueError, TypeError, OSError, MemoryError) as error:
            say(f"Error: {str(error) or 'out of memory'}", sys.stderr)
            sys.exit(1)


def _show_warning(message: Warning | str, *details: Any, **more: Any) -> None:
    if not repairs_cache(str(message)):
        say(f"Warning: {message}", sys.stderr)


def _show_version(wanted: bool) -> None:
    if wanted:
        import importlib.metadata

        say(f"fitfit {importlib.metadata.version('fitfit-jax')}")
        raise typer.Exit


@app.callback()
def _fitfit(
    version: Annotated[
        bool, typer.Option("--version", callback=_show_version, help="Show the version.")
    ] = False,
) -> None:
    """Find the few variables that predict almost as well as all of them."""
