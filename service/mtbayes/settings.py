"""Settings, read from MTBAYES_* variables. docs/deployment.md explains each."""

import re
from functools import cache
from pathlib import Path

from platformdirs import user_data_path
from pydantic import Field, NonNegativeInt, PositiveFloat, PositiveInt, SecretStr, field_validator
from pydantic_settings import BaseSettings, SettingsConfigDict

from mtbayes.limits import MIB

DEFAULT_OWNER = "default"
_OWNER_AND_KEY = re.compile(r"([a-z0-9][a-z0-9_.-]{0,63}):([!-~]+)", re.I | re.A)


class Settings(BaseSettings):
    model_config = SettingsConfigDict(
        env_prefix="MTBAYES_", env_ignore_empty=True, hide_input_in_errors=True, frozen=True
    )

    data_dir: Path = Field(default_factory=lambda: user_data_path("mtbayes"))
    store_url: str | None = None
    redis_url: SecretStr | None = None
    text_model: str | None = None

    api_keys: SecretStr | None = None
    allow_public_without_keys: bool = False
    allowed_hosts: str = ""
    access_log: bool = True

    workers: PositiveInt = 1
    compute_threads: PositiveInt | None = None
    max_queue: NonNegativeInt = 64
    max_jobs: PositiveInt = 100
    request_seconds: PositiveFloat = 600
    job_seconds: PositiveFloat = 3600
    drain_seconds: PositiveInt = 30
    stall_seconds: PositiveFloat = 30

    body_memory_bytes: PositiveInt = 4096 * MIB
    cache_bytes: NonNegativeInt = 128 * MIB
    object_memory_bytes: NonNegativeInt = 256 * MIB
    quota_bytes: PositiveInt = 20480 * MIB
    stored_results_bytes: NonNegativeInt = 1024 * MIB
    dataset_ttl_seconds: PositiveInt = 7 * 86400
    result_ttl_seconds: PositiveInt = 86400

    @field_validator("api_keys")
    @classmethod
    def _check_keys(cls, keys: SecretStr | None) -> SecretStr | None:
        _owners_by_key(keys)
        return keys

    @property
    def owners_by_key(self) -> dict[str, str]:
        return _owners_by_key(self.api_keys)

    @property
    def threads(self) -> int:
        """This worker's share of the cores."""
        return self.compute_threads or max(_cores() // self.workers, 1)


@cache
def _cores() -> int:
    """Those that this process may use, by its affinity and its container's CPU quota."""
    import joblib

    return int(joblib.cpu_count())


def _owners_by_key(keys: SecretStr | None) -> dict[str, str]:
    owners: dict[str, str] = {}
    for pair in keys.get_secret_value().split(",") if keys else ():
        match = _OWNER_AND_KEY.fullmatch(pair.strip())
        if match is None:
            raise ValueError("write owner:key,owner:key, with owners of letters, digits, '.', '_' and '-'")
        owner = match[1].lower()  # an owner names a folder, and some disks ignore case
        if owners.setdefault(match[2], owner) != owner:
            raise ValueError("two owners have the same key")
    return owners
