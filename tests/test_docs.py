"""The examples of the manual run, its links lead somewhere, and its signatures are the real ones."""

import inspect
import re
import shlex
from pathlib import Path

import pytest
from matplotlib.figure import Figure

import svdd_opt
from svdd_opt import comparison, data, reporting, search, tuning

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", ROOT / "results/README.md", *sorted((ROOT / "docs").glob("*.md"))]
USE_THE_PUMP_FILES = {"README.md", "monitoring.md", "stored-files.md"}  # which the first example of tuning.md writes


def examples(page):
    """Blocks marked `text` are output, set-up or long runs, and are left out."""
    return re.findall(r"```(python|sh|toml)\n(.*?)```", page.read_text(encoding="utf-8"), re.DOTALL)


@pytest.mark.parametrize("page", [page for page in PAGES if examples(page)], ids=lambda page: page.name)
def test_examples_run(page, plant, tmp_path, monkeypatch, cli):
    monkeypatch.chdir(tmp_path)
    save = Figure.savefig  # figures are built but saved blank: rendering is slow, and the reports' tests cover it
    monkeypatch.setattr(Figure, "savefig", lambda _, *args, **options: save(Figure((1, 1)), *args, **options))
    plant(150, seed=2).to_csv("normal_run.csv", index=False)
    plant(60, 10, seed=3).to_csv("today.csv", index=False)
    if page.name in USE_THE_PUMP_FILES:
        exec(examples(ROOT / "docs/tuning.md")[0][1], {})
    scope = {"__name__": "__main__"}
    for language, text in examples(page):
        if language == "python":
            exec(compile(text, page.name, "exec"), scope)
        elif language == "toml":
            Path(text.split()[1]).write_text(text)
        else:
            for line in text.replace("\\\n", " ").splitlines():
                program, *arguments = shlex.split(line, comments=True)
                done = cli(*arguments)
                assert program.endswith("svdd-opt") and done.status == 0, done.err


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for target, anchor in re.findall(r"\]\((?!http)([^)#]+)#?([^)]*)\)", page.read_text(encoding="utf-8")):
        assert (page.parent / target).exists(), target
        if anchor:
            headings = re.findall(r"^#+ (.*)", (page.parent / target).read_text(encoding="utf-8"), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings]


def test_the_api_page_names_real_parameters():
    modules = (svdd_opt, search, tuning, comparison, data, reporting)
    public = {name: getattr(module, name) for module in modules for name in module.__all__}
    calls = re.findall(r"`(\w+)\(([\w, ]+)\)`", (ROOT / "docs/api.md").read_text(encoding="utf-8"))
    documented = [(name, listed.split(", ")) for name, listed in calls if name in public]
    assert len(documented) > 20
    for name, parameters in documented:
        assert set(parameters) <= inspect.signature(public[name]).parameters.keys(), name
