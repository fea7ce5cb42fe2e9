"""The dataclasses that a stored predictor may hold, by the names under which they are stored."""

from mtbayes.classify.predictor.forest import Forest
from mtbayes.classify.predictor.predictor import Predictor
from mtbayes.classify.predictor.terms import Kernel, Landmarks, Linear, Ramps, Splines
from mtbayes.classify.predictor.transform import Transform
from mtbayes.classify.predictor.views import Embedding, Ngrams, RareLevels, SparseColumns, Viewed
from mtbayes.text.words import Vocabulary

PREDICTOR_TYPES: dict[str, type] = {
    "predictor": Predictor,
    "transform": Transform,
    "linear": Linear,
    "splines": Splines,
    "ramps": Ramps,
    "kernel": Kernel,
    "landmarks": Landmarks,
    "forest": Forest,
    "viewed": Viewed,
    "ngrams": Ngrams,
    "vocabulary": Vocabulary,
    "embedding": Embedding,
    "sparse_columns": SparseColumns,
    "rare_levels": RareLevels,
}
