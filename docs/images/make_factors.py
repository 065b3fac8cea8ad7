"""Draw the README's picture: `python docs/images/make_factors.py`."""

from pathlib import Path

import matplotlib.pyplot as plt

from cyclic_te import CyclicRegressor, datasets, plot

table = datasets.make_retail(120_000, n_items=12, n_stores=10)
X, y = table.drop(columns=["sales", "true_mean"]), table["sales"]
past = X["date"] < "2024-04-01"
model = CyclicRegressor(loss="poisson", time="date", categorical=["weekday"]).fit(X[past], y[past])

figure, (left, right) = plt.subplots(1, 2, figsize=(11, 4), layout="constrained")
plot.factors_over_time(model, "item", X, y, max_bins=4, ax=left)
plot.factors(model, "price", ax=right)
figure.savefig(Path(__file__).with_name("factors.png"), dpi=130)
