"""Aliases on one server. test_load.py, test_cluster.py and test_crashes.py move them under load and kills."""

import json
import time
from concurrent.futures import ThreadPoolExecutor
from unittest import mock

import pytest

from benchmarks.harness import npz_bytes
from mtbayes.engine.call import Call
from mtbayes.errors import InUse, NotFound, QuotaExceeded, Unavailable
from mtbayes.operations import aliases, datasets, fitting, models
from mtbayes.settings import Settings
from mtbayes.storage import aliases as stored_aliases
from mtbayes.storage.workspace import Storage, Workspace
from tests.deployment.shared import busy_with_jobs, fit_request, point, predict_request, rows, two_models


@pytest.fixture(scope="module")
def pair(api):
    return two_models(api)


def test_an_alias_is_set_moved_rolled_back_and_deleted(api, pair):
    old, new = pair
    assert point(api, "life", old)["previous_model_id"] is None
    moved = point(api, "life", new)
    assert (moved["model_id"], moved["previous_model_id"]) == (new, old)
    assert point(api, "life", new) == moved == api.get("/aliases/life").json()
    assert moved in api.get(f"/aliases?model_id={new}").json()["aliases"]
    assert "life" not in api.get(f"/aliases?model_id={old}").text
    assert point(api, "copy", "life")["model_id"] == new
    assert point(api, "life", moved["previous_model_id"])["model_id"] == old
    assert api.get("/aliases/copy").json()["model_id"] == new
    assert [api.delete("/aliases/life").status_code for _ in "ab"] == [204, 404]
    assert api.post("/predict", json=predict_request("life")).status_code == 404


def test_it_works_wherever_an_id_does_and_no_cached_reply_outlives_a_move(api, pair):
    many = {"features": [[1.0] * 5] * 5000, "labels": [0, 1] * 2500}  # parsed in a child
    few = {name: values[:2] for name, values in many.items()}

    def replies(model_id):
        model = {"model_id": model_id}
        return [
            api.call("/predict", predict_request(model_id)),
            api.call(f"/predict/file?model_id={model_id}", content=b"1,1,1,1,1\n"),
            api.call("/evaluate", model | few),
            api.call("/evaluate", model | many),
            api.call("/learning-curve", model | {"label_counts": [50]}),
            api.call("/plan", model | {"target_risk": 0.2}),
            *(api.get(f"/models/{model_id}{part}").raise_for_status().json() for part in ("", "/weights")),
        ]

    for model_id in (*pair, pair[0]):
        point(api, "anywhere", model_id)
        assert replies("anywhere") == replies(model_id)
        assert {reply["model_id"] for reply in replies("anywhere")} == {model_id}
        as_csv = api.post("/predict", json=predict_request("anywhere"), headers={"accept": "text/csv"})
        assert as_csv.headers["x-model-id"] == model_id
    assert api.post("/evaluate", json={"model_id": "anywhere"} | many).headers["x-cache"] == "hit"


def test_a_job_keeps_the_model_that_its_alias_had_when_it_was_accepted(api, pair):
    point(api, "batch", pair[0])
    with busy_with_jobs(api):
        accepted = [
            api.call("/jobs", {"operation": "predict", "request": predict_request("batch")}),
            api.call("/jobs/predict/file?model_id=batch", content=b"1,1,1,1,1\n"),
        ]
        point(api, "batch", pair[1])
        assert {api.get(f"/jobs/{job['job_id']}").json()["status"] for job in accepted} == {"queued"}
    expected = api.call("/predict", predict_request(pair[0]))["probabilities"]
    assert [api.finished(job["job_id"])["result"]["probabilities"] for job in accepted] == [expected] * 2


def test_a_model_with_an_alias_cannot_be_deleted(api):
    model_id = api.call("/fit-supervised", fit_request(21))["model_id"]
    point(api, "kept", model_id)
    for reply in (api.delete(f"/models/{model_id}"), api.delete("/models/kept")):
        assert (reply.status_code, reply.json()["code"]) == (409, "in_use")
        assert "'kept'" in reply.json()["detail"]
    api.delete("/aliases/kept")
    assert api.delete(f"/models/{model_id}").status_code == 204
    assert api.put("/aliases/kept", json={"model_id": model_id}).status_code == 404
    assert api.get("/aliases/kept").status_code == 404


def test_listings_filter_by_alias_and_kind(api, pair):
    def listed(query):
        return {one["model_id"]: one for one in api.get(f"/models?{query}").json()["models"]}

    saved = {"features": rows()["features"].tolist(), "save": True}
    ids = {
        "classifier": pair[0],
        "clustering": api.call("/cluster", saved | {"method": {"name": "kmeans", "n_clusters": 2}})[
            "model_id"
        ],
        "reduction": api.call("/reduce", saved | {"method": {"name": "pca"}})["model_id"],
    }
    for kind, model_id in ids.items():
        assert listed(f"kind={kind}").keys() & ids.values() == {model_id}
    point(api, "listed", ids["clustering"])
    [model] = listed("alias=listed&limit=1").values()
    assert (model["model_id"], model["kind"], model["aliases"]) == (
        ids["clustering"],
        "clustering",
        ["listed"],
    )
    assert listed("alias=listed&kind=reduction") == listed("alias=absent") == {}
    assert api.get("/models?kind=forest").status_code == 422


