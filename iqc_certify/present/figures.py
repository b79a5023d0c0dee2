"""The style that all figures share, and saving them. pyplot is never imported."""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from io import BytesIO
from typing import TYPE_CHECKING, Any

from iqc_certify.base.errors import InputError
from iqc_certify.base.files import IMAGES, Kind, PathLike, check_output, path_of, write_whole

if TYPE_CHECKING:
    from matplotlib.figure import Figure

# Okabe and Ito's colours, which colour-blind readers can tell apart.
COLOURS = ("#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9", "#000000")
STYLE: dict[Any, Any] = {
    "axes.grid": True,
    "axes.axisbelow": True,
    "axes.spines.right": False,
    "axes.spines.top": False,
    "font.family": "STIXGeneral",
    "font.size": 11,
    "grid.color": "0.9",
    "legend.fontsize": 10,
    "legend.frameon": False,
    "lines.linewidth": 1.5,
    "mathtext.fontset": "stix",
    "pdf.fonttype": 42,  # publishers refuse Type 3 fonts
    "svg.hashsalt": "iqc-certify",
    "text.usetex": False,
}
# Without a date, the same figure is the same file.
_METADATA: dict[str, dict[str, None]] = {
    "png": {},
    "svg": {"Date": None},
    "pdf": {"CreationDate": None},
}


def image_kind(path: PathLike) -> Kind:
    """The kind of image that a file name asks for."""
    if _format(path) not in IMAGES:
        raise InputError(f"cannot draw to {path}: its name must end in .png, .svg or .pdf")
    return IMAGES[_format(path)]


def _format(path: PathLike) -> str:
    return path_of(path).suffix.lower()[1:]


def plain(text: str) -> str:
    """A user's text as a label: matplotlib reads what stands between dollar signs as a formula."""
    return text.replace("$", r"\$")


@contextmanager
def drawing(
    path: PathLike | None = None, size: tuple[float, float] = (5.6, 3.8)
) -> Iterator["Figure"]:
    """A figure in the shared style, saved to `path`, if there is one, when the block ends."""
    from matplotlib import cycler, rc_context  # type: ignore[attr-defined]

    if path is not None:
        check_output(path, image_kind(path))
    with rc_context({**STYLE, "axes.prop_cycle": cycler(color=COLOURS)}):
        figure = _figure_class()(figsize=size, layout="constrained")
        yield figure
        if path is not None:
            write_whole(path, _rendered(figure, _format(path)), image_kind(path))


def _rendered(figure: "Figure", format: str, dpi: int = 200) -> bytes:
    from matplotlib import rc_context

    content = BytesIO()
    with rc_context(STYLE):
        figure.savefig(content, format=format, dpi=dpi, metadata=_METADATA[format])
    return content.getvalue()


@cache
def _figure_class() -> type["Figure"]:
    from matplotlib.figure import Figure

    class NotebookFigure(Figure):
        """A notebook shows a plain `Figure` only after pyplot has been loaded."""

        def _repr_png_(self) -> bytes:
            return _rendered(self, "png", dpi=110)

    return NotebookFigure
