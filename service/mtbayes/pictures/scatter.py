"""Rows as points in a plane: clusters, or an embedding."""

from collections.abc import Sequence

import numpy as np
from matplotlib.figure import Figure

from mtbayes.arrays import Floats, Ints
from mtbayes.pictures.canvas import COLOURS, caption, render

MAX_POINTS = 3_000
LEGEND_ENTRIES = 16
MARKERS = "o^sDvPX"  # shapes differ too, so that no group is known by its colour alone
NO_GROUP = "#BBBBBB"


def group_colour(group: int) -> str:
    return COLOURS[group % len(COLOURS)]


def scatter(
    points: Floats, axes: Sequence[str], title: str, groups: Ints | None = None, names: Sequence[object] = ()
) -> bytes:
    """(N, 2) points, or (N, 1) against the row's number. `groups` index `names`; a negative one is none."""
    n_rows, is_plane = len(points), points.shape[1] == 2
    if groups is None or len(names) > 200:
        groups, names = np.zeros(n_rows, int), ()
    shown = np.random.default_rng(0).permutation(n_rows)[:MAX_POINTS]
    shown = np.union1d(shown, np.unique(groups, return_index=True)[1])  # even the smallest group appears
    x, y = points[shown, 0], points[shown, 1] if is_plane else shown

    def draw(figure: Figure) -> None:
        plot, handles, entries = figure.subplots(), [], []
        for group, size in zip(*np.unique(groups, return_counts=True), strict=True):
            own = groups[shown] == group
            handles += plot.plot(
                x[own],
                y[own],
                linestyle="none",
                marker=MARKERS[group % len(MARKERS)],
                markersize=5 if n_rows <= 500 else 3,
                markeredgewidth=0,
                alpha=0.8,
                color=group_colour(group) if group >= 0 else NO_GROUP,
            )
            entries.append(f"{caption(names[group], 20) if group >= 0 and names else 'no label'} ({size:,})")
        plot.set(xlabel=caption(axes[0]), ylabel=caption(axes[1]) if is_plane else "row")
        figure.suptitle(
            title if len(shown) == n_rows else f"{title}\n{len(shown):,} of {n_rows:,} rows drawn",
            fontsize=11,
        )
        if names:
            heading = f"first {LEGEND_ENTRIES} of {len(entries)}" if len(entries) > LEGEND_ENTRIES else None
            plot.legend(
                handles[:LEGEND_ENTRIES],
                entries[:LEGEND_ENTRIES],
                title=heading,
                loc="upper left",
                bbox_to_anchor=(1, 1),
                markerscale=1.8,
                fontsize=10,
            )

    return render(draw, (7.2, 5))
