import csv
import shutil

import pytest
from matplotlib.figure import Figure
from playwright.sync_api import sync_playwright

from svdd_opt import reporting
from svdd_opt.comparison import compare, load_results, paper_table
from svdd_opt.reporting import latex_table, write_comparison_report

NAMES = ["<b>bold</b>", "=1+1", "$x_1^{"]


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("report")
    experiment = {
        "name": "<script>document.title='ran'</script>",
        "budget": 8,
        "seeds": 2,
        "datasets": [{"name": "banana", "title": title} for title in NAMES],
        "optimizers": [
            {"name": name, "title": title} for name, title in zip(("random", "pso", "ga"), NAMES, strict=True)
        ],
        "models": [{"space": {"C": {"low": 1e-4, "high": 1, "log": True}}}],  # the small costs fail
    }
    write_comparison_report(compare(experiment, folder), folder)
    return folder


def test_figures_and_tables_are_files_too_and_names_stay_text(folder):
    for name in ("regret", "regret_by_seconds", "targets", "ranks", "critical_difference_test", "searched"):
        assert (folder / f"figures/{name}.png").read_bytes()[1:4] == b"PNG"
        assert (folder / f"figures/{name}.pdf").read_bytes()[:4] == b"%PDF"
    latex = (folder / "tables/test_scores.tex").read_text()
    assert r"\$x\_1\textasciicircum{}\{" in latex and "<" not in latex
    assert "C must be at least" in (folder / "tables/failures.csv").read_text()
    for path in folder.rglob("*.csv"):
        assert not any(cell.startswith("=") for row in csv.reader(path.read_text().splitlines()) for cell in row)


def test_report_redraws_the_same_page(folder, cli):
    page = (folder / "report.html").read_bytes()
    (folder / "report.html").unlink()
    assert cli("report", folder).status == 0 and (folder / "report.html").read_bytes() == page


@pytest.mark.skipif(not shutil.which("chromium"), reason="needs chromium on PATH")
def test_the_page_in_a_browser_wide_and_narrow(folder):
    quiet = ["--disable-background-networking", "--disable-component-update", "--disable-sync", "--disable-quic"]
    with sync_playwright() as playwright:
        page = playwright.chromium.launch(executable_path=shutil.which("chromium"), args=quiet).new_page()
        requests = []
        page.on("request", lambda request: requests.append(request.url))
        for width in (1400, 360):
            page.set_viewport_size({"width": width, "height": 800})
            page.goto((folder / "report.html").as_uri())
            assert page.inner_text(".lead").startswith("No significant") and NAMES[0] in page.inner_text("body")
            assert page.locator("b, script").count() == 0 and page.locator("td strong").count() >= 8
            assert page.evaluate("[...document.images].filter(image => image.naturalWidth).length") == 11
            assert page.evaluate("document.documentElement.scrollWidth") <= width
    assert all(url.startswith("data:") or url.endswith("report.html") for url in requests)


def test_every_figure_is_a_function_that_takes_an_axes(folder):
    results = load_results(folder)
    calls = {"plot_best_losses": [NAMES[1]], "plot_searched": ["C"], "plot_regret": ["seconds"]}
    for name in (
        *calls,
        "plot_critical_difference",
        "plot_ranks",
        "plot_targets",
        "plot_validation_gap",
        "plot_winners",
    ):
        ax = Figure().add_subplot()
        assert getattr(reporting, name)(results, *calls.get(name, ()), ax=ax) is ax and ax.has_data()


def test_twelve_optimizers_each_look_different():
    optimizers = [{"name": "pso", "title": f"pso {size}", "options": {"swarm_size": size}} for size in range(2, 14)]
    results = compare({"datasets": ["banana"], "budget": 3, "seeds": 1, "optimizers": optimizers, "focus": "PSO 5"})
    lines = reporting.plot_regret(results, ax=Figure().add_subplot()).lines
    assert len({line.get_color() for line in lines}) == len({line.get_marker() for line in lines}) == 12
    assert len(reporting.plot_critical_difference(results, ax=Figure().add_subplot()).get_yticklabels()) == 12


def test_the_table_for_a_paper_by_hand():
    results = compare({"datasets": ["banana", "circle"], "budget": 1, "seeds": 2, "optimizers": ["pso", "random"]})
    results.scores["test"] = [0.9, 0.5, 0.1, 0.7, 0.5, 0.1, 0.6, 0.6, 0.2, 0.6, 0.6, 0.2]
    assert latex_table(paper_table(results)).splitlines()[2:-2] == [
        r"dataset & pso & random & (untuned) \\",
        r"\midrule",
        r"banana & \textbf{0.8000 $\pm$ 0.1414} & 0.5000 $\pm$ 0.0000 & 0.1000 $\pm$ 0.0000 \\",
        r"circle & \textbf{0.6000 $\pm$ 0.0000} & \textbf{0.6000 $\pm$ 0.0000} & 0.2000 $\pm$ 0.0000 \\",
        r"\midrule",
        r"Mean rank & \textbf{1.25} & 1.75 &  \\",
    ]
