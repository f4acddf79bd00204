"""The adapters in docs/optimizers.md, where their libraries are installed."""

import re
from pathlib import Path

import pytest

from svdd_opt.search import Float, Study

PAGE = (Path(__file__).parents[2] / "docs/optimizers.md").read_text(encoding="utf-8")


@pytest.mark.parametrize("library", ["mealpy", "nevergrad"])
def test_an_adapter_searches_and_resumes(library, tmp_path):
    pytest.importorskip(library)
    [text] = [block for block in re.findall(r"```py\n(.*?)```", PAGE, re.DOTALL) if library in block]
    exec(text, scope := {})
    optimizer, space = scope[re.match(r"def (\w+)", text)[1]], {"x": Float(-1, 3), "y": Float(-1, 3)}

    def study(path):
        return Study(lambda params: params["x"] ** 2 + params["y"] ** 2, space, optimizer, 5, path)

    study(tmp_path).run(150, timeout=0)
    resumed = study(tmp_path).run(150)
    assert resumed.trials == study(None).run(150).trials and resumed.reproduce() == 150 and resumed.best.loss < 0.1
