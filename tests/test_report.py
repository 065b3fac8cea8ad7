"""The HTML report: its content, its size, and how a browser shows it."""

import html
import json
import os
import re
import shutil
import subprocess
from urllib.parse import unquote
from xml.etree import ElementTree

import numpy as np
import pandas as pd
import pytest

from cyclic_te import CyclicClassifier, CyclicRegressor, GBDTEClassifier, GBDTERegressor, Term, compare
from cyclic_te.basis import Column, Trend
from cyclic_te.report import comparison_page, model_page

LABELS = ["<b>", "$5 to $x_", '"><script>x</script>', "東京 #1 100%", "a\x00b"]
FEATURE, TARGET = "<i>kind</i>", "<u>sold</u> {{ 7 * 7 }}"
BROWSER = next(filter(None, map(shutil.which, ["chromium", "chromium-browser", "google-chrome"])), None)


@pytest.fixture(scope="module")
def table():
    rng = np.random.default_rng(0)
    kind, day, price = rng.integers(5, size=3000), rng.integers(400, size=3000), rng.uniform(1, 5, 3000)
    sold = rng.poisson(np.exp(2 + (kind - 2) * day / 900 - 0.2 * price))
    date = pd.Timestamp("2024-01-01", tz="Europe/Paris") + pd.to_timedelta(day, "D")
    return pd.DataFrame({FEATURE: np.array(LABELS)[kind], "price": price, "same": 1, "date": date, TARGET: sold})


@pytest.fixture(scope="module")
def comparison(table):
    return compare(table, TARGET, "date", skip=["GLM", "HistGradientBoosting"])


@pytest.fixture(scope="module")
def page(comparison):
    return comparison_page(comparison)


def words(page):
    return html.unescape(re.sub(r"<[^>]*>", " ", page[page.index("<body") :]))


def pictures(page):
    """Each picture's texts, by title."""
    found = re.findall(r'<img alt="([^"]*)" src="data:image/svg\+xml,([^"]*)"', page)
    assert len(found) == page.count("<img")
    trees = {html.unescape(alt): ElementTree.fromstring(unquote(html.unescape(svg))) for alt, svg in found}
    return {alt: [node.text for node in tree.findall(".//{*}text")] for alt, tree in trees.items()}


def test_it_opens_with_the_verdict_and_keeps_its_order(comparison, page):
    text = words(page)
    parts = [*comparison.verdict.sentences, "Winner’s lead", "A term drifts if", "What Cyclic learned"]
    places = [text.index(part) for part in [*parts, "What GBDTE learned", "it has a single value"]]
    assert places == sorted(places)
    assert all(f"{loss:.4f}" in text for loss in comparison.scores["loss"])
    expected = {"Pinball loss by period", "Coverage of the 80% interval by period", "price", "Tree 0"}
    assert expected | {f"{FEATURE} over time", f"Lift of {FEATURE}", f"Effect of {FEATURE}"} <= set(pictures(page))


def test_labels_stay_text(page, comparison):
    for markup in (page, comparison._repr_html_()):
        assert not re.search(r"<(b|i|u|script)>", markup)
    assert all(label in words(page) for label in [*LABELS[:4], FEATURE, TARGET])
    assert set(LABELS[:4]) <= set(pictures(page)[FEATURE])


def test_it_refers_to_nothing_outside(page):
    assert all(link.startswith(("data:", "#")) for link in re.findall(r'(?:src|href)="([^"]*)"', page))
    assert "@import" not in page and "<link" not in page


def test_the_notebook_summary_styles_only_itself(comparison):
    summary = comparison._repr_html_()
    assert comparison.verdict.headline in html.unescape(summary) and len(summary) < 150_000
    rules = re.findall(r"([^{}]+)\{", re.search(r"<style>(.*)</style>", summary, re.DOTALL)[1])
    assert rules and all(one.strip().startswith(".cyclic-te ") for rule in rules for one in rule.split(","))


def test_fifty_terms_stay_under_five_megabytes():
    rng = np.random.default_rng(0)
    X = pd.DataFrame(rng.normal(size=(3000, 50))).add_prefix("x").assign(t=rng.random(3000))
    y = np.sin(X.iloc[:, :50]).sum(axis=1) * (1 + X["t"]) + rng.normal(size=3000)
    page = model_page(CyclicRegressor(time="t", basis=[Trend()], interactions=0).fit(X, y), X, y)
    assert {f"x{i}{suffix}" for i in range(50) for suffix in ("", " over time")} <= set(pictures(page))
    assert len(page.encode()) < 5_000_000


