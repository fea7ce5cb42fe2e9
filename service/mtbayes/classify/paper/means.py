"""What the rows tell about the class means mu_t = U_t / sigma_t, and about M_ts = <mu_t, mu_s>.

All that a task's rows say is one noisy look at its mean, delta_t = mu_t + noise, where the noise is isotropic
with squared length 1 / d_t. With every row labelled, delta_t = Ybar_t / sigma_t and d_t = alpha_t.
"""

from dataclasses import dataclass

import numpy as np

from mtbayes.arrays import Floats
from mtbayes.theory.correlation import nearest_psd, to_correlation

# What is assumed of M until the rows say otherwise. A few dozen labels outweigh it.
_PRIOR_SNR, _PRIOR_SNR_SPREAD = 2.0, 3.0
_PRIOR_CORRELATION, _PRIOR_CORRELATION_SPREAD = 0.5, 0.6
_LEAST_PRECISION = 1e-9


@dataclass(frozen=True)
class Looks:
    sums: Floats  # (T, D), b_t / D = d_t delta_t
    precision: Floats  # (T,), d_t; 0 where the rows say nothing


def posterior_covariance(signal: Floats, precision: Floats) -> Floats:
    """S = M (I + diag(d) M)^-1. The posterior means are W = S b / D."""
    covariance: Floats = np.linalg.solve(np.eye(len(signal)) + signal * precision, signal)
    return covariance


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
    """<delta_t, delta_s> - diag(1 / d) is unbiased for M. Shrink each entry by its noise, then make it PSD."""
    dimension = looks.sums.shape[1]
    noise = 1 / np.maximum(looks.precision, _LEAST_PRECISION)
    unbiased = (looks.sums @ looks.sums.T) * np.outer(noise, noise) - np.diag(noise)

    seen = np.diag(unbiased)
    variance = (2 * noise**2 + 4 * noise * np.maximum(seen, 0)) / dimension
    # The prior has heavy tails: an snr that stands well clear of its noise is believed, however large.
    spread = _PRIOR_SNR_SPREAD**2 + np.maximum(np.maximum(seen, 0) ** 2 - 4 * variance, 0)
    snr, variance = _shrink(seen, variance, _PRIOR_SNR, spread)
    snr = (snr + np.sqrt(snr**2 + 2 * variance)) / 2  # close to the mean of the part above 0
    snr = np.where(np.isnan(given_snr), snr, given_snr)

    largest = np.sqrt(np.outer(snr, snr))
    variance = (np.outer(noise, noise) + np.outer(noise, snr) + np.outer(snr, noise)) / dimension
    estimate, _ = _shrink(
        unbiased, variance, _PRIOR_CORRELATION * largest, (_PRIOR_CORRELATION_SPREAD * largest) ** 2
    )
    np.fill_diagonal(estimate, snr)
    # Projecting in units of each task's noise puts the correction on the entries that are least known.
    scale = np.sqrt(np.minimum(noise, dimension))
    scales = np.outer(scale, scale)
    projected: Floats = nearest_psd(estimate / scales) * scales
    return projected


def _shrink(
    seen: Floats, variance: Floats, prior_mean: Floats | float, prior_variance: Floats
) -> tuple[Floats, Floats]:
    """The posterior mean and variance of a Gaussian quantity seen through Gaussian noise."""
    trust = prior_variance / (prior_variance + variance)
    return prior_mean + trust * (seen - prior_mean), trust * variance
