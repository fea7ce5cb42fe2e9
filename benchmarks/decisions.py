"""Decisions at a cost, beside CatBoost and logistic regression: a table of docs/accuracy.md.

python -m benchmarks.decisions FOLDER [--seeds 6]

FOLDER holds `tools/table_trials.py` and its tables. Needs catboost.
"""

import argparse
import warnings
from pathlib import Path

import numpy as np
from scipy.stats import sem

from benchmarks.harness import print_table, uncached_server
from benchmarks.real_data import load_tool

MISS_COST = 5


def measure(client, tool, table, trial):
    """Our cost, the two peers', and by how much the fit overstated its cost, recall and AUC."""
    rare = table.label.value_counts().idxmin()
    train, test = (
        {
            "dataset_id": client.call("/datasets", content=table.iloc[rows].to_csv(index=False).encode())[
                "dataset_id"
            ]
        }
        for rows in (trial.train, trial.test)
    )
    fit = client.call("/fit-supervised", train | {"miss_costs": [{"label": rare, "cost": MISS_COST}]})
    expected = next(task for task in fit["tasks"] if task["name"] == trial.target)
    [seen] = client.call("/evaluate", test | {"model_id": fit["model_id"]})["tasks"]
    truth, theirs = (table.label == rare).to_numpy(), []
    for name, model, x in tool.peers(table, trial, None):
        if name in ("logistic", "catboost"):
            chances = model.fit(x[trial.train], truth[trial.train]).predict_proba(x[trial.test])[:, 1]
            wrong = (chances > 1 / (1 + MISS_COST)) != truth[trial.test]
            theirs.append(np.mean(wrong * np.where(truth[trial.test], MISS_COST, 1)))
    at = [str(label) for label in fit["classes"]].index(rare)
    recall = expected["classes"][at]["expected_recall"] - seen["classes"][at]["recall"]
    return (
        seen["cost"],
        *theirs,
        expected["expected_cost"] - seen["cost"],
        recall,
        expected["expected_auc"] - seen["auc"],
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--seeds", type=int, default=6, help="draws for each target and number of labels")
    arguments = parser.parse_args()
    warnings.simplefilter("ignore")
    tool = load_tool(arguments.folder, "table_trials")
    tool.SEEDS = arguments.seeds
    with uncached_server() as server:
        found = {
            name: np.array(
                [
                    measure(server.client, tool, table, trial)
                    for n in tool.LABEL_COUNTS
                    for trial in tool.trials(table, n)
                ]
            )
            for name, table in tool.tables(arguments.folder / "data/tables", "crash,thyroid,credit")
        }
    found["all"] = np.concatenate(list(found.values()))
    print_table(
        ["table", "cost", "logistic regression's", "CatBoost's", "bias of cost", "of recall", "of AUC"],
        (
            [
                name,
                *(f"{cost.mean():.3f}" for cost in trials.T[:3]),
                *(f"{bias.mean():+.3f} ± {sem(bias):.3f}" for bias in trials.T[3:]),
            ]
            for name, trials in found.items()
        ),
    )


if __name__ == "__main__":
    main()
