"""How common each class is."""

import numpy as np
from scipy.special import expit, gammaln

from mtbayes.arrays import Floats
from mtbayes.classify.paper.classes import confusion, probabilities_of
from mtbayes.classify.paper.rows import ScaledRows

# A share read off twenty labels costs more than it gains when the classes are even, as the paper's are.
# So the prior puts most of its weight on even classes, and spreads the rest over all shares.
_EVEN_PRIOR = 0.8
_HALF_LOG_ODDS = np.linspace(-3, 3, 61)
_EVEN = len(_HALF_LOG_ODDS) // 2
_BALANCES = np.tanh(_HALF_LOG_ODDS)  # candidates for E V = 2 p - 1, with two classes
_SHARES = np.array([(1 - _BALANCES) / 2, (1 + _BALANCES) / 2])
_UNIFORM = (1 - _BALANCES**2) / (1 - _BALANCES**2).sum()
_PRIOR: Floats = (1 - _EVEN_PRIOR) * _UNIFORM + _EVEN_PRIOR * (np.arange(len(_BALANCES)) == _EVEN)
_RESEMBLANCE = 0.3  # how far the half log-odds of related tasks tend to differ
_MAX_GROUPS = 96
_DISCOUNT, _FIRM_OVERLAP = 4.0, 0.6


def prior_shares(rows: ScaledRows) -> Floats:
    """Return the (K,) given shares, or else even ones."""
    if np.isnan(rows.given_share):
        return np.full(rows.n_classes, 1 / rows.n_classes)
    return np.array([1 - rows.given_share, rows.given_share])


def shares_from_labels(rows: ScaledRows, label_noise: float) -> Floats:
    """Return the (K,) shares as given, or their posterior mean from the counts of the labels."""
    if not np.isnan(rows.given_share):
        return prior_shares(rows)
    if rows.n_classes == 2:
        return _of_two(_of_labels(rows, label_noise))
    right, wrong = confusion(rows.n_classes, label_noise)[0, :2]
    return _of_many(np.maximum(rows.label_counts - wrong * rows.n_labeled, 0) * (right - wrong))


def shares_from_soft_labels(rows: ScaledRows, soft_labels: Floats) -> Floats:
    """Estimate many shares from (J, N) soft labels. Each counts for the part of a sure one that it holds."""
    mean = soft_labels.mean(axis=1, keepdims=True)
    n_known = np.sum((soft_labels - mean) ** 2) / np.sum(rows.corners[0] ** 2)
    return _of_many(max(n_known, rows.n_sure) * probabilities_of(mean)[:, 0].clip(0))


def shares_from_scores(
    rows: ScaledRows, label_noise: float, scores: Floats, overlap: float, mean: float, others: Floats
) -> Floats:
    """Estimate two shares from the labels, and the (n,) held-out scores of soft rows whose mean V is given.

    The other tasks' (T - 1, 2) shares shape the prior.
    """
    separation, removed = np.sqrt(overlap), mean if rows.centred else None
    standardised = scores / separation - (removed or 0) * separation
    doubted = rows.labels[rows.n_sure :]
    total = _mixture_log_likelihood(standardised[len(doubted) :], _SHARES, separation, removed)
    for label in range(2 if len(doubted) else 0):
        joint = _SHARES * confusion(2, label_noise)[label, :, None]
        alike = standardised[: len(doubted)][doubted == label]
        total += _mixture_log_likelihood(alike, joint / joint.sum(axis=0), separation, removed)
    return _of_two(_of_labels(rows, label_noise) + _discounted(total, separation), _prior_beside(others))


def shares_from_shape(scores: Floats, separation: float, centred: bool) -> Floats:
    """Estimate two shares from (n,) scores alone, given the separation that even classes would have."""
    total = _mixture_log_likelihood(scores / separation, _SHARES, separation, 0 if centred else None)
    return _of_two(_discounted(total, separation))


