"""The classifier for real data. Start reading at `fitting`."""

from mtbayes.classify.adaptive.fitting import fit_adaptive

__all__ = ["fit_adaptive"]
