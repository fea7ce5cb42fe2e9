"""The bytes of any supported file, told apart by their first few, to a Table.

Readers that need Polars are imported on first use, as it is slow to load.
"""

import io
import re
import resource
import zipfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress

from mtbayes import limits
from mtbayes.errors import InvalidInput, MtbayesError, TooLarge, UnreadableFile
from mtbayes.progress import if_it_dies
from mtbayes.tables.arff import read_arff
from mtbayes.tables.fasttext import is_for_fasttext_model, read_fasttext
from mtbayes.tables.json_files import read_json
from mtbayes.tables.numpy_files import read_npy, read_npz
from mtbayes.tables.sparse_files import read_svmlight
from mtbayes.tables.table import ReadOptions, Table
from mtbayes.tables.unwrapping import NOT_UTF8, as_utf8, from_form, from_gzip, from_zip

_NATIVE_BYTES = 3 * limits.FILE_BYTES
_START = rb"(?:\xef\xbb\xbf)?\s*+"
_FORMATS = {
    "npy": rb"\x93NUMPY",
    "zip": rb"PK\x03\x04",
    "gzip": rb"\x1f\x8b",
    "Parquet": rb"PAR1",
    "Arrow": rb"ARROW1",
    "Arrow stream": rb"\xff{4}",
    "form": rb"--[ -~]{1,70}\r\n(?i:content-)",
    "JSON": _START + rb"""(?:(?://|#|```).*\n\s*)*+(?:\{\s*"|\[\s*[\[{])""",
    "ARFF": _START + rb"(?:%.*\n\s*)*(?i:@relation)\s",
    "fastText": _START + rb"__label__[^\s,;]++[ \t]",
    # Comments and rows of zeros, then a label and its pairs, which the end of the first bytes may cut.
    "svmlight": _START + rb"(?:(?:#.*+|[-+.\deE]++)\s*\n)*+"
    rb"(?:[-+.\w]+|\d+:[-+.\d]+)(?:[ \t]+(?:qid:\S+|\d+:[-+.\deE]+))++[ \t]*(?:[#\r\n]|\S*$)",
}
_PATTERNS = {name: re.compile(pattern) for name, pattern in _FORMATS.items()}
_TEXT_FORMATS = ("CSV", "JSON", "ARFF", "fastText", "svmlight")
_SNIFFED_BYTES = 1 << 16
_REFUSED = {
    what: re.compile(pattern)
    for what, pattern in {
        "a pickle, which is never opened": rb"\x80[\x02-\x05]",
        "an old xls workbook, or an encrypted one": rb"\xd0\xcf\x11\xe0",
        "packed in another way than gzip or zip": rb"BZh91AY|\xfd7zXZ|\x28\xb5\x2f\xfd|7z\xbc\xaf|Rar!",
        "a tar archive": rb"(?s:.{256})\x00ustar",
        "HTML or XML": _START + rb"(?i:<\?xml|<!doctype|<html|<table)",
        "in Stata's own format": rb"<stata_dta>|[\x71-\x73][\x01\x02]\x01\x00",
        "in SPSS's own format": rb"\$FL[23]@",
        "in SAS's own format": rb"\x00{12}\xc2\xea|HEADER RECORD\*{7}",
        "in R's own format": rb"RDX[23]\n|X\n\x00\x00",
        "an HDF5 or MATLAB file": rb"\x89HDF|MATLAB \d\.\d MAT",
        "an SQLite database": rb"SQLite format 3\x00",
        "a PDF": rb"%PDF-",
    }.items()
}
_SEND_AS_IT_IS = "With curl, send it as --data-binary @file: -d strips line ends."
_MOST_WRAPPINGS = 3  # such as a form, a gzip, and the table


def file_format(data: bytes) -> str:
    start = bytes(data[:_SNIFFED_BYTES])
    return next((name for name, pattern in _PATTERNS.items() if pattern.match(start)), "CSV")


def read_table(data: bytes, options: ReadOptions) -> Table:
    for _ in range(_MOST_WRAPPINGS):
        for what, magic in _REFUSED.items():
            if magic.match(data, 0, _SNIFFED_BYTES):
                raise UnreadableFile(f"The body is {what}. Send CSV, xlsx, JSON, Parquet or a NumPy file.")
        kind = file_format(data)
        if kind in _TEXT_FORMATS:
            return _read_text(as_utf8(data, options.encoding), options)
        try:
            found = _read_binary(kind, data, options)
        except (MtbayesError, MemoryError, KeyboardInterrupt):
            raise
        except BaseException:  # damaged bytes fail in many ways, and a panic in Rust is not an Exception
            raise UnreadableFile(f"The {kind} file is damaged or cut short. {_SEND_AS_IT_IS}") from None
        if isinstance(found, Table):
            return found
        data = found
    raise UnreadableFile("The file is packed several times over. Send the table inside.")


@contextmanager
def blaming_lost_line_ends(data: bytes) -> Iterator[None]:
    """Add the likely cause to any refusal of a text that is all on one line."""
    try:
        yield
    except (InvalidInput, TooLarge) as error:
        kind = file_format(data)
        had_lines = b"}{" in data if kind == "JSON" else kind in _TEXT_FORMATS
        if b"\n" in data or b"\r" in data or not data or not had_lines:
            raise
        raise type(error)(f"{error} The body is one line. {_SEND_AS_IT_IS}") from None


def _read_text(data: bytes, options: ReadOptions) -> Table:
    kind = file_format(data)
    if kind == "CSV" and is_for_fasttext_model(data, options):
        kind = "fastText"
    if kind not in _TEXT_FORMATS[1:]:
        from mtbayes.tables.delimited import read_delimited

        return read_delimited(data, options)
    try:
        data.decode()
    except UnicodeDecodeError:
        raise UnreadableFile(NOT_UTF8) from None
    readers = {"JSON": read_json, "ARFF": read_arff, "fastText": read_fasttext, "svmlight": read_svmlight}
    return readers[kind](data, options)


def _read_binary(kind: str, data: bytes, options: ReadOptions) -> Table | bytes:
    """Return the table, or the file that these bytes wrap."""
    if kind in ("form", "gzip"):
        return from_form(data) if kind == "form" else from_gzip(data)
    if kind != "zip":
        return read_npy(data, options) if kind == "npy" else _read_natively(kind, data, options)
    archive = zipfile.ZipFile(io.BytesIO(data))
    is_workbook = "xl/workbook.xml" in archive.namelist()
    unpacked = sum(member.file_size for member in archive.infolist())
    limit = limits.WORKBOOK_BYTES if is_workbook else limits.FILE_BYTES
    if unpacked > limit:
        raise TooLarge(f"The file unpacks to {unpacked:,} bytes; the limit is {limit:,}.")
    if is_workbook:
        return _read_natively("xlsx", data, options)
    return (
        read_npz(archive, options)
        if any(name.endswith(".npy") for name in archive.namelist())
        else from_zip(archive)
    )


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
