"""Tests of the API talk to a real server."""

import os

# Test processes and servers share the cores, and spinning BLAS threads would slow them all.
os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
os.environ.setdefault("OMP_NUM_THREADS", "1")

import pytest
from hypothesis import settings

from benchmarks.harness import fresh_server

settings.register_profile("seeded", derandomize=True, max_examples=60, deadline=None, database=None)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def server():
    with fresh_server() as server:
        yield server


@pytest.fixture(scope="session")
def api(server):
    return server.client


@pytest.fixture(scope="session")
def keyed():
    """A server with keys and a log, where each owner has little room."""
    keys = "red:red-key-1,red:red-key-2,blue:blue-key,a:a-key,b:b-key"
    with fresh_server(api_keys=keys, access_log=True, quota_bytes=100_000) as server:
        yield server


@pytest.fixture
def refused(api):
    """Post, check that the reply is a short problem that says each of `words`, and return it."""

    def post(path, body, *words, status=422, **options):
        reply = api.post(path, **{"content" if isinstance(body, bytes) else "json": body}, **options)
        assert reply.status_code == status, reply.text[:500]
        assert reply.headers["content-type"] == "application/problem+json"
        assert len(reply.content) < 1000
        for word in words:
            assert word in reply.json()["detail"]
        return reply.json()

    return post


def pytest_collection_modifyitems(items):
    """The long files go first, so that the short ones even out the workers at the end."""
    items.sort(key=lambda item: item.path.parent.name != "deployment")


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport():
    report = yield
    if report.skipped and os.environ.get("REQUIRE_ALL_TESTS"):
        report.outcome = "failed"
    return report
