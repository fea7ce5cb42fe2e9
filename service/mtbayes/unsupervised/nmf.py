"""Non-negative matrix factorisation: each row is a sum of parts, with no subtraction."""

import warnings
from dataclasses import dataclass

import numpy as np

from mtbayes import progress
from mtbayes.arrays import Floats, Sparse
from mtbayes.errors import UnsuitableData
from mtbayes.unsupervised.geometry import squared_norms
from mtbayes.unsupervised.limits import require_affordable, require_components
from mtbayes.unsupervised.reduction import Reducer, Reduction

ROUND_OPERATIONS = 2e10  # between two checkpoints: a few seconds
TOLERANCE = 1e-4
ENCODING_SWEEPS = 500


@dataclass(frozen=True)
class Parts(Reducer):
    """The codes of x are the c >= 0 that bring c @ components closest to x / unit."""

    components: Floats  # (K, D), non-negative

    @property
    def n_components(self) -> int:
        return len(self.components)

    def encode(self, rows: Floats | Sparse) -> Floats:
        """Non-negative least squares, one component at a time."""
        require_non_negative(rows)
        gram, targets = (
            self.components @ self.components.T,
            np.ascontiguousarray((rows @ self.components.T).T),
        )
        codes = np.maximum(np.linalg.pinv(gram, 1e-10) @ targets, 0)  # (K, N), exact wherever no bound is met
        for _ in range(ENCODING_SWEEPS):
            progress.checkpoint()
            before = codes.copy()
            for part in np.flatnonzero(gram.diagonal()):
                codes[part] = np.maximum(
                    codes[part] + (targets[part] - gram[part] @ codes) / gram[part, part], 0
                )
            if (np.abs(codes - before).max(axis=0) <= 1e-7 * codes.max(axis=0)).all():
                break
        return np.asarray(codes.T)

    def decode(self, codes: Floats) -> Floats:
        return codes @ self.components


def fit_nmf(
    rows: Floats | Sparse,
    n_components: int,
    *,
    max_iterations: int = 1000,
    seed: int = 0,
    start: str = "nndsvda",
) -> Reduction:
    """Minimise the squared error by coordinate descent. Components have length 1, the most used first."""
    from sklearn.decomposition import NMF
    from sklearn.exceptions import ConvergenceWarning

    require_non_negative(rows)
    require_components(n_components, min(rows.shape), "the rows or the columns")
    require_affordable(
        "NMF",
        cells=0 if isinstance(rows, np.ndarray) else n_components * max(rows.shape),
        operations=2 * rows.size * n_components * 200,
        advice="Ask for fewer components.",
    )
    # scikit-learn's start suits ordinary magnitudes only, so others are brought into that range.
    cells = rows if isinstance(rows, np.ndarray) else rows.data
    size = float(np.sqrt(np.vdot(cells, cells) / cells.size))
    unit = size / np.clip(size, 0.01, 1000)
    scaled = rows if unit == 1 else rows / unit

    factors: dict[str, Floats] = {}
    error, converged = np.inf, False
    per_round = max(20, int(ROUND_OPERATIONS / (2 * rows.size * n_components)))
    for done in range(0, max_iterations, per_round):
        progress.checkpoint(done / max_iterations)
        iterations, init = min(per_round, max_iterations - done), "custom" if factors else start
        solver = NMF(n_components, init=init, tol=TOLERANCE, max_iter=iterations, random_state=seed)
        # The reply says if it converged, and an exact fit of sparse rows rounds to a negative squared error.
        with (
            warnings.catch_warnings(action="ignore", category=ConvergenceWarning),
            np.errstate(invalid="ignore"),
        ):
            factors = {"W": solver.fit_transform(scaled, **factors), "H": solver.components_}
        # scikit-learn measures progress from the start of each round, so later ones need their own test.
        previous, error = error, solver.reconstruction_err_
        if converged := bool(solver.n_iter_ < iterations or previous - error <= TOLERANCE * error):
            break

    lengths = np.sqrt(squared_norms(factors["H"]))
    codes = factors["W"] * lengths * unit
    order = np.argsort(-squared_norms(codes.T))
    components = (factors["H"] / np.where(lengths > 0, lengths, 1)[:, None])[order]
    return Reduction(Parts(components), codes[:, order], converged, components)


def require_non_negative(rows: Floats | Sparse) -> None:
    if rows.min() < 0:
        row, column = np.transpose((rows < 0).nonzero())[0]
        raise UnsuitableData(
            f"NMF needs values of 0 or more, but row {row}, column {column} is negative. "
            "Shift that column, or use pca."
        )
