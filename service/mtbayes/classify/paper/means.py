"""What the rows tell about the class means mu_t = U_t / sigma_t, and about M_ts = <mu_t, mu_s>.

All that a task's rows say is one noisy look at its mean, delta_t = mu_t + noise, where the noise is isotropic
with squared length 1 / d_t. With every row labelled, delta_t = Ybar_t / sigma_t and d_t = alpha_t.
With K classes a task has J = K - 1 such means, the axes of its simplex, and d_t is a J x J matrix.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from mtbayes.arrays import Floats
from mtbayes.theory.correlation import nearest_psd, to_correlation


class _Prior(NamedTuple):
    mean: float
    spread: float


# What is assumed of M until the rows say otherwise. A few dozen labels outweigh it.
_SNR_PRIOR = _Prior(1.5, 2.5)
_CORRELATION_PRIOR = _Prior(0.45, 0.6)
_SCATTERS = np.array([0.1, 0.3, 1.0])  # between tasks, as a share of the prior's spread
_LEAST_SNR = 1e-9
LEAST_PRECISION = 1e-12


@dataclass(frozen=True)
class Looks:
    sums: Floats  # (T, J, D), b_t / D = d_t delta_t
    precision: Floats  # (T, J, J), d_t; 0 where the rows say nothing

    @property
    def mean_precision(self) -> Floats:
        """(T,), over the axes."""
        mean: Floats = np.einsum("tjj->t", self.precision) / self.precision.shape[1]
        return mean


def posterior_covariance(signal: Floats, precision: Floats) -> Floats:
    """Return S = M (I + diag(d) M)^-1 as (T, J, T, J). The posterior means are W = S b / D."""
    n_tasks, n_axes, _ = precision.shape
    size, between_tasks = n_tasks * n_axes, signal[:, None, :, None]
    gain = (between_tasks * precision.swapaxes(0, 1)).reshape(size, size)
    prior = (between_tasks * np.eye(n_axes)[:, None]).reshape(size, size)
    return np.linalg.solve(np.eye(size) + gain, prior).reshape(n_tasks, n_axes, n_tasks, n_axes)


def estimate_signal(looks: Looks, snr: Floats, correlation: Floats | None) -> Floats:
    """M, (T, T), keeping the given correlation and the given snr, which is NaN where unknown."""
    if len(snr) == 1:
        correlation = np.ones((1, 1))
    if correlation is None or np.isnan(snr).any():
        estimate = _free_estimate(looks, snr)
        snr = np.where(np.isnan(snr), np.diag(estimate), snr)
        if correlation is None:
            correlation = to_correlation(estimate)
    signal: Floats = correlation * np.sqrt(np.outer(snr, snr))
    return signal


def _free_estimate(looks: Looks, given_snr: Floats) -> Floats:
    """E <b_t, b_s> / D² is M_ts tr(d_t d_s), plus tr(d_t) if t = s. Solve, shrink, and make it PSD."""
    n_tasks, n_axes, n_columns = looks.sums.shape
    precision = looks.precision + LEAST_PRECISION * np.eye(n_axes)
    sums, entries = looks.sums.reshape(n_tasks, -1), precision.reshape(n_tasks, -1)
    traces, products = np.einsum("tjj->t", precision), entries @ entries.T
    noise = traces / np.diag(products)
    unbiased = sums @ sums.T / products - np.diag(noise)
    dimension = n_columns * np.mean(traces * noise)  # each axis that the rows see is a further sample

    seen = np.diag(unbiased)
    variance = (2 * noise**2 + 4 * noise * np.maximum(seen, 0)) / dimension
    # An snr that stands well clear of both its noise and the prior is believed, however large.
    clearance = np.maximum(np.maximum(seen, 0) ** 2 - 9 * variance - (2 * _SNR_PRIOR.spread) ** 2, 0)
    snr, variance = _shrink_together(
        np.maximum(seen, -3 * np.sqrt(variance)), variance, _SNR_PRIOR, clearance
    )
    snr = (snr + np.sqrt(snr**2 + 2 * variance)) / 2  # close to the mean of the part above 0
    snr = np.where(np.isnan(given_snr), np.maximum(snr, _LEAST_SNR), given_snr)
    if n_tasks == 1:
        return snr[None]

    pairs = ~np.tri(n_tasks, dtype=bool)
    largest = np.sqrt(np.outer(snr, snr))
    variance = (np.outer(noise, noise) + np.outer(noise, snr) + np.outer(snr, noise)) / dimension
    upper = np.zeros_like(largest)
    upper[pairs], _ = _shrink_together(
        (unbiased / largest)[pairs], (variance / largest**2)[pairs], _CORRELATION_PRIOR
    )
    estimate = (np.eye(len(snr)) + upper + upper.T) * largest

    # Projecting in units of each task's noise puts the correction on the entries that are least known.
    scale = np.sqrt(np.minimum(noise, dimension))
    scales = np.outer(scale, scale)
    projected: Floats = nearest_psd(estimate / scales) * scales
    return projected


def _shrink_together(
    seen: Floats, variance: Floats, prior: _Prior, extra_variance: Floats | float = 0.0
) -> tuple[Floats, Floats]:
    """Return the posterior means and variances of quantities seen through Gaussian noise.

    They scatter around a common value, which has the prior. How widely is learned too, by weighing a few
    candidates: many weak tasks that are alike then estimate M together.
    """
    scatter = (prior.spread * _SCATTERS[:, None]) ** 2 + extra_variance
    weights = 1 / (scatter + variance)
    common_precision = prior.spread**-2 + weights.sum(axis=1, keepdims=True)
    common = prior.mean + (weights * (seen - prior.mean)).sum(axis=1, keepdims=True) / common_precision

    deviance = (weights * (seen - common) ** 2 - np.log(weights)).sum(axis=1)
    deviance += (((common - prior.mean) / prior.spread) ** 2 + np.log(common_precision))[:, 0]
    odds = np.exp((deviance.min() - deviance) / 2)
    odds /= odds.sum()

    trust = scatter * weights
    means = common + trust * (seen - common)
    return odds @ means, odds @ (trust * variance + (1 - trust) ** 2 / common_precision)