def test_a_binary_comparison_with_weights_rolling_splits_and_no_own_model(table):
    data = table.assign(**{TARGET: np.where(table[TARGET] > 4, "yes", "no"), "w": table["price"]})
    skip = ["Cyclic", "Cyclic (static)", "GBDTE", "GBDTE (static)", "HistGradientBoosting"]
    splits = ["2024-09-01T00:00Z", "2024-12-01T00:00Z"]
    result = compare(data, TARGET, "date", sample_weight="w", split=splits, gap="7D", skip=skip)
    page = comparison_page(result)
    assert "AUC by period" in pictures(page) and "in the gap" in page and 'id="terms"' not in page


def test_a_static_factor_model_can_lead_the_page(table):
    result = compare(table, TARGET, "date", skip=["Cyclic", "GBDTE", "GBDTE (static)", "GLM", "HistGradientBoosting"])
    assert "Cyclic (static)" in words(comparison_page(result))


def test_a_single_period_has_no_charts_by_period(table):
    skip = ["Cyclic", "GBDTE", "GBDTE (static)", "GLM", "HistGradientBoosting"]
    page = comparison_page(compare(table.assign(date=table["date"].dt.year), TARGET, "date", skip=skip))
    assert "single period" in page and not any("by period" in title for title in pictures(page))


def test_a_model_s_page_scores_the_rows_it_is_given(table):
    X, y, past = table.drop(columns=TARGET), table[TARGET], table["date"] < "2024-10-01"
    model = GBDTERegressor(time="date", basis=[Trend()], n_estimators=5).fit(X[past], y[past])
    text = words(model_page(model, X[~past], y[~past]))
    assert f"mean squared error is {np.mean((model.predict(X[~past]) - y[~past]) ** 2):.5g}" in text
    assert "All of them lie after its training span" in text
    with pytest.raises(ValueError, match="go together"):
        model_page(model, X)


def test_time_may_be_a_duration_and_idle_terms_are_only_named(table):
    X, y = table.drop(columns=TARGET).assign(date=table["date"] - table["date"].min()), table[TARGET]
    page = model_page(CyclicRegressor(time="date", basis=[Trend()], interactions=0).fit(X, y), X, y)
    assert f"Effect of {FEATURE}" in pictures(page)
    assert "same" not in pictures(page) and "same: the fit is the same in all bins" in words(page)


def test_a_page_needs_no_rows_and_shows_slopes(table):
    terms = [Term(FEATURE, basis=[Column("price", drift=True)])]
    model = CyclicRegressor(loss="poisson", time="date", basis=[], terms=terms).fit(table, table[TARGET])
    assert "slope in price" in pictures(model_page(model))[f"{FEATURE} over time"]


@pytest.mark.parametrize("estimator", [CyclicClassifier(), GBDTEClassifier(n_estimators=2)])
def test_a_static_model_on_an_array_and_rows_of_one_class(estimator):
    X = np.column_stack([np.arange(100.0), np.full(100, np.nan)])
    page = model_page(estimator.fit(X, X[:, 0] > 50), X[:10], np.zeros(10, bool))
    assert "Calibration" in pictures(page) and 'id="drift"' not in page


# The page runs no script, so a frame around it measures it.
FRAME = """<iframe src="report.html" style="width: 1300px"></iframe><iframe src="report.html" style="width: 360px">
</iframe><pre></pre><script>
onload = () => document.querySelector("pre").textContent = JSON.stringify(Array.from(window.frames, frame => ({
  overflow: frame.document.documentElement.scrollWidth - frame.document.documentElement.clientWidth,
  widths: Array.from(frame.document.images, image => image.naturalWidth && image.clientWidth),
  injected: frame.document.querySelectorAll("b, i, u, script").length,
  deadLinks: Array.from(frame.document.links).filter(link => !frame.document.querySelector(link.hash)).length,
})));
</script>"""


@pytest.mark.skipif(BROWSER is None, reason="needs chromium on PATH")
def test_a_browser_shows_it_wide_and_narrow(page, tmp_path):
    (tmp_path / "report.html").write_text(page, encoding="utf-8")
    (tmp_path / "frame.html").write_text(FRAME)
    flags = ["headless", "disable-gpu", "disable-quic", "no-first-run", "disable-background-networking"]
    flags += ["disable-component-update", "disable-sync", "allow-file-access-from-files", "dump-dom"]
    flags += [f"user-data-dir={tmp_path / 'profile'}"] + ["no-sandbox"] * (hasattr(os, "geteuid") and os.geteuid() == 0)
    command = [BROWSER, *(f"--{flag}" for flag in flags), (tmp_path / "frame.html").as_uri()]
    dom = subprocess.run(command, capture_output=True, text=True, timeout=180, check=True).stdout
    wide, narrow = json.loads(re.search(r"<pre>(.*?)</pre>", dom)[1])
    for view in (wide, narrow):
        assert view["overflow"] == view["injected"] == view["deadLinks"] == 0
        assert len(view["widths"]) == page.count("<img") and min(view["widths"]) > 280
