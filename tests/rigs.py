"""A made-up machine with three sensors that follow one load."""

import numpy as np
import pandas as pd
from scipy.signal import lfilter

SENSORS = ["heat", "speed", "draw"]


def rig(rows, seed, memory=0.0, start=None):
    """`memory` is each row's correlation with the one before. Given `start`, the rows carry time stamps."""
    noise = lfilter([np.sqrt(1 - memory**2)], [1, -memory], np.random.default_rng(seed).normal(size=(rows, 4)), axis=0)
    frame = pd.DataFrame([55, 900, 12] + noise[:, :1] * [3, 40, 1] + noise[:, 1:] * [1, 15, 0.4], columns=SENSORS)
    return frame if start is None else frame.set_axis(pd.date_range(start, periods=rows, freq="10s", name="time"))


def shifted(frame, sensor, by, rows=slice(None)):
    frame = frame.copy()
    frame.iloc[rows, frame.columns.get_loc(sensor)] += by
    return frame


def alarms(detector, frame):
    return detector.predict(frame) == -1
