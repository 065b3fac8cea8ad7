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
_FEW_CATEGORIES, _DIGIT_BITS = 200, 11


@kernel
def _worths(work: np.ndarray, n: int, ridge: float, whole: np.ndarray, k: int) -> None:
    """The worth of the sums in each of the first `n` columns, into the last row. Only the level's sums survive.

    By elimination, in loops across the columns, which become vector instructions. A direction with no curvature
    left, compared with the whole node's, is worth nothing.
    """
    worth, scale, diagonal = len(work) - 1, len(work) - 2, k
    for i in range(n):
        work[worth, i] = 0.0
    for a in range(k):
        least = 1e-11 * abs(whole[diagonal])
        for i in range(n):
            pivot = work[diagonal, i] + ridge
            work[scale, i] = 1 / pivot if pivot > least else 0.0
        for i in range(n):
            work[worth, i] += work[a, i] * work[scale, i] * work[a, i]
        lane = diagonal + k - a
        for b in range(a + 1, k):
            for i in range(n):
                work[b, i] -= work[diagonal + b - a, i] * work[scale, i] * work[a, i]
            for c in range(b, k):
                for i in range(n):
                    work[lane, i] -= work[diagonal + b - a, i] * work[scale, i] * work[diagonal + c - a, i]
                lane += 1
        diagonal += k - a


