"""The file: a zip of one JSON manifest and NumPy arrays, each with a checksum."""

import importlib.metadata
import io
import json
import os
import warnings
import zipfile
import zlib
from typing import Any

import numpy as np

from fitfit_jax.data.table import quoted
from fitfit_jax.io.atomic import replacing
from fitfit_jax.selection.result import Selection
from fitfit_jax.storage.codec import Packer, unpack
from fitfit_jax.storage.migrations import FORMAT_VERSION
from fitfit_jax.storage.schema import kind_of

_MANIFEST = "fitfit.json"
_ALWAYS_UNPACKED = 500_000_000
_SIGNS_OF_DAMAGE = (
    zipfile.BadZipFile, zlib.error, EOFError, OSError, RuntimeError,
    LookupError, ValueError, TypeError, AttributeError,
)  # fmt: skip


def save(result: Any, path: str | os.PathLike[str], *, accuracy: bool = True) -> None:
    """Write a posterior, a selection or any other result, with its settings and seed.

    An earlier file at `path` stays whole until the new one is complete. Users' own functions and
    outside models are not stored: a warning names them, and using them after `load` is an error.

    A selection's `accuracy` needs y, which is not stored, so it is measured first. Pass
    `accuracy=False` to skip that work.

    Example:
        >>> import fitfit_jax as ff
        >>> X, y, _, _ = ff.simulate.linear(200, 4, coefficients=(2.0, -1.5))
        >>> ff.save(ff.fit_bart(X, y, num_trees=20), "posterior.fitfit")
    """
    if (kind := kind_of(result)) is None:
        raise TypeError(
            f"save takes a result and then a path, not a {type(result).__name__}. Of an "
            "estimator, save its posterior_ or result_."
        )
    if isinstance(result, Selection):
        result = result.for_saving(accuracy)
    packer = Packer()
    root = packer.pack(result)
    if packer.unsaved:
        warnings.warn(
            f"Saved without {quoted(sorted(packer.unsaved))}: outside code cannot be stored "
            "safely. The loaded result keeps all its numbers, but cannot call that code.",
            stacklevel=2,
        )
    manifest = {
        "format_version": FORMAT_VERSION,
        "library_version": importlib.metadata.version("fitfit-jax"),
        "kind": kind,
        "root": root,
        "num_arrays": len(packer.arrays),
        "nodes": packer.nodes,
    }
    with (
        replacing(path) as file,
        zipfile.ZipFile(file, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive,
    ):
        archive.writestr(_MANIFEST, json.dumps(manifest))
        for position, array in enumerate(packer.arrays):
            with archive.open(f"{position}.npy", "w", force_zip64=True) as member:
                np.save(member, array, allow_pickle=False)


def load(path: str | os.PathLike[str], *, max_bytes: int | None = None) -> Any:
    """Read what `save` wrote. No code from the file is run.

    A file that would unpack to more than `max_bytes` is refused. By default that is 500 MB, or 100
    times the file's size if that is more.

    Example:
        >>> import fitfit_jax as ff
        >>> X, y, _, _ = ff.simulate.linear(200, 4, coefficients=(2.0, -1.5))
        >>> ff.save(ff.fit_bart(X, y, num_trees=20), "posterior.fitfit")
        >>> ff.load("posterior.fitfit").predict(X[:3]).shape
        (3,)
    """
    limit = max(_ALWAYS_UNPACKED, 100 * os.path.getsize(path)) if max_bytes is None else max_bytes
    with open(path, "rb") as file:
        try:
            archive = zipfile.ZipFile(file)
            size = sum(member.file_size for member in archive.infolist())
            manifest = json.loads(_read(archive, _MANIFEST)) if size <= limit else {}
            if size <= limit and (version := manifest["format_version"]) <= FORMAT_VERSION:
                members = (_read(archive, f"{i}.npy") for i in range(manifest["num_arrays"]))
                arrays = [np.load(io.BytesIO(member), allow_pickle=False) for member in members]
                return unpack(manifest["root"], manifest["nodes"], arrays, version)
        except _SIGNS_OF_DAMAGE as error:
            raise ValueError(f"{path} is damaged, or is not a saved result: {error}") from error
    if size > limit:
        raise ValueError(
            f"{path} would unpack to {size:,} bytes, and the limit is {limit:,}. If you trust it, "
            "pass a larger max_bytes to load."
        )
    raise ValueError(
        f"{path} has format version {version}, and this release reads up to "
        f"{FORMAT_VERSION}. Upgrade fitfit-jax to load it."
    )


def _read(archive: zipfile.ZipFile, name: str) -> bytes:
    """No more than its stated size, whole, so that its checksum is tested before it is trusted."""
    with archive.open(name) as member:
        return member.read(archive.getinfo(name).file_size)
