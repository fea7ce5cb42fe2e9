"""What /cluster makes of tables as they come: units, categories, holes, order, text and new rows."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy.cluster import hierarchy
from sklearn.metrics import adjusted_rand_score as agreement

from benchmarks import shapes

AWKWARD = Path(__file__).parents[1] / "unsupervised/awkward"
TABLES = shapes.familiar_tables()
METHODS = ["kmeans", "agglomerative", "gaussian_mixture", "spectral"]
BLOBS, TRUTH = shapes.blobs(np.random.default_rng(0), [[0, 0], [9, 0], [0, 9]], [50, 40, 30])


def uploaded(api, table):
    return {"dataset_id": api.call("/datasets", content=table.to_csv(index=False).encode())["dataset_id"]}


def sent(rows):
    return {"features": np.where(np.isnan(rows), None, rows).tolist()}


def clustered(api, rows, name="kmeans", options=None, **method):
    return api.call("/cluster", rows | {"method": {"name": name, **method}} | (options or {}))


@pytest.mark.parametrize(
    ("name", "applied", "n_clusters", "least"),
    [
        ("wine", "standard", 3, 0.89),
        ("penguins", "standard", 3, 0.75),
        ("iris", "none", 3, 0.72),
        ("breast_cancer", "standard", 2, 0.65),
        ("digits", "none", 10, 0.65),
    ],
)
def test_real_tables_in_their_own_units(api, name, applied, n_clusters, least):
    reply = clustered(api, uploaded(api, TABLES[name]))
    assert (reply["scaling"]["applied"], reply["n_clusters"]) == (applied, n_clusters)
    assert agreement(TABLES[name]["label"], reply["labels"]) > least
    assert [one["n_clusters"] for one in reply["candidates"]] == list(range(2, 11))
    assert max(reply["candidates"], key=lambda one: one["score"])["n_clusters"] == n_clusters


def test_a_mixture_finds_the_three_penguins(api):
    reply = clustered(api, uploaded(api, TABLES["penguins"]), "gaussian_mixture", max_clusters=5)
    assert agreement(TABLES["penguins"]["label"], reply["labels"]) > 0.9


def test_candidates_have_verdicts(api):
    verdicts = [one["verdict"] for one in clustered(api, sent(BLOBS), max_clusters=4)["candidates"]]
    assert verdicts == ["separated", "separated", "partly_separated"]
    assert clustered(api, sent(BLOBS), n_clusters=3)["candidates"] == []


@pytest.mark.parametrize("name", METHODS)
@pytest.mark.parametrize("scale", ["auto", "none"])
def test_a_category_alone_is_no_structure(api, name, scale):
    rng = np.random.default_rng(1)
    weekday = rng.integers(7, size=300)
    table = pd.DataFrame(rng.normal(size=(300, 2)) / 4, columns=["x", "y"])
    coin = table.assign(coin=rng.choice(["heads", "tails"], 300))
    calendar = table.assign(
        day=np.array(list("MTWHFSU"))[weekday], weekend=1 * (weekday > 4), sex=coin["coin"]
    )
    for one in (coin, calendar):
        reply = clustered(api, uploaded(api, one), name, {"scale": scale}, max_clusters=4)
        assert (reply["n_clusters"], reply["structure"]["found"]) == (1, False)


@pytest.mark.parametrize("form", ["codes", "four indicators", "forty indicators"])
def test_a_category_in_numbers_is_no_structure_either(api, form):
    rng = np.random.default_rng(0)
    category = {
        "codes": rng.choice([1, 2, 9], 400),
        "four indicators": np.eye(4)[rng.integers(4, size=400)],
        "forty indicators": np.eye(40)[rng.geometric(0.1, 400) % 40],
    }[form]
    rows = np.column_stack([rng.normal(size=(400, 3)), category])
    assert clustered(api, sent(rows), max_clusters=4)["n_clusters"] == 1


@pytest.mark.parametrize(
    ("centres", "widths"), [([[0], [8]], [1]), ([[0, 0], [0, 14]], [3, 1]), ([[0], [3], [14]], [1])]
)
@pytest.mark.parametrize("name", ["kmeans", "gaussian_mixture"])
def test_a_cluster_is_cut_with_no_valley_only_if_it_is_not_one_bell(api, name, centres, widths):
    rng, truth = np.random.default_rng(0), np.arange(300) % len(centres)
    rows = np.array(centres)[truth] + widths * rng.normal(size=(300, len(widths)))
    assert clustered(api, sent(rows), name, max_clusters=4)["n_clusters"] == len(centres)


@pytest.mark.parametrize("name", ["kmeans", "gaussian_mixture"])
def test_clusters_are_found_beside_a_category(api, name):
    rng = np.random.default_rng(0)
    table = pd.DataFrame(BLOBS, columns=["x", "y"]).assign(coin=rng.choice(["heads", "tails"], 120))
    assert agreement(TRUTH, clustered(api, uploaded(api, table), name, max_clusters=4)["labels"]) == 1


@pytest.mark.parametrize("signal", ["rings", "two tilted clusters"])
def test_a_coin_flip_does_not_hide_other_shapes(api, signal):
    rng, (name, draw) = np.random.default_rng(0), shapes.SIGNALS[signal]
    rows, truth = draw(rng)
    coin = {"categories": [{"name": "coin", "values": rng.choice(["heads", "tails"], len(rows)).tolist()}]}
    reply = clustered(api, sent(rows) | coin, name, n_clusters=2)
    assert reply["structure"]["found"]
    assert agreement(truth, reply["labels"]) > 0.95


def test_the_months_of_a_date_are_no_structure(api):
    rng = np.random.default_rng(0)
    days = np.datetime64("2020-01-01") + rng.integers(730, size=400)
    rows = uploaded(api, pd.DataFrame({"amount": rng.normal(size=400), "opened": days}))
    assert clustered(api, rows, max_clusters=4)["n_clusters"] == 1
    assert clustered(api, rows, n_clusters=4)["columns"][:3] == ["amount", "opened:days", "opened:month"]


def test_many_categories_that_agree_are_structure(api):
    rng = np.random.default_rng(0)
    party = np.arange(300) % 2
    votes = np.where(party[:, None] ^ (rng.random((300, 12)) < 0.1), "aye", "nay")
    reply = clustered(api, uploaded(api, pd.DataFrame(votes).add_prefix("bill_")), max_clusters=4)
    assert reply["structure"]["found"]
    assert agreement(party, reply["labels"]) > 0.95


@pytest.mark.parametrize("name", ["kmeans", "gaussian_mixture"])
def test_filled_cells_are_no_evidence(api, name):
    for rng in map(np.random.default_rng, range(3)):
        rows = rng.normal(size=(400, 4))
        rows[rng.random(400) < 0.3, :2] = np.nan
        assert clustered(api, sent(rows), name, max_clusters=6)["n_clusters"] == 1


def test_a_mixture_spends_no_component_on_the_filled_rows(api):
    rng = np.random.default_rng(0)
    rows, truth = shapes.blobs(rng, [[0, 0, 0, 0], [4, 4, 4, 4]], [150, 150])
    rows[rng.random(300) < 0.3, :2] = np.nan
    assert agreement(truth, clustered(api, sent(rows), "gaussian_mixture", max_clusters=4)["labels"]) > 0.95


@pytest.mark.parametrize("name", METHODS)
def test_the_order_of_rows_changes_nothing(api, name):
    rows = TABLES["breast_cancer"].drop(columns="label").to_numpy()[:, :10]
    orders = [np.random.default_rng(seed).permutation(len(rows)) for seed in range(2)]
    first, second = (
        clustered(api, sent(rows[at]), name, {"scale": "standard"}, max_clusters=3) for at in orders
    )
    assert (first["structure"], first["candidates"]) == (second["structure"], second["candidates"])
    labels = [
        np.array(one["labels"])[np.argsort(at)] for one, at in zip((first, second), orders, strict=True)
    ]
    assert agreement(*labels) == 1
    if name == "agglomerative":
        tree = np.column_stack([*first[name].values()])
        np.testing.assert_allclose(tree, hierarchy.linkage((rows / rows.std(axis=0))[orders[0]], "ward"))


@pytest.mark.parametrize("name", METHODS)
@pytest.mark.parametrize("scale", ["auto", "none", "standard"])
def test_a_huge_constant_column_changes_nothing(api, name, scale):
    rows = np.column_stack([BLOBS, np.full(len(BLOBS), 1.7e18)])
    assert clustered(api, sent(rows), name, {"scale": scale}, max_clusters=4)["labels"] == TRUTH.tolist()


@pytest.mark.parametrize("covariance_type", ["full", "tied", "diag", "spherical"])
@pytest.mark.parametrize("scale", ["auto", "none"])
def test_far_rows_do_not_swamp_the_variances_of_a_mixture(api, covariance_type, scale):
    def components(file, n_clusters):
        rows = uploaded(api, pd.read_csv(AWKWARD / file))
        method = {"n_clusters": n_clusters, "covariance_type": covariance_type}
        reply = clustered(api, rows, "gaussian_mixture", {"scale": scale}, **method)
        return sorted(reply["gaussian_mixture"]["components"], key=lambda one: one["mean"][0])

    for tight in components("gmm_floor.csv", 2):
        assert tight["column_variances"] == pytest.approx([0.0025, 0.0025], rel=0.5)
    *blobs, stray = components("gmm_stray.csv", 3)
    assert [one["mean"][0] for one in blobs] == pytest.approx([0, 8], abs=0.4)
    assert np.array([one["column_variances"] for one in blobs]) == pytest.approx(1, abs=0.45)
    assert stray["weight"] == pytest.approx(1 / 81)


@pytest.mark.parametrize("name", METHODS)
def test_profiles_speak_of_the_callers_columns(api, name):
    table = shapes.penguins().drop(columns="sex")
    reply = clustered(api, uploaded(api, table), name, n_clusters=2)
    own = np.array(reply["labels"]) == (gentoo := reply["labels"][table["label"].eq("Gentoo").argmax()])
    profile = reply["profiles"][gentoo]
    assert own[profile["typical_row"]]
    traits = {(one["column"], one["value"]): one for one in profile["traits"]}
    for key, cells in [
        (("body_mass_g", None), table["body_mass_g"]),
        (("bill_depth_mm", None), table["bill_depth_mm"]),
        (("island", "Biscoe"), table["island"] == "Biscoe"),
    ]:
        inside, outside = cells[own].mean(), cells[~own].mean()
        expected = [inside, outside, (inside - outside) / cells.std(ddof=0)]
        assert [traits[key][field] for field in ("mean", "mean_elsewhere", "effect")] == pytest.approx(
            expected
        )
    assert ("island", "Dream") not in traits


@pytest.mark.parametrize("name", METHODS)
def test_texts_are_clustered_and_profiled_by_their_words(api, name):
    texts, truth = shapes.texts(np.random.default_rng(0))
    reply = clustered(api, uploaded(api, pd.DataFrame({"note": texts})), name, n_clusters=3)
    assert reply["structure"]["found"]
    assert agreement(truth, reply["labels"]) > 0.95
    for cluster, profile in enumerate(reply["profiles"]):
        topic = shapes.TOPICS[truth[reply["labels"].index(cluster)]]
        assert {(one["column"], one["value"] in topic) for one in profile["traits"][:5]} == {("note", True)}


def test_a_common_word_alone_is_no_structure(api):
    rng, ranks = np.random.default_rng(0), np.arange(1, 1001)
    drawn = (rng.choice(ranks, rng.integers(5, 12), p=1 / ranks / np.sum(1 / ranks)) for _ in range(600))
    table = pd.DataFrame({"note": [" ".join(f"word{rank}" for rank in text) for text in drawn]})
    assert clustered(api, uploaded(api, table), max_clusters=5)["n_clusters"] == 1


def test_wide_sparse_rows_are_clustered_and_placed(api):
    counts, truth = shapes.counts(np.random.default_rng(0))
    rows = shapes.as_sparse(counts)
    reply = clustered(api, rows, options={"save": True}, max_clusters=4)
    assert agreement(truth, reply["labels"]) > 0.95
    assert "latent axes" in reply["scaling"]["reason"]
    placed = api.call("/predict", rows | {"model_id": reply["model_id"]})
    assert (placed["labels"], placed["warnings"]) == (reply["labels"], [])
    trait = reply["profiles"][0]["traits"][0]
    assert trait["mean"] == pytest.approx(counts[np.array(reply["labels"]) == 0, trait["index"]].mean())


@pytest.mark.parametrize("name", ["kmeans", "gaussian_mixture"])
def test_a_saved_model_places_rows_with_holes_as_its_fit_did(api, name):
    rows = uploaded(api, shapes.penguins())
    reply = clustered(api, rows, name, {"save": True}, n_clusters=3)
    placed = api.call("/predict", rows | {"model_id": reply["model_id"]})
    assert (placed["labels"], placed["warnings"]) == (reply["labels"], [])


@pytest.mark.parametrize("name", ["kmeans", "gaussian_mixture"])
def test_a_saved_model_warns_of_rows_far_from_every_cluster(api, name):
    model = {"model_id": clustered(api, sent(BLOBS), name, {"save": True}, n_clusters=3)["model_id"]}
    fresh, _ = shapes.blobs(np.random.default_rng(1), [[0, 0], [9, 0], [0, 9]], [100] * 3)
    assert api.call("/predict", model | sent(fresh))["warnings"] == []
    # Each cell of the last row is an ordinary one for its column.
    reply = api.post("/predict", json=model | {"features": [[0, 0], [9, 0], [9, 9]]})
    assert reply.json()["warnings"] == ["Every cluster is far from 1 of 3 rows; the first is row 2."]
    assert "far from" in reply.headers["x-warnings"]


def test_a_large_batch_may_reach_further_than_training_did(api):
    rows = np.random.default_rng(0).standard_t(6, (3100, 2))
    model = {"model_id": clustered(api, sent(rows[:100]), options={"save": True}, n_clusters=2)["model_id"]}
    batch = rows[100:]
    assert api.call("/predict", model | sent(batch))["warnings"] == []
    for strays in (np.full((1, 2), 100), batch[:300] + 8):
        warnings = api.call("/predict", model | sent(np.vstack([strays, batch])))["warnings"]
        assert warnings[0].startswith("Every cluster is far from")


def test_a_missing_distance_is_refused(refused):
    body = {"features": [[0, None], [None, 0]], "input": "distances", "method": {"name": "agglomerative"}}
    refused("/cluster", body, "row 0")
