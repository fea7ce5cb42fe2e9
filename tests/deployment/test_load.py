"""Overload, limits, a full disk and shutdown."""

import json
import os
import re
import socket
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager

import psutil
import pytest
from filelock import FileLock

from benchmarks.harness import fresh_server, npz_bytes, wait_until
from mtbayes import limits
from mtbayes.operations.datasets import store_tables
from mtbayes.settings import Settings
from mtbayes.storage.workspace import Storage, Workspace
from mtbayes.tables.table import Table
from tests.deployment.shared import (
    RISK,
    assert_moves_under_load_are_clean,
    fit_request,
    is_alive,
    predict_request,
    rows,
    running_job,
    simulation,
)


@pytest.fixture(scope="module")
def tight():
    """A server with one place for long work, and little room for anything."""
    room = {"max_queue": 0, "max_jobs": 2, "cache_bytes": 20_000, "body_memory_bytes": 8_000_000}
    with fresh_server(compute_threads=1, **room) as server:
        yield server


@contextmanager
def with_files_of_at_most(n_bytes, server):
    server.limit(psutil.RLIMIT_FSIZE, n_bytes)
    try:
        yield
    finally:
        server.limit(psutil.RLIMIT_FSIZE)


def leaving_caller(server, body, path="/simulate"):
    """The open connection of a caller who has sent a request."""
    connection, body = socket.create_connection(("127.0.0.1", server.client.base_url.port)), json.dumps(body)
    connection.sendall(f"POST {path} HTTP/1.1\r\nContent-Length: {len(body)}\r\n\r\n{body}".encode())
    return connection


def test_overload_is_a_503_while_small_requests_go_on_and_a_caller_that_leaves_frees_its_place(tight):
    api = tight.client
    model_id = api.call("/fit-supervised", fit_request())["model_id"]
    large = {"features": rows(shape=(45_000, 5))["features"].tolist()}  # 4.5 MB
    with leaving_caller(tight, simulation(10_000)):
        tight.busy_child()
        refused = api.post("/simulate", json=simulation(1))
        assert (refused.status_code, refused.json()["code"]) == (503, "overloaded")
        assert refused.headers["retry-after"] == "1"
        assert api.post("/bayes-risk", json=RISK).is_success
        assert api.post("/predict", json=predict_request(model_id)).is_success
        assert len(api.call("/predict", predict_request(model_id) | large)["labels"]) == 45_000
        assert api.post("/fit-supervised", json=large | {"lables": []}).status_code == 422
        assert api.post("/datasets", content=b"x\n1\n").is_success
        assert api.post("/simulate", json=simulation(1)).status_code == 503
    wait_until(lambda: api.post("/simulate", json=simulation(1)).is_success, 15, "the computation to stop")


def test_equal_requests_share_one_computation_that_outlives_its_first_caller(tight):
    with ThreadPoolExecutor(5) as threads:
        with leaving_caller(tight, simulation(40)):
            (child := tight.busy_child()).suspend()
            others = [threads.submit(tight.client.post, "/simulate", json=simulation(40)) for _ in range(5)]
            time.sleep(0.3)
        time.sleep(0.1)
        child.resume()
    assert {(one.result().status_code, one.result().headers["x-cache"]) for one in others} == {(200, "hit")}


def test_the_cache_is_bounded_in_bytes(tight):
    def cache(snr):
        request = {"tasks": [RISK["tasks"][0] | {"snr": snr}]}
        return tight.client.post("/bayes-risk", json=request).headers["x-cache"]

    assert {cache(snr) for snr in range(101, 200)} == {"miss"}
    assert (cache(199), cache(101)) == ("hit", "miss")


def test_a_body_past_its_limit_is_refused_from_its_length_or_as_it_streams(server, tight):
    with socket.create_connection(("127.0.0.1", server.client.base_url.port)) as connection:
        connection.sendall(b"POST /datasets HTTP/1.1\r\nContent-Length: %d\r\n\r\n" % (limits.FILE_BYTES + 1))
        assert connection.recv(100).startswith(b"HTTP/1.1 413")
    piece = b"1.00000000000000000\n" * 150_000  # 3 MB
    assert tight.client.post("/datasets", content=iter([piece] * 3)).status_code == 413
    assert tight.client.post("/datasets", content=iter([piece] * 2)).status_code == 200


