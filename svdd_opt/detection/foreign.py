"""One decision per training row: normal, and then in the fit and in the limit; or foreign, and in neither.

The tail of the bulk is normal. A separate group that is large, or that keeps returning, is an operating mode, and
normal too. Scattered far rows and a single short episode are foreign.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from scipy.sparse.csgraph import connected_components

from svdd_opt.features.gaps import MAX_RELATED_FEATURES
from svdd_opt.features.preprocessing import Preprocessor
from svdd_opt.features.sample import MAD_TO_DEVIATION, ranked_in_rows, rows_at
from svdd_opt.features.timeline import stretches
from svdd_opt.kernels import SQUARED_DISTANCE
from svdd_opt.simd import GOLDEN_RATIO
from svdd_opt.solvers.gram import Term, pairwise
from svdd_opt.threads import thread_map

LARGE_SHARE = 0.1  # of the rows; a separate group of this size is a mode
_RETURNS, _EPISODE_ROWS = 3, 4  # so is one that comes this often, each time for this many rows in succession
_MODE_REACH = math.log(3)  # modes are looked for among the rows with so much more than the usual reach
_NEAREST_SHARE = 0.02  # of the bulk, to which such a row's gap is measured
_APART = 3.0  # usual reaches: a group with a smaller gap is part of the bulk's tail
_OWN_JUDGEMENT_ROWS = 50  # a smaller mode is taken whole
_MOST_MODE_WEIGHT, _RETURNING_WEIGHT = 6.0, 0.3

_SCREENING_SHARE = 0.2  # a row's reach is its distance to this share of the rows, so a small group cannot hide itself
_REACH_SHARE = 0.12  # the same once the farthest rows are set aside, when a nearer look is safe
_CORE_SHARE = 0.9
_FAR, _VERY_FAR = 3.0, 7.0  # robust deviations of log reach
_COMPANY = 40  # a far row with so many far rows as its nearest neighbours is part of a separate group
# The quantiles between which the bulk shows how fast its tail thins out. Foreign rows may reach into the outer pair.
_OUTER_TAIL, _INNER_TAIL = (0.8, 0.93), (0.7, 0.88)
_TAIL_SPREAD = 1.2  # a tail that thins out more slowly than this per deviation stretches the scale of "far"
# Times the rows that the tail accounts for. Distance from the centre says less than reach, so it needs more.
_EXCESS, _RADIUS_EXCESS = 3.0, 20.0
_FEW_FEATURES = 10  # with so few, near neighbours lie in every direction, and so show no relation between sensors

_MOST_STEPS, _JITTER = 30, 0.1  # of a coarse sensor; and by what share of a step its values may stray
_MOST_PAIRS, _READINGS_PER_PAIR = 3e7, 200  # for one pass over the rows; a wider pair counts as several
_SCALING_ROWS = 5000


@dataclass(frozen=True)
class Verdict:
    foreign: np.ndarray
    weights: np.ndarray  # for the fit: 1 in the bulk, less in its tail, more in a small mode
    modes: int  # separate groups that were learnt


def judge_rows(X: np.ndarray, ordered: bool = False) -> Verdict:
    """X is complete and in the order of its record."""
    everyone, exact, X = np.arange(len(X)), X, _dithered(X)
    Z = _scaled(X, everyone, _scalings(X)[0], ordered)
    reach = _reach(Z, everyone, _SCREENING_SHARE)
    far = reach > np.median(reach) + _MODE_REACH
    modes, returning = _modes(Z, far, np.exp(np.median(reach)))

    foreign, weights, sizes = np.zeros(len(X), dtype=bool), np.ones(len(X)), np.bincount(modes)
    for mode, size in enumerate(sizes):
        rows = np.flatnonzero(modes == mode)
        if mode == 0 or size >= _OWN_JUDGEMENT_ROWS:
            own_reach = reach[rows] if mode == 0 else _reach(Z[rows], np.arange(size), _SCREENING_SHARE)
            foreign[rows], weights[rows] = _judge_mode(rows_at(X, rows), own_reach, ordered)
        # A small mode would otherwise rank low as a whole, and raise most of the false alarms.
        weights[rows] *= np.clip(sizes[0] / size, 1, _MOST_MODE_WEIGHT)
    weights[returning] = np.maximum(weights[returning], _RETURNING_WEIGHT)
    foreign &= ~returning
    all_alike = (exact == exact[foreign.argmin()]).all(axis=1)[~foreign].all()
    if all_alike:  # the far rows are all that the record has to teach
        return Verdict(np.zeros(len(X), dtype=bool), np.ones(len(X)), 0)
    return Verdict(foreign, weights.astype(np.float32).astype(np.float64), len(sizes) - 1)


def _dithered(X: np.ndarray) -> np.ndarray:
    """Sensors that read in coarse, even steps are spread out within each step, lest an outer step seem a group."""
    if X.shape[1] > MAX_RELATED_FEATURES:  # among so many, one sensor's step is as nothing
        return X
    dithered = X
    for place, column in enumerate(X.T):
        values = np.unique(column[:: -(-len(column) // _SCALING_ROWS)])
        gaps = np.diff(values)
        jumps = gaps > _JITTER * gaps.max(initial=0)
        steps = gaps[jumps]
        if 2 <= len(steps) <= _MOST_STEPS and gaps[~jumps].sum() < steps.min() > np.median(steps) / (1 + _JITTER):
            # Seeded by the column itself, so that neither units nor the order of the columns change a draw.
            generator = np.random.default_rng(np.searchsorted(values, column[:50]))
            dithered = X.copy() if dithered is X else dithered
            dithered[:, place] += steps.min() * generator.uniform(-0.5, 0.5, len(column))
    return dithered


def _scalings(X: np.ndarray) -> list[str]:
    return ["local", "standard"] if X.shape[1] <= MAX_RELATED_FEATURES else ["standard"]


def _judge_mode(X: np.ndarray, screening: np.ndarray, ordered: bool) -> tuple[np.ndarray, np.ndarray]:
    """Foreign rows distort the scaling and hide each other, so all rows are measured again against the core alone."""
    core = np.flatnonzero(screening <= np.quantile(screening, _CORE_SHARE))
    spaces = [_scaled(X, core, scaling, ordered) for scaling in _scalings(X)]
    reaches = [_reach(space, core, _REACH_SHARE / _CORE_SHARE) for space in spaces]
    # Rounded, so that the weights, which a journal hashes, have the same bits on every processor.
    deviations = np.mean([_deviations(reach) for reach in reaches], axis=0).round(2)
    # With one or two features, the reach of an ordinary tail grows much faster than the bulk's spread suggests.
    far = deviations / max(1.0, _TAIL_SPREAD * _tail(deviations, _INNER_TAIL)[1])
    foreign = (
        (far > _VERY_FAR) | _in_far_company(spaces[0], far > _FAR) | _beyond_the_tail(deviations, _OUTER_TAIL, _EXCESS)
    )
    if X.shape[1] <= _FEW_FEATURES:
        foreign |= _beyond_the_tail(_whitened_radius(X, ordered), _INNER_TAIL, _RADIUS_EXCESS)
    # Rows in the tail count for less, so that faults hidden there do not make their like look normal.
    return foreign, np.exp(-2 * np.clip(deviations - 1, 0, _VERY_FAR - 1))


def _whitened_radius(X: np.ndarray, ordered: bool) -> np.ndarray:
    """As robust z-scores. It shows a row that breaks a relation between sensors while near other rows in each."""
    core = np.arange(len(X))
    for _ in range(3):  # each round sheds more of the rows that distort the covariance
        radius = (_scaled(X, core, "whiten", ordered) ** 2).sum(axis=1)
        core = np.flatnonzero(radius <= np.quantile(radius, _CORE_SHARE))
    return _deviations(np.log1p(radius))


def typicality(X: np.ndarray) -> np.ndarray:
    """A weight per row for a fit to mostly normal rows; 0 for a foreign row."""
    verdict = judge_rows(X)
    return verdict.weights * ~verdict.foreign


def _thinned(rows: np.ndarray, most: float) -> np.ndarray:
    """Steps of the golden ratio, which fall in with no cycle of the plant."""
    if len(rows) <= most:
        return rows
    return rows[np.unique((np.arange(int(most)) * GOLDEN_RATIO % 1 * len(rows)).astype(int))]


def _scaled(X: np.ndarray, rows: np.ndarray, scaling: str, ordered: bool) -> np.ndarray:
    return (
        Preprocessor(scaling, unit_variance=True, ordered=ordered)
        .fit(rows_at(X, _thinned(rows, _SCALING_ROWS)))
        .apply(X)
    )


def _over_distances(A: np.ndarray, B: np.ndarray, reduce: Callable[[np.ndarray], np.ndarray]) -> np.ndarray:
    """`reduce` of the squared distances from A's rows to B's, in tiles."""

    def tile(start: int) -> np.ndarray:
        return reduce(pairwise(Term(SQUARED_DISTANCE), A[start : start + 256], B))

    return np.concatenate(thread_map(tile, range(0, len(A), 256)))


def _reference(rows: np.ndarray, judged: int, readings: int) -> np.ndarray:
    return _thinned(rows, np.clip(_MOST_PAIRS / judged / max(1, readings / _READINGS_PER_PAIR), 300, 1500))


def _reach(Z: np.ndarray, rows: np.ndarray, share: float, of: np.ndarray | slice = slice(None)) -> np.ndarray:
    """The logarithm of each row's squared distance to the nearest `share` of `rows`."""
    reference = Z[_reference(rows, *Z.shape)]
    rank = min(max(1, int(len(reference) * share)), len(reference) - 1)
    return np.log(_over_distances(Z[of], reference, lambda tile: ranked_in_rows(tile, rank)[1]) + 1e-12)


