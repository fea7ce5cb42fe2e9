"""Requests that the deployment tests share."""

import numpy as np
import psutil

from benchmarks.harness import wait_until

RISK = {"tasks": [{"snr": 2, "alpha": 1, "eta": 0.5}]}


def rows(seed=0, shape=(40, 5)):
    labels = np.arange(shape[0]) % 2
    return {"features": np.random.default_rng(seed).normal(size=shape) + labels[:, None], "labels": labels}


def fit_request(seed=0):
    return {"tasks": [{name: array.tolist() for name, array in rows(seed).items()}]}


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


def running_job(api, trials):
    """The id of a simulation that is under way."""
    job_id = api.call("/jobs", {"operation": "simulate", "request": simulation(trials)})["job_id"]
    wait_until(lambda: api.get(f"/jobs/{job_id}").json()["progress"] > 0, what="the job to start")
    return job_id
