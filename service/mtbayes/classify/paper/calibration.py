"""On rows that do not follow the model, its scores are too sure. The held-out labels say by how much."""

from dataclasses import dataclass

import numpy as np

from mtbayes.classify.paper.classes import label_log_probabilities, log_likelihoods
from mtbayes.classify.paper.message_passing import Posterior, held_out_scores
from mtbayes.classify.paper.rows import ScaledRows

# Candidates for the size of a typical half log-odds, and a prior on them that a few labels outweigh.
_SIZES = np.geomspace(0.02, 20, 49)
_LOG_PRIOR = -(np.log(_SIZES / 0.5) ** 2) / 2
_MAX_LOGITS = 8192


@dataclass(frozen=True)
class TemperatureFit:
    factor: float  # on the log-likelihoods of the classes
    log_loss: float  # of the labels, in all, with that factor


def calibrate(rows: ScaledRows, posterior: Posterior, task: int) -> TemperatureFit:
    scores = held_out_scores(rows, posterior, task, slice(None))
    typical = np.sqrt(np.mean(scores**2)) or 1.0
    likelihoods = log_likelihoods(scores[:, : rows.n_labeled], posterior.overlap[task])
    prior, label_noise = np.log(posterior.beliefs.shares[task, :, None]), posterior.beliefs.label_noise[task]

    def log_loss(factor: float, stride: int = 1) -> float:
        labels = rows.labels[::stride]
        logs = label_log_probabilities(factor * likelihoods[:, ::stride] + prior, label_noise)
        return -float(logs[labels, np.arange(len(labels))].sum())

    stride = 1 + rows.n_classes * (rows.n_labeled // _MAX_LOGITS)  # in case the classes take turns
    log_posterior = _LOG_PRIOR - [log_loss(size / typical, stride) for size in _SIZES]
    weights = np.exp(log_posterior - log_posterior.max())
    factor = float(weights @ _SIZES / weights.sum() / typical)
    return TemperatureFit(factor, log_loss(factor))
