import inspect

import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_array_equal
from sklearn.metrics import roc_auc_score
from sklearn.model_selection import cross_validate
from sklearn.multiclass import OneVsRestClassifier
from sklearn.pipeline import make_pipeline
from sklearn.utils.estimator_checks import check_estimator

import fitfit_jax as ff

SHORT = {"num_warmup": 40, "num_draws": 20, "num_chains": 1}
SOFT = [ff.SoftBartRegressor(**SHORT), ff.SoftBartClassifier(**SHORT)]
SELECTORS = [
    ff.FitTheFitSelector(ff.Bart.for_selection(**SHORT), surrogate=ff.Linear()),
    ff.AbcSelector(num_simulations=64, share=0.3),
]
# A weighted fit and one to repeated rows are at best different Monte Carlo samples.
WEIGHTS = "check_sample_weight_equivalence_on_dense_data"


def name(estimator):
    return type(estimator).__name__


@pytest.fixture(scope="module")
def cars():
    rng = np.random.default_rng(0)
    X = pd.DataFrame(
        {
            "plate": [f"p{row}" for row in range(300)],
            "noise": rng.random(300),
            "grade": pd.Categorical(rng.choice([1, 2, 3], 300)),
            "colour": rng.choice(["red", "blue", None], 300),
            "age": rng.random(300),
        }
    )
    return X, 2.0 * (X.grade == 2) - 4 * X.age + rng.normal(0, 0.2, 300)


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize(
    "estimator",
    [
        ff.BartRegressor(**SHORT),
        ff.BartClassifier(**SHORT),
        *(pytest.param(soft, marks=pytest.mark.slow) for soft in SOFT),
        *(pytest.param(selector, marks=pytest.mark.slow) for selector in SELECTORS),
    ],
    ids=name,
)
@pytest.mark.slow
def test_scikit_learns_own_checks(estimator):
    checks = check_estimator(estimator, on_fail=None)
    failed = {c["check_name"]: c["exception"] for c in checks if c["status"] == "failed"}
    failed.pop(WEIGHTS, None)
    assert not failed
    assert sum(check["status"] == "passed" for check in checks) > 40


@pytest.mark.parametrize("selector", SELECTORS, ids=name)
def test_each_fold_of_a_pipeline_selects_and_predicts(cars, selector):
    pipeline = make_pipeline(selector, ff.BartRegressor(**SHORT))
    folds = cross_validate(pipeline, *cars, cv=2, return_estimator=True, error_score="raise")
    assert folds["test_score"].min() > 0.9
    for fitted in folds["estimator"]:
        assert fitted[0].get_support().tolist() == [False, False, True, False, True]
        assert fitted[1].posterior_.encoder.readings() == {
            "factor, 3 levels": ("grade",),
            "number": ("age",),
        }


def test_a_selector_gives_back_the_kind_of_table_it_was_given(cars):
    X, y = cars[0].drop(columns="grade"), cars[1] - 2.0 * (cars[0].grade == 2)
    selector = ff.FitTheFitSelector(**SELECTORS[0].get_params(deep=False)).fit(X, y)
    assert selector.transform(X.iloc[:, ::-1]).equals(X[["age"]])
    assert selector.transform(pl.from_pandas(X)).equals(pl.from_pandas(X[["age"]]))
    with pytest.raises(ValueError, match="no column 'age'"):
        selector.transform(X[["noise"]])
    assert_array_equal(selector.fit_transform(X.to_numpy(), y), X[["age"]])
    assert selector.selected_ == ("x4",)
    selector.set_params(tolerance=100).fit(X, y)
    with pytest.warns(UserWarning, match="No features were selected"):
        assert selector.transform(X).shape == (300, 0)


@pytest.mark.parametrize(
    ("estimator", "function"), [(ff.FitTheFitSelector, ff.select), (ff.AbcSelector, ff.abc_forest)]
)
def test_a_selector_has_its_functions_defaults(estimator, function):
    defaults = estimator().get_params()
    defaults["seed"] = defaults.pop("random_state")
    parameters = inspect.signature(function).parameters
    assert defaults == {name: parameters[name].default for name in defaults}


def test_importances_follow_the_columns_of_x(cars):
    model = ff.BartRegressor(**SHORT).fit(*cars)
    rises = model.posterior_.importance(cars[0])["mean"][list(model.posterior_.encoder.names)]
    # The first column labels the rows, so the forest never saw it.
    assert model.feature_importances_ == pytest.approx([0, *rises / rises.sum()])


@pytest.mark.parametrize("labels", [("no", "yes"), ("9", "10"), (2, 1), (True, False)])
def test_probabilities_are_in_the_order_of_the_classes(cars, labels):
    X, y = cars[0], np.where(cars[1] > -1, *labels)
    model = ff.BartClassifier(**SHORT).fit(X, y)
    assert list(model.classes_) == list(model.posterior_.classes) == sorted(labels)
    assert roc_auc_score(y, model.predict_proba(X)[:, 1]) > 0.95
    assert model.score(X, y) > 0.9


def test_three_classes_are_fitted_together_or_one_against_the_rest(cars):
    X, y = cars[0], np.digitize(cars[1], [-2, -0.5])
    assert ff.BartClassifier(**SHORT).fit(X, y).score(X, y) > 0.8
    assert OneVsRestClassifier(ff.BartClassifier(**SHORT)).fit(X, y).score(X, y) > 0.8


def test_without_a_seed_each_fit_draws_one(cars):
    model = ff.BartRegressor(**SHORT, random_state=np.random.RandomState(0))
    assert model.fit(*cars).posterior_.seed != model.fit(*cars).posterior_.seed
