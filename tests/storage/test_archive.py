import dataclasses
import inspect
import json
import re
import signal
import subprocess
import sys
import zipfile
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra import numpy as arrays
from sklearn.linear_model import Ridge

import fitfit_jax as ff
from fitfit_jax.data.response import Response
from fitfit_jax.data.text import Notation
from fitfit_jax.losses import as_loss
from fitfit_jax.storage import schema
from fitfit_jax.storage.migrations import FORMAT_VERSION

SMALL = Response(np.arange(5.0), "continuous", name="größe")


def assert_identical(one, other):
    assert type(one) is type(other)
    if dataclasses.is_dataclass(one):
        assert_identical(vars(one), vars(other))
    elif isinstance(one, dict):
        assert_identical(list(one.items()), list(other.items()))
    elif isinstance(one, tuple | list):
        for pair in zip(one, other, strict=True):
            assert_identical(*pair)
    elif isinstance(one, np.ndarray | np.generic):
        assert (one.dtype, one.shape, one.tobytes()) == (other.dtype, other.shape, other.tobytes())
    else:
        assert repr(one) == repr(other)


def rewrite_manifest(path, change):
    with zipfile.ZipFile(path) as archive:
        members = {name: archive.read(name) for name in archive.namelist()}
    manifest = json.loads(members["fitfit.json"])
    change(manifest)
    with zipfile.ZipFile(path, "w") as archive:
        for name, content in (members | {"fitfit.json": json.dumps(manifest)}).items():
            archive.writestr(name, content)


scalars = st.none() | st.booleans() | st.integers() | st.floats() | st.text()
dtypes = st.sampled_from(["bool", "uint8", "int64", "float32", "float64"])
values = st.recursive(
    scalars
    | arrays.arrays(dtypes, arrays.array_shapes(min_dims=0, min_side=0))
    | st.floats(width=32).map(np.float32),
    lambda inner: (
        st.lists(inner, max_size=3)
        | st.lists(inner, max_size=3).map(tuple)
        | st.dictionaries(st.text() | st.integers() | st.tuples(st.text()), inner, max_size=3)
        | st.tuples(inner, inner).map(lambda pair: Notation(*pair))
        | st.builds(Response, inner, inner)
    ),
    max_leaves=12,
)


@settings(derandomize=True, deadline=None, max_examples=60, database=None)
@given(value=values)
def test_any_record_comes_back_identical(tmp_path_factory, value):
    path = tmp_path_factory.getbasetemp() / "any.fitfit"
    ff.save(Response(value, "binary"), path)
    assert_identical(ff.load(path).values, value)


def test_what_was_shared_stays_shared(tmp_path):
    ff.save(Notation(SMALL, SMALL), tmp_path / "a")
    loaded = ff.load(tmp_path / "a")
    assert loaded.decimal is loaded.date_order


def test_a_built_in_loss_is_stored_and_a_users_function_is_not(tmp_path):
    def pinball(target, prediction):
        return target - prediction

    ff.save(as_loss("mae"), tmp_path / "a")
    assert ff.load(tmp_path / "a")(1.0, 4.0) == 3.0
    with pytest.warns(UserWarning, match="Saved without 'pinball'"):
        ff.save(as_loss(pinball), tmp_path / "a")
    with pytest.raises(ValueError, match="pinball is outside code, so it was not saved"):
        ff.load(tmp_path / "a")(1.0, 4.0)


def test_a_selection_made_with_outside_models_keeps_its_numbers(tmp_path):
    X, y, _, _ = ff.simulate.linear(100, 2, coefficients=(2.0,))
    result = ff.select(X, y, model=Ridge(), surrogate=Ridge(), method="forward")
    with pytest.warns(UserWarning, match="Saved without 'Ridge':"):
        ff.save(result, tmp_path / "a")
    loaded = ff.load(tmp_path / "a")
    assert str(loaded) == str(result)
    with pytest.raises((ValueError, AttributeError), match="Ridge is outside code"):
        loaded.predict(X)


def test_damage_anywhere_is_an_error_or_harmless(tmp_path):
    path = tmp_path / "a.fitfit"
    ff.save(SMALL, path)
    whole = path.read_bytes()
    for position in range(len(whole)):
        path.write_bytes(whole[:position])
        with pytest.raises(ValueError, match=r"a\.fitfit is damaged"):
            ff.load(path)
        path.write_bytes(whole[:position] + bytes([whole[position] ^ 1]) + whole[position + 1 :])
        try:
            loaded = ff.load(path)
        except ValueError as error:
            assert "is damaged" in str(error)  # noqa: PT017
        else:
            assert_identical(loaded, SMALL)


