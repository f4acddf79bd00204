"""Which rows TunedSVDD searches on, fits on and calibrates on."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from sklearn.model_selection import KFold

from svdd_opt.data.labels import read_labels
from svdd_opt.detection import folds
from svdd_opt.inputs import checked_weights
from svdd_opt.tuning.label_free import FOREIGN_WEIGHT, typicality
from svdd_opt.tuning.objective import Split, make_splits

MIN_ROWS = 10
MAX_SEARCH_ROWS = 2000
MAX_ANOMALIES = 1000
MAX_CALIBRATION_ROWS = 200_000


@dataclass(frozen=True)
class TrainingRows:
    X: np.ndarray  # the normal rows to fit on; positions below refer to them
    weights: np.ndarray
    anomalies: np.ndarray
    held_out: np.ndarray  # further normal rows for the limit; without any, `calibration_splits` serve
    searched: np.ndarray
    search_splits: Any  # within the searched rows
    calibration_splits: list[Split]
    incomplete: int
    normal_label: str | None
    notes: list[str]

    @classmethod
    def of(
        cls, X: np.ndarray, y: Any, sample_weight: Any, normal_label: Any, cv: Any, max_rows: int, seed: int
    ) -> "TrainingRows":
        generator = np.random.default_rng(seed)
        weights, complete = checked_weights(sample_weight, len(X)), np.isfinite(X).all(axis=1)
        incomplete = int((~complete).sum())
        notes = [f"Left out {incomplete:,} row(s) with a missing or infinite value."] if incomplete else []
        labels = None if y is None else read_labels(y, normal_label)
        signs = np.ones(len(X)) if labels is None else labels.signs
        if len(signs) != len(X):
            raise ValueError(f"y needs one label per row: got {len(signs)} labels for {len(X)} rows.")
        notes += [] if labels is None else [labels.summary]
        notes += [] if weights.all() else [f"Left out {(weights == 0).sum():,} row(s) with a weight of zero."]
        normal = np.flatnonzero(complete & (weights > 0) & (signs > 0))
        known = folds.spaced(np.flatnonzero(complete & (weights > 0) & (signs < 0)), MAX_ANOMALIES, generator)
        if len(normal) < MIN_ROWS:
            raise ValueError(
                f"Tuning needs at least {MIN_ROWS} complete normal rows, got {len(normal)} (n_samples={len(X)})."
            )

        fitted, held_out = normal, normal[:0]
        if len(normal) > max_rows:
            for_fit, for_limit = folds.fit_and_calibration_rows(len(normal))
            fitted = folds.spaced(normal[for_fit], max_rows, generator)
            held_out = folds.spaced(normal[for_limit], MAX_CALIBRATION_ROWS, generator)
        rows = X[fitted]
        if (rows == rows[0]).all():
            raise ValueError("All normal rows are identical, so there is no spread to learn. Give rows that vary.")
        searched = folds.spaced(np.arange(len(rows)), MAX_SEARCH_ROWS, generator)
        if len(searched) < len(normal):
            notes.append(
                f"Of {len(normal):,} normal rows, the search used {len(searched):,} and the fit {len(rows):,}."
            )
        typical = typicality(rows)
        notes.append(
            f"{(typical < FOREIGN_WEIGHT).sum():,} of {len(rows):,} rows lie far out and count for little in the fit. "
            "Faults among them loosen the limit unless you label them or calibrate on a clean run."
        )

        ordered = folds.is_ordered(rows if len(fitted) == len(normal) else X[normal[len(normal) // 2 :][:5000]])
        search_splits, splits = 3, folds.contiguous_folds(len(rows), ordered)
        if cv is not None:
            given = make_splits(KFold(cv) if isinstance(cv, int) else cv, X, signs, stratify=False)
            search_splits, splits = _within(given, fitted[searched], len(X)), _within(given, fitted, len(X))  # type: ignore[assignment]
        source = f"{len(held_out):,} other rows" if len(held_out) else f"{len(splits)} held-out fold(s)"
        advice = " The rows are in time order or sorted; a separate normal run gives a surer limit." if ordered else ""
        notes.append(f"The limit comes from {source}.{advice}")
        return cls(
            rows,
            weights[fitted] * typical,
            X[known],
            X[held_out],
            searched,
            search_splits,
            splits,
            incomplete,
            None if labels is None else labels.normal,
            notes,
        )


def _within(splits: list[Split], rows: np.ndarray, count: int) -> list[Split]:
    """The splits, cut down to `rows` and numbered within them."""
    place = np.full(count, -1)
    place[rows] = np.arange(len(rows))
    cut = [(place[train][place[train] >= 0], place[test][place[test] >= 0]) for train, test in splits]
    usable = [(train, test) for train, test in cut if len(train) > 1 and len(test)]
    if not usable:
        raise ValueError("No fold of cv has normal rows on both its training and its test side.")
    return usable
