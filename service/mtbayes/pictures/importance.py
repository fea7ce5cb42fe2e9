"""Bars of the columns that matter most, in a panel for each task."""

from collections.abc import Mapping, Sequence

import numpy as np
from matplotlib.figure import Figure

from mtbayes.pictures.canvas import COLOURS, caption, render

_MAX_PANELS, _ACROSS, _MAX_BARS = 9, 3, 12


def importance_picture(tasks: Mapping[str, Sequence[tuple[str, float, float]]]) -> bytes:
    """Draw each task's columns, which come in order as a name, an importance and its standard error."""
    shown = [(name, columns[:_MAX_BARS]) for name, columns in tasks.items() if columns][:_MAX_PANELS]
    across = min(max(len(shown), 1), _ACROSS)
    down, n_bars = max(-(-len(shown) // across), 1), max((len(columns) for _, columns in shown), default=0)

    def draw(figure: Figure) -> None:
        first = None
        for at, (task, columns) in enumerate(shown, 1):
            plot = figure.add_subplot(down, across, at, sharex=first)
            first, (names, rises, errors) = first or plot, zip(*columns, strict=True)
            plot.barh(
                range(len(names)), rises, xerr=2 * np.array(errors), color=COLOURS[0], ecolor=COLOURS[-1]
            )
            plot.set_yticks(range(len(names)), [caption(name, 22) for name in names])
            plot.set(title=caption(task), ylim=(n_bars - 0.4, -0.6))
        figure.supxlabel(
            "Rise in held-out log loss when shuffled, with two standard errors", fontsize="medium"
        )
        if len(shown) < len(tasks):
            figure.suptitle(f"{len(shown)} of {len(tasks)} tasks", fontsize="medium")

    return render(draw, (max(4.2 * across, 6.4), 0.5 + down * (0.8 + 0.26 * n_bars)))
