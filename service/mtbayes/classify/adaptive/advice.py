"""What a task is told by the others: their own classifiers, and how far to trust them before any label."""

from dataclasses import dataclass

import numpy as np

from mtbayes.arrays import Bools, Floats
from mtbayes.classify.adaptive.averaging import Regression
from mtbayes.classify.adaptive.candidates import Advice
from mtbayes.classify.adaptive.pooling import pooled_weights, pooling_pays
from mtbayes.classify.adaptive.ridge import RidgePath, spread_out

_CONSENSUS_MEAN, _CONSENSUS_VARIANCE = 0.6, 0.1  # of the weight on what the other tasks agree on
_DISSENT_VARIANCE = 0.2  # of the weights on each of them apart, in total
_POOLING_VARIANCE = 0.1  # of the weight on what pooling their rows adds
_POOLED_BONUS = 0.3  # on the mean weight, as a pooled consensus is the surer
_MAX_DISSENTS = 8
_PROBE_ROWS = 256
_LABELS_TO_STAND_APART, _NEGLIGIBLE = 50, 0.15
_ROWS_TO_SHOW_SPREAD, _ORDINARY_SPREAD = 5, 1.5


@dataclass(frozen=True)
class Experts:
    """Each task's classifier as fitted on its own rows alone, so that no other task's label is in it."""

    units: Floats  # (T,); the weights act on a task's rows divided by its unit
    weights: Floats  # (T, D, K), freed of the task's class shares
    agreement: Floats  # (T, T), inner products of their scores on the same rows
    pooled: Floats | None  # (T, D, K), for each task from all the others' rows together


def gather_experts(paths: list[RidgePath], alone: list[Regression], shares: Floats, pool: bool) -> Experts:
    units = _units(paths)
    weights = np.array([fit.weights for fit in alone], np.float32)
    weights *= (units[:, None] / shares)[:, None, :]
    weights -= weights.mean(axis=2, keepdims=True)
    agreement = np.zeros((len(paths), len(paths)))
    for path in paths:
        probe = path.cloud.rows[spread_out(path.n_rows, 1 + _PROBE_ROWS // len(paths))]
        scores = (probe @ weights).reshape(len(paths), -1).astype(float)
        agreement += scores @ scores.T / path.cloud.variance
    agreement *= np.median([path.cloud.variance for path in paths])
    if not (pool and pooling_pays(paths)):
        return Experts(units, weights, agreement, None)

    # A task is pooled unless it has labels enough to show that it is noise, or that it opposes the rest.
    small = np.array([path.n_rows < _LABELS_TO_STAND_APART for path in paths])
    consensus = _components(agreement)[0]
    members = small | (consensus > _NEGLIGIBLE * consensus.max())
    pooled = pooled_weights(paths, units, members) if members.sum() > 2 else None
    return Experts(units, weights, agreement, pooled)


def advise(
    experts: Experts, task: int, shares: Floats, given: Floats | None, allowed: Bools
) -> Advice | None:
    """For a task with these (K,) class shares and, if `given`, these (T,) correlations with the others.

    None if none of the (T,) tasks allowed has anything to say.
    """
    heard = allowed & (np.diag(experts.agreement) > 1e-12)
    if not heard.any():
        return None
    agreement = experts.agreement[np.ix_(heard, heard)]
    components = _components(agreement)[:_MAX_DISSENTS]
    n_effective = float(np.trace(agreement) ** 2 / np.sum(np.diag(agreement) ** 2))  # noise does not count

    # The leading component gives a weak expert little weight, and a flipped one a negative weight.
    consensus = components[0] if given is None else given[heard]
    trust, mean = (1.0, _CONSENSUS_MEAN) if given is None else (float(np.abs(consensus).max()), 1.0)
    consensus = consensus / np.abs(consensus).sum()

    mixing = np.zeros((1 + len(components), len(heard)), np.float32)
    mixing[:, heard] = np.vstack([consensus, np.sqrt(_DISSENT_VARIANCE / n_effective) * components])
    directions = np.tensordot(mixing, experts.weights, 1)
    if experts.pooled is not None:
        # The more tasks there are, the more of the consensus comes from pooling them.
        step, pooled_share = experts.pooled[task] - directions[0], n_effective / (n_effective + 2)
        directions[0] += pooled_share * step
        directions = np.concatenate([directions, [step * _POOLING_VARIANCE**0.5]])
        mean += pooled_share * _POOLED_BONUS
    directions[0] *= _CONSENSUS_VARIANCE**0.5

    directions -= (directions @ shares.astype(np.float32))[..., None]
    directions *= shares * trust / experts.units[task]
    start = np.eye(len(directions))[0] * mean / _CONSENSUS_VARIANCE**0.5
    return Advice(directions, start, unanimity=float(consensus.sum()) if given is None else 1.0)


def _components(agreement: Floats) -> Floats:
    """Its eigenvectors as rows, the leading one first, each turned to the side of the majority."""
    components = np.linalg.eigh(agreement).eigenvectors.T[::-1]
    return np.where(components.sum(axis=1, keepdims=True) < 0, -components, components)


def _units(paths: list[RidgePath]) -> Floats:
    """(T,), how much wider a task's rows are spread than is ordinary among these tasks."""
    spreads = np.log([path.cloud.variance for path in paths]) / 2
    shown = np.array(
        [path.n_rows >= _ROWS_TO_SHOW_SPREAD and path.cloud.eigenvalues.size > 0 for path in paths]
    )
    if not shown.any():
        return np.ones(len(paths))
    excess, band = shown * (spreads - np.median(spreads[shown])), np.log(_ORDINARY_SPREAD)
    return np.asarray(np.exp(excess - np.clip(excess, -band, band)))
