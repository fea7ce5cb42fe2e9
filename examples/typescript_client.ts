// A risk, an upload, fits, predictions and a job through the generated TypeScript client.
//
//     make clients && npm --prefix examples start [http://localhost:8000]

import { bayesRisk, fitSupervised, getJob, predict, submitJob, uploadDataset, type Specification } from "../clients/typescript";
import { client } from "../clients/typescript/client.gen";

client.setConfig({ baseUrl: process.argv[2] ?? "http://localhost:8000", auth: process.env.MTBAYES_KEY });
const throwOnError = true;

const specification: Specification = { tasks: [{ snr: 2, alpha: 1, eta: 0.1 }], dimension: 200 };
const risk = await bayesRisk({ body: specification, throwOnError });
console.log("risk:", risk.data.tasks[0].risk.toFixed(4));

for (const [low, high] of [["no", "yes"], [0, 1]]) {
  const lines = Array.from({ length: 20 }, (_, row) => `${(row % 2) * 4 + row / 20},${row % 3},${row % 2 ? high : low}`);
  const dataset = await uploadDataset({ body: new Blob([["x,y,label", ...lines].join("\n")]), throwOnError });
  const fit = await fitSupervised({ body: { dataset_id: dataset.data.dataset_id }, throwOnError });
  const prediction = await predict({ body: { model_id: fit.data.model_id, features: [[0.5, 1], [4.5, 1]] }, throwOnError });
  console.log("labels:", JSON.stringify(prediction.data.labels));
}

let job = (await submitJob({ body: { operation: "simulate", request: { specification, trials: 5 } }, throwOnError })).data;
while (job.status === "queued" || job.status === "running") {
  await new Promise((resolve) => setTimeout(resolve, 100));
  job = (await getJob({ path: { job_id: job.job_id }, throwOnError })).data;
}
console.log("job:", job.status);
