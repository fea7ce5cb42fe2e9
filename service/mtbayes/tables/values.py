"""Checks on the cells of a table, shared by every way in."""

from collections.abc import Callable

import numpy as np

from mtbayes import limits
from mtbayes.arrays import Bools, Floats
from mtbayes.errors import InvalidInput, TooLarge, quoted
from mtbayes.tables.table import EMPTY, Coded

Locate = Callable[[int, int], str]  # (row, column) -> the cell, in the caller's terms
FILL_HINT = "Fill it in, or upload the training data with missing=fill."
_SAFE_SQUARE = float(limits.SINGLE_MAGNITUDE) ** 2


def by_index(row: int, column: int) -> str:
    return f"features[{row}][{column}] (row {row}, column {column}, counting from 0)"


def first_cell(where: Bools) -> tuple[int, int]:
    return divmod(int(where.argmax()), int(where.shape[1]))


def checked_numbers(features: Floats, allow_missing: bool, locate: Locate = by_index) -> Floats:
    """The features, in a float type in which their squares can be summed."""
    if features.flags.forc and float(np.vdot(flat := features.ravel("K"), flat)) <= _SAFE_SQUARE:
        return features  # one pass clears nearly every table, and an empty one
    low, high = features.min(), features.max()
    if low != low:
        if not allow_missing:
            raise InvalidInput(f"{locate(*first_cell(np.isnan(features)))} is missing or NaN. {FILL_HINT}")
        low, high = np.fmin.reduce(features, axis=None), np.fmax.reduce(features, axis=None)
    largest = max(-float(low), float(high))
    if largest > limits.SINGLE_MAGNITUDE:
        features = features.astype(float, copy=False)
    if largest > limits.MAGNITUDE:
        cell = locate(*first_cell(abs(features) > limits.MAGNITUDE))
        raise InvalidInput(f"{cell} is infinite, or beyond {limits.MAGNITUDE:g}. Correct or remove it.")
    return features


def checked_tasks(tasks: Coded, locate_row: Callable[[int], str]) -> Coded:
    """Every row has a task, and a task's name is text."""
    if len(tasks.values) > limits.TASKS:
        raise TooLarge(f"There are {len(tasks.values):,} tasks; the limit is {limits.TASKS}.")
    if (tasks.codes == EMPTY).any():
        row = int((tasks.codes == EMPTY).argmax())
        raise InvalidInput(
            f"{locate_row(row)} is empty. Every row needs its task: fill it in, if only with a name such as "
            "'other', or remove the row."
        )
    return Coded([str(name) for name in tasks.values], tasks.codes)


def check_distinct_columns(names: list[str]) -> None:
    seen: set[str] = set()
    for name in names:
        if name in seen:
            raise InvalidInput(f"Two columns are named {quoted(name)}. Rename one.")
        if len(name) > limits.TEXT_LENGTH:
            raise TooLarge(f"The column name {quoted(name)} is longer than {limits.TEXT_LENGTH} characters.")
        seen.add(name)
