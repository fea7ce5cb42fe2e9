"""The miss costs of a request or of a stored model, in the order of the classes."""

import numpy as np

from mtbayes.arrays import Floats
from mtbayes.errors import InvalidInput, quoted
from mtbayes.schemas.miss_costs import MissCost
from mtbayes.storage.models import Model
from mtbayes.tables.table import Label, spelling


def costs_by_class(given: list[MissCost] | None, classes: list[Label]) -> Floats | None:
    """Return the (K,) costs, or None if none is given."""
    if not given:
        return None
    costs, unpriced = np.ones(len(classes)), {spelling(label): at for at, label in enumerate(classes)}
    for position, entry in enumerate(given):
        if entry.label is None or (at := unpriced.pop(spelling(entry.label), None)) is None:
            raise InvalidInput(
                f"miss_costs[{position}].label: must be one of the classes, each at most once: "
                f"{quoted(*classes)}."
            )
        costs[at] = entry.cost
    return costs


def costs_in_force(model: Model, given: list[MissCost] | None = None) -> Floats | None:
    """Return the model's stored costs, unless a request gives a list, which replaces them all."""
    if given is not None:
        return costs_by_class(given, model.classes)
    return model.fit.miss_costs if model.fit else None
