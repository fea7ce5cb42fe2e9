"""The classifier for real data. Start reading at `fitting`."""

from mtbayes.classify.adaptive.fitting import fit_adaptive, fit_linear

__all__ = ["fit_adaptive", "fit_linear"]
