"""The paper's model, with whatever is not given estimated. Start reading at `fitting`."""

from mtbayes.classify.paper.fitting import fit_paper
from mtbayes.classify.paper.if_model_holds import ModelFit, fit_if_model_holds

__all__ = ["ModelFit", "fit_if_model_holds", "fit_paper"]
