/** A further thread of a run of campaigns. It takes those that no other has begun. */
import { parentPort, workerData } from "node:worker_threads";
import type { Surface } from "../../../core/controls.js";
import type { LearningPoint, Progress } from "../../../core/progress.js";
import { type GraphPin, openGraph } from "../../../graph-store/graph.js";
import { SOLO } from "../../../training/distributed/team.js";
import { Run } from "../../../training/run.js";
import { inputsIn } from "../../resuming.js";
import { LookalikeTrainer } from "../train.js";
import { type Campaign, claim, type Failure, type Finished, failureOf, labelled, runOne } from "./campaign.js";

export interface Setup {
  address: string;
  pin: GraphPin;
  campaigns: Campaign[];
  inputs: unknown[];
  claims: Int32Array;
  cacheBytes: number;
  models?: string;
  surface?: Surface;
}

export type Ending = { finished: Finished } | { failure: Failure };
export type Report = { notice: string } | { curve: string; point: LearningPoint } | { at: number; ending: Ending };

const { address, pin, campaigns, inputs, claims, cacheBytes, models, surface } = workerData as Setup;
const report = (message: Report): void => parentPort?.postMessage(message);
const toParent: Progress = {
  surface,
  step() {},
  notice: (notice) => report({ notice }),
  learned: (curve, point) => report({ curve, point }),
};

let current: string | undefined;
const progress = labelled(toParent, () => current);
const graph = await openGraph(address, pin);
const run = new Run(SOLO, undefined, inputsIn(models, progress));
const trainer = new LookalikeTrainer(graph, { threads: 1, cacheBytes, progress, run });
try {
  for (const [at, campaign] of campaigns.entries()) {
    if (!claim(claims, at)) continue;
    current = campaign.name;
    const ending = await runOne(trainer, campaign, inputs, models).then(
      // A view would take its whole buffer along.
      ([result, chosen]): Ending => ({ finished: [result, chosen.slice()] }),
      (error: unknown): Ending => ({ failure: failureOf(error, progress) }),
    );
    report({ at, ending });
  }
} finally {
  await trainer.close();
  await graph.close();
}
