"""How the service behaves under load, on loopback.

python -m benchmarks.load latency     small requests, with and without large fits beside them
python -m benchmarks.load soak        ten minutes of mixed requests at twice capacity
"""

import argparse
import collections
import contextlib
import itertools
import multiprocessing
import threading
import time

import numpy as np

from benchmarks.clock import sender
from benchmarks.harness import Client, fresh_server, npz_bytes, print_table
from benchmarks.targets import RISK, fitted_model, sweep_request


def labelled_rows(rng, n_rows, width):
    features = rng.normal(size=(n_rows, width))
    return {
        "features": features,
        "labels": features[:, 0] + rng.normal(size=n_rows) > 0,
        "tasks": np.arange(n_rows) % 3,
    }


def keep_fitting(url, dataset_id, first_seed, n_fits):
    with Client(url) as api:
        for seed in itertools.count(first_seed):
            api.call("/fit-supervised", {"dataset_id": dataset_id, "seed": seed})
            n_fits.value += 1


def latencies(send, duration=8, rate=200):
    """Of a steady stream, in milliseconds."""
    times, start = [], time.perf_counter()
    for count in range(duration * rate):
        time.sleep(max(start + count / rate - time.perf_counter(), 0))
        sent = time.perf_counter()
        send()
        times.append(time.perf_counter() - sent)
    return np.percentile(times, [50, 99, 100]) * 1000


def latency(rng):
    with fresh_server() as server:
        api = server.client
        small = {
            "/healthz": sender(f"{server.url}/healthz"),
            "/bayes-risk": sender(f"{server.url}/bayes-risk", RISK % b"0"),
            "/predict": sender(
                f"{server.url}/predict",
                {"model_id": fitted_model(api, rng), "features": rng.normal(size=(1, 256))},
            ),
        }
        dataset_id, n_fits = api.upload(**labelled_rows(rng, 20_000, 1000)), multiprocessing.Value("i")
        quiet = {path: latencies(send) for path, send in small.items()}
        fitters = [
            multiprocessing.Process(
                target=keep_fitting, args=(server.url, dataset_id, 1000 * at, n_fits), daemon=True
            )
            for at in range(3)
        ]
        for fitter in fitters:
            fitter.start()
        busy = {path: latencies(send) for path, send in small.items()}
        for fitter in fitters:
            fitter.terminate()
    rows = (
        [
            path,
            *(f"{ms:.2f}" for ms in (*quiet[path][:2], *busy[path])),
            f"{busy[path][1] / quiet[path][1]:.1f}",
        ]
        for path in small
    )
    print_table(["route", "median, ms", "p99", "median beside fits", "p99", "longest", "p99 ratio"], rows)
    print(f"{n_fits.value} fits of 20,000 x 1,000 finished meanwhile.")


def one_visit(api, rng, model_id):
    """A user's few requests. Yields each reply."""
    match rng.integers(6):
        case 0:
            yield (upload := api.post("/datasets", content=npz_bytes(**labelled_rows(rng, 2000, 100))))
            stored = {"dataset_id": upload.json().get("dataset_id", "")}
            if upload.is_success:
                yield (fit := api.post("/fit-supervised", json=stored))
                yield api.post("/cluster", json=stored | {"method": {"name": "kmeans", "n_clusters": 3}})
                yield api.delete(f"/datasets/{stored['dataset_id']}")
                if fit.is_success:
                    yield api.delete(f"/models/{fit.json()['model_id']}")
        case 1:
            yield api.post("/sweep", json=sweep_request(200, rng.random()))
        case 2:
            yield api.post("/jobs", json={"operation": "sweep", "request": sweep_request(30, rng.random())})
        case 3:
            yield api.post("/datasets", content=b"a,b\n1,2\n3,oops\n" * 1000)
        case _:
            for _ in range(10):
                yield api.post("/bayes-risk", content=RISK % str(rng.integers(10**9)).encode())
                yield api.post(
                    "/predict", json={"model_id": model_id, "features": rng.normal(size=(1, 256)).tolist()}
                )


def soak(rng, minutes):
    """Callers that never pause, twice as many as there are places for heavy work."""
    places, statuses, deadline = 10, collections.Counter(), time.monotonic() + 60 * minutes
    with fresh_server(compute_threads=2, max_queue=places - 2) as server:
        model_id = fitted_model(server.client, rng)

        def visit(rng):
            with contextlib.closing(Client(server.url)) as api:
                while time.monotonic() < deadline:
                    statuses.update(reply.status_code for reply in list(one_visit(api, rng, model_id)))

        def every_minute():
            for minute in range(1, minutes + 1):
                time.sleep(max(deadline - 60 * (minutes - minute) - time.monotonic(), 0))
                yield minute, server.memory() // 2**20, dict(sorted(statuses.items()))

        callers = [threading.Thread(target=visit, args=(own,)) for own in rng.spawn(2 * places)]
        for caller in callers:
            caller.start()
        print_table(["minute", "memory, MiB", "replies so far, by status"], every_minute())
        for caller in callers:
            caller.join()


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("what", choices=["latency", "soak"])
    parser.add_argument("--minutes", type=int, default=10)
    arguments, rng = parser.parse_args(), np.random.default_rng(0)
    if arguments.what == "latency":
        latency(rng)
    else:
        soak(rng, arguments.minutes)


if __name__ == "__main__":
    main()