def test_replies_that_are_not_taken_do_not_pile_up_past_the_body_memory(tight):
    def sweep(steps):
        return {"specification": RISK, "axes": [{"parameter": "snr", "start": 1, "stop": 2, "steps": steps}]}

    with leaving_caller(tight, sweep(400_000), "/sweep") as slow:
        assert slow.recv(12) == b"HTTP/1.1 200"
        assert tight.client.post("/sweep", json=sweep(50_000)).json()["code"] == "overloaded"
        assert tight.client.post("/sweep", json=sweep(50)).is_success
    wait_until(lambda: tight.client.post("/sweep", json=sweep(50_000)).is_success, 10)


def test_submissions_that_wait_their_turn_stall_no_probe_and_go_with_their_callers(tight):
    api, data = tight.client, tight.log.parent / "data"
    quick = {"operation": "bayes-risk", "request": RISK}
    before = set(data.glob("store/jobs/default/*.state"))
    with FileLock(data / "locks/default.admission"):  # as while a large file is stored
        with ExitStack() as callers:
            for _ in range(20):
                callers.enter_context(leaving_caller(tight, quick, "/jobs"))
            for _ in range(3):
                assert api.get("/readyz", timeout=10).is_success
        assert api.get("/readyz").is_success  # by now it has seen them leave
    job_id = api.finished(api.call("/jobs", quick)["job_id"])["job_id"]
    assert {path.stem for path in set(data.glob("store/jobs/default/*.state")) - before} == {job_id}


def test_cancelling_a_job_frees_the_thread_and_the_owners_place(tight):
    api, quick = tight.client, {"operation": "bayes-risk", "request": RISK}
    endless, waiting = running_job(api), api.call("/jobs", quick)["job_id"]
    one_too_many = api.post("/jobs", json=quick)
    assert (one_too_many.status_code, "retry-after" in one_too_many.headers) == (429, True)
    assert api.get(f"/jobs/{waiting}").json()["status"] == "queued"
    assert api.delete(f"/jobs/{endless}").json()["status"] == "cancelled"
    assert api.finished(waiting, seconds=10)["status"] == "done"
    assert api.get(f"/jobs/{endless}").json()["status"] == "cancelled"


def test_a_data_set_is_flushed_to_disk_when_it_is_saved(tmp_path, monkeypatch):
    flushed = []
    monkeypatch.setattr(os, "fsync", lambda descriptor: flushed.append(os.fstat(descriptor).st_ino))
    workspace = Workspace(Storage(Settings(data_dir=tmp_path, store_url=None)), "owner")
    store_tables([Table(rows()["features"])], workspace)
    [path] = tmp_path.rglob("*.npz")
    assert flushed == [one.stat().st_ino for one in (path, *path.parents[:3])]  # two folders were new


@pytest.mark.skipif(sys.platform != "linux", reason="needs prlimit")
def test_a_disk_that_takes_no_more_is_a_503_that_corrupts_nothing_and_passes(tight):
    api = tight.client
    model_id = api.call("/fit-supervised", fit_request())["model_id"]
    with with_files_of_at_most(1, tight):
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
    assert api.post("/fit-supervised", json=fit_request(1)).is_success
    assert api.get("/readyz").is_success


@pytest.mark.skipif(sys.platform != "linux", reason="needs prlimit")
def test_a_job_waits_out_a_store_that_fails_and_that_is_no_death_of_its_worker(tight):
    api, axes = tight.client, [{"parameter": "snr", "start": 1, "stop": 2, "steps": 500}]
    fit = {"dataset_id": api.upload(**rows()), "method": "linear"}
    requests = {"fit-supervised": fit, "sweep": {"specification": RISK, "axes": axes}}

    def is_handed_back(job_id):
        state = json.loads((tight.log.parent / f"data/store/jobs/default/{job_id}.state").read_text())
        return state["seconds_left"] and (state["reply"]["status"], state["attempts"]) == ("queued", 0)

    with with_files_of_at_most(1000, tight):  # room for a job, not for the model of one or the other's result
        job_ids = [
            api.call("/jobs", {"operation": name, "request": requests[name]})["job_id"] for name in requests
        ]
        wait_until(lambda: all(map(is_handed_back, job_ids)), 15, "both jobs to go back to the queue")
    assert [api.finished(job_id)["status"] for job_id in job_ids] == ["done", "done"]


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


def test_several_workers_share_models_aliases_metrics_and_places_for_jobs_and_end_with_their_supervisor():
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

        assert_moves_under_load_are_clean([server.client], n_moves=6)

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
