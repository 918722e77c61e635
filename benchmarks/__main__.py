"""Run every benchmark, or the named ones, and print a Markdown table."""

import argparse
import importlib
import pkgutil
from collections.abc import Callable
from pathlib import Path

from benchmarks.harness import Row

HEADER = "| Work | Ours, s | Peers, s | Ratio | Must | Goal | Note |\n|---|---|---|---|---|---|---|"


def all_rows() -> dict[str, Callable[[], Row]]:
    """The `ROWS` of each module in this folder."""
    names = [module.name for module in pkgutil.iter_modules([str(Path(__file__).parent)])]
    modules = [importlib.import_module(f"benchmarks.{name}") for name in names if name[0] != "_"]
    return {name: row for module in modules for name, row in getattr(module, "ROWS", {}).items()}


def as_markdown(row: Row) -> str:
    peers = ", ".join(f"{name} {seconds:.3g}" for name, seconds in row.peers.items())
    must, goal = (
        "at most " * row.is_growth + f"{target:g}x" if target else ""
        for target in (row.must, row.goal)
    )
    cells = [row.work, f"{row.ours:.3g}", peers, f"**{row.ratio:.1f}x**", must, goal, row.note]
    return f"| {' | '.join(cells)} |"


def main() -> None:
    rows = all_rows()
    parser = argparse.ArgumentParser(prog="python -m benchmarks", description=__doc__)
    parser.add_argument("names", nargs="*", metavar="NAME", help=f"any of {', '.join(rows)}")
    names = parser.parse_args().names or list(rows)
    if unknown := set(names) - set(rows):
        parser.error(f"no benchmark is called {', '.join(sorted(unknown))}")
    print(HEADER)
    for name in names:
        print(as_markdown(rows[name]()), flush=True)


if __name__ == "__main__":
    main()
