import json
import threading
from dataclasses import replace

import pytest

from benchmarks.harness import Server, npy_bytes
from mtbayes.engine.call import Call
from mtbayes.jobs import runner, service
from mtbayes.jobs.records import Job
from mtbayes.jobs.schemas import NamedJob
from mtbayes.settings import Settings
from mtbayes.storage.objects import Objects
from mtbayes.storage.workspace import Storage, Workspace
from tests.deployment.shared import fit_request, predict_request, rows, running_job, shorten, simulation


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
    assert result("/datasets?numeric=x", b"x\noops\n1\n")["error"]["code"] == "unreadable_file"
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


def test_accepted_jobs_outlive_a_kill_a_shutdown_and_a_power_cut_but_not_five_kills(tmp_path):
    store = Objects(tmp_path / "data/store")
    with Server(tmp_path, compute_threads=3) as first:
        damaged, whole = first.client.upload(**rows(1)), first.client.upload(**rows(2))
        deadly, emptied, stopped = (running_job(first.client) for _ in range(3))
        first.kill()
    [path] = tmp_path.rglob(f"{deadly}.state")
    assert json.loads(path.read_text())["attempts"] == 1
    path.write_text(json.dumps(json.loads(path.read_text()) | {"attempts": 5}))  # as after four more kills
    shorten(store, emptied)
    for path in (*tmp_path.rglob(f"{damaged}.npz"), *tmp_path.rglob(f"{emptied}.state")):
        path.write_bytes(b"")  # as a power cut can leave them

    with Server(tmp_path, compute_threads=2) as second:
        api = second.client
        assert api.finished(deadly)["error"]["code"] == "worker_lost"
        assert api.finished(emptied)["status"] == "done"
        assert [one["dataset_id"] for one in api.get("/datasets").json()["datasets"]] == [whole]
        assert api.post("/fit-supervised", json={"dataset_id": damaged}).json()["code"] == "unopenable"
        assert api.delete(f"/datasets/{damaged}").status_code == 204
        assert api.get(f"/jobs/{stopped}").json()["status"] in ("queued", "running")
    shorten(store, stopped)
    with Server(tmp_path) as third:
        assert third.client.finished(stopped)["status"] == "done"


@pytest.fixture
def waiting(tmp_path):
    """A job that nobody runs."""
    queue = service.open_queue(Storage(Settings(data_dir=tmp_path, store_url=None, redis_url=None)))
    body = json.dumps({"operation": "simulate", "request": simulation(1)}).encode()
    reply = service.accept(
        Call(service.submit_job, "owner", body), service.Terms("simulate", None, None), queue
    )
    return Job(queue.storage, "owner", reply.job_id)


def test_a_process_that_is_stopping_starts_no_job(waiting, monkeypatch):
    monkeypatch.setattr(runner, "run_in_child", lambda *_, **__: pytest.fail("it was started"))
    (stopping := threading.Event()).set()
    assert not runner.run_job(waiting, stopping)
    assert (waiting.is_pending(), waiting.read_state().attempts) == (True, 0)


def test_a_job_that_ends_just_as_it_is_cancelled_is_shown_and_removed(waiting, monkeypatch):
    def after_its_runner(job, reply, finish=Job.finish):
        finish(job, replace(reply, status="done"))
        finish(job, reply)

    monkeypatch.setattr(Job, "finish", after_its_runner)
    shown = service.cancel_job.run(NamedJob(job_id=waiting.id), Workspace(waiting.storage, "owner"))
    assert (json.loads(bytes(shown))["status"], waiting.has_ended()) == ("done", False)
