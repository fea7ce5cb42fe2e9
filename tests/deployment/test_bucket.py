"""A bucket that is slow, or set up wrongly. test_cluster.py has a real one."""

import contextlib
import threading
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qs, urlsplit

import pytest

from benchmarks.harness import fresh_server
from mtbayes.errors import Unavailable
from mtbayes.storage import objects
from tests.deployment.shared import RISK, rows

WHEN = "2026-01-01T00:00:00.000Z"


class Bucket(BaseHTTPRequestHandler):
    """As much of S3 as the service uses. The server's `fault` says how it misbehaves."""

    def do_PUT(self):
        body, files = self.rfile.read(int(self.headers["content-length"])), self.server.files
        if self.server.fault == "missing":
            return self.reply(404, b"<Error><Code>NoSuchBucket</Code></Error>")
        if self.server.fault == "key":
            return self.reply(403, b"<Error><Code>InvalidAccessKeyId</Code></Error>")
        if self.server.fault == "region":
            return self.reply(
                400, b"<Error><Code>AuthorizationHeaderMalformed</Code>the region is wrong</Error>"
            )
        if self.headers["if-none-match"] and self.server.fault == "conditions refused":
            return self.reply(501, b"<Error><Code>NotImplemented</Code></Error>")
        if self.headers["if-none-match"] and self.path in files and self.server.fault != "conditions ignored":
            return self.reply(412)
        files[self.path] = body
        return self.reply(200)

    def do_GET(self):
        files, query = dict(self.server.files), parse_qs(urlsplit(self.path).query)
        if "list-type" not in query:
            return self.reply(200, files[self.path]) if self.path in files else self.reply(404)
        entries = "".join(
            f"<Contents><Key>{path[8:]}</Key><Size>{len(body)}</Size><LastModified>{WHEN}</LastModified></Contents>"
            for path, body in files.items()
            if path[8:].startswith(query["prefix"][0])
        )
        return self.reply(200, f"<ListBucketResult>{entries}</ListBucketResult>".encode())

    do_HEAD = do_GET  # noqa: N815

    def do_POST(self):
        """Deletes."""
        key = self.rfile.read(int(self.headers["content-length"])).split(b"<Key>")[1].split(b"</Key>")[0]
        self.server.files.pop(f"/bucket/{key.decode()}", None)
        self.reply(200, b"<DeleteResult><Deleted><Key>%b</Key></Deleted></DeleteResult>" % key)

    def reply(self, status, body=b""):
        self.send_response(status)
        self.send_header("Content-Length", str(len(body)))
        self.send_header("ETag", '"1"')
        self.end_headers()
        fault = self.server.fault if self.command == "GET" and self.path.endswith(".npz") else None
        with contextlib.suppress(ConnectionError):
            for at in range(len(body) if fault == "slow" else 3 if fault == "cut" else 0):
                self.wfile.write(body[at : at + 1])
                time.sleep(0.1)
            if fault == "silent":
                time.sleep(2)
            if not fault and self.command != "HEAD":
                self.wfile.write(body)

    def log_message(self, *_): ...


@pytest.fixture(scope="module")
def bucket():
    with ThreadingHTTPServer(("127.0.0.1", 0), Bucket) as bucket, pytest.MonkeyPatch.context() as patch:
        bucket.files, bucket.fault = {}, None
        threading.Thread(target=bucket.serve_forever, daemon=True).start()
        patch.setenv("AWS_ENDPOINT_URL", f"http://127.0.0.1:{bucket.server_port}")
        patch.setenv("AWS_ACCESS_KEY_ID", "test")
        patch.setenv("AWS_SECRET_ACCESS_KEY", "test-secret")
        yield bucket
        bucket.shutdown()


@pytest.fixture(scope="module")
def replica(bucket):
    with fresh_server(store_url="s3://bucket", object_memory_bytes=0) as server:
        yield server


@pytest.fixture(autouse=True)
def _mended(bucket):
    bucket.fault = None


@pytest.mark.parametrize(
    ("fault", "cause"),
    [
        ("missing", "NoSuchBucket"),
        ("key", "InvalidAccessKeyId"),
        ("region", "region is wrong"),
        ("conditions ignored", "conditional writes"),
        ("conditions refused", "501"),
    ],
)
def test_it_is_not_ready_and_the_log_says_why(bucket, replica, fault, cause):
    assert replica.client.get("/readyz").is_success
    bucket.fault = fault
    assert replica.client.get("/readyz").status_code == 503
    assert cause in replica.log.read_text()
    assert "test-secret" not in replica.log.read_text()


def test_a_child_that_cannot_write_is_a_503_with_its_cause_in_the_log(bucket, replica):
    bucket.fault = "missing"
    assert replica.client.post("/datasets", content=b"x\n1\n").json()["code"] == "unavailable"
    assert any(
        "NoSuchBucket" in line and "datasets/" in line for line in replica.log.read_text().splitlines()
    )


def test_a_download_may_be_slow_but_not_silent(bucket, monkeypatch, tmp_path):
    assert objects._CLIENT["timeout"] == "24h"  # what follows is a fortieth of the real waits
    monkeypatch.setitem(objects._CLIENT, "read_timeout", "500ms")
    monkeypatch.setitem(objects._QUICK_RETRIES, "max_retries", 0)
    store = objects.Objects(tmp_path, "s3://bucket")
    store.put("slow.npz", b"12345678")
    bucket.fault = "slow"
    assert store.get("slow.npz") == b"12345678"
    bucket.fault = "silent"
    with pytest.raises(Unavailable):
        store.get("slow.npz")


@pytest.mark.parametrize("fault", ["slow", "cut"])
def test_a_job_whose_download_never_ends_does_at_its_time_limit(bucket, replica, fault):
    api = replica.client
    job = {"operation": "fit-supervised", "request": {"dataset_id": api.upload(**rows())}}
    assert api.finished(api.call("/jobs", {"operation": "bayes-risk", "request": RISK})["job_id"])["result"]
    bucket.fault = fault
    ended = api.finished(api.call("/jobs", job | {"time_limit_seconds": 0.5})["job_id"], seconds=30)
    assert ended["error"]["code"] == "timed_out"
