"""Every route, through each way of calling it, beside its peer: a short table, and then a full one.

    python -m benchmarks.speed --peers VENV [--baseline CHECKOUT] [--only rates,bulk,scaling,routes,life]

VENV has benchmarks/peers.txt installed. CHECKOUT is another commit, whose own benchmark runs in turns with
this one. `make benchmark` makes both.
"""

import os

# As in the server. With more threads the peers are mostly slower on two cores, and far less steady.
os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
os.environ.setdefault("OMP_NUM_THREADS", "1")

import argparse
import subprocess
import sys
from pathlib import Path

import numpy as np

from benchmarks import life, routes, targets
from benchmarks.harness import print_table

SECTIONS = {"rates": targets.rates, "bulk": targets.bulk, "scaling": targets.scaling, "routes": routes.routes}
NOT_IN_THE_RELEASE = {"life": life.life}
# The short table has the rows with a target, and these, by their work, way and size.
HEADLINES = {
    ("/datasets", "Parquet", "20,000 x 300"),
    ("/fit-supervised", "data set", "500 x 20"),
    ("/fit-supervised", "data set", "20,000 x 300"),
    ("/fit-supervised", "JSON", "20,000 x 300"),
    ("/fit-semi-supervised", "data set", "500 x 20"),
    ("/fit-semi-supervised", "data set", "20,000 x 300"),
    ("/predict", "data set", "20,000 x 300"),
    ("/predict, table", "records", "20,000 x 20"),
    ("/predict, table", "CSV file", "20,000 x 20"),
    ("/predict, table", "Python", "20,000 x 20"),
    ("/evaluate", "data set", "20,000 x 300"),
    ("/models/{id}/importance", "JSON", "20,000 x 20"),
    ("/cluster, k-means", "data set", "20,000 x 300"),
}


def duration(seconds):
    unit, scale = ("µs", 1e6) if seconds < 1e-3 else ("ms", 1e3) if seconds < 1 else ("s", 1)
    return f"{seconds * scale:.3g} {unit}"


def times_at(checkout, section, arguments):
    """Each row's time there, by its work, way and size."""
    command = [sys.executable, "-m", "benchmarks.speed", "--only", section, "--seed", str(arguments.seed)]
    command += ["--peers", Path(arguments.peers).absolute()]
    env = os.environ | {"PYTHONPATH": str(Path(checkout, "service").absolute())}
    table = subprocess.check_output(command, cwd=checkout, env=env, text=True)
    rows = ([cell.strip() for cell in line.split("|")[1:]] for line in table.splitlines() if line)
    return {tuple(row[:3]): row[3] for row in rows}


def formatted(baseline, work, way, size, seconds, peak, peer, peer_seconds, target):
    ratio = peer and peer_seconds / seconds
    return [
        *(
            work,
            way,
            size,
            duration(seconds),
            baseline.get((work, way, size), ""),
            "" if peak is None else f"{max(peak, 0) / 2**20:.0f}",
        ),
        *(
            (peer, duration(peer_seconds), f"{ratio:.3g}" if ratio < 1000 else f"{ratio:,.0f}")
            if peer
            else [""] * 3
        ),
        "" if target is None else f"{target}" if ratio >= target else f"**{target}: missed**",
    ]


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--peers", required=True)
    parser.add_argument("--baseline")
    parser.add_argument("--only", default=",".join(SECTIONS | NOT_IN_THE_RELEASE))
    parser.add_argument("--seed", type=int, default=0)
    arguments = parser.parse_args()
    rng = np.random.default_rng(arguments.seed)

    header = ["work", "way", "size", "time", "baseline", "peak MiB"]
    header += ["peer", "peer's time", "speed over peer", "target"]
    rows = []
    try:
        for name in arguments.only.split(","):
            print(f"Timing {name}", file=sys.stderr)
            has_baseline = arguments.baseline and name in SECTIONS
            baseline = times_at(arguments.baseline, name, arguments) if has_baseline else {}
            for row in (SECTIONS | NOT_IN_THE_RELEASE)[name](arguments.peers, rng):
                rows.append(formatted(baseline, *row))
    finally:  # what was measured is shown, also after a failure or Ctrl-C
        print_table(header, [row for row in rows if row[-1] or tuple(row[:3]) in HEADLINES])
        print_table(header, rows)


if __name__ == "__main__":
    main()
