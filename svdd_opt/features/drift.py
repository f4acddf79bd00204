"""How far the sensors of an ordered record drift. A record that drifts has not shown the whole of its normal range."""

import numpy as np

from svdd_opt.features.sample import center_and_scale
from svdd_opt.features.timeline import bridged

_FINE_BLOCKS = 40
_BLOCKS = 8
_JUMP = 8.0  # times the usual move from block to block: a change of mode, not drift
_SLIGHT_SHARE, _CLEAR_SHARE = 0.25, 0.65  # of a sensor's variance; between them its tolerance grows from none to full
DRIFTING_SHARE = 0.4
_TOLERANCE = 8.0  # in variance, once for shared drift and once for its own: a sensor gets up to 4 times its spread
_LEAST_ROWS, _MOST_ROWS = 2 * _FINE_BLOCKS, 20_000


def _split(rows: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Centred block means, the rows less their block's mean, and each sensor's share of variance between blocks."""
    blocks = np.array_split(_without_jumps(rows), _BLOCKS)
    means = np.array([block.mean(axis=0) for block in blocks])
    within = np.vstack([block - mean for block, mean in zip(blocks, means, strict=True)])
    between = means.var(axis=0)
    return means - means.mean(axis=0), within, between / np.maximum(between + within.var(axis=0), 1e-20)


def drifting_sensors(rows: np.ndarray, least_share: float = DRIFTING_SHARE) -> np.ndarray:
    """A mask of the columns. The rows are in time order, and may have gaps."""
    if len(rows) < _LEAST_ROWS:
        return np.zeros(rows.shape[1], dtype=bool)
    rows = rows[:: -(-len(rows) // _MOST_ROWS)]
    center, scale = center_and_scale(rows)
    return _split(bridged((rows - center) / scale))[2] > least_share


def further_drift(rows: np.ndarray) -> np.ndarray | None:
    """The covariance of the drift to allow for, if any. The rows are complete, in time order, and of unit size."""
    if len(rows) < _LEAST_ROWS:
        return None
    means, within, share = _split(rows)
    weight = np.clip((share - _SLIGHT_SHARE) / (_CLEAR_SHARE - _SLIGHT_SHARE), 0, 1)
    if not weight.any():
        return None
    # Sensors that move together from row to row, as under one load, will drift together. The rest of a sensor's
    # drift is its own, even if it happened to run parallel to another's.
    noise = within.T @ within / len(within)
    precision = np.linalg.inv(noise + np.diag(0.01 * noise.diagonal() + 1e-12))
    own = np.minimum(((means @ precision / precision.diagonal()) ** 2).mean(axis=0), means.var(axis=0))
    return _TOLERANCE * ((means * weight).T @ (means * weight) / _BLOCKS + np.diag(weight**2 * own))


def _without_jumps(rows: np.ndarray) -> np.ndarray:
    blocks = np.array_split(rows, _FINE_BLOCKS)
    medians = np.array([np.median(block, axis=0) for block in blocks])
    moves = np.diff(medians, axis=0, prepend=medians[:1])
    jumps = np.where(np.abs(moves) > _JUMP * np.median(np.abs(moves), axis=0), moves, 0.0)
    return rows - np.repeat(jumps.cumsum(axis=0), [len(block) for block in blocks], axis=0)
