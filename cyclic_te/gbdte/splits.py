"""The best split of each node, from its histogram alone.

A node's fit is worth `Gᵀ (H + ridge·I)⁻¹ G`, with G and H its sums over the whole basis. A split's gain is its
children's worth less its own.
"""

import numpy as np

from ..compiled import inlined, kernel

# Columns of the feature table.
ORDERED, DIRECTION, ALLOWED = 0, 1, 2
# Entries of the settings.
RIDGE, MIN_WEIGHT, MIN_GAIN, CATEGORY_PRIOR, CATEGORY_COST = range(5)

_TIE = 1e-9  # gains this close are equal, so that rounding never decides


@inlined
def _worth(sums: np.ndarray, ridge: float, whole: np.ndarray, work: np.ndarray, k: int) -> float:
    """By elimination. A direction with no curvature left, compared with the whole node's, is worth nothing."""
    for lane in range(k + k * (k + 1) // 2):
        work[lane] = sums[lane]
    worth, diagonal = 0.0, k
    for a in range(k):
        pivot = work[diagonal] + ridge
        scale = 1 / pivot if pivot > 1e-11 * abs(whole[diagonal]) else 0.0
        worth += work[a] * work[a] * scale
        lane = diagonal + k - a
        for b in range(a + 1, k):
            ratio = work[diagonal + b - a] * scale
            work[b] -= ratio * work[a]
            for c in range(b, k):
                work[lane] -= ratio * work[diagonal + c - a]
                lane += 1
        diagonal += k - a
    return worth


@kernel
def _scan(
    bins: np.ndarray,
    order: np.ndarray,
    keys: np.ndarray,
    loose: np.ndarray,
    whole: np.ndarray,
    direction: int,
    settings: np.ndarray,
    scratch: np.ndarray,
    width: tuple,
) -> tuple[float, int, int]:
    """The best cut along `order`, with the `loose` sums on either side: its worth, the bins on the left, that side."""
    k, last = len(width), len(whole) - 1
    used = k + k * (k + 1) // 2
    running, left, right, work = scratch[0], scratch[1], scratch[2], scratch[3]
    ridge, least = settings[RIDGE], max(settings[MIN_WEIGHT] * (1 - _TIE), _TIE * whole[last])
    best, best_cut, best_side = -np.inf, 0, 0
    for side in range(1, -1 if loose[last] > _TIE * whole[last] else 0, -1):
        for lane in range(len(whole)):
            running[lane] = 0.0 if side else loose[lane]
        for cut in range(len(order)):
            code = order[cut]
            for lane in range(used):
                running[lane] += bins[code, lane]
            running[last] += bins[code, last]
            if running[last] < least:
                continue
            if whole[last] - running[last] < least:
                break
            if cut + 1 < len(keys) and keys[cut + 1] - keys[cut] <= _TIE * (keys[-1] - keys[0]):
                continue  # categories that look alike stay together, whatever they are called
            for lane in range(used):
                left[lane], right[lane] = running[lane], whole[lane] - running[lane]
            if direction * (left[0] * right[k] - right[0] * left[k]) < 0:
                continue
            worth = _worth(left, ridge, whole, work, k) + _worth(right, ridge, whole, work, k)
            if worth > best + _TIE * abs(worth):
                best, best_cut, best_side = worth, cut + 1, side
    return best, best_cut, best_side


@kernel
def _sort(keys: np.ndarray, order: np.ndarray, spare_keys: np.ndarray, spare_order: np.ndarray) -> None:
    """Merge sort of both arrays by key. NumPy's argsort takes seconds to compile."""
    n, run = len(keys), 1
    while run < n:
        for start in range(0, n, 2 * run):
            i, middle, stop = start, min(start + run, n), min(start + 2 * run, n)
            j = middle
            for out in range(start, stop):
                first = j >= stop or (i < middle and keys[i] <= keys[j])
                taken = i if first else j
                spare_keys[out], spare_order[out] = keys[taken], order[taken]
                i, j = i + first, j + 1 - first
        for out in range(n):
            keys[out], order[out] = spare_keys[out], spare_order[out]
        run *= 2


@kernel
def find_splits(
    histograms: np.ndarray,
    totals: np.ndarray,
    offsets: np.ndarray,
    table: np.ndarray,
    trust: np.ndarray,
    settings: np.ndarray,
    width: tuple,
    features: np.ndarray,
    gains: np.ndarray,
    right: np.ndarray,
    children: np.ndarray,
) -> None:
    """For each node: its feature (-1 for no split), the gain, the side of each code, and its two children's sums.

    `table[f, ORDERED]` is how many of a feature's first bins have an order: none for categories. Its other bins
    (missing values) go to whichever side is better. Codes that the node has not seen follow the larger side.
    """
    k, lanes, widest = len(width), histograms.shape[2], right.shape[1]
    last = lanes - 1
    order, spare_order, keys, spare_keys = (
        np.empty(widest, np.int64),
        np.empty(widest, np.int64),
        np.empty(widest),
        np.empty(widest),
    )
    scratch, loose = np.zeros((4, lanes)), np.empty(lanes)
    for node in range(len(histograms)):
        whole, sides = totals[node], right[node]
        empty = _TIE * whole[last]
        own = _worth(whole, settings[RIDGE], whole, scratch[3], k)
        features[node], gains[node] = -1, settings[MIN_GAIN]
        if whole[last] < 2 * settings[MIN_WEIGHT] * (1 - _TIE):
            continue
        for feature in range(len(table)):
            if not table[feature, ALLOWED]:
                continue
            bins, ordered = histograms[node, offsets[feature] : offsets[feature + 1]], table[feature, ORDERED]
            diagonal = k
            for a in range(1 if ordered else k):  # categories are tried in the order of each weight
                n = 0
                for lane in range(lanes):
                    loose[lane] = 0.0
                for code in range(len(bins)):
                    if bins[code, last] <= empty:
                        continue
                    if ordered and code >= ordered:
                        for lane in range(lanes):
                            loose[lane] += bins[code, lane]
                        continue
                    if not ordered:
                        keys[n] = _category_key(bins[code], whole, a, diagonal, k, settings[CATEGORY_PRIOR])
                    order[n], n = code, n + 1
                diagonal += k - a
                cost, n_keys = 0.0, 0 if ordered else n
                if not ordered:
                    _sort(keys[:n], order[:n], spare_keys, spare_order)
                    cost = settings[CATEGORY_COST] * max(n - 4, 0)
                direction = table[feature, DIRECTION]
                worth, cut, side = _scan(
                    bins, order[:n], keys[:n_keys], loose, whole, direction, settings, scratch, width
                )
                gain = trust[feature] * (worth - own - cost)
                if gain > gains[node] + _TIE * abs(worth):
                    features[node], gains[node] = feature, gain
                    _record(bins, order[:n], cut, side, ordered, whole, sides, children[node])


@inlined
def _category_key(sums: np.ndarray, whole: np.ndarray, a: int, diagonal: int, k: int, prior: float) -> float:
    """How a category's weight on basis function `a` differs from the node's, shrunk by `prior` rows."""
    last = len(whole) - 1
    if a == 0:
        gradient, curvature, all_gradient, all_curvature = sums[0], sums[k], whole[0], whole[k]
    else:  # with the level fitted first
        mean, all_mean = sums[k + a] / (sums[k] + 1e-300), whole[k + a] / (whole[k] + 1e-300)
        gradient, curvature = sums[a] - mean * sums[0], sums[diagonal] - mean * sums[k + a]
        all_gradient, all_curvature = whole[a] - all_mean * whole[0], whole[diagonal] - all_mean * whole[k + a]
    shrinkage = prior * abs(whole[diagonal]) / whole[last] + 1e-300
    return (gradient - curvature * all_gradient / (all_curvature + shrinkage)) / (abs(curvature) + shrinkage)


@kernel
def _record(
    bins: np.ndarray,
    order: np.ndarray,
    cut: int,
    loose_side: int,
    ordered: int,
    whole: np.ndarray,
    sides: np.ndarray,
    children: np.ndarray,
) -> None:
    last = len(whole) - 1
    for code in range(len(bins)):
        sides[code] = loose_side if bins[code, last] > _TIE * whole[last] else 2
    for place in range(len(order)):
        sides[order[place]] = place >= cut
    boundary = (order[cut - 1] + order[cut] + 1) // 2 if cut < len(order) else ordered  # amid any empty bins
    for code in range(ordered):
        sides[code] = code >= boundary
    for lane in range(len(whole)):
        children[0, lane], children[1, lane] = 0.0, 0.0
    for code in range(len(bins)):
        if sides[code] < 2 and bins[code, last] > _TIE * whole[last]:
            for lane in range(len(whole)):
                children[sides[code], lane] += bins[code, lane]
    larger = children[1, last] > children[0, last] * (1 + _TIE)
    for code in range(len(bins)):
        if sides[code] == 2:
            sides[code] = larger


@kernel
def with_siblings(parents: np.ndarray, which: np.ndarray, built: np.ndarray, side: np.ndarray, out: np.ndarray) -> None:
    """Both children's histograms for each split, from the parent's and that of the child on `side`."""
    for split in range(len(which)):
        parent, known = parents[which[split]].reshape(-1), built[split].reshape(-1)
        same, other = out[2 * split + side[split]].reshape(-1), out[2 * split + 1 - side[split]].reshape(-1)
        for i in range(len(parent)):
            same[i], other[i] = known[i], parent[i] - known[i]
