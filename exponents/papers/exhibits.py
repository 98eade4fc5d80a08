"""The parts of the document: sections that hold tables and figures."""

from dataclasses import dataclass
from pathlib import Path

import matplotlib
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from exponents.display.latex import wrapped
from exponents.results.table import Table

# Wider than the page, so that lettering shrinks to the size of the text.
_WIDTH_INCHES = 9.0


@dataclass(frozen=True)
class Exhibit:
    """A table or a figure. ``name`` is the stem of its files and its LaTeX label."""

    name: str
    caption: str
    content: Table | Figure

    def write(self, folder: Path) -> list[Path]:
        """Write a float that can be ``\\input``, with its drawing or its data."""
        source = folder / f"{self.name}.tex"
        if isinstance(self.content, Table):
            companion = source.with_suffix(".csv")
            companion.write_text(self.content.to_csv(), encoding="utf-8")
            latex = self.content.to_latex(caption=self.caption, label=self.name)
        else:
            companion = source.with_suffix(".pdf")
            with matplotlib.rc_context({"pdf.fonttype": 42}):  # Publishers refuse Type 3 fonts.
                self.content.savefig(companion, metadata={"CreationDate": None})
            share = self.content.get_figwidth() / _WIDTH_INCHES
            graphic = rf"\includegraphics[width={share:.2f}\linewidth]{{{self.name}}}"
            latex = wrapped("figure", [graphic], self.caption, self.name, standalone=False)
        source.write_text(latex + "\n", encoding="utf-8")
        return [source, companion]


@dataclass(frozen=True)
class Section:
    """One experiment; ``text`` is LaTeX."""

    title: str
    text: str
    exhibits: list[Exhibit]


def panels(mosaic: str, height: float = 3.3) -> tuple[Figure, list[Axes]]:
    """A figure and its axes, laid out like ``"ab"``. Pyplot is not used, so no state is left."""
    width = _WIDTH_INCHES if len(mosaic) > 1 else 0.62 * _WIDTH_INCHES
    figure = Figure(figsize=(width, height), layout="constrained")
    return figure, list(figure.subplot_mosaic(mosaic).values())


def drop_legend(ax: Axes) -> None:
    if (legend := ax.get_legend()) is not None:
        legend.remove()