def _discounted(log_likelihood: Floats, separation: float) -> Floats:
    """Leave out the first few nats of evidence against even classes, while the signal is weak.

    W then bends towards whatever skew is believed, so a chance skew would feed on itself.
    """
    evidence: Floats = log_likelihood - log_likelihood[_EVEN]
    evidence -= np.clip(evidence, 0, _DISCOUNT * max(1 - separation**2 / _FIRM_OVERLAP, 0))
    return evidence


def _of_labels(rows: ScaledRows, label_noise: float) -> Floats:
    """Return the log-likelihood of the counts of two labels, for each candidate balance."""
    log_likelihood: Floats = rows.label_counts @ np.log(confusion(2, label_noise) @ _SHARES)
    return log_likelihood


def _prior_beside(others: Floats) -> Floats:
    """A class that is rare in related tasks is likely to be rare in this one too."""
    seen = np.log(others[:, 1] / others[:, 0]) / 2
    if not len(uneven := seen[abs(seen) > _RESEMBLANCE]):
        return _PRIOR
    alike = np.exp(-np.minimum(((_HALF_LOG_ODDS - uneven[:, None]) / _RESEMBLANCE) ** 2, 200) / 2)
    prior: Floats = _PRIOR * (1 + len(seen) - len(uneven)) + (alike.T / alike.sum(axis=1)).sum(axis=1)
    return prior


def _of_two(log_likelihood: Floats, prior: Floats = _PRIOR) -> Floats:
    log_posterior = np.log(prior) + log_likelihood
    posterior = np.exp(log_posterior - log_posterior.max())
    balance = float(posterior @ _BALANCES / posterior.sum())
    return np.array([(1 - balance) / 2, (1 + balance) / 2])


def _of_many(counts: Floats) -> Floats:
    """Weigh even classes against a flat Dirichlet prior."""
    n_classes, total = len(counts), counts.sum()
    log_odds = gammaln(counts + 1).sum() + gammaln(n_classes) - gammaln(total + n_classes)
    uneven = expit(log_odds + total * np.log(n_classes) + np.log(1 / _EVEN_PRIOR - 1))
    shares: Floats = uneven * (counts + 1) / (total + n_classes) + (1 - uneven) / n_classes
    return shares


def _mixture_log_likelihood(
    scores: Floats, priors: Floats, separation: float, removed: float | None
) -> Floats:
    """Return it, up to a constant, for each candidate balance m and its column of class priors.

    A score is a V + Z, where a is the separation, or a (V - m) + Z if the rows are centred. Their variance,
    1 + a² (1 - m²), has then gone into finding a at the `removed` balance; so it is held fixed, and the
    skew of the scores decides.
    """
    if not len(scores):
        return np.zeros(len(_BALANCES))
    # Groups of neighbouring scores stand for their rows, so the cost does not grow with their number.
    n_groups = min(len(scores), _MAX_GROUPS)
    edges = np.arange(n_groups + 1) * len(scores) // n_groups
    sizes = edges[1:] - edges[:-1]
    points = (np.add.reduceat(np.sort(scores), edges[:-1]) / sizes)[:, None]
    if removed is None:
        plus, minus = np.outer([separation, -separation], np.ones(len(_BALANCES)))
    else:
        separations = separation * np.sqrt(max(1 - removed**2, 0) / (1 - _BALANCES**2))
        plus, minus = separations * (1 - _BALANCES), separations * (-1 - _BALANCES)
    log_minus, log_plus = np.log(np.maximum(priors, 1e-30))
    # log(P+ + P-) is the mean of the two logarithms, which adds up in closed form, plus log(2 cosh).
    gap, middle = (plus - minus) / 2, (plus + minus) / 2
    half_odds = points.astype(np.float32) * gap.astype(np.float32)
    half_odds += ((log_plus - log_minus) / 2 - middle * gap).astype(np.float32)
    np.abs(half_odds, out=half_odds)
    half_odds += np.log(1 + np.exp(-2 * np.minimum(half_odds, 20)))
    shared = (log_plus + log_minus - middle**2 - gap**2) / 2
    total: Floats = sizes @ half_odds + len(scores) * shared + scores.sum() * middle
    return total
