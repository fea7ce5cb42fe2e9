"""What the defaults of /cluster and of completion give on real tables, beside scikit-learn.

python -m benchmarks.unsupervised_defaults clusters [FILE.csv ...]
python -m benchmarks.unsupervised_defaults completion [FILE.csv ...]

Each file has a column `label`. With no file, five familiar tables are used.
"""

import argparse
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.cluster import KMeans
from sklearn.impute import KNNImputer, SimpleImputer
from sklearn.metrics import adjusted_rand_score, pairwise_distances, silhouette_score
from sklearn.preprocessing import StandardScaler

from benchmarks import shapes
from benchmarks.harness import fresh_server, print_table


def by_silhouette(table):
    """The labels of standardised k-means, with the number of clusters that has the best silhouette."""
    rows = StandardScaler().fit_transform(SimpleImputer().fit_transform(pd.get_dummies(table)))
    distances = pairwise_distances(rows)
    partitions = (KMeans(k, n_init=10, random_state=0).fit_predict(rows) for k in range(2, 11))
    return max(partitions, key=lambda labels: silhouette_score(distances, labels, metric="precomputed"))


def clusters(client, table, method="kmeans"):
    """Our adjusted Rand index and theirs, and then both numbers of clusters."""
    dataset = client.call("/datasets", content=table.to_csv(index=False).encode())
    reply = client.call("/cluster", {"dataset_id": dataset["dataset_id"], "method": {"name": method}})
    theirs = by_silhouette(table.drop(columns="label"))
    indices = [adjusted_rand_score(table["label"], labels) for labels in (reply["labels"], theirs)]
    return [*indices, reply["n_clusters"], theirs.max() + 1]


def completion(client, table, method="pca"):
    """Errors on a fifth of the cells of new rows, in deviations: ours, the neighbours' and the means'."""
    rng = np.random.default_rng(0)
    rows = rng.permutation(table.drop(columns="label").select_dtypes("number").dropna().to_numpy(float))
    if rows.shape[1] < 2 or len(rows) < 30:
        return None
    training, new = rows[len(rows) // 3 :], np.tile(rows[: len(rows) // 3], (3, 1))
    missing, spreads = rng.random(new.shape) < 0.2, np.where(np.ptp(rows, axis=0), rows.std(axis=0), 1)
    fit = client.call("/reduce", {"features": training.tolist(), "method": {"name": method}, "save": True})
    body = {"model_id": fit["model_id"], "features": np.where(missing, None, new).tolist(), "complete": True}
    theirs = (
        KNNImputer().fit(training / spreads).transform(np.where(missing, np.nan, new) / spreads) * spreads
    )
    guesses = client.call("/transform", body)["features"], theirs, training.mean(axis=0)
    return [np.sqrt(np.mean(((guess - new) / spreads)[missing] ** 2)) for guess in guesses]


MEASURES = {
    "clusters": (clusters, ["ARI", "the silhouette's", "clusters", "its clusters"]),
    "completion": (completion, ["error", "KNNImputer's", "the mean's"]),
}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("measure", choices=MEASURES)
    parser.add_argument("files", nargs="*", type=Path)
    arguments = parser.parse_args()
    tables = {path.stem: pd.read_csv(path) for path in arguments.files} or shapes.familiar_tables()
    measure, header = MEASURES[arguments.measure]
    with fresh_server() as server:
        results = {name: one for name, table in tables.items() if (one := measure(server.client, table))}
    results["mean"] = np.mean([*results.values()], axis=0)
    print_table(
        ["table", *header], ([name, *(f"{value:.3g}" for value in one)] for name, one in results.items())
    )
