"""Overload, limits, a full disk and shutdown."""

import json
import os
import re
import socket
import sys
import time
from concurrent.futures import ThreadPoolExecutor

import httpx
import psutil
import pytest

from benchmarks.harness import Client, fresh_server, npz_bytes, wait_until
from mtbayes import limits
from mtbayes.operations.datasets import store_tables
from mtbayes.settings import Settings
from mtbayes.storage.workspace import Storage, Workspace
from mtbayes.tables.table import Table
from tests.deployment.shared import RISK, fit_request, is_alive, predict_request, rows, simulation


def test_overload_is_a_503_while_small_requests_go_on_and_a_caller_that_leaves_frees_its_place():
    with fresh_server(compute_threads=1, max_queue=0) as server, ThreadPoolExecutor() as threads:
        api = server.client
        model_id = api.call("/fit-supervised", fit_request())["model_id"]
        large = {"features": rows(shape=(45_000, 5))["features"].tolist()}  # 4.5 MB
        impatient = threads.submit(api.post, "/simulate", json=simulation(10_000), timeout=3)
        server.busy_child()
        refused = api.post("/simulate", json=simulation(1))
        assert (refused.status_code, refused.json()["code"], refused.headers["retry-after"]) == (
            503,
            "overloaded",
            "1",
        )
        assert api.post("/bayes-risk", json=RISK).is_success
        assert api.post("/predict", json=predict_request(model_id)).is_success
        assert len(api.call("/predict", predict_request(model_id) | large)["labels"]) == 45_000
        assert api.post("/fit-supervised", json=large | {"lables": []}).status_code == 422
        assert api.post("/datasets", content=b"x\n1\n").is_success
        assert isinstance(impatient.exception(), httpx.TimeoutException)
        wait_until(
            lambda: api.post("/simulate", json=simulation(1)).is_success, 15, "the computation to stop"
        )


def test_equal_requests_share_one_computation_that_outlives_its_first_caller():
    with fresh_server(compute_threads=1, max_queue=0) as server, ThreadPoolExecutor(8) as threads:
        threads.submit(server.client.post, "/simulate", json=simulation(150), timeout=0.7)
        time.sleep(0.3)
        replies = list(threads.map(lambda _: server.client.post("/simulate", json=simulation(150)), range(5)))
        assert {(reply.status_code, reply.headers["x-cache"]) for reply in replies} == {(200, "hit")}


def test_the_cache_is_bounded_in_bytes():
    with fresh_server(cache_bytes=20_000) as server:

        def cache(snr):
            return server.client.post(
                "/bayes-risk", json={"tasks": [RISK["tasks"][0] | {"snr": snr}]}
            ).headers["x-cache"]

        assert {cache(snr) for snr in range(1, 100)} == {"miss"}
        assert (cache(99), cache(1)) == ("hit", "miss")


def test_a_body_past_its_limit_is_refused_from_its_length_or_as_it_streams(server):
    with socket.create_connection(("127.0.0.1", server.client.base_url.port)) as connection:
        connection.sendall(b"POST /datasets HTTP/1.1\r\nContent-Length: %d\r\n\r\n" % (limits.FILE_BYTES + 1))
        assert connection.recv(100).startswith(b"HTTP/1.1 413")
    with fresh_server(body_memory_bytes=100_000) as small:
        assert small.client.post("/datasets", content=iter([b"1\n" * 20_000] * 3)).status_code == 413
        assert small.client.post("/datasets", content=iter([b"1\n" * 20_000] * 2)).status_code == 200


def test_a_data_set_is_flushed_to_disk_when_it_is_saved(tmp_path, monkeypatch):
    flushed = []
    monkeypatch.setattr(os, "fsync", lambda descriptor: flushed.append(os.fstat(descriptor).st_ino))
    workspace = Workspace(Storage(Settings(data_dir=tmp_path, store_url=None)), "owner")
    store_tables([Table(rows()["features"])], workspace)
    [path] = tmp_path.rglob("*.npz")
    assert flushed == [path.stat().st_ino, path.parent.stat().st_ino]


def test_a_quota_is_per_owner_and_deleting_makes_room():
    with fresh_server(quota_bytes=100_000, api_keys="a:ka,b:kb") as server:
        a, b = (Client(server.url, headers={"authorization": f"Bearer {key}"}) for key in ("ka", "kb"))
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


