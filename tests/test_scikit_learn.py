"""The estimators in scikit-learn's checks and tools."""

import pickle

import numpy as np
import pandas as pd
import pytest
import sklearn
from intake_support import ESTIMATORS, assert_same, every_estimator, fitted, quick, sales, scores, target
from sklearn.base import clone
from sklearn.calibration import CalibratedClassifierCV
from sklearn.compose import make_column_transformer
from sklearn.exceptions import NotFittedError
from sklearn.inspection import partial_dependence, permutation_importance
from sklearn.model_selection import GridSearchCV, TimeSeriesSplit, cross_validate
from sklearn.multiclass import OneVsRestClassifier
from sklearn.pipeline import Pipeline
from sklearn.preprocessing import FunctionTransformer
from sklearn.utils.estimator_checks import check_estimator
from sklearn.utils.validation import check_is_fitted

from cyclic_te import Binner, CyclicClassifier, CyclicRegressor, Term
from cyclic_te.basis import Fourier, Trend
from cyclic_te.losses import Tweedie
from cyclic_te.priors import Normal
from cyclic_te.smoothers import Polynomial

X, Y = sales()
X, Y = X.iloc[np.argsort(X.date)].reset_index(drop=True), Y[np.argsort(X.date)]


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.SkipTestWarning")
@pytest.mark.parametrize("kind", [*ESTIMATORS, Binner], ids=lambda kind: kind.__name__)
def test_check_estimator_passes_with_no_expected_failures(kind):
    results = check_estimator(kind(), on_fail=None)
    unpassed = {one["check_name"]: one["exception"] for one in results if one["status"] != "passed"}
    unpassed.pop("check_array_api_input", None)  # scikit-learn skips it unless SCIPY_ARRAY_API is set
    assert len(results) > 40 and unpassed == {}


@every_estimator
def test_a_grid_search_over_a_pipeline_and_time_splits_finds_the_trend(kind):
    faster = {"learning_rate": 0.5} if "GBDTE" in kind.__name__ else {}
    logs = make_column_transformer(
        (FunctionTransformer(np.log), ["price"]), remainder="passthrough", verbose_feature_names_out=False
    )
    pipeline = Pipeline([("logs", logs.set_output(transform="pandas")), ("model", quick(kind, **faster))])
    grid = {"model__basis": [[], [Trend()]], "model__max_bins": np.array([8])}
    scoring = "neg_log_loss" if "Classifier" in kind.__name__ else "r2"
    y = target(kind, Y + np.linspace(-3, 3, len(Y)) * np.where(X.promo, -2, 1))
    search = GridSearchCV(pipeline, grid, cv=TimeSeriesSplit(2), scoring=scoring, error_score="raise").fit(X, y)
    assert search.best_params_["model__basis"] == [Trend()]
    assert_same(scores(search, X), scores(clone(pipeline).set_params(**search.best_params_).fit(X, y), X))


def test_the_settings_of_parts_are_nested_parameters():
    terms = ["shop", Term("price", smoother=Polynomial(1))]
    model = quick(CyclicRegressor, terms=terms, basis=[], prior=Normal(1.0))
    grid = {"terms__1__smoother__degree": [1, 2], "prior__scale": [1e-3, 10.0]}
    search = GridSearchCV(model, grid, cv=2, error_score="raise").fit(X, Y + (X.price - 8) ** 2)
    assert search.best_params_ == {"terms__1__smoother__degree": 2, "prior__scale": 10.0}
    assert search.best_estimator_.terms == ["shop", Term("price", smoother=Polynomial(2))]

    model.set_params(basis__0__order=3, basis=[Fourier("7D")], loss=Tweedie(), loss__power=1.2, terms__1__bins=4)
    assert (model.basis, model.loss) == ([Fourier("7D", 3)], Tweedie(1.2))
    assert model.get_params()["terms__1__bins"] == 4 and terms[1].bins is None
    assert clone(model).set_params(**model.get_params()).get_params() == model.get_params()
    with pytest.raises(ValueError, match=r"Invalid parameter 'loss__powr'.*loss__power"):
        model.set_params(loss__powr=1.1)


