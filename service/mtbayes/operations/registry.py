"""Every operation. Each becomes a route, and each POST a kind of job."""

from typing import Any

from mtbayes.engine.operation import Operation
from mtbayes.operations import (
    aliases,
    clustering,
    dataset_rows,
    datasets,
    evaluation,
    fitting,
    importance,
    model_files,
    models,
    planning,
    prediction,
    reduction,
    risk,
    simulation,
    suggestion,
    sweep,
    transform,
)

# In the order in which /docs shows them.
_MODULES = [
    *(datasets, dataset_rows, fitting, prediction, evaluation, planning, suggestion),
    *(models, importance, model_files, aliases),
    *(clustering, reduction, transform),
    *(risk, sweep, simulation),
]
OPERATIONS: list[Operation[Any, Any]] = [
    value
    for module in _MODULES
    for value in vars(module).values()
    if isinstance(value, Operation) and value.run.__module__ == module.__name__
]
