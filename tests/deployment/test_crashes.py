"""KILL_ROUNDS=50 makes the long run."""

import contextlib
import itertools
import os
import threading
import time

import httpx
import numpy as np

from benchmarks.harness import Server, wait_until
from tests.deployment.shared import rows


def test_kills_lose_nothing_acknowledged_and_leave_nothing_half_written(tmp_path):
    datasets, models, seeds = set(), set(), itertools.count()

    def keep_writing(api):
        with contextlib.suppress(httpx.TransportError):
            while True:
                datasets.add(dataset_id := api.upload(**rows(next(seeds), (20, 20_000))))
                models.add(
                    api.call("/fit-supervised", {"dataset_id": dataset_id, "method": "paper"})["model_id"]
                )

    for pause in np.random.default_rng(0).uniform(0, 0.2, int(os.environ.get("KILL_ROUNDS", 4))):
        with Server(tmp_path) as server:
            before = len(models)
            writers = [threading.Thread(target=keep_writing, args=(server.client,)) for _ in range(3)]
            for writer in writers:
                writer.start()
            wait_until(lambda before=before: len(models) > before)
            time.sleep(pause)
            server.kill()
            for writer in writers:
                writer.join()

    with Server(tmp_path) as server:
        api = server.client
        kept_datasets = {one["dataset_id"] for one in api.get("/datasets?limit=10000").json()["datasets"]}
        kept_models = {one["model_id"] for one in api.get("/models?limit=10000").json()["models"]}
        assert datasets <= kept_datasets
        assert models <= kept_models
        pairs = itertools.zip_longest(kept_models, kept_datasets, fillvalue=None)
        for model_id, dataset_id in pairs:
            request = {"model_id": model_id or min(models), "dataset_id": dataset_id or min(datasets)}
            assert len(api.call("/predict", request)["labels"]) == 20
