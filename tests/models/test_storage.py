import json
import zipfile

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import sparse
from sklearn.exceptions import NotFittedError
from sklearn.metrics.pairwise import rbf_kernel

from svdd_opt import SVDD, Kernel, LinearSVM, OneClassSVM, TunedSVDD, load_model, save_model, with_preprocessing
from svdd_opt.data import make_banana

X, Y = make_banana(80, 20)
FRAME = pd.DataFrame(X, columns=["<b>", "ü"])


@pytest.mark.parametrize(
    ("model", "rows", "labels"),
    [
        (SVDD(), FRAME, Y),
        (SVDD("linear", solver="piqp"), X, None),
        (SVDD(Kernel("laplacian") + 0.2 * Kernel("poly", degree=2)), X, None),
        (OneClassSVM(), sparse.csr_matrix(X), None),
        (OneClassSVM(kernel="precomputed"), rbf_kernel(X), None),
        (LinearSVM(), FRAME, pd.Series(Y).map({1: "good", -1: "bad"})),
        (with_preprocessing(SVDD(), "whiten", pca=1), FRAME, Y),
        (TunedSVDD(n_trials=3, metric=lambda truth, scores: scores[truth == 1].mean()), FRAME, Y),
    ],
)
def test_a_saved_model_is_the_same_model(model, rows, labels, tmp_path):
    save_model(model.fit(rows, labels), tmp_path / "model")
    loaded = load_model(tmp_path / "model")
    assert type(loaded) is type(model)
    assert np.array_equal(loaded.decision_function(rows), model.decision_function(rows))
    assert np.array_equal(loaded.predict(rows), model.predict(rows))
    assert [path.name for path in tmp_path.iterdir()] == ["model"]


def test_what_cannot_be_saved_leaves_the_older_file(tmp_path):
    path = tmp_path / "model.npz"
    SVDD().fit(X).save(path)
    before = path.read_bytes()
    with pytest.raises(ValueError, match="no code"):
        SVDD(rbf_kernel).fit(X).save(path)
    with pytest.raises(NotFittedError):
        SVDD().save(path)
    assert path.read_bytes() == before


class Trap:
    def __init__(self, path):
        self.path = path

    def __reduce__(self):
        return type(self.path).touch, (self.path,)


def test_damaged_foreign_and_newer_files_are_refused_and_run_no_code(tmp_path):
    path = tmp_path / "model.npz"
    SVDD().fit(X).save(path)
    whole, arrays = path.read_bytes(), dict(np.load(path))
    header = arrays["header"].item()
    for changes, message in [
        ({"header": json.dumps(json.loads(header) | {"version": 3})}, "format version 3.*Upgrade"),
        ({"header": header.replace('"SVDD"', '"Popen"')}, "not an svdd_opt model"),
        ({"header": "[]"}, "not an svdd_opt model"),
        ({"dual_coef": np.array([Trap(tmp_path / "ran")])}, "not an svdd_opt model"),
    ]:
        np.savez(path, **arrays | changes)
        with pytest.raises(ValueError, match=message):
            load_model(path)
    for content in (b"", b"a,b\n1,2\n", whole[: len(whole) // 2], whole[:300] + bytes(200) + whole[500:]):
        path.write_bytes(content)
        with pytest.raises(ValueError, match="not an svdd_opt model"):
            load_model(path)
    assert not (tmp_path / "ran").exists()


def test_an_archive_past_the_limit_is_refused_unread(tmp_path):
    with zipfile.ZipFile(tmp_path / "model.npz", "w") as archive:
        archive.writestr("header.npy", b"")
        archive.filelist[0].file_size = 3 * 2**30
    with pytest.raises(ValueError, match="the limit is 2 GiB"):
        load_model(tmp_path / "model.npz")


@pytest.fixture(scope="module")
def rich_file(tmp_path_factory):
    """A detector with every kind of step."""
    generator = np.random.default_rng(0)
    frame = pd.DataFrame(generator.normal(size=(200, 2)), pd.date_range("2026", periods=200, freq="s"), ["a", "b"])
    frame["mode"] = generator.choice(["on", "off"], 200)
    frame["a"] += 9 * (frame["mode"] == "on")
    path = tmp_path_factory.mktemp("rich") / "model.npz"
    TunedSVDD(n_trials=1).fit(frame).save(path)
    return path, frame


def assert_refused(path):
    with pytest.raises(ValueError, match="is not an svdd_opt model, or it is damaged"):
        load_model(path)


def test_any_array_that_is_lost_cut_short_or_not_a_number_is_noticed(rich_file, tmp_path):
    arrays = dict(np.load(rich_file[0]))
    names = [name for name, array in arrays.items() if array.dtype.kind == "f" and array.ndim and array.size]
    assert len(names) > 40
    for name in names:
        cut_matters = not name.endswith(("forecasts", "calibration_scores", "training_scores", "donors"))
        for changed in [{name: np.nan * arrays[name]}, {}, *[{name: arrays[name][:-1]}] * cut_matters]:
            np.savez(tmp_path / "m.npz", **{key: array for key, array in arrays.items() if key != name}, **changed)
            assert_refused(tmp_path / "m.npz")


def test_any_lost_header_key_is_noticed(rich_file, tmp_path):
    arrays = dict(np.load(rich_file[0]))
    header = json.loads(arrays["header"].item())
    detector = header["model"]["estimator"]
    for part in (detector, detector["params"], detector["state"], detector["state"]["model"]["estimator"]["state"]):
        for key in list(part):
            value = part.pop(key)
            np.savez(tmp_path / "m.npz", **arrays | {"header": json.dumps(header)})
            part[key] = value
            assert_refused(tmp_path / "m.npz")


@given(st.floats(0, 1, exclude_max=True), st.integers(0, 7))
def test_a_flipped_bit_is_noticed_or_harmless(rich_file, tmp_path, place, bit):
    path, frame = rich_file
    content = bytearray(path.read_bytes())
    content[int(place * len(content))] ^= 1 << bit
    (tmp_path / "m.npz").write_bytes(content)
    try:
        scores = load_model(tmp_path / "m.npz").score_samples(frame)
    except ValueError as error:
        assert "damaged" in str(error) or "the limit is" in str(error)
    else:
        assert np.array_equal(scores, load_model(path).score_samples(frame))
