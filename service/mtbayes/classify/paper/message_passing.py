"""Multitask approximate message passing. With X_t the rows over their noise and v_t their soft labels:

    b_t = X_t' v_t - sum(1 - v_t²) W_t
    S   = M (I + diag(|v_t|² / D) M)^-1
    W   = S b / D
    v_t = tanh(X_t W_t - S_tt v_t + half the prior log-odds)          on rows whose class is in doubt

The two subtracted terms take out what each side has just heard from the other. With every label given and
right, the first round is final, and is the paper's supervised algorithm.

That is for two classes. With K, a soft label is a point in the simplex of the classes, and W_t has a row for
each of its J = K - 1 axes. Then 1 - v², |v_t|² and S_ts are J x J matrices, and tanh is a softmax.
"""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from mtbayes.arrays import Bools, Floats, Ints
from mtbayes.classify.paper.classes import (
    label_log_probabilities,
    log_likelihoods,
    probabilities_of,
    second_moment,
    soft_labels_of,
    with_labels,
)
from mtbayes.classify.paper.label_noise import ScoreMixture
from mtbayes.classify.paper.means import LEAST_PRECISION, Looks, estimate_signal, posterior_covariance
from mtbayes.classify.paper.rows import ScaledRows, project
from mtbayes.classify.paper.shares import shares_from_labels, shares_from_scores, shares_from_soft_labels
from mtbayes.progress import checkpoint
from mtbayes.theory.simplex import corners

MAX_ROUNDS = 100
_TOLERANCE = 0.01  # on the relative change of the soft labels in a round
_SETTLED = 0.05  # a run whose soft labels still change by more than this has diverged
_SMALLEST_STEP = 0.25
_RUNAWAY = 1e3  # no class mean is that much longer, squared, than a row
_LEAST_NOISE_VARIANCE = 1e-6  # of the variance of the rows


@dataclass(frozen=True)
class Beliefs:
    """What is believed of the rows."""

    soft_labels: list[Floats]  # per task, (J, N): E V of each row
    shares: Floats  # (T, K), of the classes among new rows
    label_noise: Floats  # (T,)
    source: Floats  # (T, J, D), the W that the soft labels came from

    def copy(self) -> "Beliefs":
        return Beliefs(
            list(self.soft_labels), self.shares.copy(), self.label_noise.copy(), self.source.copy()
        )

    def renamed(self, tasks: list[ScaledRows], orders: Ints) -> "Beliefs":
        """Give class orders[t, k] of task t the name k. Sure labels and given shares keep their names."""
        codes = corners(orders.shape[1])
        turns = codes.T @ codes[orders] / 2
        soft_labels = [
            np.hstack([soft[:, : rows.n_sure], turn @ soft[:, rows.n_sure :]])
            for rows, turn, soft in zip(tasks, turns, self.soft_labels, strict=True)
        ]
        estimated = np.isnan([[rows.given_share] for rows in tasks])
        shares = np.where(estimated, np.take_along_axis(self.shares, orders, axis=1), self.shares)
        return Beliefs(soft_labels, shares, self.label_noise, turns @ self.source)


@dataclass(frozen=True)
class Posterior:
    """What follows from those beliefs for the class means, in units of each task's noise."""

    beliefs: Beliefs
    looks: Looks
    noise: Floats  # (T,), its standard deviation in the units of ScaledRows
    removed: Floats  # (T, J), the mean V, which centring took out of the rows; 0 if not centred
    signal: Floats  # (T, T), M
    covariance: Floats  # (T, J, T, J), S
    means: Floats  # (T, J, D), W

    @cached_property
    def overlap(self) -> Floats:
        """(T, J, J), W_t W_t', which is also the expected W_t mu_t'."""
        return self.means @ self.means.mT

    @cached_property
    def mean_overlap(self) -> Floats:
        """(T,), over the axes: the theory's q_u."""
        mean: Floats = np.einsum("tjj->t", self.overlap) / self.means.shape[1]
        return mean

    @cached_property
    def mean_covariance(self) -> Floats:
        """(T, T), S averaged over the axes."""
        mean: Floats = np.einsum("tjsj->ts", self.covariance) / self.means.shape[1]
        return mean


@dataclass(frozen=True)
class Outcome:
    posterior: Posterior
    rounds: int
    change: float  # of the soft labels in the last round; infinite if the means ran away

    @property
    def converged(self) -> bool:
        return self.change < _TOLERANCE

    @property
    def settled(self) -> bool:
        return self.change < _SETTLED

    def after(self, earlier: "Outcome") -> "Outcome":
        """Count the rounds of an earlier run too."""
        return replace(self, rounds=earlier.rounds + self.rounds)


