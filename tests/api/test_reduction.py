from xml.etree import ElementTree

import numpy as np
import pytest
from sklearn import datasets

from benchmarks import shapes

IRIS, SPECIES = datasets.load_iris(return_X_y=True)
COLUMNS = ["a", "b", "c", "d"]
METHODS = [
    {"name": "pca"},
    {"name": "nmf"},
    {"name": "dictionary"},
    {"name": "autoencoder", "max_iterations": 40},
]


def saved(api, method, rows=IRIS, **options):
    return api.call("/reduce", {"features": rows.tolist(), "method": method, "save": True, **options})


def transformed(api, fit, rows, **options):
    cells = np.where(np.isnan(rows), None, rows).tolist()
    return np.array(
        api.call("/transform", {"model_id": fit["model_id"], "features": cells, **options})["features"]
    )


@pytest.mark.parametrize("scale", ["none", "standard"])
@pytest.mark.parametrize("method", METHODS, ids=lambda method: method["name"])
def test_a_saved_model_goes_both_ways(api, method, scale):
    fit = saved(api, method, columns=COLUMNS, scale=scale)
    codes = transformed(api, fit, IRIS[:, ::-1], columns=COLUMNS[::-1])
    np.testing.assert_allclose(codes, fit["embedding"], atol=0.02)
    rebuilt = transformed(api, fit, codes, inverse=True)
    errors = (rebuilt - IRIS) / (IRIS.std(axis=0) if scale == "standard" else 1)
    assert np.mean(errors**2) == pytest.approx(fit["reconstruction_error"], rel=0.01)
    assert fit["relative_error"] < 0.2
    np.testing.assert_allclose(transformed(api, fit, IRIS, denoise=True), rebuilt)
    assert (fit["components"] is None) == (method["name"] == "autoencoder")
    assert api.get(f"/models/{fit['model_id']}/weights").json()["method"] == method["name"]


@pytest.mark.parametrize("method", METHODS, ids=lambda method: method["name"])
@pytest.mark.parametrize("rows", [[[0], [1]], [[0, 5], [0, 5], [1, 5]], [[0, 0]] * 30 + [[1, 1]]])
def test_degenerate_tables_give_numbers(api, method, rows):
    fit = saved(api, method | {"n_components": len(rows[0])}, np.array(rows), scale="standard")
    assert np.isfinite(np.array([*np.ravel(fit["embedding"]), fit["reconstruction_error"]], float)).all()


def test_a_dictionary_denoises_and_completes(api):
    rng = np.random.default_rng(0)
    rows, _ = shapes.sparse_mixtures(rng, 2200, 32, 48)
    fit, clean = saved(api, {"name": "dictionary", "n_components": 48}, rows[200:]), rows[:200]
    noisy = clean + 0.08 * rng.normal(size=clean.shape)
    assert np.mean((transformed(api, fit, noisy, denoise=True) - clean) ** 2) < 0.5 * 0.08**2

    missing = rng.random(clean.shape) < 0.25
    completed = transformed(api, fit, np.where(missing, np.nan, clean), complete=True)
    np.testing.assert_array_equal(completed[~missing], clean[~missing])
    assert np.mean((completed - clean)[missing] ** 2) < 0.1 * clean.var()


def test_data_sets_ids_csv_and_pictures(api):
    lines = [f"r{at},{'xyz'[SPECIES[at]]} & $co$,{a},{b},{c},{d}" for at, (a, b, c, d) in enumerate(IRIS)]
    dataset = {
        "dataset_id": api.call("/datasets", content="\n".join(["id,label,a,b,c,d", *lines]).encode())[
            "dataset_id"
        ]
    }
    request = dataset | {"method": {"name": "pca"}, "save": True}
    fit = api.call("/reduce", request)
    assert (fit["ids"][:2], fit["columns"]) == (["r0", "r1"], COLUMNS)
    applied = dataset | {"model_id": fit["model_id"]}
    for path, body, header in [
        ("/reduce", request, "id,component_0,component_1"),
        ("/transform", applied | {"denoise": True}, "id,a,b,c,d"),
    ]:
        assert api.post(path, json=body, headers={"Accept": "text/csv"}).text.startswith(f"{header}\nr0,")
        picture = ElementTree.fromstring(
            api.post(path, json=body, headers={"Accept": "image/svg+xml"}).content
        )
        assert "x & $co$ (50)" in [node.text for node in picture.iterfind(".//{*}text")]
        job = api.call("/jobs", {"operation": path[1:], "request": body})
        assert api.finished(job["job_id"])["result"] == api.call(path, body)


def test_nothing_is_saved_unless_asked(api):
    assert api.call("/reduce", {"features": IRIS.tolist(), "method": {"name": "pca"}})["model_id"] is None


@pytest.mark.parametrize(
    ("rows", "method", "words"),
    [
        ([[1, 2], [3, -4]], {"name": "nmf"}, "row 1, column 1 is negative"),
        ([[1, 2], [1, 2]], {"name": "pca"}, "constant"),
        ([[1, 2], [3, 4], [0, 7]], {"name": "pca", "n_components": 3}, "Ask for fewer"),
        ([[1, 2], [3, 4]], {"name": "dictionary", "n_components": 5}, "Ask for fewer"),
    ],
)
def test_unsuitable_rows_are_refused(refused, rows, method, words):
    refused("/reduce", {"features": rows, "method": method}, words)


def test_models_are_used_for_what_they_can_do(api, refused):
    pca = {"model_id": saved(api, {"name": "pca"})["model_id"], "features": [[1, 2, 3, 4]]}
    refused("/predict", pca, "/transform")
    refused("/transform", pca | {"inverse": True}, "needs 2")
    centres = api.call("/cluster", {"features": IRIS.tolist(), "method": {"name": "kmeans"}, "save": True})
    refused("/transform", pca | {"model_id": centres["model_id"]}, "/predict")
