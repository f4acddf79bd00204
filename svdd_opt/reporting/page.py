"""A self-contained HTML page of sections with text, figures and tables; and the same tables as LaTeX."""

import base64
import io
import math
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

import jinja2
import pandas as pd
from matplotlib.figure import Figure

from svdd_opt.files import write_text
from svdd_opt.reporting import style

_LATEX = {character: "\\" + character for character in "&%$#_{}"} | {
    "\\": r"\textbackslash{}",
    "~": r"\textasciitilde{}",
    "^": r"\textasciicircum{}",
    "<": r"\textless{}",
    ">": r"\textgreater{}",
    "|": r"\textbar{}",
    "[": "{[}",  # after a line break it would open an optional argument
    "*": "{*}",
    "\n": " ",
    "±": r"$\pm$",
}


@dataclass(frozen=True)
class Section:
    title: str
    paragraphs: Sequence[str] = ()
    figures: dict[str, Figure] = field(default_factory=dict)  # by file name
    tables: dict[str, pd.DataFrame] = field(default_factory=dict)
    code: str = ""
    code_title: str = "Show all settings"


def _cell_text(value: object) -> str:
    if isinstance(value, bool):
        return "yes" if value else "no"
    if not isinstance(value, float):
        return "none" if value is None else str(value)
    if not math.isfinite(value):
        return "n/a" if math.isnan(value) else "never"
    return f"{value:.4f}" if value == 0 or 0.001 <= abs(value) < 100 else f"{value:.4g}"


def _column_text(column: pd.Series) -> list[str]:
    values = column.tolist()
    counts = column.dtype.kind == "f" and all(value.is_integer() or math.isinf(value) for value in values)
    return [_cell_text(int(value) if counts and math.isfinite(value) else value) for value in values]


@dataclass(frozen=True)
class _Cells:
    names: list[str]
    numeric: list[bool]
    rows: list[tuple[str, ...]]
    bold: set[tuple[int, int]]
    foot: int  # the number of the first row that sums up the others


def _cells(table: pd.DataFrame) -> _Cells:
    """`table.attrs` may give the "bold" cells, the count of columns with "labels", and of rows at the "foot".

    On the page, a "folded" table opens on a click, and a "stacked" one has a line per cell where the screen is narrow.
    """
    labels = table.attrs.get("labels")
    return _Cells(
        [str(name) if labels else str(name).replace("_", " ") for name in table.columns],
        [dtype.kind in "biuf" if labels is None else place >= labels for place, dtype in enumerate(table.dtypes)],
        list(zip(*(_column_text(column) for _, column in table.items()), strict=True)),
        set(table.attrs.get("bold", ())),
        len(table) - table.attrs.get("foot", 0),
    )


def latex_table(table: pd.DataFrame) -> str:
    """A tabular for the booktabs package."""
    cells, escapes = _cells(table), str.maketrans(_LATEX)

    def line(number: int, row: Sequence[str]) -> str:
        texts = (cell.translate(escapes) for cell in row)
        shown = (rf"\textbf{{{text}}}" if (number, place) in cells.bold else text for place, text in enumerate(texts))
        return (r"\midrule" + "\n" if number in (0, cells.foot) else "") + " & ".join(shown) + r" \\"

    alignment = "".join("r" if numeric else "l" for numeric in cells.numeric)
    body = [line(number, row) for number, row in enumerate([cells.names, *cells.rows], -1)]
    return "\n".join([rf"\begin{{tabular}}{{{alignment}}}", r"\toprule", *body, r"\bottomrule", r"\end{tabular}", ""])


def png_bytes(picture: Figure) -> bytes:
    buffer = io.BytesIO()
    style.render(picture, buffer)
    return buffer.getvalue()


def write_page(path: Path, title: str, lead: str, sections: Sequence[Section]) -> dict[str, bytes]:
    """Write the page, and return its figures as PNG."""
    images = {name: png_bytes(picture) for section in sections for name, picture in section.figures.items()}
    environment = jinja2.Environment(loader=jinja2.PackageLoader("svdd_opt.reporting", "."), autoescape=True)
    encoded = {name: base64.b64encode(image).decode() for name, image in images.items()}
    html = environment.get_template("page.html").render(
        title=title, lead=lead, sections=sections, images=encoded, cells=_cells
    )
    write_text(path, html)
    return images


def is_our_page(path: Path, title_start: str) -> bool:
    """Whether `write_page` wrote this file, under such a title."""
    if not path.is_file():
        return False
    with path.open("rb") as stream:
        head = stream.read(2000)
    return f"<title>{title_start}".encode() in head and b'<link rel="icon" href="data:,">' in head
