"""Behind a real nginx, under a path prefix and TLS, with its settings as docs/deployment.md has them."""

import re
import shutil
import ssl
import subprocess
from pathlib import Path

import pytest
from playwright.sync_api import expect, sync_playwright

from benchmarks.harness import Client, free_port, wait_until
from tests.browser.shared import CHROMIUM, press
from tests.deployment.shared import RISK

pytestmark = pytest.mark.skipif(
    not (shutil.which("nginx") and shutil.which("openssl") and CHROMIUM),
    reason="needs nginx, openssl and Chromium",
)
CONFIGURATION = """
daemon off; master_process off; pid nginx.pid; error_log stderr; events {{}}
http {{
  access_log off; client_body_temp_path .; proxy_temp_path .;
  fastcgi_temp_path .; uwsgi_temp_path .; scgi_temp_path .;
  server {{
    listen 127.0.0.1:{port} ssl; ssl_certificate certificate.pem; ssl_certificate_key key.pem;
    {location}
  }}
}}
"""


@pytest.fixture(scope="module")
def proxied(server, tmp_path_factory):
    folder, port = tmp_path_factory.mktemp("nginx"), free_port()
    [location] = re.findall(
        r"```nginx\n(.*?)```", (Path(__file__).parents[2] / "docs/deployment.md").read_text(), re.S
    )
    location = location.replace("http://127.0.0.1:8000", server.url)
    (folder / "nginx.conf").write_text(CONFIGURATION.format(port=port, location=location))
    certify = "openssl req -x509 -newkey rsa:2048 -nodes -keyout key.pem -out certificate.pem -subj /CN=test"
    subprocess.run([*certify.split(), "-addext", "subjectAltName=IP:127.0.0.1"], cwd=folder, check=True)
    trusted = ssl.create_default_context(cafile=folder / "certificate.pem")
    with subprocess.Popen(["nginx", "-p", folder, "-c", "nginx.conf", "-e", "stderr"]) as nginx:
        try:
            with Client(f"https://127.0.0.1:{port}/mtbayes/", verify=trusted) as api:
                wait_until(lambda: api.get("healthz").is_success, what="nginx")
                yield api
        finally:
            nginx.terminate()


def test_both_views_and_the_docs_work(proxied):
    base, asked = str(proxied.base_url), []
    with sync_playwright() as playwright:
        page = playwright.chromium.launch(executable_path=CHROMIUM).new_page(ignore_https_errors=True)
        page.on("request", lambda sent: asked.append(sent.url))
        page.goto(base)
        expect(page.locator("#risks td").nth(1)).to_contain_text("%")
        page.get_by_role("link", name="Use your file", exact=True).click()
        press(page, "Try a sample")
        press(page, "Fit the model")
        expect(page.locator("#suggested .row")).to_have_count(10)
        page.goto(f"{base}docs/")
        page.locator(".opblock-summary", has_text=re.compile(r"/bayes-risk(?!.?/)")).first.click()
        page.get_by_role("button", name="Execute").click()
        expect(page.locator(".live-responses-table")).to_contain_text("risk_alone")
    assert [url for url in asked if not url.startswith((base, "data:"))] == []


def test_redirects_and_locations_keep_the_scheme_and_the_prefix(proxied):
    reply = proxied.get("models/?limit=1", follow_redirects=True)
    assert (reply.status_code, reply.url) == (200, f"{proxied.base_url}models?limit=1")
    for accepted in (
        proxied.post("jobs", json={"operation": "bayes-risk", "request": RISK}),
        proxied.post("jobs/predict/file?model_id=example&task=new", content=b"1,2\n"),
    ):
        assert (
            accepted.url.join(accepted.headers["location"])
            == f"{proxied.base_url}jobs/{accepted.json()['job_id']}"
        )
