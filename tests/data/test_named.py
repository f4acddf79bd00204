import hashlib
import threading
from functools import partial
from http.server import HTTPServer, SimpleHTTPRequestHandler

import numpy as np
import pytest

from svdd_opt.data import load_dataset, make_banana, make_circle, named, split_rows


@pytest.mark.parametrize("make", [make_banana, make_circle])
@pytest.mark.parametrize("dim", [2, 3])
def test_generators(make, dim):
    X, y = make(70, 30, dim=dim, seed=1)
    assert X.shape == (100, dim) and (y == 1).sum() == 70
    assert np.array_equal(X, make(70, 30, dim=dim, seed=1)[0]) and not np.array_equal(X, make(70, 30, dim=dim)[0])
    assert [(part == -1).sum() for part in split_rows(X, y, 0.2)[2:]] == [24, 6]


def test_shapes_without_noise():
    X, y = make_circle(noise=0, dim=3)
    radii = np.linalg.norm(X, axis=1)
    assert radii[y == 1].max() <= 1 and np.allclose(radii[y == -1], 1.6)
    X, y = make_banana(noise=0)
    assert np.allclose(np.linalg.norm(X[y == 1], axis=1), 1) and X[y == 1, 1].min() >= 0


def test_a_download_is_checked_and_cached(tmp_path, monkeypatch):
    served, cache = tmp_path / "served", tmp_path / "cache"
    served.mkdir()
    np.savez(served / "toy.npz", X=np.eye(3), y=[0, 0, 1])
    digest = "sha256:" + hashlib.sha256((served / "toy.npz").read_bytes()).hexdigest()
    server = HTTPServer(("127.0.0.1", 0), partial(SimpleHTTPRequestHandler, directory=served))
    threading.Thread(target=server.serve_forever, daemon=True).start()
    url = f"http://127.0.0.1:{server.server_port}/toy.npz"
    sources = {
        "adbench/toy.npz": (digest, url),
        "adbench/bad.npz": ("sha256:" + "0" * 64, url),
        "adbench/gone.npz": (digest, url + "x"),
    }
    monkeypatch.setattr(named, "_sources", lambda: sources)
    monkeypatch.setenv("SVDD_OPT_DATA", str(cache))
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    try:
        assert load_dataset("toy")[1].tolist() == [1, 1, -1]
        with pytest.raises(ValueError, match="SHA256"):
            load_dataset("bad")
        with pytest.raises(ValueError, match=r"Cannot download.*SVDD_OPT_DATA"):
            load_dataset("gone")
    finally:
        server.shutdown()
        server.server_close()
    assert [path.name for path in (cache / "adbench").iterdir()] == ["toy.npz"]
    assert load_dataset("toy")[0].shape == (3, 3)  # the server is down
    (cache / "adbench/toy.npz").write_text("my own file")
    with pytest.raises(ValueError, match="SHA-256 differs"):
        load_dataset("toy")


def test_every_public_set_matches_its_hash(real_data):
    for name in named._sources():
        assert real_data(name).samefile(named.fetch(name))
