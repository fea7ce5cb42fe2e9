"""The README and the docs say only what runs.

A page's `sh` blocks run in order in one shell, against a live server. A `json` block right below one is its
output, rounded. `console` blocks are too slow or too large to run here, so only their existence is checked.
"""

import json
import os
import re
import runpy
import shlex
import shutil
import subprocess
import sys
from functools import cache
from pathlib import Path
from unittest import mock

import numpy as np
import pytest

from mtbayes import limits
from mtbayes.settings import Settings

ROOT = Path(__file__).parent.parent
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
every_page = pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)


def blocks(page, language):
    """Each with the `json` block right below it, or ''."""
    return re.findall(rf"^```{language}\n(.*?)^```\n(?:\n```json\n(.*?)^```)?", page.read_text(), re.S | re.M)


@cache
def assert_gives_help(*arguments):
    """In this process, which has imported the libraries already."""
    run, name = (
        (runpy.run_module, arguments[1])
        if arguments[0] == "-m"
        else (runpy.run_path, str(ROOT / arguments[0]))
    )
    with mock.patch.object(sys, "argv", [name, *arguments[2:], "--help"]), pytest.raises(SystemExit) as ended:
        run(name, run_name="__main__")
    assert ended.value.code == 0


def assert_shows(actual, shown):
    if isinstance(shown, dict):
        assert list(actual) == list(shown)
        actual, shown = list(actual.values()), list(shown.values())
    if isinstance(shown, list):
        for pair in zip(actual, shown, strict=True):
            assert_shows(*pair)
    else:
        assert actual == (pytest.approx(shown, rel=0.01, abs=0.001) if isinstance(shown, float) else shown)


@pytest.mark.skipif(not (shutil.which("curl") and shutil.which("jq")), reason="needs curl and jq")
@pytest.mark.parametrize("page", [page for page in PAGES if blocks(page, "sh")], ids=lambda page: page.name)
def test_the_commands_run_and_give_the_replies_shown(page, server, tmp_path):
    (tmp_path / "examples").symlink_to(ROOT / "examples")
    commands = blocks(page, "sh")
    script = 'set -euo pipefail\ncurl() { command curl --fail-with-body "$@"; }\n'
    script += "".join(f"{{\n{command}}} > output{at}\n" for at, (command, _) in enumerate(commands))
    path = f"{Path(sys.executable).parent}:{os.environ['PATH']}"
    script = script.replace("localhost:8000", server.url.removeprefix("http://"))
    subprocess.run(
        ["bash", "-xc", script], cwd=tmp_path, env=os.environ | {"PATH": path}, check=True, timeout=200
    )
    for at, (_, shown) in enumerate(commands):
        if shown:
            assert_shows(json.loads((tmp_path / f"output{at}").read_text()), json.loads(shown))


@every_page
def test_the_python_runs_and_the_other_commands_and_links_exist(page):
    for code, _ in blocks(page, "python"):
        subprocess.run([sys.executable, "-c", code], check=True)
    for line in "".join(code for code, _ in blocks(page, "console")).splitlines():
        if line.startswith("make "):
            subprocess.run(["make", "--dry-run", *shlex.split(line, comments=True)[1:]], cwd=ROOT, check=True)
        elif program := re.search(r"python (-m benchmarks\.\w+|examples/\S+)|(mtbayes \w+)", line):
            assert_gives_help(*(program[1] or f"-m {program[2]}").split())
    for target, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text()):
        linked = page.parent / target if target else page
        assert linked.exists(), target
        if anchor:
            headings = re.findall(r"^#+ (.*)", linked.read_text(), re.M)
            assert anchor in [
                re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings
            ]


def test_the_deployment_page_has_every_setting_and_limit():
    text = (ROOT / "docs" / "deployment.md").read_text()
    assert [name for name in Settings.model_fields if f"`{name.upper()}`" not in text] == []
    for name, value in vars(limits).items():
        if name.isupper() and name != "MIB":
            assert (f"{value // limits.MIB:,} MiB" if "BYTES" in name else f"{value:,}") in text, name


def test_the_transfer_example_shows_the_gain_from_a_related_task(server, tmp_path):
    rng, labels = np.random.default_rng(0), np.arange(1000) % 2
    features = rng.normal(size=(1000, 100)) + 0.3 * labels[:, None]
    np.savez(tmp_path / "rows.npz", X=features, y=labels, task=np.repeat(["new", "old"], 500))
    command = [sys.executable, ROOT / "examples/transfer.py", tmp_path / "rows.npz", "new", "--draws", "3"]
    output = subprocess.check_output([*command, "--url", server.url], text=True)
    alone, together = map(float, re.findall(r"test error ([\d.]+)%", output))
    assert together < alone - 5
