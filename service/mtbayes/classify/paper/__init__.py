"""The paper's model, with whatever is not given estimated. Start reading at `fitting`."""

from mtbayes.classify.paper.fitting import fit_paper

__all__ = ["fit_paper"]
