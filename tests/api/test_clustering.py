import csv
import io
from concurrent.futures import ThreadPoolExecutor
from xml.etree import ElementTree

import numpy as np
import orjson
import pytest
from scipy.cluster import hierarchy
from scipy.spatial.distance import pdist, squareform
from sklearn.metrics import adjusted_rand_score as agreement

from benchmarks import shapes
from benchmarks.harness import uncached_server
from mtbayes.operations.clustering import cluster
from mtbayes.schemas.clustering import ClusterRequest
from mtbayes.schemas.parsing import parse
from mtbayes.settings import Settings
from mtbayes.storage.workspace import Storage, Workspace
from mtbayes.unsupervised import agglomerative

METHODS = ["kmeans", "agglomerative", "gaussian_mixture", "spectral"]
ROWS, TRUTH = shapes.blobs(np.random.default_rng(0), [[0, 0], [9, 0], [0, 9]], [50, 40, 30])
DISTANCES = squareform(pdist(ROWS))


def body(name, rows=ROWS, options=None, **method):
    return {"features": np.asarray(rows).tolist(), "method": {"name": name, **method}, **(options or {})}


def texts(reply):
    assert reply.headers["content-type"].startswith("image/svg+xml"), reply.text
    return [node.text for node in ElementTree.fromstring(reply.content).iterfind(".//{*}text")]


@pytest.fixture(scope="module")
def named(api):
    lines = [f"<r{index}>,{x},{y}" for index, (x, y) in enumerate(ROWS)]
    return api.call("/datasets", content="\n".join(["id,$a$ <b>,depth", *lines]).encode())["dataset_id"]


@pytest.mark.parametrize("name", METHODS)
def test_blobs_are_counted_and_found(api, name):
    reply = api.call("/cluster", body(name))
    assert (reply["n_clusters"], reply["structure"]["found"], reply["warnings"]) == (3, True, [])
    assert agreement(TRUTH, reply["labels"]) == 1
    assert sorted(reply["sizes"]) == [30, 40, 50]
    assert [method for method in METHODS if reply[method]] == [name]


@pytest.mark.parametrize("name", METHODS)
def test_uniform_noise_is_clustered_and_flagged(api, name):
    noise = np.random.default_rng(0).random((300, 2))
    reply = api.call("/cluster", body(name, noise, n_clusters=4))
    assert (len(set(reply["labels"])), reply["structure"]["found"]) == (4, False)
    assert "arbitrary" in reply["warnings"][0]
    assert set(api.call("/cluster", body(name, noise))["labels"]) == {0}


@pytest.mark.parametrize("name", METHODS)
@pytest.mark.parametrize("rows", [[[0], [1]], [[0, 5], [0, 5], [1, 5]], [[0, 0]] * 30 + [[1, 1]] * 30])
@pytest.mark.parametrize("n_clusters", [None, 1, 2])
def test_degenerate_tables_give_numbers(api, name, rows, n_clusters):
    reply = api.call("/cluster", body(name, rows, n_clusters=n_clusters))
    assert len(set(reply["labels"])) == reply["n_clusters"]
    assert b"null" not in orjson.dumps([reply[name], reply["structure"]])  # which is how NaN would be written


def test_scaling_and_the_dominant_column(api):
    rows = np.column_stack([ROWS, np.random.default_rng(0).normal(size=len(ROWS)) * 1e3])
    raw = api.call(
        "/cluster", body("kmeans", rows, {"columns": ["a", "b", "loud"], "scale": "none"}, n_clusters=3)
    )
    assert raw["dominant_column"]["name"] == "loud"
    assert raw["dominant_column"]["variance_share"] == pytest.approx(
        rows[:, 2].var() / rows.var(axis=0).sum()
    )
    assert "standard" in raw["warnings"][-1]
    scaled = api.call("/cluster", body("gaussian_mixture", rows, {"scale": "standard"}, n_clusters=3))
    assert scaled["dominant_column"]["variance_share"] == pytest.approx(1 / 3)
    assert agreement(TRUTH, scaled["labels"]) == 1
    own, component = rows[np.array(scaled["labels"]) == 0], scaled["gaussian_mixture"]["components"][0]
    np.testing.assert_allclose(component["mean"], own.mean(axis=0), rtol=1e-5)
    np.testing.assert_allclose(component["covariance"], np.cov(own.T, bias=True), rtol=1e-4)


