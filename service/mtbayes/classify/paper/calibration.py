"""On rows that do not follow the model, its scores are too sure. The held-out labels say by how much."""

from dataclasses import dataclass

import numpy as np

from mtbayes.classify.paper.message_passing import Posterior, held_out_scores
from mtbayes.classify.paper.rows import TaskRows

# Candidates for the size of a typical half log-odds, and a prior on them that a few labels outweigh.
_SIZES = np.geomspace(0.02, 20, 49)
_LOG_PRIOR = -(np.log(_SIZES / 0.5) ** 2) / 2
_MAX_ROWS = 4096


@dataclass(frozen=True)
class Calibration:
    factor: float  # on the scores
    log_loss: float  # of the labels, in all, with that factor


def calibrate(rows: TaskRows, posterior: Posterior, task: int) -> Calibration:
    scores = held_out_scores(rows, posterior, task, labeled=True)
    every_score = np.concatenate([scores, held_out_scores(rows, posterior, task, labeled=False)])
    typical = np.sqrt(np.mean(every_score**2)) or 1.0
    prior = np.arctanh(posterior.beliefs.balance[task])

    def log_loss(factor: float, stride: int = 1) -> float:
        margins = rows.signs[::stride] * (factor * scores[::stride] + prior)
        return float(np.logaddexp(0, -2 * margins).sum())

    stride = 1 + 2 * (len(scores) // (2 * _MAX_ROWS))  # odd, in case the classes alternate
    log_posterior = _LOG_PRIOR - [log_loss(size / typical, stride) for size in _SIZES]
    weights = np.exp(log_posterior - log_posterior.max())
    factor = float(weights @ _SIZES / weights.sum() / typical)
    return Calibration(factor, log_loss(factor))
