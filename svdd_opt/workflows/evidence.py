"""report_data.npz: what the report's pictures need beside the model, so that they redraw without the data files."""

from dataclasses import dataclass
from pathlib import Path
from zipfile import BadZipFile

import numpy as np

from svdd_opt.detection.records import Record
from svdd_opt.detection.tuned import TunedSVDD
from svdd_opt.files import replacing
from svdd_opt.workflows.tables import LaterFile

FILE_NAME = "report_data.npz"
SAMPLE_ROWS = 1500


@dataclass(frozen=True)
class Evidence:
    scores: np.ndarray  # of the test file, or else of the labelled training anomalies; higher is more anomalous
    signs: np.ndarray  # their labels, +1 or -1; empty for a test file without any
    tested: bool
    times: np.ndarray  # of the test file; may be empty
    train: np.ndarray  # samples for the boundary; empty unless it can be drawn
    test: np.ndarray
    test_signs: np.ndarray

    @classmethod
    def gather(cls, detector: TunedSVDD, train: Record, signs: np.ndarray | None, test: LaterFile | None) -> "Evidence":
        def sample(record: Record, wanted: np.ndarray) -> np.ndarray:
            rows = np.flatnonzero(wanted & np.isfinite(record.values).all(axis=1) & bool(drawn_dimensions(detector)))
            return rows[:: max(1, -(-len(rows) // SAMPLE_ROWS))]

        normal, nothing = np.ones(len(train), dtype=bool) if signs is None else signs > 0, np.empty(0)
        drawn = train.values[sample(train, normal)]
        if test is None:
            scores = nothing if normal.all() else -detector.score_samples(train)[~normal]
            return cls(scores, -np.ones(len(scores)), False, nothing, drawn, drawn[:0], nothing)
        rows, times = sample(test.record, np.ones(len(test.record), dtype=bool)), test.record.times
        labels, drawn_labels = (nothing, nothing) if test.signs is None else (test.signs, test.signs[rows])
        scores = -detector.score_samples(test.record)
        return cls(
            scores, labels, True, nothing if times is None else times, drawn, test.record.values[rows], drawn_labels
        )

    def save(self, folder: Path) -> None:
        with replacing(folder / FILE_NAME) as draft:
            np.savez(draft, allow_pickle=False, **vars(self))

    @classmethod
    def load(cls, folder: Path) -> "Evidence":
        path = folder / FILE_NAME
        try:
            with np.load(path, allow_pickle=False) as arrays:
                parts = {name: array if array.ndim else array.item() for name, array in arrays.items()}
            return cls(**(_from_version_1(parts) if "caption" in parts else parts))
        except (ValueError, TypeError, KeyError, EOFError, BadZipFile) as error:
            raise ValueError(f"{path} is damaged. Run the tune command again to write it anew.") from error


def _from_version_1(parts: dict) -> dict:
    """Without a test file, the held-out scores came first. The model has those."""
    tested, held_out = "test file" in parts.pop("caption"), parts.pop("charted")
    start = 0 if tested else held_out
    return parts | {
        "scores": parts["scores"][start:],
        "signs": parts["signs"][start:],
        "tested": tested,
        "times": np.empty(0),
    }


def drawn_dimensions(detector: TunedSVDD) -> int:
    """2 or 3 if a boundary can be drawn, over the readings or else their principal components; otherwise 0."""
    counts = (detector.n_features_in_, detector.model_.n_features_in_)
    return 0 if detector.category_names else next((count for count in counts if count in (2, 3)), 0)
