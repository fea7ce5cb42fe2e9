"""Multitask approximate message passing. With X_t the rows over their noise and v_t their soft labels:

    b_t = X_t' v_t - sum(1 - v_t²) W_t
    S   = M (I + diag(|v_t|² / D) M)^-1
    W   = S b / D
    v_t = tanh(X_t W_t - S_tt v_t)          on unlabelled rows

The two subtracted terms take out what each side has just heard from the other. With every row labelled the
first round is final, and is the paper's supervised algorithm.
"""

from dataclasses import dataclass, replace

import numpy as np

from mtbayes.arrays import Bools, Floats
from mtbayes.classify.paper.means import LEAST_PRECISION, Looks, estimate_signal, posterior_covariance
from mtbayes.classify.paper.rows import TaskRows, project
from mtbayes.classify.paper.shares import estimate_balance, mixture_log_likelihood
from mtbayes.progress import checkpoint

MAX_ROUNDS = 100
_TOLERANCE = 0.01  # on the relative change of the soft labels in a round
_SMALLEST_STEP = 0.25
_RUNAWAY = 1e3  # no class mean is that much longer, squared, than a row
_LEAST_NOISE_VARIANCE = 1e-6  # of the variance of the rows


@dataclass(frozen=True)
class Beliefs:
    """What is believed of the rows."""

    soft_labels: list[Floats]  # per task, E V of its unlabelled rows
    balance: Floats  # (T,), E V of a new row
    source: Floats  # (T, D), the W that the soft labels came from

    def flipped(self, signs: Floats) -> "Beliefs":
        """With the classes swapped in the tasks whose sign is -1."""
        soft_labels = [sign * soft for sign, soft in zip(signs, self.soft_labels, strict=True)]
        return Beliefs(soft_labels, signs * self.balance, signs[:, None] * self.source)


@dataclass(frozen=True)
class Posterior:
    """What follows from those beliefs for the class means, in units of each task's noise."""

    beliefs: Beliefs
    looks: Looks
    noise: Floats  # (T,), its standard deviation in the units of TaskRows
    removed_balance: Floats  # (T,), the mean V, which centring took out of the rows; 0 if not centred
    signal: Floats  # (T, T), M
    covariance: Floats  # (T, T), S
    means: Floats  # (T, D), W

    @property
    def overlap(self) -> Floats:
        """(T,), |W_t|², which is also the expected <W_t, mu_t>: the theory's q_u."""
        overlap: Floats = np.vecdot(self.means, self.means)
        return overlap


@dataclass(frozen=True)
class Outcome:
    posterior: Posterior
    rounds: int
    change: float  # of the soft labels in the last round; infinite if the means ran away

    @property
    def converged(self) -> bool:
        return self.change < _TOLERANCE


def beliefs_from_labels(tasks: list[TaskRows]) -> Beliefs:
    """Nothing is known yet of the unlabelled rows but the class shares."""
    balance = np.array([estimate_balance(rows.signs) for rows in tasks])
    soft_labels = [np.full(len(rows.unlabeled), mean) for rows, mean in zip(tasks, balance, strict=True)]
    return Beliefs(soft_labels, balance, np.zeros((len(tasks), tasks[0].dimension)))


def pass_messages(
    tasks: list[TaskRows], correlation: Floats | None, start: Beliefs, active: Bools
) -> Outcome:
    """Iterate on the unlabelled rows of the active tasks, with shorter steps once it oscillates."""
    posterior = infer_means(tasks, correlation, start)
    step, last_move = 1.0, None
    longest_means = _RUNAWAY * np.array(
        [1 + rows.energy.mean() + np.nan_to_num(rows.given_snr) for rows in tasks]
    )
    for rounds in range(1, MAX_ROUNDS + 1):
        checkpoint()
        old, new = posterior.beliefs, infer_labels(tasks, posterior, active)
        move = np.concatenate(new.soft_labels) - np.concatenate(old.soft_labels)
        change = max(map(_relative_change, tasks, old.soft_labels, new.soft_labels))
        if last_move is not None and move @ last_move < -0.5 * (last_move @ last_move):
            step = max(0.7 * step, _SMALLEST_STEP)
        last_move = move
        posterior = infer_means(tasks, correlation, _between(old, new, step), posterior.signal)
        if (posterior.overlap * posterior.noise**2 > longest_means).any():
            return Outcome(posterior, rounds, np.inf)
        if change < _TOLERANCE:
            break
    return Outcome(posterior, rounds, change)


