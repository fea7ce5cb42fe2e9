import numpy as np
import pytest
from scipy import linalg, stats
from scipy.cluster import hierarchy
from scipy.sparse import csgraph
from scipy.spatial.distance import pdist, squareform
from sklearn import cluster, mixture
from sklearn.metrics import adjusted_rand_score as agreement

from benchmarks import shapes
from mtbayes.errors import Cancelled, TooLarge
from mtbayes.progress import Progress, reporting_to
from mtbayes.unsupervised.agglomerative import cut_tree, tree_of_distances, tree_of_rows
from mtbayes.unsupervised.geometry import distinct_rows
from mtbayes.unsupervised.graphs import given_graph, neighbour_graph, rbf_graph
from mtbayes.unsupervised.kmeans import fit_kmeans
from mtbayes.unsupervised.mixture import fit_mixture
from mtbayes.unsupervised.spectral import graph_cutter
from mtbayes.unsupervised.ward import ward_merges

LINKAGES = ["ward", "single", "complete", "average", "centroid"]


def spectral(rows, k, graph=neighbour_graph, **options):
    return graph_cutter(graph(rows), rows, k, **options)(k)


def agglomerative(linkage):
    return lambda rows, k: cut_tree(tree_of_rows(rows, linkage), k)


@pytest.fixture(params=["iris", "wine", "digits"])
def real(request):
    rows, labels = shapes.real(request.param)
    return rows, labels.max() + 1


@pytest.fixture
def rng():
    return np.random.default_rng(0)


def test_kmeans_matches_scikit_learn(real):
    rows, k = real
    fit = fit_kmeans(rows, k)
    assert fit.inertia == pytest.approx(np.square(rows - fit.model.centres[fit.labels]).sum())
    assert fit.inertia <= 1.002 * cluster.KMeans(k, n_init=10, random_state=1).fit(rows).inertia_


def test_kmeans_on_a_large_table_finds_a_tiny_far_cluster(rng):
    rows, truth = shapes.blobs(rng, [[0, 0], [10, 0], [0, 400]], [20_000, 20_000, 3])
    assert agreement(truth, fit_kmeans(rows, 3).labels) == 1


@pytest.mark.parametrize("covariance_type", ["full", "tied", "diag", "spherical"])
@pytest.mark.parametrize("name", ["iris", "wine"])
def test_mixture_is_as_likely_as_scikit_learns(name, covariance_type):
    rows, _ = shapes.real(name)
    fit = fit_mixture(rows, 3, covariance_type=covariance_type)
    theirs = mixture.GaussianMixture(3, covariance_type=covariance_type, random_state=1).fit(rows)
    assert fit.log_likelihood > theirs.score(rows) - 0.005
    their_penalty = theirs.bic(rows) + 2 * len(rows) * theirs.score(rows)
    assert fit.bic + 2 * len(rows) * fit.log_likelihood == pytest.approx(their_penalty)

    model, covariances = fit.model, fit.model.full_covariances()
    normals = map(stats.multivariate_normal, model.means, covariances)
    joint = model.weights * np.column_stack([normal.pdf(rows) for normal in normals])
    assert fit.log_likelihood == pytest.approx(np.log(joint.sum(axis=1)).mean())
    np.testing.assert_allclose(fit.memberships, joint / joint.sum(axis=1, keepdims=True), atol=1e-9)
    variances, axes = model.principal_axes()
    np.testing.assert_allclose(np.einsum("kai,ka,kaj->kij", axes, variances, axes), covariances, atol=1e-12)


def test_mixture_on_digits_is_as_likely_as_scikit_learns():
    rows, _ = shapes.real("digits")
    assert fit_mixture(rows, 10).log_likelihood > mixture.GaussianMixture(10, random_state=1).fit(rows).score(
        rows
    )


@pytest.mark.parametrize("k", [2, 3])
def test_mixture_separates_long_clusters_side_by_side(rng, k):
    for rows, truth in (shapes.tilted(rng, k) for _ in range(5)):
        assert agreement(truth, fit_mixture(rows, k).labels) > 0.95


@pytest.mark.parametrize("linkage", LINKAGES)
def test_trees_match_scipy(real, linkage):
    rows, k = real
    np.testing.assert_allclose(tree_of_rows(rows, linkage).merges, hierarchy.linkage(rows, linkage))
    assert len(set(agglomerative(linkage)(rows, k).labels)) == k


@pytest.mark.parametrize("linkage", LINKAGES)
def test_large_trees_and_trees_of_distances_match_scipy(rng, linkage):
    rows = rng.normal(size=(2100, 9)) + 1e4
    expected = hierarchy.linkage(rows, linkage)
    np.testing.assert_allclose(tree_of_rows(rows, linkage).merges, expected, rtol=1e-8)
    np.testing.assert_allclose(tree_of_distances(squareform(pdist(rows)), linkage).merges, expected)


