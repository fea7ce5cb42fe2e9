"""How often importance finds the columns that were planted in simulated tables, through HTTP.

python -m benchmarks.importance [DRAWS]

There are three tasks of 300 labels and 12 columns. A line, a product of two columns and a category matter in
all of them, and one more column in the last task alone.
"""

import argparse
import time

import numpy as np
import pandas as pd

from benchmarks.harness import fresh_server, print_table

PLANTED, IN_ONE_TASK = {"x0", "x1", "x2", "kind"}, "x3"


def table(rng):
    x, tasks, kind = rng.normal(size=(900, 10)), np.arange(900) % 3, rng.integers(4, size=900)
    logits = 1.5 * x[:, 0] + 2 * x[:, 1] * x[:, 2] + 2.5 * (kind % 2 - 0.5) + 1.5 * x[:, 3] * (tasks == 2)
    columns = {"kind": np.array(list("abcd"))[kind], "shop": rng.choice(list("pqrstuvw"), 900), "task": tasks}
    rows = pd.DataFrame(x * rng.lognormal(0, 2, 10)).add_prefix("x")
    return rows.assign(**columns, label=logits + rng.logistic(size=900) > 0)


def trial(api, rng):
    dataset_id = api.call("/datasets", content=table(rng).to_csv(index=False))["dataset_id"]
    model_id, start = api.call("/fit-supervised", {"dataset_id": dataset_id})["model_id"], time.perf_counter()
    reply = api.get(f"/models/{model_id}/importance").json()
    taken = time.perf_counter() - start
    found = [{one["name"]: one["importance"] for one in task["columns"]} for task in reply["tasks"]]
    wanted = PLANTED, PLANTED, PLANTED | {IN_ONE_TASK}
    first = np.mean(
        [set(list(columns)[: len(names)]) == names for columns, names in zip(found, wanted, strict=True)]
    )
    return first, max(columns[IN_ONE_TASK] for columns in found[:2]) < found[2][IN_ONE_TASK] / 3, taken


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("draws", nargs="?", type=int, default=40)
    n_draws = parser.parse_args().draws
    with fresh_server() as server:
        first, apart, taken = np.mean(
            [trial(server.client, np.random.default_rng(seed)) for seed in range(n_draws)], axis=0
        )
    header = [
        "tasks whose planted columns all rank first",
        "draws with a third or less in the other tasks",
        "seconds",
    ]
    print_table(header, [[f"{first:.0%}", f"{apart:.0%}", f"{taken:.1f}"]])
