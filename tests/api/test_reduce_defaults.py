"""What /reduce and /transform make of tables as they come: units, holes, counts and text."""

import numpy as np
import pandas as pd
import pytest
from sklearn import decomposition
from sklearn.metrics import adjusted_rand_score as agreement

from benchmarks import shapes
from benchmarks.unsupervised_defaults import completion

TABLES = shapes.familiar_tables()


def reduced(api, rows, name, options=None, **method):
    return api.call("/reduce", rows | {"method": {"name": name, **method}, "save": True} | (options or {}))


def uploaded(api, table):
    return {"dataset_id": api.call("/datasets", content=table.to_csv(index=False).encode())["dataset_id"]}


@pytest.mark.parametrize(
    ("name", "method"), [*((name, "pca") for name in TABLES), ("penguins", "dictionary"), ("wine", "nmf")]
)
def test_completion_is_as_good_as_the_neighbours(api, name, method):
    ours, neighbours, means = completion(api, TABLES[name][:600], method)
    assert ours < min(1.03 * neighbours, 0.8 * means)


def test_unrelated_columns_are_filled_with_their_means(api):
    rows = np.random.default_rng(0).normal(size=(300, 5)) * [1, 10, 100, 1, 1]
    ours, _, means = completion(api, pd.DataFrame(rows).assign(label=0))
    assert ours < 1.002 * means


def test_the_stated_error_of_completion_holds_on_new_rows(api):
    rng = np.random.default_rng(0)
    rows = rng.normal(size=(2000, 1)) + rng.normal(size=(2000, 5))
    fit = reduced(api, {"features": rows.tolist()}, "pca")
    # Given four of the five, the shared term has a variance of 1/5, and the cell's own noise adds 1.
    assert fit["completion_error"] == pytest.approx(1.2 / 2, abs=0.04)
    body = {"model_id": fit["model_id"], "features": [[None, 1, 1, 1, 1]], "complete": True}
    reply = api.call("/transform", body)
    assert reply["features"] == [[pytest.approx(0.8, abs=0.15), 1, 1, 1, 1]]
    assert reply["completion_error"] == fit["completion_error"]


def test_a_table_with_holes_and_categories_is_completed(api):
    rows = uploaded(api, table := shapes.penguins())
    reply = api.call(
        "/transform", rows | {"model_id": reduced(api, rows, "pca")["model_id"], "complete": True}
    )
    filled = pd.DataFrame(reply["features"], columns=reply["columns"])
    known = table["body_mass_g"].notna()
    assert (filled["body_mass_g"][known] == table["body_mass_g"][known]).all()
    assert filled["body_mass_g"][~known].between(3000, 5500).all()
    assert (filled["sex=male"] + filled["sex=female"]).to_numpy() == pytest.approx(1, abs=0.02)


def test_an_empty_row_gets_the_means_and_a_warning(api):
    model = {"model_id": reduced(api, {"features": [[1, 10], [2, 30], [6, 50]]}, "pca")["model_id"]}
    reply = api.call("/transform", model | {"features": [[2, 30], [None, None]], "complete": True})
    assert reply["features"][1] == pytest.approx([3, 30])
    assert "from row 1" in reply["warnings"][0]


@pytest.mark.parametrize("name", ["pca", "dictionary"])
def test_denoising_lowers_the_error(api, name):
    clean = TABLES["breast_cancer"].drop(columns="label").to_numpy()
    noisy = {
        "features": (
            clean + 0.7 * clean.std(axis=0) * np.random.default_rng(0).normal(size=clean.shape)
        ).tolist()
    }
    fit = reduced(api, noisy, name)
    denoised = api.call("/transform", noisy | {"model_id": fit["model_id"], "denoise": True})["features"]
    assert np.mean(((denoised - clean) / clean.std(axis=0)) ** 2) < 0.43  # it was 0.49
    assert fit["relative_error"] > 0.5


