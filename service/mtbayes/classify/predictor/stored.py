"""The dataclasses that a stored predictor may hold, by the names under which they are stored."""

from mtbayes.classify.predictor.forest import Forest
from mtbayes.classify.predictor.predictor import Predictor
from mtbayes.classify.predictor.terms import Kernel, Landmarks, Linear, Ramps, Splines
from mtbayes.classify.predictor.transform import Transform

PREDICTOR_TYPES: dict[str, type] = {
    "predictor": Predictor,
    "transform": Transform,
    "linear": Linear,
    "splines": Splines,
    "ramps": Ramps,
    "kernel": Kernel,
    "landmarks": Landmarks,
    "forest": Forest,
}
