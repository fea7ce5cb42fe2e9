"""How often a prediction warns, on ordinary rows and on drifted ones, over a folder of `.csv.gz` tables.

Each table has the columns `task` and `label`. Rows are drawn from all tasks, and from each one alone.
"""

import argparse
from collections import defaultdict
from pathlib import Path

import numpy as np
import pandas as pd

from benchmarks.harness import print_table
from mtbayes.features import Features
from mtbayes.tables.encoding import Encoding
from mtbayes.tables.read import read_table
from mtbayes.tables.table import ReadOptions

TRAINING_ROWS, BATCH_ROWS, SEEDS, DRAWS = (100, 500, 2000), (1, 10, 100, 1000), 3, 20


def drifted(batch, encoding):
    """Yield each kind of drift, with the column that has it and the rows."""
    for at, name in enumerate(encoding.sources):
        changes = {"empty": np.nan} if not np.isnan(batch[:, at]).any() else {}
        if at < encoding.n_numeric:
            changes["times 12"] = 12 * batch[:, at]
        else:
            changes = {"new categories": np.nan}
        for kind, cells in changes.items():
            changed = batch.copy()
            changed[:, at] = cells
            yield kind, name, changed


def trials(frame, n_training, rng):
    """Yield the kind of rows, their number, and whether they got the warning."""
    frame = frame.sample(frac=1, random_state=rng)
    training, rest = np.split(np.arange(len(frame)), [min(n_training, len(frame) // 2)])
    encoding = Encoding.learn(read_table(frame.iloc[training].to_csv(index=False).encode(), ReadOptions()))
    text = frame.iloc[rest].to_csv(index=False).encode()
    rows = encoding.features(read_table(text, encoding.read_options)).dense
    tasks = frame.task.to_numpy()
    pools = [rows, *(rows[tasks[rest] == task] for task in sorted(set(tasks[training]) & set(tasks[rest])))]
    for size in BATCH_ROWS:
        for draw in range(DRAWS * (10 if size == 1 else 1)):
            pool = pools[draw % 2 * rng.integers(len(pools))]
            batch = pool[rng.permutation(len(pool))[:size]]
            yield "ordinary", size, bool(encoding.warnings(Features(batch)))
            for kind, name, changed in drifted(batch, encoding) if draw < 2 else ():
                yield kind, size, repr(name) in " ".join(encoding.warnings(Features(changed)))


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    frames = [
        pd.read_csv(path, dtype={"task": str}) for path in sorted(parser.parse_args().folder.glob("*.csv.gz"))
    ]
    rng, warned = np.random.default_rng(0), defaultdict(lambda: defaultdict(list))
    for n_training in TRAINING_ROWS:
        for frame in frames * SEEDS:
            for kind, size, result in trials(frame, n_training, rng):
                warned[kind, n_training][size].append(result)
    print_table(
        ["rows", "training rows", *(f"batches of {size:,}" for size in BATCH_ROWS)],
        ([*key, *(f"{np.mean(warned[key][size]):.1%}" for size in BATCH_ROWS)] for key in sorted(warned)),
    )


if __name__ == "__main__":
    main()
