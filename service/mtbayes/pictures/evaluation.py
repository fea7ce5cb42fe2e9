"""A model's recall and precision, beside its calibration curve."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from mtbayes.arrays import Floats
from mtbayes.limits import PICTURE_TASKS
from mtbayes.pictures.canvas import COLOURS, caption, render

_NAMED_CLASSES = 20
_TOP_INCHES, _PANEL_INCHES = 0.55, 2.4
_RANGE = (-0.02, 1.02)


@dataclass(frozen=True)
class TaskCurves:
    name: str
    by_class: Floats  # (K, 2), recall and precision; NaN where undefined
    by_threshold: Floats  # (P, 3), threshold, recall and precision
    calibration: Floats  # (B, 3), probability, observed share and rows


def evaluation_picture(tasks: Sequence[TaskCurves], classes: Sequence[object], positive: object) -> bytes:
    """Draw a pair of panels for each task. `positive` is the class that the curves are for, or None."""
    shown = tasks[:PICTURE_TASKS]
    claim = "the likeliest class" if positive is None else caption(positive, 20)
    gap, edge = (1.9, 0.12) if positive is None else (1.0, 0.06)  # the names of classes take more room
    height = _TOP_INCHES + (_PANEL_INCHES + gap) * len(shown) + 0.1

    def draw(figure: Figure) -> None:
        # The margins are fixed, as finding them would double the time.
        margins = {
            "left": edge,
            "right": 0.98,
            "top": 1 - _TOP_INCHES / height,
            "bottom": (gap + 0.1) / height,
        }
        margins |= {"wspace": 0.22, "hspace": gap / _PANEL_INCHES}
        panels = figure.subplots(len(shown), 2, squeeze=False, gridspec_kw=margins)
        for (left, right), task in zip(panels, shown, strict=True):
            if positive is None:
                _by_class(left, task.by_class, classes)
            else:
                _by_threshold(left, task.by_threshold, claim)
            left.set(title=caption(task.name), ylim=_RANGE)
            _calibration(right, task.calibration, claim)
        figure.legend(*figure.axes[0].get_legend_handles_labels(), loc="lower left", ncols=2)
        if len(shown) < len(tasks):
            figure.suptitle(f"first {len(shown)} of {len(tasks)} tasks", y=1 - 0.05 / height, fontsize=11)

    return render(draw, (8.4, height), arrange=False)


def _by_threshold(plot: Axes, points: Floats, claim: str) -> None:
    for column, name, style in ((1, "recall", ".-"), (2, "precision", ".--")):
        plot.plot(points[:, 0], points[:, column], style, label=name, markersize=3)
    plot.set(xlabel=f"threshold on the probability of {claim}", xlim=_RANGE)


def _by_class(plot: Axes, values: Floats, classes: Sequence[object]) -> None:
    places = np.arange(len(classes))
    for column, name, marker in ((0, "recall", "o"), (1, "precision", "x")):
        plot.plot(places, values[:, column], marker, label=name)
    if len(classes) <= _NAMED_CLASSES:
        plot.set_xticks(places, [caption(label, 12) for label in classes], rotation=45, ha="right")
    plot.set(xlabel="class")


def _calibration(plot: Axes, points: Floats, claim: str) -> None:
    claimed, observed, counts = points.T
    plot.plot([0, 1], [0, 1], ":", color=COLOURS[-1])
    plot.plot(claimed, observed, color=COLOURS[2])
    plot.scatter(claimed, observed, 8 + 120 * counts / counts.max(), color=COLOURS[2], clip_on=False)
    plot.set(title="calibration", xlabel=f"probability of {claim}", ylabel="share that had it")
    plot.set(xlim=_RANGE, ylim=_RANGE)
