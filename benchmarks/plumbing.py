"""Each hand-made part of the request path, beside the library call that would replace it.

python -m benchmarks.plumbing
"""

import os

os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")

import argparse
import asyncio
import io
import multiprocessing
import socket
import threading
from functools import partial

import numpy as np
import simdjson
from fastapi import FastAPI, Response
from pydantic import TypeAdapter

from benchmarks.clock import encode
from benchmarks.harness import print_table, seconds
from benchmarks.speed import duration
from benchmarks.targets import RISK
from mtbayes.api.routing import Route, Router
from mtbayes.engine.channel import Channel
from mtbayes.operations.registry import OPERATIONS
from mtbayes.operations.risk import bayes_risk
from mtbayes.schemas.matrix import lift_matrices
from mtbayes.schemas.parsing import parse
from mtbayes.storage.archive import Archive, pack


def matrices(rows):
    body, adapter = encode({"features": rows}), TypeAdapter(dict[str, list[list[float]]])
    part, ours = ("lifting matrices", "parse 10,000 x 256"), seconds(partial(lift_matrices, body))
    yield *part, ours, "Pydantic", seconds(lambda: np.array(adapter.validate_json(body)["features"]), 3)
    whole = seconds(lambda: simdjson.Parser().parse(body)["features"].as_buffer(of_type="d"))
    yield *part, ours, "simdjson on the whole body, unchecked", whole


def archive(rows):
    ours = seconds(partial(pack, Archive({}, {}, {"features": rows})))
    theirs = seconds(lambda: np.savez(io.BytesIO(), features=rows))
    yield "an `.npz` in pieces", "pack 10,000 x 256", ours, "`numpy.savez`", theirs


def gatherer(rows):
    requests = [parse(bayes_risk.request, RISK % b"%d" % at) for at in range(16)]
    together = seconds(partial(bayes_risk.run_many, requests), 200)
    apart = seconds(lambda: [bayes_risk.run_many([request]) for request in requests], 200)
    yield "the `Gatherer`", "16 risks", together, "one by one", apart


def router(rows):
    app, ours = FastAPI(telemetry={"auto_configure": False}), Router(map(Route, OPERATIONS))

    async def nothing(*_):
        return None

    async def empty():
        return Response()

    for operation in OPERATIONS:
        app.add_api_route(f"/{operation.name}", empty, methods=[operation.method])

    async def thousand():
        for _ in range(1000):
            scope = {"type": "http", "method": "POST", "path": "/predict", "headers": [], "query_string": b""}
            await app(scope, nothing, nothing)

    theirs = seconds(lambda: asyncio.run(thousand())) / 1000
    looked_up = seconds(lambda: [ours.match("/predict") for _ in range(1000)]) / 1000
    yield "the router", "reach `/predict`", looked_up, "FastAPI's", theirs


def channel(rows):
    """Both ends are threads here, so that the time is that of a server and its child together."""

    def passed(send, receive):
        sender = threading.Thread(target=send, args=(rows,))
        sender.start()
        receive()
        sender.join()

    near, far = map(Channel, socket.socketpair())
    ours = seconds(partial(passed, near.send, far.receive))
    near, far = multiprocessing.Pipe()
    yield (
        "the channel",
        "pass 10,000 x 256",
        ours,
        "`multiprocessing.Pipe`",
        seconds(partial(passed, near.send, far.recv)),
    )


def main():
    argparse.ArgumentParser(description=__doc__).parse_args()
    rows = np.random.default_rng(0).normal(size=(10_000, 256))
    measured = (row for part in (matrices, archive, gatherer, router, channel) for row in part(rows))
    print_table(
        ["part", "work", "time", "in its place", "time"],
        (
            [part, work, duration(ours), other, duration(theirs)]
            for part, work, ours, other, theirs in measured
        ),
    )


if __name__ == "__main__":
    main()
