"""How often a prediction warns, on ordinary rows and on drifted ones, over a folder of `.csv.gz` tables.

Each table has the columns `task` and `label`. Rows are drawn from all tasks, and from each one alone.
"""

import argparse
from collections import defaultdict
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd

from benchmarks.harness import print_table
from mtbayes.tables.drift import EncodedRows
from mtbayes.tables.encoding import Encoding
from mtbayes.tables.read import read_table
from mtbayes.tables.table import ReadOptions

TRAINING_ROWS, BATCH_ROWS, SEEDS, DRAWS = (100, 500, 2000), (1, 10, 100, 1000), 3, 20


def drifted(batch, encoding):
    """Yield each kind of drift, with the column that has it and the rows."""
    for at, name in enumerate(encoding.sources):
        gaps, scaled, new = batch.dense.copy(), batch.dense.copy(), batch.new_levels.copy()
        gaps[:, at] = np.nan
        if at < encoding.n_numeric:
            scaled[:, at] *= 12
            yield "a number times 12", name, replace(batch, dense=scaled)
        else:
            new[:, at - encoding.n_numeric] = True
            yield "all categories new", name, replace(batch, dense=gaps, new_levels=new)
        if not encoding.drift.missing[at]:
            yield "a full column empty", name, replace(batch, dense=gaps)


def trials(frame, n_training, rng):
    """Yield the kind of rows, their number, and whether they got the warning."""
    frame, n_training = frame.sample(frac=1, random_state=rng), min(n_training, len(frame) // 2)
    training, rest = (part.to_csv(index=False).encode() for part in (frame[:n_training], frame[n_training:]))
    encoding = Encoding.learn(read_table(training, ReadOptions()))
    rows, tasks = (
        encoding.features(read_table(rest, encoding.read_options)),
        frame.task.to_numpy()[n_training:],
    )
    new = np.zeros((len(rows), len(encoding.levels)), bool) if rows.new_levels is None else rows.new_levels
    of_tasks = [np.flatnonzero(tasks == task) for task in sorted(set(frame.task[:n_training]) & set(tasks))]
    for size in BATCH_ROWS:
        for draw in range(DRAWS * (10 if size == 1 else 1)):
            chosen = rng.permutation(of_tasks[rng.integers(len(of_tasks))] if draw % 2 else len(rows))[:size]
            batch = EncodedRows(rows.dense[chosen], new_levels=new[chosen])
            yield "as in training", size, bool(encoding.warnings(batch))
            for kind, name, changed in drifted(batch, encoding) if draw < 2 else ():
                yield kind, size, repr(name) in " ".join(encoding.warnings(changed))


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
