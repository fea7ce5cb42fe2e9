"""Every operation. Each becomes a route, and each POST a kind of job."""

from typing import Any

from mtbayes.engine.operation import Operation
from mtbayes.operations import (
    clustering,
    datasets,
    fitting,
    models,
    planning,
    prediction,
    reduction,
    risk,
    simulation,
    sweep,
    transform,
)

OPERATIONS: list[Operation[Any, Any]] = [
    risk.bayes_risk,
    risk.bayes_risk_batch,
    sweep.sweep,
    sweep.phase_threshold,
    planning.plan,
    planning.learning_curve,
    datasets.upload_dataset,
    datasets.list_datasets,
    datasets.get_dataset,
    datasets.delete_dataset,
    simulation.sample,
    simulation.simulate,
    fitting.fit_supervised,
    fitting.fit_semi_supervised,
    prediction.predict,
    prediction.predict_file,
    prediction.evaluate,
    clustering.cluster,
    reduction.reduce,
    transform.transform,
    models.list_models,
    models.get_model,
    models.get_weights,
    prediction.get_inferred_labels,
    models.delete_model,
]
