"""A risk, an upload, fits, predictions and a job through the generated Python client.

make clients && pip install ./clients/python
python examples/python_client.py [http://localhost:8000]
"""

import io
import json
import os
import sys
import time
from typing import TypeVar

from mtbayes_client import Client, models
from mtbayes_client.api.classifiers import fit_supervised, predict
from mtbayes_client.api.data_sets import upload_dataset
from mtbayes_client.api.jobs import get_job, submit_job
from mtbayes_client.api.theory import bayes_risk
from mtbayes_client.types import File

T = TypeVar("T")


def checked(reply: T | models.Problem | None) -> T:
    if reply is None or isinstance(reply, models.Problem):
        sys.exit(reply.detail if reply else "The reply is not in the OpenAPI file.")
    return reply


key = os.environ.get("MTBAYES_KEY")
client = Client(
    sys.argv[1] if sys.argv[1:] else "http://localhost:8000",
    headers={"Authorization": f"Bearer {key}"} if key else {},
)

specification = models.Specification(tasks=[models.TaskSpecification(snr=2, alpha=1, eta=0.1)], dimension=200)
risk = checked(bayes_risk.sync(client=client, body=specification))
print(f"risk: {risk.tasks[0].risk:.4f}")

for classes in (["no", "yes"], ["0", "1"]):
    lines = [f"{row % 2 * 4 + row / 20},{row % 3},{classes[row % 2]}" for row in range(20)]
    file = File(io.BytesIO("\n".join(["x,y,label", *lines]).encode()))
    dataset = checked(upload_dataset.sync(client=client, body=file))
    fit = checked(fit_supervised.sync(client=client, body=models.FitRequest(dataset_id=dataset.dataset_id)))
    rows = models.PredictRequest(model_id=fit.model_id, features=[[0.5, 1], [4.5, 1]])
    print(
        "labels:", json.dumps(checked(predict.sync(client=client, body=rows)).labels, separators=(",", ":"))
    )

simulation = models.SimulateJob(operation="simulate", request=models.SimulateRequest(specification, trials=5))
job = checked(submit_job.sync(client=client, body=simulation))
while job.status in (models.JobReplyStatus.QUEUED, models.JobReplyStatus.RUNNING):
    time.sleep(0.1)
    job = checked(get_job.sync(job.job_id, client=client))
print("job:", job.status)
