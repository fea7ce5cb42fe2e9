"""Who is calling, and whether they may."""

import hashlib
import ipaddress
from functools import lru_cache

from mtbayes.errors import ForeignOrigin, Unauthorized
from mtbayes.settings import DEFAULT_OWNER, Settings

Headers = dict[bytes, bytes]

_OPEN_PATHS = {"/healthz", "/readyz", "/", "/docs", "/openapi.json"}
_PAGE_ASSETS = ("/static/", "/explorer/")


class Access:
    def __init__(self, settings: Settings) -> None:
        # Looking up a digest takes no longer for a key that is nearly right.
        self._owners = {_digest(key.encode()): owner for key, owner in settings.owners_by_key.items()}
        self._hosts = frozenset(name.strip().lower() for name in settings.allowed_hosts.split(","))

    def owner(self, path: str, headers: Headers) -> str | None:
        """None on the routes that are open to all."""
        if path in _OPEN_PATHS or path.startswith(_PAGE_ASSETS):
            return None
        if not self._owners:
            self._refuse_foreign_pages(headers)
            return DEFAULT_OWNER
        scheme, _, key = headers.get(b"authorization", b"").partition(b" ")
        owner = self._owners.get(_digest(key.strip())) if scheme.lower() == b"bearer" else None
        if owner is None:
            raise Unauthorized("Send a valid key as `Authorization: Bearer <key>`.")
        return owner

    def _refuse_foreign_pages(self, headers: Headers) -> None:
        """With no key, any web page that the user opens could otherwise call this server."""
        host, origin = headers.get(b"host", b"localhost"), headers.get(b"origin")
        if not _is_own_name(host, self._hosts):
            raise ForeignOrigin(
                "With no keys, this server answers only to localhost and to its addresses. "
                "Add this host name to MTBAYES_ALLOWED_HOSTS, or set MTBAYES_API_KEYS."
            )
        site = headers.get(b"sec-fetch-site")
        if site == b"same-origin":  # the browser's word, which holds where a proxy has changed Host
            return
        foreign_origin = origin is not None and origin.partition(b"://")[2].lower() != host.lower()
        if foreign_origin or site in (b"cross-site", b"same-site"):
            raise ForeignOrigin("A page from another origin may not call a server that has no keys.")


def is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"


@lru_cache(maxsize=64)
def _is_own_name(host: bytes, allowed: frozenset[str]) -> bool:
    """An address cannot be rebound; a name can."""
    text = host.decode("latin-1").lower()
    name = text[1:].partition("]")[0] if text.startswith("[") else text.partition(":")[0]
    try:
        ipaddress.ip_address(name)
    except ValueError:
        return name == "localhost" or (bool(name) and name in allowed)
    return True


def _digest(key: bytes) -> bytes:
    return hashlib.sha256(key).digest()
