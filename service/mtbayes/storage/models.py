"""A model as it is stored."""

from dataclasses import asdict, dataclass, field
from typing import Any

from mtbayes.arrays import Arrays
from mtbayes.classify.classifier import Classifier
from mtbayes.storage.archive import Archive, Json, Kind
from mtbayes.tables.encoding import Encoding
from mtbayes.tables.table import Label

# The dataclasses of arrays that a model's parameters may be, by the name under which they are stored.
PARAMETER_TYPES: dict[str, type] = {
    "classifier": Classifier,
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
    parameters = {f"parameters/{name}": array for name, array in parameter_arrays(model).items()}
    return Archive(model.description, details, parameters | model.arrays)


def _from_archive(archive: Archive) -> Model:
    details, arrays = archive.details, dict(archive.arrays)
    parameters = {
        name.removeprefix("parameters/"): arrays.pop(name)
        for name in archive.arrays
        if name.startswith("parameters/")
    }
    return Model(
        archive.description,
        Encoding(**details["encoding"]),
        PARAMETER_TYPES[details["type"]](**parameters),
        details["tasks"],
        details["classes"],
        details["notes"],
        arrays,
    )


def parameter_arrays(model: Model) -> Arrays:
    values = {name: getattr(model.parameters, name) for name in model.parameters.__dataclass_fields__}
    return {name: array for name, array in values.items() if array is not None}


MODELS = Kind(
    folder="models",
    missing="model_id: there is no such model. GET /models lists yours.",
    to_archive=_to_archive,
    from_archive=_from_archive,
    durable=True,
)
