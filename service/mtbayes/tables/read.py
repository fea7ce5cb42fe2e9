"""The bytes of any supported file, told apart by their first few, to a Table.

Readers that need Polars are imported on first use, as it is slow to load.
"""

import io
import resource
import zipfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress

from mtbayes import limits
from mtbayes.errors import MtbayesError, TooLarge, UnreadableFile
from mtbayes.progress import if_it_dies
from mtbayes.tables.numpy_files import read_npy, read_npz
from mtbayes.tables.table import ReadOptions, Table

_NATIVE_BYTES = 3 * limits.FILE_BYTES
_FORMATS = {
    b"\x93NUMPY": "npy",
    b"PK\x03\x04": "zip",
    b"PAR1": "Parquet",
    b"ARROW1": "Arrow",
    b"\xff\xff\xff\xff": "Arrow stream",
}
_REFUSED = {
    (b"\x80\x02", b"\x80\x03", b"\x80\x04", b"\x80\x05"): "a pickle, which is never opened",
    (b"\x1f\x8b",): "compressed with gzip",
    (b"\xd0\xcf\x11\xe0",): "an old xls workbook, or an encrypted one",
    (b"--------",): "a form upload (with curl, use --data-binary @file instead of -F)",
    (b'{"', b"[[", b"[{"): "JSON",
}


def file_format(data: bytes) -> str:
    return next((name for magic, name in _FORMATS.items() if data[: len(magic)] == magic), "CSV")


def read_table(data: bytes, options: ReadOptions) -> Table:
    for magic, what in _REFUSED.items():
        if data.startswith(magic):
            raise UnreadableFile(f"The body is {what}. Send CSV, xlsx, npy, npz, Parquet or Arrow.")
    kind = file_format(data)
    if kind == "CSV":
        from mtbayes.tables.delimited import read_delimited

        return read_delimited(data, options)
    try:
        if kind == "npy":
            return read_npy(data, options)
        if kind == "zip":
            return _read_zip(data, options)
        return _read_natively(kind, data, options)
    except (MtbayesError, MemoryError, KeyboardInterrupt):
        raise
    except BaseException:  # damaged bytes fail in many ways, and a panic in Rust is not an Exception
        raise UnreadableFile(f"The {kind} file is damaged or cut short. Save and send it again.") from None


def _read_zip(data: bytes, options: ReadOptions) -> Table:
    archive = zipfile.ZipFile(io.BytesIO(data))
    is_workbook = "xl/workbook.xml" in archive.namelist()
    unpacked = sum(member.file_size for member in archive.infolist())
    limit = limits.WORKBOOK_BYTES if is_workbook else limits.FILE_BYTES
    if unpacked > limit:
        raise TooLarge(f"The file unpacks to {unpacked:,} bytes; the limit is {limit:,}.")
    if is_workbook:
        return _read_natively("xlsx", data, options)
    if not any(name.endswith(".npy") for name in archive.namelist()):
        raise UnreadableFile("The zip file is neither npz nor xlsx. Unpack it and send the table inside.")
    return read_npz(archive, options)


def _read_natively(kind: str, data: bytes, options: ReadOptions) -> Table:
    """These readers trust the sizes in a file, and abort if it asks for terabytes."""
    from mtbayes.tables import columnar, workbook

    readers = {
        "xlsx": workbook.read_workbook,
        "Parquet": columnar.read_parquet,
        "Arrow": columnar.read_arrow,
        "Arrow stream": columnar.read_arrow_stream,
    }
    damaged = UnreadableFile(f"The file is damaged, or needs over {_NATIVE_BYTES:,} bytes of memory to read.")
    with if_it_dies(damaged), _memory_capped():
        return readers[kind](data, options)


@contextmanager
def _memory_capped() -> Iterator[None]:
    soft, hard = resource.getrlimit(resource.RLIMIT_DATA)
    if soft == resource.RLIM_INFINITY:
        # macOS refuses a limit below the address space that is mapped already, which is hundreds of GiB.
        with suppress(ValueError, OSError):
            resource.setrlimit(resource.RLIMIT_DATA, (_NATIVE_BYTES, hard))
    try:
        yield
    finally:
        with suppress(ValueError, OSError):
            resource.setrlimit(resource.RLIMIT_DATA, (soft, hard))
