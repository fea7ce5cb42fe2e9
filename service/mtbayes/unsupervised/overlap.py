"""Groups that overlap leave no valley. They can still be told from noise, by two weaker signs.

Groups make the columns depend on each other. So does one tilted blob, but that looks the same when mirrored
through its centre, in its own units or in their logs, and groups of unequal size or spread do not. Categories
have no shape, so among them dependence is all there is to see. One bent blob shows the same signs, which is
why they are a reason to offer clusters, and no proof of them.
"""

from itertools import combinations_with_replacement

import numpy as np

from mtbayes.arrays import Bools, Floats, Ints
from mtbayes.unsupervised.geometry import known_moments, principal_axes, principal_scores
from mtbayes.unsupervised.ties import RARE, independent_rows

DEPENDENCE_LEVEL, SKEW_LEVEL = 0.001, 0.005
MAX_ROWS, MAX_COLUMNS = 1_200, 300
AXES = 3


def suggests_groups(cells: Floats, unit: Floats, sources: Ints, is_category: Bools) -> bool:
    """Judge (N, D) rows in random order and in the caller's units, with NaN for a missing cell.

    Columns with the same number in `sources` (D,) come from one of the caller's.
    """
    cells = cells[:MAX_ROWS].astype(float)
    spreads = np.sqrt(known_moments(cells)[1])
    measured = _widest(np.where(is_category, 0, spreads / unit))
    # A rare level would make the test unsound, and the last level of a category repeats the others.
    is_common = spreads**2 >= RARE * np.square(np.fmax.reduce(cells) - np.fmin.reduce(cells))
    is_last = np.append(sources[1:] != sources[:-1], True) & (np.bincount(sources)[sources] > 1)
    levels = _widest(np.where(is_category & is_common & ~is_last, spreads / unit, 0))
    kept = cells[independent_rows(cells, categorical=not len(measured))]
    if len(levels) and dependence_p_value(kept[:, levels], sources[levels]) < DEPENDENCE_LEVEL:
        return True
    if not len(measured):
        return False
    rows = _distinct(cells[:, measured])
    logs = np.where(np.fmin.reduce(rows) > 0, np.log(np.maximum(rows, 1e-300)), rows)
    return dependence_p_value(rows, np.arange(len(measured))) < DEPENDENCE_LEVEL and all(
        skew_p_value(_standardised(form) * (spreads / unit)[measured]) < SKEW_LEVEL for form in (rows, logs)
    )


def dependence_p_value(rows: Floats, sources: Ints) -> float:
    """Test (N, D) rows for rank correlation between sources, leaving out the source that has the most.

    One column that restates another, as a weekend does a weekday, then counts for nothing. Columns that are
    never set together, as the 0/1 columns of one category are not, count for no more than chance.
    """
    from scipy.special import chdtrc
    from scipy.stats import rankdata

    ranks = _standardised(rankdata(rows, axis=0, nan_policy="omit"))
    known = (~np.isnan(rows)).astype(float)
    squares = np.square(ranks.T @ ranks) / np.maximum(known.T @ known, 1) * (sources[:, None] != sources)
    is_set = (rows > np.fmin.reduce(rows)).astype(float)
    squares = np.where(is_set.T @ is_set > 0, squares, np.minimum(squares, 1))
    others = sources != np.bincount(sources, squares.sum(axis=1)).argmax()
    pairs = np.triu(sources[:, None] != sources) & others & others[:, None]
    return float(chdtrc(pairs.sum(), squares[pairs].sum())) if pairs.any() else 1.0


def skew_p_value(rows: Floats) -> float:
    """Test (N, D) centred rows for third moments along their widest axes, as Mardia's test does."""
    from scipy.special import chdtrc

    variances, axes = principal_axes(rows, AXES)
    scores = rows @ axes.T / np.sqrt(variances)
    damped = scores / np.sqrt(1 + np.square(scores).mean(axis=1, keepdims=True))  # against heavy tails
    triples = combinations_with_replacement(range(len(axes)), 3)
    products = np.column_stack([damped[:, triple].prod(axis=1) for triple in triples])
    products -= scores @ np.linalg.lstsq(scores, products)[0]  # the part that centring fixes at 0
    # Under symmetry each row's products are as likely with either sign.
    totals = products.sum(axis=0)
    return float(chdtrc(len(totals), totals @ np.linalg.pinv(products.T @ products) @ totals))


def bell_p_value(rows: Floats) -> float:
    """Test (N, D) rows for being one Gaussian. Two unequal groups are skewed, and two equal ones flat."""
    from scipy.special import ndtr

    scores = principal_scores(rows, AXES)
    if not scores.size:
        return 1.0
    kurtosis = np.mean(scores[:, 0] ** 4) / np.mean(scores[:, 0] ** 2) ** 2
    return min(skew_p_value(scores), float(ndtr((kurtosis - 3) / np.sqrt(24 / len(rows)))))


def _widest(spreads: Floats) -> Ints:
    return np.argsort(-spreads, kind="stable")[: min(MAX_COLUMNS, np.count_nonzero(spreads))]


def _distinct(rows: Floats) -> Floats:
    """Return the rows that count as separate evidence. With holes, the copies of a row cannot be told."""
    is_whole = ~np.isnan(rows).any(axis=1)
    rows = rows[is_whole] if is_whole.mean() >= 0.5 else rows
    return rows[independent_rows(rows)]


def _standardised(rows: Floats) -> Floats:
    """Return columns of mean 0 and deviation 1, with 0 for a missing cell."""
    means, variances = known_moments(rows)
    return np.nan_to_num((rows - means) / np.sqrt(np.where(variances > 0, variances, np.inf)))