def test_a_newer_file_asks_for_an_upgrade(tmp_path):
    ff.save(SMALL, tmp_path / "a")
    rewrite_manifest(
        tmp_path / "a", lambda manifest: manifest.update(format_version=FORMAT_VERSION + 1)
    )
    with pytest.raises(ValueError, match=rf"format version {FORMAT_VERSION + 1}.*Upgrade"):
        ff.load(tmp_path / "a")


def test_weights_by_name_are_kept(tmp_path):
    weights = pd.Series({"a": 2.0, "b": 0.5})
    ff.save(ff.Bart(split_weights=weights), tmp_path / "a")
    assert ff.load(tmp_path / "a").split_weights.equals(weights)


@pytest.mark.parametrize("name", schema.SCHEMA)
def test_each_kind_stores_all_of_its_class_and_its_parts_have_kinds_too(name):
    kind = schema.class_of(name)
    listed = [*schema.attributes(name).values(), *schema.SCHEMA[name].get("not_stored", ())]
    assert set(listed) == set(inspect.signature(kind).parameters)
    words = re.findall(r"\w+", str(inspect.get_annotations(kind)))
    parts = [vars(sys.modules[kind.__module__]).get(word) for word in words]
    records = [part for part in parts if dataclasses.is_dataclass(part) or hasattr(part, "_fields")]
    stored = list(map(schema.class_of, schema.SCHEMA))
    assert [part for part in records if not any(issubclass(k, part) for k in stored)] == []


@dataclasses.dataclass
class Rewritten:
    mark: str
    order: str
    first_year: int | None = None
    strays_are_missing: bool = False


def test_a_class_and_its_attributes_can_be_renamed_under_a_saved_file(tmp_path, monkeypatch):
    ff.save(Notation(",", "dmy"), tmp_path / "a")
    renamed = {"attributes": {"decimal": "mark", "date_order": "order"}}
    monkeypatch.setitem(schema.SCHEMA, "notation", schema.SCHEMA["notation"] | renamed)
    monkeypatch.setattr(schema.pkgutil, "resolve_name", lambda place: Rewritten)
    assert ff.load(tmp_path / "a") == Rewritten(",", "dmy")


@pytest.mark.parametrize("named", ["fractions:Fraction", "data.atomic:Path", "FileFormat"])
def test_a_file_can_build_nothing_but_results(tmp_path, named):
    ff.save(SMALL, tmp_path / "a")
    rewrite_manifest(tmp_path / "a", lambda m: m["nodes"][-1].update(record=named, fields={}))
    with pytest.raises(ValueError, match="not one of this release's results"):
        ff.load(tmp_path / "a")


KILLED_MIDWAY = """
import os, signal, sys
import numpy as np
import fitfit_jax as ff

def write_some(file, array, **options):
    file.write(os.urandom(1_000_000))
    os.kill(os.getpid(), signal.SIGKILL)

design = ff.encode(np.eye(3))
np.save = write_some
ff.save(design, sys.argv[1])
"""


@pytest.mark.skipif(sys.platform == "win32", reason="needs SIGKILL")
def test_a_save_killed_midway_leaves_the_earlier_file_whole(tmp_path):
    ff.save(SMALL, tmp_path / "a")
    ended = subprocess.run([sys.executable, "-c", KILLED_MIDWAY, tmp_path / "a"])
    assert ended.returncode == -signal.SIGKILL
    assert max(file.stat().st_size for file in tmp_path.glob(".*.partial")) > 500_000
    assert_identical(ff.load(tmp_path / "a"), SMALL)


def test_bad_arguments_leave_nothing_behind(tmp_path):
    with pytest.raises(TypeError, match="a result and then a path"):
        ff.save(str(tmp_path / "a"), SMALL)
    with pytest.raises(FileNotFoundError, match="does not exist"):
        ff.save(SMALL, tmp_path / "nowhere" / "a")
    with pytest.raises(OSError, match="it is a folder"):
        ff.save(SMALL, tmp_path)
    assert not list(tmp_path.iterdir())


def test_a_file_that_would_unpack_too_far_is_refused_unread(tmp_path):
    with (
        zipfile.ZipFile(tmp_path / "a", "w", zipfile.ZIP_DEFLATED) as archive,
        archive.open("fitfit.json", "w") as member,
    ):
        for _ in range(51):
            member.write(bytes(10**7))
    with pytest.raises(ValueError, match="510,000,000 bytes, and the limit is 500,000,000"):
        ff.load(tmp_path / "a")
    sample = Path(__file__).parent / "version-1" / "posterior.fitfit"
    with pytest.raises(ValueError, match="max_bytes"):
        ff.load(sample, max_bytes=1000)
