import numpy as np
import pytest

import fitfit_jax as ff
from fitfit_jax.models.bart.tree_sum import TreeSum


def with_cell(column, value):
    return column.astype(type(value)).mask(column.index == 5, value)


# Each spoils a table with the outcome y, in a way that a file can show too.
SPOILED = {
    "infinite x": (lambda t: t.assign(c=with_cell(t.c, np.inf)), "'c' is infinite in 1 of"),
    "infinite y": (lambda t: t.assign(y=with_cell(t.y, np.inf)), "y is infinite in 1 of"),
    "constant y": (lambda t: t.assign(y=2.5), "y is constant"),
    "one class": (lambda t: t.assign(y="yes"), "y is constant (one class"),
    "40 classes": (lambda t: t.assign(y=[f"kind {i % 40}" for i in t.index]), "y has 40 classes"),
    "stray text": (lambda t: t.assign(c=with_cell(t.c, "n.d.")), "'c' should hold numbers"),
    "ambiguous": (lambda t: t.index.to_frame(name="y").assign(c="1,500"), "'c' is ambiguous"),
    "repeated name": (lambda t: t.rename(columns={"c": "d"}), "'d'"),
}


@pytest.fixture(params=SPOILED)
def spoiled(request, plain):
    spoil, cause = SPOILED[request.param]
    return spoil(plain[0].assign(y=plain[1])), cause


@pytest.fixture(params=["function", "estimator"])
def enter(request, fit, estimator_for):
    return fit if request.param == "function" else lambda X, y: estimator_for(y).fit(X, y)


def test_python_names_the_cause(enter, spoiled):
    table, cause = spoiled
    with pytest.raises(ValueError) as refusal:  # noqa: PT011
        enter(table.drop(columns="y"), table.y)
    assert cause in str(refusal.value)


@pytest.mark.parametrize("name", ["validate", "linear_spike_and_slab", "spike_and_forest"])
def test_the_other_methods_name_it_too(name, spoiled):
    test_python_names_the_cause(getattr(ff, name), spoiled)


def test_a_command_names_the_cause(command, spoiled):
    table, cause = spoiled
    refused = command(table)
    assert (refused.status, refused.out, refused.err.count("\n")) == (1, "", 1)
    assert cause in refused.err


def test_rows_that_do_not_pair_up(enter, plain):
    X, y = plain
    with pytest.raises(ValueError, match="y is missing in 3 of 400 rows"):
        enter(X, y.mask(y.index < 3))
    with pytest.raises(ValueError, match="X has 400 rows but y has 399"):
        enter(X, y[1:])
    with pytest.raises(ValueError, match="different indexes"):
        enter(X, y[::-1])


def test_a_search_refuses_fitted_values_that_do_not_pair_up(plain):
    X, y = plain
    with pytest.raises(ValueError, match="different indexes"):
        ff.search(X, y[::-1])


def test_all_subsets_of_40_variables_are_refused_before_the_fit(monkeypatch):
    monkeypatch.setattr(TreeSum, "sample", lambda *_, **__: pytest.fail("The fit started."))
    X, y, f, _ = ff.simulate.friedman(50, 40)
    for enter, outcome in ((ff.select, y), (ff.search, f)):
        with pytest.raises(ValueError, match=r"1,099,511,627,77\d.*max_size"):
            enter(X, outcome, method="exhaustive")


def test_an_impossible_array_of_draws_is_refused_with_its_size(plain):
    X, y = plain
    posterior = ff.fit_bart(X[["a"]], y, num_warmup=0, num_draws=1001, num_chains=1)
    with pytest.raises(ValueError, match=r"1,001 draws at 1,000,000 points would take 8\.0 GB"):
        posterior.draws(np.zeros((10**6, 1)))
