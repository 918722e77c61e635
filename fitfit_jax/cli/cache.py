"""Compiled code kept between runs: compiling takes longer than a small analysis."""

import contextlib
import os
import re
from pathlib import Path

import platformdirs

MAX_BYTES = 500_000_000
_TROUBLE = re.compile(
    r"Error (?:reading|writing) persistent compilation cache entry for '([\w.]+)'"
)


def use_compilation_cache() -> None:
    """Cache every compilation in the user's cache folder, unless JAX was given its own."""
    import jax

    if jax.config.jax_compilation_cache_dir is None:  # type: ignore[attr-defined]
        # Without a writable folder the command is slower, and no less right.
        with contextlib.suppress(OSError):
            folder = platformdirs.user_cache_path("fitfit", ensure_exists=True)
            if os.access(folder, os.W_OK):
                jax.config.update("jax_compilation_cache_dir", str(folder))
                _trim(folder)
    jax.config.update("jax_persistent_cache_min_compile_time_secs", 0)


def repairs_cache(warning: str) -> bool:
    """JAX warns of a damaged entry at every run, and never replaces it. Remove it if it is ours."""
    if not (trouble := _TROUBLE.match(warning)):
        return False
    import jax

    folder = platformdirs.user_cache_path("fitfit")
    if jax.config.jax_compilation_cache_dir != str(folder):  # type: ignore[attr-defined]
        return False
    for entry in folder.glob(f"{trouble[1]}-*-cache"):
        with contextlib.suppress(OSError):
            entry.unlink()
    return True


def _trim(folder: Path) -> None:
    """Keep the entries that were used last. JAX's own bound acts only when it writes one."""
    files = [*folder.glob("*-cache"), *folder.glob("*-trace")]
    entries, total = {entry: entry.stat() for entry in files}, 0
    for entry in sorted(entries, key=lambda each: -entries[each].st_atime):
        if (total := total + entries[entry].st_size) > MAX_BYTES:
            entry.unlink(missing_ok=True)
