"""Choosing the units in which a method sees the columns.

Distances only mean something between columns that share a unit. Measurements in different units must be
standardised, or the largest decides everything. Pixels, counts, embeddings and coordinates must not be, or a
corner pixel weighs as much as a central one. No label can tell the two apart, so the values have to.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np

from mtbayes.arrays import Bools, Floats, Ints
from mtbayes.errors import UnsuitableData
from mtbayes.unsupervised.geometry import known_moments
from mtbayes.unsupervised.scaling import CONSTANT_DATA, LARGEST_VALUE, Scaling, require_moderate
from mtbayes.unsupervised.ties import Categories, rounding_steps
from mtbayes.unsupervised.valleys import dip_p_value

Scale = Literal["auto", "none", "standard"]

SAMPLE_ROWS = 500
STRAY = 50  # a cell this many times the column's usual range outside it does not set the unit
ALIKE = 3  # ranges or deviations within this factor are taken for one unit
ALIKE_WITHIN = 1.5  # likewise, for the deviations within a column's modes
MANY_COLUMNS, ALIKE_AMONG_MANY = 32, 5  # among so many, the widest and the narrowest tenth are left out
LOUD = 10  # a column this many times wider than the rest of them is in a unit of its own
FAR = 3  # rows this many deviations from the origin are centred


@dataclass(frozen=True)
class Units:
    """A scaling, with what it does and why."""

    scaling: Scaling
    applied: Literal["none", "standard", "mixed"]
    reason: str
    categories: Categories  # after scaling


def choose_units(
    rows: Floats,
    scale: Scale,
    *,
    levels: Sequence[int] = (),
    blocks: Sequence[Ints] = (),
    cyclic: Sequence[int] = (),
    centre: bool = True,
) -> Units:
    """Scale (N, D) rows, in which NaN is a missing cell. Rows that no method can use are refused.

    The last columns are the 0/1 indicators of categories with so many `levels`. Each of `blocks` lists
    columns that are known to share a unit. The `cyclic` ones, such as a date's month, count as categories.
    """
    lowest, highest = (np.nan_to_num(end.reduce(rows).astype(float)) for end in (np.fmin, np.fmax))
    ranges = _checked_ranges(lowest, highest)
    varying = ranges > 1 / LARGEST_VALUE  # the deviation of any other column is rounding error
    sample = rows[:: -(-len(rows) // SAMPLE_ROWS)].astype(float)
    two_valued = varying & _at_the_ends(sample, lowest, highest)
    two_valued[two_valued] = _at_the_ends(rows[:, two_valued], lowest[two_valued], highest[two_valued])
    n_numeric = rows.shape[1] - sum(levels)
    if np.count_nonzero(two_valued[:n_numeric]) >= MANY_COLUMNS:  # a black and white picture, or baskets
        two_valued[:n_numeric] = False
    steps = np.where(two_valued, ranges, 0)
    steps[n_numeric:] *= 2**0.5  # a change of category moves two indicators
    n_categorical = np.count_nonzero(steps[:n_numeric]) + sum(count > 1 for count in levels)
    steps[list(cyclic)] = ranges[list(cyclic)]

    unit: Floats = np.ones(len(ranges))
    reason = "The scale is the one that was asked for."
    if scale == "standard":
        unit[varying] = _deviations(rows[:, varying])
    elif scale == "auto":
        unit, reason = _automatic(rows, sample, lowest, highest, steps, blocks)
    measured = varying & (steps == 0)
    rescaled = (unit != 1)[measured if measured.any() else varying]
    applied: Literal["none", "standard", "mixed"] = "mixed"
    if scale == "standard" or not (unit != 1).any():
        applied = "standard" if scale == "standard" else "none"
    elif rescaled.all() and not blocks and not steps.any():
        applied = "standard"

    offset: Floats = np.zeros(len(unit))
    if centre:
        if scale == "standard" or (scale == "auto" and (rescaled.any() or _is_far(sample[:, varying]))):
            offset = known_moments(rows)[0]
        offset[~varying] = lowest[~varying]  # or a large constant would round the other columns away
    return Units(
        Scaling(offset=offset, unit=unit), applied, reason, Categories(steps / unit, int(n_categorical))
    )


def are_counts(rows: Floats) -> bool:
    """Say whether (N, D) rows look like counts of many things, and not measurements in whole numbers."""
    rows = rows[:: -(-len(rows) // SAMPLE_ROWS)]
    if rows.shape[1] < 8 or (rows < 0).any() or (rows - np.floor(rows) > 0).any():
        return False
    means, variances = known_moments(rows)
    dispersions = variances[means > 0] / means[means > 0]  # 1 for Poisson counts
    if not len(dispersions) or dispersions.max() > 300 * np.median(dispersions):  # such as a sum of money
        return False
    return bool(np.mean((rows == 0).any(axis=0)) >= 0.75 or ((dispersions > 0.7) & (dispersions < 30)).all())


def _checked_ranges(lowest: Floats, highest: Floats) -> Floats:
    require_moderate(np.stack([lowest, highest]))
    ranges = highest - lowest
    if ranges.max() == 0:
        raise UnsuitableData(CONSTANT_DATA)
    if ranges.max() <= 1 / LARGEST_VALUE:
        raise UnsuitableData(
            f"The rows differ by less than {1 / LARGEST_VALUE:g}. Send them in smaller units."
        )
    return ranges


def _automatic(
    rows: Floats, sample: Floats, lowest: Floats, highest: Floats, steps: Floats, blocks: Sequence[Ints]
) -> tuple[Floats, str]:
    """Return the unit of each column, and the reason. `steps` is cleared where a column is no category."""
    unit, reasons = np.ones(len(steps)), []
    loose = highest - lowest > 1 / LARGEST_VALUE
    blocks = [block for block in blocks if loose[block].any()]
    for block in blocks:
        loose[block] = False
    categorical = loose & (steps > 0)
    measured = loose & ~categorical
    variance = 0.0  # of all that is scaled so far

    if measured.any():
        bounds = _stray_bounds(sample[:, measured])
        usual_cells = _within(sample[:, measured], bounds)
        shared = _shared_unit(usual_cells, lowest[measured], highest[measured])
        spreads = _deviations(usual_cells)
        if shared is None:
            unit[measured] = _deviations(_within(rows[:, measured], bounds))
            spreads[:] = 1
            reasons.append("The columns seem to be in different units, so each was given a deviation of 1.")
        else:
            reasons.append(f"The columns {shared}, so they keep their geometry.")
            usual = np.quantile(spreads, 0.9)
            if (loud := spreads > LOUD * usual).any() and usual and not are_counts(sample[:, measured]):
                unit[np.flatnonzero(measured)[loud]], spreads[loud] = spreads[loud] / usual, usual
                reasons.append(f"Those in a far larger unit ({loud.sum()}) were shrunk to match.")
            # Among many counts or pixels, a column of zeros and ones is a rare count or a dim pixel.
            if measured.sum() >= MANY_COLUMNS:
                steps[(steps == 1) & (lowest == 0)] = 0
                categorical &= steps > 0
        variance = float(np.square(spreads).sum())

    n_measured = int(measured.sum())
    for block in blocks:
        own = float(np.square(_deviations(rows[:, block])).sum())
        if variance:
            # As much as all else together, or as its own columns would be if they are fewer.
            weight = min(len(block), max(n_measured, 2))
            unit[block] = np.sqrt(own / (weight * variance / n_measured))
            variance, n_measured = variance * (1 + weight / n_measured), n_measured + weight
        else:
            variance, n_measured = own, min(len(block), 4)
    if blocks:
        reasons.append("Each vector or pair of coordinates keeps its geometry.")

    if categorical.any():
        typical = np.sqrt(variance / n_measured) if variance else steps[categorical].min()
        unit[categorical] = steps[categorical] / typical
        apart = "as far apart as one deviation of a typical column" if variance else "equally far apart"
        reasons.append(f"Any two categories, and yes and no, are {apart}.")
    return unit, " ".join(reasons)


def _shared_unit(sample: Floats, lowest: Floats, highest: Floats) -> str | None:
    """Return what shows that the columns share a unit, if anything does."""
    if np.mean(highest - lowest >= 0.8 * (highest.max() - lowest.min())) > 0.75:
        return "span one range, as pixels and ratings do"
    if are_counts(sample):
        return "look like counts"
    ranges = np.nan_to_num(np.fmax.reduce(sample) - np.fmin.reduce(sample))
    if _are_alike(ranges) or _are_alike(spreads := _deviations(sample)):
        return "spread alike, as coordinates and embeddings do"
    # The widest column goes first, as it usually settles the matter.
    if (
        sample.shape[1] < MANY_COLUMNS
        and _deviations_within_modes(sample[:, [spreads.argmax()]]) <= ALIKE_WITHIN * spreads.min()
        and _are_alike(_deviations_within_modes(sample), ALIKE_WITHIN)
    ):
        return "spread alike within their groups, as coordinates do"
    return None


def _are_alike(spreads: Floats, factor: float = ALIKE) -> bool:
    if len(spreads) >= MANY_COLUMNS:
        spreads, factor = np.quantile(spreads, [0.1, 0.9]), ALIKE_AMONG_MANY
    return bool(0 < spreads.max() <= factor * spreads.min())


def _deviations_within_modes(sample: Floats) -> Floats:
    """(D,): distant groups widen a column without changing its unit, so cut it at each deep valley."""

    def scatter(values: Floats) -> float:
        centred = values - values.mean()
        if len(values) >= 20 and centred.any():
            below = np.arange(1, len(values))
            cut = 1 + int((np.cumsum(centred)[:-1] ** 2 / below / below[::-1]).argmax())
            start, end = centred[:cut].mean(), centred[cut:].mean()
            if start < end and dip_p_value((centred - start) / (end - start), flat_ratio=0.5) < 0.05:
                return scatter(values[:cut]) + scatter(values[cut:])
        return float(centred @ centred)

    jitter = rounding_steps(sample) * np.random.default_rng(0).uniform(-0.5, 0.5, (len(sample), 1))
    columns = (np.sort(column[~np.isnan(column)]) for column in (sample + jitter).T)
    return np.sqrt([scatter(column) / len(column) if len(column) else 0 for column in columns])


def _stray_bounds(sample: Floats) -> tuple[Floats, Floats]:
    """Return the bounds past which a cell is far beyond the rest of its column."""
    ordered, last = np.sort(sample, axis=0), np.count_nonzero(~np.isnan(sample), axis=0) - 1
    low, high = (ordered[at, np.arange(len(last))] for at in (-(-last // 20), last - -(-last // 20)))
    reach = np.where(high > low, STRAY * (high - low), np.inf)
    return low - reach, high + reach


def _within(rows: Floats, bounds: tuple[Floats, Floats]) -> Floats:
    """Return the rows with NaN for the cells outside the bounds."""
    strays = (rows < bounds[0]) | (rows > bounds[1])
    return np.where(strays, np.nan, rows) if strays.any() else rows


def _deviations(rows: Floats) -> Floats:
    return np.sqrt(known_moments(rows)[1])


def _at_the_ends(rows: Floats, lowest: Floats, highest: Floats) -> Bools:
    return np.asarray(~((rows > lowest) & (rows < highest)).any(axis=0))


def _is_far(sample: Floats) -> bool:
    means, variances = known_moments(sample)
    return bool(means @ means > FAR**2 * variances.sum())