def infer_means(
    tasks: list[TaskRows], correlation: Floats | None, beliefs: Beliefs, last_signal: Floats | None = None
) -> Posterior:
    """The first three equations, with the noise and M estimated on the way unless they are given."""
    n_tasks, dimension = beliefs.source.shape
    sums = np.empty((n_tasks, dimension))
    precision, noise, removed = np.empty(n_tasks), np.ones(n_tasks), np.zeros(n_tasks)
    for t, (rows, soft) in enumerate(zip(tasks, beliefs.soft_labels, strict=True)):
        total = rows.labeled_sum + project(rows.unlabeled.T, soft)
        labels = np.concatenate([rows.signs, soft])
        if rows.centred:
            removed[t] = labels.mean()
        if not rows.sigma_given:
            noise[t] = _estimate_noise(rows, total, removed[t])
        # Rows that are all equal say nothing, whatever their labels.
        precision[t] = np.sum((labels - removed[t]) ** 2) / dimension * rows.energy.any()
        sums[t] = (total / noise[t] - np.sum(1 - soft**2) * beliefs.source[t]) / dimension
    sums[precision < LEAST_PRECISION] = 0  # rounding is all that is left there
    looks = Looks(sums, precision)
    signal = estimate_signal(looks, np.array([rows.given_snr for rows in tasks]), correlation)
    if last_signal is not None:
        # Timid soft labels inflate the estimate of M, which makes the next ones bold, and so on in turn.
        signal = (signal + last_signal) / 2
    covariance = posterior_covariance(signal, precision)
    return Posterior(beliefs, looks, noise, removed, signal, covariance, covariance @ sums)


def infer_labels(tasks: list[TaskRows], posterior: Posterior, active: Bools) -> Beliefs:
    """The last equation, with the class shares estimated on the way."""
    old = posterior.beliefs
    soft_labels, balance, source = list(old.soft_labels), old.balance.copy(), old.source.copy()
    for t in np.flatnonzero(active).tolist():
        rows, overlap, removed = tasks[t], posterior.overlap[t], posterior.removed_balance[t]
        scores = held_out_scores(rows, posterior, t, labeled=False)
        if overlap > 0:
            separation = np.sqrt(overlap)
            centred = (scores - removed * overlap) / separation
            likelihood = mixture_log_likelihood(centred, separation, removed if rows.centred else None)
            balance[t] = estimate_balance(rows.signs, likelihood)
        soft_labels[t] = np.tanh(scores + np.arctanh(balance[t]))
        source[t] = posterior.means[t]
    return replace(old, soft_labels=soft_labels, balance=balance, source=source)


def held_out_scores(rows: TaskRows, posterior: Posterior, task: int, *, labeled: bool) -> Floats:
    """Half the log-likelihood ratio of each labelled, or each unlabelled, row, had it been left out.

    A row put S_tt v_i x_i / D into W_t. Centring moved it by -mean(V) mu_t, worth mean(V) |W_t|² in score.
    """
    part = slice(0, rows.n_labeled) if labeled else slice(rows.n_labeled, None)
    labels = rows.signs if labeled else posterior.beliefs.soft_labels[task]
    noise, removed = posterior.noise[task], posterior.removed_balance[task]
    leverage = posterior.covariance[task, task] / rows.dimension / noise**2
    leverage *= len(rows) / max(rows.n_free, 1)  # the row may also be part of the centre
    scores = project(rows.features[part], posterior.means[task]) / noise
    held_out: Floats = scores - leverage * rows.energy[part] * (labels - removed)
    held_out += removed * posterior.overlap[task]
    return held_out


def _estimate_noise(rows: TaskRows, total: Floats, removed_balance: float) -> float:
    """The spread within the classes, of rows whose sum weighted by their soft labels is `total`."""
    label_spread = len(rows) * (1 - removed_balance**2)
    two_classes = label_spread > 1e-9
    within = rows.energy.sum() - (total @ total / label_spread if two_classes else 0)
    n_cells = (rows.n_free - two_classes) * rows.dimension
    if n_cells <= 0 or not rows.energy.any():  # nothing is left to measure it on: assume an snr of 1
        return float(np.sqrt(rows.dimension / (rows.dimension + 1)))
    return float(np.sqrt(max(within / n_cells, _LEAST_NOISE_VARIANCE)))


def _relative_change(rows: TaskRows, old: Floats, new: Floats) -> float:
    return float(np.sqrt(np.sum((new - old) ** 2) / (rows.n_labeled + new @ new + 1e-2)))


def _between(old: Beliefs, new: Beliefs, step: float) -> Beliefs:
    def mix(start: Floats, end: Floats) -> Floats:
        return start + step * (end - start)

    soft_labels = list(map(mix, old.soft_labels, new.soft_labels))
    return Beliefs(soft_labels, mix(old.balance, new.balance), mix(old.source, new.source))
