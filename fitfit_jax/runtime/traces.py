"""Traced programs, kept beside JAX's cache of compiled ones.

That cache finds its code by the traced program, so each process would still trace every kernel.
"""

import contextlib
import functools
import hashlib
import importlib.metadata
import io
import pickle
import time
import zlib
from collections.abc import Callable
from pathlib import Path
from typing import Any

import jax

from fitfit_jax.runtime.settings import Settings

# An edit to any other code, such as a user's loss, would go unnoticed.
_VERSIONED = {"fitfit_jax", "jax", "jaxlib", "numpy", "builtins", "copyreg"}
_TRACED = "jax", "jaxlib", "numpy", "optax", "blackjax", "numpyro"
_IMPORTED_AT = time.time()


def remembering(function: Callable[..., Any]) -> Callable[..., Any]:
    """For `jax.jit` on the CPU: `function`, read from the folder of JAX's cache if there is one."""

    @functools.wraps(function)
    def replay(*args: Any) -> Any:
        leaves, structure = jax.tree.flatten(args)
        arrays = [leaf for leaf in leaves if _is_array(leaf)]
        shapes = [repr(jax.typeof(leaf)) if _is_array(leaf) else leaf for leaf in leaves]
        file = _file_for(function, structure, shapes)
        if file is None:
            return function(*args)

        def trace() -> bytes:
            results: list[Any] = []

            def flat(*values: Any) -> list[Any]:
                fresh = iter(values)
                own = jax.tree.unflatten(
                    structure, [next(fresh) if _is_array(x) else x for x in leaves]
                )
                results.extend(jax.tree.flatten(function(*own)))
                return results[0]

            program = jax.export.export(jax.jit(flat), platforms=["cpu"])(*arrays)
            return pickle.dumps((program.serialize(), results[1]))

        program, result_structure = pickle.loads(_stored(file, trace))
        return result_structure.unflatten(jax.export.deserialize(program).call(*arrays))

    return replay


def _is_array(leaf: Any) -> bool:
    return isinstance(leaf, jax.core.Tracer)


def _file_for(function: Callable[..., Any], *details: Any) -> Path | None:
    """Named by all that a trace depends on. None if there is no folder, or that cannot be told."""
    config: Any = jax.config
    folder = config.jax_enable_compilation_cache and config.jax_compilation_cache_dir
    if not folder or not hasattr(function, "__name__"):
        return None
    name, settings = f"{function.__module__}.{function.__qualname__}", Settings.current().of_jax
    if not name.startswith("fitfit_jax.") or not (source := _source_digest()):
        return None
    description = io.BytesIO()
    pickler = _VersionedPickler(description)
    pickler.fast = True  # equal values then give equal bytes
    try:
        pickler.dump((name, details, repr(settings), source))
    except (pickle.PicklingError, TypeError, AttributeError):
        return None
    return Path(folder, f"{hashlib.sha256(description.getvalue()).hexdigest()}-trace")


class _VersionedPickler(pickle.Pickler):
    def reducer_override(self, value: Any) -> Any:
        module = getattr(value, "__module__", None) or type(value).__module__
        if module.partition(".")[0] not in _VERSIONED:
            raise pickle.PicklingError(module)
        return NotImplemented


def _source_digest() -> str | None:
    """With the versions of what we trace. None if a file has changed since the import."""
    files = sorted(Path(__file__).parents[1].rglob("*.py"))
    if not files or any(file.stat().st_mtime > _IMPORTED_AT for file in files):
        return None
    return _digest(*files)


@functools.cache
def _digest(*files: Path) -> str:
    versions = [
        found.version for name in _TRACED for found in importlib.metadata.distributions(name=name)
    ]
    return hashlib.sha256(b"".join(map(Path.read_bytes, files))).hexdigest() + str(versions)


def _stored(file: Path, make: Callable[[], bytes]) -> bytes:
    """A damaged or half-written file fails its checksum, and is made anew."""
    with contextlib.suppress(OSError, zlib.error):
        return zlib.decompress(file.read_bytes())
    content = make()
    with contextlib.suppress(OSError):
        file.write_bytes(zlib.compress(content, 1))
    return content
