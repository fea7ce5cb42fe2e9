"""No Docker engine is needed, so these read the files for what Docker's documentation warns of."""

import builtins
import io
import os
import re
import sys
from pathlib import Path

import pytest
import yaml

from mtbayes import settings

ROOT = Path(__file__).parents[2]


def test_no_two_containers_race_for_a_tag_or_a_port():
    services = yaml.safe_load((ROOT / "docker-compose.yml").read_text())["services"].values()
    assert not any("build" in service and "image" in service for service in services)
    published = [(port, service) for service in services for port in service.get("ports", ())]
    assert [port for port, _ in published] == [f"127.0.0.1:{port}:8000" for port in (8000, 8001, 8002)]
    assert not any("deploy" in service for _, service in published)


def test_the_image_compiles_what_has_no_wheel_and_ships_no_compiler():
    _, building, shipped = re.split(r"^FROM ", (ROOT / "Dockerfile").read_text(), flags=re.M)
    assert building.index("g++") < building.index("-r requirements.txt")
    assert "g++" not in shipped


@pytest.mark.skipif(sys.platform != "linux", reason="needs cgroups")
def test_the_children_are_counted_from_the_cpu_quota(monkeypatch):
    quota, real_open, exists = "/sys/fs/cgroup/cpu.max", open, os.path.exists
    monkeypatch.setattr(os, "cpu_count", lambda: 64)
    monkeypatch.setattr(os, "sched_getaffinity", lambda _: range(64))
    monkeypatch.setattr(os.path, "exists", lambda path: path == quota or exists(path))
    monkeypatch.setattr(
        builtins,
        "open",
        lambda path, *a, **k: io.StringIO("400000 100000") if path == quota else real_open(path, *a, **k),
    )
    monkeypatch.setattr(settings, "_cores", settings._cores.__wrapped__)
    assert settings.Settings(workers=2).threads == 2
