"""Dictionary learning: each row is a mix of a few atoms, out of a set that may outnumber the columns."""

from dataclasses import dataclass

import numpy as np

from mtbayes import progress
from mtbayes.arrays import Floats
from mtbayes.errors import UnsuitableData
from mtbayes.unsupervised.geometry import sample_indices, squared_norms
from mtbayes.unsupervised.limits import require_affordable, require_at_most, require_components
from mtbayes.unsupervised.reduction import Reducer, Reduction
from mtbayes.unsupervised.scaling import CONSTANT_DATA
from mtbayes.unsupervised.sparse_coding import lasso_codes

MAX_ATOMS = 2_000
TRAINING_ROWS = 10_000  # or 50 an atom if that is more; further rows are only encoded
STEPS_PER_ROUND = 6  # the codes start from the last round's, so a few steps keep up with the atoms
RENEW_EVERY = 8
TOLERANCE = 1e-4  # on the relative fall of the objective between two renewals
TWINS = 0.95  # the cosine above which two atoms do one job
BLOCK_CELLS = 2**15  # of codes at a time, to stay in the processor's cache


@dataclass(frozen=True)
class Dictionary(Reducer):
    """The codes of x are sparse c that bring c @ components close to z = (x - offset) / unit.

    They come from the lasso with `penalty`, solved again with the penalty lifted from the large codes.
    """

    completes = True

    components: Floats  # (K, D) atoms of length 1
    penalty: Floats  # () the lasso's, in the units of the rows

    @property
    def n_components(self) -> int:
        return len(self.components)

    def encode(self, rows: Floats) -> Floats:
        """Sparse codes. NaN marks a missing cell, which `decode` then fills."""
        step = max(64, BLOCK_CELLS // self.n_components)
        return np.vstack([self._encode_block(rows[at : at + step]) for at in range(0, len(rows), step)])

    def decode(self, codes: Floats) -> Floats:
        return codes @ self.components

    def _encode_block(self, rows: Floats) -> Floats:
        known = ~np.isnan(rows)
        # Each row in units of its own size, so that single precision serves for any data.
        rows = np.where(known, rows, 0)
        units = np.maximum(np.abs(rows).max(axis=1, keepdims=True), self.penalty)
        scaled, atoms = (rows / units).astype(np.float32), self.components.astype(np.float32)
        penalty = (self.penalty * known.mean(axis=1, keepdims=True) / units).astype(np.float32)
        mask, effort = (None, 1) if known.all() else (known, 3)
        codes: Floats = np.zeros((len(rows), self.n_components), np.float32)
        codes = lasso_codes(scaled, atoms, penalty, codes, 40 * effort, mask)
        # The lasso shrinks what it keeps. Lifting the penalty from the large codes restores them.
        lifted = penalty * np.exp(-np.minimum(2 * np.abs(codes) / (penalty + 1e-20), 30))
        return np.asarray(lasso_codes(scaled, atoms, lifted, codes, 25 * effort, mask) * units, float)


def fit_dictionary(
    rows: Floats, n_components: int, *, sparsity: float = 0.1, max_iterations: int = 400, seed: int = 0
) -> Reduction:
    """Alternate between the lasso and the atoms. The penalty is `sparsity` times a typical row's length."""
    require_at_most(n_components, MAX_ATOMS, "The number of atoms", "Ask for fewer components.")
    require_components(n_components, len(rows), "the rows")
    n_training = min(len(rows), max(TRAINING_ROWS, 50 * n_components))
    require_affordable(
        "dictionary learning",
        cells=len(rows) * n_components,
        operations=(1000 * n_training + 130 * len(rows)) * n_components * (rows.shape[1] + 30),
        advice="Ask for fewer components, or send fewer rows.",
    )
    rng = np.random.default_rng(seed)
    length = np.sqrt(squared_norms(rows).mean())
    if not length:
        raise UnsuitableData(CONSTANT_DATA)
    training = (rows[sample_indices(len(rows), n_training, rng)] / length).astype(np.float32)
    atoms, converged = _learn_atoms(training, n_components, sparsity, max_iterations, rng)
    model = Dictionary(_unit_length(atoms.astype(float)), np.array(sparsity * length))
    codes = model.encode(rows)
    if not codes.any():
        raise UnsuitableData("No row uses any atom. Lower sparsity.")
    return Reduction(model, codes, converged, model.components)


def _learn_atoms(
    rows: Floats, n_atoms: int, sparsity: float, max_iterations: int, rng: np.random.Generator
) -> tuple[Floats, bool]:
    noise = rng.standard_normal((n_atoms, rows.shape[1]), dtype=np.float32)
    atoms = _unit_length(rows[:n_atoms] + 0.01 * _unit_length(noise))  # the noise parts equal and empty rows
    codes = np.zeros((len(rows), n_atoms), np.float32)
    penalty, objective = np.array(sparsity, np.float32), np.inf
    for iteration in range(1, max_iterations + 1):
        progress.checkpoint(iteration / max_iterations)
        codes = lasso_codes(rows, atoms, penalty, codes, STEPS_PER_ROUND)
        _update_atoms(atoms, codes.T @ codes, codes.T @ rows)
        if iteration % RENEW_EVERY == 0:
            residuals = rows - codes @ atoms
            previous = objective
            objective = squared_norms(residuals).sum(dtype=float) / 2 + sparsity * np.abs(codes).sum(
                dtype=float
            )
            # Late renewals would only churn atoms that the data have no use for.
            renewed = iteration <= min(15 * RENEW_EVERY, max_iterations // 2) and _renew(
                atoms, codes, residuals
            )
            if not renewed and abs(previous - objective) < TOLERANCE * objective:
                return atoms, True
    return atoms, False


def _update_atoms(atoms: Floats, gram: Floats, targets: Floats) -> None:
    """Move each atom in turn to the unit vector that leaves the least error, given the codes."""
    for atom in np.flatnonzero(gram.diagonal()):
        direction = targets[atom] - gram[atom] @ atoms + gram[atom, atom] * atoms[atom]
        if (length := np.linalg.norm(direction)) > 0:
            atoms[atom] = direction / length


def _renew(atoms: Floats, codes: Floats, residuals: Floats) -> bool:
    """Give idle atoms and twins to the worst explained rows: this is what escapes poor local minima."""
    use = np.abs(codes).sum(axis=0)
    twins = np.triu(np.abs(atoms @ atoms.T), 1).max(axis=0) > TWINS
    errors = squared_norms(residuals)
    spare = np.flatnonzero(twins | (use <= 0.4 * np.median(use)))[: np.count_nonzero(errors)]
    atoms[spare] = _unit_length(residuals[np.argsort(-errors)[: len(spare)]])
    codes[:, spare] = 0
    return len(spare) > 0


def _unit_length(rows: Floats) -> Floats:
    return rows / np.sqrt(squared_norms(rows))[:, None]