@kernel
def _scan(
    bins: np.ndarray,
    order: np.ndarray,
    keys: np.ndarray,
    loose: np.ndarray,
    whole: np.ndarray,
    direction: int,
    settings: np.ndarray,
    work: np.ndarray,
    k: int,
    best: float,
) -> tuple[float, int, int]:
    """The best cut along `order`, with the `loose` sums on either side: its worth, the bins on the left, that side.

    If none is worth more than `best`, there are no bins on the left.
    """
    n, last = len(order), len(whole) - 1
    least, best_cut, best_side = max(settings[MIN_WEIGHT] * (1 - _TIE), _TIE * whole[last]), 0, 0
    for side in range(1, -1 if loose[last] > _TIE * whole[last] else 0, -1):
        # Column i holds the sums up to bin i, and column n + i the rest. Four lanes at a time stay in registers.
        for group in range(len(whole) // 4):
            a, b, c, d = 4 * group, 4 * group + 1, 4 * group + 2, 4 * group + 3
            p, q, r, s = (0.0, 0.0, 0.0, 0.0) if side else (loose[a], loose[b], loose[c], loose[d])
            for i in range(n):
                code = order[i]
                p, q, r, s = p + bins[code, a], q + bins[code, b], r + bins[code, c], s + bins[code, d]
                work[a, i], work[b, i], work[c, i], work[d, i] = p, q, r, s
        for lane in range(k + k * (k + 1) // 2):
            total = whole[lane]
            for i in range(n):
                work[lane, np.uint64(n + i)] = total - work[lane, i]
        _worths(work, 2 * n, settings[RIDGE], whole, k)
        for i in range(n):
            worth = work[-1, i] + work[-1, np.uint64(n + i)]
            if not worth > best + _TIE * abs(worth) or min(work[last, i], whole[last] - work[last, i]) < least:
                continue
            if i + 1 < len(keys) and keys[i + 1] - keys[i] <= _TIE * (keys[-1] - keys[0]):
                continue  # categories that look alike stay together, whatever they are called
            if direction * (work[0, i] * work[k, n + i] - work[0, n + i] * work[k, i]) >= 0:
                best, best_cut, best_side = worth, i + 1, side
    return best, best_cut, best_side


@kernel
def _sort(keys: np.ndarray, order: np.ndarray, packed: np.ndarray) -> None:
    """Sort both arrays by key. The keys become whole numbers of 32 bits across their range, finer than a tie."""
    n, low, high = len(keys), np.inf, -np.inf
    for key in keys:
        low, high = min(low, key), max(high, key)
    scale = (2.0**32 - 1) / (high - low) if high - low > 1e-290 else 0.0
    for i in range(n):
        packed[0, i] = np.uint64(np.uint32((keys[i] - low) * scale)) << np.uint64(32) | np.uint64(order[i])
    if n <= _FEW_CATEGORIES:  # each one's place is the number of those below it
        for i in range(n):
            rank = np.uint64(0)
            for j in range(n):
                rank += np.uint64(packed[0, j] < packed[0, i])
            packed[1, rank] = packed[0, i]
    else:
        for turn in range(3):
            _sort_by_digit(packed[turn % 2, :n], packed[1 - turn % 2], np.uint64(32 + _DIGIT_BITS * turn))
    for i in range(n):
        keys[i], order[i] = packed[1, i] >> np.uint64(32), np.uint32(packed[1, i])


@inlined
def _sort_by_digit(items: np.ndarray, out: np.ndarray, shift: np.uint64) -> None:
    """A step of a radix sort."""
    places, mask, before = np.zeros(1 << _DIGIT_BITS, np.uint32), np.uint64((1 << _DIGIT_BITS) - 1), np.uint32(0)
    for item in items:
        places[item >> shift & mask] += 1
    for digit in range(len(places)):
        places[digit], before = before, before + places[digit]
    for item in items:
        out[places[item >> shift & mask]] = item
        places[item >> shift & mask] += 1


@kernel
def find_splits(
    histograms: np.ndarray,
    totals: np.ndarray,
    first: int,
    offsets: np.ndarray,
    table: np.ndarray,
    trust: np.ndarray,
    settings: np.ndarray,
    k: int,
    widest: int,
) -> tuple[np.ndarray, ...]:
    """The nodes to split, counted from `first`, and for each: the feature, each code's side, the gain, the children's
    sums and the smaller one's side.

    `table[f, ORDERED]` is how many of a feature's first bins have an order: none for categories. Its other bins
    (missing values) go to whichever side is better. Codes that the node has not seen follow the larger side.
    """
    n_nodes, _, lanes = histograms.shape
    which, features, smaller = np.empty(n_nodes, np.int64), np.empty(n_nodes, np.int64), np.empty(n_nodes, np.int64)
    right, gains, children = np.zeros((n_nodes, widest), np.uint8), np.empty(n_nodes), np.empty((n_nodes, 2, lanes))
    order, keys, packed = np.empty(widest, np.uint32), np.empty(widest), np.empty((2, widest), np.uint64)
    loose, work = np.empty(lanes), np.empty((lanes + 2, 2 * widest))
    last, made = lanes - 1, 0
    for node in range(n_nodes):
        whole = totals[node]
        if whole[last] < 2 * settings[MIN_WEIGHT] * (1 - _TIE):
            continue
        for lane in range(lanes):
            work[lane, 0] = whole[lane]
        _worths(work, np.int64(1), settings[RIDGE], whole, k)
        own, empty = work[lanes + 1, 0], _TIE * whole[last]
        features[made], gains[made] = -1, settings[MIN_GAIN]
        for feature in range(len(table)):
            if not table[feature, ALLOWED]:
                continue
            bins, ordered = histograms[node, offsets[feature] : offsets[feature + 1]], table[feature, ORDERED]
            for lane in range(lanes):
                loose[lane] = 0.0
            n = np.int64(0)
            for code in range(ordered or len(bins)):
                order[np.uint64(n)] = code
                n += bins[code, last] > empty
            for code in range(ordered or len(bins), len(bins)):
                if bins[code, last] > empty:
                    for lane in range(lanes):
                        loose[lane] += bins[code, lane]
            diagonal, n_keys, cost = k, 0 if ordered else n, 0.0 if ordered else settings[CATEGORY_COST] * max(n - 4, 0)
            for a in range(1 if ordered else k):  # categories are tried in the order of each weight
                for i in range(n_keys):
                    keys[i] = _category_key(bins[order[i]], whole, a, diagonal, k, settings[CATEGORY_PRIOR])
                diagonal += k - a
                if n_keys:
                    _sort(keys[:n_keys], order, packed)
                direction, to_beat = table[feature, DIRECTION], own + cost + gains[made] / trust[feature]
                worth, cut, side = _scan(
                    bins, order[:n], keys[:n_keys], loose, whole, direction, settings, work, k, to_beat
                )
                if cut:
                    features[made], gains[made] = feature, trust[feature] * (worth - own - cost)
                    _record(bins, order[:n], cut, side, ordered, whole, right[made], children[made])
        if features[made] >= 0:
            which[made], smaller[made] = first + node, children[made, 1, last] < children[made, 0, last]
            made += 1
    return which[:made], features[:made], right[:made], gains[:made], children[:made], smaller[:made]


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
