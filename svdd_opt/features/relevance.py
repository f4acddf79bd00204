"""Learning from labelled anomalies how much each feature should count in a distance."""

import numpy as np
from scipy.optimize import minimize
from scipy.special import expit

from svdd_opt.features.sample import Sample
from svdd_opt.threads import serial_blas

_GAMMA = 16.0  # for a total variance of 1. It is fixed, so that the trials of a search can share the weights.
_REFERENCE_ROWS = 1000
_PROBES = 250  # normal rows, and at most as many anomalies
_STEPS = 30
_SHARPNESS = 1.5
_RIDGE = 0.015  # divided by the number of anomalies
_FEW_ROWS = 7  # the ridge grows fast as the normal rows get this few, since the weights would fit their noise
_LOG_RANGE = 4.0  # of a weight, either way: no feature is switched off, since the next fault may lie in it
_FARTHEST = 1e4  # in standard deviations; farther values would swamp the others in a sum of squares


def deviation_ratios(normal: np.ndarray, anomalies: np.ndarray) -> np.ndarray:
    """For each centred column, the anomalies' mean deviation over the normal rows', from 0.5 to 5."""
    usual = np.abs(normal).mean(axis=0)
    # Two rows' worth of normal deviation steadies the ratio when anomalies are few.
    seen = (np.abs(anomalies).sum(axis=0) + 2 * usual) / (len(anomalies) + 2)
    return np.clip(np.divide(seen, usual, out=np.ones(len(usual)), where=usual > 1e-9), 0.5, 5)


def learn_weights(normal: Sample, anomalies: np.ndarray) -> np.ndarray:
    """A weight per column, for squared distances under which the anomalies lie far from the normal rows.

    It starts from what each column shows by itself, and the ridge holds it there while the anomalies are few.
    """
    centre, variances = normal.mean(), normal.variance()
    if len(centre) < 2 or len(normal.rows) < 2 or not variances.any():
        return np.ones(len(centre))
    first = deviation_ratios(normal.rows - centre, anomalies - centre)
    stretch = np.sqrt(first / (first @ variances))

    def scaled(rows: np.ndarray) -> np.ndarray:
        return np.clip((rows - centre) * stretch, -_FARTHEST, _FARTHEST)

    references = normal.thinned(_REFERENCE_ROWS)
    loss = RankingLoss(
        references.with_rows(scaled(references.rows)),
        scaled(Sample(anomalies).thinned(_PROBES).rows),
        variances * stretch**2,
        _RIDGE / len(anomalies) + (_FEW_ROWS / len(references.rows)) ** 2,
    )
    start = np.zeros(len(centre))
    with serial_blas():
        bounds = [(-_LOG_RANGE, _LOG_RANGE)] * len(start)
        found = minimize(
            loss, start, jac=True, method="L-BFGS-B", bounds=bounds, options={"maxiter": _STEPS, "ftol": 1e-4}
        ).x
    return first * np.exp(found.round(2))  # so that another processor's rounding gives the same weights


class RankingLoss:
    """`loss(log weights)` is a value and its gradient: a logistic loss over pairs of an anomaly and a normal row, plus
    a ridge on the log weights.

    A row's score is that of an SVDD with equal multipliers on the references, from which a normal row is left out.
    """

    def __init__(self, references: Sample, anomalies: np.ndarray, variances: np.ndarray, ridge: float) -> None:
        self._references, self._variances, self._ridge = references.rows, variances, ridge
        shares = np.ones(len(references.rows)) if references.weights is None else references.weights
        probes = np.arange(len(shares))[:: -(-len(shares) // _PROBES)]
        self._rows, self._normal = np.vstack([references.rows[probes], anomalies]), len(probes)
        self._pair_shares = shares[probes, None] / shares[probes].sum() / len(anomalies)
        self._log_shares = np.tile(np.log(shares / shares.sum()), (len(self._rows), 1))
        self._log_shares[np.arange(len(probes)), probes] = -np.inf

    def __call__(self, log_weights: np.ndarray) -> tuple[float, np.ndarray]:
        rows, references = self._rows, self._references
        weights = np.exp(log_weights)
        weights *= _GAMMA / (weights @ self._variances)
        # The terms of each row's kernel sum, but for the row's own squared length.
        terms = (2 * rows * weights) @ references.T
        terms -= references**2 @ weights
        terms += self._log_shares
        largest = terms.max(axis=1)
        terms -= largest[:, None]
        np.exp(np.maximum(terms, -50, out=terms), out=terms)
        sums = terms.sum(axis=1)
        depths = 1 + np.maximum(rows**2 @ weights - largest - np.log(sums), 0)

        # On a log scale, one far normal row cannot outweigh all the others.
        levels = _SHARPNESS * np.log(depths)
        margins = levels[: self._normal, None] - levels[self._normal :]
        value = (self._pair_shares * np.logaddexp(0, margins)).sum() + self._ridge * log_weights @ log_weights

        slopes = self._pair_shares * expit(margins)
        by_depth = _SHARPNESS * np.r_[slopes.sum(axis=1), -slopes.sum(axis=0)] / depths
        by_term = by_depth / sums
        crossed = by_term @ (rows * (terms @ references))
        by_weight = weights * (by_depth @ rows**2 - 2 * crossed + (by_term @ terms) @ references**2)
        through_normalising = by_weight.sum() * weights * self._variances / _GAMMA
        return float(value), by_weight - through_normalising + 2 * self._ridge * log_weights