@pytest.mark.parametrize("name", ["Prod", "a b", "-a", "é", "a" * 65, "0" * 32, "example", "a%0A", "%2E%2E"])
def test_a_bad_name_is_refused(api, pair, name):
    reply = api.put(f"/aliases/{name}", json={"model_id": pair[0]})
    assert (reply.status_code, reply.json()["detail"][:5]) == (422, "name:")
    assert api.get(f"/aliases/{name}").status_code == 404


def test_a_damaged_alias_says_so_and_is_mended_by_setting_it(server, api, pair):
    point(api, "torn", pair[0])
    path = server.log.parent / "data/store/aliases/default/torn.alias"
    path.write_bytes(path.read_bytes().replace(pair[0].encode(), pair[1].encode()))
    (path.parent / ".DS_Store").write_bytes(b"Bud1")
    assert api.post("/predict", json=predict_request("torn")).json()["code"] == "unopenable"
    assert api.get("/aliases").json()["damaged"] == ["torn"]
    point(api, "torn", pair[0])
    assert "damaged" not in api.get("/aliases").json()


@pytest.fixture
def storage(tmp_path):
    return Storage(Settings(data_dir=tmp_path, store_url=None))


@pytest.fixture
def run(storage):
    """Run an operation in this process."""

    def call(operation, body=b"", **parameters):
        content = body if isinstance(body, bytes) else json.dumps(body).encode()
        workspace = Workspace(storage, "owner")
        return operation.run(
            Call(operation, "owner", content, [*parameters.items()]).resolve(workspace), workspace
        )

    return call


def test_the_data_set_of_a_model_with_an_alias_does_not_expire(run, storage, monkeypatch):
    kept, other = (run(datasets.upload_dataset, npz_bytes(**rows(seed))).dataset_id for seed in (1, 2))
    fit = {"dataset_id": kept, "method": "paper"}
    run(aliases.set_alias, {"model_id": run(fitting.fit_supervised, fit).model_id}, name="live")
    monkeypatch.setattr(time, "time", lambda now=time.time: now() + 8 * 86400)
    assert [one.dataset_id for one in run(datasets.list_datasets)["datasets"]] == [kept]
    storage.remove_expired()
    assert [other in entry.path for entry in storage.objects.list("datasets")] == [False]
    assert run(fitting.fit_supervised, fit | {"seed": 1}).model_id
    run(aliases.delete_alias, name="live")
    with pytest.raises(NotFound):
        run(fitting.fit_supervised, fit)
    storage.remove_expired()
    assert storage.objects.list("datasets") == []


@pytest.mark.parametrize("slow", ["put", "delete", "list"])
def test_of_a_deletion_and_a_new_alias_at_once_exactly_one_succeeds(run, storage, monkeypatch, slow):
    step = getattr(storage.objects, slow)
    monkeypatch.setattr(storage.objects, slow, lambda *a, **k: time.sleep(0.01) or step(*a, **k))
    for seed, lead in enumerate((-0.025, -0.015, -0.005, 0.005, 0.015, 0.025)):
        model = {"model_id": run(fitting.fit_supervised, fit_request(seed) | {"method": "paper"}).model_id}

        def after(pause, *arguments, **parameters):
            time.sleep(max(pause, 0))
            run(*arguments, **parameters)

        with ThreadPoolExecutor() as threads:
            pointing = threads.submit(after, lead, aliases.set_alias, model, name=f"race{seed}")
            deleting = threads.submit(after, -lead, models.delete_model, **model)
        outcome = type(pointing.exception()), type(deleting.exception())
        assert outcome in [(type(None), InUse), (NotFound, type(None))]


def test_a_model_can_be_deleted_from_a_full_disk(run, storage, monkeypatch):
    model_id = run(fitting.fit_supervised, fit_request()).model_id
    monkeypatch.setattr(storage.objects, "put", mock.Mock(side_effect=Unavailable))
    run(models.delete_model, model_id=model_id)
    assert storage.objects.list("models") == []


def test_there_is_a_limit_on_new_aliases_and_none_on_moves(run, monkeypatch):
    monkeypatch.setattr(stored_aliases, "MOST_ALIASES", 1)
    run(aliases.set_alias, {"model_id": "example-reduction"}, name="one")
    with pytest.raises(QuotaExceeded):
        run(aliases.set_alias, {"model_id": "one"}, name="two")
    assert run(aliases.set_alias, {"model_id": "one"}, name="one").model_id == "example-reduction"
