import json
import subprocess
import sys
from contextlib import suppress

import pytest

from benchmarks.harness import Client, environment, npz_bytes
from mtbayes.errors import QuotaExceeded
from mtbayes.storage.objects import Objects
from mtbayes.storage.quota import Quota
from tests.deployment.shared import RISK, fit_request, point, predict_request, rows


def client(server, key):
    return Client(server.url, headers={"Authorization": f"Bearer {key}"})


def test_without_a_valid_key_only_probes_and_pages_answer(keyed):
    for caller in (keyed.client, client(keyed, "red-key")):
        for reply in (caller.post("/bayes-risk", json=RISK), caller.get("/models"), caller.get("/metrics")):
            assert (reply.status_code, reply.headers["www-authenticate"]) == (401, "Bearer")
    assert {keyed.client.get(path).status_code for path in ("/healthz", "/readyz", "/docs", "/")} == {200}


def test_another_owners_things_look_like_things_that_do_not_exist(keyed):
    red, also_red, blue = (client(keyed, key) for key in ("red-key-1", "red-key-2", "blue-key"))
    dataset_id = red.upload(**rows())
    model_id = red.call("/fit-supervised", {"dataset_id": dataset_id, "method": "linear"})["model_id"]
    job_id = red.call("/jobs", {"operation": "bayes-risk", "request": RISK})["job_id"]
    red.finished(job_id)

    def attempts(caller, dataset_id, model_id, job_id):
        paths = [f"/datasets/{dataset_id}", f"/models/{model_id}", f"/jobs/{job_id}"]
        return [
            caller.post("/fit-supervised", json={"dataset_id": dataset_id, "method": "linear"}),
            caller.post("/predict", json=predict_request(model_id)),
            caller.get(f"/models/{model_id}/weights"),
            *map(caller.get, paths),
            *map(caller.delete, paths),
        ]

    theirs, nobodys = attempts(blue, dataset_id, model_id, job_id), attempts(blue, *["0" * 32] * 3)
    assert [(404, reply.content) for reply in nobodys] == [
        (reply.status_code, reply.content) for reply in theirs
    ]
    assert (blue.get("/models").json(), blue.get("/datasets").json()) == ({"models": []}, {"datasets": []})
    assert [one.post("/bayes-risk", json=RISK).headers["x-cache"] for one in (also_red, blue)] == [
        "hit",
        "miss",
    ]
    assert all(reply.is_success for reply in attempts(also_red, dataset_id, model_id, job_id))


def test_an_alias_is_its_owners_alone(keyed):
    red, blue = client(keyed, "red-key-1"), client(keyed, "blue-key")
    model_id = point(red, "ours", red.call("/fit-supervised", fit_request())["model_id"])["model_id"]
    replies = [
        blue.get("/aliases/ours"),
        blue.delete("/aliases/ours"),
        blue.post("/predict", json=predict_request("ours")),
        blue.put("/aliases/ours", json={"model_id": model_id}),
    ]
    assert ({reply.status_code for reply in replies}, blue.get("/aliases").json()) == ({404}, {"aliases": []})
    assert red.post("/predict", json=predict_request("ours")).is_success


def test_processes_that_write_in_turns_do_not_pass_a_quota(tmp_path):
    store = Objects(tmp_path)
    quotas = [Quota(store, ["files"], 1_000_000) for _ in range(5)]
    for at, quota in enumerate(quotas * 4):
        with suppress(QuotaExceeded):
            quota.claim("owner", {(path := f"files/owner/{at}"): 100_000})
            store.put(path, bytes(100_000), durable=False)
    assert len(store.list("files")) == 10


def test_a_quota_is_per_owner_and_deleting_makes_room(keyed):
    a, b = client(keyed, "a-key"), client(keyed, "b-key")
    first, second = (npz_bytes(**rows(seed, (100, 80))) for seed in (1, 2))
    dataset_id = a.call("/datasets", content=first)["dataset_id"]
    assert a.post("/datasets", content=second).json()["code"] == "quota_exceeded"
    assert a.post("/datasets", content=first).is_success
    assert b.post("/datasets", content=second).is_success
    sample = {"specification": RISK | {"dimension": 20}, "test_rows": 1000}  # only its training set fits
    assert b.post("/sample", json=sample).json()["code"] == "quota_exceeded"
    assert len(b.get("/datasets").json()["datasets"]) == 1
    a.delete(f"/datasets/{dataset_id}")
    assert a.post("/datasets", content=second).is_success


def test_the_log_has_request_ids_and_neither_keys_nor_rows(keyed):
    red = client(keyed, "red-key-1")
    red.post(
        "/datasets?ignore=private_column",
        content=b"a,b\n123.456789,oops\n",
        headers={"x-request-id": "trace-7"},
    )
    red.call("/fit-supervised", fit_request(3))
    client(keyed, "stolen-key").get("/models/private_path")
    forged = red.get("/healthz", headers={"x-request-id": 'x" y'}).headers["x-request-id"]
    red.get("/healthz")
    text = keyed.log.read_text()
    lines = {line.get("request_id"): line for line in map(json.loads, text.splitlines())}
    assert (lines["trace-7"]["route"], lines["trace-7"]["status"], lines["trace-7"]["owner"]) == (
        "/datasets",
        422,
        "red",
    )
    assert forged.isalnum()
    for secret in ("-key", "123.456", "private", str(rows(3)["features"][0, 0])[:9]):
        assert secret not in text


@pytest.mark.parametrize(
    ("headers", "status"),
    [
        ({"origin": "https://elsewhere.example"}, 403),
        ({"origin": "http://127.0.0.1:1"}, 403),
        ({"origin": "null"}, 403),
        ({"sec-fetch-site": "cross-site"}, 403),
        ({"host": "rebound.example:8000", "origin": "http://rebound.example:8000"}, 403),
        ({"host": "localhost:8000", "origin": "http://localhost:8000"}, 200),
        ({"origin": "https://proxy.example", "sec-fetch-site": "same-origin"}, 200),
        ({"host": "rebound.example", "sec-fetch-site": "same-origin"}, 403),
        ({"host": "[::1]:8000"}, 200),
    ],
)
def test_with_no_keys_foreign_pages_and_rebound_names_are_refused(api, headers, status):
    assert api.post("/bayes-risk", json=RISK, headers=headers).status_code == status


@pytest.mark.parametrize(
    ("arguments", "settings", "message"),
    [
        (["--host", "0.0.0.0"], {}, "MTBAYES_ALLOW_PUBLIC_WITHOUT_KEYS"),
        ([], {"api_keys": "hunter2"}, "owner:key"),
        ([], {"text_model": "."}, "MTBAYES_TEXT_MODEL"),
        (["--workers", "2"], {"store_url": "nonsense://bucket"}, "MTBAYES_STORE_URL"),
        (["--workers", "2"], {"redis_url": "nonsense://:hunter2@localhost"}, "MTBAYES_REDIS_URL"),
    ],
)
def test_an_unsafe_or_hopeless_start_is_refused(tmp_path, arguments, settings, message):
    command = [sys.executable, "-m", "mtbayes", "serve", *arguments]
    ended = subprocess.run(
        command, env=environment(tmp_path, **settings), capture_output=True, text=True, timeout=30
    )
    assert ended.returncode == 1
    assert message in ended.stderr
    assert "hunter2" not in ended.stderr
