"""HTTP as RFC 9110 has it, and as real clients speak it."""

import gzip
import json
import re
import shutil
import socket
import subprocess

import numpy as np
import pytest

from mtbayes import limits
from mtbayes.api.routing import _as_header
from tests.deployment.shared import RISK

PREDICT = {"model_id": "example", "task": "new", "features": [[1.8, 1.0]]}
UPGRADE = {"connection": "Upgrade, HTTP2-Settings", "upgrade": "h2c", "http2-settings": "AAMAAABk"}


@pytest.mark.parametrize("n_rows", [1, 50_000])
@pytest.mark.parametrize("chunked", [False, True])
def test_an_offer_to_upgrade_is_declined_and_the_body_is_read(api, n_rows, chunked):
    body = json.dumps(PREDICT | {"features": [[1.8, 1.0]] * n_rows}).encode()
    reply = api.post("/predict", content=iter([body[:9], body[9:]]) if chunked else body, headers=UPGRADE)
    assert reply.json()["labels"] == ["yes"] * n_rows
    assert api.get("/healthz", headers=UPGRADE).is_success


@pytest.mark.skipif(not shutil.which("curl"), reason="needs curl")
def test_curl_with_http2(server):
    command = ["curl", "-s", "--noproxy", "*", "--http2", f"{server.url}/predict", "-d", json.dumps(PREDICT)]
    assert json.loads(subprocess.check_output(command))["labels"] == ["yes"]


def test_many_offers_to_upgrade_in_one_packet_are_each_answered(api):
    request = b"GET /healthz HTTP/1.1\r\nConnection: upgrade\r\nUpgrade: h2c\r\n\r\n"
    with socket.create_connection(("127.0.0.1", api.base_url.port), 20) as connection:
        connection.sendall(request * 600 + b"GET /healthz HTTP/1.0\r\n\r\n")
        assert connection.makefile("rb").read().count(b"HTTP/1.1 200") == 601


def test_headers_without_end_are_refused(api):
    assert api.get("/healthz", headers={"cookie": "a" * 60_000}).is_success
    with socket.create_connection(("127.0.0.1", api.base_url.port), 5) as connection:
        connection.sendall(b"GET /healthz HTTP/1.1\r\nCookie: ".ljust(2**17 + 1, b"a"))
        assert connection.recv(100).startswith(b"HTTP/1.1 413")


def test_accept_may_come_as_several_lines(api):
    headers = [("accept", "text/csv"), ("accept", "application/json;q=0.1")]
    assert api.post("/predict", json=PREDICT, headers=headers).headers["content-type"].startswith("text/csv")


def test_json_as_tools_save_it_is_read_or_its_fault_named(api, refused):
    text = json.dumps(RISK)
    assert api.call("/bayes-risk", content=text.encode("utf-8-sig")) == api.call("/bayes-risk", RISK)
    refused("/bayes-risk", text.encode("utf-16"), "UTF-16", status=400)
    refused("/bayes-risk", gzip.compress(text.encode()), "Content-Encoding", status=400)


def test_a_tunnel_is_refused(api):
    with socket.create_connection(("127.0.0.1", api.base_url.port)) as connection:
        connection.sendall(b"CONNECT 127.0.0.1:%d HTTP/1.1\r\n\r\n" % api.base_url.port)
        assert connection.recv(100).startswith(b"HTTP/1.1 400")


@pytest.mark.parametrize(
    ("accept", "expected"),
    [
        ("text/csv;q=0.1, */*", "application/json"),
        ("text/csv, */*", "text/csv"),
        ("TEXT/*", "text/csv"),
        ("application/json;q=0, */*", "text/csv"),
        ("text/csv, application/json", "application/json"),
        ("text/html, image/gif, *; q=.2, */*; q=.2", "application/json"),
        ("text/html", "application/json"),
        ("nonsense", "application/json"),
    ],
)
def test_accept_is_weighed(api, accept, expected):
    reply = api.post("/predict", json=PREDICT, headers={"accept": accept})
    assert (reply.headers["content-type"].split(";")[0], reply.headers["vary"]) == (expected, "Accept")


@pytest.mark.parametrize(
    ("path", "allowed"),
    [("/models/any", "GET, HEAD, DELETE"), ("/datasets", "POST, GET, HEAD"), ("/docs", "GET, HEAD")],
)
def test_allow_lists_every_method_of_a_path(api, path, allowed):
    reply = api.patch(path)
    assert (reply.status_code, reply.json()["code"], reply.headers["allow"]) == (
        405,
        "method_not_allowed",
        allowed,
    )


def test_head_is_get_without_the_body(api):
    head, get = api.head("/models/example"), api.get("/models/example")
    assert (head.status_code, head.content, int(head.headers["content-length"])) == (
        200,
        b"",
        len(get.content),
    )


def test_an_unknown_path_is_a_problem(api):
    for path in ("/nothing", "/explorer/nothing", "/models/a/b/c"):
        assert api.get(path).json()["code"] == "not_found"


