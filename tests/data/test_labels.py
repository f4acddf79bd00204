import numpy as np
import pytest

from svdd_opt.data.labels import read_labels


@pytest.mark.parametrize(
    ("labels", "normal"),
    [
        ([1, 1, -1], "1"),
        (["+1", "1.0", " -1"], "1"),
        ([0.0, 0.0, 1.0], "0"),
        ([False, False, True], "false"),
        (["No", "no", "YES"], "no"),
        (["Normal", " normal. ", "leak"], "normal"),
        ([None, "", "fault"], ""),
        ([0, np.nan, 1], "0"),
    ],
)
def test_the_last_row_is_the_anomaly(labels, normal):
    result = read_labels(np.array(labels, dtype=object))
    assert (result.signs.tolist(), result.normal) == ([1, 1, -1], normal)


@pytest.mark.parametrize("labels", [[1, 1, 0], [0, 1], [-1, -1, 1], ["a", "a", "b"], [0, 0, 1, 2], ["ok", "good", "x"]])
def test_labels_that_could_be_read_both_ways_are_asked_about(labels):
    with pytest.raises(ValueError, match="Which label is normal"):
        read_labels(labels)
    assert read_labels(labels, labels[-1]).signs.tolist() == [1 if label == labels[-1] else -1 for label in labels]


def test_labels_without_normal_rows():
    for labels in ([-1, -1], ["fault", "Fault"]):
        with pytest.raises(ValueError, match="no normal rows"):
            read_labels(labels)
    with pytest.raises(ValueError, match="No row has the normal label 'okk'"):
        read_labels(["ok", "bad"], "okk")
