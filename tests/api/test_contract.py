"""The OpenAPI file is current and true, and the clients generated from it work."""

import json
import os
import subprocess
import sys
from pathlib import Path

import pytest

from benchmarks.harness import fresh_server

ROOT = Path(__file__).parents[2]
FILE = ROOT / "openapi" / "openapi.json"
DOCUMENT = json.loads(FILE.read_text())
CLIENT_OUTPUT = ["risk: 0.1459", 'labels: ["no","yes"]', "labels: [0,1]", "job: done"]
needs_clients = pytest.mark.skipif(not (ROOT / "clients" / "java").exists(), reason="needs `make clients`")


def examples():
    for path, methods in DOCUMENT["paths"].items():
        if path in ("/models", "/jobs/models"):  # a model's file cannot be shown as text
            continue
        content = methods.get("post", {}).get("requestBody", {}).get("content", {})
        for media_type, described in content.items():
            name = described["schema"].get("$ref", "").rpartition("/")[2]
            for example in DOCUMENT["components"]["schemas"].get(name, described["schema"])["examples"]:
                parameters = methods["post"].get("parameters", ())
                query = {
                    one["name"]: one["schema"]["examples"][0]
                    for one in parameters
                    if "examples" in one["schema"]
                }
                body = json.dumps(example) if media_type == "application/json" else example
                yield pytest.param(path, query, body, id=path)


def test_the_file_is_current(api):
    assert api.get("/openapi.json").json() == DOCUMENT, "run `make openapi`"


@pytest.mark.parametrize(("path", "query", "body"), list(examples()))
def test_each_example_runs_as_shown_on_an_empty_server(api, path, query, body):
    reply = api.post(path, params=query, content=body)
    assert reply.is_success, reply.text


def test_schemathesis_finds_no_server_error_and_no_reply_off_its_schema(tmp_path):
    """SCHEMATHESIS_EXAMPLES=1000 makes the long run."""
    checks = "not_a_server_error,status_code_conformance,content_type_conformance,response_schema_conformance"
    with fresh_server(request_seconds=2, job_seconds=1) as server:
        command = [
            Path(sys.executable).with_name("schemathesis"),
            "run",
            FILE,
            "--url",
            server.url,
            "--checks",
            checks,
        ]
        command += ["--seed", "1", "--max-examples", os.environ.get("SCHEMATHESIS_EXAMPLES", "10")]
        command += [
            "--phases",
            "examples,fuzzing,stateful" if "SCHEMATHESIS_EXAMPLES" in os.environ else "examples,fuzzing",
        ]
        command += [
            "--suppress-health-check",
            "all",
            "--generation-database",
            "none",
            "--request-timeout",
            "60",
        ]
        ended = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
        assert ended.returncode == 0, ended.stdout[-6000:]
        assert '"level":"error"' not in server.log.read_text()


@needs_clients
def test_the_python_client(server):
    options = {
        "cwd": ROOT,
        "text": True,
        "env": os.environ | dict.fromkeys(["PYTHONPATH", "MYPYPATH"], "clients/python"),
    }
    subprocess.check_call(
        [
            sys.executable,
            "-m",
            "mypy",
            "--config-file=",
            "examples/python_client.py",
            "clients/python/mtbayes_client",
        ],
        **options,
    )
    assert (
        subprocess.check_output(
            [sys.executable, "examples/python_client.py", server.url], **options
        ).splitlines()
        == CLIENT_OUTPUT
    )


@needs_clients
def test_the_java_client_which_offers_to_upgrade_to_http2(server):
    command = ["java", "-XX:TieredStopAtLevel=1", "-cp", "clients/java/classes:clients/java/lib/*"]
    output = subprocess.check_output([*command, "examples/JavaClient.java", server.url], cwd=ROOT, text=True)
    assert output.splitlines() == [
        *CLIENT_OUTPUT[:3],
        "labels: [-1,2]",
        'labels: ["007","true"]',
        "job: done",
    ]


@needs_clients
def test_the_typescript_client(server):
    npm = ["npm", "--silent", "--prefix", ROOT / "examples", "run"]
    subprocess.check_call([*npm, "check"])
    assert subprocess.check_output([*npm, "start", server.url], text=True).splitlines() == CLIENT_OUTPUT
