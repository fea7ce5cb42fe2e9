"""Two replicas and a worker, on a real Redis and a real S3 server."""

import contextlib
import os
import shutil
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from types import SimpleNamespace

import httpx
import pytest
from redis import Redis

from benchmarks.harness import Server, environment, free_port, wait_until
from mtbayes.errors import Unavailable
from mtbayes.storage.objects import Objects
from tests.deployment.shared import (
    RISK,
    assert_moves_under_load_are_clean,
    fit_request,
    predict_request,
    rows,
    running_job,
    shorten,
)

pytestmark = pytest.mark.skipif(
    not (shutil.which("redis-server") and shutil.which("weed")),
    reason="needs redis-server and SeaweedFS (weed)",
)
QUICK_JOB = {"operation": "bayes-risk", "request": RISK}


class Program:
    def __init__(self, command, folder, env=None):
        self.command, self.folder, self.env = [str(part) for part in command], folder, env
        self.start()

    def start(self):
        with (self.folder / "programs.log").open("a") as log:
            self.process = subprocess.Popen(
                self.command, cwd=self.folder, env=self.env, stdout=log, stderr=log
            )

    def kill(self):
        self.process.kill()
        self.process.wait()


@pytest.fixture(scope="module")
def cluster(tmp_path_factory):
    folder = tmp_path_factory.mktemp("cluster")
    redis_port = free_port()
    ports = {
        f"{part}.port{kind}": free_port()
        for part in ("master", "volume", "filer", "s3")
        for kind in ("", ".grpc")
    }
    loopback = ["-ip.bind=127.0.0.1", "-ip=127.0.0.1"]
    disks = [
        "weed",
        "server",
        "-filer",
        "-dir=.",
        *loopback,
        "-master.volumeSizeLimitMB=64",
        "-volume.max=20",
    ]
    disks += ["-master.peers=none", *(f"-{name}={port}" for name, port in ports.items() if "s3" not in name)]
    # A program of its own, as it restarts in a tenth of the time that the whole would.
    gateway = ["weed", "s3", "-ip.bind=127.0.0.1", "-port.iceberg=0", f"-port={ports['s3.port']}"]
    gateway += [f"-port.grpc={ports['s3.port.grpc']}"]
    gateway += [f"-filer=127.0.0.1:{ports['filer.port']}.{ports['filer.port.grpc']}"]
    settings = {
        "redis_url": f"redis://127.0.0.1:{redis_port}",
        "store_url": "s3://mtbayes/tests",
        "max_jobs": 3,
    }

    with contextlib.ExitStack() as stack, pytest.MonkeyPatch.context() as patch:

        def run(*arguments):
            program = Program(*arguments)
            stack.callback(program.kill)
            return program

        patch.setenv("AWS_ACCESS_KEY_ID", "test")
        patch.setenv("AWS_SECRET_ACCESS_KEY", "test-secret")
        patch.setenv("AWS_ENDPOINT_URL", f"http://127.0.0.1:{ports['s3.port']}")
        # One volume: for more, a new master first waits ten seconds for other servers to join.
        run(disks, folder, os.environ | {"WEED_MASTER_VOLUME_GROWTH_COPY_1": "1"})
        redis = run(["redis-server", "--bind", "127.0.0.1", "--port", redis_port, "--save", ""], folder)
        env = environment(folder, compute_threads=1, **settings)
        start_worker = partial(run, [sys.executable, "-m", "mtbayes", "worker"], folder, env)
        worker = start_worker()
        first, second = (
            stack.enter_context(Server(tmp_path_factory.mktemp("replica"), **settings)).client for _ in "ab"
        )
        bucket = f"http://127.0.0.1:{ports['filer.port']}/buckets/mtbayes/"
        wait_until(lambda: httpx.post(bucket, trust_env=False).is_success, what="the bucket")
        s3 = run(gateway, folder, dict(os.environ))
        wait_until(lambda: first.get("/readyz").is_success, what="the bucket to take writes")
        yield SimpleNamespace(
            first=first,
            second=second,
            worker=worker,
            start_worker=start_worker,
            redis=redis,
            s3=s3,
            redis_url=settings["redis_url"],
            store=Objects(folder, settings["store_url"]),
        )


