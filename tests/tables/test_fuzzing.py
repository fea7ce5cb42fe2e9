"""Damaged files are read or refused, never a crash. FUZZED_FILES=20000 makes the long run."""

import os
from contextlib import suppress
from pathlib import Path

import numpy as np
from sklearn.datasets import dump_svmlight_file

from mtbayes.engine.isolation import run_isolated
from mtbayes.errors import MtbayesError
from mtbayes.storage.datasets import content_id
from mtbayes.tables.merging import merged
from mtbayes.tables.read import file_format
from tests.tables import test_forms, test_reading, test_types
from tests.tables.files import as_bytes, read, read_for, written

MATRIX = test_types.MATRIX
FILES = [
    *map(as_bytes, (*test_reading.SAME_TABLE.values(), *test_types.SAME_TABLE.values())),
    *(as_bytes(data) for data, _ in test_forms.SAME_TABLE.values()),
    *(path.read_bytes() for path in sorted((Path(__file__).parent / "awkward").iterdir())),
    test_types.sparse_file(MATRIX, columns=test_types.WORDS),
    written(lambda file: dump_svmlight_file(MATRIX, np.arange(30) % 2, file, query_id=np.arange(30) % 3)),
    b'[{"e": [1, 2], "d": "1/13/2024", "p": "$1,200"}, {"e": null, "d": null, "p": "5%"}]',
    b'[{"u": {"w": "12 kg", "q": "1998 Q1", "t": ["a"]}}, {"u": {"w": "3 kg", "q": "Jan-24"}}]',
    b"__label__a good, very good\n__label__b bad\n",
]
NOISE = [
    b",",
    b'"',
    b"\n",
    b"\r",
    b"\x00",
    b"\xff\xff\xff\x7f",
    b"-",
    b";",
    b":",
    b"[",
    b"{",
    b".",
    b"9" * 400,
]


def damaged(data, rng):
    data = bytearray(data)
    for _ in range(rng.integers(1, 5)):
        at, noise = rng.integers(len(data) + 1), [rng.bytes(1), *NOISE][rng.integers(len(NOISE) + 1)]
        data[at : at + rng.choice([0, 1, len(noise), len(noise), 9])] = noise
    return bytes(data)


def use(original, data):
    """Upload it, learn from it, and predict and merge it with the file that it was."""
    steps = (
        lambda: content_id(read(data)),
        lambda: read_for(read(data), original),
        lambda: read_for(read(original), data),
        lambda: content_id(merged([read(original), read(data)], "only")),
    )
    for step in steps:
        with suppress(MtbayesError):
            step()


def test_damaged_files_are_read_or_refused():
    for seed in range(int(os.environ.get("FUZZED_FILES", len(FILES)))):
        original = FILES[seed % len(FILES)]
        data = damaged(original, np.random.default_rng(seed))
        if file_format(data) in ("zip", "Parquet", "Arrow", "Arrow stream"):  # these may end the process
            with suppress(MtbayesError):
                run_isolated(use, original, data)
        else:
            use(original, data)
