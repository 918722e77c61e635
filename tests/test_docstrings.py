"""Each public name has an example in its docstring, and the example prints what it says."""

import doctest
import inspect

import matplotlib.pyplot as plt
import pytest

import fitfit_jax as ff

SIMULATORS = {
    f"simulate.{name}": function
    for name, function in inspect.getmembers(ff.simulate, inspect.isfunction)
    if function.__module__ == ff.simulate.__name__ and not name.startswith("_")
}
EXPORTS = {name: getattr(ff, name) for name in ff.__all__}
DOCSTRINGS = {
    name: value.__doc__ or ""
    for name, value in (EXPORTS | SIMULATORS).items()
    if callable(value) or inspect.ismodule(value)
}
WITH_EXAMPLE = [name for name, text in DOCSTRINGS.items() if "Example:" in text and ">>>" in text]


def test_every_public_name_has_an_example():
    assert set(DOCSTRINGS) - set(WITH_EXAMPLE) == set()


@pytest.mark.slow
@pytest.mark.parametrize("name", WITH_EXAMPLE)
def test_an_example_prints_what_it_says(name, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    example = doctest.DocTestParser().get_doctest(DOCSTRINGS[name], {}, name, None, 0)
    # An exception is known by its class, so that its message and module may change.
    runner = doctest.DocTestRunner(verbose=False, optionflags=doctest.IGNORE_EXCEPTION_DETAIL)
    outcome = runner.run(example)
    plt.close("all")
    assert outcome.failed == 0 < outcome.attempted
