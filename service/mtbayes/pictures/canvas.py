"""What all pictures share."""

import io
import threading
from collections.abc import Callable

import matplotlib
from matplotlib.figure import Figure
from matplotlib.rcsetup import cycler

# Okabe and Ito's colours, which colour-blind readers tell apart.
COLOURS = ["#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9", "#000000", "#999999"]

matplotlib.rcParams.update(
    {
        "svg.fonttype": "none",  # text stays text
        "svg.hashsalt": "mtbayes",  # equal requests give equal bytes
        "text.parse_math": False,  # a name with dollar signs is not a formula
        "font.size": 11,
        "axes.prop_cycle": cycler(color=COLOURS),
        "axes.spines.top": False,
        "axes.spines.right": False,
        "legend.frameon": False,
    }
)
_drawing = threading.Lock()  # Matplotlib's fonts are shared between threads


def render(
    draw: Callable[[Figure], object], size: tuple[float, float] = (7.2, 4.4), arrange: bool = True
) -> bytes:
    """Return the SVG of what `draw` puts on a figure of `size` inches.

    Arranging it takes a second drawing.
    """
    with _drawing:
        figure = Figure(figsize=size, layout="constrained" if arrange else None)
        draw(figure)
        buffer = io.BytesIO()
        figure.savefig(buffer, format="svg", metadata=dict.fromkeys(["Date", "Creator", "Format", "Type"]))
    return buffer.getvalue()


def caption(text: object, length: int = 32) -> str:
    """Return a caller's text as a label: short, and without the characters that XML cannot hold."""
    printable = "".join(character if character.isprintable() else " " for character in str(text))
    return printable if len(printable) <= length else printable[: length - 1] + "…"
