"""Times: every spelling of an instant is that instant."""

import datetime as dt
from functools import cache
from zoneinfo import ZoneInfo

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from intake_support import assert_same, every_estimator, fitted, sales, scores

from cyclic_te import CyclicRegressor
from cyclic_te.basis import Fourier
from cyclic_te.data.columns import as_values
from cyclic_te.data.gaps import end_of, extended
from cyclic_te.data.sketch import NumberSketch
from cyclic_te.data.time import TimeAxis, read_duration, read_times

pytestmark = pytest.mark.filterwarnings("error")

X, Y = sales()
DATES = X["date"]
UTC = DATES.dt.tz_localize("UTC")
BERLIN = UTC.dt.tz_convert("Europe/Berlin")  # the table spans a change of the clocks

NAIVE = {
    **{unit: DATES.dt.as_unit(unit) for unit in ("s", "ms", "ns")},
    "dates": DATES.dt.date,
    "timestamps": DATES.astype(object),
    "periods": DATES.dt.to_period("D"),
    "period objects": DATES.dt.to_period("D").astype(object),
    "text": DATES.dt.strftime("%Y-%m-%d"),
    "long text": DATES.dt.strftime("%Y-%m-%dT%H:%M:%S.000"),
    "compact text": DATES.dt.strftime(" %Y%m%d"),
    "categorical": DATES.astype("category"),
    "categorical text": DATES.astype(str).astype("category"),
    "arrow": DATES.astype(pd.ArrowDtype(pa.date32())),
    "mixture": pd.Series([(d, d.date(), d.isoformat(), d.to_datetime64())[i % 4] for i, d in enumerate(DATES)]),
}
ZONED = {
    "berlin": BERLIN,
    "arrow": BERLIN.astype(pd.ArrowDtype(pa.timestamp("ms", "Asia/Tokyo"))),
    "text": BERLIN.map(pd.Timestamp.isoformat),
    "zulu": UTC.dt.strftime("%Y-%m-%dT%H:%MZ"),
    "many zones": pd.Series([d.tz_convert(["Asia/Kolkata", "America/Lima"][i % 2]) for i, d in enumerate(UTC)]),
}


@cache
def clean(kind, zoned=False):
    frame = X.assign(date=UTC) if zoned else X
    model = fitted(kind, frame, Y)
    return model, scores(model, frame)


def days(column):
    return read_times(as_values(column), "t")[0]


@every_estimator
@pytest.mark.parametrize("zoned", [False, True])
def test_every_spelling_of_the_times_gives_the_same_scores(kind, zoned):
    model, expected = clean(kind, zoned)
    for times in (ZONED if zoned else NAIVE).values():
        assert_same(scores(model, X.assign(date=times)), expected)
    assert_same(scores(fitted(kind, X.assign(date=times), Y), X.assign(date=times)), expected)


def test_days_count_from_1970_in_any_container():
    expected = [dt.date(*day).toordinal() - dt.date(1970, 1, 1).toordinal() for day in [(1500, 3, 1), (9999, 12, 1)]]
    text = ["1500-03-01", "9999-12-01"]
    periods = pa.array(pd.PeriodIndex(text, freq="M").to_series())
    for column in (text, np.array(text, "M8[M]"), np.array(text, "M8[D]"), pl.Series(text).str.to_date(), periods):
        assert days(column).tolist() == expected


def test_resolution_changes_no_bit_of_a_time():
    stamps = np.datetime64("2024-01-01", "ms") + np.random.default_rng(0).integers(0, 10**10, 1000)
    for unit in ("us", "ns"):
        assert (days(stamps.astype(f"M8[{unit}]")) == days(stamps)).all()


def test_nanoseconds_are_kept_or_else_refused():
    steps = (DATES - DATES.min()).dt.days.to_numpy().astype("m8[ns]")
    near_zero = X.assign(date=np.datetime64(0, "ns") + steps)
    assert_same(fitted(CyclicRegressor, near_zero, Y).predict(near_zero), clean(CyclicRegressor)[1])
    with pytest.raises(ValueError, match=r"'date' holds values that are too close together.*Subtract"):
        fitted(CyclicRegressor, X.assign(date=np.datetime64("2024", "ns") + steps), Y)


def test_the_hour_that_happens_twice_is_two_instants():
    first = dt.datetime(2024, 10, 27, 2, 30, tzinfo=ZoneInfo("Europe/Berlin"))
    times = days(np.array([first, None, first.replace(fold=1), first], dtype=object))
    np.testing.assert_allclose(24 * (times - times[0]), [0, np.nan, 1, 0], atol=1e-6)


@every_estimator
def test_kinds_of_time_do_not_mix(kind):
    with pytest.raises(ValueError, match="'date' holds times with a time zone, but in training it held dates without"):
        clean(kind)[0].predict(X.assign(date=BERLIN))
    with pytest.raises(ValueError, match="'date' holds dates without a time zone, but in training it held times with"):
        clean(kind, True)[0].predict(X.assign(date=NAIVE["text"]))
    with pytest.raises(ValueError, match="'date' holds plain numbers"):
        clean(kind)[0].predict(X.assign(date=DATES.astype("int64")))
    for naive, zoned in [(NAIVE["long text"], ZONED["text"]), (NAIVE["timestamps"], UTC.astype(object))]:
        with pytest.raises(ValueError, match="'date' mixes times with and without a time zone"):
            fitted(kind, X.assign(date=naive.where(X.promo, zoned)), Y)


