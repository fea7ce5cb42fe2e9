"""The Bayes risk of multitask learning, and classifiers that reach it."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from mtbayes.library.estimator import DriftWarning, MultitaskClassifier
    from mtbayes.library.risk import bayes_risk

__all__ = ["DriftWarning", "MultitaskClassifier", "bayes_risk"]
__version__ = "0.1.0"

_MODULES = {"DriftWarning": "estimator", "MultitaskClassifier": "estimator", "bayes_risk": "risk"}


def __getattr__(name: str) -> Any:
    """Load each name on first use, as scikit-learn alone takes a second."""
    if name not in _MODULES:
        raise AttributeError(f"module 'mtbayes' has no attribute {name!r}")
    return getattr(import_module(f"mtbayes.library.{_MODULES[name]}"), name)
