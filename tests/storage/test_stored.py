import json
import re
import shutil
from pathlib import Path

import numpy as np
import pytest

from benchmarks.harness import Server, fresh_server, wait_until
from mtbayes.storage.archive import FORMAT_VERSION
from mtbayes.storage.models import STORED_TYPES
from tests.deployment.shared import fit_request, predict_request, rows
from tests.storage.make_stored import ask

STORED = Path(__file__).parent / "stored"


def assert_still_holds(now, then):
    """A later release may add fields."""
    if isinstance(then, dict):
        for key in then.keys() - {"formula"}:
            assert_still_holds(now[key], then[key])
    elif isinstance(then, list):
        for pair in zip(now, then, strict=True):
            assert_still_holds(*pair)
    else:
        assert now == (pytest.approx(then, rel=1e-4, abs=1e-5) if isinstance(then, float) else then)


@pytest.mark.parametrize("version", range(1, FORMAT_VERSION + 1))
def test_what_a_release_stored_gives_the_same_replies(version, tmp_path):
    shutil.copytree(STORED / f"format-{version}", tmp_path / "data/store")
    with Server(tmp_path) as server:
        for path, body, then in json.loads((STORED / f"format-{version}/replies.json").read_text()):
            assert_still_holds(ask(server.client, path, body), then)


def test_every_type_of_model_has_a_stored_file():
    details = b"".join(
        np.load(path)["details"].tobytes() for path in STORED.glob(f"format-{FORMAT_VERSION}/models/*/*.npz")
    )
    assert set(re.findall(r'"type":"(\w+)"', details.decode())) == set(STORED_TYPES)


def test_a_data_set_expires_and_leaves_the_disk_while_its_model_stays():
    with fresh_server(dataset_ttl_seconds=3) as server:
        api = server.client
        api.call("/fit-supervised", fit_request())  # so that start-up does not eat the three seconds
        request = {"dataset_id": api.upload(**rows())}
        model_id = api.call("/fit-supervised", request)["model_id"]
        wait_until(lambda: api.get(f"/datasets/{request['dataset_id']}").status_code == 404, 10)
        assert api.post("/fit-supervised", json=request).status_code == 404
        wait_until(lambda: not list(server.log.parent.glob("data/store/datasets/*/*")), 10)
        assert api.post("/predict", json=predict_request(model_id)).is_success
