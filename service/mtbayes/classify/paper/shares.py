"""How even the two classes are, as the balance E V = 2 p - 1."""

import numpy as np

from mtbayes.arrays import Floats

# A share read off twenty labels costs more than it gains when the classes are even, as the paper's are.
# So the prior puts most of its weight on even classes, and spreads the rest over every log-odds.
_EVEN_PRIOR = 0.8
_HALF_LOG_ODDS = np.linspace(-3, 3, 61)
_EVEN = len(_HALF_LOG_ODDS) // 2
_BALANCES = np.tanh(_HALF_LOG_ODDS)
_UNIFORM = (1 - _BALANCES**2) / (1 - _BALANCES**2).sum()
_LOG_PRIOR = np.log((1 - _EVEN_PRIOR) * _UNIFORM + _EVEN_PRIOR * (np.arange(len(_BALANCES)) == _EVEN))
_LOG_SHARES = np.log([(1 + _BALANCES) / 2, (1 - _BALANCES) / 2])
_MAX_GROUPS = 96
_DISCOUNT, _FIRM_OVERLAP = 4.0, 0.6


def estimate_balance(signs: Floats, unlabeled_log_likelihood: Floats | float = 0.0) -> float:
    """The posterior mean, from the labels' V and what `mixture_log_likelihood` makes of the other rows."""
    counts = np.array([(signs > 0).sum(), (signs < 0).sum()])
    log_posterior = _LOG_PRIOR + counts @ _LOG_SHARES + unlabeled_log_likelihood
    posterior = np.exp(log_posterior - log_posterior.max())
    return float(posterior @ _BALANCES / posterior.sum())


def mixture_log_likelihood(scores: Floats, separation: float, removed_balance: float | None) -> Floats:
    """Of each candidate balance m, for scores that are a V + Z, where a is the separation.

    Centred rows score a (V - m) + Z instead. Their variance, 1 + a² (1 - m²), has gone into finding a at
    the `removed_balance`; so it is held fixed, and the skew of the scores decides.
    """
    # Groups of neighbouring scores stand for their rows, so the cost does not grow with their number.
    edges = np.linspace(0, len(scores), min(len(scores), _MAX_GROUPS) + 1).astype(int)
    sizes = np.diff(edges)
    points = (np.add.reduceat(np.sort(scores), edges[:-1]) / sizes)[:, None]
    if removed_balance is None:
        plus, minus = np.array([[separation], [-separation]])
    else:
        separations = separation * np.sqrt((1 - removed_balance**2) / (1 - _BALANCES**2))
        plus, minus = separations * (1 - _BALANCES), separations * (-1 - _BALANCES)
    as_plus, as_minus = _LOG_SHARES[0] - (points - plus) ** 2 / 2, _LOG_SHARES[1] - (points - minus) ** 2 / 2
    # This is np.logaddexp, which is several times slower, and would take a fifth of the whole fit.
    smaller = np.exp(-np.minimum(abs(as_plus - as_minus), 40).astype(np.float32))
    total: Floats = sizes @ (np.maximum(as_plus, as_minus) + np.log(1 + smaller))
    # While the signal is weak, W bends towards whatever skew is believed, so a chance skew would feed on
    # itself. The first few nats of evidence against even classes are then not counted.
    total -= total[_EVEN]
    discounted: Floats = total - np.clip(total, 0, _DISCOUNT * max(1 - separation**2 / _FIRM_OVERLAP, 0))
    return discounted
