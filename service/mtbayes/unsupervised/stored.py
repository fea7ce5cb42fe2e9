"""The dataclasses that a stored clustering or reduction may hold, by their names in the store."""

from mtbayes.text.words import Vocabulary
from mtbayes.unsupervised.autoencoder import Autoencoder
from mtbayes.unsupervised.completion import Completion
from mtbayes.unsupervised.dictionary import Dictionary
from mtbayes.unsupervised.gaussian import Gaussian
from mtbayes.unsupervised.kmeans import Centres
from mtbayes.unsupervised.mixture import Mixture
from mtbayes.unsupervised.nmf import Parts
from mtbayes.unsupervised.pca import Projection
from mtbayes.unsupervised.topics import Topics
from mtbayes.unsupervised.wide import WideColumns

UNSUPERVISED_TYPES: dict[str, type] = {
    "kmeans": Centres,
    "gaussian_mixture": Mixture,
    "pca": Projection,
    "dictionary": Dictionary,
    "nmf": Parts,
    "autoencoder": Autoencoder,
    "topics": Topics,
    "gaussian": Gaussian,
    "completion": Completion,
    "wide_columns": WideColumns,
    "vocabulary": Vocabulary,
}
