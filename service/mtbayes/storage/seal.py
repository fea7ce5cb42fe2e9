"""Stored replies carry a digest, so that one that was cut short or changed is never served."""

from blake3 import blake3

from mtbayes.storage.objects import Blob

_DIGEST_LENGTH = 32


def sealed(*pieces: bytes) -> list[bytes]:
    digest = blake3()
    for piece in pieces:
        digest.update(piece)
    return [digest.hexdigest(_DIGEST_LENGTH // 2).encode(), *pieces]


def unsealed(data: Blob) -> memoryview | None:
    """What was sealed, or None if it is damaged."""
    content = memoryview(data)[_DIGEST_LENGTH:]
    is_whole = blake3(content).hexdigest(_DIGEST_LENGTH // 2).encode() == data[:_DIGEST_LENGTH]
    return content if is_whole else None
