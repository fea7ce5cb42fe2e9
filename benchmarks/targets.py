"""The work that has a speed target, each beside its peer."""

import io
import time

import numpy as np
import pandas as pd

from benchmarks import peers
from benchmarks.clock import encode, open_bench, request_rate, sender
from benchmarks.harness import fresh_server, npy_bytes, seconds
from mtbayes.theory.correlation import to_correlation

RISK = b'{"tasks":[{"snr":4.%s,"alpha":0.1,"eta":0},{"snr":4,"alpha":0.2,"eta":1}],"correlation":0.7}'


def sweep_request(steps, correlation=0.7):
    tasks = [{"name": name, "snr": 1, "alpha": 1, "eta": 0} for name in "ab"]
    axes = [{"parameter": "snr", "tasks": [name], "start": 0.1, "stop": 2, "steps": steps} for name in "ab"]
    return {"specification": {"tasks": tasks, "correlation": correlation}, "axes": axes}


def small_maps(n_tasks, correlation=0.3):
    """Each has a phase boundary."""
    axes = [{"parameter": name, "start": 0.1, "stop": 2, "steps": 2} for name in ("snr", "alpha")]
    tasks = [{"snr": 1, "alpha": 1, "eta": 0}] * n_tasks
    return {"specification": {"tasks": tasks, "correlation": correlation}, "axes": axes}


def mixed_specifications(count, rng):
    """One to five tasks, labelled or not, and the arguments of each for `fsolve`."""
    specifications, problems = [], []
    for n_tasks in rng.integers(1, 6, count):
        snr, alpha = 10 ** rng.uniform(-0.7, 1, (2, n_tasks))
        eta, factors = rng.choice([0, 0.05, 0.5, 1], n_tasks), rng.normal(size=(n_tasks, 6))
        correlation = to_correlation(factors @ factors.T)
        tasks = [{"snr": s, "alpha": a, "eta": e} for s, a, e in zip(snr, alpha, eta, strict=True)]
        specifications.append({"tasks": tasks, "correlation_matrix": correlation})
        problems.append((snr, alpha, eta, correlation))
    return specifications, problems


def fitted_model(api, rng, **options):
    rows = rng.normal(size=(500, 256))
    dataset_id = api.upload(features=rows, labels=rows[:, 0] > 0)
    return api.call("/fit-supervised", {"dataset_id": dataset_id, **options})["model_id"]


def _median_rates(*requests):
    """In turns, so that a slow spell of the machine falls on all of them."""
    return np.median([[request_rate(*request, duration=2) for request in requests] for _ in range(3)], axis=0)


def rates(peer_environment, rng):
    """Rows of (work, way, size, seconds, peak bytes, peer, peer's seconds, target)."""
    row = rng.normal(size=(1, 256))
    with fresh_server() as server, peers.empty_fastapi() as empty, peers.mlserver(peer_environment) as infer:
        predict = {"model_id": fitted_model(server.client, rng, method="linear"), "features": row}
        by_default = predict | {"model_id": fitted_model(server.client, rng)}
        nothing, cached, fresh, ours, default, theirs = 1 / _median_rates(
            (f"{empty}/empty", b"{}"),
            (f"{server.url}/bayes-risk", RISK % b"0"),
            (f"{server.url}/bayes-risk", RISK % b"COUNT"),
            (f"{server.url}/predict", predict),
            (f"{server.url}/predict", by_default),
            (infer, peers.mlserver_request(row)),
        )
        way = "JSON, 16 connections"
        yield "/bayes-risk, cached", way, "2 tasks", cached, None, "empty FastAPI route", nothing, 0.9
        yield "/bayes-risk, fresh", way, "2 tasks", fresh, None, "empty FastAPI route", nothing, 0.4
        yield "/predict", way, "1 x 256", ours, None, "empty FastAPI route", nothing, 0.5
        yield "/predict", way, "1 x 256", ours, None, "MLServer", theirs, 2
        yield "/predict, default method", way, "1 x 256", default, None, "MLServer", theirs, 2

    rows = rng.normal(size=(10_000, 256))
    with open_bench() as bench, peers.mlserver(peer_environment) as infer:
        model_id, theirs = (
            fitted_model(bench.api, rng, method="linear"),
            seconds(sender(infer, peers.mlserver_request(rows)), 9),
        )
        as_json = bench.request("/predict", {"model_id": model_id, "features": rows})
        as_file = bench.request(f"/predict/file?model_id={model_id}", npy_bytes(rows))
        yield "/predict", "JSON", "10,000 x 256", *bench.measure(as_json), "MLServer", theirs, 2
        yield "/predict/file", "npy", "10,000 x 256", *bench.measure(as_file), "MLServer", theirs, 8