def beliefs_from_labels(tasks: list[ScaledRows]) -> Beliefs:
    """Start from the labels and the class shares, before any row has a score."""
    label_noise = np.nan_to_num([rows.given_label_noise for rows in tasks])
    shares = np.array(list(map(shares_from_labels, tasks, label_noise)))
    soft_labels = []
    for rows, prior, noise in zip(tasks, np.log(shares), label_noise, strict=True):
        # One column for each label, and a last one for no label.
        logits = with_labels(np.tile(prior[:, None], len(prior) + 1), np.arange(len(prior)), noise)
        kinds = np.concatenate([rows.labels, np.full(len(rows) - rows.n_labeled, -1)])
        soft_labels.append(soft_labels_of(logits).take(kinds, axis=1))
    return Beliefs(soft_labels, shares, label_noise, np.zeros((len(tasks), *tasks[0].labeled_sum.shape)))


def pass_messages(
    tasks: list[ScaledRows], correlation: Floats | None, start: Beliefs, active: Bools
) -> Outcome:
    """Iterate on the soft rows of the active tasks, with shorter steps once it oscillates."""
    posterior = infer_means(tasks, correlation, start)
    step, last_move = 1.0, None
    longest_means = _RUNAWAY * np.array(
        [1 + rows.energy.mean() + np.nan_to_num(rows.given_snr) for rows in tasks]
    )
    for rounds in range(1, MAX_ROUNDS + 1):
        checkpoint()
        old, new = posterior.beliefs, infer_labels(tasks, posterior, active)
        moves = list(map(np.subtract, new.soft_labels, old.soft_labels))
        change = max(map(_relative_change, moves, new.soft_labels))
        move = np.concatenate(moves, axis=None)
        if last_move is not None and move @ last_move < -0.5 * (last_move @ last_move):
            step = max(0.7 * step, _SMALLEST_STEP)
        last_move = move
        posterior = infer_means(tasks, correlation, _between(old, new, step), posterior.signal)
        if (posterior.mean_overlap * posterior.noise**2 > longest_means).any():
            return Outcome(posterior, rounds, np.inf)
        if change < _TOLERANCE:
            break
    return Outcome(posterior, rounds, change)


def infer_means(
    tasks: list[ScaledRows], correlation: Floats | None, beliefs: Beliefs, last_signal: Floats | None = None
) -> Posterior:
    """Apply the first three equations, with the noise and M estimated on the way unless they are given."""
    n_tasks, n_axes, dimension = beliefs.source.shape
    sums, precision = np.empty(beliefs.source.shape), np.empty((n_tasks, n_axes, n_axes))
    noise, removed = np.ones(n_tasks), np.zeros((n_tasks, n_axes))
    for t, (rows, soft) in enumerate(zip(tasks, beliefs.soft_labels, strict=True)):
        total = project(rows.soft_rows.T, soft[:, rows.n_sure :])
        if rows.n_sure:
            total += rows.labeled_sum
        mean = soft.sum(axis=1, keepdims=True) / len(rows)
        removed[t] = mean[:, 0] * rows.centred
        deviations = soft - removed[t, :, None]
        explained = np.dot(deviations, deviations.T)
        spread = len(rows) * (second_moment(probabilities_of(mean)[:, 0]) - removed[t, :, None] * removed[t])
        if not rows.sigma_given:
            noise[t] = _estimate_noise(rows, total, spread)
        # Rows that are all equal say nothing, whatever their labels.
        precision[t] = explained / dimension * (rows.total_energy > 0)
        sums[t] = (total / noise[t] - np.dot(spread - explained, beliefs.source[t])) / dimension
    looks = Looks(sums, precision)
    sums[looks.mean_precision < LEAST_PRECISION] = 0  # rounding is all that is left there
    signal = estimate_signal(looks, np.array([rows.given_snr for rows in tasks]), correlation)
    if last_signal is not None:
        # Timid soft labels inflate the estimate of M, which makes the next ones bold, and so on in turn.
        signal = (signal + last_signal) / 2
    covariance = posterior_covariance(signal, precision)
    means = np.dot(covariance.reshape(n_tasks * n_axes, -1), sums.reshape(-1, dimension)).reshape(sums.shape)
    return Posterior(beliefs, looks, noise, removed, signal, covariance, means)


