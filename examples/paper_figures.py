"""The three figures of Nguyen and Couillet's French paper, through the API.

python examples/paper_figures.py [--url http://localhost:8000] [--out FOLDER]
"""

import argparse
from pathlib import Path

import httpx


def task(name, snr, alpha, eta):
    return {"name": name, "snr": snr, "alpha": alpha, "eta": eta}


def axis(parameter, start, stop, *tasks):
    return {"parameter": parameter, "start": start, "stop": stop, "steps": 151, "tasks": tasks or None}


# Similar tasks lower the snr at which learning with no label starts.
PHASE_TRANSITION = {
    "specification": {"tasks": [task("first", 1, 1, 0), task("second", 1, 1, 0)], "correlation": 0},
    "axes": [axis("correlation", 0, 1), axis("snr", 0.6, 1.2)],
}

# A task with no label gains from a labelled one. The caption says "noise 0.2", but its curves have snr 4.
LABELLED_NEIGHBOUR = {
    "specification": {
        "tasks": [task("unlabelled", 4, 0.1, 0), task("labelled", 4, 0.2, 1)],
        "correlation": 0,
    },
    "axes": [axis("correlation", 0, 1)],
}

# Below the transition, labels on a related task help at once, and more unlabelled rows only after a while.
# Both choices go in one sweep, as two pairs of tasks that do not touch. Rows added to a task are a second
# task with correlation 1.
LABELS_OR_ROWS = {
    "specification": {
        "tasks": [
            task("more unlabelled rows", 0.9, 1, 0),
            task("own", 0.9, 0, 0),
            task("labelled rows of a related task", 0.9, 1, 0),
            task("related", 0.9, 0, 1),
        ],
        "correlation_matrix": [[1, 1, 0, 0], [1, 1, 0, 0], [0, 0, 1, 0.8], [0, 0, 0.8, 1]],
    },
    "axes": [axis("alpha", 0, 1.5, "own", "related") | {"title": "added rows per dimension (alpha)"}],
    "tasks": ["more unlabelled rows", "labelled rows of a related task"],
}

FIGURES = {
    "phase-transition": PHASE_TRANSITION | {"tasks": ["first"]},
    "labelled-neighbour": LABELLED_NEIGHBOUR,
    "labels-or-rows": LABELS_OR_ROWS,
}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--url", default="http://localhost:8000")
    parser.add_argument("--out", type=Path, default=Path())
    arguments = parser.parse_args()
    arguments.out.mkdir(parents=True, exist_ok=True)
    for name, sweep in FIGURES.items():
        reply = httpx.post(
            f"{arguments.url}/sweep", json=sweep, headers={"Accept": "image/svg+xml"}, timeout=60
        )
        path = arguments.out / f"{name}.svg"
        path.write_bytes(reply.raise_for_status().content)
        print(path)


if __name__ == "__main__":
    main()