@pytest.mark.parametrize(
    ("name", "kind", "matrix"),
    [
        ("agglomerative", "distances", DISTANCES),
        ("agglomerative", "similarities", np.exp(-(DISTANCES**2) / 20)),
        ("spectral", "similarities", np.exp(-(DISTANCES**2) / 4)),
        ("spectral", "similarities", (DISTANCES < 4) * 1.0),
    ],
)
def test_a_matrix_between_samples(api, name, kind, matrix):
    reply = api.call("/cluster", body(name, matrix, {"input": kind}))
    assert agreement(TRUTH, reply["labels"]) == 1
    assert reply["structure"]["found"]


def test_the_tree_is_scipys_and_can_be_cut_at_a_height(api):
    reply = api.call("/cluster", body("agglomerative", linkage="average", height=2))
    expected = hierarchy.linkage(ROWS, "average")
    np.testing.assert_allclose(np.column_stack([*reply["agglomerative"].values()]), expected)
    assert agreement(reply["labels"], hierarchy.fcluster(expected, 2, "distance")) == 1


def test_another_cut_does_not_build_the_tree_again(tmp_path, monkeypatch):
    built, build = [], agglomerative.tree_of_rows
    monkeypatch.setattr(agglomerative, "tree_of_rows", lambda *given: built.append(given) or build(*given))
    storage = Storage(Settings(data_dir=tmp_path))

    def trees_built_after(request):
        cluster.run(parse(ClusterRequest, orjson.dumps(request)), Workspace(storage, "someone"))
        return len(built)

    for cut in ({"n_clusters": 2}, {"n_clusters": 5}, {"height": 3}, {}):
        assert trees_built_after(body("agglomerative", **cut)) == 1
    assert trees_built_after(body("agglomerative", linkage="single")) == 2
    assert trees_built_after(body("agglomerative", ROWS + 1)) == 3
    assert trees_built_after(body("agglomerative", options={"scale": "standard"})) == 4


@pytest.mark.parametrize("name", ["kmeans", "gaussian_mixture"])
def test_saved_models_place_new_rows_by_column_name(api, name):
    rows = ROWS * [1, 1000] + 50
    fit = api.call("/cluster", body(name, rows, {"columns": ["a", "b"], "scale": "standard", "save": True}))
    model = {"model_id": fit["model_id"]}
    reply = api.call("/predict", model | {"features": rows[:, ::-1].tolist(), "columns": ["b", "a"]})
    assert reply["labels"] == fit["labels"]
    np.testing.assert_allclose(np.sum(reply["probabilities"], axis=1), 1)
    assert api.get(f"/models/{fit['model_id']}").json()["method"] == name
    weights = api.get(f"/models/{fit['model_id']}/weights").json()
    unit = next(array["values"] for array in weights["arrays"] if array["name"] == "unit")
    np.testing.assert_allclose(unit, rows.std(axis=0))


def test_csv_carries_ids_and_memberships(api, named):
    request = {"dataset_id": named, "method": {"name": "gaussian_mixture", "n_clusters": 3}}
    lines = list(
        csv.DictReader(io.StringIO(api.post("/cluster", json=request, headers={"Accept": "text/csv"}).text))
    )
    assert [line["id"] for line in lines] == api.call("/cluster", request)["ids"]
    assert all(float(line[f"probability_{line['label']}"]) > 0.9 for line in lines)


@pytest.mark.parametrize(
    ("picture", "label"), [("clusters", "$a$ <b>"), ("dendrogram", "distance at the merge")]
)
def test_pictures_keep_text_as_text(api, named, picture, label):
    request = {"dataset_id": named, "method": {"name": "agglomerative"}, "picture": picture}
    shown = texts(api.post("/cluster", json=request, headers={"Accept": "image/svg+xml"}))
    assert label in shown
    assert any("structure found" in text for text in shown)