def _deviations(reach: np.ndarray) -> np.ndarray:
    """Robust z-scores under which at most a tenth of the rows are far, even where most rows are equal."""
    middle, high = np.quantile(reach, [0.5, 1 - LARGE_SHARE])
    return (reach - middle) / max(MAD_TO_DEVIATION * np.median(np.abs(reach - middle)), (high - middle) / _FAR, 0.05)


def _tail(values: np.ndarray, between: tuple[float, float]) -> tuple[float, float]:
    """Where the bulk's tail is last measured, and over what distance it thins out by a factor of e."""
    inner, outer = np.quantile(values, between)
    return float(outer), float((outer - inner) / math.log((1 - between[0]) / (1 - between[1])))


def _modes(Z: np.ndarray, is_far: np.ndarray, usual_reach: float) -> tuple[np.ndarray, np.ndarray]:
    """Each row's mode, 0 for the bulk and all else; and which far rows lie where the record keeps returning."""
    modes, returning, far = np.zeros(len(Z), dtype=int), np.zeros(len(Z), dtype=bool), np.flatnonzero(is_far)
    if not len(far):
        return modes, returning
    # Two far rows belong together if they are under half as far from each other as from the other rows.
    F, gaps = Z[far], np.exp(_reach(Z, np.flatnonzero(~is_far), _NEAREST_SHARE, far))
    seeds, radius = _thinned(np.arange(len(far)), 1500), gaps / 4
    close = pairwise(Term(SQUARED_DISTANCE), F[seeds], F[seeds]) < np.minimum.outer(radius[seeds], radius[seeds])
    nearest = _over_distances(F, F[seeds], lambda tile: tile.argmin(axis=1))
    attached = ((F - F[seeds[nearest]]) ** 2).sum(axis=1) < radius

    lengths = np.diff(stretches(is_far))[:, 0]
    episodes = np.repeat(np.where(lengths >= _EPISODE_ROWS, np.arange(len(lengths)), -1), lengths)[seeds]
    if (episodes >= 0).any():
        returning[far] = attached & np.array([_keeps_returning(episodes[neighbours]) for neighbours in close])[nearest]

    groups = np.where(attached, connected_components(close, directed=False)[1][nearest], -1)
    for group in np.flatnonzero(np.bincount(groups + 1)[1:] >= min(_RETURNS * _EPISODE_ROWS, LARGE_SHARE * len(Z))):
        members = far[groups == group]
        apart = np.quantile(gaps[groups == group], 0.05) > _APART * usual_reach  # or else a part of the bulk's tail
        if apart and (len(members) >= LARGE_SHARE * len(Z) or returning[members].mean() > 0.8):
            modes[members] = modes.max() + 1
    return modes, returning


