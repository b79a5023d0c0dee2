"""The style that all figures share, and saving them. pyplot is never imported."""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from io import BytesIO
from pathlib import Path
from typing import TYPE_CHECKING, Any

from iqc_certify.base.errors import InputError
from iqc_certify.base.files import PathLike, path_of, write_whole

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


def figure_format(path: PathLike) -> str:
    """The format that a file name asks for. Call it before a long computation, to fail early."""
    kind = path_of(path).suffix.lower()[1:]
    if kind not in _METADATA:
        raise InputError(f"cannot draw to {path}: its name must end in .png, .svg or .pdf")
    require_folder(path)
    return kind


def require_folder(path: PathLike) -> None:
    if not Path(path).parent.is_dir():
        raise InputError(f"cannot write {path}: its folder does not exist")


def plain(text: str) -> str:
    """A user's text as a label: matplotlib reads what stands between dollar signs as a formula."""
    return text.replace("$", r"\$")


@contextmanager
def drawing(
    path: PathLike | None = None, size: tuple[float, float] = (5.6, 3.8)
) -> Iterator["Figure"]:
    """A figure in the shared style, saved to `path`, if there is one, when the block ends."""
    from matplotlib import cycler, rc_context  # type: ignore[attr-defined]

    kind = None if path is None else figure_format(path)
    with rc_context({**STYLE, "axes.prop_cycle": cycler(color=COLOURS)}):
        figure = _figure_class()(figsize=size, layout="constrained")
        yield figure
        if path is not None and kind is not None:
            write_whole(path, _rendered(figure, kind))


def _rendered(figure: "Figure", kind: str, dpi: int = 200) -> bytes:
    from matplotlib import rc_context

    content = BytesIO()
    with rc_context(STYLE):
        figure.savefig(content, format=kind, dpi=dpi, metadata=_METADATA[kind])
    return content.getvalue()


@cache
def _figure_class() -> type["Figure"]:
    from matplotlib.figure import Figure

    class NotebookFigure(Figure):
        """A notebook shows a plain `Figure` only after pyplot has been loaded."""

        def _repr_png_(self) -> bytes:
            return _rendered(self, "png", dpi=110)

    return NotebookFigure
