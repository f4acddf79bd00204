"""A worked example: monitor the Tennessee Eastman plant. Train on one normal run, set the limit on another."""

import numpy as np
import pandas as pd
from common import keep, parser, show
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import OneClassSVM

from svdd_opt import TunedSVDD
from svdd_opt.data import load_tennessee_eastman
from svdd_opt.reporting import plot_scores, style

ONSET = 160
MINUTES_PER_ROW = 3
RUN = 3  # the delay counts to the first of this many alarms in a row, so that a chance alarm is not a detection


def delay(alarms: np.ndarray) -> float:
    starts = np.flatnonzero(np.convolve(alarms, np.ones(RUN), "valid") == RUN)
    return MINUTES_PER_ROW * starts[0] if len(starts) else np.nan


def main() -> None:
    out = parser(__doc__, "tennessee_eastman").parse_args().out
    train, normal_run = load_tennessee_eastman(), load_tennessee_eastman(0)

    detector = TunedSVDD(false_alarm_rate=0.01).fit(train)
    uncalibrated = (detector.predict(normal_run) == -1).mean()
    detector.calibrate(normal_run)

    peer = make_pipeline(StandardScaler(), OneClassSVM(gamma="auto")).fit(train)
    peer_limit = np.sort(peer.score_samples(normal_run))[int(0.01 * (len(normal_run) + 1)) - 1]

    rows = []
    for fault in range(1, 22):
        X = load_tennessee_eastman(fault)
        alarms, peer_alarms = detector.predict(X) == -1, peer.score_samples(X) < peer_limit
        rows.append(
            {
                "fault": fault,
                "detected": alarms[ONSET:].mean(),
                "false_alarms_before_onset": alarms[:ONSET].mean(),
                "delay_minutes": delay(alarms[ONSET:]),
                "top_variable": 1 + int(detector.explain(X[ONSET:]).mean(axis=0).argmax()),
                "one_class_svm_detected": peer_alarms[ONSET:].mean(),
                "one_class_svm_false_alarms": peer_alarms[:ONSET].mean(),
            }
        )
    table = pd.DataFrame(rows)
    summary = table.drop(columns=["fault", "delay_minutes", "top_variable"]).mean().to_frame().T
    summary["false_alarms_without_calibration"] = uncalibrated
    keep(table.round(4), out / "by_fault.csv")
    keep(summary.round(4), out / "summary.csv")
    picture = style.figure((9, 4))
    ax = plot_scores(detector, load_tennessee_eastman(4), ax=picture.add_subplot())
    ax.set_title("Fault 4, a step in the reactor's cooling water temperature, starts after row 160")
    style.save(picture, out / "fault_4.png")
    print("Chosen:", detector.best_params_)
    show(table)
    show(summary, 4)


if __name__ == "__main__":
    main()
