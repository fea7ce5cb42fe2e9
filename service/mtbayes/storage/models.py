"""A model as it is stored."""

from dataclasses import asdict, dataclass, field
from typing import Any

from mtbayes.arrays import Arrays
from mtbayes.classify.classifier import Classifier
from mtbayes.storage.archive import Archive, Json, Kind, group_of, grouped
from mtbayes.tables.encoding import Encoding
from mtbayes.tables.table import Label
from mtbayes.unsupervised.autoencoder import Autoencoder
from mtbayes.unsupervised.dictionary import Dictionary
from mtbayes.unsupervised.kmeans import Centres
from mtbayes.unsupervised.mixture import Mixture
from mtbayes.unsupervised.nmf import Parts
from mtbayes.unsupervised.pca import Projection

# The dataclasses of arrays that a model's parameters may be, by the name under which they are stored.
PARAMETER_TYPES: dict[str, type] = {
    "classifier": Classifier,
    "kmeans": Centres,
    "gaussian_mixture": Mixture,
    "pca": Projection,
    "dictionary": Dictionary,
    "nmf": Parts,
    "autoencoder": Autoencoder,
}


@dataclass(frozen=True)
class Model:
    description: Json  # what a listing shows
    encoding: Encoding
    parameters: Any  # one of PARAMETER_TYPES
    tasks: list[str] = field(default_factory=list)
    classes: list[Label] = field(default_factory=list)
    notes: Json = field(default_factory=dict)  # kept from the fit for later questions, such as its reply
    arrays: Arrays = field(default_factory=dict)  # likewise


def _to_archive(model: Model) -> Archive:
    details = {
        "type": next(name for name, known in PARAMETER_TYPES.items() if type(model.parameters) is known),
        "encoding": asdict(model.encoding),
        "tasks": model.tasks,
        "classes": model.classes,
        "notes": model.notes,
    }
    return Archive(model.description, details, grouped("parameters", model.parameters) | model.arrays)


def _from_archive(archive: Archive) -> Model:
    details = archive.details
    return Model(
        archive.description,
        Encoding(**details["encoding"]),
        PARAMETER_TYPES[details["type"]](**group_of("parameters", archive.arrays)),
        details["tasks"],
        details["classes"],
        details["notes"],
        archive.arrays,
    )


MODELS = Kind(
    folder="models",
    missing="model_id: there is no such model. GET /models lists yours.",
    to_archive=_to_archive,
    from_archive=_from_archive,
    is_small=True,
)
