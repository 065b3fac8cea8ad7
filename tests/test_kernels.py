"""Each compiled kernel against a naive twin."""

import numpy as np
import pytest
from scipy.optimize import minimize_scalar
from scipy.stats import multivariate_normal

from cyclic_te.cyclic.cross import Cross
from cyclic_te.data.search import Intervals, code_type
from cyclic_te.drift.process import Series
from cyclic_te.engine import kernels
from cyclic_te.engine.curves import Curves
from cyclic_te.engine.design import DataPart, Design
from cyclic_te.engine.evidence import best_strength
from cyclic_te.engine.linalg import invert, totals_by, weighted_products
from cyclic_te.engine.passes import unpack
from cyclic_te.engine.rows import Block
from cyclic_te.gbdte.histograms import child_histograms, root_histogram
from cyclic_te.gbdte.layout import Layout

ROWS, CELLS = 500, 7


@pytest.fixture
def rng():
    return np.random.default_rng(0)


@pytest.mark.parametrize("k", [1, 2, 4])
def test_sums_and_moves_per_cell(rng, k):
    g, h, basis = rng.normal(size=ROWS), rng.random(ROWS), rng.normal(size=(ROWS, k - 1))
    codes, weights = rng.integers(CELLS, size=ROWS).astype(np.uint16), rng.normal(size=(CELLS, k))
    phi, member = np.column_stack([np.ones(ROWS), basis]), np.eye(CELLS)[codes]
    packed = np.zeros((CELLS, k + k * (k + 1) // 2))
    kernels.cell_sums(g, h, codes, basis, (0,) * k, packed)
    gradient, curvature = unpack(packed, k)
    np.testing.assert_allclose(gradient, np.einsum("rc,r,ra->ca", member, g, phi))
    np.testing.assert_allclose(curvature, np.einsum("rc,r,ra,rb->cab", member, h, phi, phi))

    value, score, moved = (weights[codes] * phi).sum(axis=1), np.ones(ROWS), g.copy()
    kernels.add_piece(score, codes, weights, basis, (0,) * k)
    kernels.move_gradient(moved, h, codes, weights, basis, (0,) * k)
    np.testing.assert_allclose(score, 1 + value)
    np.testing.assert_allclose(moved, g + h * value)


def test_tables_of_two_codes(rng):
    g, h = rng.normal(size=ROWS), rng.random(ROWS)
    first, second = (rng.integers(size, size=ROWS).astype(np.uint16) for size in (CELLS, 3))
    out, expected = np.zeros((CELLS, 3, 2)), np.zeros((CELLS, 3, 2))
    kernels.cross_sums(g, h, first, second, out)
    np.add.at(expected, (first, second), np.column_stack([g, h]))
    np.testing.assert_allclose(out, expected)
    table, score = rng.normal(size=(CELLS, 3)), np.zeros(ROWS)
    kernels.add_table(score, first, second, table)
    np.testing.assert_array_equal(score, table[first, second])


def test_nesting_is_found_and_refuted(rng):
    child = rng.integers(CELLS, size=ROWS).astype(np.uint16)
    parent, found = child // np.uint16(3), np.full(CELLS + 1, -1, np.int32)
    assert kernels.parent_of_cells(child, parent, found)
    assert found.tolist() == [0, 0, 0, 1, 1, 1, 2, -1]
    parent[-1] += 1
    assert not kernels.parent_of_cells(child, parent, np.full(CELLS, -1, np.int32))


@pytest.mark.parametrize("n_edges", [0, 1, 2, 7, 8, 300])
def test_locate_is_searchsorted(rng, n_edges):
    edges = np.sort(rng.normal(size=n_edges))
    values = np.concatenate([rng.normal(size=ROWS), edges, [np.inf, -np.inf]])
    np.testing.assert_array_equal(Intervals(edges).locate(values), np.searchsorted(edges, values, side="right"))
    assert Intervals(edges).locate(np.array([np.nan]), missing=999) == [999]


@pytest.mark.parametrize("period", [None, 1.0])
def test_curves_interpolate(rng, period):
    knots, values = np.concatenate([[0], np.sort(rng.random(9)), [1]]), rng.normal(size=(CELLS, 11))
    time, codes = rng.uniform(-2, 3, ROWS), rng.integers(CELLS, size=ROWS).astype(np.uint16)
    expected = [np.interp(t % period if period else t, knots, values[c]) for t, c in zip(time, codes, strict=True)]
    block = Block(ROWS, {"cells": codes}, {}, time)
    np.testing.assert_allclose(Curves(knots, values, period).add(block, "cells", np.zeros(ROWS)), expected)


@pytest.mark.parametrize("size", [1, 2, 9])
def test_invert(rng, size):
    roots = rng.normal(size=(5, size, size + 2))
    matrices = roots @ roots.transpose(0, 2, 1)
    inverses, pivots = invert(matrices)
    np.testing.assert_allclose(inverses, np.linalg.inv(matrices), rtol=1e-8)
    np.testing.assert_allclose(np.log(pivots).sum(axis=1), np.linalg.slogdet(matrices)[1])


def test_invert_gives_a_generalised_inverse_of_a_singular_matrix(rng):
    roots = rng.normal(size=(5, 6, 3))
    matrices = roots @ roots.transpose(0, 2, 1)
    np.testing.assert_allclose(matrices @ invert(matrices)[0] @ matrices, matrices, atol=1e-9)


def test_best_strength_maximises_the_marginal_likelihood(rng):
    precision, dispersion = rng.integers(1, 200, 300).astype(float), 2.5
    estimate = rng.normal(size=300) * np.sqrt(0.3**2 + dispersion / precision)

    def minus_evidence(log_strength):
        variance = dispersion * (1 / precision + np.exp(-log_strength))
        return np.sum(np.log(variance) + estimate**2 / variance) / 2

    exact = minimize_scalar(minus_evidence, bounds=(-5, 10))
    strength, evidence = best_strength(precision, precision * estimate, dispersion)
    assert strength == pytest.approx(np.exp(exact.x), rel=0.01)
    assert evidence == pytest.approx(minus_evidence(60) - exact.fun, rel=0.01)


def test_the_kalman_filter_is_the_dense_gaussian_process(rng):
    time, observed, precision = np.sort(rng.random(12)), rng.normal(size=(1, 12)), rng.uniform(1, 9, (1, 12))
    precision[0, [0, 5]] = 0
    series, seen, flat = Series.of(time, observed, precision), precision[0] > 0, 1e6
    settings = np.array([[0.7, 1.3, 0.4, 0.2, 0.15], [0.1, 0.0, 2.0, 0.0, 0.5]])
    t, z, likelihoods = series.time[seen] + 1, observed[0, seen], []
    for walk, slope, swing, shock, memory in settings:
        covariance = flat + walk * np.minimum.outer(t, t) + slope * np.outer(t, t)
        covariance += swing * np.exp(-np.abs(t[:, None] - t) / memory) + np.diag(shock + 1 / precision[0, seen])
        likelihoods.append(multivariate_normal(cov=covariance).logpdf(z))
    assert np.diff(series.likelihoods(settings)) == pytest.approx(np.diff(likelihoods), abs=1e-4)
    solved = series.solve(settings[1])[0]
    np.testing.assert_allclose(solved[seen], np.linalg.solve(covariance, z), atol=1e-4)
    assert not solved[~seen].any()


@pytest.mark.parametrize("size", [1, 8, 19])
def test_weighted_products(rng, size):
    weights, functions = rng.normal(size=(4, 30)) * (rng.random((4, 30)) < 0.5), rng.normal(size=(30, size))
    expected = np.einsum("nc,ci,cj->nij", weights, functions, functions)
    np.testing.assert_allclose(weighted_products(weights, functions), expected, atol=1e-12)


@pytest.mark.parametrize("k", [1, 2])
def test_a_sparse_cross_table_is_the_dense_one(rng, k):
    roots = rng.normal(size=(CELLS, 9, k, k)) * (rng.random((CELLS, 9, 1, 1)) < 0.4)
    dense = roots @ roots.swapaxes(2, 3)
    lines, columns = (one.astype(np.uint32) for one in np.nonzero(dense[:, :, 0, 0]))
    cross = Cross(lines, columns, np.searchsorted(lines, np.arange(CELLS + 1)), dense[lines, columns], 9)
    by_line, by_column, functions = (rng.normal(size=shape) for shape in ((CELLS, k), (9, k), (9, 5)))
    np.testing.assert_allclose(cross.times_lines(by_line), np.einsum("icab,ib->ca", dense, by_line), atol=1e-12)
    np.testing.assert_allclose(cross.times_columns(by_column), np.einsum("icab,cb->ia", dense, by_column), atol=1e-12)
    np.testing.assert_allclose(totals_by(lines, cross.entries, CELLS), dense.sum(axis=1), atol=1e-12)

    some, inverses = np.arange(0, CELLS, 2), rng.normal(size=(CELLS, k, k))[::2]
    products = np.einsum("icab,cj->iabj", dense[some], functions).reshape(len(some), k, -1)
    expected = np.einsum("iap,iab,ibq->pq", products, inverses, products)
    np.testing.assert_allclose(cross.sandwich(some, inverses, functions), expected, atol=1e-10)


@pytest.mark.parametrize(
    ("sizes", "precision"), [([5], np.float64), ([3, 40] * 35, np.float32), ([7, 300, 2] * 11, np.float64)]
)
def test_histograms_of_a_split(rng, sizes, precision):
    codes = {feature: rng.integers(size, size=ROWS).astype(code_type(size)) for feature, size in enumerate(sizes)}
    g, h, t, weight = rng.random((4, ROWS))
    design = Design(data=[DataPart("t", 0.0, 1.0, False, None)])
    block = Block(ROWS, codes, {"t": t}, weight=weight, work={"g": g, "h": h})
    layout = Layout(list(codes), np.cumsum([0, *sizes]), precision)

    def sums(rows):
        lanes = np.column_stack([g, g * t, h, h * t, h * t * t, 0 * t, 0 * t, weight]) * rows[:, None]
        return np.vstack([np.eye(size)[codes[feature]].T @ lanes for feature, size in enumerate(sizes)])

    tolerance = 100 * np.finfo(precision).eps
    np.testing.assert_allclose(root_histogram(block, layout, design)[0], sums(np.ones(ROWS)), tolerance)
    split = np.zeros(1, np.int64), np.zeros(1, np.int64), (np.arange(sizes[0]) == 1).astype(np.uint8)[None]
    children = child_histograms(block, layout, design, split, np.array([1, 2]))
    np.testing.assert_allclose(children, [sums(codes[0] != 1), sums(codes[0] == 1)], tolerance)