def test_counts_get_the_same_topics_dense_or_sparse(api):
    counts, truth = shapes.counts(np.random.default_rng(0))
    forms = {"features": counts.tolist()}, shapes.as_sparse(counts)
    dense, sparse = (reduced(api, rows, "nmf", n_components=3) for rows in forms)
    assert dense["loss"] == sparse["loss"] == "kullback_leibler"
    assert agreement(truth, np.argmax(sparse["embedding"], axis=1)) > 0.95
    np.testing.assert_allclose(dense["embedding"], sparse["embedding"], atol=1e-3)
    assert dense["reconstruction_error"] == pytest.approx(sparse["reconstruction_error"], rel=1e-4)
    codes = api.call("/transform", forms[1] | {"model_id": sparse["model_id"]})["features"]
    np.testing.assert_allclose(codes, sparse["embedding"])
    assert reduced(api, forms[1], "nmf", {"save": False}, loss="squared")["loss"] == "squared"


def test_pca_of_sparse_rows_matches_scikit_learn(api):
    counts, _ = shapes.counts(np.random.default_rng(0))
    fit, theirs = (
        reduced(api, shapes.as_sparse(counts), "pca", {"scale": "none"}),
        decomposition.PCA(2, svd_solver="full"),
    )
    codes = theirs.fit_transform(counts)
    np.testing.assert_allclose(np.abs(fit["embedding"]), np.abs(codes), atol=1e-5)
    assert fit["reconstruction_error"] == pytest.approx(
        np.mean((theirs.inverse_transform(codes) - counts) ** 2)
    )


def test_the_parts_of_texts_are_named_by_their_words(api):
    texts, _ = shapes.texts(np.random.default_rng(0))
    fit = reduced(api, uploaded(api, pd.DataFrame({"note": texts})), "nmf", n_components=3)
    assert {frozenset(one["value"] for one in top[:8]) for top in fit["top_columns"]} == set(
        map(frozenset, shapes.TOPICS)
    )
    new = {"model_id": fit["model_id"], "records": [{"note": " ".join(shapes.TOPICS[0])}]}
    part = np.argmax(api.call("/transform", new)["features"][0])
    assert fit["top_columns"][part][0]["value"] in shapes.TOPICS[0]


@pytest.mark.parametrize(
    "method",
    [{"name": "pca"}, {"name": "nmf"}, {"name": "dictionary"}, {"name": "autoencoder", "max_iterations": 20}],
)
def test_every_method_reads_text_beside_numbers(api, refused, method):
    rng = np.random.default_rng(0)
    table = pd.DataFrame(
        {"note": shapes.texts(rng)[0], "price": rng.random(150) * 900, "age": rng.random(150)}
    )
    rows = uploaded(api, table)
    fit = reduced(api, rows, **method)
    model = {"model_id": fit["model_id"]}
    np.testing.assert_allclose(api.call("/transform", rows | model)["features"], fit["embedding"], atol=0.02)
    reworded = api.call("/transform", uploaded(api, table.assign(note=np.roll(table["note"], 1))) | model)
    assert not np.allclose(reworded["features"], fit["embedding"], atol=0.02)
    refused("/transform", rows | model | {"denoise": True}, "text or sparse")
    assert api.call("/transform", rows | model | {"complete": True})["columns"] == ["price", "age"]


@pytest.mark.parametrize("scale", ["auto", "none"])
def test_a_dictionary_denoises_a_row_that_lacks_its_largest_column(api, scale):
    rows = TABLES["penguins"].drop(columns="label").dropna().to_numpy()
    model_id = reduced(api, {"features": rows.tolist()}, "dictionary", {"scale": scale})["model_id"]
    body = {"model_id": model_id, "features": [[48, 15, 220, None], [48, 15, 220, 5200]], "denoise": True}
    holed, whole = api.call("/transform", body)["features"]
    assert holed == pytest.approx(whole, rel=0.05)
    assert holed[3] == pytest.approx(5200, rel=0.05)


def test_completion_warns_of_odd_cells_but_not_of_missing_ones(api):
    table = shapes.penguins().drop(columns="label")
    body = {"model_id": reduced(api, uploaded(api, table), "pca")["model_id"], "complete": True}
    row = table.iloc[0].to_dict() | {"body_mass_g": None, "sex": None}
    assert api.call("/transform", body | {"records": [row]})["warnings"] == []
    odd = row | {"flipper_length_mm": 1810, "island": "Anvers"}
    far, unseen = api.call("/transform", body | {"records": [odd]})["warnings"]
    assert "'flipper_length_mm' is far" in far
    assert "'island' has a category that training never saw" in unseen