def test_cache_and_jobs(api):
    request = body("kmeans", options={"seed": 77})
    first, second = api.post("/cluster", json=request), api.post("/cluster", json=request)
    assert [reply.headers["x-cache"] for reply in (first, second)] == ["miss", "hit"]
    job = api.call("/jobs", {"operation": "cluster", "request": request})
    assert api.finished(job["job_id"])["result"] == first.json()


def test_concurrent_requests_do_not_change_results():
    noise = np.random.default_rng(0).random((900, 3))
    requests = [body(name, noise, {"seed": seed}, n_clusters=5) for seed in range(3) for name in METHODS]
    with uncached_server(threads=4) as server, ThreadPoolExecutor(6) as pool:
        together = list(pool.map(lambda request: server.client.call("/cluster", request), requests))
        assert together == [server.client.call("/cluster", request) for request in requests]


def test_stopping_early_is_reported(api):
    reply = api.call("/cluster", body("gaussian_mixture", n_clusters=6, max_iterations=1))
    assert not reply["converged"]
    assert "converged" in reply["warnings"][-1]


@pytest.mark.parametrize(
    ("request_body", "words"),
    [
        (body("kmeans", [[0], [0], [1]], n_clusters=3), "2 distinct rows"),
        (body("spectral", [[1, 2]] * 5), "constant"),
        (body("kmeans", [[1, 2]]), "constant"),
        (body("kmeans", [[1e90], [0]]), "larger units"),
        (body("kmeans", [["a"], [0]]), "row 0"),
        (body("dbscan"), "must be one of"),
        (body("kmeans", linkage="ward"), "unknown field"),
        (body("spectral", options={"save": True}), "cannot place new rows"),
        (body("spectral", n_neighbors=500), "only 120 rows"),
        (body("spectral", graph="rbf", gamma=1e30), "no edge"),
        (body("kmeans", options={"input": "distances"}), "only features"),
        (body("agglomerative", options={"input": "distances"}), "square"),
        (body("agglomerative", [[0, 1], [2, 0]], {"input": "distances"}), "symmetric"),
        (body("agglomerative", [[1, 0], [0, 1]], {"input": "distances"}), "similarities"),
        (body("spectral", [[0, -1], [-1, 0]], {"input": "similarities"}), "negative"),
    ],
)
def test_refusals_name_the_cause(refused, request_body, words):
    refused("/cluster", request_body, words)


@pytest.mark.parametrize(
    "method", [{"name": "agglomerative", "linkage": "complete"}, {"name": "spectral", "graph": "rbf"}]
)
def test_quadratic_sizes_are_refused(api, refused, method):
    dataset_id = api.upload(features=np.random.default_rng(0).random((60_000, 2)))
    refused("/cluster", {"dataset_id": dataset_id, "method": method}, "limit", status=413)


@pytest.mark.parametrize("noise", ["square", "strip", "binary", "duplicated integers"])
def test_noise_sent_as_a_matrix_is_flagged(api, noise):
    rows = shapes.NOISES[noise](np.random.default_rng(0))[:250]
    blocks, squares = squareform(pdist(rows, "cityblock")), squareform(pdist(rows, "sqeuclidean"))
    for request in (
        body("agglomerative", blocks, {"input": "distances"}),
        body("spectral", np.exp(-4 * squares / squares.mean()), {"input": "similarities"}),
    ):
        assert api.call("/cluster", request)["n_clusters"] == 1


@pytest.mark.parametrize("name", ["agglomerative", "spectral"])
@pytest.mark.parametrize("loops", [0, 1])
def test_disconnected_cliques(api, name, loops):
    cliques = (TRUTH[:, None] == TRUTH) - (1 - loops) * np.eye(len(TRUTH))
    assert (
        agreement(TRUTH, api.call("/cluster", body(name, cliques, {"input": "similarities"}))["labels"]) == 1
    )
