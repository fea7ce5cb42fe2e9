"""Sweeps: a curve per task over one parameter, or a map per task over two."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
from contourpy import contour_generator
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.colors import to_rgb
from matplotlib.figure import Figure
from matplotlib.patches import Patch
from matplotlib.ticker import LogLocator, MaxNLocator, PercentFormatter, ScalarFormatter
from numpy.typing import NDArray

from mtbayes.arrays import Bools, Floats
from mtbayes.pictures.canvas import COLOURS, caption, render

_DASHES = ["-", "--", "-.", ":", (0, (5, 1, 1, 1, 1, 1))]  # so that curves that coincide both show
_BOUNDARY_STYLE: dict[str, Any] = {"color": COLOURS[1], "linewidth": 2.2, "solid_capstyle": "butt"}
# In inches: a map, the step from one to the next, the margins around them all, and a tick.
_WIDTH, _HEIGHT, _ACROSS, _DOWN = 3.4, 2.8, 3.7, 3.25
_LEFT, _RIGHT, _BELOW, _TICK = 1.0, 1.0, 1.05, 0.05
_KEY_LINE = 0.22
_HARD_COLOUR, _HARD_OPACITY = "#e0409a", 0.55
_HARD_PHASE = "Hard phase: no fast method is known to reach the Bayes risk"
_PAPER_BOUNDARY = "Phase boundary: on its yellow side, no method beats guessing"
_GENERAL_BOUNDARY = "Phase boundary: where message passing starts to beat guessing"
_MOST_PIXELS = 1000  # along a side of a map


@dataclass(frozen=True)
class Scale:
    name: str
    values: Floats
    logarithmic: bool

    @property
    def order(self) -> slice:
        """Return the cells to draw, from the lowest value to the highest."""
        stride = math.ceil(len(self.values) / _MOST_PIXELS)
        return slice(None, None, stride if self.values[0] <= self.values[-1] else -stride)

    def fraction(self, values: Floats) -> Floats:
        """Return how far along a map the values lie. Its cells are evenly spaced on this scale."""
        low, high = self._straightened(np.sort(self.values[[0, -1]]))
        if low == high:  # the one value fills the map
            return (np.arange(len(values)) + 0.5) / len(values)
        n_cells = len(self.values)
        fractions: Floats = (
            (self._straightened(values) - low) / (high - low) * (n_cells - 1) + 0.5
        ) / n_cells
        return fractions

    def ticks(self) -> Floats:
        low, high = self.values.min(), self.values.max()
        locator: Any = MaxNLocator(5, steps=[1, 2, 5, 10])
        if self.logarithmic and 0 < 10 * low < high:
            locator = LogLocator(subs=(1, 2, 5) if high < 100 * low else (1,), numticks=6)
        ticks: Floats = locator.tick_values(low, high)
        slack = 1e-9 * abs(ticks)
        ticks = ticks[(low - slack <= ticks) & (ticks <= high + slack)]
        return ticks if low < high and len(ticks) else self.values[:1]

    def _straightened(self, values: Floats) -> Floats:
        least = 0.5 if self.values.min() == 0 else 0  # a count may round to 0
        return np.log(np.maximum(values, least)) if self.logarithmic else values


@dataclass(frozen=True)
class Boundary:
    """The phase boundary is where the eigenvalue is 1, on a grid of its own."""

    x: Floats
    y: Floats
    eigenvalues: Floats  # (T, cells)


def curves(x: Scale, risks: Mapping[str, Floats], reached: Mapping[str, Floats]) -> bytes:
    """`reached` has the risks of message passing, or is empty in the paper's model."""

    def draw(figure: Figure) -> None:
        axes = figure.subplots()
        marker = "o" if len(x.values) <= 12 else None
        lines = [
            axes.plot(x.values, risk, linestyle=_DASHES[at % len(_DASHES)], linewidth=2.2, marker=marker)[0]
            for at, risk in enumerate(risks.values())
        ]
        hard = [name for name in reached if (reached[name] > risks[name]).any()]
        for line, name in zip(lines, risks, strict=True):
            if name in hard:
                axes.fill_between(
                    x.values, risks[name], reached[name], color=_HARD_COLOUR, alpha=0.3, linewidth=0
                )
                axes.plot(x.values, reached[name], color=line.get_color(), linewidth=0.8)
        if hard:
            text = f"{_HARD_PHASE}.\nThe thin line is message passing."
            figure.legend([Patch(color=_HARD_COLOUR, alpha=0.3)], [text], loc="outside lower center")
        axes.set_xlabel(caption(x.name, 48))
        if x.logarithmic and (x.values > 0).any():
            axes.set_xscale("log")
            axes.xaxis.set_major_formatter("{x:g}")  # the usual labels are formulas, which are switched off
            axes.xaxis.set_minor_formatter("" if x.values.max() > 10 * x.values.min() else ScalarFormatter())
        axes.set(ylabel="Bayes risk", ylim=(0, None))
        axes.yaxis.set_major_formatter(PercentFormatter(1))
        axes.grid(alpha=0.25)
        names = [caption(name) for name in risks]
        figure.legend(
            lines, names, loc="outside upper center", ncols=max(70 // (max(map(len, names)) + 4), 1)
        )

    return render(draw)


def maps(
    x: Scale, y: Scale, risks: Mapping[str, Floats], reached: Mapping[str, Floats], boundary: Boundary
) -> bytes:
    """They all lie on one sheet that is measured in inches. Axes for each would take ten times as long."""
    n_columns = math.ceil(math.sqrt(len(risks)))
    n_rows = math.ceil(len(risks) / n_columns)
    hard = {name: reached.get(name, risk) > risk for name, risk in risks.items()}
    any_hard = any(cells.any() for cells in hard.values())
    below = _BELOW + _KEY_LINE * any_hard
    width, height = _LEFT + n_columns * _ACROSS + _RIGHT, below + n_rows * _DOWN
    levels = _levels(risks) if reached else np.linspace(0, 0.5, 6)

    def as_drawn(cells: NDArray[Any]) -> NDArray[Any]:
        return cells.reshape(len(x.values), -1)[x.order, y.order].T

    def draw(figure: Figure) -> None:
        sheet = figure.add_axes((0, 0, 1, 1), xlim=(0, width), ylim=(0, height), autoscale_on=False)
        sheet.set_axis_off()
        crossed = False
        for at, ((name, risk), eigenvalue) in enumerate(
            zip(risks.items(), boundary.eigenvalues, strict=True)
        ):
            row, column = divmod(at, n_columns)
            left, bottom = _LEFT + column * _ACROSS, below + (n_rows - 1 - row) * _DOWN
            _paint(sheet, as_drawn(risk) / levels[-1], as_drawn(hard[name]), left, bottom, _WIDTH)
            sheet.text(left + _WIDTH / 2, bottom + _HEIGHT + 0.08, caption(name), ha="center", size="large")
            if (eigenvalue < 1).any() and (eigenvalue > 1).any():
                across, up = left + _WIDTH * x.fraction(boundary.x), bottom + _HEIGHT * y.fraction(boundary.y)
                heights = np.ma.masked_invalid(eigenvalue.reshape(len(across), -1).T)
                for line in contour_generator(across, up, heights).lines(1):
                    crossed = True
                    sheet.plot(*np.asarray(line).T, **_BOUNDARY_STYLE)
            if column == 0:
                _ruler(sheet, left, bottom + _HEIGHT * y.fraction(y.ticks()), _numbers(y.ticks()), -1)
                sheet.text(0.1, bottom + _HEIGHT / 2, caption(y.name, 36), rotation=90, va="center")
            if at + n_columns >= len(risks):
                for place, text in zip(
                    left + _WIDTH * x.fraction(x.ticks()), _numbers(x.ticks()), strict=True
                ):
                    sheet.plot([place, place], [bottom, bottom - _TICK], color="black", linewidth=0.8)
                    sheet.text(place, bottom - 2 * _TICK, text, ha="center", va="top")
                sheet.text(left + _WIDTH / 2, bottom - 0.5, caption(x.name, 42), ha="center")
        _colour_bar(sheet, width - _RIGHT, height - _DOWN, levels)
        _key(sheet, (_GENERAL_BOUNDARY if reached else _PAPER_BOUNDARY) if crossed else None, any_hard)

    return render(draw, (width, height), arrange=False)


def _levels(risks: Mapping[str, Floats]) -> Floats:
    """Choose round risks from 0 to the highest, as guessing is no longer an error of one half."""
    highest = max(np.nan_to_num(risk).max() for risk in risks.values()) or 0.5
    locator: Any = MaxNLocator(5, steps=[1, 2, 5, 10])
    levels: Floats = locator.tick_values(0, highest)
    return levels


def _colour_bar(sheet: Axes, left: float, bottom: float, levels: Floats) -> None:
    _paint(sheet, np.linspace(0, 1, 256)[:, None], np.zeros((256, 1), bool), left, bottom, 0.15)
    percents = [f"{number}%" for number in _numbers(100 * levels)]
    _ruler(sheet, left + 0.15, bottom + np.linspace(0, _HEIGHT, len(levels)), percents, 1)
    sheet.text(left + 0.72, bottom + _HEIGHT / 2, "Bayes risk", rotation=90, va="center")


def _key(sheet: Axes, boundary: str | None, any_hard: bool) -> None:
    """Say at the foot what the line and the tint mean."""
    if boundary:
        height = 0.2 + _KEY_LINE * any_hard
        sheet.plot([0.3, 0.6], [height, height], **_BOUNDARY_STYLE)
        sheet.text(0.7, height, boundary, va="center")
    if any_hard:
        sheet.fill_between([0.3, 0.6], 0.13, 0.27, color=_HARD_COLOUR, alpha=0.7, linewidth=0)
        sheet.text(0.7, 0.2, _HARD_PHASE, va="center")


def _paint(sheet: Axes, shades: Floats, hard: Bools, left: float, bottom: float, width: float) -> None:
    """Draw a pixel for each cell, which the viewer enlarges. Shades run from 0 to 1."""
    colours = colormaps["cividis"](shades, bytes=True)
    colours[hard, :3] = (1 - _HARD_OPACITY) * colours[hard, :3] + _HARD_OPACITY * 255 * np.array(
        to_rgb(_HARD_COLOUR)
    )
    extent = (left, left + width, bottom, bottom + _HEIGHT)
    sheet.imshow(colours, extent=extent, origin="lower", aspect="auto", interpolation="none")


def _ruler(sheet: Axes, edge: float, heights: Floats, texts: list[str], side: int) -> None:
    """Ticks and their labels on the left (-1) or the right (1) of a vertical edge."""
    for height, text in zip(heights, texts, strict=True):
        sheet.plot([edge, edge + side * _TICK], [height, height], color="black", linewidth=0.8)
        sheet.text(edge + 2 * side * _TICK, height, text, ha="left" if side > 0 else "right", va="center")


def _numbers(ticks: Floats) -> list[str]:
    return [f"{tick:g}" for tick in ticks]
