"""Files that are cut short, changed, replaced under a reader, or not ours."""

import json
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

from benchmarks.harness import fresh_server, npz_bytes
from mtbayes.errors import Unopenable
from mtbayes.jobs.records import Job, forget_old_jobs
from mtbayes.settings import Settings
from mtbayes.storage.archive import Archive, pack, read_description, unpack
from mtbayes.storage.workspace import Storage
from tests.deployment.shared import RISK, busy_with_jobs, fit_request, predict_request, rows


@pytest.fixture(scope="module")
def forgetful():
    """A server that keeps nothing in memory, as one that has just started, and its store."""
    with fresh_server(cache_bytes=0, object_memory_bytes=0) as server:
        yield server.client, server.log.parent / "data/store"


def flip(path, at):
    data = bytearray(path.read_bytes())
    data[at] ^= 0x10
    path.write_bytes(data)


@pytest.mark.parametrize("mask", [0x01, 0x80, 0xFF])
def test_any_changed_byte_is_noticed_or_changes_nothing(mask):
    archive = Archive({"name": "a"}, {"more": 1}, {"first": np.arange(3.0), "last": np.arange(2)})
    whole = b"".join(pack(archive))
    for at in range(len(whole)):
        data = whole[:at] + bytes([whole[at] ^ mask]) + whole[at + 1 :]
        for read, expected in (
            (lambda data: repr(unpack(data)), repr(archive)),
            (lambda data: read_description(lambda n_bytes: data[:n_bytes]), archive.description),
        ):
            try:
                assert read(data) == expected, at
            except Unopenable:
                continue


def test_a_long_description_is_read_whole():
    description = {"columns": [f"column {at}" for at in range(50_000)]}
    data = b"".join(pack(Archive(description, {}, {})))
    assert read_description(lambda n_bytes: data[:n_bytes]) == description


def test_a_damaged_model_is_listed_as_such_and_a_refit_mends_it(forgetful):
    api, store = forgetful
    sound, model_id = (api.call("/fit-supervised", fit_request(seed))["model_id"] for seed in (1, 2))
    path, expected = store / f"models/default/{model_id}.npz", api.call("/predict", predict_request(model_id))
    for at in (200, path.read_bytes().rindex(b"\x93NUMPY") + 128):
        flip(path, at)
        listing = api.get("/models").json()
        assert ([one["model_id"] for one in listing["models"]], listing["damaged"]) == ([sound], [model_id])
        assert api.post("/predict", json=predict_request(model_id)).json()["code"] == "unopenable"
        assert api.post("/fit-supervised", json=fit_request(2)).headers["x-cache"] == "miss"
        assert api.call("/predict", predict_request(model_id)) == expected
        assert "damaged" not in api.get("/models").json()


def test_a_stored_reply_that_is_cut_short_is_a_miss(forgetful):
    api, store = forgetful
    first = api.call("/fit-supervised", fit_request(3))
    assert api.post("/fit-supervised", json=fit_request(3)).headers["x-cache"] == "hit"
    [path] = store.glob(f"results/default/*{first['model_id']}*")
    path.write_bytes(path.read_bytes()[:-20])
    again = api.post("/fit-supervised", json=fit_request(3))
    assert (again.headers["x-cache"], again.json()) == ("miss", first)


def test_a_job_whose_outcome_is_cut_short_has_failed(forgetful):
    api, store = forgetful
    done = api.finished(api.call("/jobs", {"operation": "bayes-risk", "request": RISK})["job_id"])
    path = store / f"jobs/default/{done['job_id']}.outcome"
    whole, as_first_released = path.read_bytes(), json.dumps(done).encode()
    path.write_bytes(as_first_released)
    assert api.finished(done["job_id"]) == done
    for data in (whole[:-20], as_first_released[:-20], b""):
        path.write_bytes(data)
        job = api.finished(done["job_id"])
        assert (job["status"], job["error"]["code"], job["result"]) == ("failed", "unopenable", None)
    assert api.delete(f"/jobs/{done['job_id']}").is_success
    assert not path.exists()


def test_a_job_whose_request_is_cut_short_or_changed_has_failed(forgetful):
    api, store = forgetful
    risk, damaged = json.dumps({"operation": "bayes-risk", "request": RISK}).encode(), []
    with busy_with_jobs(api):
        for route, body, damage in [
            ("/jobs/datasets", b"x\n1\n2\n3\n", lambda data: data[:-2]),
            ("/jobs", risk, lambda data: data.replace(b"0.5", b"0.4")),
            ("/jobs", risk, lambda data: b""),
        ]:
            damaged.append(api.call(route, content=body)["job_id"])
            path = store / f"queue/default/{damaged[-1]}"
            path.write_bytes(damage(path.read_bytes()))
    assert [api.finished(job_id)["error"]["code"] for job_id in damaged] == ["unopenable"] * 3


def test_a_data_set_that_comes_and_goes_is_there_or_not(forgetful):
    api, _ = forgetful
    file = npz_bytes(**rows())
    path = "/datasets/" + api.call("/datasets", content=file)["dataset_id"]

    def come_and_go():
        for _ in range(60):
            api.delete(path)
            api.call("/datasets", content=file)

    with ThreadPoolExecutor() as threads:
        writer, statuses = threads.submit(come_and_go), set()
        while not writer.done():
            statuses.add(api.get(path).status_code)
        writer.result()
    assert statuses == {200, 404}


def test_files_that_are_not_ours_are_ignored(forgetful):
    api, store = forgetful
    before = api.get("/models").json(), api.get("/datasets").json()
    for kind in ("queue", "jobs", "models", "datasets", "results"):
        for folder in (store / kind, store / kind / "default"):
            folder.mkdir(exist_ok=True)
            for name in (".DS_Store", "Thumbs.db", f"._{'0' * 32}"):
                (folder / name).write_bytes(b"\0\0\0\1Bud1")
    job_id = api.call("/jobs", {"operation": "bayes-risk", "request": RISK})["job_id"]
    assert api.finished(job_id)["status"] == "done"
    assert (api.get("/models").json(), api.get("/datasets").json()) == before
    storage = Storage(
        Settings(data_dir=store.parent, store_url=None).model_copy(update={"result_ttl_seconds": 0})
    )
    storage.remove_expired()
    forget_old_jobs(storage)
    assert not Job(storage, "default", job_id).has_ended()
