"""The peers, set up as their users would. They come with the `peers` extra."""

import numpy as np
import pandas as pd


def with_categories(X, categorical, like=None):
    """LightGBM reads categories from the category dtype."""
    levels = X if like is None else like
    return X.assign(
        **{
            name: pd.Categorical(X[name].where(X[name].isin(known := levels[name].dropna().unique())), known)
            for name in categorical
        }
    )


def lightgbm(task, **settings):
    import lightgbm as lgb

    if task == "classification":
        return lgb.LGBMClassifier(verbose=-1, **settings)
    return lgb.LGBMRegressor(objective="poisson" if task == "poisson" else "l2", verbose=-1, **settings)


def stopped_lightgbm(task, X, y, time, **settings):
    """Rounds by early stopping on the latest 15% of the rows, then refitted on all."""
    import lightgbm as lgb

    latest = (time > time.quantile(0.85, interpolation="lower")).to_numpy()
    latest = latest if latest.any() else (time == time.max()).to_numpy()
    trial = lightgbm(task, learning_rate=0.05, n_estimators=2000, **settings)
    trial.fit(
        X[~latest], y[~latest], eval_X=X[latest], eval_y=y[latest], callbacks=[lgb.early_stopping(50, verbose=False)]
    )
    return trial.set_params(n_estimators=trial.best_iteration_).fit(X, y)


def ebm(task, X, categorical, **settings):
    from interpret.glassbox import ExplainableBoostingClassifier, ExplainableBoostingRegressor

    settings["feature_types"] = ["nominal" if name in categorical else "continuous" for name in X]
    if task == "classification":
        return ExplainableBoostingClassifier(**settings)
    return ExplainableBoostingRegressor(objective="poisson_deviance" if task == "poisson" else "rmse", **settings)


def as_codes(X):
    """cyclic-boosting takes categories as numbers only."""
    return X.assign(**{name: X[name].cat.codes for name in X.select_dtypes("category")})


def cyclic_boosting(X, categorical, terms=None):
    """Its Poisson regressor, with each column flagged as unordered or continuous."""
    np.product = np.prod  # version 1.4.0 needs this on NumPy 2
    from cyclic_boosting import flags
    from cyclic_boosting.pipelines import pipeline_CBPoissonRegressor

    properties = {name: flags.IS_UNORDERED if name in categorical else flags.IS_CONTINUOUS for name in X}
    return pipeline_CBPoissonRegressor(feature_groups=terms or list(X), feature_properties=properties)
