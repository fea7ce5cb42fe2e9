"""Requests and steps that the deployment tests share."""

import json
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

import numpy as np
import psutil

from benchmarks.harness import wait_until
from mtbayes.settings import Settings

RISK = {"tasks": [{"snr": 2, "alpha": 1, "eta": 0.5}]}


def rows(seed=0, shape=(40, 5)):
    labels = np.arange(shape[0]) % 2
    return {"features": np.random.default_rng(seed).normal(size=shape) + labels[:, None], "labels": labels}


def fit_request(seed=0):
    return {"tasks": [{name: array.tolist() for name, array in rows(seed).items()}], "method": "linear"}


def predict_request(model_id):
    return {"model_id": model_id, "features": [[1, 1, 1, 1, 1]]}


def simulation(trials, seed=0):
    """Some tens of trials a second."""
    return {"specification": RISK | {"dimension": 400}, "trials": trials, "seed": seed}


def is_alive(process):
    try:
        return process.status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False


def running_job(api):
    """The id of a simulation that is under way, and would take half a minute."""
    job_id = api.call("/jobs", {"operation": "simulate", "request": simulation(1000)})["job_id"]
    wait_until(lambda: api.get(f"/jobs/{job_id}").json()["progress"] > 0, what="the job to start")
    return job_id


def shorten(objects, job_id):
    """Have a job that was interrupted end quickly when it starts again."""
    request = {"operation": "simulate", "request": simulation(2)}
    path = f"queue/default/{job_id}"
    assert objects.exists(path)
    objects.put(path, json.dumps(request).encode())


@contextmanager
def busy_with_jobs(api):
    """Meanwhile, new jobs wait."""
    endless = {"operation": "simulate", "request": simulation(10_000)}
    job_ids = [api.call("/jobs", endless)["job_id"] for _ in range(Settings().threads)]
    try:
        yield
    finally:
        for job_id in job_ids:
            api.delete(f"/jobs/{job_id}")


def point(api, name, model_id):
    return api.put(f"/aliases/{name}", json={"model_id": model_id}).raise_for_status().json()


def two_models(api):
    return [api.call("/fit-supervised", fit_request(seed))["model_id"] for seed in (31, 32)]


def assert_moves_under_load_are_clean(apis, n_moves):
    """No request fails or mixes two models, and after each move every process gives the new one."""
    models, done = two_models(apis[0]), threading.Event()

    def predict(api, model_id, n_rows):
        body = {"model_id": model_id, "features": [[1.0] * 5] * n_rows}
        return api.call("/predict", body, headers={"connection": "close"})  # to reach every worker

    def keep_predicting(api, n_rows):
        expected = [predict(api, model_id, n_rows) for model_id in models]
        while not done.is_set():
            last_seen[api, n_rows] = expected.index(predict(api, "live", n_rows))

    def wait_for_all_to_see(model):
        wait_until(lambda: list(last_seen.values()) == [model] * len(loads), what="every caller")

    point(apis[0], "live", models[0])
    loads = [(api, n_rows) for api in apis for n_rows in (1, 2000)]  # in the server, and in a child
    last_seen = {}
    with ThreadPoolExecutor(len(loads)) as threads:
        callers = [threads.submit(keep_predicting, *load) for load in loads]
        try:
            wait_for_all_to_see(0)
            for move in range(1, n_moves + 1):
                point(apis[move % len(apis)], "live", model_id := models[move % 2])
                for api, n_rows in loads:
                    assert predict(api, "live", n_rows) == predict(api, model_id, n_rows)
                wait_for_all_to_see(move % 2)
        finally:
            done.set()
            for caller in callers:
                caller.result()
