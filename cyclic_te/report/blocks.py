"""What a page is made of. Everything here is plain text, which the template escapes."""

import io
import re
import warnings
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cache
from typing import Any, ClassVar
from urllib.parse import quote

import matplotlib.style
import numpy as np
from jinja2 import Environment, PackageLoader, StrictUndefined
from matplotlib.figure import Figure

# Text stays text in the SVG: it is smaller, and the browser finds a font for any script.
_SETTINGS = {"svg.fonttype": "none", "svg.hashsalt": "cyclic_te", "font.sans-serif": ["DejaVu Sans", "Verdana"]}
_COORDINATES = re.compile(r' (?:d|x|y)="[-\d\s.MLCQz]*"')
_TAG = re.compile(r"<[^>]+>\s*(?=<)|<[^>]+>")


@dataclass
class Text:
    kind: ClassVar[str] = "text"
    text: str
    is_note: bool = False


@dataclass
class Heading:
    kind: ClassVar[str] = "heading"
    text: str
    aside: str = ""
    anchor: str = ""


@dataclass
class Table:
    """Columns of text by title. Those in `words` align left and wrap; the rest hold figures."""

    kind: ClassVar[str] = "table"
    columns: Mapping[str, Sequence[Any]]
    words: Collection[str] = ()
    marked: Collection[int] = ()
    folded: str = ""  # if set, the table is folded away under this line

    @property
    def rows(self) -> list[tuple[Any, ...]]:
        return list(zip(*self.columns.values(), strict=True))


@dataclass
class Picture:
    source: str
    alt: str
    caption: str
    is_wide: bool


@dataclass
class Pictures:
    kind: ClassVar[str] = "pictures"
    pictures: list[Picture]
    beside: Table | None = None


Block = Text | Heading | Table | Pictures


@dataclass
class Section:
    anchor: str
    title: str
    blocks: list[Block] = field(default_factory=list)


def draw(function: Callable[..., Any], *args: Any, caption: str = "", size: tuple[float, float] = (5.6, 2.7),
         **options: Any) -> Picture:  # fmt: skip
    """One of `cyclic_te.plot`'s pictures as an embedded SVG, whatever the user's matplotlib settings.

    `size` is the width of the picture and the height of its axes, in inches. Labels and legend add to that height.
    """
    with matplotlib.style.context(["default", _SETTINGS]), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing|Matplotlib currently does not support")
        figure = Figure((size[0], size[1] + 3), dpi=72)
        ax = function(*args, ax=figure.add_subplot(), **options)
        # One pass, where a layout engine would draw the figure twice more.
        figure.tight_layout(pad=0.6)
        figure.set_layout_engine(None)
        below, above = figure.get_figheight() * np.array([figure.subplotpars.bottom, 1 - figure.subplotpars.top])
        height = below + size[1] + above
        figure.set_figheight(height)
        figure.subplots_adjust(bottom=below / height, top=1 - above / height)
        svg = io.StringIO()
        figure.savefig(svg, format="svg", metadata=dict.fromkeys(["Date", "Creator", "Format", "Type"]))
    source = "data:image/svg+xml," + quote(_compact(svg.getvalue()), safe=" /:=;,()")
    return Picture(source, ax.get_title("left").replace(r"\$", "$"), caption, size[0] > 7)


def _compact(svg: str) -> str:
    """Drop the preamble, the indentation and invisible decimals. Text between the tags is left as it is."""

    def tag(match: re.Match[str]) -> str:
        rounded = _COORDINATES.sub(lambda numbers: re.sub(r"(\.\d\d)\d+", r"\1", numbers[0]), match[0])
        return " ".join(rounded.split())

    return _TAG.sub(tag, svg[svg.index("<svg") :]).strip()


@cache
def _templates() -> Environment:
    loader = PackageLoader("cyclic_te.report")
    return Environment(loader=loader, autoescape=True, undefined=StrictUndefined, trim_blocks=True, lstrip_blocks=True)


def render(template: str, **content: Any) -> str:
    return _templates().get_template(template).render(**content)
