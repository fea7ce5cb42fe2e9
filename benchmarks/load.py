"""How the service behaves under load, on loopback.

python -m benchmarks.load latency     small requests, with and without large fits beside them
python -m benchmarks.load stalls      how long the probes wait beside each kind of awkward request
python -m benchmarks.load soak        ten minutes of mixed requests at twice capacity
"""

import argparse
import collections
import contextlib
import http.client
import itertools
import multiprocessing
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from functools import partial

import numpy as np

from benchmarks.clock import encode, sender
from benchmarks.harness import Client, fresh_server, npz_bytes, print_table, seconds
from benchmarks.targets import RISK, fitted_model, small_maps, sweep_request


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


def keep_probing(url, longest):
    probes = [sender(f"{url}/healthz"), sender(f"{url}/readyz")]
    while True:
        for probe in probes:
            longest.value = max(seconds(probe, 1), longest.value)
            time.sleep(0.005)


def stalls(rng):
    """With one place for long work. The probes come from another process, clear of this one's GIL."""
    with fresh_server(compute_threads=1) as server, ThreadPoolExecutor(8) as threads:
        api, labels, longest = server.client, np.arange(1000) % 100, multiprocessing.Value("d")
        fit = {"dataset_id": api.upload(features=(labels + rng.random(1000))[:, None], labels=labels)}
        many_classes = api.call("/fit-supervised", fit)["model_id"]
        fit = {"dataset_id": api.upload(**labelled_rows(rng, 100, 1) | {"tasks": np.zeros(100, int)})}
        by_id = {"model_id": api.call("/fit-supervised", fit)["model_id"]}
        by_id["dataset_id"] = api.upload(features=rng.normal(size=(5_000_000, 1)).astype(np.float32))
        wide = {"model_id": fitted_model(api, rng), "features": rng.normal(size=(900, 256))}

        def post(path, body, accept="application/json"):
            with contextlib.closing(http.client.HTTPConnection("127.0.0.1", api.base_url.port)) as connection:
                connection.request("POST", path, body, {"accept": accept})
                reply = connection.getresponse()
                while reply.read(2**20):
                    pass
                return reply.status

        def pictures():
            bodies = [encode(small_maps(16, rng.random())) for _ in range(8)]
            return max(threads.map(partial(post, "/sweep", accept="image/svg+xml"), bodies))

        def rows(*cases):
            for name, send in cases:
                longest.value, start = 0, time.perf_counter()
                status, taken = send(), time.perf_counter() - start
                time.sleep(0.2)
                yield name, status, f"{taken:.3f}", f"{longest.value:.3f}"

        def beside_a_fit():
            simulation = {"specification": {"tasks": [{"snr": 1, "alpha": 1, "eta": 1}], "dimension": 500}}
            send = partial(post, "/predict", encode(wide))
            yield from rows(("4.5 MB to /predict", send))
            busy = threads.submit(post, "/simulate", encode(simulation | {"trials": 200}))
            time.sleep(0.5)
            yield from rows(("the same, while the only place for long work is taken", send))
            busy.result()

        to_file = partial(post, f"/predict/file?model_id={many_classes}")
        cases = {
            "2 MB of CSV, 400,000 rows, to a model of 100 classes": partial(to_file, b"12.5\n" * 400_000),
            "5,000,000 rows by id": partial(post, "/predict", encode(by_id)),
            "15 MB of unknown keys": partial(
                post, "/bayes-risk", encode({f"k{at}": 0 for at in range(1_250_000)})
            ),
            "250 MB of spaces": partial(post, "/bayes-risk", b" " * 250_000_000),
            "eight SVG sweeps of 16 tasks": pictures,
        }
        prober = multiprocessing.Process(target=keep_probing, args=(server.url, longest), daemon=True)
        prober.start()
        time.sleep(1)  # for it to start and connect
        header = ["request", "status", "its time, s", "longest wait of a probe, s"]
        print_table(header, itertools.chain(rows(*cases.items()), beside_a_fit()))
        prober.terminate()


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
    parser.add_argument("what", choices=["latency", "stalls", "soak"])
    parser.add_argument("--minutes", type=int, default=10)
    arguments, rng = parser.parse_args(), np.random.default_rng(0)
    {"latency": latency, "stalls": stalls, "soak": partial(soak, minutes=arguments.minutes)}[arguments.what](
        rng
    )


if __name__ == "__main__":
    main()
