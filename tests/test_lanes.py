"""Where each call runs. `python -m benchmarks.load stalls` times what other callers then feel."""

import asyncio
import json
import threading

import numpy as np
import pytest

from benchmarks.harness import npz_bytes
from mtbayes.api.openapi import describe
from mtbayes.engine import engine
from mtbayes.engine.call import Answer, Call
from mtbayes.engine.gathering import Gatherer
from mtbayes.engine.operation import CSV, JSON, SVG, no_work, operation
from mtbayes.errors import TimedOut
from mtbayes.operations import aliases, datasets, fitting, models, prediction, risk, sweep
from mtbayes.schemas.base import InPath, Request
from mtbayes.schemas.models import NamedModel
from mtbayes.settings import Settings
from mtbayes.storage.results import Result
from mtbayes.storage.workspace import Storage, Workspace
from tests.deployment.shared import RISK


def call(operation, body=b"", media_type=JSON, **parameters):
    content = body if isinstance(body, bytes) else json.dumps(body).encode()
    return Call(operation, "owner", content, list(parameters.items()), media_type)


@pytest.fixture(scope="module")
def storage(tmp_path_factory):
    return Storage(Settings(data_dir=tmp_path_factory.mktemp("lanes"), store_url=None))


@pytest.fixture(scope="module")
def ids(storage):
    def run(one):
        return one.operation.run(one.read(), Workspace(storage, "owner"))

    labels = np.arange(300) % 100
    fit = {"features": (labels + np.arange(300) / 900)[:, None].tolist(), "labels": labels.tolist()}
    rows = npz_bytes(X=np.zeros((400_000, 1), np.float32))
    return run(call(fitting.fit_supervised, fit)).model_id, run(
        call(datasets.upload_dataset, rows)
    ).dataset_id


@pytest.fixture
def lanes(storage, monkeypatch):
    """The pools that a call goes through. No child is started."""

    def visit(one, in_child=lambda: None):
        visited, run = [], engine.Pool.run

        async def noting(pool, work, *rest):
            def noted():
                visited.append(threading.current_thread().name.partition("_")[0])
                return work()

            return await run(pool, noted, *rest)

        with monkeypatch.context() as patch:
            patch.setattr(engine.Pool, "run", noting)
            patch.setattr(engine, "run_in_child", lambda *_, **__: in_child() or Answer(Result(b""), None))
            asyncio.run(engine.Engine(storage).answer(one, asyncio.Event().wait))
        return visited

    return visit


def test_the_lane_follows_the_work_and_the_reply_not_the_size_of_the_request(lanes, ids):
    model_id, dataset_id = ids
    one_row = {"model_id": model_id, "features": [[1]]}
    axes = [{"parameter": name, "start": 1, "stop": 2, "steps": 2} for name in ("snr", "alpha")]
    picture = {"specification": {"tasks": RISK["tasks"] * 16, "correlation": 0}, "axes": axes}
    for one, expected in [
        (call(risk.bayes_risk, RISK), []),
        (call(prediction.predict, one_row), ["store"]),
        (call(prediction.predict, one_row), []),
        (call(models.list_models), ["store"]),
        (call(prediction.predict, one_row, CSV), ["short"]),
        (call(prediction.predict, one_row | {"features": [[1]] * 2000}), ["short"]),
        (call(prediction.predict, {"model_id": model_id, "dataset_id": dataset_id}), ["store", "long"]),
        (call(prediction.predict_file, b"1\n", model_id=model_id), ["short"]),
        (call(prediction.predict_file, b"1\n" * 10**6, model_id=model_id), ["long"]),
        (call(sweep.sweep, picture, SVG), ["short"]),
        (call(risk.bayes_risk, {f"key{at}": 0 for at in range(10_000)}), ["short"]),
        (call(fitting.fit_supervised, b" " * 10**6), ["short"]),
        (call(fitting.fit_supervised, {"dataset_id": dataset_id}), ["long"]),
    ]:
        assert lanes(one) == expected, (one.operation.name, one.body[:80])


def test_a_body_and_a_path_make_one_request_and_only_the_body_is_described():
    class Naming(Request):
        name: InPath = ""
        model_id: str

    @operation("names/{name}", "Names", method="PUT")
    def put_name(request: Naming, workspace: Workspace) -> None: ...

    assert vars(call(put_name, {"model_id": "a"}, name="b").read()) == {"name": "b", "model_id": "a"}
    document = describe([put_name])
    assert list(document["components"]["schemas"]["Naming"]["properties"]) == ["model_id"]
    assert [one["in"] for one in document["paths"]["/names/{name}"]["put"]["parameters"]] == ["path"]


def test_a_get_is_cached_if_it_asks_to_be_and_by_the_model_behind_its_alias(storage, ids):
    @operation("models/{model_id}/costly", "Models", method="GET", work=no_work, cached=True)
    def get_costly(request: NamedModel, workspace: Workspace) -> str:
        return request.model_id

    def ask(model_id):
        answer = asyncio.run(
            engine.Engine(storage).answer(call(get_costly, model_id=model_id), asyncio.Event().wait)
        )
        return json.loads(answer.result.body), answer.hit

    aliases.set_alias.run(
        call(aliases.set_alias, {"model_id": ids[0]}, name="a").read(), Workspace(storage, "owner")
    )
    assert [ask(ids[0]), ask("a"), ask("example")] == [(ids[0], False), (ids[0], True), ("example", False)]


def test_of_requests_answered_together_only_the_culprit_fails():
    async def three():
        gatherer = Gatherer(lambda numbers: calls.append(numbers) or [1 / number for number in numbers])
        return await asyncio.gather(*map(gatherer.reply_to, (1, 0, 2)), return_exceptions=True)

    calls = []
    first, culprit, last = asyncio.run(three())
    assert (calls[0], first, type(culprit), last) == ([1, 0, 2], 1, ZeroDivisionError, 0.5)


def test_a_call_that_outlasts_the_short_lane_starts_again_in_the_long_one(lanes):
    def in_child():
        if threading.current_thread().name.startswith("short"):
            raise TimedOut

    assert lanes(call(datasets.upload_dataset, b"1\n"), in_child) == ["short", "long"]
