from functools import partial

import numpy as np
import pytest
from scipy.spatial.distance import cdist, pdist, squareform
from sklearn.metrics import silhouette_score

from benchmarks import shapes
from mtbayes.unsupervised import pairwise
from mtbayes.unsupervised.agglomerative import cut_tree, tree_of_rows
from mtbayes.unsupervised.choice import silhouette
from mtbayes.unsupervised.clustering import cluster
from mtbayes.unsupervised.graphs import given_graph, neighbour_graph
from mtbayes.unsupervised.kmeans import fit_kmeans
from mtbayes.unsupervised.mixture import fit_mixture
from mtbayes.unsupervised.overlap import suggests_groups
from mtbayes.unsupervised.spectral import graph_cutter
from mtbayes.unsupervised.structure import assess_structure, gather_evidence

SPLITTERS = {
    "kmeans": lambda rows: partial(fit_kmeans, rows, restarts=3),
    "gaussian_mixture": lambda rows: partial(fit_mixture, rows, restarts=3),
    "ward": lambda rows: partial(cut_tree, tree_of_rows(rows)),
    "spectral": lambda rows: graph_cutter(neighbour_graph(rows), rows, 10),
}
SHAPES = {"gaussian_mixture": "elongated", "spectral": "any"}


def run(method, rows, n_clusters, **options):
    return cluster(rows, SPLITTERS[method](rows), n_clusters, shape=SHAPES.get(method, "round"), **options)


def generators(count):
    return map(np.random.default_rng, range(count))


@pytest.mark.parametrize(("n_clusters", "draws"), [(2, 4), (4, 3), (None, 2)])
@pytest.mark.parametrize("method", SPLITTERS)
def test_noise_is_flagged(method, n_clusters, draws):
    noises = [draw(rng) for draw in shapes.NOISES.values() for rng in generators(draws)]
    found = [run(method, rows[:, :150], n_clusters, max_clusters=5).structure.found for rows in noises]
    assert np.mean(found) <= 0.05


@pytest.mark.parametrize("name", shapes.SIGNALS)
def test_signal_is_found(name):
    method, draw = shapes.SIGNALS[name]
    for rows, truth in map(draw, generators(4)):
        assert run(method, rows, truth.max() + 1).structure.found


@pytest.mark.parametrize("method", SPLITTERS)
@pytest.mark.parametrize(
    "centres", [[[0, 0]], [[0, 0], [7, 0], [60, 0]], [[0, 0], [8, 0], [0, 8], [8, 8], [20, 4]]]
)
def test_the_number_of_clusters_is_chosen(method, centres):
    rows, _ = shapes.blobs(np.random.default_rng(0), centres, [80] * len(centres))
    result = run(method, rows, None)
    assert result.n_clusters == len(set(result.partition.labels)) == len(centres)
    assert result.structure.found == (len(centres) > 1)


def test_the_silhouette_between_halves_is_near_scikit_learns():
    rows, labels = shapes.real("digits", np.random.default_rng(0))
    expected = silhouette_score(rows, labels)
    assert silhouette(cdist(rows[:200], rows[200:]), labels) == pytest.approx(expected, abs=0.01)


def overlap(rows, categorical=False):
    width = rows.shape[1]
    return suggests_groups(rows, np.ones(width), np.arange(width), np.full(width, categorical))


def test_one_blob_suggests_no_groups_however_tilted_or_skewed():
    suggested = []
    for rng in generators(6):
        gaussian, box = rng.normal(size=(400, 4)) + rng.normal(size=(400, 1)), rng.random((400, 4))
        tilted = (
            np.exp(gaussian),
            gaussian / np.sqrt(rng.chisquare(3, (400, 1))),
            box @ rng.normal(size=(4, 4)),
        )
        suggested += map(overlap, [*tilted, *(draw(rng)[:, :50] for draw in shapes.NOISES.values())])
    assert np.mean(suggested) <= 0.02


def test_groups_with_no_valley_are_suggested():
    rng = np.random.default_rng(0)
    rows, in_group = rng.normal(size=(400, 4)), np.arange(400)[:, None] % 3 == 0
    assert overlap(np.where(in_group, 2 * rows + 2, rows))
    assert overlap(1.0 * (rng.random((400, 6)) < np.where(in_group, 0.75, 0.25)), categorical=True)


def test_two_rings_are_chosen():
    assert run("spectral", shapes.rings(np.random.default_rng(0))[0], None).n_clusters == 2


def test_one_cluster_is_told_that_there_are_more():
    assert run("kmeans", shapes.real("iris")[0], 1).structure.found


def test_arbitrary_labels_on_clustered_rows_are_flagged():
    rows, _ = shapes.real("iris")
    assert not assess_structure(rows, np.arange(len(rows)) % 3).found


def test_rounding_and_repeats_do_not_hide_clusters():
    rows, _ = shapes.blobs(np.random.default_rng(0), [[0, 0], [5, 4]], [200, 200])
    assert run("kmeans", np.tile(np.round(rows), (3, 1)), 2).structure.found
    assert run("kmeans", np.round(rows[:, :1]), 2).structure.found


def test_coordinates_keep_euclidean_distances():
    distances = pdist(np.random.default_rng(0).normal(size=(700, 6)))
    np.testing.assert_allclose(pdist(pairwise.coordinates_of_distances(squareform(distances))), distances)


@pytest.mark.parametrize(("inside", "between", "found"), [(0.3, 0.02, True), (0.1, 0.1, False)])
def test_communities_in_a_graph(inside, between, found):
    side = np.arange(300) % 2
    for rng in generators(3):
        edges = np.triu(rng.random((300, 300)) < np.where(side[:, None] == side, inside, between), 1)
        weights = (edges | edges.T).astype(float)
        rows = pairwise.coordinates_of_similarities(weights)
        assert (
            cluster(
                rows,
                graph_cutter(given_graph(weights), rows, 2),
                2,
                evidence=gather_evidence(rows, 0, embedded=True),
            ).structure.found
            == found
        )
