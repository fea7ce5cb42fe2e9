"""Groups that overlap leave no valley. They can still be told from one blob by their lack of symmetry.

Replace each column by the normal scores of its ranks, which undoes any skew of its own. Independent columns,
a Gaussian, a log-normal, a Student t or a tilted box then look the same when mirrored through the centre, so
their third moments are 0. Groups of unequal size or spread do not. Neither does one bent blob, which is why
this is a reason to offer clusters, and no proof of them.
"""

from itertools import combinations_with_replacement

import numpy as np

from mtbayes.arrays import Floats
from mtbayes.unsupervised.geometry import principal_axes

AXES = 4
THINNEST = 0.1  # of the widest axis's variance; along a thinner one, the error of the ranks shows
LEAST_ROWS = 50


def asymmetry_p_value(rows: Floats) -> float:
    """Test (N, D) rows without ties for third moments along their widest axes, as Mardia's test does."""
    from scipy.special import chdtrc, ndtri

    if len(rows) < LEAST_ROWS or np.count_nonzero(spreads := rows.std(axis=0)) < 2:
        return 1.0
    normal = ndtri((rows.argsort(axis=0).argsort(axis=0) + 0.5) / len(rows)) * spreads
    variances, axes = principal_axes(normal, AXES)
    axes, variances = (one[variances >= THINNEST * variances[0]] for one in (axes, variances))
    scores = normal @ axes.T / np.sqrt(variances)
    damped = scores / np.sqrt(1 + np.square(scores).mean(axis=1, keepdims=True))  # against heavy tails
    triples = combinations_with_replacement(range(len(axes)), 3)
    products = np.column_stack([damped[:, triple].prod(axis=1) for triple in triples])
    products -= scores @ np.linalg.lstsq(scores, products)[0]  # the part that centring fixes at 0
    # Under symmetry each row's products are as likely with either sign.
    totals = products.sum(axis=0)
    return float(chdtrc(len(totals), totals @ np.linalg.pinv(products.T @ products) @ totals))
