"""Clustering and reduction beside scikit-learn, and how often the structure test fires.

python -m benchmarks.unsupervised speed
python -m benchmarks.unsupervised structure --draws 100
"""

import argparse
import warnings
from functools import partial

import numpy as np
from sklearn import cluster, datasets, decomposition, mixture, neural_network
from sklearn.metrics import adjusted_rand_score

from benchmarks import shapes
from benchmarks.harness import print_table, seconds, uncached_server
from mtbayes.unsupervised.agglomerative import cut_tree, tree_of_rows
from mtbayes.unsupervised.autoencoder import fit_autoencoder
from mtbayes.unsupervised.dictionary import fit_dictionary
from mtbayes.unsupervised.graphs import neighbour_graph
from mtbayes.unsupervised.kmeans import fit_kmeans
from mtbayes.unsupervised.mixture import fit_mixture
from mtbayes.unsupervised.nmf import fit_nmf
from mtbayes.unsupervised.pca import fit_pca
from mtbayes.unsupervised.reduction import reconstruction_error
from mtbayes.unsupervised.spectral import graph_cutter
from mtbayes.unsupervised.structure import assess_structure

# For each method: its request, its fit without the service, and scikit-learn's for the same task.
CLUSTERING = {
    "k-means": ({"name": "kmeans"}, fit_kmeans, lambda k: cluster.KMeans(k, n_init=10, random_state=0)),
    "mixture": (
        {"name": "gaussian_mixture"},
        fit_mixture,
        lambda k: mixture.GaussianMixture(k, random_state=0),
    ),
    "Ward": (
        {"name": "agglomerative"},
        lambda rows, k: cut_tree(tree_of_rows(rows), k),
        cluster.AgglomerativeClustering,
    ),
    "average linkage": (
        {"name": "agglomerative", "linkage": "average"},
        lambda rows, k: cut_tree(tree_of_rows(rows, "average"), k),
        lambda k: cluster.AgglomerativeClustering(k, linkage="average"),
    ),
    "spectral": (
        {"name": "spectral"},
        lambda rows, k: graph_cutter(neighbour_graph(rows), rows, k)(k),
        lambda k: cluster.SpectralClustering(k, affinity="nearest_neighbors", random_state=0),
    ),
}


def timed(work, patience=3.0):
    """The result and its time: the median of three runs, unless one is already long."""
    results = []
    first = seconds(lambda: results.append(work()), repeats=1)
    return results[0], first if first > patience else seconds(work, repeats=3)