def _keeps_returning(episodes: np.ndarray) -> bool:
    """Whether most of some neighbouring rows come in episodes (-1 for a row that does not), and in several."""
    return 2 * (episodes >= 0).sum() >= len(episodes) and len(np.unique(episodes[episodes >= 0])) >= _RETURNS


def _beyond_the_tail(deviations: np.ndarray, between: tuple[float, float], excess: float) -> np.ndarray:
    """The farthest rows, as far in as they clearly outnumber what the bulk's own tail would put there."""
    outer, scale = _tail(deviations, between)
    farthest = np.sort(deviations[deviations > max(outer, _FAR)])[::-1]
    expected = len(deviations) * (1 - between[1]) * np.exp((outer - farthest) / max(scale, 0.1))
    too_many = np.flatnonzero(
        np.arange(1, len(farthest) + 1) >= excess * expected + (expected > 0.02) * np.sqrt(1 + expected)
    )
    return deviations >= (farthest[too_many[-1]] if len(too_many) else np.inf)


def _in_far_company(Z: np.ndarray, far: np.ndarray) -> np.ndarray:
    """Far rows whose nearest neighbours are all far too. In the bulk's tail, most neighbours lie further in."""
    apart = np.zeros(len(Z), dtype=bool)
    reference = _reference(np.arange(len(Z)), int(far.sum()) + 1, Z.shape[1])
    if far[reference].sum() > _COMPANY:

        def all_far(tile: np.ndarray) -> np.ndarray:
            nearest_ordinary = tile[:, ~far[reference]].min(axis=1, keepdims=True)
            return (tile < nearest_ordinary).sum(axis=1) > _COMPANY

        apart[far] = _over_distances(Z[far], Z[reference], all_far)
    return apart
