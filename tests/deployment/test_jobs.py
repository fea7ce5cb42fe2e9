import json
import sys

import psutil
import pytest

from benchmarks.harness import Server, fresh_server, npy_bytes
from tests.deployment.shared import RISK, fit_request, predict_request, rows, running_job, simulation


def test_a_job_gives_what_the_route_gives(api):
    accepted = api.post("/jobs", json={"operation": "fit-supervised", "request": fit_request(11)})
    job = api.finished(accepted.json()["job_id"])
    assert (accepted.status_code, job["status"], job["progress"]) == (202, "done", 1)
    assert api.call("/predict", predict_request(job["result"]["model_id"]))["labels"] == [1]
    assert job["result"] == api.call("/fit-supervised", fit_request(11))
    assert api.delete(accepted.headers["location"]).json() == job
    assert api.get(accepted.headers["location"]).status_code == 404


def test_a_file_can_be_a_job(api, refused):
    def result(path, file):
        return api.finished(api.call(f"/jobs{path}", content=file)["job_id"])

    file = b"x;y;answer\n1,8;1,0;yes\n0,0;-0,8;no\n"
    dataset = result("/datasets?label=answer&time_limit_seconds=60", file)["result"]
    assert (dataset["columns"], api.get(f"/datasets/{dataset['dataset_id']}").json()) == (["x", "y"], dataset)
    path, array = "/predict/file?model_id=example&task=new", npy_bytes(rows(shape=(100_000, 2))["features"])
    assert result(path, array)["result"] == api.call(path, content=array)
    assert result("/datasets", b"x\noops\n1\n")["error"]["code"] == "unreadable_file"
    refused("/jobs/datasets?lable=x", file, "lable")


def test_a_bad_request_is_refused_at_once_and_a_failure_is_explained(api, refused):
    refused("/jobs", {"operation": "simulate", "request": simulation(0)}, "trials")
    refused("/jobs", {"operation": "nothing", "request": {}}, "'operation' must be one of")
    lost = api.call("/jobs", {"operation": "fit-supervised", "request": {"dataset_id": "0" * 32}})
    assert api.finished(lost["job_id"])["error"]["code"] == "not_found"
    slow = api.call(
        "/jobs", {"operation": "simulate", "request": simulation(10_000), "time_limit_seconds": 0.1}
    )
    assert api.finished(slow["job_id"])["error"]["code"] == "timed_out"


def test_cancelling_frees_the_thread_and_the_owners_place():
    with fresh_server(compute_threads=1, max_jobs=2) as server:
        api, quick = server.client, {"operation": "bayes-risk", "request": RISK}
        endless, waiting = running_job(api, 10_000), api.call("/jobs", quick)["job_id"]
        one_too_many = api.post("/jobs", json=quick)
        assert (one_too_many.status_code, "retry-after" in one_too_many.headers) == (429, True)
        assert api.get(f"/jobs/{waiting}").json()["status"] == "queued"
        assert api.delete(f"/jobs/{endless}").json()["status"] == "cancelled"
        assert api.finished(waiting, seconds=20)["status"] == "done"
        assert api.get(f"/jobs/{endless}").json()["status"] == "cancelled"


def test_an_accepted_job_outlives_a_kill_and_a_shutdown_but_not_five_kills(tmp_path):
    with Server(tmp_path, compute_threads=2) as first:
        deadly, job_id = running_job(first.client, 10_000), running_job(first.client, 150)
        first.kill()
    [path] = tmp_path.rglob(f"{deadly}.state")
    assert json.loads(path.read_text())["attempts"] == 1
    path.write_text(json.dumps(json.loads(path.read_text()) | {"attempts": 5}))  # as after four more kills
    with Server(tmp_path) as second:
        assert second.client.finished(deadly)["error"]["code"] == "worker_lost"
        assert second.client.get(f"/jobs/{job_id}").json()["status"] in ("queued", "running")
    with Server(tmp_path) as third:
        assert third.client.finished(job_id)["status"] == "done"


@pytest.mark.skipif(sys.platform != "linux", reason="needs prlimit")
def test_a_job_waits_out_a_store_that_fails():
    with fresh_server() as server:
        api = server.client
        request = {"dataset_id": api.upload(**rows())}
        server.limit(psutil.RLIMIT_FSIZE, 1000)  # room for the job, not for its model
        job_id = api.call("/jobs", {"operation": "fit-supervised", "request": request})["job_id"]
        with pytest.raises(TimeoutError):
            api.finished(job_id, seconds=1)
        server.limit(psutil.RLIMIT_FSIZE)
        assert api.finished(job_id)["status"] == "done"


def test_files_emptied_by_a_power_cut_block_nothing_else(tmp_path):
    with Server(tmp_path) as first:
        damaged, whole = first.client.upload(**rows(1)), first.client.upload(**rows(2))
        job_id = running_job(first.client, 100)
        first.kill()
    for path in (*tmp_path.rglob(f"{damaged}.npz"), *tmp_path.rglob("*.state")):
        path.write_bytes(b"")
    with Server(tmp_path) as second:
        api = second.client
        assert api.finished(job_id)["status"] == "done"
        assert [one["dataset_id"] for one in api.get("/datasets").json()["datasets"]] == [whole]
        assert api.post("/fit-supervised", json={"dataset_id": damaged}).json()["code"] == "unopenable"
        assert api.delete(f"/datasets/{damaged}").status_code == 204