def blobs(n_rows, n_columns, n_clusters, seed):
    """Centres about 7 deviations apart in any dimension, so that some clusters touch."""
    rng = np.random.default_rng(seed)
    centres = rng.normal(size=(n_clusters, n_columns)) * 5 / np.sqrt(n_columns)
    return shapes.blobs(rng, centres.tolist(), [n_rows // n_clusters] * n_clusters)


def clustering_rows(client, seed):
    for name, (rows, truth) in [
        ("k-means", blobs(20_000, 50, 8, seed)),
        ("mixture", blobs(20_000, 20, 5, seed)),
        ("Ward", blobs(10_000, 10, 5, seed)),
        ("Ward", blobs(10_000, 50, 5, seed)),
        ("average linkage", blobs(5_000, 10, 5, seed)),
        ("spectral", blobs(10_000, 10, 5, seed)),
        ("spectral", shapes.moons(np.random.default_rng(seed), 10_000)),
    ]:
        (method, fit, peer), k = CLUSTERING[name], int(truth.max()) + 1
        body = {"dataset_id": client.upload(features=rows), "method": method | {"n_clusters": k}}
        reply, served = timed(partial(client.call, "/cluster", body))
        partition, alone = timed(partial(fit, rows, k))
        _, test = timed(partial(assess_structure, rows, partition.labels))
        labels, theirs = timed(partial(peer(k).fit_predict, rows))
        quality = [f"{adjusted_rand_score(truth, found):.3f}" for found in (reply["labels"], labels)]
        yield [name, *sizes_and_times(rows, served, alone, theirs), f"{test:.3f}", *quality]


def sizes_and_times(rows, served, alone, theirs):
    times = [f"{time:.3f}" for time in (served, alone, theirs)]
    return ["{:,} x {}".format(*rows.shape), *times, f"{served / theirs:.2f}", f"{alone / theirs:.2f}"]


def their_round_trip(model, rows):
    codes = model.fit_transform(rows)
    return lambda: codes @ model.components_ + getattr(model, "mean_", 0)


def their_autoencoder(rows):
    """Layers of the same sizes, trained for just as many passes as it takes to reach our error."""
    mean, unit = rows.mean(axis=0), np.sqrt(rows.var(axis=0).mean())
    inputs = (rows - mean) / unit
    options = {"activation": "tanh", "learning_rate_init": 4e-3, "n_iter_no_change": 1000, "random_state": 0}
    network = neural_network.MLPRegressor(hidden_layer_sizes=(64, 2, 64), max_iter=1000, **options)
    our_loss = reconstruction_error(rows, fit_autoencoder(rows, 2)) / unit**2 / 2
    losses = np.minimum.accumulate(network.fit(inputs, inputs).loss_curve_)
    network.set_params(max_iter=1 + np.count_nonzero(losses > our_loss))

    def train(_):
        network.fit(inputs, inputs)
        return lambda: network.predict(inputs) * unit + mean

    return train


def reduction_rows(client, seed):
    rng = np.random.default_rng(seed)
    mixtures, atoms = shapes.sparse_mixtures(rng, 5000, 32, 48)
    low_rank = rng.random((20_000, 10)) ** 3 @ rng.random((10, 200)) ** 3 + 0.1 * rng.random((20_000, 200))
    learner = decomposition.MiniBatchDictionaryLearning(
        48, alpha=0.2, transform_n_nonzero_coefs=3, random_state=0
    )
    digits = datasets.load_digits().data
    factoriser = decomposition.NMF(10, max_iter=1000, random_state=0)
    for name, k, rows, fit, peer in [
        ("pca", 10, low_rank, fit_pca, partial(their_round_trip, decomposition.PCA(10, random_state=0))),
        ("nmf", 10, low_rank[:5000], fit_nmf, partial(their_round_trip, factoriser)),
        ("dictionary", 48, mixtures, fit_dictionary, partial(their_round_trip, learner)),
        ("autoencoder", 2, digits, fit_autoencoder, their_autoencoder(digits)),
    ]:
        body = {"dataset_id": client.upload(features=rows), "method": {"name": name, "n_components": k}}
        reply, served = timed(partial(client.post, "/reduce", json=body))
        _, alone = timed(partial(fit, rows, k))
        rebuilt, theirs = timed(partial(peer, rows))
        reply = reply.json()
        quality = [
            f"{error:.3g}" for error in (reply["reconstruction_error"], np.mean((rebuilt() - rows) ** 2))
        ]
        if name == "dictionary":
            found = [
                shapes.share_recovered(atoms, np.array(one))
                for one in (reply["components"], learner.components_)
            ]
            quality = [f"{error}; {share:.0%} of atoms" for error, share in zip(quality, found, strict=True)]
        yield [name, *sizes_and_times(rows, served, alone, theirs), *quality]


def speed(client, arguments):
    times = ["method", "rows", "HTTP, s", "fit, s", "scikit-learn, s", "HTTP / theirs", "fit / theirs"]
    print_table([*times, "test, s", "ARI", "their ARI"], clustering_rows(client, arguments.seed))
    print_table([*times, "error", "their error"], reduction_rows(client, arguments.seed))


VARIANTS = {
    "as drawn": lambda rows, _: {"features": rows.tolist()},
    "with a category": shapes.with_category,
    "with cells missing": shapes.with_holes,
}


def shares_found(client, draw, variant, method, seeds):
    """How often structure is found, and how often more than one cluster is given."""
    bodies = (
        VARIANTS[variant](draw(rng), rng) | {"method": method} for rng in map(np.random.default_rng, seeds)
    )
    replies = [client.call("/cluster", body) for body in bodies]
    return np.mean([[reply["structure"]["found"], reply["n_clusters"] > 1] for reply in replies], axis=0)


def structure(client, arguments):
    seeds = range(arguments.seed, arguments.seed + arguments.draws)

    def on_noise(name, k):
        method, cells = CLUSTERING[name][0] | {"n_clusters": k}, []
        for variant in VARIANTS:
            rates = {
                noise: shares_found(client, draw, variant, method, seeds)[int(k is None)]
                for noise, draw in shapes.NOISES.items()
                if (name, noise) != ("mixture", "500 dimensions")  # seconds a draw
            }
            worst = max(rates, key=rates.get)
            cells.append(
                f"{np.mean([*rates.values()]):.1%}" + f" ({worst} {rates[worst]:.0%})" * bool(rates[worst])
            )
        return [name, k or "chosen", *cells]

    def on_signal(name, method, draw):
        k = int(draw(np.random.default_rng(0))[1].max()) + 1

        def rate(variant, n_clusters):
            request = {"name": method, "n_clusters": n_clusters}
            return f"{shares_found(client, lambda rng: draw(rng)[0], variant, request, seeds)[0]:.0%}"

        return [name, method, *(f"{rate(variant, k)}, {rate(variant, None)}" for variant in VARIANTS)]

    print_table(
        ["signal", "method", *VARIANTS], (on_signal(name, *one) for name, one in shapes.SIGNALS.items())
    )
    print_table(
        ["method", "clusters", *VARIANTS], (on_noise(name, k) for name in CLUSTERING for k in (2, None))
    )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("table", choices=["speed", "structure"])
    parser.add_argument("--draws", type=int, default=100)
    parser.add_argument("--seed", type=int, default=1000)
    arguments = parser.parse_args()
    warnings.filterwarnings("ignore", module="sklearn")
    with uncached_server() as server:
        {"speed": speed, "structure": structure}[arguments.table](server.client, arguments)
