"""A digest in front of what is stored, so that what was cut short or changed is never used."""

from blake3 import blake3

from mtbayes.storage.objects import Blob

DIGEST_LENGTH = 32


def sealed(*pieces: bytes | memoryview) -> list[bytes | memoryview]:
    digest = blake3()
    for piece in pieces:
        digest.update(piece)
    return [digest.hexdigest(DIGEST_LENGTH // 2).encode(), *pieces]


def unsealed(data: Blob) -> memoryview | None:
    """What was sealed, or None if it is damaged."""
    content = memoryview(data)[DIGEST_LENGTH:]
    is_whole = blake3(content).hexdigest(DIGEST_LENGTH // 2).encode() == data[:DIGEST_LENGTH]
    return content if is_whole else None