def test_what_one_replica_stores_or_deletes_holds_on_the_other(cluster):
    in_parts = rows(shape=(250_000, 5))  # over the 5 MiB of one part
    request = {"dataset_id": cluster.first.upload(**in_parts), "method": "linear"}
    fit = cluster.second.call("/fit-supervised", request)
    predict = predict_request(fit["model_id"])
    assert cluster.first.call("/predict", predict) == cluster.second.call("/predict", predict)
    assert cluster.first.post("/fit-supervised", json=request).headers["x-cache"] == "hit"
    cluster.second.delete(f"/models/{fit['model_id']}")
    wait_until(lambda: cluster.first.post("/predict", json=predict).status_code == 404, 5)
    assert cluster.first.post("/fit-supervised", json=request).headers["x-cache"] == "miss"


def test_an_alias_moves_on_both_replicas_at_once(cluster):
    assert_moves_under_load_are_clean([cluster.first, cluster.second], n_moves=2)


def test_a_job_is_cancelled_from_another_replica(cluster):
    job_id = running_job(cluster.first)
    assert cluster.second.delete(f"/jobs/{job_id}").json()["status"] == "cancelled"
    assert cluster.first.finished(cluster.second.call("/jobs", QUICK_JOB)["job_id"])["status"] == "done"


def test_a_busy_worker_takes_no_job_from_an_idle_one_and_replicas_share_the_places(cluster):
    endless, replicas = running_job(cluster.first), [cluster.first, cluster.second] * 10
    with ThreadPoolExecutor(20) as threads:
        replies = list(threads.map(lambda api: api.post("/jobs", json=QUICK_JOB), replicas))
    assert sorted(reply.status_code for reply in replies) == [202] * 2 + [429] * 18
    idle = cluster.start_worker()
    for job_id in (reply.json()["job_id"] for reply in replies if reply.is_success):
        assert cluster.first.finished(job_id, seconds=25)["status"] == "done"
    assert cluster.first.delete(f"/jobs/{endless}").json()["status"] == "cancelled"
    idle.process.terminate()
    assert idle.process.wait(20) == 0


@pytest.mark.parametrize(
    ("bucket", "secret", "cause"),
    [("mtbayes", "wrong", "SignatureDoesNotMatch"), ("absent", "test-secret", "NoSuchBucket")],
)
def test_a_wrong_key_or_bucket_is_unavailable_and_the_log_says_why(
    cluster, monkeypatch, caplog, tmp_path, bucket, secret, cause
):
    monkeypatch.setenv("AWS_SECRET_ACCESS_KEY", secret)
    store = Objects(tmp_path, f"s3://{bucket}")
    for attempt in (store.get, store.list):  # no write, as SeaweedFS would make the bucket
        with pytest.raises(Unavailable):
            attempt("models")
        assert cause in caplog.records[-1].fields["cause"]


def test_a_job_completes_after_its_worker_is_killed(cluster):
    job_id = running_job(cluster.first)
    cluster.worker.kill()
    assert cluster.second.get(f"/jobs/{job_id}").json()["status"] == "running"
    shorten(cluster.store, job_id)
    with Redis.from_url(cluster.redis_url) as redis:  # as if ten seconds had passed with no heartbeat
        for worker in redis.zrange("mtbayes:__heartbeats__", 0, -1):
            redis.zincrby("mtbayes:__heartbeats__", -10_000, worker)
    cluster.worker.start()
    assert cluster.second.finished(job_id)["status"] == "done"


def test_redis_goes_and_comes_back_empty(cluster):
    api = cluster.first
    cluster.worker.kill()
    accepted = api.call("/jobs", QUICK_JOB)["job_id"]
    cluster.redis.kill()
    cluster.worker.start()
    for reply in (api.post("/jobs", json=QUICK_JOB), api.get("/readyz")):
        assert (reply.status_code, "Redis" in reply.json()["detail"]) == (503, True)
    assert api.post("/fit-supervised", json=fit_request()).is_success
    cluster.redis.start()
    wait_until(lambda: api.get("/readyz").is_success)
    for job_id in (accepted, api.call("/jobs", QUICK_JOB)["job_id"]):
        assert api.finished(job_id)["status"] == "done"


def test_the_bucket_goes_and_comes_back(cluster):
    api = cluster.first
    model_id = api.call("/fit-supervised", fit_request(5))["model_id"]
    cluster.s3.kill()
    for reply in (api.post("/fit-supervised", json=fit_request(6)), api.get("/models"), api.get("/readyz")):
        assert (reply.status_code, "retry-after" in reply.headers) == (503, True)
    assert api.post("/bayes-risk", json=RISK).is_success
    cluster.s3.start()
    wait_until(lambda: cluster.second.post("/predict", json=predict_request(model_id)).is_success)
    wait_until(lambda: api.post("/fit-supervised", json=fit_request(6)).is_success)