def infer_labels(tasks: list[ScaledRows], posterior: Posterior, active: Bools) -> Beliefs:
    """Apply the last equation, with the label noise and the class shares estimated on the way."""
    old, new = posterior.beliefs, posterior.beliefs.copy()
    for t in np.flatnonzero(active).tolist():
        rows, soft, stretch = tasks[t], old.soft_labels[t], 1.0
        overlap, removed = posterior.overlap[t], posterior.removed[t]
        scores = held_out_scores(rows, posterior, t, slice(rows.n_sure, None))
        if rows.label_noise_estimated and overlap.any():
            # W was found under the last noise. Until the two agree, it is too short or too long.
            new.label_noise[t], stretch, shares = ScoreMixture(rows, scores, overlap, old.shares[t]).fitted()
            around_the_mean = stretch * (scores - (overlap @ removed)[:, None])
            overlap, removed = stretch**2 * overlap, rows.centred * shares @ rows.corners
            scores = around_the_mean + (overlap @ removed)[:, None]

        noise = new.label_noise[t]
        if not (np.isnan(rows.given_share) and overlap.any()):
            new.shares[t] = shares_from_labels(rows, noise)
        elif rows.n_classes == 2:
            others = old.shares[np.arange(len(tasks)) != t]
            new.shares[t] = shares_from_scores(rows, noise, scores[0], overlap.item(), removed.item(), others)
        else:
            new.shares[t] = shares_from_soft_labels(rows, soft)

        logits = log_likelihoods(scores, overlap) + np.log(new.shares[t, :, None])
        inferred = soft_labels_of(with_labels(logits, rows.labels[rows.n_sure :], noise))
        new.soft_labels[t] = np.concatenate([soft[:, : rows.n_sure], inferred], axis=1)
        new.source[t] = stretch * posterior.means[t]
    return new


def held_out_scores(rows: ScaledRows, posterior: Posterior, task: int, part: slice) -> Floats:
    """Return the (J, n) scores of these rows, each as if it had been left out.

    A row put S_tt v_i x_i / D into W_t. Centring moved it by -mean(V) mu_t, worth W_t W_t' mean(V) in score.
    """
    noise, removed = posterior.noise[task], posterior.removed[task, :, None]
    leverage = posterior.covariance[task, :, task] / (rows.dimension * noise**2)
    leverage *= len(rows) / max(rows.n_free, 1)  # the row may also be part of the centre
    scores = project(rows.features[part], posterior.means[task] / noise)
    scores -= np.dot(leverage, posterior.beliefs.soft_labels[task][:, part] - removed) * rows.energy[part]
    scores += posterior.overlap[task] @ removed
    return scores


def held_out_log_likelihoods(rows: ScaledRows, posterior: Posterior, task: int, *, labeled: bool) -> Floats:
    """Return (K, n) log P(score | class) for the labelled rows, or for the unlabelled ones."""
    part = slice(0, rows.n_labeled) if labeled else slice(rows.n_labeled, None)
    return log_likelihoods(held_out_scores(rows, posterior, task, part), posterior.overlap[task])


def held_out_losses(rows: ScaledRows, posterior: Posterior, task: int) -> Floats:
    """Return the log loss of each label as given."""
    logits = held_out_log_likelihoods(rows, posterior, task, labeled=True)
    logits += np.log(posterior.beliefs.shares[task, :, None])
    logs = label_log_probabilities(logits, posterior.beliefs.label_noise[task])
    losses: Floats = -logs[rows.labels, np.arange(rows.n_labeled)]
    return losses


def _estimate_noise(rows: ScaledRows, total: Floats, spread: Floats) -> float:
    """Measure the spread within the classes, from the sum of V times the row, and the sum of V V'."""
    if rows.n_classes == 2:  # the same, without the cost of a decomposition
        values, along = spread[0], total
    else:
        values, vectors = np.linalg.eigh(spread)
        along = vectors.T @ total
    seen = values > 1e-9 * len(rows)  # the axes along which the rows have more than one class
    within = rows.total_energy - (np.vecdot(along, along)[seen] / values[seen]).sum()
    n_cells = (rows.n_free - np.count_nonzero(seen)) * rows.dimension
    if n_cells <= 0 or rows.total_energy == 0:  # nothing is left to measure it on: assume an snr of 1
        return float(np.sqrt(rows.dimension / (rows.dimension + 1)))
    return float(np.sqrt(max(within / n_cells, _LEAST_NOISE_VARIANCE)))


def _relative_change(move: Floats, soft_labels: Floats) -> float:
    return float(np.sqrt(np.vdot(move, move) / (np.vdot(soft_labels, soft_labels) + 1e-2)))


def _between(old: Beliefs, new: Beliefs, step: float) -> Beliefs:
    def mix(start: Floats, end: Floats) -> Floats:
        return start + step * (end - start)

    if step == 1:
        return new
    soft_labels = list(map(mix, old.soft_labels, new.soft_labels))
    return Beliefs(soft_labels, mix(old.shares, new.shares), new.label_noise, mix(old.source, new.source))
