"""Getting at the one file inside a form upload, a gzip or a zip, and turning text into UTF-8."""

import codecs
import gzip
import io
import re
import zipfile
from typing import IO

from mtbayes import limits
from mtbayes.errors import TooLarge, UnreadableFile, quoted

NOT_UTF8 = (
    "The file is not UTF-8 text, nor any other format that is read. Name its encoding: encoding=cp1252 for "
    "Excel's CSV in Western Europe and the Americas, or encoding=utf-16 for its Unicode text."
)
_SLOW_CODECS = ("punycode", "idna")  # their time grows as the square of the length


def from_form(data: bytes) -> bytes:
    """Return the file that `curl -F` or `files=` sent. The body's first line is the boundary."""
    boundary = b"\r\n" + data[: data.index(b"\r\n")]
    start, end = data.find(b"\r\n\r\n") + 4, data.find(boundary)
    if end < start - 2 or not data.startswith(b"--", end + len(boundary)):
        raise UnreadableFile(
            "A form upload must hold one file and no other field. Put the options in the address, as in "
            "curl 'localhost:8000/datasets?label=churn' --data-binary @file.csv"
        )
    return data[start:end]


def from_gzip(data: bytes) -> bytes:
    return _bounded(gzip.GzipFile(fileobj=io.BytesIO(data)))


def from_zip(archive: zipfile.ZipFile) -> bytes:
    """Return the only file in it, passing over what macOS adds."""
    files = [
        info
        for info in archive.infolist()
        if not info.is_dir() and not re.search(r"(^|/)(\.|__MACOSX)", info.filename)
    ]
    if len(files) != 1:
        names = quoted(*(info.filename for info in files)) or "nothing"
        raise UnreadableFile(f"A zip file must hold one table, and this one holds {names}.")
    return _bounded(archive.open(files[0]))


def as_utf8(data: bytes, encoding: str | None) -> bytes:
    if encoding is None:
        if 10 * data.count(b"\0", 0, 1000) > min(len(data), 1000):  # UTF-16 can pass for UTF-8
            raise UnreadableFile(NOT_UTF8)
        return data
    try:
        if codecs.lookup(encoding).name in _SLOW_CODECS:
            raise LookupError
        return data.decode(encoding).encode()
    except UnicodeError:
        raise UnreadableFile(f"encoding: the file is not text in {quoted(encoding)}.") from None
    except (LookupError, ValueError):
        raise UnreadableFile(f"encoding: {quoted(encoding)} is not known. Try cp1252 or utf-16.") from None


def _bounded(stream: IO[bytes] | gzip.GzipFile) -> bytes:
    """Measure first, so that a file past the limit is refused with no memory spent on it."""
    if stream.seek(limits.FILE_BYTES + 1) > limits.FILE_BYTES:
        raise TooLarge(f"The file unpacks to over {limits.FILE_BYTES:,} bytes, which is the limit.")
    size = stream.tell()
    stream.seek(0)
    return stream.read(size)
