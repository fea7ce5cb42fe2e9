"""What callers would use instead."""

import json
import subprocess
import sys
import tempfile
from contextlib import contextmanager
from pathlib import Path

import numpy as np
from fastapi import FastAPI, Response
from scipy.optimize import fsolve
from scipy.special import ndtr

from benchmarks.harness import Client, free_port, wait_until

empty_app = FastAPI()


@empty_app.post("/empty")
async def empty():
    return Response(b"{}", media_type="application/json")


@contextmanager
def _serving(command, port, probe, **options):
    process = subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL, **options)
    try:
        with Client(f"http://127.0.0.1:{port}") as client:
            wait_until(lambda: client.get(probe).is_success, what=command[0])
        yield f"http://127.0.0.1:{port}"
    finally:
        process.terminate()
        process.wait()


def empty_fastapi():
    port = free_port()
    command = [sys.executable, "-m", "uvicorn", "benchmarks.peers:empty_app", "--port", str(port)]
    return _serving([*command, "--no-access-log", "--no-proxy-headers", "--no-server-header"], port, "/docs")


_TRAIN = """
import joblib, numpy as np, sklearn.linear_model as linear
rows = np.random.default_rng(0).normal(size=(500, 256))
joblib.dump(linear.LogisticRegression().fit(rows, rows[:, 0] > 0), "model.joblib")
"""


@contextmanager
def mlserver(environment, train=_TRAIN):
    """Serve the model that a script saves, tuned: inference in process, no access log, metrics or gzip."""
    port, programs = free_port(), Path(environment).absolute() / "bin"
    settings = {"host": "127.0.0.1", "http_port": port, "grpc_port": free_port(), "parallel_workers": 0}
    settings |= {"debug": False, "metrics_endpoint": None, "gzip_enabled": False}
    model = {
        "name": "model",
        "implementation": "mlserver_sklearn.SKLearnModel",
        "parameters": {"uri": "model.joblib"},
    }
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "settings.json").write_text(json.dumps(settings))
        Path(folder, "model-settings.json").write_text(json.dumps(model))
        subprocess.check_call([programs / "python", "-c", train], cwd=folder, stdout=subprocess.DEVNULL)
        with _serving(
            [programs / "mlserver", "start", "."], port, "/v2/models/model/ready", cwd=folder
        ) as url:
            yield f"{url}/v2/models/model/infer"


def mlserver_request(rows):
    return {"inputs": [{"name": "rows", "shape": rows.shape, "datatype": "FP64", "data": rows.ravel()}]}


_NODES, _WEIGHTS = np.polynomial.hermite_e.hermegauss(7)
_WEIGHTS = _WEIGHTS / _WEIGHTS.sum()


def risk_by_fsolve(snr, alpha, eta, correlation):
    """The authors' way: `fsolve`, with a 7-node Gauss-Hermite rule for psi."""
    signal, identity = correlation * np.sqrt(np.outer(snr, snr)), np.eye(len(snr))

    def residual(q_u):
        overlap = abs(q_u)[:, None]
        q_v = eta + (1 - eta) * (np.tanh(overlap + np.sqrt(overlap) * _NODES) @ _WEIGHTS)
        return np.diag(signal - signal @ np.linalg.inv(identity + (alpha * q_v)[:, None] * signal)) - q_u

    return ndtr(-np.sqrt(abs(fsolve(residual, snr, full_output=True)[0])))


def risks_by_fsolve(snr, alpha, eta, correlation):
    """All that /bayes-risk solves: the tasks together, and each alone."""
    alone = risk_by_fsolve(snr, alpha, eta, np.eye(len(snr))) if len(snr) > 1 else None
    return risk_by_fsolve(snr, alpha, eta, correlation), alone
