"""From probabilities to labels, when some classes are dearer to miss than others."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from mtbayes.arrays import Floats, Ints


def decide(probabilities: Floats, miss_costs: Floats | None = None) -> Ints:
    """Return the class of least expected cost for each row of (N, K) probabilities.

    Naming class j costs the sum over k != j of p_k cost_k, which is least where p_j cost_j is largest.
    """
    decided: Ints = (probabilities if miss_costs is None else probabilities * miss_costs).argmax(axis=1)
    return decided


@dataclass(frozen=True)
class Outcomes:
    """What a rule's decisions come to. Errors and costs are means over the rows."""

    error: float
    cost: float
    baseline_error: float  # of always naming the largest class
    baseline_cost: float  # of the cheapest class to name always
    recall: list[float | None]  # for each class; None if it has no row
    precision: list[float | None]  # None if it is never named

    @classmethod
    def of(cls, confusion: Floats | Ints, miss_costs: Floats | None) -> Self:
        """Sum up a (K, K) matrix of counts or of chances, indexed by true class and then by decision."""
        total, hits = confusion.sum(), np.diag(confusion)
        actual, named = confusion.sum(axis=1), confusion.sum(axis=0)
        costs = np.ones(len(hits)) if miss_costs is None else miss_costs
        return cls(
            error=float(np.sum(actual - hits) / total),
            cost=float((actual - hits) @ costs / total),
            baseline_error=float(np.sort(actual)[:-1].sum() / total),
            baseline_cost=float(np.sort(actual * costs)[:-1].sum() / total),
            recall=[float(hit / n) if n else None for hit, n in zip(hits, actual, strict=True)],
            precision=[float(hit / n) if n else None for hit, n in zip(hits, named, strict=True)],
        )
