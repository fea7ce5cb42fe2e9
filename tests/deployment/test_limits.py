"""Each limit, just past its value, on a server that has too little memory to do the work."""

import io
import json
import sys
import zipfile

import numpy as np
import psutil
import pytest

from benchmarks.harness import fresh_server, npz_bytes
from mtbayes import limits
from tests.deployment.shared import RISK

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="needs prlimit")
TASK = RISK["tasks"][0]


def zeros_in_a_zip(name, n_bytes):
    with zipfile.ZipFile(buffer := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr(name, b"\0")
        archive.getinfo(name).file_size = n_bytes  # what the directory will claim
    return buffer.getvalue()


def lines(header, cells):
    return "\n".join([header, *cells, ""]).encode()


def matrix(n_rows, width):
    row = b"[" + b"0," * (width - 1) + b"0]"
    return b'{"model_id": "example", "features": [%b]}' % ((row + b",") * (n_rows - 1) + row)


def sweep(n_tasks, *steps):
    axes = [
        {"parameter": name, "start": 1, "stop": 2, "steps": n}
        for name, n in zip(["snr", "alpha"], steps, strict=True)
    ]
    return {"specification": {"tasks": [TASK] * n_tasks, "correlation": 0}, "axes": axes}


CASES = {
    "unpacked file": ("/datasets", lambda: zeros_in_a_zip("X.npy", limits.FILE_BYTES + 1)),
    "unpacked workbook": ("/datasets", lambda: zeros_in_a_zip("xl/workbook.xml", limits.WORKBOOK_BYTES + 1)),
    "JSON body": ("/bayes-risk", lambda: b" " * (limits.JSON_BYTES + 1)),
    "JSON beside matrices": ("/bayes-risk", lambda: b" " * (limits.JSON_BYTES_BESIDE_MATRICES + 1)),
    "CSV rows": ("/datasets", lambda: b"1\n" * (limits.ROWS + 1)),
    "CSV columns": ("/datasets", lambda: b"1," * limits.COLUMNS + b"1\n"),
    "CSV cells": ("/datasets", lambda: (b"1," * 999 + b"1\n") * (limits.CELLS // 1000 + 1)),
    "JSON rows": ("/predict", lambda: matrix(limits.ROWS + 1, 1)),
    "JSON columns": ("/predict", lambda: matrix(1, limits.COLUMNS + 1)),
    "JSON cells": ("/predict", lambda: matrix(limits.CELLS // 1000 + 1, 1000)),
    "text": ("/datasets", lambda: lines("x,label", ["1," + "a" * (limits.TEXT_LENGTH + 1)])),
    "tasks": (
        "/datasets",
        lambda: npz_bytes(X=np.ones((limits.TASKS + 1, 1)), task=np.arange(limits.TASKS + 1)),
    ),
    "classes": (
        "/fit-supervised",
        lambda: {
            "tasks": [{"features": [[0]] * (limits.CLASSES + 1), "labels": list(range(limits.CLASSES + 1))}]
        },
    ),
    "batch": ("/bayes-risk/batch", lambda: {"specifications": [RISK] * (limits.BATCH + 1)}),
    "batch entries": (
        "/bayes-risk/batch",
        lambda: {"specifications": [RISK, *[sweep(100, 1, 1)["specification"]] * 200]},
    ),
    "sweep risks": ("/sweep", lambda: sweep(2, limits.SWEEP_RISKS // 2 + 1, 1)),
    "sweep work": ("/sweep", lambda: sweep(100, limits.SWEEP_WORK // 100**3 + 1, 1)),
    "sample": ("/sample", lambda: {"specification": RISK | {"dimension": 10_001}}),
    "trials": ("/simulate", lambda: {"specification": RISK | {"dimension": 10}, "trials": limits.TRIALS + 1}),
    "simulated means": (
        "/simulate",
        lambda: {
            "specification": {
                "tasks": [{"snr": 1, "labeled": 2}] * 60,
                "correlation": 0,
                "dimension": 200_000,
            }
        },
    ),
    "simulated cells": (
        "/simulate",
        lambda: {"specification": RISK | {"dimension": 2317}, "trials": limits.TRIALS},
    ),
}


@pytest.fixture(scope="module")
def capped():
    with fresh_server() as server:
        server.client.call("/datasets", content=b"x\n1\n")  # loads the readers
        server.limit(psutil.RLIMIT_DATA, server.processes()[0].memory_info().data + 600 * limits.MIB)
        yield server.client


@pytest.mark.parametrize("limit", CASES)
def test_it_is_refused_and_the_limit_is_named(capped, limit):
    path, make = CASES[limit]
    body = make()
    body = body if isinstance(body, bytes) else json.dumps(body).encode()
    pieces = (
        body[at : at + limits.MIB] for at in range(0, len(body), limits.MIB)
    )  # httpx copies what is unsent
    reply = capped.post(path, content=pieces, headers={"content-length": str(len(body))})
    assert reply.status_code in (413, 422)
    assert any(
        words in reply.json()["detail"] for words in ("limit", "over", "at most", "less than", "longer than")
    )
    assert capped.post("/bayes-risk", json=RISK).is_success


def test_a_picture_past_its_limits_is_refused(capped):
    for request in (sweep(1, limits.PICTURE_CELLS + 1, 1), sweep(limits.PICTURE_TASKS + 1, 2, 2)):
        assert capped.post("/sweep", json=request, headers={"accept": "image/svg+xml"}).status_code == 413


def test_too_many_categories_are_refused(refused):
    """With no cap on memory, as they must be counted first."""
    cells = (f"1,c{at}" for at in range(limits.CATEGORIES + 1))
    refused("/datasets?categorical=c", lines("x,c", cells), "limit", status=413)
