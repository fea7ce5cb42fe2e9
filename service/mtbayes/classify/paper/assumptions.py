"""Do the rows look like the paper's: isotropic noise around two class means?"""

import numpy as np

from mtbayes.arrays import Floats
from mtbayes.classify.paper.message_passing import Posterior
from mtbayes.classify.paper.rows import TaskRows

_MAX_ROWS = 128
_HARMLESS_ANISOTROPY = 0.1
_STANDARD_ERRORS = 5.0


def noise_is_isotropic(tasks: list[TaskRows], posterior: Posterior | None = None) -> bool:
    """Judged on every row given its soft label, or with no posterior on the labelled rows only."""
    for t, rows in enumerate(tasks):
        soft = np.empty(0) if posterior is None else posterior.beliefs.soft_labels[t]
        labels = np.concatenate([rows.signs, soft])
        # The test's power depends on the number of rows alone, so a fixed number of them is enough.
        chosen = np.linspace(0, len(labels) - 1, min(len(labels), _MAX_ROWS)).astype(int)
        if _is_anisotropic(rows.features[chosen], labels[chosen]):
            return False
    return True


def _is_anisotropic(features: Floats, labels: Floats) -> bool:
    """D tr(Sigma²) / tr(Sigma)² - 1, the squared relative spread of the noise's eigenvalues, is 0 if isotropic.

    Its estimate from m degrees of freedom has a standard error of 2 / m.
    """
    n_free = len(features) - 2
    if n_free < 2:
        return False
    fitted, _ = np.linalg.qr(np.column_stack([np.ones(len(labels)), labels]))
    fitted = fitted.astype(features.dtype)
    features -= fitted @ (fitted.T @ features)
    gram = (features @ features.T).astype(float)
    trace = np.trace(gram)
    if trace == 0:
        return True
    squares = (np.vdot(gram, gram) - trace**2 / n_free) / ((n_free - 1) * (n_free + 2))
    anisotropy = features.shape[1] * squares / (trace / n_free) ** 2 - 1
    return bool(anisotropy > _HARMLESS_ANISOTROPY + _STANDARD_ERRORS * 2 / n_free)
