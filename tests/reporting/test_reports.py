import csv
import shutil

import pytest
from playwright.sync_api import sync_playwright

from svdd_opt.comparison import compare
from svdd_opt.reporting import write_comparison_report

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
def test_the_pages_in_a_browser_wide_and_narrow(folder, plant, tmp_path, cli):
    plant(100, 10).rename(columns={"flow": NAMES[0], "pressure": NAMES[2]}).to_csv(tmp_path / "a.csv")
    assert cli("tune", tmp_path / "a.csv", "--label", "state", "--trials", 3, "--out", tmp_path / "out").status == 0
    quiet = ["--disable-background-networking", "--disable-component-update", "--disable-sync", "--disable-quic"]
    with sync_playwright() as playwright:
        page = playwright.chromium.launch(executable_path=shutil.which("chromium"), args=quiet).new_page()
        requests = []
        page.on("request", lambda request: requests.append(request.url))
        for report, lead, images in (
            (folder, "No significant difference", 9),
            (tmp_path / "out", "Expect a false-alarm", 4),
        ):
            for width in (1400, 360):
                page.set_viewport_size({"width": width, "height": 800})
                page.goto((report / "report.html").as_uri())
                assert page.inner_text(".lead").startswith(lead) and NAMES[0] in page.inner_text("body")
                assert page.locator("b, script").count() == 0
                assert page.evaluate("[...document.images].filter(image => image.naturalWidth).length") == images
                assert page.evaluate("document.documentElement.scrollWidth") <= width
    assert all(url.startswith("data:") or url.endswith("report.html") for url in requests)