def bulk(peer_environment, rng):
    with open_bench() as bench:

        def measured(path, body):
            return bench.measure(bench.request(path, body))

        specifications, problems = mixed_specifications(1000, rng)
        ours = measured("/bayes-risk/batch", {"specifications": specifications})
        for peer, solve in {
            "`fsolve` on each": peers.risk_by_fsolve,
            "`fsolve`, with each task alone": peers.risks_by_fsolve,
        }.items():
            theirs = seconds(lambda solve=solve: [solve(*problem) for problem in problems], 3)
            yield "/bayes-risk/batch", "JSON", "1,000 of 1 to 5 tasks", *ours, peer, theirs, 20

        values, rest = np.linspace(0.1, 2, 100), (np.ones(2), np.zeros(2), np.array([[1, 0.7], [0.7, 1]]))
        theirs = seconds(
            lambda: [peers.risk_by_fsolve(np.array([a, b]), *rest) for a in values for b in values], 1
        )
        yield (
            "/sweep",
            "JSON",
            "100 x 100",
            *measured("/sweep", sweep_request(100)),
            "`fsolve` per cell",
            theirs,
            200,
        )

        picture = bench.request("/sweep", small_maps(16), accept="image/svg+xml")
        yield "/sweep", "SVG", "2 x 2, 16 tasks", *bench.measure(picture), "limit", 0.3, 1

        for shape in ((2000, 1000), (200_000, 20)):
            frame = pd.DataFrame(rng.normal(size=shape)).add_prefix("x").assign(label=np.arange(shape[0]) % 2)
            for digits, number_format in ((6, "%.6g"), (17, None)):
                text = frame.to_csv(index=False, float_format=number_format).encode()
                theirs = seconds(lambda text=text: pd.read_csv(io.BytesIO(text)))
                size = f"{shape[0]:,} x {shape[1]:,}, {digits} digits"
                yield "/datasets", "CSV", size, *measured("/datasets", text), "`pandas.read_csv`", theirs, 1


def scaling(peer_environment, rng):
    body, taken = encode(sweep_request(200, "COUNT")).replace(b'"COUNT"', b"0.7COUNT"), {}
    for workers in (1, 2):
        start = time.perf_counter()
        with fresh_server("--workers", str(workers)) as server:
            if workers == 1:
                started = time.perf_counter() - start
                yield "start, to the first reply", "", "", started, server.memory(), "limit", 2, 1
            server.client.upload(features=[[0.0]])  # this waits for the children's libraries to be imported
            request_rate(f"{server.url}/sweep", body.replace(b"0.7COUNT", b"0.6COUNT"), duration=3)
            taken[workers] = 1 / request_rate(f"{server.url}/sweep", body, duration=4)
            if workers == 1:
                taken[0] = 1 / request_rate(f"{server.url}/sweep", body, duration=4, connections=1)
    for workers, name in ((1, "one worker"), (2, "two workers")):
        row = f"/sweep, {name}", "JSON, 16 connections", "200 x 200", taken[workers], None
        yield *row, "one connection", taken[0], 1.5
