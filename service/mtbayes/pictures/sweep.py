"""Sweeps: a curve per task over one parameter, or a map per task over two."""

import math
from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.ticker import PercentFormatter, ScalarFormatter

from mtbayes.arrays import Floats
from mtbayes.pictures.canvas import COLOURS, caption, render

_DASHES = ["-", "--", "-.", ":", (0, (5, 1, 1, 1, 1, 1))]  # so that curves that coincide both show
_BOUNDARY_COLOUR = COLOURS[1]


@dataclass(frozen=True)
class Scale:
    name: str
    values: Floats
    logarithmic: bool


@dataclass(frozen=True)
class Boundary:
    """The phase boundary is where the eigenvalue is 1, on a grid of its own."""

    x: Floats
    y: Floats
    eigenvalues: Floats  # (T, cells)


def curves(x: Scale, risks: Mapping[str, Floats]) -> bytes:
    def draw(figure: Figure) -> None:
        axes = figure.subplots()
        marker = "o" if len(x.values) <= 12 else None
        lines = [
            axes.plot(x.values, risk, linestyle=_DASHES[at % len(_DASHES)], linewidth=2.2, marker=marker)[0]
            for at, risk in enumerate(risks.values())
        ]
        _label(axes, x)
        axes.set(ylabel="Bayes risk", ylim=(0, None))
        axes.yaxis.set_major_formatter(PercentFormatter(1))
        axes.grid(alpha=0.25)
        names = [caption(name) for name in risks]
        figure.legend(
            lines, names, loc="outside upper center", ncols=max(70 // (max(map(len, names)) + 4), 1)
        )

    return render(draw)


def maps(x: Scale, y: Scale, risks: Mapping[str, Floats], boundary: Boundary) -> bytes:
    n_columns = math.ceil(math.sqrt(len(risks)))
    n_rows = math.ceil(len(risks) / n_columns)

    def draw(figure: Figure) -> None:
        panels = [figure.add_subplot(n_rows, n_columns, at + 1) for at in range(len(risks))]
        crossed = False
        for axes, (name, risk), eigenvalue in zip(panels, risks.items(), boundary.eigenvalues, strict=True):
            cells = risk.reshape(len(x.values), len(y.values)).T
            mesh = axes.pcolormesh(
                _edges(x), _edges(y), cells, vmin=0, vmax=0.5, cmap="cividis", rasterized=True
            )
            _label(axes, x, y)
            axes.set_title(caption(name))
            if (eigenvalue < 1).any() and (eigenvalue > 1).any():
                crossed, heights = True, eigenvalue.reshape(len(boundary.x), len(boundary.y)).T
                axes.contour(boundary.x, boundary.y, heights, [1], colors=_BOUNDARY_COLOUR, linewidths=2.2)
        figure.colorbar(mesh, ax=panels, label="Bayes risk", format=PercentFormatter(1, decimals=0))
        if crossed:
            line = Line2D([], [], color=_BOUNDARY_COLOUR, linewidth=2.2)
            text = "Phase boundary: on its yellow side, no method beats guessing"
            figure.legend([line], [text], loc="outside lower center")

    return render(draw, (max(4 * n_columns + 1.2, 6.4), 3.6 * n_rows + 0.6))


def _edges(scale: Scale) -> Floats:
    """Of the cells, which are evenly spaced on their scale."""
    first, last = scale.values[[0, -1]]
    if scale.logarithmic:
        first, last = np.log(np.maximum([first, last], 0.5 if min(first, last) == 0 else 0))  # a count of 0
    half = (last - first) / (len(scale.values) - 1) / 2 if last != first else 0.05 * (abs(first) or 1)
    edges = np.linspace(first - half, last + half, len(scale.values) + 1)
    return np.exp(edges) if scale.logarithmic else edges


def _label(axes: Axes, x: Scale, y: Scale | None = None) -> None:
    for scale, axis, set_scale in ((x, axes.xaxis, axes.set_xscale), (y, axes.yaxis, axes.set_yscale)):
        if scale is not None:
            axis.set_label_text(caption(scale.name, 48))
            if scale.logarithmic and (scale.values > 0).any():
                set_scale("log")
                # The usual labels are formulas, which are switched off.
                axis.set_major_formatter("{x:g}")
                wide = scale.values.max() > 10 * scale.values.min()
                axis.set_minor_formatter("" if wide else ScalarFormatter())
