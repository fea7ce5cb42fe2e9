"""Every operation that takes a JSON body. Each becomes a route, and a kind of job."""

from typing import Any

from mtbayes.operations import (
    clustering,
    fitting,
    planning,
    prediction,
    reduction,
    risk,
    simulation,
    sweep,
    transform,
)
from mtbayes.operations.operation import Operation

_IN_ORDER: list[Operation[Any, Any]] = [
    risk.bayes_risk,
    risk.bayes_risk_batch,
    sweep.sweep,
    sweep.phase_threshold,
    planning.plan,
    planning.learning_curve,
    simulation.sample,
    simulation.simulate,
    fitting.fit_supervised,
    fitting.fit_semi_supervised,
    prediction.predict,
    prediction.evaluate,
    clustering.cluster,
    reduction.reduce,
    transform.transform,
]
OPERATIONS = {operation.name: operation for operation in _IN_ORDER}