@pytest.mark.skipif(sys.platform != "linux", reason="needs prlimit")
def test_a_disk_that_takes_no_more_is_a_503_that_corrupts_nothing_and_passes():
    with fresh_server() as server:
        api = server.client
        model_id = api.call("/fit-supervised", fit_request())["model_id"]
        server.limit(psutil.RLIMIT_FSIZE, 1)
        replies = [
            api.post("/fit-supervised", json=fit_request(1)),
            api.post("/datasets", content=npz_bytes(**rows())),
            api.post("/jobs", json={"operation": "bayes-risk", "request": RISK}),
            api.get("/readyz"),
        ]
        assert {(reply.status_code, reply.json()["code"]) for reply in replies} == {(503, "unavailable")}
        assert api.post("/bayes-risk", json=RISK).is_success
        assert api.post("/predict", json=predict_request(model_id)).is_success
        assert [model["model_id"] for model in api.get("/models").json()["models"]] == [model_id]
        server.limit(psutil.RLIMIT_FSIZE)
        assert api.post("/fit-supervised", json=fit_request(1)).is_success
        assert api.get("/readyz").is_success


def test_sigterm_lets_requests_finish_and_those_that_outlast_the_drain_get_a_503():
    with fresh_server(drain_seconds=2) as server, ThreadPoolExecutor() as threads:
        endless = threads.submit(server.client.post, "/simulate", json=simulation(10_000))
        server.busy_child()
        body = json.dumps(RISK).encode()
        with socket.create_connection(("127.0.0.1", server.client.base_url.port)) as brief:
            brief.sendall(
                b"POST /bayes-risk HTTP/1.1\r\nExpect: 100-continue\r\nContent-Length: %d\r\n\r\n" % len(body)
            )
            assert brief.recv(100).startswith(b"HTTP/1.1 100")
            for process in server.processes():  # as systemd does
                process.terminate()
            wait_until(lambda: "Shutting down" in server.log.read_text())
            brief.sendall(body)
            assert brief.recv(100).startswith(b"HTTP/1.1 200")
        assert (endless.result().status_code, endless.result().json()["code"]) == (503, "unavailable")
        assert server.process.wait(30) == 0


def test_several_workers_share_models_metrics_and_places_for_jobs_and_end_with_their_supervisor():
    with fresh_server("--workers", "2", max_jobs=3) as server, ThreadPoolExecutor(20) as threads:
        wait_until(lambda: server.log.read_text().count("startup complete") == 2)
        model_id = server.client.call("/fit-supervised", fit_request())["model_id"]

        def predict(_):
            return server.client.post(
                "/predict", json=predict_request(model_id), headers={"connection": "close"}
            ).status_code

        assert set(threads.map(predict, range(200))) == {200}
        server.client.delete(f"/models/{model_id}")
        assert set(threads.map(predict, range(100))) == {404}
        counted = r'mtbayes_requests_total\{.*route="/predict",status="(\d+)"\} (\S+)'
        wait_until(
            lambda: (
                dict(re.findall(counted, server.client.get("/metrics").text))
                == {"200": "200.0", "404": "100.0"}
            ),
            5,
        )

        job = {"operation": "simulate", "request": simulation(10_000)}
        statuses = threads.map(lambda _: server.client.post("/jobs", json=job).status_code, range(20))
        assert sorted(statuses) == [202] * 3 + [429] * 17

        processes = server.processes()
        server.process.kill()
        wait_until(lambda: not any(map(is_alive, processes)), 20)


def test_a_computation_that_dies_costs_one_request_and_none_outlives_the_server():
    with ThreadPoolExecutor() as threads, fresh_server(drain_seconds=1) as server:
        doomed = threads.submit(server.client.post, "/simulate", json=simulation(10_000))
        server.busy_child().kill()
        assert (doomed.result().status_code, doomed.result().json()["code"]) == (503, "crashed")
        assert server.client.post("/simulate", json=simulation(2)).is_success

        threads.submit(server.client.post, "/simulate", json=simulation(10_000))
        server.busy_child()
        processes = server.processes()
        server.process.kill()
        wait_until(lambda: not any(map(is_alive, processes)), 10)
