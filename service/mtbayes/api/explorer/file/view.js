// The user's own file, from the upload to predictions. Each step draws itself from the state.

import { startFindings } from "./findings.js";
import { startFitting } from "./fitting.js";
import { startLabelling } from "./labelling.js";
import { startPredicting } from "./predicting.js";
import { startReading } from "./reading.js";

export function startFile() {
  [startReading, startFitting, startFindings, startPredicting, startLabelling].forEach((start) => start());
  return () => {}; // the address holds nothing of this view
}
