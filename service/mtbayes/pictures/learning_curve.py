"""A task's error over its number of labels, with the floor that it falls to."""

import numpy as np
from matplotlib.figure import Figure
from matplotlib.ticker import PercentFormatter, StrMethodFormatter

from mtbayes.arrays import Ints
from mtbayes.classify.learning_curve import LearningCurve
from mtbayes.pictures.canvas import COLOURS, caption, render


def curve_picture(curve: LearningCurve, task: int, name: str, label_counts: Ints) -> bytes:
    """Draw the curve from the least to the most of these numbers of labels and of today's."""
    today = int(curve.n_labels[task])
    least, most = min(label_counts.min(), today), max(label_counts.max(), today + 1)
    counts = np.union1d(np.geomspace(least + 1.0, most + 1.0, 100) - 1, [today])
    line, ends = curve.at(task, counts), curve.at(task, np.array([today, np.inf]))
    now, floor = ends.expected

    def draw(figure: Figure) -> None:
        plot = figure.subplots()
        plot.fill_between(counts, line.low, line.high, alpha=0.15, linewidth=0, label="90% interval")
        plot.plot(counts, line.expected, label="expected error")
        plot.plot(today, now, "o", color=COLOURS[0], label=f"today: {now:.1%}", clip_on=False)
        floor_text = f"floor: {floor:.1%} ({ends.low[1]:.1%} to {ends.high[1]:.1%})"
        plot.axhline(floor, linestyle="--", color=COLOURS[1], label=floor_text)
        plot.set_xscale("symlog", linthresh=1)
        plot.set(title=caption(name), xlabel="labels", ylabel="error", xlim=(least, most), ylim=(0, None))
        plot.xaxis.set_major_formatter(StrMethodFormatter("{x:,.0f}"))
        plot.yaxis.set_major_formatter(PercentFormatter(1))
        figure.legend(loc="outside lower center", ncols=2)

    return render(draw)
