"""Train several models on the past and score them on the future."""

from collections import defaultdict
from collections.abc import Collection, Hashable, Mapping, Sequence
from time import perf_counter
from typing import Any

import numpy as np
import pandas as pd
from threadpoolctl import threadpool_limits
from tqdm import tqdm

from ..data.table import as_pandas
from ..data.time import read_duration
from ..settings import as_list
from ..threads import thread_count
from .comparison import Comparison
from .contenders import STATIC_TWINS, Contender, line_up
from .history import History
from .roles import Roles, choose_features
from .scores import LEVELS, Forecast, Scorer
from .splits import Split, find_splits
from .task import choose_task
from .verdict import judge


def compare(
    frame: Any,
    target: Hashable,
    time: Hashable,
    *,
    features: Sequence[Hashable] | None = None,
    categorical: Sequence[Hashable] | None = None,
    exposure: Hashable = None,
    prior_prediction: Hashable = None,
    sample_weight: Any = None,
    split: Any = None,
    gap: Any = None,
    horizon: Any = None,
    loss: Any = "auto",
    link: str = "auto",
    quantile: float | None = None,
    models: Mapping[str, Any] | None = None,
    skip: Collection[str] = (),
    n_periods: int = 12,
    n_jobs: int | None = None,
    random_state: int | None = 0,
    verbose: bool = False,
) -> Comparison:
    """Train the factor model, GBDTE and their rivals on the past, and score them on the future.

    No row of a split's future reaches a fit, an encoding, or the choice of loss or features.

    Parameters
    ----------
    frame : pandas, Polars or PyArrow table, or array
    target, time : column
        What to predict, and when each row happened.
    features : list of columns, optional
        By default, all that have no other role, except ids, dates and constants.
    categorical : list of columns, optional
        More columns to treat as categories; text, boolean and category columns always are.
    exposure, prior_prediction : column, optional
        A rate's denominator; an earlier model's prediction to update.
    sample_weight : column or array, optional
        Non-negative weights, for training and scoring alike.
    split : time or list of times, optional
        Where the future begins; by default it is the latest quarter of the rows. With several, the models are
        trained anew at each and scored up to the next.
    gap : number or duration, optional
        Leave this much time before each split out of training, for labels that mature late.
    horizon : number or duration, optional
        Score only this far past each split, and tune the models for it. Without `split`, the future is the table's
        last stretch of this length.
    loss : str or Loss, default "auto"
        "log_loss", or any loss of the regressors. "auto" takes log loss for a target with two values, Poisson for
        counts, and squared error otherwise.
    link, quantile
        As for the regressors.
    models : dict, optional
        More scikit-learn estimators, by name. They are cloned.
    skip : list of str
        Default models to leave out, of "Cyclic", "Cyclic (static)", "GBDTE", "GBDTE (static)", "GLM",
        "HistGradientBoosting" and "Constant".
    n_periods : int, default 12
        The future is scored in at most about this many periods.
    n_jobs : int, optional
        Threads; all permitted cores by default.
    random_state : int or None, default 0
    verbose : bool, default False
        Show a progress bar.

    Returns
    -------
    Comparison
    """
    if time is None or n_periods < 1:
        raise ValueError("A comparison needs a `time` column, to tell past from future, and `n_periods` of 1 or more.")
    if np.ndim(sample_weight):
        frame, sample_weight = as_pandas(frame).assign(sample_weight=np.asarray(sample_weight)), "sample_weight"
    listed = None if features is None else tuple(as_list(features))
    requested = Roles(target, time, exposure, prior_prediction, sample_weight, listed, tuple(as_list(categorical)))
    history = History.read(frame, requested)
    delay = read_duration(gap, history.kind, "gap") if gap not in (None, 0, "0") else 0.0
    reach = None if horizon is None else read_duration(horizon, history.kind, "horizon")
    splits = find_splits(history.times, history.weight, history.kind, split, delay, reach)
    task = choose_task(history.rows[target].iloc[splits[0].past], loss, link, quantile, exposure is not None)
    y = task.numbers(history.rows[target].iloc[: splits[-1].future.stop])

    settings = {"horizon": reach and reach + delay, "n_jobs": n_jobs, "random_state": random_state}
    parts: dict[str, list[Forecast]] = defaultdict(list)
    n_threads = thread_count(n_jobs, len(history.rows))
    # The rivals get the same threads as our models, but never more than the environment allows by default.
    thread_limit = None if n_jobs is None and n_threads > 1 else n_threads
    with tqdm(disable=not verbose, unit="fit", leave=False) as progress, threadpool_limits(thread_limit):
        for one in splits:
            roles, columns = choose_features(history.rows.iloc[one.past], requested)
            contenders = line_up(task, roles, models or {}, as_list(skip), **settings)
            progress.total = len(splits) * len(contenders)
            for name, contender in contenders.items():
                progress.set_description(name)
                parts[name].append(_forecast(name, contender, history, one, roles))
                progress.update()

    scored = np.r_[*(one.future for one in splits)]
    forecasts = {name: Forecast.joined(each) for name, each in parts.items()}
    scorer = Scorer(task, y[scored], history.weight[scored])
    periods = history.periods(splits, y, n_periods)
    scores, by_period = scorer.overall(forecasts), scorer.by_period(forecasts, periods)
    losses = by_period.pivot(index="period", columns="model", values="loss")[scores.index]
    future = history.rows.iloc[scored]
    return Comparison(
        verdict=judge(losses, periods["weight"].to_numpy(), task.metric, STATIC_TWINS),
        task=task,
        scores=scores,
        by_period=by_period,
        periods=periods,
        splits=history.splits(splits),
        columns=columns,
        rows=history.uses(splits),
        models={name: contender.model for name, contender in contenders.items()},
        inputs={name: contender.inputs for name, contender in contenders.items()},
        descriptions={name: contender.description for name, contender in contenders.items()},
        roles=roles,
        past=history.rows.iloc[splits[-1].past],
        future=future,
        predictions=pd.DataFrame({name: forecast.predicted for name, forecast in forecasts.items()}, future.index),
    )


def _forecast(name: str, contender: Contender, history: History, split: Split, roles: Roles) -> Forecast:
    past, future = history.rows.iloc[split.past], history.rows.iloc[split.future]
    try:
        started = perf_counter()
        contender.fit(past, past[roles.target], None if roles.sample_weight is None else history.weight[split.past])
        seconds = perf_counter() - started
        return Forecast(contender.predict(future), contender.predict_quantiles(future, list(LEVELS)), seconds)
    except Exception as error:
        error.add_note(f"This came from the model {name!r}.")
        raise
