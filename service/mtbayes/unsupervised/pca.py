"""Principal component analysis: the orthogonal directions that keep the most variance."""

from dataclasses import dataclass

import numpy as np

from mtbayes.arrays import Floats, Sparse
from mtbayes.unsupervised.limits import require_affordable, require_components
from mtbayes.unsupervised.reduction import Reducer, Reduction


@dataclass(frozen=True)
class Projection(Reducer):
    """With z = (x - offset) / unit, the codes are (z - mean) @ components.T."""

    mean: Floats  # (D,)
    components: Floats  # (K, D), orthonormal

    @property
    def n_components(self) -> int:
        return len(self.components)

    def encode(self, rows: Floats | Sparse) -> Floats:
        if not isinstance(rows, np.ndarray):
            return np.asarray(rows @ self.components.T - self.mean @ self.components.T)
        return (rows - self.mean) @ self.components.T

    def decode(self, codes: Floats) -> Floats:
        rows: Floats = codes @ self.components
        rows += self.mean
        return rows


def fit_pca(rows: Floats | Sparse, n_components: int, *, seed: int = 0) -> Reduction:
    from sklearn.decomposition import PCA

    require_components(n_components, min(rows.shape), "the rows or the columns")
    require_affordable(
        "PCA",
        cells=0 if isinstance(rows, np.ndarray) else n_components * max(rows.shape),
        operations=20 * rows.size * n_components,
        advice="Ask for fewer components.",
    )
    if not isinstance(rows, np.ndarray) and n_components == min(rows.shape):
        rows = rows.toarray()  # the sparse solver cannot find every component
    mean = rows.mean(axis=0)
    # scikit-learn's fastest solver centres after squaring, which cancels when the rows are far from 0.
    is_far = isinstance(rows, np.ndarray) and np.abs(mean).max() > 100 * np.ptp(rows[:100], axis=0).max()
    fitted = PCA(n_components, random_state=seed).fit(rows - mean if is_far else rows)
    model = Projection(mean, fitted.components_)
    embedding = model.encode(rows) if is_far else rows @ model.components.T - mean @ model.components.T
    return Reduction(model, embedding, True, model.components, fitted.explained_variance_ratio_)
