"""The top of a tree of clusters, with the cut."""

from collections.abc import Sequence

import numpy as np
from matplotlib.figure import Figure
from matplotlib.lines import Line2D

from mtbayes.arrays import Floats, Ints
from mtbayes.pictures.canvas import caption, render
from mtbayes.pictures.scatter import LEGEND_ENTRIES, NO_GROUP, group_colour

MAX_LEAVES = 40


def dendrogram(
    children: Ints,
    heights: Floats,
    sizes: Ints,
    labels: Ints,
    names: Sequence[str],
    ids: Sequence[object] | None,
    title: str,
) -> bytes:
    """Merge i joins `children[i]` into node N + i. Below the last few merges, a leaf stands for many rows."""
    n_rows = len(labels)
    first_drawn, first_cut = 2 * n_rows - min(n_rows, MAX_LEAVES), 2 * n_rows - len(names)

    def colour_of(node: int) -> str:
        if node >= first_cut:
            return NO_GROUP
        while node >= n_rows:
            node = children[node - n_rows, 0]
        return group_colour(labels[node])

    def draw(figure: Figure) -> None:
        plot = figure.subplots()
        leaves: list[str] = []

        def place(node: int) -> tuple[float, float]:
            """Draw what is under a node, and return where it stands."""
            if node < first_drawn:
                is_row = node < n_rows
                leaves.append(
                    caption(ids[node] if ids else node, 16) if is_row else f"({sizes[node - n_rows]:,})"
                )
                return len(leaves) - 1, 0
            height, feet = heights[node - n_rows], []
            for child in children[node - n_rows]:
                x, y = place(child)
                plot.plot([x, x], [y, height], color=colour_of(child))
                feet.append(x)
            plot.plot(feet, [height, height], color=colour_of(node))
            return float(np.mean(feet)), height

        place(2 * n_rows - 2)
        plot.set_xticks(range(len(leaves)), leaves, rotation=90, fontsize=8)
        plot.set(xlabel="row, or (number of rows)", ylabel="distance at the merge", ylim=(0, None))
        entries = list(names[:LEGEND_ENTRIES])
        handles = [Line2D([], [], color=group_colour(group)) for group in range(len(entries))]
        if len(names) > 1:
            below, above = np.append(0, heights)[first_cut - n_rows :][:2]
            handles.append(plot.axhline((below + above) / 2, color="#555555", linestyle="--", linewidth=1))
            entries.append("cut")
        plot.legend(handles, entries, loc="upper left", bbox_to_anchor=(1, 1), fontsize=10)
        figure.suptitle(title, fontsize=11)

    return render(draw, (8, 5))
