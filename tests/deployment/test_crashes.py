"""KILL_ROUNDS=50 makes the long run."""

import contextlib
import itertools
import os
import threading
import time

import httpx
import numpy as np

from benchmarks.harness import Server, wait_until
from tests.deployment.shared import fit_request, point, rows


def test_kills_lose_nothing_acknowledged_and_leave_nothing_half_written(tmp_path):
    datasets, models, seeds = set(), set(), itertools.count()
    aliases, sent, acknowledged, targets = set(), [], [], None

    def keep_writing(api):
        with contextlib.suppress(httpx.TransportError):
            while True:
                datasets.add(dataset_id := api.upload(**rows(next(seeds), (20, 20_000))))
                models.add(
                    api.call("/fit-supervised", {"dataset_id": dataset_id, "method": "paper"})["model_id"]
                )

    def keep_moving(api):
        with contextlib.suppress(httpx.TransportError):
            while True:
                sent.append(next(targets))
                acknowledged.append(point(api, "moving", sent[-1])["model_id"])
                aliases.add(point(api, f"name-{len(sent)}", sent[-1])["name"])

    def assert_the_last_move_holds(api):
        assert not sent or api.get("/aliases/moving").json()["model_id"] in (acknowledged[-1], sent[-1])

    for pause in np.random.default_rng(0).uniform(0, 0.2, int(os.environ.get("KILL_ROUNDS", 4))):
        with Server(tmp_path) as server:
            assert_the_last_move_holds(server.client)
            if targets is None:  # three, so that the move before the last is told from the one under way
                requests = (fit_request(seed) for seed in range(3))
                small = [server.client.call("/fit-supervised", one)["model_id"] for one in requests]
                targets = itertools.cycle(small)
            before = len(models), len(acknowledged)
            writers = [
                threading.Thread(target=work, args=(server.client,))
                for work in [keep_writing] * 3 + [keep_moving]
            ]
            for writer in writers:
                writer.start()
            wait_until(lambda before=before: len(models) > before[0] and len(acknowledged) > before[1] + 1)
            time.sleep(pause)
            server.kill()
            for writer in writers:
                writer.join()

    with Server(tmp_path) as server:
        api = server.client
        kept_datasets = {one["dataset_id"] for one in api.get("/datasets?limit=10000").json()["datasets"]}
        kept_models = {one["model_id"] for one in api.get("/models?limit=10000").json()["models"]}
        assert_the_last_move_holds(api)
        assert aliases <= {one["name"] for one in api.get("/aliases").json()["aliases"]}
        assert datasets <= kept_datasets
        assert models <= kept_models
        pairs = itertools.zip_longest(kept_models - set(small), kept_datasets, fillvalue=None)
        for model_id, dataset_id in pairs:
            request = {"model_id": model_id or min(models), "dataset_id": dataset_id or min(datasets)}
            assert len(api.call("/predict", request)["labels"]) == 20
