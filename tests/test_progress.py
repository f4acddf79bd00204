import time

from svdd_opt import TunedSVDD, progress
from svdd_opt.progress import showing, stage
from tests.rigs import rig


def test_a_long_stage_keeps_showing_while_nothing_advances(monkeypatch, capsys):
    monkeypatch.setattr(progress, "_PATIENCE", 0.01)
    printed = ""
    with showing(), stage("Outer", 4, "parts") as advance, stage("Inner"):
        advance(1)
        for _ in range(1000):
            time.sleep(0.01)
            if (printed := printed + capsys.readouterr().err).count("1/4 parts") >= 2:
                break
    assert printed.count("1/4 parts") >= 2 and "Inner" not in printed


def test_every_stage_of_a_fit_shows_but_only_when_asked(monkeypatch, capsys):
    monkeypatch.setattr(progress, "_PATIENCE", 0.0)
    TunedSVDD(n_trials=2).fit(rig(100, 0))
    assert not capsys.readouterr().err
    with showing():
        TunedSVDD(n_trials=2).fit(rig(100, 0))
    printed = capsys.readouterr().err
    assert all(name in printed for name in ("Examining", "Searching", "Fitting", "Setting the limit"))