@every_estimator
def test_missing_times_are_refused_with_their_count(kind):
    kept = np.arange(len(X)) >= 3
    columns = [times.where(kept) for times in (DATES, NAIVE["ns"], NAIVE["dates"], NAIVE["periods"], BERLIN, X.price)]
    for times in [*columns, NAIVE["text"].where(kept, ""), X.price.where(kept, np.inf)]:
        with pytest.raises(ValueError, match="'date' has 3 missing"):
            fitted(kind, X.assign(date=times), Y)
        with pytest.raises(ValueError, match="'date' has 3 missing"):
            clean(kind)[0].predict(X.assign(date=times))


@pytest.mark.parametrize("text", ["01/02/2024", "2024-02-30", "2020.5", "now", "today", "17", "March"])
def test_text_that_is_no_iso_date_is_never_guessed_at(text):
    with pytest.raises(ValueError, match=f"'t' holds '{text}', which is not an ISO date"):
        days(["2024-01-01", text])


@every_estimator
def test_one_distinct_time_gives_a_static_model(kind):
    static = scores(fitted(kind, X.drop(columns="date"), Y, time=None, basis=[]), X)
    for basis in ("auto", [Fourier("7D")]):
        assert_same(scores(fitted(kind, X.assign(date=DATES[0]), Y, basis=basis), X), static)


@every_estimator
def test_a_date_feature_is_read_as_a_time(kind):
    static = {"time": None, "basis": []}
    expected = scores(fitted(kind, X.assign(date=days(DATES)), Y, **static), X.assign(date=days(DATES)))
    model = fitted(kind, X.assign(date=NAIVE["dates"]), Y, **static)
    for times in NAIVE.values():
        assert_same(scores(model, X.assign(date=times)), expected)
    assert_same(scores(model, X.assign(date=np.nan)), scores(model, X.assign(date=pd.NaT)))
    with pytest.raises(ValueError, match="'date' holds plain numbers"):
        model.predict(X.assign(date=1))


@every_estimator
def test_a_time_column_of_text_is_a_time_as_a_feature_too(kind):
    expected = scores(fitted(kind, X, Y, features=["date"], basis=[]), X)
    assert_same(scores(fitted(kind, X.assign(date=NAIVE["text"]), Y, features=["date"], basis=[]), X), expected)


@every_estimator
def test_nanosecond_counts_are_plain_numbers_of_any_size(kind):
    counts = X.assign(date=NAIVE["ns"].astype("int64"))
    assert_same(scores(fitted(kind, counts, Y), counts.astype({"date": "uint64"})), clean(kind)[1], 1e-7)


@pytest.mark.parametrize("role", ["date", "stock", "size"])
def test_durations_count_in_days_and_do_not_mix_with_numbers(role):
    numbers = X.assign(date=DATES.dt.day_of_year, size=X.price)
    durations = numbers.assign(**{role: pd.to_timedelta(numbers[role], unit="D")})
    model = fitted(CyclicRegressor, durations, np.abs(Y), exposure="size")
    expected = fitted(CyclicRegressor, numbers, np.abs(Y), exposure="size").predict(numbers)
    for dtype in ("timedelta64[s]", "timedelta64[ns]", object):
        assert_same(model.predict(durations.astype({role: dtype})), expected)
    with pytest.raises(ValueError, match=f"'{role}' holds no durations, but in training it did"):
        model.predict(numbers)


def test_lengths_of_time():
    week = [7, "7", "7D", "168h", "P7D", dt.timedelta(weeks=1), np.timedelta64(1, "W"), pd.offsets.Day(7)]
    assert [read_duration(one, "naive", "horizon") for one in week] == [7.0] * len(week)
    for wrong in ["1M", "soon", pd.offsets.MonthEnd(), 0, "-1D", np.nan, True, [7]]:
        with pytest.raises(ValueError, match="horizon"):
            read_duration(wrong, "naive", "horizon")
    with pytest.raises(ValueError, match="the time column holds numbers"):
        read_duration("7D", "number", "horizon")


@pytest.mark.parametrize("n_rows", [300, 3001, 5000, 77_777])
@pytest.mark.parametrize("strays", [[], [30_000], [-18_000, 30_000]])
def test_the_end_of_training_is_not_a_stray_time(n_rows, strays):
    times = np.random.default_rng(0).random(n_rows) * 300
    parts = [NumberSketch.of(part, None, is_time=True) for part in (times[:100], np.append(times[100:], strays))]
    assert end_of(NumberSketch.of(np.append(times, strays), None, is_time=True)) == times.max()
    assert end_of(NumberSketch.merge(parts, is_time=True)) == pytest.approx(times.max(), abs=0.5)
    if n_rows > 300:
        assert extended(TimeAxis("t", "number", -300.0, 0.0, 1.0), parts[1]).end == pytest.approx(times.max(), abs=2)
