"""What the tests of the readers share."""

import io
from dataclasses import replace

from mtbayes.tables.encoding import Encoding
from mtbayes.tables.read import read_table
from mtbayes.tables.table import ReadOptions


def as_bytes(data):
    return data.encode() if isinstance(data, str) else data


def read(data, **options):
    return read_table(as_bytes(data), ReadOptions(**options))


def read_for(training, data, **options):
    """Return the rows of a file as a model of the training table gets them, and its warnings."""
    encoding = Encoding.learn(training)
    rows = encoding.features(read_table(as_bytes(data), replace(encoding.read_options, **options)))
    return rows, encoding.warnings(rows)


def written(write, **options):
    buffer = io.BytesIO()
    write(buffer, **options)
    return buffer.getvalue()


def kinds(table):
    return {name: choice.kind for name, choice in table.type_choices.items()}