def test_a_gzipped_body_is_read_within_the_limit_and_other_codings_are_named(api, refused):
    packed, headers = gzip.compress(json.dumps(RISK).encode()), {"content-encoding": "gzip"}
    assert api.call("/bayes-risk", content=packed, headers=headers) == api.call("/bayes-risk", RISK)
    assert api.call("/datasets", content=gzip.compress(b"x\n1\n2\n"), headers=headers)["n_rows"] == 2
    refused("/bayes-risk", packed[:-9], "gzip", headers=headers)
    bomb = gzip.compress(b" " * limits.MIB) * (limits.JSON_BYTES // limits.MIB + 1)
    refused("/bayes-risk", bomb, "limit", status=413, headers=headers)
    reply = api.post("/bayes-risk", content=packed, headers={"content-encoding": "br"})
    assert (reply.status_code, reply.headers["accept-encoding"]) == (415, "gzip")


def test_no_body_can_point_at_another_of_its_matrices(refused):
    tasks = [{"features": [[0], [1]], "labels": [0, 1]}, {"features": {"lifted": 0}, "labels": [0, 1]}]
    refused("/fit-supervised", {"tasks": tasks}, "tasks[1].features")


def test_a_large_request_is_cached_however_it_is_spelt(api):
    batch = {"specifications": [{"tasks": [{"snr": 1 + at, "alpha": 1, "eta": 1}]} for at in range(1000)]}
    first, second = (api.post("/bayes-risk/batch", content=json.dumps(batch, indent=n)) for n in (1, 2))
    assert (first.headers["x-cache"], second.headers["x-cache"], second.content) == (
        "miss",
        "hit",
        first.content,
    )


def test_a_query_is_checked(api, refused):
    refused("/datasets?lable=x", b"x\n1\n", "lable", "did you mean 'label'")
    refused("/datasets?file=x", b"x\n1\n", "The file is the body")
    refused("/predict?task=new", PREDICT, "no query")
    assert api.call("/datasets?ignore=a&ignore=b,c", content=b"a,b,c,d\n1,2,3,4\n")["columns"] == ["d"]
    assert api.get("/models/example?model_id=other").json()["classes"] == ["no", "yes"]


def test_a_model_says_which_columns_it_takes(api):
    records = [{"age": 20 + at * 7 % 30, "town": "ab"[at % 2], "label": at > 9} for at in range(20)]
    model_id = api.call("/fit-supervised", {"records": records, "method": "linear"})["model_id"]
    types = {one["name"]: one["type"] for one in api.get(f"/models/{model_id}").json()["column_types"]}
    assert types == {"age": "number", "town": "category"}


def test_a_large_reply_is_whole_and_one_past_the_limit_is_refused(api, refused):
    labels = np.arange(300) % 100
    fit = {"dataset_id": api.upload(features=labels[:, None] + np.arange(300)[:, None] / 900, labels=labels)}
    model = {"model_id": api.call("/fit-supervised", fit | {"method": "linear"})["model_id"]}
    reply = api.call("/predict", model | {"dataset_id": api.upload(features=np.zeros((5000, 1)))})
    assert np.sum(reply["probabilities"], axis=1) == pytest.approx(np.ones(5000))
    too_many = model | {"dataset_id": api.upload(features=np.zeros((1_000_000, 1), np.float32))}
    refused("/predict", too_many, "at most 500,000 rows", status=413)
    refused(f"/predict/file?model_id={model['model_id']}", b"0\n" * 500_001, "500,000 rows", status=413)


def test_warnings_reach_a_caller_who_asks_for_csv_and_are_counted(api):
    def counted():
        found = re.search(r'warned_replies_total\{route="/reduce"\} (\S+)', api.get("/metrics").text)
        return float(found[1]) if found else 0

    rows, before = np.random.default_rng(0).normal(size=(30, 3)), counted()
    even, uneven = (
        {"features": (rows * [scale, 1, 1]).tolist(), "method": {"name": "pca"}, "scale": "none"}
        for scale in (1, 1000)
    )
    warnings = api.call("/reduce", uneven)["warnings"]
    for cache in ("miss", "hit"):
        headers = api.post("/reduce", json=uneven, headers={"accept": "text/csv"}).headers
        assert (headers["x-cache"], json.loads(headers["x-warnings"])) == (cache, warnings)
    drifted = api.post("/predict", json=PREDICT | {"features": [[1e6, 1]]}, headers={"accept": "text/csv"})
    assert json.loads(drifted.headers["x-warnings"])
    assert "x-warnings" not in api.post("/reduce", json=even).raise_for_status().headers
    assert counted() == before + 3


def test_warnings_in_a_header_are_printable_and_short():
    warnings = ["'âge\r\nSet-Cookie: a=\x7f\0\U0001f600' is far out." * 3] * 500
    header = _as_header(warnings)
    *shown, rest = json.loads(header)
    assert re.fullmatch(r"[ -~]{1000,2100}", header)
    assert (set(shown), rest) == ({warnings[0]}, f"The JSON reply has {500 - len(shown)} more.")