def test_cuts_match_scipy(rng):
    tree = tree_of_rows(rng.normal(size=(200, 3)))
    for k in (1, 2, 7, 200):
        assert agreement(cut_tree(tree, k).labels, hierarchy.cut_tree(tree.merges, k).ravel()) == 1
    assert tree.clusters_at(5) == hierarchy.fcluster(tree.merges, 5, "distance").max()


def test_ward_with_ties_is_a_valid_tree_that_accounts_for_all_the_variance(rng):
    rows = rng.integers(0, 2, (600, 8)).astype(float)
    merges = ward_merges(rows)
    assert hierarchy.is_valid_linkage(merges)
    assert np.sum(merges[:, 2] ** 2) / 2 == pytest.approx(len(rows) * rows.var(axis=0).sum())


@pytest.mark.filterwarnings("ignore:Graph is not fully connected")
def test_spectral_matches_scikit_learn(real):
    rows, k = real
    theirs = cluster.SpectralClustering(k, affinity="nearest_neighbors", random_state=0)
    expected = theirs.fit_predict(rows)
    assert (
        agreement(expected, spectral(rows, k, lambda r: neighbour_graph(r, 10, weighted=False)).labels) > 0.97
    )
    assert agreement(expected, spectral(rows, k).labels) > 0.9


@pytest.mark.parametrize("graph", [neighbour_graph, rbf_graph])
@pytest.mark.parametrize("shape", [shapes.rings, shapes.moons])
def test_spectral_separates_rings_and_moons(rng, shape, graph):
    for rows, truth in (shape(rng) for _ in range(3)):
        assert agreement(truth, spectral(rows, 2, graph).labels) > 0.98


@pytest.mark.parametrize("normalized", [True, False])
@pytest.mark.parametrize("graph", [neighbour_graph, rbf_graph])
@pytest.mark.parametrize("sizes", [[40, 30, 30], [500, 300, 100]])
def test_eigenvalues_and_cut_match_the_definitions(rng, sizes, graph, normalized):
    rows, _ = shapes.blobs(rng, [[0, 0], [4, 0], [90, 0]], sizes)
    weights = graph(rows) @ np.eye(len(rows))
    cut = spectral(rows, 4, graph, normalized=normalized)
    expected = linalg.eigvalsh(csgraph.laplacian(weights, normed=normalized))[:4]
    np.testing.assert_allclose(cut.eigenvalues, expected, atol=1e-7)
    assert cut.converged
    assert cut.n_connected_components >= 2
    parts = [cut.labels == label for label in range(4)]
    leaving = np.array([weights[part][:, ~part].sum() for part in parts])
    measures = [weights[part].sum() if normalized else part.sum() for part in parts]
    assert cut.cut_weight == pytest.approx(leaving.sum() / 2)
    assert cut.cut_cost == pytest.approx(np.sum(leaving / measures))


def test_more_components_than_clusters_cuts_no_edge(rng):
    weights = linalg.block_diag(np.ones((9, 9)), np.ones((8, 8)), np.ones((3, 3)), 0)
    cut = graph_cutter(given_graph(weights), rng.normal(size=(21, 2)), 2)(2)
    assert (cut.n_connected_components, cut.cut_weight) == (4, 0)
    assert cut.labels[0] != cut.labels[9]


@pytest.mark.parametrize("fit", [fit_kmeans, fit_mixture, spectral, *map(agglomerative, LINKAGES)])
def test_units_and_origin_do_not_matter(real, fit):
    rows, k = real
    rows = rows[:900]
    assert agreement(fit(rows, k).labels, fit(rows * 1e-5 + 1e3, k).labels) == 1


@pytest.mark.parametrize("fit", [fit_kmeans, fit_mixture, spectral])
def test_the_global_generator_is_left_alone(rng, fit):
    before = np.random.get_state()  # noqa: NPY002
    fit(rng.random((900, 2)), 4)
    np.testing.assert_equal(np.random.get_state(), before)  # noqa: NPY002


@pytest.mark.parametrize("fit", [fit_kmeans, fit_mixture, spectral, lambda rows, _: ward_merges(rows)])
def test_fits_can_be_cancelled(rng, fit):
    with reporting_to(Progress(cancelled=True)), pytest.raises(Cancelled):
        fit(rng.random((100, 2)), 4)


@pytest.mark.parametrize("build", [rbf_graph, lambda rows: tree_of_rows(rows, "average")])
def test_quadratic_memory_is_refused(build):
    with pytest.raises(TooLarge, match="limit"):
        build(np.zeros((100_000, 1)))


def test_distinct_rows_match_numpy(rng):
    rows = rng.integers(-1, 2, (3000, 7)) * rng.choice([-1.0, 1.0], (3000, 7))  # with zeros of both signs
    assert sorted(distinct_rows(rows)[1]) == sorted(np.unique(rows + 0.0, axis=0, return_counts=True)[1])
