"""A model leaves as one file, and comes back."""

import io
import json
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from scipy.sparse import csr_array

from benchmarks.harness import npz_bytes
from mtbayes.storage.archive import pack, unpack
from mtbayes.storage.records import flatten, rebuild
from tests.deployment.shared import predict_request, rows

STORED = sorted((Path(__file__).parents[1] / "storage/stored").glob("format-*/**/models/*/*.npz"))


@pytest.fixture(scope="module")
def fitted(api):
    request = {"dataset_id": api.upload(**rows(41)), "method": "linear"}
    model_id = api.call("/fit-supervised", request)["model_id"]
    return model_id, api.get(f"/models/{model_id}/file").raise_for_status().content


def test_a_model_comes_back_from_its_file_with_the_same_answers(api, fitted):
    model_id, file = fitted
    arrays = np.load(io.BytesIO(file), allow_pickle=False)
    assert json.loads(arrays["description"].tobytes())["model_id"] == model_id
    copy, again = (api.call("/models", content=file) for _ in "ab")
    assert model_id != copy["model_id"] == copy["fit"]["model_id"] == again["model_id"]
    assert (copy["dataset_id"], copy["kind"]) == (None, "classifier")
    first, second = (api.call("/predict", predict_request(one)) for one in (model_id, copy["model_id"]))
    assert second == first | {"model_id": copy["model_id"]}


def test_every_kind_of_stored_model_is_taken(api, refused):
    assert len(STORED) > 10
    for file in map(Path.read_bytes, STORED):
        if b'"type":"embedding"' in file:
            refused("/models", file, "MTBAYES_TEXT_MODEL")
        else:
            assert api.call("/models", content=file)["classes"] == unpack(file).description["classes"]


def test_a_wrong_or_edited_file_is_refused_and_harms_no_listing(api, refused, fitted):
    _, file = fitted
    archive, before = unpack(file), api.get("/models").json()
    weights, wide = "parameters/linear/weights", unpack(file).details
    wide["encoding"]["fields"]["n_numeric"]["value"] = 10**12
    said = [{"tasks": tasks} for tasks in ([], ["a", "b"], "a")]
    said += [{"classes": [0, 1, 2]}, {"classes": [[0], None]}, {"method": None}]
    edits = [
        *({"description": archive.description | edit} for edit in said),
        {"arrays": archive.arrays | {weights: archive.arrays[weights][:, 1:]}},
        {"arrays": archive.arrays | {weights: archive.arrays[weights] * np.nan}},
        {"details": archive.details | {"parameters": {"value": 1}}},
        {"details": archive.details | {"fit": {"value": [1]}}},
        {"details": archive.details | {"encoding": {"type": "unknown", "fields": {}}}},
        {"details": wide},
    ]
    edited = (b"".join(pack(replace(archive, **edit))) for edit in edits)
    for body in (b"", b"x\n1\n", file[:-9], npz_bytes(**rows()), *edited):
        assert refused("/models", body, "no model's file")["code"] == "unreadable_file"
    assert api.get("/models").json() == before


def test_a_sparse_matrix_that_points_outside_itself_is_not_built():
    arrays = {}
    node = flatten(csr_array(np.eye(2)), {}, arrays, "matrix")
    with pytest.raises(ValueError, match="indices"):
        rebuild(node, {}, arrays | {"matrix/1": np.array([0, 10**6], np.int32)})


@pytest.mark.parametrize("name", ["example", "example-reduction"])
def test_an_example_model_shows_its_name_as_its_id(api, name):
    model = api.get(f"/models/{name}").json()
    assert model["model_id"] == (model["fit"] or model)["model_id"] == name
