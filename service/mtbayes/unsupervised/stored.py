"""The dataclasses that a stored clustering or reduction may hold, by their names in the store."""

from mtbayes.unsupervised.autoencoder import Autoencoder
from mtbayes.unsupervised.dictionary import Dictionary
from mtbayes.unsupervised.kmeans import Centres
from mtbayes.unsupervised.mixture import Mixture
from mtbayes.unsupervised.nmf import Parts
from mtbayes.unsupervised.pca import Projection

UNSUPERVISED_TYPES: dict[str, type] = {
    "kmeans": Centres,
    "gaussian_mixture": Mixture,
    "pca": Projection,
    "dictionary": Dictionary,
    "nmf": Parts,
    "autoencoder": Autoencoder,
}