@every_estimator
def test_metadata_routing_carries_the_weights(kind):
    y, weight = target(kind, Y), np.arange(len(X)) % 3
    with sklearn.config_context(enable_metadata_routing=True):
        model = quick(kind).set_fit_request(sample_weight="rows").set_score_request(sample_weight="rows")
        options = {"params": {"rows": weight}, "return_estimator": True, "return_indices": True}
        result = cross_validate(model, X, y, cv=TimeSeriesSplit(2), **options)
    rows = result["indices"]["train"][-1]
    direct = fitted(kind, X.iloc[rows], Y[rows], weight[rows])
    assert_same(scores(result["estimator"][-1], X), scores(direct, X))
    rest = slice(len(rows), None)
    assert result["test_score"][-1] == pytest.approx(direct.score(X[rest], y[rest], weight[rest]))


def test_a_pipeline_routes_and_transforms_the_validation_set():
    with sklearn.config_context(enable_metadata_routing=True):
        model = quick(CyclicRegressor, time="day").set_fit_request(X_val=True, y_val=True)
        rename = FunctionTransformer(lambda frame: frame.rename(columns={"date": "day"}))
        pipeline = Pipeline([("rename", rename), ("model", model)], transform_input=["X_val"])
        pipeline.fit(X[:200], Y[:200], X_val=X[200:], y_val=Y[200:])
    assert "validation_loss" in pipeline[-1].history_


@every_estimator
def test_a_pickle_predicts_the_same_and_a_clone_is_unfitted(kind):
    model = fitted(kind, X, Y)
    expected = scores(model, X)
    assert (scores(pickle.loads(pickle.dumps(model)), X) == expected).all()
    for use in (check_is_fitted, lambda fresh: fresh.predict(X), lambda fresh: fresh.explain(X)):
        with pytest.raises(NotFittedError):
            use(clone(model))


@every_estimator
@pytest.mark.filterwarnings("error")
def test_every_parameter_is_documented_in_a_form_that_notebooks_can_show(kind):
    assert [name for name in kind().get_params() if f"\n{name} : " not in kind.__doc__] == []
    assert kind.__name__ in fitted(kind, X, Y)._repr_html_()


@every_estimator
def test_no_state_survives_a_refit_and_a_failed_fit_changes_nothing(kind):
    model = fitted(kind, X, Y)
    expected = scores(model, X)
    with pytest.raises(ValueError, match="missing"):
        model.fit(X.assign(date=pd.NaT), target(kind, Y))
    assert (scores(model, X) == expected).all()

    array, y = X[["stock", "price"]].to_numpy(), 3 + 2 * target(kind, -Y)
    model.set_params(time=None, categorical=None, basis=[]).fit(array, y)
    fresh = clone(model).fit(array, y)
    assert (model.predict(array) == fresh.predict(array)).all() and (scores(model, array) == scores(fresh, array)).all()
    assert model.n_features_in_ == 2 and not hasattr(model, "feature_names_in_")
    assert vars(model).keys() == {*model.get_params(deep=False), "model_"}


def test_wrappers_and_inspection_tools_work():
    labels = np.where(Y > 0.5, "yes", "no")
    assert CalibratedClassifierCV(quick(CyclicClassifier), cv=2).fit(X, labels).score(X, labels) > 0.8
    grades = np.digitize(Y, [-1, 2])
    assert OneVsRestClassifier(quick(CyclicClassifier)).fit(X, grades).score(X, grades) > 0.7
    model = fitted(CyclicRegressor, X, Y)
    assert (permutation_importance(model, X, Y, n_repeats=2, random_state=0).importances_mean > 0.05).all()
    curve = partial_dependence(model, X, ["price"], grid_resolution=5)
    assert np.polyfit(curve["grid_values"][0], curve["average"][0], 1)[0] == pytest.approx(-0.25, abs=0.03)


def test_the_binner_names_its_output_and_forgets_earlier_names():
    binner = Binner(bins=4).set_output(transform="pandas")
    codes = binner.fit_transform(X)
    assert codes.columns.tolist() == X.columns.tolist() and codes["price"].nunique() == 4
    pd.testing.assert_frame_equal(binner.transform(X.iloc[:, ::-1]), codes)
    assert binner.fit(np.eye(2)).get_feature_names_out().tolist() == ["x0", "x1"]
